"""Intervals and paired tests, with users as the sample."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

LEVEL = 0.05


def margin(values: np.ndarray) -> float | None:
    """Half the width of Student's 95% interval around the mean. One value gives none."""
    if len(values) < 2:
        return None
    return float(stdtrit(len(values) - 1, 1 - LEVEL / 2) * _standard_error(values))


def paired_tests(values: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """A two-sided t-test for every pair, corrected for their number by Holm's method."""
    ranked = sorted(values, key=lambda label: -values[label].mean())
    rows = []
    for better, worse in combinations(ranked, 2):
        gaps = values[better] - values[worse]
        rows.append((better, worse, float(gaps.mean()), margin(gaps), _p_value(gaps)))
    schema = {"model": str, "against": str, "difference": float, "margin": float, "p": float}
    table = pl.DataFrame(rows, schema, orient="row")
    corrected = holm(table["p"].to_numpy())
    return table.with_columns(p_holm=corrected, significant=corrected < LEVEL)


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def _p_value(gaps: np.ndarray) -> float:
    if len(gaps) < 2 or not gaps.any():
        return 1.0
    error = _standard_error(gaps)
    return float(2 * stdtr(len(gaps) - 1, -abs(gaps.mean()) / error)) if error else 0.0


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
