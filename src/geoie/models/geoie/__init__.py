"""GeoIE (Wang, Shen, Ouyang and Cheng, IJCAI 2018). docs/geoie.md has the equations."""

from geoie.models.geoie.model import GeoIE, InfluenceModel, PaperGeoIE

__all__ = ["GeoIE", "InfluenceModel", "PaperGeoIE"]
