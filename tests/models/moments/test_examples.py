"""Training examples know nothing of their future, and look exactly like a live query."""

from dataclasses import replace

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import geoie
from geoie.core.moments import NO_MINUTE, moments_of
from geoie.data.local_time import HOUR, as_datetime, local_minutes
from geoie.geo.sphere import to_points
from geoie.models.geoie.training.backend import LOCAL
from geoie.models.moments.examples import timed_cases
from geoie.models.moments.feature_names import FEATURE_ROW, FEATURES
from geoie.models.moments.training import MomentTrainer
from geoie.models.ranker.folds import make_folds
from geoie.recommending.requests import build_request
from geoie.recommending.world import World


def log_of(seed):
    """A city whose times are whole hours, so that many check-ins are simultaneous."""
    city = geoie.synthetic_city(users=60, pois=120, seed=seed, visits_per_user=60)
    return geoie.read(
        city.to_frame().with_columns(pl.col("time").dt.truncate("1h")), city.catalogue
    )


def fold_of(visits, dates=None):
    """Return the world, its past, the dates of its last fold, and that fold's example builder."""
    world = World.of(visits).with_floor(3)
    dates = dates or next(make_folds(world, 1, seed=0)).dates
    past = world.with_events(world.events.times <= dates[0])
    vectors = geoie.GeoIE(passes=2, check=False).fit_with(past).geoie
    trainer = MomentTrainer(world, 1, 0, LOCAL)
    moves = trainer.learn_moves(past, dates)
    return world, past, dates, trainer.builder(past, dates, vectors, moves)


def cases_of(world, dates, builder, seed):
    return timed_cases(world, builder.minutes, *dates, 300, np.random.default_rng(seed))


def described(generator, moments, poi_filter):
    """Return the shortlists of the moments, and the features of all their candidates."""
    sources = generator.sources(moments)
    pois = generator.shortlists(moments, sources, poi_filter)
    starts = np.append(0, (pois >= 0).sum(axis=1).cumsum())
    return pois, generator.features(moments, sources, starts, pois[pois >= 0])


@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_no_example_sees_anything_at_or_after_its_own_time(seed, share):
    visits = log_of(seed)
    world, past, dates, builder = fold_of(visits)
    cases = cases_of(world, dates, builder, seed)
    assert past.events.times.max() < cases.times.min()
    cut = np.quantile(cases.times, share, method="lower")
    others = np.random.default_rng(seed).integers(120, size=len(visits), dtype=np.int32)
    rewritten = replace(visits, poi=np.where(visits.time >= cut, others, visits.poi))
    other = fold_of(rewritten, dates)[3]

    def features(builder, cases):
        return described(builder.generator, builder.moments(cases), builder.poi_filter)

    until_cut, later = cases.take(cases.times <= cut), cases.take(cases.times > cut)
    np.testing.assert_equal(features(builder, until_cut), features(other, until_cut))
    assert not np.array_equal(features(builder, later)[1], features(other, later)[1])


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_features_in_training_equal_those_in_serving(seed):
    world, past, dates, builder = fold_of(log_of(seed))
    cases, events = cases_of(world, dates, builder, seed), world.events
    stored_minutes = local_minutes(past.events, past.catalogue)
    for row in range(0, len(cases.users), 4):
        case = cases.take(slice(row, row + 1))
        user, begin, end, time = (int(each[0]) for each in (case.users, *case[2:5]))
        is_known = begin == events.starts[user] and end >= begin + np.diff(past.events.starts)[user]
        fresh = [at for at in range(begin, end) if events.times[at] > dates[0] or not is_known]
        keywords = {
            "users": world.users[user] if is_known else None,
            "visited": [
                {
                    "poi": world.catalogue.ids[int(events.pois[at])],
                    "time": as_datetime(int(events.times[at]), 0),
                }
                for at in fresh
            ],
            "at": None if case.minutes[0] == NO_MINUTE else as_datetime(time, 0),
        }
        if case.standing_at[0] >= 0:
            x, y, z = case.positions[0]
            keywords["near"] = np.degrees(
                [np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]
            ).tolist()
            case = case._replace(positions=to_points(*keywords["near"])[None])
        request = build_request(past, geoie.Query(**keywords), weighs_nearness=True)
        served = moments_of(request, past.events, stored_minutes)
        np.testing.assert_equal(
            described(builder.generator, served, builder.poi_filter),
            described(builder.generator, builder.moments(case), builder.poi_filter),
        )


def test_features_equal_their_definitions():
    """This restates one or more features of every group, straight from the log."""
    world, past, dates, builder = fold_of(log_of(0))
    cases, events, public = cases_of(world, dates, builder, 0), world.events, past.public
    cases = cases.take(np.flatnonzero((cases.standing_at < 0) & (cases.ends > cases.begins))[:25])
    points, categories = world.catalogue.points, world.catalogue.category_codes
    for row in range(len(cases.users)):
        case = cases.take(slice(row, row + 1))
        pois, rows = described(builder.generator, builder.moments(case), builder.poi_filter)
        pois, ours = pois[pois >= 0], rows.view(FEATURE_ROW)[:, 0]
        span = slice(case.begins[0], case.ends[0])
        own, times = events.pois[span], events.times[span]
        gap = min(case.times[0] - times[-1], 14 * 24 * HOUR)
        days, there = (times[-1] + gap - times) / (24 * HOUR), own == pois[:, None]
        fading = 1 / (1 + days / 30)
        hours_apart = np.abs(((times - case.times[0]) / HOUR + 12) % 24 - 12)
        at_this_hour = fading / (1 + (hours_apart / 0.8) ** 2)
        km = np.linalg.norm(points[pois] - points[own[-1]], axis=1)
        local_hour = (case.times[0] / HOUR - 3) % 24
        same_kind = categories[np.unique(own)] == categories[pois, None]
        expected = {
            "gap_hours": gap / HOUR,
            "hour_sin": np.sin(local_hour * np.pi / 12),
            "own_visits": len(own),
            "own_pois": len(set(own)),
            "visitors": public.visitors[pois],
            "km": km,
            "within_100m": 1 / (1 + (km / 0.1) ** 2),
            "speed": km / (gap / HOUR + 0.02),
            "same_category": categories[pois] == categories[own[-1]],
            "own_category_share": same_kind.sum(axis=1) / (len(set(own)) + 1),
            "visited": there.any(axis=1),
            "is_last": pois == own[-1],
            "visit_share": there.sum(axis=1) / (len(own) + 1),
            "visits_today": there @ (days < 0.6).astype(int),
            "days_since_visit": np.where(there, days, 1e9).min(axis=1) * there.any(axis=1),
            "habit": there @ fading / (fading.sum() + 0.5),
            "habit_this_hour": there @ at_this_hour / (at_this_hour.sum() + 0.5),
        }
        assert expected.keys() <= set(FEATURES)
        for name, theirs in expected.items():
            np.testing.assert_allclose(ours[name], theirs, 1e-3, 1e-4, err_msg=name)
