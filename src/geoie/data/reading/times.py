"""Parse times in their usual formats into microseconds since 1970 in UTC."""

import re
from typing import cast

import numpy as np
import polars as pl

from geoie.data.reading.ids import as_text, encode
from geoie.data.visits import UTC_ONLY, WALL_CLOCK, datetime_offsets, valid_offsets
from geoie.errors import GeoIEError

_SAMPLE_ROWS = 200
_DAY = 86_400 * 10**6
_YEARS = (-25_566 * _DAY, 84_006 * _DAY)  # 1900 to 2199; %Y would read 24 as the year 24
# Day numbers, as (lowest, highest, 1970-01-01): a spreadsheet's from 1982 to 2064, and Julian days.
_DAY_NUMBERS = ((30_000, 60_000, 25_569), (2_415_020, 2_524_593, 2_440_587.5))
# Polars parses these formats directly. Other values take the slower regular expressions.
_COMMON_FORMATS = (
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%a %b %d %H:%M:%S +0000 %Y",
)
_ZONE = r"(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?\b"
_TIME_OF_DAY = (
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
        return column.dt.epoch("us"), datetime_offsets(column)
    if column.dtype.is_numeric():
        return _from_numbers(column)
    text = as_text(column)
    sample = text.drop_nulls().gather_every(text.count() // _SAMPLE_ROWS + 1)
    if 2 * _numbers(sample).count() > len(sample):
        whole = text.cast(pl.Int64, strict=False)
        return _from_numbers(whole if whole.count() == text.count() else _numbers(text))
    format = max(_COMMON_FORMATS, key=lambda format: _strptime(sample, format).count())
    times = _strptime(text, format)
    offsets: np.ndarray | int = UTC_ONLY if format.endswith(("Z", "+0000 %Y")) else WALL_CLOCK
    if format.endswith("%#z"):
        endings = encode(text.str.tail(6))  # few are distinct
        zones = endings.labels.str.extract_groups(_ZONE + "$").struct.unnest()
        offsets = np.append(_written_offsets(zones), np.int16(UTC_ONLY))[endings.codes]
    if times.count() < text.count():
        failed, offsets = times.is_null().arg_true(), np.full(len(text), offsets, np.int16)
        rest, offsets[failed] = _from_parts(text.gather(failed), date_order)
        times = times.scatter(failed, rest)
    return times, offsets


def printable(column: pl.Series) -> pl.Series:
    """Replace what makes Polars panic: dates such as `infinity`, and zones such as +05:30."""
    if isinstance(column.dtype, pl.BaseExtension):
        return column.ext.storage()
    if not isinstance(column.dtype, pl.Datetime | pl.Date):
        return column
    times, zone = column.dt.epoch("us"), getattr(column.dtype, "time_zone", None) or ""
    valid = _is_plausible(times).fill_null(False)
    offset = re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone)
    if valid.all() and not offset:
        return column
    times = times.clip(*_YEARS).set(~valid, None)  # Polars looks at the value behind a null too
    if not offset:
        return times.cast(pl.Datetime("us", zone or None))
    minutes = int(offset[1] + offset[2]) * 60 + int(offset[1] + offset[3])
    return (times + minutes * 60 * 10**6).cast(pl.Datetime("us")).cast(pl.String) + zone


def is_time_of_day(sample: pl.Series) -> bool:
    """Return whether most of the values are times of day without a date."""
    bare = sample.str.contains(r"(?i)^\s*(1899-12-3\d[T ])?\d\d?:\d\d[\d:.]*\s*([ap]m)?$")
    return 2 * bare.sum() > len(sample)


def looks_like_times(sample: pl.Series) -> bool:
    """Return whether most of the values are dates, rather than durations or small numbers."""
    dated = sample.str.contains(r"^\d{10}|\d[-/.]\d\d?[-/.]\d|\d:\d\d.*\d{4}|\d{4} \d+:")
    return 2 * dated.sum() > len(sample)


def _is_plausible(times: pl.Series) -> pl.Series:
    """Databases write a missing time as the first day of 1900 or of 1970, in any time zone."""
    return times.is_between(*_YEARS) & ~times.is_between(-_DAY, _DAY)


def _null_out_of_range(times: pl.Series) -> pl.Series:
    outside = ~_is_plausible(times)
    return times.set(outside, None) if outside.any() else times


def _strptime(text: pl.Series, format: str) -> pl.Series:
    parsed = pl.first().str.to_datetime(format, time_unit="us", strict=False, cache=False)
    frame = text.to_frame().lazy().select(parsed.dt.epoch("us"))
    return _null_out_of_range(frame.collect(engine="streaming").to_series())


def _numbers(text: pl.Series) -> pl.Series:
    # 1.33E+09 is what a spreadsheet leaves of an epoch time: most digits are gone.
    text = text.str.strip_chars().str.replace(",", ".", literal=True)
    return text.set(text.str.contains(r"^\d(\.\d{1,5})?E\+\d+$"), None).cast(float, strict=False)


def _from_numbers(column: pl.Series) -> tuple[pl.Series, int]:
    """Parse digits such as 20120403, day numbers or epoch times, as the median suggests."""
    column = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64, strict=False)
    median = cast(float, column.cast(pl.Float64).fill_nan(None).median() or 0)
    for digits in (6, 8, 10, 12, 14):  # from the month to the second
        if 1900 <= median / 10 ** (digits - 4) < 2200:
            text = column.cast(pl.Int64, strict=False).cast(pl.String) + "01000000"[digits - 6 :]
            times = _strptime(text, "%Y%m%d%H%M%S")
            if 2 * times.count() > column.count():  # or else they are epoch seconds after 2030
                return times, WALL_CLOCK
    value, offset = pl.first(), UTC_ONLY
    micros = value // 1000  # nanoseconds, unless they are smaller
    for limit, factor in ((1e17, 1), (1e14, 1000), (1e11, 10**6)):
        micros = pl.when(value < limit).then(value * factor).otherwise(micros)
    micros = pl.when(value >= 1e8).then(micros)  # 0, a year or a row number is no time in 1970
    for lowest, highest, zero in _DAY_NUMBERS:
        if lowest < median < highest:
            micros = ((value - zero) * 86_400_000).round() * 1000
            offset = WALL_CLOCK if zero % 1 == 0 else UTC_ONLY
    times = column.to_frame().select(micros.round().cast(pl.Int64, strict=False)).to_series()
    return _null_out_of_range(times), offset


