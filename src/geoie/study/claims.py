"""Judge each claim of the paper against a study's results, by the criteria in `CRITERIA`."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import polars as pl

from geoie.evaluation.metrics import MAIN_METRIC
from geoie.models.geoie.evidence import MOVE_HOURS
from geoie.study import plan
from geoie.study.experiment import Study

HELD, FAILED, NOT_SHOWN, NOT_TESTED = "held", "failed", "not shown", "not tested"
CONVERGED = 0.95
MIN_POIS = 5
CRITERIA = (
    f"A claim that some models beat others has {HELD} if each difference in nDCG@10 is "
    f"significant, has {FAILED} if any is significant the other way, and otherwise is {NOT_SHOWN}. "
    f"Convergence counts the passes to {CONVERGED:.0%} of the higher of the two best held-out "
    "scores, which both runs must reach. A POI's influence is the share of its visits that lead on "
    f"to somewhere new within {MOVE_HOURS} hours; the paper measures the length of g instead. Both "
    f"are averaged over each category of {MIN_POIS} or more POIs, and transport categories are "
    "known by their English names."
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
    """Return one row for each claim and model, with the verdict and its evidence."""
    rows = [row for base in study.fitted(plan.GEOIE_MODELS) for row in _claims_about(study, base)]
    # The paper finds the last two baselines in either order.
    order = [pair for pair in combinations(plan.BASELINES, 2) if pair != plan.BASELINES[-2:]]
    rows.append(Verdict("The order of the five", "baselines", *_beats(study, order)))
    return pl.DataFrame(rows, Verdict._fields, orient="row")


def _claims_about(study: Study, base: str) -> Iterator[Verdict]:
    """Judge the claims about one of the two GeoIE models."""
    exp = plan.label(base, "exp")
    comparisons = {
        "EXP is the best decay": [
            (exp, plan.label(base, decay)) for decay in plan.DECAYS if decay != "exp"
        ],
        "GeoIE beats all five": [(base, other) for other in plan.BASELINES],
        "POI-specific influence beats f alone": [(base, plan.label(base, plan.F_ALONE))],
        "Asymmetry helps": [(base, plan.label(base, plan.SYMMETRIC))],
    }
    for claim, pairs in comparisons.items():
        yield Verdict(claim, base, *_beats(study, pairs))
    yield Verdict(
        "Joint learning converges faster than PL-PRE", base, *_converges_faster(study, base)
    )
    for claim, by in (("the most influence", "influence"), ("the longest g", "influence_norm")):
        yield Verdict(f"Transport hubs have {claim}", base, *_transport_leads(study, base, by))


def _beats(study: Study, claimed: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """Return the verdict and evidence on the claim that each pair's first model is the better."""
    pairs = {pair for pair in claimed if len(study.fitted(pair)) == 2}
    if not pairs:
        return NOT_TESTED, "the models were not fitted"
    labels = sorted({label for pair in pairs for label in pair})
    tests = study.tests.filter("significant")
    wins = set(tests.select("model", "against").iter_rows())
    verdict = HELD if pairs <= wins else NOT_SHOWN
    if any((second, first) in wins for first, second in pairs):
        verdict = FAILED
    ranked = study.evaluation.table.filter(pl.col("model").is_in(labels))
    evidence = ", ".join(
        f"{label.rpartition(': ')[2]} {score:.4f}"
        for label, score in ranked.select("model", MAIN_METRIC).iter_rows()
    )
    absent = sorted({label for pair in claimed for label in pair} - set(labels))
    return verdict, evidence + (f" (without {', '.join(absent)})" if absent else "")


def _converges_faster(study: Study, base: str) -> tuple[str, str]:
    """Judge whether a learned power law (PL) converges in fewer passes than a fixed one."""
    labels = study.fitted(plan.label(base, decay) for decay in ("pl", "pl-pre"))
    curves = [study.facts(label)["curve"] for label in labels]
    if len(curves) < 2 or not all(curves):
        return NOT_TESTED, "there are no held-out curves"
    # Both runs share one goal. Otherwise a run that learns nothing would converge first.
    goal = CONVERGED * max(map(max, curves))
    joint, fixed = (
        next((done for done, score in enumerate(curve, 1) if score >= goal), math.inf)
        for curve in curves
    )
    verdict = HELD if joint < fixed else FAILED
    if joint == fixed or math.inf in (joint, fixed):  # a lower final score says nothing of speed
        verdict = NOT_SHOWN
    passes = f"pl {joint}, pl-pre {fixed}".replace("inf", "never")
    return verdict, f"passes to a held-out nDCG of {goal:.4f}: {passes}"


def ranked_categories(study: Study, base: str, by: str) -> list[dict]:
    """Return the categories that have enough POIs to judge, with the largest `by` first."""
    rows = [row for row in study.facts(base)["categories"] if row["pois"] >= MIN_POIS and by in row]
    return sorted(rows, key=lambda row: -row[by])


def is_transport(category: str) -> bool:
    return _TRANSPORT.search(category) is not None


def _transport_leads(study: Study, base: str, by: str) -> tuple[str, str]:
    """Judge whether the category with the largest `by` is one of transport."""
    ranked = ranked_categories(study, base, by)
    names = [row["category"] for row in ranked]
    hubs = [f"{name} {rank}" for rank, name in enumerate(names, 1) if is_transport(name)]
    if not hubs:
        return NOT_TESTED, "no category is one of transport" if names else "there are no categories"
    if by == "influence" and not ranked[0].get("directed"):
        return NOT_TESTED, "the visits show no moves, which need times"
    verdict = HELD if is_transport(names[0]) else FAILED
    return verdict, f"{names[0]} is first of {len(names)}; ranks of transport: {', '.join(hubs)}"
