"""The ranker's settings: GeoIE's, and those of the second stage."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field

from geoie.core.settings import Range, SearchSpace
from geoie.models.geoie.settings import GeoIESettings

log = logging.getLogger("geoie")

# The second stage corrects this share of GeoIE's score, on the scale of a softmax's logits.
GEOIE_SHARE = 0.4
# Stored models, searches and results name these settings of format 1's trees, with these defaults.
TREE_SETTINGS = {"trees": None, "leaves": 31, "tree_rate": 0.06}


class Limits(NamedTuple):
    """What bounds the cost of one list, in any amount of data."""

    from_geoie: int  # candidates
    from_neighbours: int
    anchors: int  # the POIs of a history with which candidates are compared
    visitors: int  # the sample that is kept of each POI's visitors
    visit_times: bool  # whether features compare the times of single visits
    exact: bool  # whether GeoIE's candidates are exactly its best


NETWORK_LIMITS = Limits(40, 10, 64, 128, visit_times=False, exact=False)
TREE_LIMITS = Limits(60, 40, 192, 512, visit_times=True, exact=True)


class RankerSettings(GeoIESettings):
    folds: int = Field(3, ge=1, le=6, description="Periods of a timed log that give examples")

    search_space: ClassVar[SearchSpace] = {
        "dimensions": (32, 64, 96, 128),
        "learning_rate": Range(0.15, 0.8, log=True),
        "folds": (2, 3, 4),
    }

    @classmethod
    def parse(cls, values: Mapping[str, Any], model: str) -> Self:
        for name, default in TREE_SETTINGS.items():
            if values.get(name, default) != default:
                log.warning("The setting %s has no effect: the ranker trains no trees.", name)
        current = {name: value for name, value in values.items() if name not in TREE_SETTINGS}
        return super().parse(current, model)
