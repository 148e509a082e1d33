"""The baselines of the GeoIE paper, and general-purpose recommenders."""
