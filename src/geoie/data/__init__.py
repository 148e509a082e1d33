"""Visits, the POI catalogue, and the readers that make them."""
