"""Which settings to try next, by Optuna's TPE sampler.

Optuna keeps no state here: each call rebuilds it from the trials so far, so that a resumed search
proposes what an unbroken one would have.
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
_DRAWS_FOR_A_NEW_ONE = 50


def propose(
    space: SearchSpace,
    start: Mapping[str, Any],
    history: Sequence[tuple[dict[str, Any], float | None]],
    count: int,
    seed: int,
) -> list[dict[str, Any]]:
    """Up to `count` untried changes to `start`; none once a small space is used up."""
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
        for _ in range(count * _DRAWS_FOR_A_NEW_ONE):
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
    """To three figures, which a person can type after --set."""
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
