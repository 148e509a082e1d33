"""Vectors for POIs that have no visits to learn from, based on their position and category."""

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.models.geoie.parameters import Parameters
from geoie.runtime.threads import slices

NEIGHBOURS = 8


def impute_vectors(
    model: Parameters, catalogue: Catalogue, trained: np.ndarray, missing: np.ndarray
) -> None:
    """Overwrite the vectors of the POIs flagged `missing`, from those of POIs flagged `trained`.

    Each gets the mean of its nearest trained POIs, averaged with the mean of its category.
    """
    trained, missing = np.flatnonzero(trained), np.flatnonzero(missing)
    if not len(trained) or not len(missing):
        return
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    tree = KDTree(catalogue.points[trained], balanced_tree=False)
    count = min(NEIGHBOURS, len(trained))
    nearest = trained[tree.query(catalogue.points[missing], list(range(1, count + 1)))[1]]
    codes = catalogue.category_codes
    sizes = np.bincount(codes[trained], minlength=codes.max() + 1)
    shares = (1 / sizes[codes[trained]]).astype(np.float32)
    averager = csr_array((shares, (codes[trained], trained)), shape=(len(sizes), len(catalogue)))
    category_weight = np.where((codes > 0) & (sizes[codes] > 0), 0.5, 0)[:, None]
    for vectors in (model.influence, model.targets):
        category_means = averager @ vectors
        for chunk in slices(len(missing), 1 << 14):
            pois, local_means = missing[chunk], vectors[nearest[chunk]].mean(axis=1)
            gap = category_means[codes[pois]] - local_means
            vectors[pois] = local_means + category_weight[pois] * gap
