"""Early stopping."""

from collections.abc import Callable, Iterable


def stop_early(
    scores: Iterable[float],
    patience: int,
    min_gain: float = 0.0,
    on_best: Callable[[], object] | None = None,
) -> int:
    """Consume validation scores until they stop improving, and return the best step, from 1.

    Args:
        scores: A generator that trains for one step and then yields its score. Higher is better.
        patience: How many steps in a row may fail to improve.
        min_gain: By how much a score must beat the best one to count as an improvement.
        on_best: Called after each improving step, to copy the parameters for example.
    """
    best_score, best_step = -float("inf"), 0
    for step, score in enumerate(scores, 1):
        if score > best_score + min_gain:
            best_score, best_step = score, step
            if on_best:
                on_best()
        elif step - best_step >= patience:
            break
    return best_step
