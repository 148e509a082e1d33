"""Vectors for POIs that nobody has visited, from their place and category."""

import numpy as np

from geoie.data.catalogue import Catalogue
from geoie.models.geoie.parameters import Parameters
from geoie.runtime.threads import slices

NEIGHBOURS = 8


def guess_vectors(
    model: Parameters, catalogue: Catalogue, known: np.ndarray, wanted: np.ndarray
) -> None:
    """Give each `wanted` POI the mean of its nearest `known` POIs and of its known category."""
    known, wanted = np.flatnonzero(known), np.flatnonzero(wanted)
    if not len(known) or not len(wanted):
        return
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    tree = KDTree(catalogue.points[known], balanced_tree=False)
    count = min(NEIGHBOURS, len(known))
    nearest = known[tree.query(catalogue.points[wanted], list(range(1, count + 1)))[1]]
    codes = catalogue.category_codes
    sizes = np.bincount(codes[known], minlength=codes.max() + 1)
    shares = (1 / sizes[codes[known]]).astype(np.float32)
    means = csr_array((shares, (codes[known], known)), shape=(len(sizes), len(catalogue)))
    trust = np.where((codes > 0) & (sizes[codes] > 0), 0.5, 0)[:, None]
    for vectors in (model.influence, model.targets):
        of_category = means @ vectors
        for part in slices(len(wanted), 1 << 14):
            pois, of_place = wanted[part], vectors[nearest[part]].mean(axis=1)
            vectors[pois] = of_place + trust[pois] * (of_category[codes[pois]] - of_place)
