"""Which models the paper's study fits, and under which labels."""

from typing import Any

from geoie.recommending.model import Model

RECIPES = ("geoie-paper", "geoie")
RIVALS = ("geo-teaser", "rank-geofm", "geomf", "ucf-g", "mgm-pfm")  # in the paper's order
STUDIED = (*RECIPES, *RIVALS, "popular")
DECAYS = ("pl-pre", "pl", "exp", "hb")
F_ALONE, SYMMETRIC = "f alone", "symmetric"
ABLATIONS: dict[str, dict[str, Any]] = {
    "no geography": {"decay": "none"},
    "no taste": {"taste": False},
    "with taste": {"taste": True},
    F_ALONE: {"vectors": "fixed"},
    SYMMETRIC: {"vectors": "symmetric"},
}


def label(recipe: str, change: str) -> str:
    return f"{recipe}: {change}"


def with_each_decay(tuned: Model) -> dict[str, Model]:
    """Traced where that is optional, for the claim about convergence."""
    traced = {"trace": True} if "trace" in tuned.settings_type.model_fields else {}
    return {label(tuned.name, decay): tuned.clone(decay=decay, **traced) for decay in DECAYS}


def ablated(tuned: Model) -> dict[str, Model]:
    """Each ablation that changes something, with all else as it was tuned."""
    models = {label(tuned.name, name): tuned.clone(**each) for name, each in ABLATIONS.items()}
    return {name: model for name, model in models.items() if model.settings != tuned.settings}
