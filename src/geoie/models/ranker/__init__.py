"""The default model: GeoIE and similar users retrieve candidates, and a network ranks them."""

from geoie.models.ranker.model import Ranker

__all__ = ["Ranker"]
