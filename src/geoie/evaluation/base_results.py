"""What the results of both tasks have in common: their tests as text, and their files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from geoie.errors import GeoIEError
from geoie.evaluation import formats
from geoie.evaluation.latex import Best, as_latex
from geoie.evaluation.manifest import Manifest
from geoie.evaluation.next_poi.task import NextTask
from geoie.evaluation.runs import Run
from geoie.evaluation.significance import LEVEL
from geoie.evaluation.task import Task
from geoie.storage.exports import write_tables


class BaseResults[TaskType: (Task, NextTask)](ABC):
    """The runs of several models on one task. A subclass computes the tables."""

    _metrics: list[str]  # the names of all that are measured, such as "ndcg@10"

    def __init__(
        self, task: TaskType, runs: Mapping[str, Sequence[Run]], manifest: Manifest
    ) -> None:
        self.task: TaskType = task
        self.runs, self.manifest = runs, manifest
        self.main_metric = f"ndcg@{task.cutoffs.main}"

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of visits, users and targets that were used or left out."""
        return self.task.counts

    @cached_property
    @abstractmethod
    def table(self) -> pl.DataFrame:
        """All metrics of all models, with the best model in the first row."""

    @abstractmethod
    def tests(self, metric: str | None = None) -> pl.DataFrame:
        """Run a paired t-test between every two models, by default of the main metric."""

    @abstractmethod
    def summary(self) -> pl.DataFrame:
        """Return the main columns of `table`, formatted for reading."""

    @abstractmethod
    def _best_cells(self) -> list[Best]:
        """Find the cells of `summary` that the LaTeX table sets in bold."""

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
        target, suffix = formats.check_output(path), Path(path).suffix.lower()
        if suffix == ".csv":
            write_tables([self.table], target)
        elif suffix == ".tex":
            comment = f"data sha256 {self.manifest.data}, {self.manifest.protocol.split} split"
            latex = as_latex(formats.cells(self.summary()), self._best_cells(), comment)
            formats.write_text(target, latex)
        else:
            formats.write_text(target, formats.as_json(self.to_dict()))

    def _checked(self, metric: str | None) -> str:
        if metric and metric not in self._metrics:
            known = ", ".join(self._metrics)
            raise GeoIEError(f"Unknown metric {metric!r}. The metrics are: {known}.")
        return metric or self.main_metric

    def _describe_tests(self) -> str:
        """Return the tests of the best model against each other one, as a table with a title."""
        tests = self.tests().filter(model=self.table["model"][0])
        shown = tests.select("model", "against", "difference").with_columns(
            p=pl.Series([f"{p:.2g}" for p in tests["p_holm"]]),
            significant=pl.Series(["yes" if each else "no" for each in tests["significant"]]),
        )
        return (
            f"Paired t-tests of {self.main_metric} at {LEVEL:.0%}, Holm-corrected over all pairs\n"
            + formats.text_table(shown)
        )
