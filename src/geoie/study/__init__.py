"""Tuning, and the paper's experiments with their report."""
