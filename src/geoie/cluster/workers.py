"""Running functions on the cluster's cores. Ray schedules them and retries them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import ray

from geoie.cluster.sharing import Shared
from geoie.errors import GeoIEError
from geoie.runtime.threads import MAX_THREADS, single_threaded_blas, thread_limit

# Enough that no worker idles behind one slow job, and few enough that results do not pile up.
JOBS_AHEAD = 8
# In a worker: the last function that `map` sent, with the indexes that its data has cached.
_opened: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class Workers:
    """The cluster, seen as `count` workers with `threads` cores each."""

    count: int
    threads: int  # of each

    @classmethod
    def available(cls, threads: int | None) -> Self:
        nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        if not (cores := [each for each in nodes if each]):
            raise GeoIEError("The Ray cluster has no cores. Add a node with `ray start --address`.")
        threads = threads or min(*cores, MAX_THREADS)
        if threads > max(cores):
            raise GeoIEError(
                f"On a cluster, threads is the cores of one worker, and no node has {threads}. "
                f"Give at most {max(cores)}."
            )
        return cls(sum(each // threads for each in cores), threads)

    def submit(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Start a task. Ray may run it again, so its result must depend on its arguments alone."""
        task = _run.options(num_cpus=self.threads, name=work.__name__, **options)
        return task.remote(self.threads, work, *arguments)

    def map[Job, Result](
        self, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """Yield `work(job)` for each job, in order. `work` and its data go to each worker once."""
        shared = ray.put(Shared(work))
        start = partial(self.submit, _apply, shared.hex(), shared, scheduling_strategy="SPREAD")
        running: list[Any] = []
        for job in jobs:
            running.append(start(Shared(job)))
            if len(running) >= JOBS_AHEAD * self.count:
                yield ray.get(running.pop(0)).copy()
        while running:
            yield ray.get(running.pop(0)).copy()


@ray.remote(num_cpus=1)
def _run(threads: int, work: Callable[..., Any], *arguments: Any) -> Any:
    with thread_limit(threads), single_threaded_blas():
        return work(*arguments)


def _apply[Job, Result](
    key: str, work: Shared[Callable[[Job], Result]], job: Shared[Job]
) -> Shared[Result]:
    if key not in _opened:
        _opened.clear()
        _opened[key] = work.copy()
    return Shared(_opened[key](job.copy()))
