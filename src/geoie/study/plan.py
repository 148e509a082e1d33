"""The models that the paper's study fits, and their labels."""

from typing import Any

from geoie.recommending.model import Model

GEOIE_MODELS = ("geoie-paper", "geoie")
BASELINES = ("geo-teaser", "rank-geofm", "geomf", "ucf-g", "mgm-pfm")  # in the paper's order
ALL_MODELS = (*GEOIE_MODELS, *BASELINES, "popular")
DECAYS = ("pl-pre", "pl", "exp", "hb")
F_ALONE, SYMMETRIC = "f alone", "symmetric"
ABLATIONS: dict[str, dict[str, Any]] = {
    "no geography": {"decay": "none"},
    "no taste": {"taste": False},
    "with taste": {"taste": True},
    F_ALONE: {"vectors": "fixed"},
    SYMMETRIC: {"vectors": "symmetric"},
}


def label(base: str, change: str) -> str:
    """Return the label of a variant of the GeoIE model `base`, such as `geoie: exp`."""
    return f"{base}: {change}"


def with_each_decay(tuned: Model) -> dict[str, Model]:
    """Return a copy for each decay function, set to record its learning curve."""
    traced = {"trace": True} if "trace" in tuned.settings_type.model_fields else {}
    return {label(tuned.name, decay): tuned.clone(decay=decay, **traced) for decay in DECAYS}


def ablated(tuned: Model) -> dict[str, Model]:
    """Return a copy for each ablation that changes a setting of the tuned model."""
    models = {label(tuned.name, name): tuned.clone(**each) for name, each in ABLATIONS.items()}
    return {name: model for name, model in models.items() if model.settings != tuned.settings}
