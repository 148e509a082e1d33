"""An evaluation as text, JSON, CSV and LaTeX."""

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from geoie.errors import GeoIEError
from geoie.evaluation.metrics import CUTOFFS, MAIN_CUTOFF, MAIN_METRIC
from geoie.evaluation.significance import LEVEL
from geoie.runtime.files import atomic, check_writable
from geoie.storage.exports import write_tables

if TYPE_CHECKING:
    from geoie.evaluation.results import Evaluation

SUFFIXES = (".json", ".csv", ".tex")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's end, [ and * would be read as its arguments
        "*": "{*}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def check_output(path: str | PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise GeoIEError(f"Cannot write {path}: end its name in {', '.join(SUFFIXES)}.")
    return check_writable(path)


def save(evaluation: "Evaluation", path: str | PathLike[str]) -> None:
    target, suffix = check_output(path), Path(path).suffix.lower()
    if suffix == ".csv":
        write_tables([evaluation.table], target)
    else:
        write_text(
            target, as_latex(evaluation) if suffix == ".tex" else as_json(evaluation.to_dict())
        )


def write_text(path: str | PathLike[str], text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_json(content: Any) -> str:
    return json.dumps(content, indent=1) + "\n"


def summary(evaluation: "Evaluation", seconds: bool = True) -> pl.DataFrame:
    """The main table, as text in cells."""
    rows = []
    for row in evaluation.table.iter_rows(named=True):
        cells = {"model": row["model"]}
        for metric in (MAIN_METRIC, f"precision@{MAIN_CUTOFF}", f"recall@{MAIN_CUTOFF}"):
            cells[metric] = with_margin(row[metric], row[f"{metric}_margin"])
        if any(len(runs) > 1 for runs in evaluation.runs.values()):
            cells["seed sd"] = _number(row[f"{MAIN_METRIC}_seed_sd"], ".4f")
        cells["coverage"] = _number(row["coverage"], ".1%")
        cells["pop. bias"] = _number(row["popularity_bias"], ".2f")
        if seconds:
            cells["fit s"] = _number(row["fit_seconds"], ".1f")
            cells["score s"] = _number(row["score_seconds"], ".1f")
        rows.append(cells)
    return pl.DataFrame(rows)


def with_margin(mean: float, margin: float | None) -> str:
    return f"{mean:.4f}" + ("" if margin is None else f" ± {margin:.4f}")


def slice_table(evaluation: "Evaluation", by: str) -> pl.DataFrame:
    rows = evaluation.slices.filter(by=by).with_columns(
        slice=pl.format("{} ({})", "slice", "users")
    )
    return rows.pivot("slice", index="model", values=MAIN_METRIC)


def as_text(evaluation: "Evaluation") -> str:
    parts = [evaluation.task.describe(), "Means with 95% intervals\n" + grid(summary(evaluation))]
    if len(evaluation.runs) > 1:
        tests = evaluation.tests().filter(model=evaluation.table["model"][0])
        shown = tests.select(
            "model",
            "against",
            "difference",
            p=pl.Series([f"{p:.2g}" for p in tests["p_holm"]]),
            significant=pl.when("significant").then(pl.lit("yes")).otherwise(pl.lit("no")),
        )
        title = f"Paired t-tests of {MAIN_METRIC} at {LEVEL:.0%}, Holm-corrected over all pairs"
        parts.append(f"{title}\n{grid(shown)}")
    for name in ("precision", "recall", "ndcg"):
        columns = [pl.col(f"{name}@{k}").alias(f"@{k}") for k in CUTOFFS]
        parts.append(grid(evaluation.table.select(pl.col("model").alias(name), *columns)))
    for by, title in (("history", "history length"), ("distance", "distance from the usual area")):
        parts.append(f"{MAIN_METRIC} by {title} (users)\n{grid(slice_table(evaluation, by))}")
    return "\n\n".join(parts)


def cells(table: pl.DataFrame) -> list[list[str]]:
    """The header and the rows, as text."""
    return [table.columns] + [
        [f"{value:.4f}" if isinstance(value, float) else str(value) for value in row]
        for row in table.fill_null("-").iter_rows()
    ]


def grid(table: pl.DataFrame) -> str:
    """Columns aligned in plain text, never cut to a terminal's width."""
    rows = cells(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_latex(evaluation: "Evaluation") -> str:
    """A tabular for the booktabs package."""
    table = summary(evaluation)
    header, *rows = [
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in cells(table)
    ]
    lines = [
        f"% data sha256 {evaluation.task.digest}, {evaluation.task.protocol.split} split",
        r"\begin{tabular}{l" + "r" * (table.width - 1) + "}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
