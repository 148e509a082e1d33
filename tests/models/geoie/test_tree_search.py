"""The spatial tree's range search, against distances to every point."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geoie.geo.sphere import to_points
from geoie.geo.tree import SpatialTree


@given(st.integers(0, 999), st.integers(1, 500), st.sampled_from([0.001, 1, 80]), st.floats(0, 1))
def test_within_finds_exactly_the_points_in_reach(seed, count, degrees, share):
    lat, lon = np.random.default_rng(seed).uniform(-degrees, degrees, (2, count))
    points = to_points(lat, 2 * lon)
    chords = np.linalg.norm(points - points[0], axis=1)
    reach = np.quantile(chords, share) + 1e-9
    found = SpatialTree.of(points).within(points, points[0], reach)
    assert sorted(found) == np.flatnonzero(chords <= reach).tolist()
