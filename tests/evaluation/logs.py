"""Small logs of visits, written out by hand in the tests."""

import polars as pl

import geoie


def log(rows, columns=("user", "poi")):
    """Every POI stands on one spot. Times are seconds since 1970."""
    frame = pl.DataFrame(rows, list(columns), orient="row")
    if "time" in columns:
        frame = frame.with_columns(pl.from_epoch("time", "s"))
    return geoie.Visits.from_clean(frame, frame.select("poi", lat=1.0, lon=2.0).unique())


def published(known, test):
    """From each user's POIs before and in the test part, as strings of one-letter ids."""
    rows = [
        (user, poi, part)
        for part, histories in ((0, known), (2, test))
        for user, pois in histories.items()
        for poi in pois
    ]
    return log(rows, ("user", "poi", "part"))


def lists(by_user):
    rows = [(user, poi, rank) for user, pois in by_user.items() for rank, poi in enumerate(pois, 1)]
    return pl.DataFrame(rows, ["user", "poi", "rank"], orient="row")
