"""Confidence intervals and paired tests, with the users as the sample."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

LEVEL = 0.05


def margin(values: np.ndarray) -> float | None:
    """Return the half-width of Student's 95% interval for the mean, or None for one value."""
    if len(values) < 2:
        return None
    return float(stdtrit(len(values) - 1, 1 - LEVEL / 2) * _standard_error(values))


def paired_tests(values: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Run a two-sided paired t-test on every pair of arrays, with Holm's correction."""
    ranked = sorted(values, key=lambda label: -values[label].mean())
    rows = []
    for better, worse in combinations(ranked, 2):
        differences = values[better] - values[worse]
        rows.append(
            (better, worse, float(differences.mean()), margin(differences), _p_value(differences))
        )
    schema = {"model": str, "against": str, "difference": float, "margin": float, "p": float}
    table = pl.DataFrame(rows, schema, orient="row")
    corrected = holm(table["p"].to_numpy())
    return table.with_columns(p_holm=corrected, significant=corrected < LEVEL)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for multiple comparisons by the Holm-Bonferroni method."""
    order = np.argsort(p_values)
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)


def _p_value(differences: np.ndarray) -> float:
    if len(differences) < 2 or not differences.any():
        return 1.0
    error = _standard_error(differences)
    return (
        float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0
    )


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
