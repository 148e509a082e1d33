"""The default model for new users, travellers and updates.

python benchmarks/situations.py VISITS... [--only NAME] [--validation]

With --validation the test visits are dropped, and the same is done inside the rest.
"""

import argparse
import copy
import time
from pathlib import Path

import numpy as np

import geoie
from geoie.core.metrics import mean_ndcg
from geoie.core.request import TRAVEL_KM
from geoie.data.histories import pair_keys
from geoie.data.visits import TEST
from geoie.evaluation.splits import Protocol, k_core, split_visits
from geoie.geo.sphere import distance_km

K = 10
AREA_KM = 25
MOST_CASES = 1500


def cut(visits, protocol, validation):
    parts = split_visits(visits, protocol)
    last = TEST - validation
    return parts.where(parts.part < last), parts.where(parts.part == last)


def unvisited(later, earlier):
    def keys(histories):
        return pair_keys(histories.rows, histories.pois)

    return later.histories.where(~np.isin(keys(later.histories), keys(earlier.histories)))


def list_ndcg(model, wanted, **query):
    listed = model.answer(geoie.Query(k=K, **query)).top.pois[0]
    gains = 1 / np.log2(np.arange(2, K + 2))
    return gains[np.isin(listed, wanted)].sum() / gains[: len(wanted)].sum()


def area_around(catalogue, poi):
    """A point 0.02° off, so that the question does not give the answer away."""
    return {"near": (catalogue.lat[poi] - 0.02, catalogue.lon[poi]), "within_km": AREA_KM}


def row(situation, ours, rival, theirs):
    return f"{situation} | {ours:.4f} | {rival} {theirs:.4f} | {ours / theirs:.3f}"


def versus_popular(name, scores):
    ours, popular = np.mean(scores, axis=0)
    return row(f"{name} ({len(scores)} cases)", ours, "popular nearby", popular)


def new_users(visits, validation):
    """A fifth of the users are left out. Each gives their first POIs, and the rest are wanted."""
    known = cut(visits, Protocol(), validation)[0]
    rng, catalogue, histories = np.random.default_rng(0), known.catalogue, known.histories
    left_out = np.flatnonzero(rng.random(histories.size) < 0.2)
    model = geoie.create().fit(known.where(~np.isin(known.user, left_out)))
    for given in (3, 10):
        scores = []
        for user in left_out[histories.lengths[left_out] > given][:MOST_CASES]:
            own = histories.slice_rows(slice(user, user + 1))
            pois = own.pois[np.lexsort((rng.random(len(own.pois)), own.first_times))]
            ids, wanted = catalogue.ids.gather(pois[:given]).to_list(), pois[given:]
            points = catalogue.points[pois[:given]]
            central = pois[distance_km(points[:, None], points).sum(axis=1).argmin()]
            nearby = {"visited": [], "exclude": ids, **area_around(catalogue, central)}
            scores.append(
                [list_ndcg(model, wanted, visited=ids), list_ndcg(model, wanted, **nearby)]
            )
        yield versus_popular(f"new user, {given} visits", scores)


def travellers(visits, validation):
    earlier, later = cut(visits, Protocol(), validation)
    catalogue, truth, trips = earlier.catalogue, unvisited(later, earlier), []
    for user in np.flatnonzero((truth.lengths > 0) & (earlier.histories.lengths > 0)):
        been, went = (
            each.slice_rows(slice(user, user + 1)).pois for each in (earlier.histories, truth)
        )
        points = catalogue.points[went]
        far = distance_km(points[:, None], catalogue.points[been]).min(axis=1) > TRAVEL_KM
        if far.any():
            there = far & (distance_km(points, points[far][0]) < AREA_KM)
            trips.append(
                (earlier.users[int(user)], went[there], area_around(catalogue, went[far][0]))
            )
    if len(trips) >= 50:
        model = geoie.create().fit(earlier)
        people = [
            ({"users": user, **area}, {"visited": [], **area}, wanted)
            for user, wanted, area in trips
        ]
        scores = [[list_ndcg(model, wanted, **who) for who in both] for *both, wanted in people]
        yield versus_popular("traveller", scores)


def updating(visits, validation):
    """The last 5% by date, or a random 5% without times."""
    known, later = cut(visits, Protocol(), validation)
    order = np.random.default_rng(0).random(len(known)) if known.time is None else known.time
    last, truth = order > np.quantile(order, 0.95), unvisited(later, known)
    updated = geoie.create().fit(known.where(~last))
    fresh = known.where(last).compact()
    copy.copy(updated).update(fresh)  # loads the kernels
    start = time.process_time()
    updated.update(fresh)
    middle = time.process_time()
    refitted = geoie.create().fit(known)
    share = (middle - start) / (time.process_time() - middle)
    ours, full = (mean_ndcg(m.answer(geoie.Query()).top.pois, truth) for m in (updated, refitted))
    yield row(f"update, in {share:.1%} of a refit's processor time", ours, "refit", full)


SITUATIONS = {each.__name__: each for each in (new_users, travellers, updating)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", nargs="+", type=Path)
    parser.add_argument("--only", choices=SITUATIONS, action="append")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument(
        "--core", type=int, default=0, help="the fewest POIs a user, and the reverse"
    )
    given = parser.parse_args()
    print("| Data | Situation | nDCG@10 | Against | Ratio |\n|---|---|---|---|---|")
    for path in given.visits:
        visits = geoie.read(path)
        if given.core:
            visits = k_core(visits, given.core, given.core)
        for name in given.only or SITUATIONS:
            for line in SITUATIONS[name](visits, given.validation):
                print(f"| {path.name} | {line} |", flush=True)


if __name__ == "__main__":
    main()
