"""Draw the paper's figures, and two more, from a study."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from geoie.evaluation.cutoffs import CUTOFFS
from geoie.evaluation.metrics import MAIN_METRIC
from geoie.study import plan
from geoie.study.claims import is_transport, ranked_categories
from geoie.study.experiment import Study

# Okabe and Ito's colours, which stay apart for colour-blind readers, and two more.
_COLOURS = "0072b2 d55e00 009e73 e69f00 cc79a7 56b4e9 444444 999999 8c510a 7b3294"
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=[f"#{each}" for each in _COLOURS.split()]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "geoie",
    "text.parse_math": False,  # a POI may be named with dollar signs
    "text.usetex": False,
}
_WIDTH, _NARROW_WIDTH, _NARROW_PANEL_HEIGHT = 10, 4, 2.8  # in inches
_LONGEST_NAME = 28


class RenderedFigure(NamedTuple):
    name: str
    caption: str
    image: bytes


def render_figures(
    study: Study, format: str = "svg", narrow: bool = False
) -> Iterator[RenderedFigure]:
    """Render each figure for which the study has the data. `narrow` stacks panels for a phone."""
    for name, (draw, caption) in _FIGURES.items():
        with _style():
            if (figure := draw(study, narrow)) is None:
                continue
            image = io.BytesIO()
            figure.savefig(image, format=format, metadata={"Date": None})
        yield RenderedFigure(name, caption, image.getvalue())


def _influence_by_distance(study: Study, narrow: bool) -> Figure | None:
    if not (bases := study.fitted(plan.GEOIE_MODELS)):
        return None
    figure, (panels,) = _grid(narrow, 1, 1 + len(bases), 4.2)
    contents = [("Observed", bases[0], "observed")]
    contents += [(f"Learned by {base}", base, "learned") for base in bases]
    for axes, (title, base, key) in zip(panels, contents, strict=True):
        profiles = study.facts(base)["profiles"]
        for profile in profiles:
            axes.plot(profile["km"], profile[key], marker=".", linewidth=1)
        axes.set(title=title, xlabel="distance, up to (km)", xscale="log", ylabel="mean influence")
        axes.set_xticks([0.25, 1, 4, 16, 64], ["0.25", "1", "4", "16", "64"])
        axes.set_xticks([], minor=True)
    panels[0].set_ylabel("share of its visitors at a POI there")
    names = [_short(profile["name"]) for profile in profiles]
    figure.legend(
        panels[0].lines, names, loc="outside lower center", ncols=2 if narrow else 5, fontsize=8
    )
    return figure


def _decays(study: Study, narrow: bool) -> Figure | None:
    groups = {
        base: {decay.upper(): plan.label(base, decay) for decay in plan.DECAYS}
        for base in _fitted_with(study)
    }
    return _precision_and_recall(study, groups, narrow) if groups else None


def _baselines(study: Study, narrow: bool) -> Figure | None:
    labels = study.fitted([*plan.GEOIE_MODELS, *plan.BASELINES, "popular"])
    groups = {"": {each: each for each in labels}}
    return _precision_and_recall(study, groups, narrow) if labels else None


def _precision_and_recall(
    study: Study, groups: Mapping[str, Mapping[str, str]], narrow: bool
) -> Figure:
    """Draw a row of two bar charts for each group, which maps legend names to model labels."""
    figure, rows = _grid(narrow, len(groups), 2, 3.2 if len(groups) > 1 else 3.8)
    for panels, (title, labels) in zip(rows, groups.items(), strict=True):
        for axes, metric in zip(panels, ("precision", "recall"), strict=True):
            width = 0.84 / len(labels)
            for index, (name, label) in enumerate(labels.items()):
                means, margins = np.array(
                    [_score(study, label, f"{metric}@{k}") for k in CUTOFFS]
                ).T
                x = np.arange(len(CUTOFFS)) + (index - (len(labels) - 1) / 2) * width
                axes.bar(x, means, width, yerr=margins, label=name, error_kw={"lw": 0.5})
            axes.set(title=title, xlabel="n", ylabel=f"{metric}@n")
            axes.set_ylim(bottom=0)
            axes.set_xticks(range(len(CUTOFFS)), map(str, CUTOFFS))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3 if narrow else 8
    )
    return figure


def _categories(study: Study, narrow: bool) -> Figure | None:
    rankings = {
        base: ranked
        for base in study.fitted(plan.GEOIE_MODELS)
        if (ranked := ranked_categories(study, base, "influence_norm"))
    }
    if not rankings:
        return None
    figure, (panels,) = _grid(narrow, 1, len(rankings), 6)
    for axes, (base, ranked) in zip(panels, rankings.items(), strict=True):
        hubs = [rank for rank, row in enumerate(ranked) if is_transport(row["category"])][:6]
        shown = [rank for rank in range(len(ranked)) if not 10 <= rank < len(ranked) - 4]
        shown = sorted({*shown, *hubs})
        for offset, key, vector in ((-0.2, "influence", "g"), (0.2, "susceptibility", "h")):
            norms = np.array([row[f"{key}_norm"] for row in ranked])
            axes.barh(
                np.arange(len(shown)) + offset, norms[shown] / (norms.max() or 1), 0.4, label=vector
            )
        names = [f"{rank + 1}. {_short(ranked[rank]['category'])}" for rank in shown]
        axes.set_yticks(range(len(shown)), names)
        for tick, rank in zip(axes.get_yticklabels(), shown, strict=True):
            tick.set_fontweight("bold" if rank in hubs else "normal")
        axes.set(title=base, xlabel="mean norm, over the largest", ylim=(len(shown) - 0.4, -0.6))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _ablations(study: Study, narrow: bool) -> Figure | None:
    if not (bases := _fitted_with(study, plan.F_ALONE)):
        return None
    figure, (panels,) = _grid(narrow, 1, len(bases), 2.6, sharex=True)
    for axes, base in zip(panels, bases, strict=True):
        labels = [base, *study.fitted(plan.label(base, name) for name in plan.ABLATIONS)]
        means, margins = np.array([_score(study, label, MAIN_METRIC) for label in labels]).T
        names = ["whole model", *(label.rpartition(": ")[2] for label in labels[1:])]
        bars = axes.barh(names, means, xerr=margins, color=["C0"] + ["C5"] * (len(labels) - 1))
        axes.bar_label(bars, fmt="%.4f", padding=3, fontsize=8)
        axes.set(title=base, xlabel=MAIN_METRIC, xmargin=0.15)
        axes.invert_yaxis()
    return figure


def _convergence(study: Study, narrow: bool) -> Figure | None:
    bases = [each for each in _fitted_with(study) if study.facts(plan.label(each, "pl"))["curve"]]
    if not bases:
        return None
    figure, (panels,) = _grid(narrow, 1, len(bases), 3.2)
    for axes, base in zip(panels, bases, strict=True):
        for decay, dashes in zip(plan.DECAYS, ("-", "-", ":", "--"), strict=True):
            curve = study.facts(plan.label(base, decay))["curve"]
            axes.plot(range(1, len(curve) + 1), curve, dashes, label=decay.upper())
        axes.set(title=base, xlabel="pass", ylabel="held-out nDCG")
        axes.locator_params("x", integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _fitted_with(study: Study, change: str = "exp") -> list[str]:
    """Return the GeoIE models that were also fitted with this change."""
    return [base for base in plan.GEOIE_MODELS if study.fitted([plan.label(base, change)])]


def _score(study: Study, label: str, metric: str) -> tuple[float, float]:
    row = study.evaluation.table.filter(model=label).row(0, named=True)
    return row[metric], row[f"{metric}_margin"] or 0.0


def _grid(
    narrow: bool, rows: int, columns: int, height: float, **options: Any
) -> tuple[Figure, list[list[Axes]]]:
    if narrow:
        panels = rows * columns
        size = _NARROW_WIDTH, panels * max(_NARROW_PANEL_HEIGHT, 0.75 * height) + 0.5
        figure = Figure(size, layout="constrained")
        stacked = figure.subplots(panels, 1, squeeze=False, **options)
        return figure, stacked.reshape(rows, columns).tolist()
    figure = Figure((_WIDTH, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).tolist()


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)  # or XML breaks
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text in the SVG, so the reader's own fonts draw any script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


_FIGURES: dict[str, tuple[Callable[[Study, bool], Figure | None], str]] = {
    "influence-by-distance": (
        _influence_by_distance,
        "The paper's Figure 1. Ten POIs drawn by chance: how often their visitors also visit a POI "
        "at each distance, and the influence y on such a POI that the model learned.",
    ),
    "decays": (_decays, "The paper's Figures 2 and 3. The four decays, with 95% intervals."),
    "rivals": (
        _baselines,
        "The paper's Figures 4 and 5. GeoIE and the baselines, with 95% intervals.",
    ),
    "categories": (
        _categories,
        "The paper's Figure 6. The lengths of g and h for the categories with the longest and the "
        "shortest g, and for those of transport, in bold. A length is no measure of how often "
        "visitors go on.",
    ),
    "ablations": (
        _ablations,
        "Ablations, with 95% intervals. No geography holds f constant; f alone holds g·h at 1; "
        "symmetric means g = h.",
    ),
    "convergence": (_convergence, "Convergence: nDCG on held-out training visits after each pass."),
}
