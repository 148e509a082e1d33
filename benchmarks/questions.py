"""Score `audience`, `similar` and `novelty` on held-out later visits.

    python benchmarks/questions.py DATA_FOLDER... [--validation] [--plot novelty.svg]

Each folder is split at a date, or else as it was published.
"""

import argparse
import logging
from pathlib import Path

import numpy as np

import geoie
from geoie.core.metrics import mean_ndcg
from geoie.data.visits import TEST, VALIDATION
from geoie.evaluation import Protocol, Task
from geoie.geo.sphere import distance_km

MAX_SEEDS, AUDIENCE, SIMILAR = 1000, 100, 10
NOVELTIES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1)


class Split:
    """Sparse matrices of the training users by the training POIs, before and after the split."""

    def __init__(self, folder, part):
        visits = geoie.read(folder)
        split = "published" if visits.part is not None else "date"
        self.task = task = Task.of(visits, Protocol.parse(split=split), part)
        self.model = geoie.create("popular").fit(task.training)
        self.world = world = self.model.world
        self.before = world.histories.matrix(len(world.catalogue))
        rows = np.array([world.user_rows[user] for user in task.users])
        later = task.truth.matrix(len(task.catalogue))[:, task.training_pois].tocoo()
        self.later = type(self.before)(
            (later.data, (rows[later.row], later.col)), self.before.shape
        )
        self.later_by_poi, self.before_by_poi = self.later.T.tocsr(), self.before.T.tocsr()

    def seeds(self, usable):
        pois = np.flatnonzero(usable & ~self.world.withheld)
        return np.random.default_rng(0).permutation(pois)[:MAX_SEEDS].tolist()

    def km_from(self, poi):
        return distance_km(self.world.catalogue.points, self.world.catalogue.points[poi])


def audience_peers(split):
    """Return each peer's variants. A peer is reported at its best variant on the scored visits."""
    world, histories = split.world, split.world.histories
    days = (world.latest_time - histories.first_times) / 86_400e6
    matrices = [histories.matrix(len(world.catalogue), 0.5 ** (days / half)) for half in (60, 1e9)]

    def nearby(matrix, km):
        return lambda poi: matrix @ (split.km_from(poi) <= km) + 1e-6 * histories.lengths

    def item_knn(matrix, shrink):
        def scores(poi):
            shared = (split.before_by_poi[[poi]] @ split.before).toarray()[0]
            return matrix @ (shared / (np.sqrt(world.visitors * world.visitors[poi]) + shrink))

        return scores

    return {
        "active nearby": [nearby(m, km) for m in matrices for km in (0.5, 2, 10)],
        "item-kNN": [item_knn(m, shrink) for m in matrices for shrink in (1e-9, 10)],
    }


def audience_recall(split, scores_of):
    """Return the mean share of a POI's later first visitors who are among its top users."""
    recalls = []
    for poi in split.seeds(np.diff(split.later_by_poi.indptr) > 0):
        scores = np.array(scores_of(poi), float)
        scores[split.before_by_poi[[poi]].indices] = -np.inf
        best = np.argpartition(-scores, AUDIENCE)[:AUDIENCE]
        recalls.append(np.isin(split.later_by_poi[[poi]].indices, best).mean())
    return np.mean(recalls)


def our_audience(split):
    def scores(poi):
        listed = split.model.audience(split.world.catalogue.ids[poi], AUDIENCE)
        scores = np.zeros(len(split.world.users))
        scores[[split.world.user_rows[user] for user in listed["user"]]] = listed["score"]
        return scores

    return scores


def similar_figures(split, list_of):
    """Return the share of listed POIs with a later co-visit, and that with the seed's category.

    A later co-visit is a first visit to the listed POI, after the split, by a visitor of the seed.
    """
    codes, hits, same = split.world.catalogue.category_codes, [], []
    ever = split.before_by_poi + split.later_by_poi
    for poi in split.seeds(split.world.visitors > 0):
        listed = list_of(poi)
        hits.append(np.isin(listed, split.later[ever[[poi]].indices].indices).sum() / SIMILAR)
        same.append((codes[listed] == codes[poi]).mean() if codes[poi] else np.nan)
    return np.mean(hits), np.nanmean(same) if codes.any() else np.nan


def our_similar(split):
    catalogue = split.world.catalogue
    return lambda poi: [
        catalogue.rows[each] for each in split.model.similar(catalogue.ids[poi], SIMILAR)["poi"]
    ]


def nearest_of_the_category(split):
    def nearest(poi):
        codes, km = split.world.catalogue.category_codes, split.km_from(poi)
        km += 1e5 * (codes != codes[poi]) + 1e6 * split.world.withheld
        km[poi] = np.inf
        return np.argpartition(km, SIMILAR)[:SIMILAR]

    return nearest


def novelty_curve(task):
    """Return nDCG@10 and the coverage of the listed POIs for each novelty."""
    model, curve = geoie.create().fit(task.training), []
    for novelty in NOVELTIES:
        pois = model.answer(geoie.Query(users=task.users, novelty=novelty)).top.pois
        coverage = len(np.unique(pois)) / np.count_nonzero(~model.world.withheld)
        curve.append((mean_ndcg(task.training_pois[pois], task.truth), coverage))
    return np.array(curve)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4), layout="tight")
    axes = figure.subplots()
    for name, curve in curves.items():
        coverage, accuracy = 100 * curve[:, 1], 100 * curve[:, 0] / curve[0, 0]
        axes.plot(coverage, accuracy, marker="o", markersize=3, label=name)
        for index in (3, 5, 7):
            axes.annotate(f" {NOVELTIES[index]}", (coverage[index], accuracy[index]), fontsize=8)
    axes.set(xlabel="Listable POIs that are in somebody's top 10 (%)", ylim=(0, 110))
    axes.set(ylabel="nDCG@10, against novelty 0 (%)", title="Novelty from 0 to 1")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--validation", action="store_true", help="score the validation part")
    parser.add_argument("--plot", type=Path, help="also measure novelty, and draw it here")
    arguments, curves = parser.parse_args(), {}
    logging.disable(logging.WARNING)
    for folder in arguments.folders:
        split = Split(folder, VALIDATION if arguments.validation else TEST)
        recalls = {"audience": audience_recall(split, our_audience(split))}
        for name, variants in audience_peers(split).items():
            recalls[name] = max(audience_recall(split, each) for each in variants)
        print(folder.name, "recall@100:", *[f"{name} {x:.3f}" for name, x in recalls.items()])
        for name, method in (("similar", our_similar), ("nearest", nearest_of_the_category)):
            hit, same = similar_figures(split, method(split))
            print(f"  {name}: later co-visits {hit:.3f}, same category {same:.2f}", flush=True)
        if arguments.plot:
            curves[folder.name] = curve = novelty_curve(split.task)
            for novelty, (ndcg, coverage) in zip(NOVELTIES, curve, strict=True):
                print(f"  novelty {novelty}: nDCG@10 {ndcg:.4f}, coverage {coverage:.1%}")
    if arguments.plot:
        plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
