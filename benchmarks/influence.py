"""Check `influence` and `flows` against what later visitors really did.

    python benchmarks/influence.py DATA_FOLDER... [--validation] [--models FOLDER]

Each folder holds timed visits. The default model is fitted on those before a date.
"""

import argparse
from pathlib import Path

import polars as pl

import geoie
from geoie.data.visits import TEST, VALIDATION
from geoie.evaluation import Protocol, Task
from geoie.evaluation.formats import text_table
from geoie.evaluation.splits import split_visits
from geoie.study.claims import MIN_POIS, is_transport

HOURS, MIN_LATER_VISITS, MAX_SOURCES = 3, 15, 500


def steps(visits, part):
    """Describe each visit by plain counting, private POIs included, without the model's code."""
    marked = split_visits(visits, Protocol(split="date"))
    rows = marked.to_frame().with_columns(part=marked.part).filter(pl.col("part") <= part)
    quick = (pl.col("time").diff() <= pl.duration(hours=HOURS)).fill_null(False)
    first = pl.col("poi").is_first_distinct()
    return rows.select(
        "user",
        "poi",
        later=pl.col("part") == part,
        first=first.over("user"),
        source=pl.when(quick).then(pl.col("poi").shift()).over("user"),
        susceptibility=(quick & first).over("user"),
        influence=(quick & first).shift(-1, fill_value=False).over("user"),
    )


def correlations(model, rows, name):
    """Return the rank correlations of three predictors with the later rate, on the same POIs."""
    rate, later = pl.col(name), pl.col("later")
    pois = rows.group_by("poi").agg(
        real=rate.filter(later).mean(), counting=rate.filter(~later).mean(), visits=later.sum()
    )
    pois = pois.filter(pl.col("visits") >= MIN_LATER_VISITS).drop_nulls()
    reported = model.influence().select("poi", reported=name, norm=f"{name}_norm")
    shared = pois.join(reported.drop_nulls(), "poi")

    def spearman(table, column):
        return table.select(pl.corr(column, "real", method="spearman")).item()

    return (
        {"figure": name, "pois": len(shared)}
        | {column: spearman(shared, column) for column in ("reported", "counting", "norm")}
        | {"with private": len(pois), "counting there": spearman(pois, "counting")}
    )


def flow_recall(model, rows):
    """Return the share of later moves that are among the ten strongest flows of their source."""
    public = model.influence().drop_nulls("influence")["poi"].implode()
    moves = rows.filter(
        pl.col("source") != pl.col("poi"), pl.all_horizontal(pl.col("source", "poi").is_in(public))
    ).unique(["user", "source", "poi", "later"])
    sources = moves.filter("later")["source"].unique().sort().shuffle(0).head(MAX_SOURCES)
    ours = pl.concat(
        model.flows(poi).filter(direction="sends").with_columns(source=pl.lit(poi))
        for poi in sources
    )
    counted = moves.filter(~pl.col("later")).group_by("source", "poi").len()
    counted = counted.sort("len", "poi", descending=True).group_by("source").head(10)
    later = moves.filter("later", pl.col("source").is_in(sources.implode()))
    recalls = (
        len(later.join(top, ["source", "poi"], "semi")) / len(later) for top in (ours, counted)
    )
    return "Later moves in the top 10 flows: {:.1%}; by counting {:.1%}".format(*recalls)


def transport(model):
    table = model.influence("category").filter(pl.col("pois") >= MIN_POIS)
    table = table.select(
        "category",
        "influence",
        rank=pl.col("influence").rank("min", descending=True),
        rank_by_norm=pl.col("influence_norm").rank("min", descending=True),
    )
    hubs = table["category"].map_elements(is_transport, pl.Boolean)
    return f"Of {len(table)} categories:\n" + text_table(table.filter(hubs | (table["rank"] <= 5)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--validation", action="store_true", help="score on validation visits")
    parser.add_argument("--models", type=Path, help="keep the fitted models here, and reuse them")
    given = parser.parse_args()
    part = VALIDATION if given.validation else TEST
    for folder in given.folders:
        visits = geoie.read(folder)
        kept = given.models and given.models / f"{folder.name}-ranker-{part}.geoie"
        if kept and kept.exists():
            model = geoie.load(kept)
        else:
            model = geoie.create().fit(Task.of(visits, Protocol(split="date"), part).training)
            if kept:
                model.save(kept)
        rows = steps(visits, part)
        figures = [
            correlations(model, rows, "influence"),
            correlations(model, rows.filter("first"), "susceptibility"),
        ]
        print(folder.name, text_table(pl.DataFrame(figures)), flow_recall(model, rows), sep="\n")
        print(transport(model) if model.world.catalogue.category_names else "", flush=True)


if __name__ == "__main__":
    main()
