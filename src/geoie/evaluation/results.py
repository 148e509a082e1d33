"""The results of an evaluation, as tables and as text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from geoie.errors import GeoIEError
from geoie.evaluation import formats, metrics
from geoie.evaluation.formats import number, text_table, with_margin
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.metrics import CUTOFFS, MAIN_CUTOFF, MAIN_METRIC, METRICS, accuracy
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import LEVEL, margin, paired_tests
from geoie.evaluation.task import Task

_CATEGORIES_SHOWN = 12
_SLICE_TITLES = {"history": "history length", "distance": "distance from the usual area"}


class Evaluation:
    """The results of `geoie.evaluate`. Printing it shows the main tables.

    A user's value of a metric is their mean over the seeds, and confidence intervals and tests
    treat the users as the sample. No table holds a user's id or visits.

    Attributes:
        task: The split on which the models were scored.
        runs: The lists and timings of each model, by label, with one run for each seed.
        manifest: What is needed to repeat the evaluation.

    Example:
        >>> results = geoie.evaluate(visits, ["geoie", "popular"])
        >>> results.table.select("model", "ndcg@10", "ndcg@10_margin")
        >>> results.save("run.json")
    """

    def __init__(self, task: Task, runs: Mapping[str, Sequence[Run]], manifest: Manifest) -> None:
        self.task, self.runs, self.manifest = task, runs, manifest

    def __repr__(self) -> str:
        parts = [self.task.describe(), "Means with 95% intervals\n" + text_table(self.summary())]
        if len(self.runs) > 1:
            title = f"Paired t-tests of {MAIN_METRIC} at {LEVEL:.0%}, Holm-corrected over all pairs"
            of_best = self.tests().filter(model=self.table["model"][0])
            parts.append(f"{title}\n{text_table(formats.readable_tests(of_best))}")
        for name in ("precision", "recall", "ndcg"):
            columns = [pl.col(f"{name}@{k}").alias(f"@{k}") for k in CUTOFFS]
            parts.append(text_table(self.table.select(pl.col("model").alias(name), *columns)))
        slices = self.slices.with_columns(slice=pl.format("{} ({})", "slice", "users"))
        for by, title in _SLICE_TITLES.items():
            table = slices.filter(by=by).pivot("slice", index="model", values=MAIN_METRIC)
            parts.append(f"{MAIN_METRIC} by {title} (users)\n{text_table(table)}")
        if len(self.categories) > 1:
            title = "Each category's share of the real first visits and of the top 10s"
            parts.append(f"{title}\n{text_table(self.categories.head(_CATEGORIES_SHOWN))}")
        return "\n\n".join(parts)

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of visits, users and targets that were used or left out."""
        return self.task.counts

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """One row for each model and metric: the mean, its 95% margin and its sd over seeds."""
        rows = []
        for label, runs in self.runs.items():
            by_seed = [accuracy(run.lists, self.task.truth) for run in runs]
            for metric in METRICS:
                values = np.array([measured[metric] for measured in by_seed])
                spread = values.mean(axis=1).std(ddof=1) if len(runs) > 1 else None
                rows.append((label, metric, values.mean(), margin(values.mean(axis=0)), spread))
        schema = {"model": str, "metric": str, "mean": float, "margin": float, "seed_sd": float}
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each model, best first, with all metrics, margins and timings."""
        measured = self.metrics.rows_by_key(["model", "metric"], unique=True)
        rows = []
        for label, runs in self.runs.items():
            row: dict[str, Any] = {"model": label}
            for metric in METRICS:
                row[metric], row[f"{metric}_margin"], _ = measured[label, metric]
            row[f"{MAIN_METRIC}_seed_sd"] = measured[label, MAIN_METRIC][2]
            by_seed = [
                metrics.beyond_accuracy(run.lists, self.task)
                | {"fit_seconds": run.fit_seconds, "score_seconds": run.score_seconds}
                for run in runs
            ]
            rows.append(row | pl.DataFrame(by_seed).mean().row(0, named=True))
        table = pl.DataFrame(rows).with_columns(pl.exclude("model").cast(pl.Float64))
        return table.sort(MAIN_METRIC, descending=True, maintain_order=True)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """nDCG and recall on the targets of each slice, over the users who have such targets."""
        names, rows = (MAIN_METRIC, f"recall@{MAIN_CUTOFF}"), []
        for (kind, name), targets in metrics.slice_masks(self.task).items():
            truth = self.task.truth.where(targets)
            users = np.flatnonzero(truth.lengths)
            truth = truth.take(users)
            for label in self.table["model"]:
                by_seed = [accuracy(run.lists[users], truth) for run in self.runs[label]]
                means = [np.mean([measured[metric] for measured in by_seed]) for metric in names]
                rows.append((label, kind, name, len(users), *means))
        return pl.DataFrame(rows, ["model", "by", "slice", "users", *names], orient="row")

    @cached_property
    def categories(self) -> pl.DataFrame:
        """Each main category's share of the real first visits, and of each model's top 10s."""
        task = self.task
        shares = {"first visits": metrics.category_shares(task.first_visits, task)}
        for label in self.table["model"]:
            lists = np.array([run.lists[:, :MAIN_CUTOFF] for run in self.runs[label]])
            shares[label] = metrics.category_shares(lists, task)
        names = pl.Series([None, *task.catalogue.category_names], dtype=pl.String)
        largest = np.max(list(shares.values()), axis=0)
        order = np.argsort(-largest, kind="stable")[: np.count_nonzero(largest)]
        return pl.DataFrame({"category": names, **shares})[order]

    def tests(self, metric: str = MAIN_METRIC, among: Iterable[str] | None = None) -> pl.DataFrame:
        """Run a paired t-test between every two models, with Holm's correction.

        Args:
            metric: The metric to compare, such as "recall@20".
            among: The labels of the models to compare. The default is all of them.

        Returns:
            One row for each pair, with the better model first: model, against, difference,
            margin, p, p_holm and significant.
        """
        if metric not in METRICS:
            raise GeoIEError(f"Unknown metric {metric!r}. The metrics are: {', '.join(METRICS)}.")
        return paired_tests(
            {
                label: np.mean(
                    [accuracy(run.lists, self.task.truth)[metric] for run in self.runs[label]], 0
                )
                for label in (self.runs if among is None else among)
            }
        )

    def summary(self, seconds: bool = True) -> pl.DataFrame:
        """Return the main columns of `table` as formatted text, with or without the timings."""
        rows = []
        for row in self.table.iter_rows(named=True):
            cells = {"model": row["model"]}
            for metric in (MAIN_METRIC, f"precision@{MAIN_CUTOFF}", f"recall@{MAIN_CUTOFF}"):
                cells[metric] = with_margin(row[metric], row[f"{metric}_margin"])
            if any(len(runs) > 1 for runs in self.runs.values()):
                cells["seed sd"] = number(row[f"{MAIN_METRIC}_seed_sd"], ".4f")
            cells["coverage"] = number(row["coverage"], ".1%")
            cells["pop. bias"] = number(row["popularity_bias"], ".2f")
            if seconds:
                cells["fit s"] = number(row["fit_seconds"], ".1f")
                cells["score s"] = number(row["score_seconds"], ".1f")
            rows.append(cells)
        return pl.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes to a .json file."""
        return {
            "manifest": self.manifest.model_dump(mode="json"),
            "counts": self.counts,
            "table": self.table.to_dicts(),
            "tests": self.tests().to_dicts(),
            "slices": self.slices.to_dicts(),
            "categories": self.categories.to_dicts(),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything as .json, `table` as .csv, or the summary as .tex, by the suffix."""
        formats.save(path, self.to_dict(), self.table, self.summary())
