"""Hyperparameter tuning, and the experiments of the GeoIE paper with their report."""
