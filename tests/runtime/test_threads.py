"""Nested parallel work shares one budget of cores, and stops together."""

import threading
import time

import pytest

from geoie.runtime.threads import parallel_map, thread_count, thread_limit


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_work_keeps_its_order_and_the_limit(threads):
    running, most = [], []

    def leaf(number):
        running.append(number)
        most.append(len(running))
        time.sleep(0.001)
        running.remove(number)
        return number

    with thread_limit(threads):
        done = parallel_map(lambda n: parallel_map(leaf, range(100 * n, 107 * n)), range(6))
        assert thread_count() == threads
    assert done == [list(range(100 * n, 107 * n)) for n in range(6)]
    assert max(most) <= threads


def test_inner_work_takes_over_a_core_that_falls_idle():
    both = threading.Barrier(2, timeout=30)

    def job(is_long):
        while is_long and thread_count() < 2:
            time.sleep(0.001)
        return parallel_map(lambda _: both.wait(), range(2 * is_long))

    with thread_limit(2):
        assert sorted(parallel_map(job, [True, False])[0]) == [0, 1]


def test_an_error_stops_the_other_jobs():
    started = threading.Event()

    def job(fails):
        if fails:
            started.wait(30)
            raise KeyError
        started.set()
        while True:
            parallel_map(time.sleep, [0.001])

    with thread_limit(2), pytest.raises(KeyError):
        parallel_map(job, [True, False])


def test_an_error_that_a_job_handles_stops_nothing():
    def job(number):
        try:
            return parallel_map(lambda n: 6 // n, [1, number])[1]
        except ZeroDivisionError:
            return None

    with thread_limit(3):
        assert parallel_map(job, range(4)) == [None, 6, 3, 2]
