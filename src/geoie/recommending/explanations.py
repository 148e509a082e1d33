"""Turning a scorer's `Explanation` into a table, and into one sentence that an app could show."""

from typing import NamedTuple

import numpy as np
import polars as pl

from geoie.core.explaining import Explanation, Reason, distance_text
from geoie.geo.sphere import distance_km
from geoie.recommending.world import World

CLAUSES_IN_A_SENTENCE = 3
# A reason is left out of the sentence if its share is below this fraction of the largest one.
NEGLIGIBLE = 0.1
# Among many past visits, one is named only if its share is this many times the mean.
STANDS_OUT = 2.5


class Explained(NamedTuple):
    table: pl.DataFrame  # that of `Model.explain`: the visits, largest share first, then the rest
    sentence: str


def explained(world: World, visited: np.ndarray, poi: int, explanation: Explanation) -> Explained:
    """Describe the parts of a POI's score for the person whose POIs are `visited`."""
    catalogue, others = world.catalogue, explanation.others
    order = np.argsort(-explanation.visits, kind="stable")
    visited, shares = visited[order], np.append(explanation.visits[order], list(others.values()))
    km = distance_km(catalogue.points[visited], catalogue.points[poi]).tolist()
    known = {
        "taste": Reason("it suits your taste" if others.get("taste", 0) > 0 else "your taste"),
        "popularity": _popularity(world, poi),
        "ranker": Reason("the starting score of all your suggestions", False),
        **explanation.reasons,
    }
    reasons = [
        Reason(f"you have been to {catalogue.label(row)} ({distance_text(gap)} away)", row != poi)
        for row, gap in zip(visited.tolist(), km, strict=True)
    ] + [known[name] for name in others]
    # This is built from Series alone, which need no thread pool and so work in a forked process.
    rows = pl.Series([*visited.tolist(), *[None] * len(others)], dtype=pl.UInt32)
    ids, *details = [column[rows] for column in catalogue.columns]
    columns = [
        pl.Series("part", ["visit"] * len(visited) + list(others)),
        ids,
        pl.Series("distance_km", km + [None] * len(others), pl.Float64),
        pl.Series("share", shares),
        *details,
        pl.Series("reason", [each.clause.removeprefix("it is ") for each in reasons]),
    ]
    return Explained(pl.DataFrame(columns), _sentence(reasons, shares, len(visited)))


def _popularity(world: World, poi: int) -> Reason:
    visitors = int(world.public.visitors[poi])
    if visitors < 2:
        return Reason("hardly anybody has been here yet", False)
    return Reason(f"{visitors:,} people have been here", visitors >= world.median_visitors)


def _sentence(reasons: list[Reason], shares: np.ndarray, visits: int) -> str:
    """Name one of the first `visits` reasons if it stands out, and then the strongest others."""
    usable = [i for i in np.argsort(-shares).tolist() if reasons[i].favourable and shares[i] > 0]
    others = [i for i in usable if i >= visits]
    standing_out = STANDS_OUT * shares[:visits].mean() if visits > 2 * STANDS_OUT else 0
    chosen = [i for i in usable if i < visits and shares[i] >= standing_out][:1]
    chosen += [i for i in others if shares[i] >= NEGLIGIBLE * shares[others[0]]]
    clauses = [reasons[i].clause for i in chosen[:CLAUSES_IN_A_SENTENCE]]
    if len(clauses) < 2 and all(i >= visits for i in chosen) and shares[:visits].sum() > 0:
        clauses.insert(0, "it fits the places that you have been to")
    if not clauses:
        return "Nothing in particular speaks for this place."
    text = clauses[0] if len(clauses) == 1 else f"{', '.join(clauses[:-1])}, and {clauses[-1]}"
    return f"{text[0].upper()}{text[1:]}."
