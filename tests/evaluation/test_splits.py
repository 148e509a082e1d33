from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from evaluation.logs import log, published
from hypothesis import given
from hypothesis import strategies as st

import geoie
from geoie.data.visits import TEST, TRAIN, VALIDATION
from geoie.evaluation import Protocol, Task
from geoie.evaluation.splits import k_core, split_visits

TIMED = ("user", "poi", "time")
CITY = geoie.synthetic_city(60, 100)


def parts(visits, **protocol):
    marked = split_visits(visits, Protocol.parse(**protocol))
    return marked.to_frame().with_columns(part=marked.part)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=5))
def test_each_user_is_split_70_15_15_in_time(lengths):
    rows = [(f"u{u}", f"p{n - i}", i) for u, n in enumerate(lengths) for i in range(n)]
    expected = [(100 * i >= 70 * n) + (100 * i >= 85 * n) for n in lengths for i in range(n)]
    assert parts(log(rows[::-1], TIMED), split="time")["part"].to_list() == expected


def test_of_times_one_second_apart_in_reverse_order_the_later_is_held_out():
    rows = [("u", poi, 1_700_000_007 - age) for age, poi in enumerate("abcdefg")]
    assert parts(log(rows, TIMED), split="time").filter(part=TEST)["poi"].to_list() == ["a"]


def test_equal_times_are_not_split_by_id():
    rows = [(f"u{user}", poi, 5) for user in range(200) for poi in "abcdefghij"]
    held = Counter(parts(log(rows, TIMED), split="time").filter(part=TEST)["poi"])
    assert held.total() == 200
    assert max(held.values()) < 40


@pytest.mark.parametrize("date", ["2024-10-01", "2024-10-01T02:00+02:00"])
def test_a_date_splits_everybody_at_one_moment(date):
    marked = split_visits(CITY, Protocol.parse(date=date))
    moment = np.datetime64("2024-10-01", "us").astype(np.int64)
    assert np.array_equal(marked.part == TEST, CITY.time >= moment)
    assert CITY.time[marked.part == TRAIN].max() < CITY.time[marked.part == VALIDATION].min()


def test_by_default_no_training_visit_is_later_than_a_held_out_one():
    part = split_visits(CITY, Protocol()).part
    assert np.bincount(part) / len(part) == pytest.approx([0.7, 0.15, 0.15], abs=0.005)
    assert (np.diff(part[np.argsort(CITY.time)]) >= 0).all()


def test_without_times_the_split_is_seeded_and_keeps_a_pair_together():
    untimed = replace(CITY, time=None)
    first, again, other = (parts(untimed, split_seed=seed) for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.n_unique(["user", "poi"]) == first.n_unique(["user", "poi", "part"])


def test_a_published_split_is_kept_unless_another_is_asked_for():
    given = replace(CITY, part=(np.arange(len(CITY)) % 3).astype(np.int8))
    assert np.array_equal(split_visits(given, Protocol()).part, given.part)
    assert parts(given, split="date").equals(parts(CITY))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_named_column_gives_the_split(tmp_path, suffix):
    words = {"train": TRAIN, "Training": TRAIN, "val": VALIDATION, "TEST": TEST, "ignore": None}
    rows = CITY.to_frame().unique(["user", "time"], maintain_order=True)
    rows = rows.with_columns(split=np.resize(list(words), len(rows)))
    getattr(rows, f"write_{suffix}")(path := tmp_path / f"visits.{suffix}")
    visits = geoie.read(path, columns={"split": "split"})
    expected = [words[word] for word in rows["split"]]
    assert visits.part.tolist() == [part for part in expected if part is not None]
    assert visits.report.skipped["invalid split"].count == expected.count(None)
    assert geoie.evaluate(visits, "popular").task.protocol.split == "published"
    assert geoie.read(path).part is None
    with pytest.raises(geoie.GeoIEError, match="holds the words train"):
        geoie.read(rows.with_columns(split=pl.lit("B")), columns={"split": "split"})


def test_a_published_split_without_validation_takes_it_from_training():
    marked = parts(published({"u": "abcdefghijklmnopq"}, {"u": "xyz"}))
    assert Counter(marked["part"]) == {TRAIN: 14, VALIDATION: 3, TEST: 3}
    assert marked.filter(part=TEST)["poi"].to_list() == list("xyz")


@given(
    st.lists(st.tuples(st.sampled_from("uvwxyz"), st.sampled_from("abcdef")), min_size=1),
    st.integers(0, 3),
    st.integers(0, 3),
)
def test_the_filters_repeat_until_all_pass(rows, min_pois, min_visitors):
    pairs = set(rows)
    for _ in rows:
        users, pois = Counter(u for u, _ in pairs), Counter(p for _, p in pairs)
        pairs = {(u, p) for u, p in pairs if users[u] >= min_pois and pois[p] >= min_visitors}
    kept = k_core(log(rows), min_pois, min_visitors).to_frame().select("user", "poi").rows()
    assert sorted(kept) == sorted(row for row in rows if row in pairs)


def test_revisits_unseen_pois_and_users_without_history_are_counted():
    visits = published({"u": "ab", "v": "bc", "w": "a"}, {"u": "acz", "v": "b", "new": "a"})
    task = Task.of(visits, Protocol())
    assert task.users.to_list() == ["u"]
    assert task.catalogue.ids.gather(task.truth.pois).to_list() == ["c", "z"]
    assert task.training.catalogue.ids.to_list() == ["a", "b", "c"]
    counted = ("revisits", "unseen_targets", "users_without_history")
    assert [task.counts[name] for name in counted] == [2, 1, 1]
    assert "2 revisits" in task.describe()


@pytest.mark.parametrize(
    ("visits", "protocol", "message"),
    [
        (replace(CITY, time=None), {"split": "time"}, "needs times"),
        (CITY, {"split": "published"}, "no published split"),
        (CITY, {"date": "2030-01-01"}, "between 2024-01"),
        (replace(CITY, time=0 * CITY.time + 1), {}, "Use random"),
        (CITY, {"date": "3/4/2024"}, "Write a date as"),
        (CITY, {"date": "2024-06-01", "split": "random"}, "cannot be combined"),
        (CITY, {"min_pois": 1000}, "Lower min_pois"),
        (CITY, {"test_share": 0.9}, "nothing to train on"),
        (log([("u", "a"), ("v", "b")]), {}, "nothing to score"),
        ("visits.csv", {}, "geoie.read"),
    ],
)
def test_an_impossible_split_is_refused(visits, protocol, message):
    with pytest.raises(geoie.GeoIEError, match=message):
        geoie.evaluate(visits, "popular", **protocol)
