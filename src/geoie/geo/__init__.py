"""Distances on the sphere, decay functions and the spatial tree."""
