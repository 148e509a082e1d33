import json
import logging
from typing import Annotated, Any

from typer import Option, echo

from geoie.cli.source import Source, reads_visits, with_flags


@reads_visits
def inspect(
    source: Source,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Summarise a log of visits, and show what was skipped."""
    from geoie.data.inspection import inspect_visits
    from geoie.data.reading.rows import MAX_EXAMPLES

    logging.getLogger("geoie").setLevel(logging.ERROR)  # the output repeats every warning
    visits = source.read()
    visits.report.notes = [with_flags(note) for note in visits.report.notes]
    facts = inspect_visits(visits)
    if as_json:
        echo(json.dumps(facts, indent=2))
        return
    for label, text in _lines(facts).items():
        echo(f"{label:<15}{text}")
    piles = [
        "{pois:,} POIs share the point {lat}, {lon}, {nearest_km:,.0f} km from any other. "
        "It may be a geocoder's default.".format(**pile)
        for pile in facts["piles"]
    ]
    echo("\n" + "\n".join(visits.report.warnings(MAX_EXAMPLES) + piles or ["Nothing was skipped."]))


def _lines(facts: dict[str, Any]) -> dict[str, str]:
    summary = "median {median:,g}, mean {mean:,.1f}, from {min:,} to {max:,}"
    columns = [
        ours if ours == theirs else f"{ours}={theirs}" for ours, theirs in facts["columns"].items()
    ]
    lines = {
        "Layout": f"{facts['layout']}: {', '.join(columns)}",
        "Visits": "{visits:,} in {rows:,} rows; {pairs:,} (user, POI) pairs".format(**facts),
        "Users": f"{facts['users']:,}",
        "POIs": f"{facts['pois']:,}"
        + (f", and {facts['unvisited_pois']:,} unvisited" if facts["unvisited_pois"] else ""),
        "Categories": f"{facts['categories']:,}",
        "Times": "{first_time} to {last_time}".format(**facts) if facts["first_time"] else "none",
        "Bounds": "lat {south:.4f} to {north:.4f}, lon {west:.4f} to {east:.4f}".format(
            **facts["bounds"]
        ),
        "POIs per user": summary.format(**facts["pois_per_user"]),
        "Users per POI": summary.format(**facts["users_per_poi"]),
        "Sparsity": f"{facts['sparsity']:.3%}",
    }
    if facts["attributes"]:
        lines["Attributes"] = ", ".join(facts["attributes"])
    if facts["closed_pois"]:
        lines["Closed POIs"] = f"{facts['closed_pois']:,}"
    if facts["feedback"]:
        lines["Feedback"] = f"{facts['disliked']:,} disliked. {' '.join(facts['feedback'])}"
    if facts["split"]:
        lines["Split"] = ", ".join(f"{rows:,} {part}" for part, rows in facts["split"].items())
    return lines
