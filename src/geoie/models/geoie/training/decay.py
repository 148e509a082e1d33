"""Learning the decay f: where it starts, and how its gradients move it."""

import numpy as np

from geoie.geo.decay import Decay
from geoie.models.geoie.settings import DecayForm
from geoie.models.power_law import covisit_distances, fit_covisit_power
from geoie.recommending.world import World

# Which of ln scale, power, rate and shift each variant learns.
LEARNED = {
    "pl-pre": (0, 0, 0, 0),
    "pl": (1, 1, 0, 0),
    "exp": (1, 1, 1, 0),
    "hb": (1, 0, 0, 1),
    "none": (1, 0, 0, 0),
}
# Rate and shift are stepped as logarithms: they keep their signs, and suit a city or a continent.
_LOWEST = np.array([-7.0, -3.0, -16.0, -7.0])
_HIGHEST = np.array([7.0, 0.0, 1.0, 10.0])
INITIAL_RATE = -1e-4
_STEP_SCALES = np.array([1.0, 0.2, 4.0, 3.0])


def initial_decay(
    variant: DecayForm,
    scale: float,
    power: float,
    world: World,
    seed: int,
    rate: float = INITIAL_RATE,
) -> Decay:
    """Return a decay of this variant that is close to `scale` · x^`power`. EXP starts at `rate`."""
    if variant == "pl-pre":
        return _prefitted_decay(Decay(scale, power), world, seed)
    if variant == "hb":
        return Decay(scale * 6, -1.0, 0.0, 5.0)
    return Decay(scale, 0.0 if variant == "none" else power, rate if variant == "exp" else 0.0)


def _prefitted_decay(usual: Decay, world: World, seed: int) -> Decay:
    """Fit PL-PRE's power. Its scale gives co-visited POIs the same mean f as `usual` does.

    The vectors can absorb any scale in principle, but learning rates and penalties suit only one.
    """
    points = world.catalogue.points
    km = covisit_distances(world.histories, points, seed)
    if not len(km):
        return usual
    power = fit_covisit_power(km, points[world.visitors > 0], seed)
    return Decay(float(usual(km).mean() / (km**power).mean()), power)


class DecayOptimizer:
    """Adam, because the gradients of the decay's four terms differ by orders of magnitude."""

    def __init__(self, decay: Decay, variant: DecayForm, rate: float) -> None:
        self.decay, self.rate, self.learned = decay, rate, np.array(LEARNED[variant], np.bool_)
        self.mean, self.square, self.steps = np.zeros(4), np.zeros(4), 0

    def step(self, gradients: np.ndarray) -> Decay:
        """Take one ascent step, given the gradients by ln scale, power, rate and shift."""
        scale, power, rate, shift = self.decay
        gradients = np.nan_to_num(gradients, posinf=0, neginf=0).clip(-1e100, 1e100) * [
            1,
            1,
            rate,
            shift,
        ]
        self.steps += 1
        self.mean += 0.3 * (gradients - self.mean)
        self.square += 0.05 * (gradients**2 - self.square)
        size = np.sqrt(self.square / (1 - 0.95**self.steps)) + 1e-12
        step = self.rate * _STEP_SCALES * self.mean / (1 - 0.7**self.steps) / size
        terms = np.array([np.log(scale), power, np.log(-rate or 1), np.log(shift or 1)])
        terms = np.clip(terms + step, _LOWEST, _HIGHEST)
        moved = np.exp(terms[0]), terms[1], -np.exp(terms[2]), np.exp(terms[3])
        self.decay = Decay(*np.where(self.learned, moved, self.decay).tolist())
        return self.decay
