"""An evaluation task: the visits that a model trains on, and the new POIs it should predict."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from geoie.core.rules import Rules
from geoie.data.catalogue import Catalogue
from geoie.data.dislikes import is_of_disliked_pair
from geoie.data.histories import Histories, pair_keys
from geoie.data.visits import TEST, Visits
from geoie.errors import GeoIEError
from geoie.evaluation.cutoffs import Cutoffs
from geoie.evaluation.splits import Protocol, split_visits
from geoie.recommending.world import World
from geoie.runtime.forking import refuse_after_fork


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """The training data and the ground truth of one split.

    Attributes:
        protocol: The filters and the split.
        digest: The digest of the visits before they were filtered and split.
        training: The visits to fit on. They are compacted, so no held-out id reaches a model.
        catalogue: Every POI, in training or not. `history`, `truth` and lists index this.
        training_pois: The row in `catalogue` of each POI of `training`.
        users: The ids of the scored users.
        history: The training POIs of each scored user.
        truth: The targets of each scored user: the held-out POIs that are new to them.
        counts: The numbers of visits, users and targets that were used or left out.
        first_visits: The POI of every target, before the rules dropped any.
        rules: The standing rules of each model, if there are any.
        cutoffs: The ranks at which lists are scored.
    """

    protocol: Protocol
    digest: str
    training: Visits
    catalogue: Catalogue
    training_pois: np.ndarray
    users: pl.Series
    history: Histories
    truth: Histories
    counts: dict[str, int]
    first_visits: np.ndarray
    rules: Rules | None = None
    cutoffs: Cutoffs = field(default_factory=Cutoffs)

    @classmethod
    def of(
        cls, visits: Visits, protocol: Protocol, part: int = TEST, rules: Rules | None = None
    ) -> Self:
        """Build the task that scores on `part`, trains on earlier parts and ignores later ones.

        A POI that the user disliked, or that the rules never list, is no target.
        """
        refuse_after_fork("evaluate")
        protocol = protocol.resolve(visits)
        marked = split_visits(visits, protocol)
        assert marked.part is not None
        known = marked.where(marked.part < part)
        held_out = marked.where(marked.part == part)
        history, later = known.histories, held_out.where(~is_of_disliked_pair(held_out)).histories
        revisit = np.isin(_pairs(later), _pairs(history), assume_unique=True)
        new = later.where(~revisit)
        first_visits = new.pois[history.lengths[new.rows] > 0]
        if rules is not None:
            new = new.where(World.of(marked).with_rules(rules).selector.by_rules[new.pois])
        scored = np.flatnonzero((new.lengths > 0) & (history.lengths > 0))
        if not len(scored):
            raise GeoIEError(
                f"Nobody goes anywhere new in the {'test' if part == TEST else 'validation'} part, "
                "so there is nothing to score. Use more visits, or hold out a larger share."
                + " Only users seen before the date count; the split time scores each user's last."
                * (protocol.split == "date")
            )
        truth, training = new.take(scored), replace(known, part=None).compact()
        seen = history.visitors(len(marked.catalogue)) > 0
        counts = {
            "visits": len(marked),
            "filtered_visits": len(visits) - len(marked),
            "training_visits": len(training),
            "training_users": len(training.users),
            "training_pois": len(training.catalogue),
            "scored_users": len(scored),
            "users_without_history": int(((new.lengths > 0) & (history.lengths == 0)).sum()),
            "targets": len(truth.pois),
            "unseen_targets": int((~seen[truth.pois]).sum()),
            "revisits": int(revisit.sum()),
        }
        if rules is not None:
            counts["ruled_out_targets"] = len(first_visits) - len(truth.pois)
        return cls(
            protocol=protocol,
            digest=visits.digest(),
            training=training,
            catalogue=marked.catalogue,
            training_pois=np.flatnonzero(seen).astype(np.int32),
            users=marked.users.gather(scored),
            history=history.take(scored),
            truth=truth,
            counts=counts,
            first_visits=first_visits,
            rules=rules,
        )

    @property
    def visitors(self) -> np.ndarray:
        """The number of distinct training visitors of each POI in `catalogue`."""
        visitors = np.zeros(len(self.catalogue), np.int64)
        visitors[self.training_pois] = self.training.histories.visitors(len(self.training_pois))
        return visitors

    def describe(self) -> str:
        ruled_out = " The rules leave out {ruled_out_targets:,} more first visits." * bool(
            self.rules
        )
        return describe_training(self.protocol, self.training, self.counts) + (
            "\nScored {scored_users:,} users on {targets:,} first visits, of which "
            "{unseen_targets:,} go to POIs never seen in training and stay among the targets.\n"
            "Not scored: {revisits:,} revisits, and {users_without_history:,} users "
            "with no earlier visit." + ruled_out
        ).format(**self.counts)


def describe_training(protocol: Protocol, training: Visits, counts: dict[str, int]) -> str:
    """Say in one line which visits the models were trained on."""
    text = (
        "Split: {split}. Trained on {training_visits:,} visits of {training_users:,} users to "
        "{training_pois:,} POIs"
    ).format(split=protocol.split, **counts)
    if protocol.split == "date" and training.time is not None:
        text += f", up to {training.time.max().astype('datetime64[us]').astype('datetime64[D]')}"
    if removed := counts.get("filtered_visits"):
        text += f"; the filters removed {removed:,} visits"
    return text + "."


def _pairs(histories: Histories) -> np.ndarray:
    return pair_keys(histories.rows, histories.pois)
