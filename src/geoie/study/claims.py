"""A verdict on each of the paper's claims, by rules that the report states."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from geoie.evaluation.metrics import MAIN_METRIC
from geoie.study import plan
from geoie.study.experiment import Study

HELD, FAILED, UNSETTLED, UNTESTED = "held", "failed", "not shown", "not tested"
CONVERGED = 0.95
ENOUGH_POIS = 5
RULES = (
    f"A claim that some models beat others has {HELD} if each difference in {MAIN_METRIC} is "
    f"significant (paired t-tests, Holm-corrected, 5%), has {FAILED} if any is significant the "
    f"other way, and otherwise is {UNSETTLED}. Convergence counts the passes to {CONVERGED:.0%} of "
    "the higher of the two best held-out scores, which both runs must reach. Influence is the "
    f"mean norm of g over a category of {ENOUGH_POIS} or more POIs; transport categories are known "
    "by their English names."
)
_TRANSPORT = re.compile(
    r"(?i)^stations?$|\b(airport|bus|ferry|metro|rail(way)?|subway|train|tram|transit|transport)\b"
)


class Verdict(NamedTuple):
    claim: str
    model: str
    verdict: str
    evidence: str


def verdicts(study: Study) -> pl.DataFrame:
    rows = [row for recipe in study.present(plan.RECIPES) for row in _of_recipe(study, recipe)]
    # The paper finds the last two rivals in either order.
    order = [pair for pair in combinations(plan.RIVALS, 2) if pair != plan.RIVALS[-2:]]
    rows.append(Verdict("The order of the five", "rivals", *_beats(study, order)))
    return pl.DataFrame(rows, Verdict._fields, orient="row")


def _of_recipe(study: Study, recipe: str) -> Iterator[Verdict]:
    exp = plan.label(recipe, "exp")
    contests = {
        "EXP is the best decay": [
            (exp, plan.label(recipe, decay)) for decay in plan.DECAYS if decay != "exp"
        ],
        "GeoIE beats all five": [(recipe, rival) for rival in plan.RIVALS],
        "POI-specific influence beats f alone": [(recipe, plan.label(recipe, plan.F_ALONE))],
        "Asymmetry helps": [(recipe, plan.label(recipe, plan.SYMMETRIC))],
    }
    for claim, pairs in contests.items():
        yield Verdict(claim, recipe, *_beats(study, pairs))
    yield Verdict("Joint learning converges faster than PL-PRE", recipe, *_faster(study, recipe))
    yield Verdict("Transport hubs have the most influence", recipe, *_hubs(study, recipe))


def _beats(study: Study, claimed: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """Whether the first of each pair beats the second, among the models that ran."""
    pairs = {pair for pair in claimed if len(study.present(pair)) == 2}
    if not pairs:
        return UNTESTED, "the models were not fitted"
    labels = sorted({label for pair in pairs for label in pair})
    tests = study.evaluation.tests(among=labels).filter("significant")
    wins = set(tests.select("model", "against").iter_rows())
    verdict = HELD if pairs <= wins else UNSETTLED
    if any((second, first) in wins for first, second in pairs):
        verdict = FAILED
    ranked = study.evaluation.table.filter(pl.col("model").is_in(labels))
    evidence = ", ".join(
        f"{label.rpartition(': ')[2]} {score:.4f}"
        for label, score in ranked.select("model", MAIN_METRIC).iter_rows()
    )
    absent = sorted({label for pair in claimed for label in pair} - set(labels))
    return verdict, evidence + (f" (without {', '.join(absent)})" if absent else "")


def _faster(study: Study, recipe: str) -> tuple[str, str]:
    labels = study.present(plan.label(recipe, decay) for decay in ("pl", "pl-pre"))
    curves = [study.facts(label)["curve"] for label in labels]
    if len(curves) < 2 or not all(curves):
        return UNTESTED, "there are no held-out curves"
    # The higher, or a run that learns nothing would be the first to converge.
    goal = CONVERGED * max(map(max, curves))
    joint, fixed = (
        next((done for done, score in enumerate(curve, 1) if score >= goal), math.inf)
        for curve in curves
    )
    verdict = HELD if joint < fixed else FAILED
    if joint == fixed or math.inf in (joint, fixed):  # ending lower is not being slower
        verdict = UNSETTLED
    passes = f"pl {joint}, pl-pre {fixed}".replace("inf", "never")
    return verdict, f"passes to a held-out nDCG of {goal:.4f}: {passes}"


def ranked_categories(study: Study, recipe: str) -> list[dict]:
    """The categories with enough POIs to judge, the most influential first."""
    categories = [row for row in study.facts(recipe)["categories"] if row["pois"] >= ENOUGH_POIS]
    return sorted(categories, key=lambda row: -row["influence"])


def is_transport(category: str) -> bool:
    return _TRANSPORT.search(category) is not None


def _hubs(study: Study, recipe: str) -> tuple[str, str]:
    names = [row["category"] for row in ranked_categories(study, recipe)]
    hubs = [f"{name} {rank}" for rank, name in enumerate(names, 1) if is_transport(name)]
    if not hubs:
        return UNTESTED, "no category is one of transport" if names else "there are no categories"
    verdict = HELD if is_transport(names[0]) else FAILED
    return verdict, f"{names[0]} is first of {len(names)}; ranks of transport: {', '.join(hubs)}"
