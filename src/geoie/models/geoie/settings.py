"""The settings of `geoie` and `geoie-paper`. In their names, a pass is one epoch."""

from typing import ClassVar, Literal

from pydantic import Field

from geoie.core.settings import Range, SearchSpace, Settings

# A power law fitted beforehand, a power law, that times an exponential, a hyperbola, or a constant.
DecayForm = Literal["pl-pre", "pl", "exp", "hb", "none"]


class SharedSettings(Settings):
    dimensions: int = Field(32, ge=1, le=1024, description="The length of each vector")
    decay: DecayForm = Field("exp", description="The form of f; 'none' drops geography")
    taste: bool = Field(True, description="Whether scores include t · z")
    vectors: Literal["asymmetric", "symmetric", "fixed"] = Field(
        "asymmetric", description="'symmetric' makes g = h; 'fixed' holds g · h at 1"
    )


class PaperSettings(SharedSettings):
    learning_rate: float = Field(0.001, gt=0, description="η")
    penalty: float = Field(0.02, ge=0, description="L2, on each vector that a step touches")
    negatives: int = Field(10, ge=1, le=100, description="K, for each sampled pair")
    sample_share: float = Field(0.2, gt=0, le=1, description="ζ, the pairs that a pass draws")
    count_scale: float = Field(10, ge=0, le=30, description="ε, in the count weights")
    passes: int = Field(200, ge=1, description="The most epochs; training stops early")

    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(3e-4, 1e-2, log=True),
        "penalty": Range(0.005, 2.0, log=True),
    }


class GeoIESettings(SharedSettings):
    dimensions: int = Field(64, ge=1, le=1024, description="The length of each vector")
    decay: DecayForm = Field("pl", description="The form of f; 'none' drops geography")
    taste: bool = Field(False, description="Whether scores include t · z")
    learning_rate: float = Field(0.35, gt=0, description="Of row-wise Adagrad")
    negatives: int = Field(192, ge=4, le=4096, description="Shared by one user's targets")
    passes: int | None = Field(None, ge=1, description="Epochs; 12 if not given")
    penalty: float | None = Field(None, ge=0, description="L2; tuned while training if not given")
    check: bool = Field(True, description="Whether to hold out validation visits and tune on them")
    trace: bool = Field(False, description="Record held-out nDCG after each pass, in `facts`")

    search_space: ClassVar[SearchSpace] = {
        "dimensions": (32, 64, 96, 128),
        "learning_rate": Range(0.15, 0.8, log=True),
        "negatives": (128, 192, 384),
    }
