import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geoie.cli.options import ModelFile, RulesFile, Threads
from geoie.cli.outputs import protect_inputs
from geoie.cli.source import Source, reads_visits
from geoie.errors import GeoIEError, allowing_empty_source

if TYPE_CHECKING:
    from geoie.recommending.model import Model

log = logging.getLogger("geoie")
# The other keys of the summary count ignored visits, which `Model.update` logs itself.
_REPORTED = {
    "first_visits": "New first visits",
    "new_users": "New users",
    "new_pois": "New POIs",
    "forgotten_users": "Forgotten users",
    "removed_pois": "Removed POIs",
    "closed_pois": "POIs now closed",
}


@partial(reads_visits, optional=True)
def update(
    source: Source,
    file: ModelFile,
    close: Annotated[
        list[str] | None, Option(metavar="POI", help="Never list this POI. Repeatable.")
    ] = None,
    reopen: Annotated[list[str] | None, Option(metavar="POI", help="Undo --close.")] = None,
    forget: Annotated[
        list[str] | None, Option(metavar="USER", help="Delete this user's visits. Repeatable.")
    ] = None,
    rules: RulesFile = None,
    counts: Annotated[
        str | None,
        Option(metavar="add|total", help="Whether visits without times are new or running totals."),
    ] = None,
    unknown: Annotated[
        str, Option(metavar="error|ignore", help="What an unknown id to close or forget causes.")
    ] = "error",
    min_visitors: Annotated[
        int | None, Option(metavar="N", min=0, help="Change the model's privacy floor.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="Write here, and leave FILE as it is.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Add visits and POIs, close POIs, or forget users."""
    from geoie.cluster.checkpoints import delete_checkpoints
    from geoie.models import load
    from geoie.recommending import saving
    from geoie.runtime.files import check_writable

    if not any((source.visits, source.pois, close, reopen, forget, rules)) and min_visitors is None:
        raise GeoIEError(
            "Say what to change: give VISITS, --pois, --rules, --close, --reopen, --forget or "
            "--min-visitors."
        )
    protect_inputs([output], [source.visits, source.pois])
    target = check_writable(output or file)
    with saving.lock(target):  # other updates, and the end of a training, wait their turn
        model, visits, pois = load(file, threads, min_visitors=min_visitors), None, None
        if source.pois or source.poi_query:
            with allowing_empty_source():
                pois = source.read_pois()
        if source.visits:
            with allowing_empty_source():
                visits = source.read(model.world.catalogue.revised(pois))
        options: dict[str, Any] = {"rules": rules, "counts": counts, "unknown": unknown}
        visits_before = _count_visits(model)
        summary = model.update(
            visits,
            pois=pois,
            close=close or [],
            reopen=reopen or [],
            forget=forget or [],
            **options,
        )
        model.save(target)
        if forget:  # an interrupted training on a cluster leaves what it learned from them
            delete_checkpoints(target.with_name(f"{target.name}.checkpoints"))
    total = _count_visits(model)
    difference = f" ({total - visits_before:+,})" if total != visits_before else ""
    report = [f"Wrote {output or file}, which has {total:,} visits{difference}."]
    report += [f"{label}: {summary[key]:,}." for key, label in _REPORTED.items() if summary[key]]
    if rules:
        report.append(f"Its rules are now those of {rules}.")
    if min_visitors is not None:
        report.append(f"Its privacy floor is {model.world.min_visitors}.")
    log.info("%s", " ".join(report))


def _count_visits(model: Model) -> int:
    return round(model.world.histories.counts.sum(dtype=float))
