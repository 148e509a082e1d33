"""Propose the next settings to try, with Optuna's TPE sampler.

Each call rebuilds Optuna's state from the trials so far, so that a resumed search proposes the same
settings as an uninterrupted one.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from geoie.core.settings import Range, SearchSpace

RANDOM_TRIALS = 5
_MAX_DRAWS = 50


def propose(
    space: SearchSpace,
    start: Mapping[str, Any],
    history: Sequence[tuple[dict[str, Any], float | None]],
    count: int,
    seed: int,
) -> list[dict[str, Any]]:
    """Return up to `count` untried changes to the settings `start`.

    `history` holds each earlier trial's changes and score. The first proposal of a search changes
    nothing, and the result is empty once a small search space is exhausted.
    """
    distributions = {key: _distribution(values) for key, values in space.items()}
    proposals: list[dict[str, Any]] = [] if history else [{}]
    first = {key: start[key] for key in space}
    tried = [first | changes for changes, _ in history] or [first]
    state = int(np.random.SeedSequence([seed, len(history)]).generate_state(1)[0])
    with _quiet():
        sampler = optuna.samplers.TPESampler(seed=state, n_startup_trials=RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for changes, score in history:
            with suppress(ValueError):  # the starting settings may lie outside the space
                study.add_trial(
                    optuna.trial.create_trial(
                        params=first | changes, distributions=distributions, value=score or 0.0
                    )
                )
        for _ in range(count * _MAX_DRAWS):
            if len(proposals) == count:
                break
            drawn = study.ask(distributions).params
            changes = {key: _rounded(drawn[key], space[key]) for key in space}
            if changes in tried + proposals:  # TPE would keep offering the best of a small grid
                study.sampler = optuna.samplers.RandomSampler(state + len(study.trials) & 2**32 - 1)
            else:
                proposals.append(changes)
    return proposals


def _distribution(values: Range | tuple[Any, ...]) -> BaseDistribution:
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _rounded(value: Any, values: Range | tuple[Any, ...]) -> Any:
    """Round a float to three significant digits, so that it is easy to type after --set."""
    if isinstance(values, Range) and isinstance(value, float):
        return min(max(float(f"{value:.3g}"), values.low), values.high)
    return value


@contextmanager
def _quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
