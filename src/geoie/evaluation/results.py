"""The results of an evaluation, as tables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from geoie.errors import GeoIEError
from geoie.evaluation import formats
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.metrics import (
    MAIN_CUTOFF,
    MAIN_METRIC,
    METRICS,
    accuracy,
    reach,
    slices,
)
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import margin, paired_tests
from geoie.evaluation.task import Task


class Evaluation:
    """Printing it shows the main tables. None of them holds a user's id or visits.

    A user's value is their mean over the seeds; intervals and tests are over users.
    """

    def __init__(self, task: Task, runs: Mapping[str, Sequence[Run]], manifest: Manifest) -> None:
        self.task, self.runs, self.manifest = task, runs, manifest

    def __repr__(self) -> str:
        return formats.as_text(self)

    @property
    def counts(self) -> dict[str, int]:
        return self.task.counts

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row a model and metric: the mean, its 95% margin, and the deviation over seeds."""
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
        """A row a model, best first: every metric and its margin, reach, and seconds."""
        measured = self.metrics.rows_by_key(["model", "metric"], unique=True)
        rows = []
        for label, runs in self.runs.items():
            row: dict[str, Any] = {"model": label}
            for metric in METRICS:
                row[metric], row[f"{metric}_margin"], _ = measured[label, metric]
            row[f"{MAIN_METRIC}_seed_sd"] = measured[label, MAIN_METRIC][2]
            by_seed = [
                reach(run.lists, self.task)
                | {"fit_seconds": run.fit_seconds, "score_seconds": run.score_seconds}
                for run in runs
            ]
            rows.append(row | pl.DataFrame(by_seed).mean().row(0, named=True))
        table = pl.DataFrame(rows).with_columns(pl.exclude("model").cast(pl.Float64))
        return table.sort(MAIN_METRIC, descending=True, maintain_order=True)

    @cached_property
    def slices(self) -> pl.DataFrame:
        """nDCG and recall on only the targets of each slice, over the users who have any."""
        names, rows = (MAIN_METRIC, f"recall@{MAIN_CUTOFF}"), []
        for (kind, name), targets in slices(self.task).items():
            truth = self.task.truth.where(targets)
            users = np.flatnonzero(truth.lengths)
            truth = truth.take(users)
            for label in self.table["model"]:
                by_seed = [accuracy(run.lists[users], truth) for run in self.runs[label]]
                means = [np.mean([measured[metric] for measured in by_seed]) for metric in names]
                rows.append((label, kind, name, len(users), *means))
        return pl.DataFrame(rows, ["model", "by", "slice", "users", *names], orient="row")

    def tests(self, metric: str = MAIN_METRIC, among: Iterable[str] | None = None) -> pl.DataFrame:
        """Paired tests of every two models, the better one first, corrected for their number."""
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

    def to_dict(self) -> dict[str, Any]:
        return {
            "manifest": self.manifest.model_dump(mode="json"),
            "counts": self.counts,
            "table": self.table.to_dicts(),
            "tests": self.tests().to_dicts(),
            "slices": self.slices.to_dicts(),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """As .json (everything, with the manifest), or the table as .csv or .tex."""
        formats.save(self, path)
