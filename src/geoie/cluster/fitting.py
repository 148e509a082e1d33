"""Fitting a model on a cluster in one call."""

from __future__ import annotations  # so that inspect.signature needs no TYPE_CHECKING import

from contextlib import nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoie.cluster.connecting import connect
from geoie.errors import GeoIEError
from geoie.runtime.forking import refuse_after_fork

if TYPE_CHECKING:
    from geoie.cluster.workers import Workers
    from geoie.recommending.model import Model
    from geoie.recommending.saving import Paths
    from geoie.recommending.world import World


def fit_on_cluster[AnyModel: Model](
    model: AnyModel,
    visits: Any,
    cluster: str | Workers,
    *,
    checkpoints: str | PathLike[str] | None = None,
    carry_from: Paths = (),
    fresh: bool = False,
) -> AnyModel:
    """Train `ranker` or `geoie` on a Ray cluster, as `geoie train --ray` does.

    Args:
        model: The model to fit. With an address, its `threads` is the cores of each worker.
        visits: The result of `geoie.read`, or any file or frame that it reads. A folder of Parquet
            parts is read by the workers.
        cluster: The head node's HOST:PORT, "local", or the workers from `geoie.cluster.connect`.
        checkpoints: A folder from which the same call resumes after a crash. The checkpoints are
            deleted when training ends.
        carry_from: A model file whose deletions and closed POIs apply to this model too.
        fresh: Whether to drop this model's own deletions and closed POIs.

    Returns:
        The model, fitted.

    Example:
        >>> model = geoie.fit_on_cluster(geoie.create(), "visits/", "head:6379")  # doctest: +SKIP
    """
    refuse_after_fork("fit")
    folder = Path(checkpoints).expanduser() if checkpoints else None
    if folder and not folder.parent.is_dir():  # the first checkpoint is due only minutes later
        raise GeoIEError(f"Cannot keep checkpoints in {folder}: {folder.parent} is not a folder.")
    joined = connect(cluster, model.threads) if isinstance(cluster, str) else nullcontext(cluster)
    with joined as workers:
        from geoie.cluster.training import Trainer, require_cluster_support

        require_cluster_support(model)
        trainer = Trainer(workers, folder)
        trainer.fit(model, _read(workers, visits), carry_from, fresh)
        trainer.clear()
    return model


def _read(workers: Workers, visits: Any) -> World:
    from geoie.cluster.reading import parquet_parts, read_world
    from geoie.data.reading import read
    from geoie.data.reading.options import ReadOptions
    from geoie.data.visits import Visits
    from geoie.recommending.world import World

    if isinstance(visits, str | PathLike) and len(parquet_parts(fspath(visits))) > 1:
        return read_world(workers, Path(visits), ReadOptions())
    return World.of(visits if isinstance(visits, Visits) else read(visits))
