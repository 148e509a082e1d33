"""The rival methods of the GeoIE paper, and general-purpose recommenders."""
