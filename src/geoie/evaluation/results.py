"""The results of an evaluation, as tables and as text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geoie.evaluation import metrics
from geoie.evaluation.base_results import BaseResults
from geoie.evaluation.formats import number, text_table, with_margin
from geoie.evaluation.latex import Best, best_cells
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.metrics import MEASURES, accuracy
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import margin, paired_tests
from geoie.evaluation.task import Task

_CATEGORIES_SHOWN = 12
_SLICE_TITLES = {"history": "history length", "distance": "distance from the usual area"}


class Evaluation(BaseResults[Task]):
    """The results of `geoie.evaluate`. Printing it shows the main tables.

    A user's value of a metric is their mean over the seeds, and confidence intervals and tests
    treat the users as the sample. No table holds a user's id or visits.

    Attributes:
        task: The split on which the models were scored.
        runs: The lists and timings of each model, by label, with one run for each seed.
        manifest: What is needed to repeat the evaluation.
        main_metric: The metric by which models are ordered and tested, usually "ndcg@10".

    Example:
        >>> results = geoie.evaluate(visits, ["geoie", "popular"])
        >>> results.table.select("model", "ndcg@10", "ndcg@10_margin")
        >>> results.save("run.json")
    """

    def __init__(self, task: Task, runs: Mapping[str, Sequence[Run]], manifest: Manifest) -> None:
        super().__init__(task, runs, manifest)
        self._cutoffs = task.cutoffs.ascending()
        self._metrics = [f"{name}@{k}" for name in MEASURES for k in self._cutoffs]

    def __repr__(self) -> str:
        main, top = self.main_metric, self.task.cutoffs.main
        parts = [self.task.describe(), "Means with 95% intervals\n" + text_table(self.summary())]
        if len(self.runs) > 1:
            parts.append(self._describe_tests())
        for name in MEASURES:
            columns = [pl.col(f"{name}@{k}").alias(f"@{k}") for k in self._cutoffs]
            parts.append(text_table(self.table.select(pl.col("model").alias(name), *columns)))
        slices = self.slices.with_columns(slice=pl.format("{} ({})", "slice", "users"))
        for by, title in _SLICE_TITLES.items():
            table = slices.filter(by=by).pivot("slice", index="model", values=main)
            parts.append(f"{main} by {title} (users)\n{text_table(table)}")
        if len(self.categories) > 1:
            title = f"Each category's share of the real first visits and of the top {top}s"
            parts.append(f"{title}\n{text_table(self.categories.head(_CATEGORIES_SHOWN))}")
        return "\n\n".join(parts)

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """One row for each model and metric: the mean, its 95% margin and its sd over seeds."""
        rows = []
        for label, runs in self.runs.items():
            by_seed = [accuracy(run.lists, self.task.truth, self._cutoffs) for run in runs]
            for metric in self._metrics:
                values = np.array([measured[metric] for measured in by_seed])
                seed_sd = values.mean(axis=1).std(ddof=1) if len(runs) > 1 else None
                rows.append((label, metric, values.mean(), margin(values.mean(axis=0)), seed_sd))
        schema = {"model": str, "metric": str, "mean": float, "margin": float, "seed_sd": float}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each model, best first, with all metrics, margins and timings."""
        measured = self.metrics.rows_by_key(["model", "metric"], unique=True)
        rows = []
        for label, runs in self.runs.items():
            row: dict[str, Any] = {"model": label}
            for metric in self._metrics:
                row[metric], row[f"{metric}_margin"], _ = measured[label, metric]
            row[f"{self.main_metric}_seed_sd"] = measured[label, self.main_metric][2]
            by_seed = [
                metrics.beyond_accuracy(run.lists, self.task)
                | {"fit_seconds": run.fit_seconds, "score_seconds": run.score_seconds}
                for run in runs
            ]
            rows.append(row | pl.DataFrame(by_seed).mean().row(0, named=True))
        table = pl.DataFrame(rows).with_columns(pl.exclude("model").cast(pl.Float64))
        return table.sort(self.main_metric, descending=True, maintain_order=True)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """nDCG and recall on the targets of each slice, over the users who have such targets."""
        k, rows = self.task.cutoffs.main, []
        names = self.main_metric, f"recall@{k}"
        for (kind, name), targets in metrics.slice_masks(self.task).items():
            truth = self.task.truth.where(targets)
            users = np.flatnonzero(truth.lengths)
            truth = truth.take(users)
            for label in self.table["model"]:
                by_seed = [accuracy(run.lists[users], truth, [k]) for run in self.runs[label]]
                means = [np.mean([measured[metric] for measured in by_seed]) for metric in names]
                rows.append((label, kind, name, len(users), *means))
        return pl.DataFrame(rows, ["model", "by", "slice", "users", *names], orient="row")

    @cached_property
    def categories(self) -> pl.DataFrame:
        """Each main category's share of the real first visits, and of each model's lists."""
        task = self.task
        shares = {"first visits": metrics.category_shares(task.first_visits, task)}
        for label in self.table["model"]:
            lists = np.array([run.lists[:, : task.cutoffs.main] for run in self.runs[label]])
            shares[label] = metrics.category_shares(lists, task)
        names = pl.Series([None, *task.catalogue.category_names], dtype=pl.String)
        largest = np.max(list(shares.values()), axis=0)
        order = np.argsort(-largest, kind="stable")[: np.count_nonzero(largest)]
        return pl.DataFrame({"category": names, **shares})[order]

    def tests(self, metric: str | None = None, among: Iterable[str] | None = None) -> pl.DataFrame:
        """Run a paired t-test between every two models, with Holm's correction.

        Args:
            metric: The metric to compare, such as "recall@20". The default is the main one.
            among: The labels of the models to compare. The default is all of them.

        Returns:
            One row for each pair, with the better model first: model, against, difference,
            margin, p, p_holm and significant.
        """
        metric, truth = self._checked(metric), self.task.truth
        k = [int(metric.partition("@")[2])]
        return paired_tests(
            {
                label: np.mean(
                    [accuracy(run.lists, truth, k)[metric] for run in self.runs[label]], 0
                )
                for label in (self.runs if among is None else among)
            }
        )

    def summary(self, seconds: bool = True) -> pl.DataFrame:
        """Return the main columns of `table` as formatted text, with or without the timings."""
        rows, shown = [], self._summarised()
        for row in self.table.iter_rows(named=True):
            cells = {"model": row["model"]}
            for metric in shown:
                has_room = len(shown) == len(MEASURES) or metric == self.main_metric
                interval = row[f"{metric}_margin"] if has_room else None
                cells[metric] = with_margin(row[metric], interval)
            if any(len(runs) > 1 for runs in self.runs.values()):
                cells["seed sd"] = number(row[f"{self.main_metric}_seed_sd"], ".4f")
            cells["coverage"] = number(row["coverage"], ".1%")
            cells["pop. bias"] = number(row["popularity_bias"], ".2f")
            if seconds:
                cells["fit s"] = number(row["fit_seconds"], ".1f")
                cells["score s"] = number(row["score_seconds"], ".1f")
            rows.append(cells)
        return pl.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes to a .json file."""
        return super().to_dict() | {
            "slices": self.slices.to_dicts(),
            "categories": self.categories.to_dicts(),
        }

    def _best_cells(self) -> list[Best]:
        return best_cells(self.table, self._summarised(), self.tests)

    def _summarised(self) -> list[str]:
        """Return the metrics of the summary: those at each chosen cut-off, or at the main one."""
        cutoffs = self.task.cutoffs.ascending([self.task.cutoffs.main])
        return [f"{name}@{k}" for name in ("ndcg", "precision", "recall") for k in cutoffs]
