"""Choosing the check-ins to predict, and asking a model about each."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any, Self

import numpy as np

from geoie.core.query import Query, Visit
from geoie.core.rules import Rules
from geoie.data.dislikes import is_of_disliked_pair
from geoie.data.local_time import DAY, as_datetime
from geoie.data.visits import TEST, TRAIN, Visits
from geoie.errors import GeoIEError
from geoie.evaluation.cutoffs import Cutoffs
from geoie.evaluation.runs import Run, fitted_copy
from geoie.evaluation.splits import Protocol, split_visits
from geoie.evaluation.task import describe_training
from geoie.recommending.model import Model
from geoie.recommending.world import World
from geoie.runtime.forking import refuse_after_fork

# Each case is one query, so a larger test part is sampled down to this.
MAX_CASES = 20_000
MISSED = np.inf


@dataclass(frozen=True, eq=False, repr=False)
class NextTask:
    """The training data of one split, and the later check-ins that are its cases.

    Attributes:
        protocol: The filters and the split.
        trails: Whether it follows the protocol of next-POI papers.
        digest: The digest of the visits before they were filtered and split.
        training: The visits to fit on.
        visits: All visits that passed the filters.
        trained_on: Flags those of `visits` that are in `training`.
        cases: The rows of `visits` to predict.
        returns: Flags the cases whose user had been to the POI before.
        rules: The standing rules of each model, if there are any.
        cutoffs: The ranks at which lists are scored.
    """

    protocol: Protocol
    trails: bool
    digest: str
    training: Visits
    visits: Visits
    trained_on: np.ndarray
    cases: np.ndarray
    returns: np.ndarray
    rules: Rules | None
    cutoffs: Cutoffs = field(default_factory=Cutoffs)

    @classmethod
    def of(
        cls, visits: Visits, protocol: Protocol, trails: bool = False, rules: Rules | None = None
    ) -> Self:
        refuse_after_fork("evaluate")
        if isinstance(visits, Visits) and (visits.time is None or protocol.split == "random"):
            raise GeoIEError(
                "The task next needs visits with times, and a split that follows them."
            )
        protocol = protocol.resolve(visits)
        marked = split_visits(visits, protocol)
        assert marked.part is not None
        assert marked.time is not None
        # The papers choose a model on the validation part, and do not train on it.
        trained_on = marked.part == TRAIN if trails else marked.part < TEST
        training = replace(marked.where(trained_on), part=None).compact()
        same_user, gaps = np.diff(marked.user, prepend=-1) == 0, np.diff(marked.time, prepend=0)
        wanted = (marked.part == TEST) & same_user & (gaps > 0)
        wanted &= ~is_of_disliked_pair(marked)
        if rules is not None:
            wanted &= World.of(marked).with_rules(rules).selector.by_rules[marked.poi]
        if trails:
            continues = same_user & (gaps <= DAY)
            wanted &= continues & ~np.append(continues[1:], False)
            wanted &= np.isin(marked.user, marked.user[trained_on])
            wanted &= np.isin(marked.poi, marked.poi[trained_on])
        if not (wanted.any() and len(training)):
            raise GeoIEError(
                "No test check-in follows another by the same user, so there is nothing to score. "
                "Use more visits, or hold out a larger share."
            )
        rng = np.random.default_rng(protocol.split_seed)
        cases = np.sort(rng.permutation(np.flatnonzero(wanted))[:MAX_CASES])
        pairs = marked.histories.find(marked.user[cases], marked.poi[cases])
        returns = marked.histories.first_times[pairs] < marked.time[cases]
        return cls(
            protocol, trails, visits.digest(), training, marked, trained_on, cases, returns, rules
        )

    @property
    def counts(self) -> dict[str, int]:
        known = np.isin(self.visits.poi[self.cases], self.visits.poi[self.trained_on])
        return {
            "visits": len(self.visits),
            "training_visits": len(self.training),
            "training_users": len(self.training.users),
            "training_pois": len(self.training.catalogue),
            "cases": len(self.cases),
            "scored_users": len(np.unique(self.visits.user[self.cases])),
            "returns": int(self.returns.sum()),
            "unseen_targets": int((~known).sum()),
        }

    def describe(self) -> str:
        what = "ends of trails" if self.trails else "check-ins"
        return describe_training(self.protocol, self.training, self.counts) + (
            "\nScored {cases:,} {what} of {scored_users:,} users: "
            "{returns:,} are returns, and {unseen_targets:,} go to POIs never seen in training."
        ).format(what=what, **self.counts)

    def keywords(self, case: int) -> dict[str, Any]:
        """Return the query for one row of `visits`, with the user's check-ins since training."""
        user = self.visits.user[case]
        earlier = np.arange(self.visits.user.searchsorted(user), case)
        visited = [self._later_visits[row] for row in earlier[~self.trained_on[earlier]].tolist()]
        at = self._later_visits[case].time
        return {"users": [self.visits.users[int(user)]], "visited": visited, "at": at}

    @cached_property
    def _later_visits(self) -> dict[int, Visit]:
        rows = np.flatnonzero(
            ~self.trained_on & np.isin(self.visits.user, self.visits.user[self.cases])
        )
        events = self.visits.events
        pois = self.visits.catalogue.ids.gather(events.pois[rows])
        times = map(
            as_datetime, events.times[rows].tolist(), events.utc_offsets[rows].tolist(), strict=True
        )
        return {
            row: Visit(poi=poi, time=time)
            for row, poi, time in zip(rows.tolist(), pois, times, strict=True)
        }


def fit_and_rank(task: NextTask, model: Model) -> Run:
    """Fit a copy of `model`, and find the rank of each case's POI, or MISSED.

    `Run.lists` holds two ranks for each case: among all POIs, and among those new to the user.
    """
    start = perf_counter()
    model = fitted_copy(model, task.training, task.rules)
    fitted, ranks = perf_counter(), np.full((len(task.cases), 2), MISSED)
    rows = model.world.catalogue.rows
    for number, case in enumerate(task.cases.tolist()):
        target = rows.get(task.visits.catalogue.ids[int(task.visits.poi[case])])
        if target is None:
            continue
        keywords = task.keywords(case) | {"k": task.cutoffs.list_length, "unknown": "ignore"}
        if not model.recommender.uses_time:
            keywords["at"] = None
        if not model.serves_new_users:
            keywords["visited"] = None
        for column in range(1 if task.returns[number] else 2):
            listed = model.answer(Query.parse(**keywords, include_visited=not column)).top.pois[0]
            if target in listed:
                ranks[number, column] = 1 + np.argmax(listed == target)
    return Run(ranks, fitted - start, perf_counter() - fitted)
