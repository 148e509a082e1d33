"""Fitting and listing beside implicit's ALS, as medians of each round's ratio."""

import time

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import geoie
from timing.common import seconds

FACTORS, SAMPLE = 256, 300
MODELS = ("ranker", "geoie")


def fit_als(matrix, iterations=15):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit asks
        als = AlternatingLeastSquares(FACTORS, 40, 10, iterations=iterations, random_state=0)
        als.fit(matrix, show_progress=False)
    return als


def rows(given):
    yield "Data", "Job", "ALS, ms", *(f"`{name}`" for name in MODELS)
    for path in given.visits:
        times = np.array(list(_rounds(geoie.read(path), given.rounds)))  # round, model, job
        ratios, als = np.median(times / times[:, :1], axis=0), 1000 * np.median(times[:, 0], axis=0)
        for job, name in enumerate(("Fit", "All users", "One user")):
            cells = (f"{ratio:.2f}" for ratio in ratios[1:, job])
            yield path.parent.name, name, f"{als[job]:,.{0 if job < 2 else 3}f}", *cells


def _rounds(visits, count):
    """ALS is handed its matrix's rows and returns arrays. geoie takes ids and returns a table."""
    matrix = csr_matrix(visits.histories.matrix(len(visits.catalogue)))
    als, everybody = fit_als(matrix, 1), np.arange(matrix.shape[0])
    sample = np.random.default_rng(0).permutation(everybody)[:SAMPLE].tolist()
    ids, known = visits.users.gather(sample).to_list(), [(user, matrix[user]) for user in sample]

    def als_for_all(threads):
        with threadpool_limits(threads, "blas"):
            return _timed(lambda: als.recommend(everybody, matrix, 10))

    def ours(model):
        fit = _timed(lambda: model.fit(visits))
        model.recommend(ids[0])
        for_each = _timed(lambda: [model.recommend(user) for user in ids])
        return fit, _timed(model.recommend), for_each / len(ids)

    for _ in range(count):
        for_each = _timed(lambda: [als.recommend(user, row, 10) for user, row in known])
        peer = (
            _timed(lambda: fit_als(matrix)),
            min(map(als_for_all, (1, None))),
            for_each / len(ids),
        )
        yield peer, *(ours(geoie.create(name)) for name in MODELS)


def _timed(work):
    time.sleep(0.15)  # the other side's threads spin for a while after their work
    return seconds(work)
