"""The ranker's settings: GeoIE's, and those of the trees."""

from typing import ClassVar

from pydantic import Field

from geoie.core.settings import Range, SearchSpace
from geoie.models.geoie.settings import GeoIESettings

# The trees start from this share of GeoIE's score, which also orders what they cannot tell apart.
GEOIE_SHARE = 0.4


class RankerSettings(GeoIESettings):
    folds: int = Field(
        3, ge=1, le=6, description="Hold-outs that give the trees examples, each with its own GeoIE"
    )
    trees: int | None = Field(None, ge=1, le=5000, description="By the data's size if not given")
    leaves: int = Field(
        31, ge=2, le=64, description="The most in each tree, whose depth is at most 6"
    )
    tree_rate: float = Field(0.06, gt=0, le=1, description="LightGBM's learning rate")

    search_space: ClassVar[SearchSpace] = {
        "leaves": Range(8, 64, log=True),
        "tree_rate": Range(0.03, 0.2, log=True),
    }
