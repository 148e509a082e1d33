"""The default recipe: one run, steered by held-out visits, which it learns from at the end."""

from typing import Any

from geoie.models.geoie.checking import Check
from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training import Training, lesson_of
from geoie.recommending.world import World
from geoie.runtime.progress import progress

CHECKED_PEOPLE = 1200
FEWEST_PASSES, MOST_PASSES, CLOSING_PASSES = 6, 18, 4
UNCHECKED_PASSES = 10
# It stops when two passes add less than this to the log likelihood of a held-out visit.
LEAST_GAIN = 0.004


def train(world: World, settings: GeoIESettings, seed: int) -> tuple[Fitted, dict[str, Any]]:
    training, curve = Training(world, settings, seed), []
    remaining = settings.passes or UNCHECKED_PASSES
    with progress("Training geoie", settings.passes or MOST_PASSES + CLOSING_PASSES) as advance:
        check = Check.of(world, CHECKED_PEOPLE, seed) if settings.check else None
        if check and check.telling:
            remaining = min(CLOSING_PASSES, (remaining + 1) // 2)
            training.teach(
                lesson_of(check.kept, check.kept), check.kept.visitors(len(world.closed))
            )
            held, likelihoods = lesson_of(check.asked, check.held), []
            for _ in range(settings.passes - remaining if settings.passes else MOST_PASSES):
                training.one_pass()
                training.take_average()
                training.adjust(training.probe(held))
                advance(1)
                if settings.trace:
                    curve.append(check.ndcg(training.fitted()))
                if (
                    not settings.passes
                    and training.passes >= FEWEST_PASSES - 2
                    and training.passes % 2 == 0
                ):
                    likelihoods.append(training.likelihood(held))
                    if len(likelihoods) > 1 and likelihoods[-1] - likelihoods[-2] < LEAST_GAIN:
                        break
        training.teach(lesson_of(world.histories, world.histories), world.visitors)
        for _ in range(remaining):
            training.one_pass()
            training.take_average()
            advance(1)
    return training.fitted(), {
        "passes": training.passes,
        "penalty": training.penalty,
        "curve": curve,
    }
