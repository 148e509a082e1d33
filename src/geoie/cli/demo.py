import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geoie.cli.options import Seed, Threads

if TYPE_CHECKING:
    from geoie.recommending.model import Model

log = logging.getLogger("geoie")
SHOWN = 5
FRIDAY = "2025-01-03T20:00"  # the first one after the synthetic city's year


def demo(
    users: Annotated[int, Option(min=20, help="The city's people.")] = 1000,
    pois: Annotated[int, Option(min=50, help="The city's places.")] = 1200,
    output: Annotated[Path | None, Option("-o", "--output", help="Save the model here.")] = None,
    save_visits: Annotated[
        Path | None, Option(metavar="FILE", help="Save the visits, to try the other commands on.")
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Then serve the model over HTTP.")] = False,
    host: Annotated[str, Option(help="For --serve.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="For --serve.")] = 8000,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Train, evaluate and recommend on a synthetic city. Nothing is downloaded."""
    from geoie import service
    from geoie.data.synthetic import synthetic_city
    from geoie.evaluation import evaluate, formats
    from geoie.models import DEFAULT_MODEL, create
    from geoie.runtime.files import check_writable
    from geoie.runtime.scratch import scratch_folder
    from geoie.storage.exports import write_tables
    from geoie.storage.model_file import checksum_of

    if serve:
        service.checked_options(host, port)
    if output:
        checksum_of(check_writable(output))
    visits = synthetic_city(users, pois, seed)
    if save_visits:
        write_tables([visits.to_frame()], save_visits)
    print(f"A synthetic city: {len(visits):,} visits by {users:,} people to {pois:,} places.")

    results = evaluate(visits, split="date", seeds=[seed], threads=threads)
    print("\nPredicting the first visits in the last 15% of the log, with 95% intervals:")
    print(formats.text_table(results.summary(seconds=False)))

    model = create(DEFAULT_MODEL, seed=seed, threads=threads).fit(visits)
    _show_lists(model)
    if output:
        model.save(output)
        log.info("Wrote %s. Try: geoie influence %s --by category", output, output)
    if serve:
        with scratch_folder() as folder:
            path = output or folder / "demo.geoie"
            if not output:
                model.save(path)
            service.serve(path, host=host, port=port, threads=threads)


def _show_lists(model: Model) -> None:
    """Show a typical person's plain list, and then their list on a Friday evening."""
    histories, catalogue = model.world.histories, model.world.catalogue
    typical = int(histories.lengths.argsort(kind="stable")[histories.size // 2])
    user, own = model.world.users[typical], histories.slice_rows(slice(typical, typical + 1))
    print(f"\nWhere {user}, who has been to {len(own.pois)} places, should go some day:")
    _show_list(model, user, {})
    usual = int(own.pois[own.counts.argmax()])
    print(f"\nThe same person on Friday at 20:00, outside {catalogue.label(usual)}:")
    _show_list(model, user, {"at": FRIDAY, "near": (catalogue.lat[usual], catalogue.lon[usual])})


def _show_list(model: Model, user: str, moment: dict[str, Any]) -> None:
    import polars as pl

    from geoie.evaluation.formats import text_table

    listed = model.recommend(users=[user], k=SHOWN, **moment)
    print(text_table(listed.select("rank", "poi", "name", "score")))
    best = listed.row(0, named=True)
    parts = model.explain(best["poi"], user, **moment).filter(pl.col("share") != 0)
    visits = parts.filter(part="visit")
    rows = visits["reason", "share"].head(3).rows()
    if rest := visits["share"][3:].to_list():
        rows.append((f"your {len(rest)} other places", sum(rest)))
    rows += parts.filter(pl.col("part") != "visit")["reason", "share"].rows()
    print(f"\nWhy {best['name']}? {model.why(best['poi'], user, **moment)}")
    print(f"Its score of {best['score']:.4f} is the sum of:")
    print(text_table(pl.DataFrame(rows, ["reason", "share"], orient="row")))
