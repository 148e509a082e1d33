from collections import defaultdict
from datetime import timedelta
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.literal import Dice, counts, distances, scores, sigmoid, town
from numpy.testing import assert_allclose

import geoie
from geoie.geo.sphere import chord_km
from geoie.models.baselines.geo_teaser.sampling import AliasTable, NearbyIndex, draw_near
from geoie.runtime.compiling import kernel
from geoie.runtime.random import random_state


def sequences(visits, local_times):
    days, frame = defaultdict(list), visits.to_frame()
    rows = zip(visits.user, visits.poi, frame["time"], frame["lon"], strict=True)
    for user, poi, time, lon in rows:
        days[user, (time + timedelta(hours=0 if local_times else lon / 15)).date()].append(poi)
    return [(user, int(day.weekday() >= 5), days[user, day]) for user, day in sorted(days)]


@pytest.mark.parametrize(("local_times", "penalty"), [(False, 0), (True, 0.2)])
def test_agrees_with_the_formulas(local_times, penalty):
    visits = town(users=6, centre=(35, -120))
    settings = {"factors": 4, "window": 2, "noise_draws": 2, "rivals": 3, "near_km": 2.5}
    settings |= {"sequence_rate": 0.05, "learning_rate": 0.03, "penalty": penalty, "near_share": 0}
    model = geoie.create("geo-teaser", epochs=2, local_times=local_times, **settings).fit(visits)

    c, km, days = counts(visits), distances(visits), sequences(visits, local_times)
    rng, noise = np.random.default_rng(0), AliasTable.of(c.sum(0))
    p, q, t = (rng.uniform(0.5 / 4, 2 / 4, (size, 4)) for size in (*c.shape, 2))
    o = np.zeros(q.shape)

    def draw_noise(dice):
        poi = dice.below(len(q))
        return poi if dice.uniform() < noise.probabilities[poi] else noise.aliases[poi]

    def predict_context(sequence, index, state, dice):
        v, change, radius = q[sequence[index]] + t[state], np.zeros(4), 1 + dice.below(2)
        for other, context in enumerate(sequence):
            if 0 < abs(other - index) <= radius:
                for x, label in [(context, 1), (draw_noise(dice), 0), (draw_noise(dice), 0)]:
                    g = 0.05 * (label - sigmoid(o[x] @ v))
                    change += g * o[x]
                    o[x] += g * v
        q[sequence[index]] += change
        t[state] += change

    def rank(u, j, dice):
        unvisited = np.flatnonzero(c[u] == 0)
        drawn = [unvisited[dice.below(len(unvisited))] for _ in range(3)]
        near, far = [i for i in drawn if km[j, i] < 2.5], [i for i in drawn if km[j, i] >= 2.5]
        chained = [pair for i, k in product(near, far) for pair in ((j, i), (i, k))]
        for a, b in chained or [(j, i) for i in drawn]:
            g = 0.03 * sigmoid(-p[u] @ (q[a] - q[b]))
            for vector in (p[u], q[a], q[b]):
                vector *= np.exp(-0.03 * penalty)
            p[u] += g * (q[a] - q[b])
            q[a] += g * p[u]
            q[b] -= g * p[u]

    for _ in range(2):
        order, seed = rng.permutation(len(days)), rng.integers(2**62)
        for day in order:
            (user, state, sequence), dice = days[day], Dice(seed, day)
            for index, poi in enumerate(sequence):
                predict_context(sequence, index, state, dice)
                rank(user, poi, dice)
    assert {state for _, state, _ in days} == {0, 1}
    assert_allclose(scores(model), p @ q.T, atol=1e-4)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=30).filter(any))
def test_noise_follows_the_totals(totals):
    totals = np.array(totals, float)
    noise = AliasTable.of(totals)
    kept = np.minimum(noise.probabilities, 1)
    drawn = (kept + np.bincount(noise.aliases, 1 - kept, len(kept))) / len(kept)
    assert_allclose(drawn, totals**0.75 / (totals**0.75).sum(), atol=1e-12)


@kernel
def near_draws(visited, nearby, poi):
    state, drawn = random_state(0, 0), np.empty(20_000, np.int64)
    for index in range(len(drawn)):
        state, drawn[index] = draw_near(state, visited, nearby, poi)
    return drawn


@pytest.mark.parametrize("near_km", [2.5, 0.001])
def test_near_negatives_are_drawn_evenly_or_else_from_anywhere(near_km):
    visits = town(pois=40)
    own = counts(visits)[0] > 0
    poi, visited = own.argmax(), np.flatnonzero(own).astype(np.int32)
    nearby = NearbyIndex.of(visits.catalogue.points, float(chord_km(near_km)))
    near = ~own & (distances(visits)[poi] < near_km)
    assert near.any() == (near_km > 1)
    allowed = near if near.any() else ~own
    shares = np.bincount(near_draws(visited, nearby, poi), minlength=40) / 20_000
    assert_allclose(shares, allowed / allowed.sum(), atol=0.01)
