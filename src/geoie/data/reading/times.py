"""Times in their usual spellings, as microseconds since 1970 in UTC. What is none becomes null."""

import numpy as np
import polars as pl

from geoie.data.reading.ids import as_text, encode
from geoie.data.visits import UTC_ONLY, WALL_CLOCK, datetime_offsets, valid_offsets
from geoie.errors import GeoIEError

_SAMPLE_ROWS = 200
_DAY = 86_400 * 10**6
_YEARS = (-25_567 * _DAY, 84_006 * _DAY)  # 1900 to 2199; %Y would read 24 as the year 24
_SPREADSHEET_EPOCH_DAYS = 25_569
# Whole columns in one of these skip the regular expressions.
_COMMON_FORMATS = (
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%a %b %d %H:%M:%S +0000 %Y",
)
_ZONE = r"(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?\b"
_CLOCK = (
    r"(?i)(?:T|\b)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?:Z|UTC|GMT)?"
    rf"\s*(?:{_ZONE})?"
)
_FILLER = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\bat\b|\(.*\)"
_PLAIN_DATES = ("%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d", "%d %B %y")
_ORDERS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}


def parse_times(column: pl.Series, date_order: str | None) -> tuple[pl.Series, np.ndarray | int]:
    """Return the times and their UTC offsets, as `Visits` holds them. Invalid times are null.

    A time without a zone is taken as UTC. The offsets are one number if the format implies them.
    """
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return _plausible(column.dt.epoch("us")), datetime_offsets(column)
    if column.dtype.is_numeric():
        return _from_numbers(column)
    text = as_text(column)
    sample = text.drop_nulls().gather_every(text.count() // _SAMPLE_ROWS + 1)
    if 2 * _numbers(sample).count() > len(sample):
        whole = text.cast(pl.Int64, strict=False)
        return _from_numbers(whole if whole.count() == text.count() else _numbers(text))
    format = max(_COMMON_FORMATS, key=lambda format: _formatted(sample, format).count())
    times = _formatted(text, format)
    offsets: np.ndarray | int = UTC_ONLY if format.endswith(("Z", "+0000 %Y")) else WALL_CLOCK
    if format.endswith("%#z"):
        endings = encode(text.str.tail(6))  # few are distinct
        zones = endings.labels.str.extract_groups(_ZONE + "$").struct.unnest()
        offsets = np.append(_written_offsets(zones), np.int16(UTC_ONLY))[endings.codes]
    if times.count() < text.count():
        odd, offsets = times.is_null().arg_true(), np.full(len(text), offsets, np.int16)
        rest, offsets[odd] = _from_parts(text.gather(odd), date_order)
        times = times.scatter(odd, rest)
    return times, offsets


def is_clock(sample: pl.Series) -> bool:
    """Whether these are times of day without a date."""
    bare = sample.str.contains(r"(?i)^\s*(1899-12-3\d[T ])?\d\d?:\d\d[\d:.]*\s*([ap]m)?$")
    return 2 * bare.sum() > len(sample)


def looks_like_times(sample: pl.Series) -> bool:
    """Whether most of these are dates, rather than durations or other small numbers."""
    dated = sample.str.contains(r"^\d{10}|\d[-/.]\d\d?[-/.]\d|\d:\d\d.*\d{4}|\d{4} \d+:")
    return 2 * dated.sum() > len(sample)


def _plausible(times: pl.Series) -> pl.Series:
    outside = ~times.is_between(*_YEARS)
    return times.set(outside, None) if outside.any() else times


def _formatted(text: pl.Series, format: str) -> pl.Series:
    parsed = pl.first().str.to_datetime(format, time_unit="us", strict=False, cache=False)
    frame = text.to_frame().lazy().select(parsed.dt.epoch("us"))
    return _plausible(frame.collect(engine="streaming").to_series())


def _numbers(text: pl.Series) -> pl.Series:
    # 1.33E+09 is what a spreadsheet leaves of an epoch time: most digits are gone.
    text = text.str.strip_chars().str.replace(",", ".", literal=True)
    return text.set(text.str.contains(r"^\d(\.\d{1,5})?E\+\d+$"), None).cast(float, strict=False)


def _from_numbers(column: pl.Series) -> tuple[pl.Series, int]:
    column = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64, strict=False)
    middle = column.cast(pl.Float64).fill_nan(None).median()
    if not isinstance(middle, float):
        return column.cast(pl.Int64, strict=False), UTC_ONLY
    for format, digits in (("%Y%m%d", 8), ("%Y%m%d%H%M", 12), ("%Y%m%d%H%M%S", 14)):
        if 1900 <= middle / 10 ** (digits - 4) < 2200:
            return _formatted(
                column.cast(pl.Int64, strict=False).cast(pl.String), format
            ), WALL_CLOCK
    value, offset = pl.first(), UTC_ONLY
    if 30_000 < middle < 60_000:  # a spreadsheet's days, 1982 to 2064, good to a few microseconds
        micros, offset = ((value - _SPREADSHEET_EPOCH_DAYS) * 86_400_000).round() * 1000, WALL_CLOCK
    else:  # seconds, milliseconds, microseconds or nanoseconds
        micros = (
            pl.when(value < (1e8 if middle > 1e8 else 0))  # beside real dates, 0 means unknown
            .then(None)
            .when(value < 1e11)
            .then(value * 10**6)
            .when(value < 1e14)
            .then(value * 1000)
            .when(value < 1e17)
            .then(value)
            .otherwise(value // 1000)
        )
    times = column.to_frame().select(micros.round().cast(pl.Int64, strict=False)).to_series()
    return _plausible(times), offset


def _group(name: str) -> pl.Expr:
    """Return the number that a named group of `_CLOCK` matched, or 0 if it matched nothing."""
    digits = pl.col(name).str.replace(",", ".", literal=True)
    return digits.fill_null("0").cast(pl.Float64, strict=False)


def _zone_minutes() -> pl.Expr:
    minutes = _group("zone_hour") * 60 + _group("zone_minute")
    return pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)


