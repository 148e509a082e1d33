"""Geo-Teaser (Zhao et al., 2017) learns POI embeddings from two objectives.

A skip-gram model predicts the other POIs of a user's day. A pairwise ranking loss puts a visited
POI above unvisited ones near it, and those above unvisited ones far away.
"""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field

from geoie.core.settings import Range, SearchSpace
from geoie.data.visits import Visits
from geoie.geo.sphere import chord_km
from geoie.models.baselines.common.factors import EpochModel, Epochs, EpochSettings
from geoie.models.baselines.common.vectors import pad_rows
from geoie.models.baselines.geo_teaser.days import Days
from geoie.models.baselines.geo_teaser.sampling import AliasTable, NearbyIndex
from geoie.models.baselines.geo_teaser.steps import Config, Vectors, epoch
from geoie.storage.arrays import Arrays


class GeoTeaserSettings(EpochSettings):
    epochs: Epochs = 8
    factors: int = Field(64, ge=1, le=4096, description="The number of latent factors, K")
    window: int = Field(5, ge=1, le=1000, description="The widest context on each side, w")
    noise_draws: int = Field(5, ge=0, le=1000, description="Noise POIs for each context POI, h")
    rivals: int = Field(10, ge=1, le=1000, description="Negative samples for each check-in, m")
    near_km: float = Field(1.0, gt=0, description="The distance below which a POI is near, s")
    near_share: float = Field(0.5, ge=0, le=1, description="The share of negatives sampled nearby")
    sequence_rate: float = Field(0.004, ge=0, description="The skip-gram's learning rate, α")
    learning_rate: float = Field(0.004, gt=0, description="The ranking loss's learning rate, β")
    penalty: float = Field(0.002, ge=0, description="Weight decay in each ranking step")
    local_times: bool = Field(
        False, description="The times are local already, so they are not shifted by longitude"
    )

    search_space: ClassVar[SearchSpace] = {
        "near_km": Range(0.3, 10.0, log=True),
        "near_share": (0.0, 0.5),
        "sequence_rate": Range(0.001, 0.05, log=True),
        "learning_rate": Range(0.001, 0.02, log=True),
        "penalty": Range(0.0002, 0.05, log=True),
        "epochs": Range(3, 20, log=True),
    }


class GeoTeaser(EpochModel):
    name = "geo-teaser"
    settings_type = GeoTeaserSettings
    needs_times = True
    settings: GeoTeaserSettings

    def train(self, visits: Visits) -> Iterator[Arrays]:
        settings, catalogue = self.settings, visits.catalogue
        rng = np.random.default_rng(self.seed)
        users, pois, day_types = (
            pad_rows(rng.uniform(0.5, 2, (rows, settings.factors)) / settings.factors)
            for rows in (len(visits.users), len(catalogue), 2)
        )
        vectors = Vectors(users, pois, pad_rows(np.zeros(pois.shape)), day_types)
        days = Days.of(visits, settings.local_times)
        config = Config(
            settings.window,
            settings.noise_draws,
            settings.rivals,
            round(settings.rivals * settings.near_share),
            settings.sequence_rate,
            settings.learning_rate,
            math.exp(-settings.learning_rate * settings.penalty),
            AliasTable.of(np.bincount(visits.poi, visits.count, len(catalogue))),
            NearbyIndex.of(catalogue.points, float(chord_km(settings.near_km))),
        )
        while True:
            order = rng.permutation(len(days.users))
            epoch(days, order, visits.histories, vectors, config, int(rng.integers(2**62)))
            # The day type adds the same amount to every POI's score, so scoring ignores it.
            yield {"users": users, "pois": pois}
