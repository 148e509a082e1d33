"""Filter visits, and split them into training, validation and test parts."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from geoie.data.histories import pair_keys
from geoie.data.visits import TEST, TRAIN, VALIDATION, Visits
from geoie.errors import GeoIEError, describe

Split = Literal["auto", "published", "time", "date", "random"]
DEFAULT_SHARE = 0.15


class Protocol(BaseModel):
    """How visits are filtered and split. `geoie.evaluate` documents each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    split: Split = "auto"
    date: datetime | None = None
    validation_share: float = Field(DEFAULT_SHARE, gt=0, lt=1)
    test_share: float = Field(DEFAULT_SHARE, gt=0, lt=1)
    min_pois: int = Field(0, ge=0)
    min_visitors: int = Field(0, ge=0)
    split_seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("the validation and test shares leave nothing to train on")
        if self.date is not None and self.split not in ("auto", "date"):
            raise ValueError(f"a date cannot be combined with the {self.split} split")
        return self

    @classmethod
    def parse(cls, **keywords: Any) -> Self:
        """Validate the fields, and raise a `GeoIEError` if any is wrong."""
        try:
            return cls(**keywords)
        except ValidationError as error:
            bad_date = any(problem["loc"] == ("date",) for problem in error.errors())
            hint = " Write a date as 2024-10-01 or 2024-10-01T12:00+02:00." if bad_date else ""
            raise GeoIEError(f"Bad protocol: {describe(error)}.{hint}") from None

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Build a protocol from the `locals()` of a function that has a keyword for each field.

        None stands for a field's default.
        """
        given = {name: arguments[name] for name in cls.model_fields}
        return cls.parse(**{name: value for name, value in given.items() if value is not None})

    def resolve(self, visits: Visits, timed: Split = "date") -> Self:
        """Replace the split `auto` with the one that suits these visits, and check that it fits.

        `timed` is the split for visits that have times and no published split.
        """
        if not isinstance(visits, Visits):
            raise GeoIEError("Visits must come from geoie.read: pass geoie.read(source).")
        split = self.split
        if split == "auto" and self.date is not None:
            split = "date"
        elif split == "auto" and visits.part is not None:
            split = "published"
        elif split == "auto":
            split = "random" if visits.time is None else timed
        if split in ("time", "date") and visits.time is None:
            raise GeoIEError(f"The {split} split needs times; these visits have none. Use random.")
        if split == "published" and visits.part is None:
            raise GeoIEError(
                "These visits come with no published split. Use date, time or random, or name "
                "its column with columns={'split': 'NAME'}."
            )
        return self.model_copy(update={"split": split})


def split_visits(visits: Visits, protocol: Protocol) -> Visits:
    """Return the visits that pass the filters, with `Visits.part` set."""
    protocol = protocol.resolve(visits)
    visits = k_core(visits, protocol.min_pois, protocol.min_visitors)
    if not len(visits):
        raise GeoIEError("No visits pass the filters. Lower min_pois or min_visitors.")
    if protocol.split == "date":
        part = _by_date(visits, protocol)
    elif protocol.split == "published":
        part = _published(visits, protocol)
    else:
        fractions = _rank_fractions(visits, protocol.split == "time", protocol.split_seed)
        # Without rounding, 1 - 0.15 - 0.15 would differ from 7/10 in floating point.
        cuts = np.round(1 - np.cumsum([protocol.test_share, protocol.validation_share])[::-1], 12)
        part = np.searchsorted(cuts, fractions, side="right")
    return replace(visits, part=part.astype(np.int8))


def k_core(visits: Visits, min_pois: int, min_visitors: int) -> Visits:
    """Apply k-core filtering to the users and POIs.

    Users with fewer than `min_pois` distinct POIs and POIs with fewer than `min_visitors` visitors
    are dropped, repeatedly, until all that remain pass.
    """
    if max(min_pois, min_visitors) <= 1:
        return visits
    user, poi = visits.histories.rows, visits.histories.pois
    while True:
        users_pass = np.bincount(user, minlength=len(visits.users)) >= min_pois
        pois_pass = np.bincount(poi, minlength=len(visits.catalogue)) >= min_visitors
        keep = users_pass[user] & pois_pass[poi]
        if keep.all():
            break
        user, poi = user[keep], poi[keep]
    return visits.where(np.isin(visits.user, user) & np.isin(visits.poi, poi)).compact()


def _rank_fractions(visits: Visits, by_time: bool, seed: int) -> np.ndarray:
    """Return for each visit the fraction of its user's history that precedes it, in [0, 1).

    The order is that of time if `by_time` is set and there are times, and random otherwise.
    """
    rng = np.random.default_rng(seed)
    if by_time and visits.time is not None:
        # Visits at the same instant are ordered at random, so that POI ids have no effect.
        return _fraction_before(visits.user, rng.random(len(visits)), visits.time)
    # A user's visits to one POI stay together, or the held-out ones would be revisits.
    pairs, pair = np.unique(pair_keys(visits.user, visits.poi), return_inverse=True)
    return _fraction_before(pairs >> 32, rng.random(len(pairs)))[pair]


def _fraction_before(sorted_users: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Rank each user's rows by `keys`, the last key first, and divide by their number."""
    lengths = np.bincount(sorted_users)
    before = np.empty(len(sorted_users))
    before[np.lexsort((*keys, sorted_users))] = np.arange(len(sorted_users))
    return (before - (np.cumsum(lengths) - lengths)[sorted_users]) / lengths[sorted_users]


def _by_date(visits: Visits, protocol: Protocol) -> np.ndarray:
    """Return each visit's part when all users are split at the same two dates."""
    assert visits.time is not None
    if protocol.date is None:
        test_start = _start_of_last(visits.time, protocol.test_share)
    else:
        date = protocol.date if protocol.date.tzinfo else protocol.date.replace(tzinfo=UTC)
        test_start = (date - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    earlier = visits.time[visits.time < test_start]
    if protocol.date is None and not len(earlier):
        raise GeoIEError("Nearly all visits have one time, so no date splits them. Use random.")
    if not 0 < len(earlier) < len(visits):
        first, last = np.array([visits.time.min(), visits.time.max()], "datetime64[us]")
        raise GeoIEError(
            "All visits lie on one side of the split's date. "
            f"Give one between {first.astype('datetime64[s]')} and {last.astype('datetime64[s]')}."
        )
    validation_start = _start_of_last(earlier, _validation_share_of_rest(protocol))
    return np.searchsorted([validation_start, test_start], visits.time, side="right")


def _start_of_last(times: np.ndarray, share: float) -> int:
    return int(np.quantile(times, 1 - share, method="higher"))


def _published(visits: Visits, protocol: Protocol) -> np.ndarray:
    """Return the published parts. If they have no validation part, take one from training."""
    assert visits.part is not None
    part, training = visits.part.copy(), visits.part != TEST
    if not (part == VALIDATION).any():
        fractions = _rank_fractions(visits.where(training), True, protocol.split_seed)
        held = fractions >= 1 - _validation_share_of_rest(protocol)
        part[training] = np.where(held, VALIDATION, TRAIN)
    return part


def _validation_share_of_rest(protocol: Protocol) -> float:
    return protocol.validation_share / (1 - protocol.test_share)
