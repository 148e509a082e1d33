"""Statistics and sanity checks of a set of visits, for `geoie inspect`."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from geoie.data.catalogue import Catalogue
from geoie.data.report import counted
from geoie.data.visits import Visits
from geoie.geo.sphere import distance_km, to_points

PILE_POIS = 5
PILE_GAP_KM = 20.0
_PILES_EXAMINED = 50
_PARTS = ("train", "validation", "test")


def summary(visits: Visits) -> str:
    """Describe the visits in one line. This is cheap enough for every command to log."""
    visited = int(np.count_nonzero(np.bincount(visits.poi)))
    text = (
        f"Read {counted(visits.count.sum(dtype=np.float64), 'visit')} of "
        f"{counted(len(visits.users), 'user')} to {counted(visited, 'POI')}"
    )
    first, last = _time_range(visits)
    text += ", without times." if first is None else f", from {first:.10} to {last:.10}."
    if visits.disliked is not None:
        text += f" Found {counted(_disliked_rows(visits), 'dislike')}."
    return " ".join([text, *dict.fromkeys(visits.report.feedback)])


def inspect_visits(visits: Visits) -> dict[str, Any]:
    """Return the statistics and the reading report as JSON-serialisable values."""
    report, catalogue, histories = visits.report, visits.catalogue, visits.histories
    total = float(visits.count.sum(dtype=np.float64))
    visitors = histories.visitors(len(catalogue))
    visited = int(np.count_nonzero(visitors))
    first, last = _time_range(visits)
    return {
        "layout": report.layout,
        "columns": report.columns,
        "visits": int(total) if total.is_integer() else total,
        "rows": len(visits),
        "pairs": len(histories.pois),
        "users": len(visits.users),
        "pois": visited,
        "unvisited_pois": len(catalogue) - visited,
        "categories": len(catalogue.category_names),
        "attributes": {name: str(dtype) for name, dtype in catalogue.attributes.schema.items()},
        "closed_pois": int(catalogue.attributes["closed"].sum())
        if "closed" in catalogue.attributes
        else 0,
        "feedback": report.feedback,
        "disliked": _disliked_rows(visits),
        "first_time": first,
        "last_time": last,
        "bounds": {
            "south": float(catalogue.lat.min()),
            "north": float(catalogue.lat.max()),
            "west": float(catalogue.lon.min()),
            "east": float(catalogue.lon.max()),
        },
        "pois_per_user": _statistics(histories.lengths),
        "users_per_poi": _statistics(visitors[visitors > 0]),
        "sparsity": 1 - len(histories.pois) / (len(visits.users) * visited),
        "split": _split_sizes(visits),
        "skipped": {reason: skipped.count for reason, skipped in report.skipped.items()},
        "skipped_examples": {
            reason: [asdict(example) for example in skipped.examples]
            for reason, skipped in report.skipped.items()
        },
        "conflicts": report.conflicts,
        "piles": far_piles(catalogue),
        "notes": report.notes,
    }


def far_piles(catalogue: Catalogue) -> list[dict[str, Any]]:
    """Find isolated points that many POIs share, which are usually a geocoder's default."""
    points = catalogue.table.group_by("lat", "lon").len("pois").filter(pl.col("pois") >= PILE_POIS)
    largest = points.sort(-pl.col("pois").cast(int), "lat", "lon").head(_PILES_EXAMINED)
    piles = []
    for pile in largest.iter_rows(named=True):
        distances = distance_km(catalogue.points, to_points(pile["lat"], pile["lon"]))
        others = distances[(catalogue.lat != pile["lat"]) | (catalogue.lon != pile["lon"])]
        if len(others) and others.min() >= PILE_GAP_KM:
            piles.append({**pile, "nearest_km": round(float(others.min()), 1)})
    return piles


def _disliked_rows(visits: Visits) -> int:
    return 0 if visits.disliked is None else int(visits.disliked.sum())


def _time_range(visits: Visits) -> list[str] | list[None]:
    if visits.time is None:
        return [None, None]
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    return [
        (epoch + timedelta(microseconds=int(time))).isoformat().replace("+00:00", "Z")
        for time in (visits.time.min(), visits.time.max())
    ]


def _statistics(values: np.ndarray) -> dict[str, float]:
    return {
        "min": int(values.min()),
        "median": float(np.median(values)),
        "mean": float(values.mean()),
        "max": int(values.max()),
    }


def _split_sizes(visits: Visits) -> dict[str, int] | None:
    if visits.part is None:
        return None
    return dict(zip(_PARTS, np.bincount(visits.part, minlength=3).tolist(), strict=True))
