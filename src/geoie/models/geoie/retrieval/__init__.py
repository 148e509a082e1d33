"""Scoring POIs with a trained GeoIE, and finding the exact top k without scoring them all."""
