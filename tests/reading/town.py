"""A synthetic town of four POIs, and the ways in which the tests write it."""

import polars as pl

import geoie

POIS = pl.DataFrame(
    {
        "poi": ["a", "b", "c", "d"],
        "lat": [52.51, 52.52, 52.53, 52.54],
        "lon": [13.31, 13.32, 13.33, 13.34],
    }
)
LOG = pl.DataFrame(
    {
        "user": ["ann", "ann", "bob", "bob", "cem", "cem", "cem"],
        "poi": ["a", "b", "a", "c", "b", "c", "d"],
        "time": [1_700_000_000 + 90_000 * day for day in range(7)],
    }
)
VISITS = LOG.join(POIS, "poi", maintain_order="left")
DIGEST = geoie.read(VISITS).digest()


def pois_with(**columns):
    return POIS.with_columns(pl.Series(name, values) for name, values in columns.items())


def visits_with(**columns):
    return VISITS.with_columns(pl.Series(name, values) for name, values in columns.items())


def column_of(source, name, **options):
    return geoie.read_pois(source, **options).full_table[name].to_list()
