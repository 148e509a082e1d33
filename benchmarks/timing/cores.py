"""What a second thread, or a second one-core Ray worker on this machine, gains."""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

import geoie
from timing.common import copies_of, seconds

STORE_BYTES, RAY_COPIES = 2 << 30, 10


def rows(given):
    yield "Job", "One, s", "Two, s", "Speed-up"
    for path in given.visits:
        visits = geoie.read(path)
        fits = [partial(geoie.create(given.model, threads=n).fit, visits) for n in (1, 2)]
        times = [[seconds(fit) for fit in fits] for _ in range(given.rounds)]
        yield _row(f"Threads: fit on {path.parent.name}", times)
    visits = geoie.read(*copies_of(given.visits[0], RAY_COPIES))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.geoie"
        geoie.create(given.model).fit(visits).save(file)
        times = np.array([_on_ray(nodes, visits, file, given.rounds) for nodes in (1, 2)])
    yield _row(f"Ray: fit `geoie` on {RAY_COPIES} copies", times[..., 0].T)
    yield _row(f"Ray: all lists on {RAY_COPIES} copies", times[..., 1].T)


def _on_ray(nodes, visits, file, rounds):
    """A first round is not counted, as it holds the workers' start, imports and compiling."""
    from geoie.cluster import connect
    from geoie.cluster.lists import ListJob
    from geoie.cluster.local import one_core_nodes

    with ExitStack() as stack:
        address = stack.enter_context(one_core_nodes(nodes, STORE_BYTES))
        workers, times = stack.enter_context(connect(address)), []
        for number in range(1 + rounds):
            data = visits if number else geoie.synthetic_city()
            fit = partial(geoie.fit_on_cluster, geoie.GeoIE(), data, workers)
            job = ListJob(file, geoie.Query(), file.with_name(f"{nodes}-{number}.parquet"))
            times.append((seconds(fit), seconds(partial(job.write, workers))))
    return times[1:]


def _row(name, times):
    one, two = np.transpose(times)
    return name, f"{np.median(one):.1f}", f"{np.median(two):.1f}", f"{np.median(one / two):.2f}"
