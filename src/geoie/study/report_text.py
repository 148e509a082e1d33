"""The sentences of a study's report: its result, its method and its glossary."""

import polars as pl

from geoie.evaluation.metrics import MAIN_METRIC
from geoie.evaluation.significance import LEVEL
from geoie.study import plan
from geoie.study.experiment import Study

INTRODUCTION = (
    "This page repeats the experiments of Wang, Shen, Ouyang and Cheng, “Exploiting POI-Specific "
    "Geographical Influence for Point-of-Interest Recommendation” (IJCAI 2018), on other visits."
)
_SPLITS = {
    "time": "Each user's latest visits were held out, as in the paper, so other users' later "
    "visits are in training.",
    "date": "All visits after one date were held out.",
    "random": "A random share of each user's POIs was held out.",
    "published": "The split is the one that came with the data.",
}
_TERMS = {
    "POI": "A point of interest: a place that people visit.",
    "nDCG@10": "Normalised discounted cumulative gain, from 0 to 1. It rewards a list of 10 for "
    "holding the new POIs that the user really went to, and more so near the top.",
    "precision@n, recall@n": "The share of the first n listed POIs that the user went to, and the "
    "share of the user's new POIs that are among them.",
    "±": "Half the width of the 95% confidence interval over users.",
    "p": "The p-value of a paired t-test after Holm's correction for many comparisons.",
    "seed sd": "The standard deviation of nDCG@10 between random seeds.",
    "coverage": "The share of the POIs that are in anybody's top 10.",
    "pop. bias": "Popularity bias: the mean number of visitors of the listed POIs, over that of "
    "the POIs that users went to.",
    "fit s, score s": "The seconds taken to train, and to make all lists.",
    "g, h, f, y": "In GeoIE, a visited POI's influence y on another is g·h times f. Here g is its "
    "influence vector, h is the other's susceptibility vector, and f decays with their distance.",
    "PL-PRE, PL, EXP, HB": "The decays f: a power law that is fitted beforehand, a learned power "
    "law, a learned power law times an exponential, and a learned hyperbola.",
    "no geography, f alone, symmetric": "Ablations that hold f constant, hold g·h at 1, and tie g "
    "to h.",
    "no taste, with taste": "Ablations that remove or add each user's own preference vector.",
}
_MODELS = {
    "geoie-paper": "GeoIE, trained as the paper describes.",
    "geoie": "The same model with this library's training.",
    "ranker": "GeoIE with a small network that reorders its best candidates.",
    "geo-teaser": "Geo-Teaser: embeddings of check-in sequences, with a geographical ranking loss.",
    "rank-geofm": "Rank-GeoFM: a factorisation that is trained to rank, with neighbouring POIs.",
    "geomf": "GeoMF: a weighted matrix factorisation with each user's areas of activity.",
    "ucf-g": "User-based collaborative filtering with a power law of distance.",
    "mgm-pfm": "A multi-centre Gaussian model with a probabilistic factor model.",
    "popular": "The POIs with the most visitors.",
}


def is_variant(label: str) -> bool:
    """Return whether a label is that of a GeoIE model with another decay or an ablation."""
    return label.startswith(tuple(plan.label(base, "") for base in plan.GEOIE_MODELS))


def result(study: Study) -> tuple[str, str]:
    """Return a headline that names the best model, and the figures behind it."""
    models = [label for label in study.evaluation.table["model"] if not is_variant(label)]
    score = dict(study.evaluation.table["model", MAIN_METRIC].rows())
    best = models[0]
    if len(models) == 1:
        return f"{best} scores {score[best]:.4f}", "That is its nDCG@10. It is the only model."
    second = models[1]
    pair = pl.col("model").is_in(models[:2]) & pl.col("against").is_in(models[:2])
    test = study.tests.filter(pair).row(0, named=True)
    gain = f", a gain of {score[best] / score[second] - 1:.1%}" if score[second] else ""
    figures = f"{best} has an nDCG@10 of {score[best]:.4f} against {score[second]:.4f} for {second}"
    p = "p<0.001" if test["p_holm"] < 0.001 else f"p={test['p_holm']:.2g}"
    if test["significant"]:
        return f"{best} wins", f"{figures}{gain}. That is more than noise (corrected {p})."
    return (
        f"{best} leads, but within noise",
        f"{figures}{gain}. That is within noise (corrected {p}).",
    )


def data(study: Study, source: str | None) -> str:
    task = study.evaluation.task
    return (
        f"The data: {source or 'visits'} (SHA-256 of the content {task.digest[:12]}), with "
        f"{task.counts['visits']:,} visits and {task.counts['scored_users']:,} scored users. "
        + _SPLITS[task.protocol.split]
    )


def budget(study: Study) -> str:
    seeds = f"Seeds: {', '.join(map(str, study.evaluation.manifest.seeds))}."
    if study.trials == 1:
        return f"Every model has its default settings. {seeds}"
    return (
        f"Every model had {study.trials} trials, the first being its defaults. The best by "
        "nDCG@10 on validation visits was fitted again with those visits included. Decays "
        f"and ablations keep their model's other settings. {seeds}"
    )


def correction(study: Study) -> str:
    return (
        f"A difference is significant if a paired two-sided t-test of nDCG@10 over users passes at "
        f"{LEVEL:.0%}, after Holm's correction over all {len(study.tests):,} pairs of models and "
        "variants. The headline, the tables, the claims and results.json all use these same tests."
    )


def glossary(study: Study) -> dict[str, str]:
    return {name: _MODELS[name] for name in study.fitted(_MODELS)} | _TERMS
