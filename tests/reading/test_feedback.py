"""Ratings and event types."""

import json

import numpy as np
import polars as pl
import pytest
from reading.town import DIGEST, VISITS, visits_with

import geoie

SECOND_AND_LAST = [False, True, False, False, False, False, True]
RATED = visits_with(stars=[5, 1, 3, 4, None, 5, 2])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rating", [5, 1, 3, 4, None, 0, 2]),
        ("Stars", [4.5, 0.5, 2.5, 3.0, 5.0, 4.0, 2.0]),
        ("score", [10, 0, 5, 8, 7, 9, 4]),
        ("rating", [1, 0, 1, 1, 1, None, 0]),
        ("rating", [1, -1, 0, 1, 1, 1, -1]),
        ("liked", [True, False, True, True, None, True, False]),
        ("feedback", ["like", "dislike", "like", "up", None, "like", "thumbs_down"]),
        ("event_type", ["visit", "hide", "save", "checkin", None, "click", "Not Interested"]),
        ("action", ["open", "poi_dislike", "open", "open", "block_user", "bird_hide", "DISMISS"]),
    ],
)
def test_dislikes(write, name, values):
    frame = visits_with(**{name: values})
    for source in (frame, write(frame.write_csv())):
        visits = geoie.read(source)
        assert visits.disliked.tolist() == SECOND_AND_LAST
        assert f"In {name}, " in visits.report.feedback[0]
        assert geoie.read(source, columns={"rating": None}).digest() == DIGEST


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([4, 2, 4, 5, 2, 5, 1], "average"),
        ([4.5, 2.0, 4.5, 4.5, 2.0, 4.5, 4.5], "average"),
        ([4.1, 1.7, 4.1, 3.2, 1.7, 3.2, 2.0], "not clearly"),
        ([80, 20, 55, 90, 1, 70, 100], "not clearly"),
        ([1, 2, 3, 3, 1, 2, 3], "not clearly"),
        ([1] * 7, "not clearly"),
        ([5, 1, 3, 4, 4, 9, 2], "not clearly"),
        (["good", "bad", "fine", "good", "good", "bad", "fine"], "not clearly"),
    ],
)
def test_a_doubtful_rating_is_ignored_with_a_note(values, reason):
    visits = geoie.read(visits_with(rating=values))
    assert (visits.disliked, visits.digest()) == (None, DIGEST)
    assert reason in visits.report.notes[0]


def test_a_named_rating_is_taken_as_personal_and_a_named_average_never():
    values = [4, 2, 4, 5, 2, 5, 1]
    assert geoie.read(visits_with(note=values), columns={"rating": "note"}).disliked.sum() == 3
    assert geoie.read(visits_with(avg_rating=values)).disliked is None


def test_impressions_are_counted_and_never_stop_the_reading():
    shown = pl.concat([VISITS.with_columns(pl.col("time") + 1, event=pl.lit("impression"))] * 3)
    visits = geoie.read(pl.concat([visits_with(event=["visit"] * 7), shown]), strict=True)
    assert visits.digest() == DIGEST
    assert visits.report.skipped["event that is no visit"].count == 21


@pytest.mark.parametrize(
    "frame",
    [RATED, RATED.drop("time").vstack(RATED.drop("time").with_columns(stars=pl.lit(5, int)))],
)
def test_dislikes_are_carried(write, frame):
    visits = geoie.read(frame)
    rows = visits.to_frame()
    for again in (
        geoie.read(frame.reverse()),
        geoie.read(rows),
        geoie.read(write(rows.write_csv())),
        geoie.Visits.from_clean(rows.reverse(), visits.catalogue.table),
    ):
        assert again.digest() == visits.digest() != geoie.read(frame.drop("stars")).digest()
        np.testing.assert_array_equal(again.disliked, visits.disliked)
    assert visits.where(visits.disliked).compact().disliked.tolist() == [True, True]
    assert visits.where(~visits.disliked).disliked is None


def test_inspect_says_how_feedback_was_read(cli, write):
    path = write(RATED.write_csv())
    facts = json.loads(cli("inspect", path, "--json").stdout)
    assert (facts["disliked"], facts["columns"]["rating"]) == (2, "stars")
    assert facts["feedback"] == ["In stars, 2 or less out of 5 is a dislike."]
    assert f"2 disliked. {facts['feedback'][0]}" in cli("inspect", path).stdout


def test_a_row_of_totals_does_not_blur_the_scale(write):
    visits = geoie.read(write(RATED.write_csv() + "Total,,,,,20\n"))
    assert visits.disliked.tolist() == SECOND_AND_LAST
