"""One pass over a lesson: blocks in batches, each batch differentiated and then applied."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from geoie.models.geoie.kernels import TILE
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.gradients import differentiate
from geoie.models.geoie.training.layout import (
    NEGATIVES,
    OUTCOME,
    PIECE,
    PIECES,
    ROW,
    SOURCE_SLOT,
    SOURCES,
    STREAM,
    TARGET_SLOT,
    Gradients,
    TrainingSet,
    Workspace_,
)
from geoie.models.geoie.training.optimizer import OptimizerState, apply
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import parallel_map, slices, thread_count

# A batch sees stale parameters, so a pass has at least this many. Its size does not depend on the
# threads, or the model would.
LEAST_BATCHES = 32
MOST_BLOCKS = 128


@dataclass(frozen=True)
class Shape:
    """The most that one block holds, which bounds the cost of a visit in any history."""

    sources: int
    targets: int
    negatives: int  # a block, or a target under the paper's loss

    def plan(self, lesson: TrainingSet, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A row for each block of these rows of the lesson, in their order."""
        known, wanted = lesson.history.lengths[rows], lesson.wanted.lengths[rows]
        pieces = -(-wanted // self.targets) * (known > 0)
        owner = np.repeat(np.arange(len(rows)), pieces)
        plan = np.empty((len(owner), 8), np.int64)
        plan[:, ROW] = rows[owner]
        plan[:, PIECE] = np.arange(len(owner)) - (np.cumsum(pieces) - pieces)[owner]
        plan[:, PIECES] = pieces[owner]
        plan[:, SOURCES] = np.minimum(known[owner], self.sources)
        targets = -((plan[:, PIECE] - wanted[owner]) // pieces[owner])
        plan[:, NEGATIVES] = self.negatives * (1 if lesson.softmax else targets)
        plan[:, STREAM] = rng.integers(2**62, size=len(owner))
        # Until they are batched, the slot columns hold sizes. Products write whole tiles.
        plan[:, SOURCE_SLOT] = plan[:, SOURCES] + TILE
        plan[:, TARGET_SLOT] = targets + plan[:, NEGATIVES] + TILE
        return plan


@dataclass
class BatchRunner:
    """Runs passes, keeping its memory from one to the next."""

    _slots: Gradients | None = None
    _desks: list[Workspace_] = field(default_factory=list)
    _sizes: np.ndarray = field(default_factory=lambda: np.zeros(7, np.int64))

    def run(
        self,
        model: Parameters,
        lesson: TrainingSet,
        sampler: NegativeSampler,
        plan: np.ndarray,
        optimizer: OptimizerState | None = None,
        after_batch: Callable[[np.ndarray], None] | None = None,
    ) -> np.ndarray:
        """Returns each block's outcome. Without a stepper the vectors stay as they are."""
        outcomes = np.zeros((len(plan), OUTCOME))
        if not len(plan):
            return outcomes
        size = min(-(-len(plan) // LEAST_BATCHES), MOST_BLOCKS) if optimizer else MOST_BLOCKS
        plan = self._assign_slots(model, plan.copy(), size)
        for rows in slices(len(plan), size):
            self._batch(model, lesson, sampler, plan[rows], optimizer, outcomes[rows])
            if after_batch:
                after_batch(outcomes[rows])
        return outcomes

    def _batch(
        self,
        model: Parameters,
        lesson: TrainingSet,
        sampler: NegativeSampler,
        plan: np.ndarray,
        optimizer: OptimizerState | None,
        outcomes: np.ndarray,
    ) -> None:
        assert self._slots is not None
        slots, queue = self._slots._replace(outcomes=outcomes), np.zeros(1, np.int64)
        desks, users = self._desks[: 1 + len(plan) // 8], lesson.history.users
        parallel_map(
            lambda desk: differentiate(model, lesson, sampler, plan, queue, desk, slots), desks
        )
        if optimizer:
            owners = range(len(desks))
            parallel_map(
                lambda it: apply(model, optimizer, users, plan, slots, it, len(owners)), owners
            )

    def _assign_slots(self, model: Parameters, plan: np.ndarray, batch: int) -> np.ndarray:
        columns = slice(SOURCE_SLOT, TARGET_SLOT + 1)
        sizes = plan[:, columns].copy()
        before = np.cumsum(sizes, axis=0) - sizes
        plan[:, columns] = before - before[np.arange(len(plan)) // batch * batch]
        widths = model.influence.shape[1], model.targets.shape[1]
        needed = np.array(
            [*(plan[:, columns] + sizes).max(axis=0), *sizes.max(axis=0), *widths, thread_count()]
        )
        if (needed[:4] > self._sizes[:4]).any() or (needed[4:] != self._sizes[4:]).any():
            needed[:2] += needed[:2] // 4
            needed[:4] = np.maximum(needed, self._sizes)[:4]
            self._sizes = needed
            sources, targets, *block, width, wide, threads = map(int, needed)
            self._slots = Gradients(
                np.zeros(sources, np.int32),
                aligned_zeros(sources, width),
                np.zeros(targets, np.int32),
                aligned_zeros(targets, wide),
                np.zeros((0, OUTCOME)),
            )
            self._desks = [Workspace_.sized(block[0], block[1], width) for _ in range(threads)]
        return plan
