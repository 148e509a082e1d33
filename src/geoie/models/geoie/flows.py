"""List the POIs to which one POI's visitors go next, and those from which they come."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from geoie.core.filters import LISTED
from geoie.geo.sphere import distance_km
from geoie.models.geoie.evidence import Evidence
from geoie.models.geoie.fitted import FittedGeoIE
from geoie.recommending.world import World

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Flows are estimated only to this many nearest POIs, so a call costs the same in any catalogue.
NEARBY = 1000
# These were chosen on validation moves. The estimate weighs as much as PRIOR_PEOPLE people.
# Its logit is the log of the other POI's visitors, plus multiples of GeoIE's y and of log distance.
PRIOR_PEOPLE, INFLUENCE_WEIGHT, DISTANCE_WEIGHT, SHIFT_KM = 20, 0.1, -1.1, 0.05


class FlowIndex:
    """The observed links and a spatial index of a public world, which are built once."""

    def __init__(self, world: World, fitted: FittedGeoIE, evidence: Evidence, floor: int) -> None:
        """`floor` is the number of people that a link needs before it is shown as observed."""
        from scipy.spatial import KDTree

        self._world, self._fitted, self._floor = world, fitted, max(floor, 1)
        self._moves, self._listed = evidence.moves, world.default_filter.status == LISTED
        self._listed_rows = np.flatnonzero(self._listed)
        self._tree = KDTree(world.catalogue.points[self._listed_rows], balanced_tree=False)

    def table(self, poi: str, k: int) -> pl.DataFrame:
        """Return the table of `InfluenceModel.flows`."""
        row = self._world.catalogue.row(poi)
        found = self._tree.query(self._world.catalogue.points[row], NEARBY + 1)[1]
        nearby = self._listed_rows[found[found < len(self._listed_rows)]]
        if self._moves is None:
            side = self._side(row, nearby, *self._co_visitors(row, nearby), None, k)
            sides = {"sends": side, "receives": side}
        else:
            sides = {}
            for direction, links in self._links.items():
                span = slice(*links.indptr[row : row + 2])
                linked, people = links.indices[span], links.data[span]
                sides[direction] = self._side(row, nearby, linked, people, direction, k)
        return pl.concat(
            side.select(pl.lit(direction).alias("direction"), pl.all())
            for direction, side in sides.items()
        )

    @cached_property
    def _links(self) -> dict[str, csr_array]:
        """For each direction, the number of distinct people who moved between two POIs."""
        from scipy.sparse import csr_array

        assert self._moves is not None
        size, moves = len(self._world.catalogue), pl.DataFrame(self._moves._asdict()).unique()
        ends = moves["sources"].to_numpy(), moves["targets"].to_numpy()
        sends = csr_array((np.ones(len(moves), np.int32), ends), shape=(size, size))
        return {"sends": sends, "receives": sends.T.tocsr()}

    def _co_visitors(self, row: int, nearby: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearby POIs that share visitors with this one, and how many each shares."""
        pois = self._world.histories.take(self._world.visitors_of(row)).pois
        pois, people = np.unique(pois[pois != row], return_counts=True)
        near = np.isin(pois, nearby, kind="sort")
        return pois[near], people[near]

    def _side(
        self,
        row: int,
        nearby: np.ndarray,
        linked: np.ndarray,
        linked_people: np.ndarray,
        direction: str | None,
        k: int,
    ) -> pl.DataFrame:
        """Rank one side's POIs. Of the links under the floor, only their total has any effect."""
        catalogue, total = self._world.catalogue, int(linked_people.sum())
        over_floor = linked_people >= self._floor
        hidden, shown = int(linked_people[~over_floor].sum()), over_floor & self._listed[linked]
        others = np.union1d(nearby[nearby != row], linked[shown])
        people = np.zeros(len(others), np.int64)
        people[np.searchsorted(others, linked[shown])] = linked_people[shown]

        km = distance_km(catalogue.points[others], catalogue.points[row])
        estimates = self._estimates(row, others, km, direction)
        # The people of the hidden links are shared out by the estimate, and stay under the floor.
        unobserved = estimates * (people == 0)
        spread = np.minimum(hidden * unobserved / (unobserved.sum() or 1), self._floor - 1)
        strength = (people + spread + PRIOR_PEOPLE * estimates) / (total + PRIOR_PEOPLE)

        best = np.argsort(-strength, kind="stable")[:k]
        details, observed = catalogue.table[others[best]], pl.Series(people[best] > 0)
        return details.select(
            pl.int_range(1, pl.len() + 1).alias("rank"),
            "poi",
            strength=strength[best],
            distance_km=km[best],
            observed=observed,
            people=pl.when(observed).then(pl.Series(people[best])),
            directed=pl.repeat(direction is not None, pl.len()),
        ).hstack(details.drop("poi"))

    def _estimates(
        self, row: int, others: np.ndarray, km: np.ndarray, direction: str | None
    ) -> np.ndarray:
        """Return the model's share of the flow for each of `others`."""
        pairs = {"sends": (np.array(row), others), "receives": (others, np.array(row))}
        used = [pairs[direction]] if direction else pairs.values()
        influence = np.mean([self._fitted.pair_influence(*pair) for pair in used], axis=0)
        logits = np.log(self._world.visitors[others] + 0.5) + INFLUENCE_WEIGHT * influence
        logits += DISTANCE_WEIGHT * np.log(km + SHIFT_KM)
        weights = np.exp(logits - logits.max(initial=-np.inf))
        return weights / weights.sum()
