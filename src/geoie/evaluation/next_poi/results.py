"""The results of the task "next", as tables and as text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from geoie.evaluation import formats
from geoie.evaluation.base_results import BaseResults
from geoie.evaluation.latex import Best, best_cells
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.next_poi.task import NextTask
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import margin, paired_tests

CUTOFFS = (1, 5, 10, 20)
# Each maps the ranks of the cases and a cut-off to their values. A missed POI's rank is infinite.
MEASURES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "acc": lambda ranks, k: ranks <= k,
    "mrr": lambda ranks, k: (ranks <= k) / ranks,
    "ndcg": lambda ranks, k: (ranks <= k) / np.log2(1 + ranks),
}
# Which cases a slice has, by whether they are returns, and which of a run's two ranks it takes.
SLICES = {
    "all": ((False, True), 0),
    "returns": ((True,), 0),
    "first visits": ((False,), 0),
    "first visits, among new POIs": ((False,), 1),
}


class NextEvaluation(BaseResults[NextTask]):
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
        super().__init__(task, runs, manifest)
        cutoffs = task.cutoffs.ascending(CUTOFFS)
        self._metrics = [
            *(f"acc@{k}" for k in cutoffs),
            f"mrr@{cutoffs[-1]}",
            *(f"ndcg@{k}" for k in task.cutoffs.ascending([task.cutoffs.main])),
        ]

    def __repr__(self) -> str:
        title = f"Means, with the 95% interval of {self.main_metric}"
        means = f"{title}\n{formats.text_table(self.summary())}"
        return "\n\n".join([self.task.describe(), means, self._describe_tests()])

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each slice of the cases and each model, best first."""
        tables = []
        for name, (kinds, _) in SLICES.items():
            if count := int(np.isin(self.task.returns, kinds).sum()):
                rows = [self._row(label, name, count) for label in self.runs]
                table = pl.DataFrame(
                    rows, schema_overrides={f"{self.main_metric}_margin": pl.Float64}
                )
                tables.append(table.sort(self.main_metric, descending=True, maintain_order=True))
        return pl.concat(tables)

    def tests(self, metric: str | None = None) -> pl.DataFrame:
        """Run a paired t-test on all cases between every two models, by default of nDCG."""
        return self._tests("all", self._checked(metric))

    def summary(self) -> pl.DataFrame:
        """Return the main columns of `table`, with the interval as text."""
        pairs = self.table[self.main_metric, f"{self.main_metric}_margin"].rows()
        main = pl.Series(self.main_metric, [formats.with_margin(*pair) for pair in pairs])
        return self.table.select("cases", "model", *self._metrics).with_columns(main)

    def _tests(self, name: str, metric: str) -> pl.DataFrame:
        return paired_tests({label: self._by_user(label, name, metric) for label in self.runs})

    def _best_cells(self) -> list[Best]:
        """Find the best cells of each slice of the cases."""
        slices = self.table.with_row_index().partition_by("cases")
        return [
            cell._replace(row=rows["index"][cell.row])
            for rows in slices
            for cell in best_cells(rows, self._metrics, partial(self._tests, rows["cases"][0]))
        ]

    def _row(self, label: str, name: str, count: int) -> dict[str, Any]:
        values, runs = {m: self._by_user(label, name, m) for m in self._metrics}, self.runs[label]
        return {
            "cases": name,
            "model": label,
            "count": count,
            **{metric: float(each.mean()) for metric, each in values.items()},
            f"{self.main_metric}_margin": margin(values[self.main_metric]),
            "fit_seconds": fmean(run.fit_seconds or 0 for run in runs),
            "score_seconds": fmean(run.score_seconds or 0 for run in runs),
        }

    def _by_user(self, label: str, name: str, metric: str) -> np.ndarray:
        """Return a value for each user, such that their mean and its error are those of the cases.

        The mean over cases is a ratio of two sums over users, which the delta method linearises.
        """
        kinds, column = SLICES[name]
        chosen, (measure, k) = np.isin(self.task.returns, kinds), metric.split("@")
        values = np.mean(
            [MEASURES[measure](run.lists[chosen, column], int(k)) for run in self.runs[label]], 0
        )
        users = np.unique(self.task.visits.user[self.task.cases[chosen]], return_inverse=True)[1]
        deviations = np.bincount(users, values - values.mean())
        return values.mean() + deviations * len(deviations) / len(values)
