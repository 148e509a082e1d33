"""`Learner`: what the author of a model writes, and how its fitted state is replaced."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from geoie.core.moments import Moment
from geoie.core.scorer import ExhaustiveMomentScorer, ExhaustiveScorer, MomentAnswerer, Scorer
from geoie.core.settings import Settings
from geoie.data.histories import Histories
from geoie.data.local_time import local_minutes
from geoie.data.visits import Visits
from geoie.errors import GeoIEError
from geoie.recommending import saving
from geoie.recommending.recommender import Recommender
from geoie.recommending.updating import Change, apply_update
from geoie.recommending.world import World
from geoie.runtime.threads import single_threaded_blas, thread_limit
from geoie.storage.arrays import Arrays

log = logging.getLogger("geoie")


class Learner:
    """The base of `Model`, which adds the calls that users make."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]] = Settings
    needs_times: ClassVar[bool] = False
    serves_new_users: ClassVar[bool] = True
    # The cached properties that closing a POI or changing the rules leaves as they are.
    derived_from_arrays: ClassVar[tuple[str, ...]] = ()

    settings: Any
    arrays: Arrays  # what `learn` returned
    facts: dict[str, Any]  # what training chose or measured, as JSON values
    full_world: World  # with visits to private POIs, which must serve only those who made them

    def __init__(self, *, seed: int = 0, threads: int | None = None, **settings: Any) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise GeoIEError(f"The seed must be a whole number from 0 to {2**32 - 1}.")
        self.seed, self.threads = int(seed), threads
        self.settings = self.settings_type.parse(settings, self.name)
        self.arrays, self.facts = {}, {}
        self._world: World | None = None
        self._recommender: Recommender | None = None
        self._provenance, self._derived = saving.Provenance(), dict[str, Any]()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([f'seed={self.seed}', str(self.settings)])})"

    # What a subclass writes. These run on a private copy whose `world` and `arrays` never change,
    # and whose `world` has no visits to private POIs.

    def learn(self, visits: Visits) -> Arrays:
        """Train, and return the arrays that `score` needs. `self.world` is already set."""
        raise NotImplementedError

    def score(self, histories: Histories) -> np.ndarray:
        """Return a matrix of people by all POIs, higher being better. No history is empty."""
        raise NotImplementedError

    def score_moment(self, moment: Moment) -> np.ndarray:
        """Return one person's score for every POI at a time. Write this to make use of `at`."""
        raise NotImplementedError

    def make_scorer(self) -> Scorer:
        """Return the object that answers requests. Override it to avoid scoring every POI."""
        return ExhaustiveScorer(self.score, self.world.visitors, self.full_world.private)

    def make_moment_scorer(self) -> MomentAnswerer | None:
        """Return the scorer of requests with a time or a standing position, if there is one."""
        if type(self).score_moment is Learner.score_moment:
            return None
        events, catalogue = self.full_world.events, self.full_world.catalogue
        return ExhaustiveMomentScorer(self.score_moment, events, local_minutes(events, catalogue))

    def updated_arrays(self, change: Change) -> Arrays:
        """Return the arrays for `change.world`, whose users and POIs have new row numbers.

        Learn only from `change.world.public`.
        """
        if self.arrays:
            raise GeoIEError(
                f"The model {self.name} can only close and reopen POIs. To add or remove "
                "anything, train it again, or use ranker or geoie. To keep an older file's "
                "deletions, give it to fit as carry_from."
            )
        return {}

    def check_arrays(self) -> None:
        """Raise ValueError if arrays from a file do not match the model's schema."""

    # The fitted state.

    @property
    def world(self) -> World:
        """The users, POIs and visits that the model holds."""
        return self._world or self.recommender.world

    @property
    def recommender(self) -> Recommender:
        """The current fitted state. `fit` and `update` replace it, and nothing changes it."""
        if self._recommender is None:
            raise GeoIEError("The model is not fitted. Call fit(visits), or use geoie.load(path).")
        return self._recommender

    def clone(self, **changes: Any) -> Self:
        """Return an unfitted model like this one, with changes to its seed, threads or settings."""
        same = {"seed": self.seed, "threads": self.threads, **self.settings.model_dump()}
        return type(self)(**same | changes)

    def fit_with(
        self,
        world: World,
        learn: Callable[[Self], Arrays] | None = None,
        carry_from: saving.Paths = (),
        fresh: bool = False,
    ) -> Self:
        """Fit to a world. `learn` replaces the call of `learn` on the private copy of the model."""
        provenance = saving.Provenance()
        decisions = provenance.carry_from(carry_from)
        if self._recommender and not fresh:
            decisions = decisions.merged(self._recommender.world.decisions)
        if world.decisions.rules:
            decisions = decisions._replace(rules=None)
        if any(decisions):
            log.info("Carrying over from the earlier model: %s.", decisions.describe())
        decisions = world.decisions.merged(decisions)
        world = apply_update(world, decisions).world.with_floor(self.settings.min_visitors)
        if note := world.opening_hours_note():
            log.warning("%s", note)
        self._check_can_learn(world)
        world.selector.check_rules(strict=False)
        if note := world.privacy_note(self.settings.min_visitors):
            log.info("%s", note)
        learner = self.bound_to(world, {}, {})
        # Divergence is reported once below, so NumPy need not warn of each overflow on the way.
        with thread_limit(self.threads), single_threaded_blas(), np.errstate(all="ignore"):
            arrays = learn(learner) if learn else learner.learn(world.public.to_visits())
        for name, array in arrays.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise GeoIEError(
                    f"Training {self.name} diverged ({name} is not finite). "
                    "Lower the learning rate or raise the penalty."
                )
        self._set_state(world, arrays, learner.facts)
        self._provenance = provenance
        return self

    def restore(self, saved: saving.Saved, path: Path, floor_changed: bool) -> Self:
        """Take on the contents of a model file, and apply this model's privacy floor to them."""
        manifest, world, arrays = saved
        self.bound_to(world, arrays, manifest.facts).check_arrays()
        self._set_state(world, arrays, manifest.facts)
        if floor_changed:
            self._apply(Change(world, world.with_floor(self.settings.min_visitors)))
        self._provenance = saving.Provenance({path: manifest.checksum}, loaded_from=path)
        return self

    def bound_to(self, world: World, arrays: Arrays, facts: dict[str, Any]) -> Self:
        """Return a private copy that holds this data, on which a subclass's methods can run."""
        bound = self.clone()
        bound._world, bound.full_world, bound.arrays, bound.facts = (
            world.public,
            world,
            arrays,
            facts,
        )
        return bound

    def _check_can_learn(self, world: World) -> None:
        if not len(world.histories.pois):
            raise GeoIEError("There are no visits to learn from.")
        if self.needs_times and not len(world.events.times):
            raise GeoIEError(f"The model {self.name} needs times, and these visits have none.")
        if not len(world.public.histories.pois):
            raise GeoIEError(
                f"Every visited POI is a home or has fewer than {world.min_visitors} visitors, so "
                "there is nothing to learn from. Use more visits, or set min_visitors lower."
            )

    def _apply(self, change: Change) -> None:
        """Move to the world after a change, with new arrays if they depend on what changed."""
        state = self.recommender
        arrays = state.arrays
        # A model that cannot update is still safe under a new floor, through `ExhaustiveScorer`.
        can_update = type(self).updated_arrays is not Learner.updated_arrays
        if change.affects_learning or (can_update and change.affects_privacy):
            with thread_limit(self.threads), single_threaded_blas():
                arrays = self.bound_to(state.world, arrays, state.facts).updated_arrays(change)
        unchanged = change.keeps_the_data and arrays is state.arrays
        self._set_state(change.world, arrays, state.facts, self._derived if unchanged else {})

    def _set_state(
        self, world: World, arrays: Arrays, facts: dict[str, Any], derived: Mapping[str, Any] = {}
    ) -> None:
        """Replace the fitted state in one step. `derived` has cached properties that still hold."""
        world.selector.check_rules(strict=False)
        bound = self.bound_to(world, arrays, facts)
        vars(bound).update(derived)
        scorers = bound.make_scorer(), bound.make_moment_scorer()
        fresh = self.bound_to(world, arrays, facts)
        fresh._world, fresh._provenance = world, self._provenance
        fresh._derived = {n: v for n, v in vars(bound).items() if n in self.derived_from_arrays}
        fresh._recommender = Recommender(
            self.name, world, arrays, facts, *scorers, self.serves_new_users
        )
        self.__dict__ = fresh.__dict__  # this also drops a subclass's cached properties