def _group(name: str) -> pl.Expr:
    """Return the number in a named group of `_TIME_OF_DAY`, or 0 if the group is empty."""
    digits = pl.col(name).str.replace(",", ".", literal=True)
    return digits.fill_null("0").cast(pl.Float64, strict=False)


def _zone_minutes() -> pl.Expr:
    minutes = _group("zone_hour") * 60 + _group("zone_minute")
    return pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)


def _written_offsets(groups: pl.DataFrame) -> np.ndarray:
    """Convert matches of `_ZONE`. Servers write +00:00 for any place, so it counts as UTC_ONLY."""
    return valid_offsets(groups.select(_zone_minutes().replace(0, None))[:, 0].to_numpy(), UTC_ONLY)


def _from_parts(text: pl.Series, date_order: str | None) -> tuple[pl.Series, np.ndarray]:
    """Parse times in any layout, and return them with their UTC offsets.

    A regular expression extracts the time of day and the zone. The rest is the date, and as few
    dates are distinct, each can be tried in many formats.
    """
    written = pl.first().str.normalize("NFKC").str.replace(r"(\d)T(\d)", "$1 $2")
    groups = written.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    date = written.str.replace(_TIME_OF_DAY, " ").str.strip_chars()
    utc = written.str.contains(r"(?i)[\d\s]Z|UTC|GMT")
    parts = text.to_frame().lazy().select(groups, date=date, utc=utc).collect(engine="streaming")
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
    """Parse distinct dates into the microseconds of their midnight in UTC."""
    words = dates.str.replace_all(_FILLER, "").str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
    words = words.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1 $2 $3")
    words = words.str.replace_all(r"[-/.,\s年月日]+", " ").str.strip_chars()
    words = words.str.replace(r"(?i)\bsept\b", "Sep")

    def read(formats: tuple[str, ...]) -> pl.Series:
        parsed = pl.DataFrame({format: _strptime(words, format) for format in formats})
        return parsed.select(pl.coalesce(pl.all())).to_series()

    unambiguous = read(_PLAIN_DATES)
    parsed = {order: unambiguous.fill_null(read(formats)) for order, formats in _ORDERS.items()}
    if date_order:
        return parsed[date_order]
    if not dates.str.contains(r"^\d\d-\d\d-\d\d$").any():
        del parsed["ymd"]
    return _infer_date_order(dates, parsed)


def _infer_date_order(dates: pl.Series, parsed: dict[str, pl.Series]) -> pl.Series:
    """Return the dates as parsed in the order of day and month that fits the most of them.

    `parsed` holds the result of each order. If another order fits about as well, this raises an
    error that asks for `date_order`.
    """
    best, *others = sorted(parsed, key=lambda order: -parsed[order].count())
    days = parsed[best]
    for order in others:
        other = parsed[order]
        ours, theirs = days.is_not_null() & other.is_null(), days.is_null() & other.is_not_null()
        hint = f"Give date_order={best!r} or date_order={order!r}."
        if theirs.any() and 10 * theirs.sum() > ours.sum():
            raise GeoIEError(
                f"The dates {dates.filter(ours)[0]!r} and {dates.filter(theirs)[0]!r} order day "
                f"and month differently. Fix the file, or skip one kind: {hint.lower()}"
            )
        if not ours.any() and (days != other).any():
            raise GeoIEError(
                f"Dates such as {dates.filter(days != other)[0]!r} are ambiguous: "
                f"none shows which number is the day. {hint}"
            )
    return days
