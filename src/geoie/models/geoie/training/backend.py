"""Where the heavy steps of training run: in this process, or on a cluster."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from geoie.models.geoie.fitted import FittedGeoIE
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.trainer import LocalTrainer, run_schedule
from geoie.recommending.world import World
from geoie.runtime.threads import in_parallel, parallel_map


class Backend(NamedTuple):
    # Takes a world, settings and a seed, and returns the model and the facts about its training.
    fit_geoie: Callable[[World, GeoIESettings, int], tuple[FittedGeoIE, dict[str, Any]]]
    # Works like the built-in `map`. The function holds the data, and must be picklable.
    map: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
    # Whether the visits are few enough for this process to train on as well.
    is_local: bool = False

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        """Run independent jobs, so that one's serial steps overlap with the work of the others."""
        return in_parallel(*jobs) if self.is_local else [job() for job in jobs]


def _fit_locally(
    world: World, settings: GeoIESettings, seed: int
) -> tuple[FittedGeoIE, dict[str, Any]]:
    return run_schedule(LocalTrainer(world, settings, seed), settings)


LOCAL = Backend(_fit_locally, parallel_map, is_local=True)
