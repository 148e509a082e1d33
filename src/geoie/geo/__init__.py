"""Distances, decay functions and spatial cells."""
