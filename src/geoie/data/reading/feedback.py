"""Find the disliked rows, and the rows that are no visits, from ratings and event types."""

import numpy as np

from geoie.data.reading.attributes import NO, YES
from geoie.data.reading.ids import encode
from geoie.data.reading.names import canonical
from geoie.data.reading.numbers import parse_floats
from geoie.data.reading.rows import RawRows

_NEGATIVE = "disliked?|hide|hidden|not.?interested|(thumbs?.?)?down|down.?vote|dismiss(ed)?|block"
_POSITIVE = "liked?|love|(thumbs?.?)?up|up.?vote|positive"
_NO_VISIT = ".*impressions?|shown|served|displayed|skip(ped)?|un(like|save|hide|favou?rite)d?"
_THING = "poi|place|venue|item|card|recommendation"
_EVENT = f"(?i)^(({_THING}).)?({{}})(.({_THING}))?$"  # as in hide, hide_place or venue_hidden


def read_events(rows: RawRows) -> np.ndarray | bool:
    """Skip the events that are no visits, and return a mask of the negative ones."""
    if "event" not in rows:
        return False
    events = encode(rows.raw["event"])
    negative, no_visit = _EVENT.format(_NEGATIVE), _EVENT.format(_NO_VISIT)
    for pattern, meaning in ((negative, "is a dislike"), (no_visit, "is no visit")):
        for label in events.labels.filter(events.labels.str.contains(pattern))[:10]:
            rows.report.feedback.append(f"In {rows.names['event']}, {label!r} {meaning}.")
    rows.skip("event that is no visit", events.matches(no_visit), "event", faulty=False)
    return events.matches(negative)


def read_ratings(rows: RawRows) -> np.ndarray | bool:
    """Return a mask of the low ratings. Call it after skipping, as totals would blur the scale."""
    if "rating" not in rows:
        return False
    name, ratings = rows.names["rating"], encode(rows.raw["rating"]).filter(rows.keep)
    thumbs = ratings.labels.str.replace(f"(?i)^({YES}|{_POSITIVE})$", "1")
    numbers = parse_floats(thumbs.str.replace(f"(?i)^({NO}|{_NEGATIVE}|negative)$", "-1"))
    if not np.isin(numbers, (-1, 1)).all() or "-1" in ratings.labels:
        numbers = parse_floats(ratings.labels)  # 0 is a number here, not a thumb
    values = np.append(numbers, np.nan)[ratings.codes]
    scale = _scale(values[ratings.codes >= 0], canonical(name))
    if "rating" not in rows.options.chosen and scale and _is_average(rows, numbers):
        problem = "it looks like each POI's average, not a person's own rating"
    elif scale:
        lowest, highest, meaning = scale
        rows.report.feedback.append(f"In {name}, {meaning} is a dislike.")
        return (values >= lowest) & (values <= highest)
    else:
        problem = "it is not clearly a person's rating from 1 to 5, from 0 to 10, or by thumbs"
    rows.report.notes.append(f"Ignored the column {name}: {problem}.")
    return False


def _scale(values: np.ndarray, name: str) -> tuple[float, float, str] | None:
    """Return the range of ratings that are dislikes and its wording, or None if it is unclear."""
    if not len(values):
        return None
    if name == "disliked":
        return 1, 1, "true"
    if np.isin(values, (-1, 0, 1)).all() and values.min() == -1 and "star" not in name:
        return -1, -1, "a thumb down"
    if np.mean(np.isin(values * 2, range(-2, 21))) < 0.99:  # a few typing errors are no scale
        return None
    if np.mean(values > 5) >= 0.2:
        return 0, 4, "4 or less out of 10"
    if np.mean((values > 5) | (values < 0)) <= 0.01 and (np.nanmax(values) >= 4 or "star" in name):
        return 0.5, 2, "2 or less out of 5"  # on this scale, 0 usually means not rated
    return None


def _is_average(rows: RawRows, numbers: np.ndarray) -> bool:
    """Return whether all visitors of a POI give one rating, and chance cannot explain that."""
    sample = rows.sample("user", "poi", "rating")
    pois = sample["poi"].n_unique()
    if canonical(rows.names["rating"]) == "disliked" or sample.n_unique(["poi", "rating"]) > pois:
        return False
    shares = sample["rating"].value_counts(normalize=True)["proportion"]
    chance_of_agreeing = float(shares.dot(shares) or 0) ** (len(sample) - pois)
    return chance_of_agreeing < 0.05 or bool((numbers % 1).any())
