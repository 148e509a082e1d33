"""Format a summary of results as a LaTeX table that marks the best and the significant."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import polars as pl

from geoie.evaluation.significance import LEVEL

_ESCAPES = str.maketrans(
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
        "\r": " ",
    }
)
_LEGEND = (
    "Bold is the best mean. A star says that it is significantly better than every other model's",
    f"(paired two-sided t-tests over users at {LEVEL:.0%}, Holm-corrected over a column's pairs).",
)


class Best(NamedTuple):
    """A cell that holds the best mean of its column."""

    row: int
    column: str
    significant: bool


def best_cells(
    table: pl.DataFrame, metrics: Iterable[str], tests: Callable[[str], pl.DataFrame]
) -> list[Best]:
    """Find each metric's best rows. `tests` returns the paired tests of a metric."""
    cells: list[Best] = []
    for metric in metrics if len(table) > 1 else ():
        wins = tests(metric).filter("significant")["model"].to_list()
        for row in (table[metric] == table[metric].max()).arg_true():
            cells.append(Best(row, metric, wins.count(table["model"][row]) == len(table) - 1))
    return cells


def as_latex(cells: list[list[str]], best: Iterable[Best], comment: str) -> str:
    """Return a `tabular` for the booktabs package. `cells` holds the header and then the rows."""
    marks: Mapping[tuple[int, str], bool] = {(b.row + 1, b.column): b.significant for b in best}

    def marked(row: int, column: str, text: str) -> str:
        if (row, column) not in marks:
            return text.translate(_ESCAPES)
        mean, sign, margin = text.partition(" ±")
        star = "$^{*}$" if marks[row, column] else ""
        return rf"\textbf{{{mean}}}{star}" + (sign + margin).translate(_ESCAPES)

    header, *rows = [
        " & ".join(marked(number, *cell) for cell in zip(cells[0], row, strict=True)) + r" \\"
        for number, row in enumerate(cells)
    ]
    labels = cells[0].index("model") + 1
    lines = [
        *(f"% {line}" for line in (comment, *_LEGEND)),
        r"\begin{tabular}{" + "l" * labels + "r" * (len(cells[0]) - labels) + "}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
