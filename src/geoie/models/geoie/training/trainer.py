"""The default recipe: one run, steered by held-out visits, which it learns from at the end."""

from typing import Any, Protocol

from geoie.models.geoie.fitted import Fitted
from geoie.models.geoie.settings import GeoIESettings
from geoie.models.geoie.training.epoch import Training, lesson_of, per_visit
from geoie.models.geoie.training.layout import OBJECTIVE, SLOPES
from geoie.models.geoie.training.validation import Check
from geoie.recommending.world import World
from geoie.runtime.progress import progress

CHECKED_PEOPLE = 1200
FEWEST_PASSES, MOST_PASSES, CLOSING_PASSES = 6, 18, 4
UNCHECKED_PASSES = 10
# It stops when two passes add less than this to the log likelihood of a held-out visit.
LEAST_GAIN = 0.004


class Course(Protocol):
    """The steps of the recipe, which one process or a cluster may take."""

    @property
    def passes(self) -> int: ...

    @property
    def penalty(self) -> float: ...

    def hold_out(self) -> bool:
        """Learn from all but some visits. Says no if too few could be held out to steer by."""

    def learn_from_all(self) -> None: ...

    def one_pass(self) -> None: ...

    def steer(self) -> None:
        """After a pass, by the held-out visits, which the next two measure as well."""

    def likelihood(self) -> float: ...

    def ndcg(self) -> float: ...

    def fitted(self) -> Fitted: ...


def train(world: World, settings: GeoIESettings, seed: int) -> tuple[Fitted, dict[str, Any]]:
    return follow(LocalCourse(world, settings, seed), settings)


def follow(course: Course, settings: GeoIESettings) -> tuple[Fitted, dict[str, Any]]:
    remaining, curve, likelihoods = settings.passes or UNCHECKED_PASSES, [], []
    with progress("Training geoie", settings.passes or MOST_PASSES + CLOSING_PASSES) as advance:
        if settings.check and course.hold_out():
            remaining = min(CLOSING_PASSES, (remaining + 1) // 2)
            for _ in range(settings.passes - remaining if settings.passes else MOST_PASSES):
                course.one_pass()
                course.steer()
                advance(1)
                if settings.trace:
                    curve.append(course.ndcg())
                due = course.passes >= FEWEST_PASSES - 2 and course.passes % 2 == 0
                if due and not settings.passes:
                    likelihoods.append(course.likelihood())
                    if len(likelihoods) > 1 and likelihoods[-1] - likelihoods[-2] < LEAST_GAIN:
                        break
        course.learn_from_all()
        for _ in range(remaining):
            course.one_pass()
            advance(1)
    return course.fitted(), {"passes": course.passes, "penalty": course.penalty, "curve": curve}


class LocalCourse:
    def __init__(self, world: World, settings: GeoIESettings, seed: int) -> None:
        self.world, self.seed, self.training = world, seed, Training(world, settings, seed)

    @property
    def passes(self) -> int:
        return self.training.passes

    @property
    def penalty(self) -> float:
        return self.training.penalty

    def hold_out(self) -> bool:
        check = self.check = Check.of(self.world, CHECKED_PEOPLE, self.seed)
        if check.telling:
            visitors = check.kept.visitors(len(self.world.catalogue))
            self.training.teach(lesson_of(check.kept, check.kept), visitors)
            self.held = lesson_of(check.asked, check.held)
        return check.telling

    def learn_from_all(self) -> None:
        histories = self.world.histories
        self.training.teach(lesson_of(histories, histories), self.world.visitors)

    def one_pass(self) -> None:
        self.training.one_pass()
        self.training.take_average()

    def steer(self) -> None:
        self.training.adjust(per_visit(self.training.probe_sums(self.held))[SLOPES:])

    def likelihood(self) -> float:
        return float(per_visit(self.training.likelihood_sums(self.held))[OBJECTIVE])

    def ndcg(self) -> float:
        return self.check.ndcg(self.fitted())

    def fitted(self) -> Fitted:
        return self.training.fitted()
