import threading

import pytest
from models.literal import town
from threadpoolctl import threadpool_info, threadpool_limits

import geoie
from geoie.runtime.threads import parallel_map, thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


class Watcher(geoie.Model):
    """Notes which threads its work runs on."""

    name = "watcher"

    def learn(self, visits):
        if self.seed:
            raise geoie.GeoIEError("It failed.")
        workers = set(parallel_map(lambda _: threading.get_ident(), range(100)))
        self.facts = {"workers": workers, "blas": blas_threads(), "limit": thread_count()}
        return {}


def test_one_thread_means_one_and_the_callers_settings_return():
    usual = thread_count()
    with threadpool_limits(2, "blas"):
        theirs = blas_threads()
        model = Watcher(threads=1).fit(town())
        assert model.facts == {"workers": {threading.get_ident()}, "blas": {1}, "limit": 1}
        assert (blas_threads(), thread_count()) == (theirs, usual)
        with pytest.raises(geoie.GeoIEError, match="It failed"):
            Watcher(seed=1, threads=1).fit(town())
        assert (blas_threads(), thread_count()) == (theirs, usual)


@pytest.mark.parametrize("threads", [0, -1, 10_000])
def test_an_impossible_number_of_threads(threads):
    with pytest.raises(geoie.GeoIEError, match="threads must be"):
        Watcher(threads=threads).fit(town())
