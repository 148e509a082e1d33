"""GeoIE beside implicit's ALS and a PyTorch scorer, as medians of ratios in one run.

python benchmarks/speed.py VISITS.csv... [--peers peers.json] [--rounds N] [--torch]

Each file's folder names its entry in the peers file, which holds ALS's tuned settings.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import geoie
from geoie.geo.decay import FLOOR_KM
from geoie.geo.sphere import EARTH_RADIUS_KM
from geoie.models.geoie.retrieval.search import POIS_SCORED
from geoie.runtime.threads import parallel_map, slices

QUICK = {"check": False, "passes": 6, "penalty": 3}
USUAL_ALS = {"factors": 256, "ridge": 40, "alpha": 10}
SAMPLE = 300


def seconds(work):
    time.sleep(0.15)  # the other side's threads spin for a while after their work
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fit_als(matrix, factors, ridge, alpha):
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(factors, ridge, alpha, iterations=15, random_state=0)
        als.fit(matrix, show_progress=False)
    return als


def torch_lists(model, users):
    """The equations as they read, vectorised over one user's history and all POIs."""
    import torch

    fitted, histories = model.geoie, model.world.histories
    g, h, offsets, weights, points = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            *fitted.parameters[:2],
            fitted.parameters.popularity,
            fitted.weights(histories),
            model.world.catalogue.points / (2 * EARTH_RADIUS_KM),
        )
    )
    scale, power, rate, shift = fitted.decay
    lists = []
    for user in users:
        span = slice(*histories.starts[user : user + 2])
        visited = torch.tensor(histories.pois[span]).long()
        sines = torch.cdist(points[visited], points, compute_mode="donot_use_mm_for_euclid_dist")
        km = (2 * EARTH_RADIUS_KM * sines.clamp(max=1).asin()).clamp(min=FLOOR_KM)
        decay = scale * torch.exp(power * torch.log(km + shift) + rate * km)
        scores = weights[span] @ (g[visited] @ h.T * decay) + offsets
        scores[visited] = -torch.inf
        lists.append(scores.topk(10).indices.numpy())
    return np.array(lists)


def compare(visits, als_settings, rounds, with_torch):
    matrix = scipy.sparse.csr_matrix(visits.histories.matrix(len(visits.catalogue)))
    als, plain = fit_als(matrix, **als_settings), geoie.GeoIE().fit(visits)
    ranker, everybody = geoie.create(), np.arange(matrix.shape[0])
    ranker_fit = seconds(lambda: ranker.fit(visits))  # once: it is the slowest job by far
    sample = np.random.default_rng(0).permutation(everybody)[:SAMPLE].tolist()
    ids, rows = visits.users.gather(sample).to_list(), [matrix[user] for user in sample]

    def als_all():
        with threadpool_limits(1, "blas"):  # as implicit asks; the faster way counts
            als.recommend(everybody, matrix, 10)

    jobs = {
        "ALS fit": lambda: fit_als(matrix, **als_settings),
        "quick fit": lambda: geoie.GeoIE(**QUICK).fit(visits),
        "default fit": lambda: geoie.GeoIE().fit(visits),
        "ALS all": lambda: als.recommend(everybody, matrix, 10),
        "ALS all, one BLAS thread": als_all,
        "all users": plain.recommend,
        "ALS one": lambda: [als.recommend(u, row, 10) for u, row in zip(sample, rows, strict=True)],
        "one user": lambda: [plain.recommend(user) for user in ids],
        "ranker, one user": lambda: [ranker.recommend(user) for user in ids],
    }
    plain.recommend(), plain.recommend(ids[0]), ranker.recommend(ids[0])
    times = np.array([[seconds(job) for job in jobs.values()] for _ in range(rounds)])
    taken = dict(zip(jobs, times.T, strict=True))
    taken["ranker fit"] = np.array([ranker_fit])
    taken["ALS all"] = np.minimum(taken["ALS all"], taken["ALS all, one BLAS thread"])
    for name in ("ALS one", "one user", "ranker, one user"):
        taken[name] = taken[name] / SAMPLE
    pairs = [
        ("all users", "ALS all"),
        ("one user", "ALS one"),
        ("quick fit", "ALS fit"),
        ("default fit", "ALS fit"),
        ("ranker fit", "default fit"),
        ("ranker, one user", "ALS one"),
    ]
    if with_torch:
        agreed = (
            torch_lists(plain, sample[:20]) == plain.answer(geoie.Query(users=ids[:20])).top.pois
        )
        assert agreed.mean() > 0.9, "the PyTorch scorer gives other lists"
        share = visits.histories.lengths[sample].sum() / matrix.nnz
        taken["PyTorch"] = np.array([seconds(lambda: torch_lists(plain, sample)) / share])
        pairs.append(("all users", "PyTorch"))
    for ours, theirs in pairs:
        own, other = (1e3 * np.median(taken[name]) for name in (ours, theirs))
        ratio = np.median(taken[ours] / taken[theirs])
        yield f"{ours} | {own:,.4g} | {theirs} | {other:,.5g} | {ratio:.3g}"
    yield from kernel_rates(plain, rounds)


def kernel_rates(model, rounds):
    """The unpruned scorer's products beside a BLAS product, and how much pruning leaves of them."""
    fitted, histories, pois = model.geoie, model.world.histories, len(model.world.catalogue)
    some, work = histories.slice_rows(slice(0, SAMPLE)), np.zeros(3, np.int64)
    square = np.ones((2048, 2048), np.float32)
    blas = 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(rounds + 1))
    blocks = slices(SAMPLE, 10)
    best = min(
        seconds(lambda: parallel_map(lambda r: model.score(some.slice_rows(r)), blocks))
        for _ in range(3)
    )
    ours = 2 * len(some.pois) * pois * fitted.parameters.influence.shape[1] / best
    ours, blas = ours / 1e9, blas / 1e9
    yield f"unpruned GFLOP/s | {ours:.0f} | BLAS GFLOP/s | {blas:.0f} | {ours / blas:.2f}"
    fitted.searcher.top_k(
        histories, fitted.weights(histories), 10, model.world.default_filter, work
    )
    scored = work[POIS_SCORED] / histories.size
    yield f"POIs scored a user | {scored:.0f} | all POIs | {pois:,} | {scored / pois:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("visits", nargs="+", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch", action="store_true")
    given = parser.parse_args()
    peers = json.loads(given.peers.read_text()) if given.peers else {}
    geoie.create().fit(geoie.synthetic_city())  # loads the kernels and LightGBM
    print("| Data | Ours | ms | Against | ms | Ratio |\n|---|---|---|---|---|---|")
    for path in given.visits:
        name = path.parent.name
        settings = peers[name]["ials"]["settings"] if name in peers else USUAL_ALS
        for row in compare(geoie.read(path), settings, given.rounds, given.torch):
            print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
