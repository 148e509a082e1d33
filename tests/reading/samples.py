"""One small synthetic set of visits, to be written in many ways and read back the same."""

from datetime import UTC, datetime

import polars as pl

HEADER = ("user", "poi", "lat", "lon", "time", "name", "category")
PLACES = {
    "007": (40.73939794092962, -73.991, "Café, Blue", "Food"),
    "7": (40.7345, -73.95, 'Toys "R" Us', "Shop"),
    "p3": (40.75, -73.9123, "O'Neil; Bar", "Bar"),
}
VISITS = [
    ("ann", "007", datetime(2012, 4, 3, 18, 9, 8, tzinfo=UTC)),
    ("ann", "7", datetime(2012, 4, 25, 0, 30, tzinfo=UTC)),
    ("bob", "p3", datetime(2012, 5, 13, 12, 10, tzinfo=UTC)),
    ("zoë", "007", datetime(2012, 5, 14, 23, 59, 59, tzinfo=UTC)),
]
ROWS = [(user, poi, *PLACES[poi][:2], time, *PLACES[poi][2:]) for user, poi, time in VISITS]


def quote(cell, separator):
    text = str(cell)
    return '"' + text.replace('"', '""') + '"' if separator in text or '"' in text else text


def as_text(separator=",", header=HEADER, time=datetime.isoformat, number=repr, gap=""):
    def spelled(cell):
        spell = {datetime: time, float: number}.get(type(cell), str)
        return quote(spell(cell), separator)

    return "".join((separator + gap).join(map(spelled, row)) + "\n" for row in [header, *ROWS])


def rows_of(visits, *columns):
    in_utc = pl.selectors.datetime().dt.replace_time_zone("UTC")
    return visits.to_frame().with_columns(in_utc).select(columns or HEADER).rows()


def skipped(visits):
    """Each reason's count, and the line and value of its examples."""
    return {
        reason: (found.count, [(each.line, each.value) for each in found.examples])
        for reason, found in visits.report.skipped.items()
    }
