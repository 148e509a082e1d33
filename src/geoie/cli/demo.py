import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from geoie.cli.options import Seed, Threads

if TYPE_CHECKING:
    from geoie.models.geoie import GeoIE

log = logging.getLogger("geoie")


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
    from geoie.models.geoie import GeoIE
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

    results = evaluate(visits, ["geoie", "popular"], seeds=[seed], threads=threads)
    print("\nForeseeing the new places in each person's last 15% of visits, with 95% intervals:")
    print(formats.text_table(results.summary(seconds=False)))

    model = GeoIE(seed=seed, threads=threads).fit(visits)
    _show_a_list(model)
    if output:
        model.save(output)
        log.info("Wrote %s. Try: geoie influence %s --by category", output, output)
    if serve:
        with scratch_folder() as folder:
            path = output or folder / "demo.geoie"
            if not output:
                model.save(path)
            service.serve(path, host=host, port=port, threads=threads)


def _show_a_list(model: "GeoIE", shown: int = 5) -> None:
    import polars as pl

    from geoie.evaluation.formats import text_table

    lengths = model.world.histories.lengths
    typical = int(lengths.argsort(kind="stable")[len(lengths) // 2])
    user = model.world.users[typical]
    listed = model.recommend(users=[user], k=shown)
    print(f"\nWhere {user}, who has been to {lengths[typical]} places, should go next:")
    print(text_table(listed.select("rank", "poi", "name", "category", "score")))

    best = listed.row(0, named=True)
    parts = model.explain(best["poi"], user=user).sort("share", descending=True)
    visits = parts.filter(part="visit")
    reasons = [
        (f"visited {name}, {km:.1f} km away", share)
        for name, km, share in visits.select("name", "distance_km", "share").head(shown).rows()
    ]
    if rest := visits["share"][shown:].to_list():
        reasons.append((f"{len(rest)} other visits", sum(rest)))
    reasons += parts.filter(pl.col("part") != "visit", pl.col("share") != 0)["part", "share"].rows()
    print(f"\nWhy {best['name']}? Its score of {best['score']:.4f} is the sum of:")
    print(text_table(pl.DataFrame(reasons, ["reason", "share"], orient="row")))
