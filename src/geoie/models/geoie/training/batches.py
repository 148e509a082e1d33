"""Planning an epoch's blocks, and running them in batches: first all gradients, then one step."""

from dataclasses import dataclass, field

import numpy as np

from geoie.models.geoie.kernels import TILE
from geoie.models.geoie.parameters import Parameters
from geoie.models.geoie.training.gradients import compute_gradients
from geoie.models.geoie.training.layout import (
    CHUNK,
    CHUNKS,
    NEGATIVES,
    ROW,
    SEED,
    SOURCE_SLOT,
    SOURCES,
    TARGET_SLOT,
    TOTALS_WIDTH,
    Gradients,
    TrainingSet,
    Workspace,
)
from geoie.models.geoie.training.optimizer import OptimizerState, apply_gradients
from geoie.models.geoie.training.sampling import NegativeSampler
from geoie.runtime.simd import aligned_zeros
from geoie.runtime.threads import parallel_map, slices, thread_count

# The blocks of a batch all see the same parameters, so an epoch has at least this many batches.
# The batch size must not depend on the number of threads, or the model would too.
MIN_BATCHES = 32
MAX_BLOCKS = 128


@dataclass(frozen=True)
class BlockSize:
    """The most that one block holds. This bounds the cost of a visit, however long the history."""

    sources: int
    targets: int
    negatives: int  # for the whole block, or for each target under the paper's loss

    def plan(self, data: TrainingSet, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the plan that covers these rows of `data`, in their order."""
        known, targets = data.history.lengths[rows], data.targets.lengths[rows]
        chunks = -(-targets // self.targets) * (known > 0)
        owner = np.repeat(np.arange(len(rows)), chunks)
        plan = np.empty((len(owner), 8), np.int64)
        plan[:, ROW] = rows[owner]
        plan[:, CHUNK] = np.arange(len(owner)) - (np.cumsum(chunks) - chunks)[owner]
        plan[:, CHUNKS] = chunks[owner]
        plan[:, SOURCES] = np.minimum(known[owner], self.sources)
        targets = -((plan[:, CHUNK] - targets[owner]) // chunks[owner])
        plan[:, NEGATIVES] = self.negatives * (1 if data.softmax else targets)
        plan[:, SEED] = rng.integers(2**62, size=len(owner))
        # Until they are batched, the slot columns hold sizes. Products write whole tiles.
        plan[:, SOURCE_SLOT] = plan[:, SOURCES] + TILE
        plan[:, TARGET_SLOT] = targets + plan[:, NEGATIVES] + TILE
        return plan


@dataclass
class BatchRunner:
    """Runs plans on all threads, and keeps its buffers from one plan to the next."""

    _slots: Gradients | None = None
    _workspaces: list[Workspace] = field(default_factory=list)
    _sizes: np.ndarray = field(default_factory=lambda: np.zeros(6, np.int64))

    def run(
        self,
        model: Parameters,
        data: TrainingSet,
        sampler: NegativeSampler,
        plan: np.ndarray,
        optimizer: OptimizerState | None = None,
    ) -> np.ndarray:
        """Return each block's totals. Without an optimizer, the parameters stay as they are."""
        totals = np.zeros((len(plan), TOTALS_WIDTH))
        if not len(plan):
            return totals
        size = min(-(-len(plan) // MIN_BATCHES), MAX_BLOCKS) if optimizer else MAX_BLOCKS
        plan = self._assign_slots(model, plan.copy(), size)
        for rows in slices(len(plan), size):
            self._batch(model, data, sampler, plan[rows], optimizer, totals[rows])
        return totals

    def _batch(
        self,
        model: Parameters,
        data: TrainingSet,
        sampler: NegativeSampler,
        plan: np.ndarray,
        optimizer: OptimizerState | None,
        totals: np.ndarray,
    ) -> None:
        assert self._slots is not None
        slots, queue = self._slots._replace(totals=totals), np.zeros(1, np.int64)
        threads, users = min(thread_count(), 1 + len(plan) // 8), data.history.users
        while len(self._workspaces) < threads:
            self._workspaces.append(Workspace.allocate(*self._sizes[2:5].tolist()))
        workspaces = self._workspaces[:threads]
        parallel_map(
            lambda workspace: compute_gradients(
                model, data, sampler, plan, queue, workspace, slots
            ),
            workspaces,
        )
        if optimizer:
            owners = range(len(workspaces))
            parallel_map(
                lambda it: apply_gradients(model, optimizer, users, plan, slots, it, len(owners)),
                owners,
            )

    def _assign_slots(self, model: Parameters, plan: np.ndarray, batch: int) -> np.ndarray:
        """Turn the plan's slot counts into offsets within each batch, and grow the buffers."""
        columns = slice(SOURCE_SLOT, TARGET_SLOT + 1)
        sizes = plan[:, columns].copy()
        before = np.cumsum(sizes, axis=0) - sizes
        plan[:, columns] = before - before[np.arange(len(plan)) // batch * batch]
        widths = model.influence.shape[1], model.targets.shape[1]
        needed = np.array([*(plan[:, columns] + sizes).max(axis=0), *sizes.max(axis=0), *widths])
        if (needed[:4] > self._sizes[:4]).any() or (needed[4:] != self._sizes[4:]).any():
            needed[:2] += needed[:2] // 4
            needed[:4] = np.maximum(needed, self._sizes)[:4]
            self._sizes = needed
            sources, targets, _, _, width, wide = map(int, needed)
            self._slots = Gradients(
                np.zeros(sources, np.int32),
                aligned_zeros(sources, width),
                np.zeros(targets, np.int32),
                aligned_zeros(targets, wide),
                np.zeros((0, TOTALS_WIDTH)),
            )
            self._workspaces = []
        return plan