def _written_offsets(groups: pl.DataFrame) -> np.ndarray:
    """Convert matches of `_ZONE`. Servers write +00:00 for any place, so it counts as UTC_ONLY."""
    return valid_offsets(groups.select(_zone_minutes().replace(0, None))[:, 0].to_numpy(), UTC_ONLY)


def _from_parts(text: pl.Series, date_order: str | None) -> tuple[pl.Series, np.ndarray]:
    """Takes the clock time out by pattern. What remains are dates, of which few are distinct."""
    written = pl.first().str.normalize("NFKC").str.replace(r"(\d)T(\d)", "$1 $2")
    parts = (
        text.to_frame()
        .lazy()
        .select(
            written.str.extract_groups(_CLOCK).struct.unnest(),
            date=written.str.replace(_CLOCK, " ").str.strip_chars(),
            utc=written.str.contains(r"(?i)[\d\s]Z|UTC|GMT"),
        )
        .collect(engine="streaming")
    )
    dates = parts["date"].drop_nulls().unique().sort()
    day = pl.col("date").replace_strict(dates, _days(dates, date_order), default=None)
    half, hour = pl.col("half").str.to_lowercase(), _group("hour")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    minute, second, zone = _group("minute"), _group("second"), _zone_minutes()
    seconds = (hour * 60 + minute - zone) * 60 + second
    valid = (hour < 24) & (minute < 60) & (second < 61) & (zone.abs() < 1440)
    micros = pl.when(valid).then((seconds * 10**6).round().cast(pl.Int64))
    zoned = (parts["utc"] | parts["sign"].is_not_null()).fill_null(False)
    offsets = np.where(zoned, _written_offsets(parts), WALL_CLOCK)
    return parts.select(day.cast(pl.Int64) + micros).to_series(), offsets


def _days(dates: pl.Series, date_order: str | None) -> pl.Series:
    words = dates.str.replace_all(_FILLER, "").str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
    words = words.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1 $2 $3")
    words = words.str.replace_all(r"[-/.,\s年月日]+", " ").str.strip_chars()
    words = words.str.replace(r"(?i)\bsept\b", "Sep")

    def read(formats: tuple[str, ...]) -> pl.Series:
        readings = pl.DataFrame({format: _formatted(words, format) for format in formats})
        return readings.select(pl.coalesce(pl.all())).to_series()

    plain = read(_PLAIN_DATES)
    readings = {order: plain.fill_null(read(formats)) for order, formats in _ORDERS.items()}
    if date_order:
        return readings[date_order]
    if not dates.str.contains(r"^\d\d-\d\d-\d\d$").any():
        del readings["ymd"]
    return _only_reading(dates, readings)


def _only_reading(dates: pl.Series, readings: dict[str, pl.Series]) -> pl.Series:
    """The order of day and month that explains the most dates, if no other comes close."""
    best, *others = sorted(readings, key=lambda order: -readings[order].count())
    days = readings[best]
    for order in others:
        rival = readings[order]
        ours, theirs = days.is_not_null() & rival.is_null(), days.is_null() & rival.is_not_null()
        mend = f"Give --date-order {best} or --date-order {order}."
        if theirs.any() and 10 * theirs.sum() > ours.sum():
            raise GeoIEError(
                f"The dates {dates.filter(ours)[0]!r} and {dates.filter(theirs)[0]!r} order day "
                f"and month differently. Mend the file, or skip one kind: {mend.lower()}"
            )
        if not ours.any() and (days != rival).any():
            raise GeoIEError(
                f"Dates such as {dates.filter(days != rival)[0]!r} are ambiguous: "
                f"none shows which number is the day. {mend}"
            )
    return days
