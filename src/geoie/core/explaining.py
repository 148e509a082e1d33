"""Explanations: the parts of one score, and Shapley values for the scores that are not sums."""

from collections.abc import Callable, Mapping, Sequence
from math import comb
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from geoie.core.request import Request

# A POI is compared with up to this many of the person's other candidates.
BACKGROUND_ROWS = 16


class Reason(NamedTuple):
    """A true statement about a POI, as a clause such as "it is 300 m from where you are"."""

    clause: str
    favourable: bool = True  # whether an app could offer it as a reason to go


class Explanation(NamedTuple):
    """The parts of one score, which sum to it."""

    visits: np.ndarray  # the share of each entry of the person's history; empty if not split so
    others: dict[str, float]  # the other shares, by name
    reasons: Mapping[str, Reason] = {}  # for those names that the scorer can put into words


@runtime_checkable
class Explainer(Protocol):
    """A scorer that can split a score into parts."""

    def explain(self, request: Request, poi: int) -> Explanation:
        """Split the score that `Scorer.score` gives `poi` for the request's one person."""


def shapley_values(
    predict: Callable[[np.ndarray], np.ndarray],
    row: np.ndarray,
    background: np.ndarray,
    groups: Mapping[str, Sequence[int]],
) -> dict[str, float]:
    """Return the exact Shapley value of each group of columns in the prediction for `row`.

    The columns of an absent group take their values from each `background` row in turn. So the
    values sum to the prediction less the mean prediction for the background.
    """
    if not len(background):
        return dict.fromkeys(groups, 0.0)
    background = background[:: -(-len(background) // BACKGROUND_ROWS)]
    coalitions = np.arange(1 << len(groups))
    members = coalitions[:, None] >> np.arange(len(groups)) & 1
    present = np.ones((len(coalitions), len(row)), np.bool_)
    for number, columns in enumerate(groups.values()):
        present[:, columns] = members[:, [number]]
    mixed = np.where(present[:, None], row, background).reshape(-1, len(row))
    worth = predict(mixed).reshape(len(coalitions), -1).mean(axis=1, dtype=np.float64)
    weights = np.array([1 / (len(groups) * comb(len(groups) - 1, n)) for n in range(len(groups))])
    values = {}
    for number, name in enumerate(groups):
        without = coalitions[members[:, number] == 0]
        gains = worth[without | 1 << number] - worth[without]
        values[name] = float(weights[members[without].sum(axis=1)] @ gains)
    return values


def distance_text(km: float) -> str:
    """Write a distance as precisely as a person needs it, such as "300 m" or "1.2 km"."""
    if km < 0.995:
        return f"{max(round(km * 100), 1) * 10} m"
    return f"{km:.1f} km" if km < 9.95 else f"{km:,.0f} km"


def similar_people_reason(share: float) -> Reason:
    return Reason(
        "people like you go here" if share > 0 else "people like you tend to go elsewhere"
    )


def category_reason(own_share: float, share: float) -> Reason:
    """`own_share` is the part of the person's POIs that have this POI's category."""
    if not own_share:
        return Reason("you have not been to places of this kind", False)
    return Reason(
        "you go to places of this kind" if share > 0 else "you prefer other kinds of place"
    )


def area_reason(nearest_km: float) -> Reason:
    clause = f"it is {distance_text(nearest_km)} from one of your usual places"
    return Reason(clause, nearest_km < 2)
