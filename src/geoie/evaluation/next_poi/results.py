"""The results of the task "next", as tables and as text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from geoie.evaluation import formats
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.next_poi.task import NextTask
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import LEVEL, margin, paired_tests

MAIN_METRIC = "ndcg@10"
# Each maps the ranks of the cases to their values. A rank past the list's 20 is infinite.
METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "acc@1": lambda ranks: ranks <= 1,
    "acc@5": lambda ranks: ranks <= 5,
    "acc@10": lambda ranks: ranks <= 10,
    "acc@20": lambda ranks: ranks <= 20,
    "mrr@20": lambda ranks: 1 / ranks,
    "ndcg@10": lambda ranks: (ranks <= 10) / np.log2(1 + ranks),
}
# Which cases a slice has, by whether they are returns, and which of a run's two ranks it takes.
SLICES = {
    "all": ((False, True), 0),
    "returns": ((True,), 0),
    "first visits": ((False,), 0),
    "first visits, among new POIs": ((False,), 1),
}


class NextEvaluation:
    """The results of `geoie.evaluate` with `task="next"`. Printing it shows the main tables.

    Means are over check-ins and seeds. Intervals and tests treat the users as the sample, since
    one user's check-ins are not independent.

    Example:
        >>> results = geoie.evaluate(visits, "popular", task="next", trails=True)
        >>> results.table.filter(cases="returns").select("model", "acc@1", "mrr@20")
    """

    def __init__(
        self, task: NextTask, runs: Mapping[str, Sequence[Run]], manifest: Manifest
    ) -> None:
        self.task, self.runs, self.manifest = task, runs, manifest

    def __repr__(self) -> str:
        best = self.tests().filter(model=self.table["model"][0])
        return "\n\n".join(
            [
                self.task.describe(),
                f"Means, with the 95% interval of {MAIN_METRIC}\n"
                + formats.text_table(self.summary()),
                f"Paired t-tests of {MAIN_METRIC} at {LEVEL:.0%}, Holm-corrected over all pairs\n"
                + formats.text_table(formats.readable_tests(best)),
            ]
        )

    @property
    def counts(self) -> dict[str, int]:
        return self.task.counts

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each slice of the cases and each model, best first."""
        tables = []
        for name, (kinds, _) in SLICES.items():
            if count := int(np.isin(self.task.returns, kinds).sum()):
                rows = [self._row(label, name, count) for label in self.runs]
                table = pl.DataFrame(rows, schema_overrides={f"{MAIN_METRIC}_margin": pl.Float64})
                tables.append(table.sort(MAIN_METRIC, descending=True, maintain_order=True))
        return pl.concat(tables)

    def tests(self) -> pl.DataFrame:
        """Run a paired t-test of nDCG@10 on all cases between every two models."""
        return paired_tests(
            {label: self._by_user(label, "all", MAIN_METRIC) for label in self.runs}
        )

    def summary(self) -> pl.DataFrame:
        """Return the main columns of `table`, with the interval as text."""
        pairs = self.table[MAIN_METRIC, f"{MAIN_METRIC}_margin"].rows()
        main = pl.Series(MAIN_METRIC, [formats.with_margin(*pair) for pair in pairs])
        return self.table.select("cases", "model", *METRICS).with_columns(main)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes to a .json file."""
        return {
            "manifest": self.manifest.model_dump(mode="json"),
            "counts": self.counts,
            "table": self.table.to_dicts(),
            "tests": self.tests().to_dicts(),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything as .json, `table` as .csv, or the summary as .tex, by the suffix."""
        formats.save(path, self.to_dict(), self.table, self.summary())

    def _row(self, label: str, name: str, count: int) -> dict[str, Any]:
        values, runs = {m: self._by_user(label, name, m) for m in METRICS}, self.runs[label]
        return {
            "cases": name,
            "model": label,
            "count": count,
            **{metric: float(each.mean()) for metric, each in values.items()},
            f"{MAIN_METRIC}_margin": margin(values[MAIN_METRIC]),
            "fit_seconds": fmean(run.fit_seconds or 0 for run in runs),
            "score_seconds": fmean(run.score_seconds or 0 for run in runs),
        }

    def _by_user(self, label: str, name: str, metric: str) -> np.ndarray:
        """Return a value for each user, such that their mean and its error are those of the cases.

        The mean over cases is a ratio of two sums over users, which the delta method linearises.
        """
        kinds, column = SLICES[name]
        chosen = np.isin(self.task.returns, kinds)
        values = np.mean(
            [METRICS[metric](run.lists[chosen, column]) for run in self.runs[label]], 0
        )
        users = np.unique(self.task.visits.user[self.task.cases[chosen]], return_inverse=True)[1]
        deviations = np.bincount(users, values - values.mean())
        return values.mean() + deviations * len(deviations) / len(values)
