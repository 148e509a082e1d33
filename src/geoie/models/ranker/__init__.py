"""The default model: GeoIE and similar users retrieve candidates, and trees re-rank them."""

from geoie.models.ranker.model import Ranker

__all__ = ["Ranker"]
