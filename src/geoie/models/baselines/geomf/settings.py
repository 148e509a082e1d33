from typing import ClassVar

from pydantic import Field

from geoie.core.settings import Range, SearchSpace, Settings


class GeoMFSettings(Settings):
    factors: int = Field(100, ge=1, le=4096, description="The number of latent factors, K")
    ridge: float = Field(80.0, ge=1e-4, le=1e6, description="The L2 penalty on the factors, γ")
    sparsity: float = Field(40.0, ge=0, description="The L1 penalty on activity, λ")
    confidence: float = Field(
        10.0, ge=0, le=1e4, description="ε: a visited pair weighs 1 + log10(1 + visits·10^ε)"
    )
    cell_km: float = Field(0.5, ge=0.01, le=500, description="The side of a map cell")
    bandwidth: float = Field(0.6, ge=0.3, description="The spread of influence h, in cells")
    reach: float = Field(2.0, ge=1, le=6, description="The cut-off of influence ρ, in cells")
    rounds: int = Field(3, ge=1, description="Rounds of fitting the factors, then the activity")
    sweeps: int = Field(4, ge=1, description="Least-squares sweeps in each round")

    search_space: ClassVar[SearchSpace] = {
        "factors": (50, 100, 150),
        "ridge": Range(15.0, 250.0, log=True),
        "sparsity": Range(5.0, 200.0, log=True),
        "confidence": Range(3.0, 30.0, log=True),
        "cell_km": Range(0.1, 1.0, log=True),
    }
