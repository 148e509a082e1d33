"""The settings of `lightgcn`."""

from typing import ClassVar

from pydantic import Field

from geoie.core.settings import Range, SearchSpace
from geoie.models.baselines.common.factors import Epochs, EpochSettings


class LightGcnSettings(EpochSettings):
    epochs: Epochs = 40
    factors: int = Field(256, ge=1, le=4096, description="The length of each embedding")
    layers: int = Field(3, ge=0, le=10, description="Steps of propagation over the graph, K")
    temperature: float = Field(0.2, ge=0.03, le=10, description="What cosines are divided by, τ")
    popularity: float = Field(0.8, ge=0, le=2, description="The weight of ln visitors in a score")
    balance: float = Field(
        0.25, ge=0, le=1, description="A pair of a user with n POIs weighs 1 / n^balance"
    )
    negatives: int = Field(2048, ge=1, description="POIs drawn for the softmax's denominator")
    learning_rate: float = Field(0.15, gt=0, description="Adam's step size, η")

    search_space: ClassVar[SearchSpace] = {
        "epochs": Range(15, 100, log=True),
        "layers": (2, 3, 4),
        "temperature": Range(0.1, 0.5, log=True),
        "popularity": Range(0.3, 1.0),
        "balance": Range(0.0, 0.8),
    }
