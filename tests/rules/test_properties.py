"""Any mix of options and rules, against a full ranking that is filtered and arranged by hand."""

import copy
import math
from collections import Counter
from datetime import datetime

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from geoie.data.synthetic import CENTRE

USERS = ["u001", "u002", "u300", "stranger", "other stranger"]
KINDS = {
    "eating": {"Cafe", "Restaurant"},
    "CAFÉ": {"Cafe"},
    "Nightlife > Bar": {"Bar"},
    "*o*": {"Station", "Hotel", "Office", "Bookshop"},
    "Park": {"Park"},
    "No such kind": set(),
}
CONDITIONS = [
    ({"price": {"max": 2}}, lambda row: row["price"] in (1, 2)),
    ({"price": [1, "4"], "outdoor": True}, lambda row: row["price"] in (1, 4) and row["outdoor"]),
    ({"owner": "zoe"}, lambda row: row["owner"] == "Zoë"),
]
OPEN = {
    "Mo-Fr 09:00-17:00": lambda at: at.weekday() < 5 and 9 <= at.hour < 17,
    "18:00-02:00": lambda at: not 2 <= at.hour < 18,
}
pois = st.lists(st.sampled_from([f"p{n:03}" for n in range(400)]), min_size=20, max_size=80)
kinds = st.lists(st.sampled_from(sorted(KINDS)), min_size=1, max_size=3)
filters = {
    "exclude_category": kinds,
    "exclude": pois,
    "where": st.sampled_from([where for where, _ in CONDITIONS]),
    "max_per_category": st.integers(0, 4),
    "novelty": st.floats(0, 1),
}
sent = st.dictionaries(st.sampled_from(USERS), pois).map(
    lambda lists: [{"user": user, "poi": poi} for user, each in lists.items() for poi in each]
)
queries = st.fixed_dictionaries(
    {"unknown": st.just("ignore")},
    optional=filters
    | {
        "category": kinds,
        "candidates": pois,
        "skip": sent,
        "include_visited": st.booleans(),
        "at": st.datetimes(datetime(2025, 1, 1), datetime(2025, 1, 8)),
        "within_km": st.floats(0.5, 4),
    },
).map(lambda query: query | ({"near": CENTRE} if "within_km" in query else {}))
promotions = st.fixed_dictionaries(
    {"share": st.sampled_from([0.1, 0.25, 0.5]), "pois": pois.map(lambda each: each[:20])}
)
known_kinds = kinds.filter(lambda names: "No such kind" not in names)
rule_sets = st.fixed_dictionaries(
    {}, optional=filters | {"exclude_category": known_kinds, "promote": promotions}
)


def passes(row, options):
    def has(names):
        return any(row["category"] in KINDS[name] for name in names)

    tests = [test for where, test in CONDITIONS if where == options.get("where")]
    is_open = OPEN.get(row["opening_hours"], bool)
    return (
        ("category" not in options or has(options["category"]))
        and not has(options.get("exclude_category", ()))
        and all(test(row) for test in tests)
        and row["poi"] not in options.get("exclude", ())
        and row["poi"] in options.get("candidates", [row["poi"]])
        and {"user": row["user"], "poi": row["poi"]} not in options.get("skip", ())
        and row["distance_km"] <= options.get("within_km", math.inf)
        and ("at" not in options or is_open(options["at"]))
    )


def by_hand(ranking, query, rules, visitors):
    """Return the POIs of the whole list, with a star on the promoted ones."""
    rows = [row for row in ranking if passes(row, query) and passes(row, rules)]
    cap, novelty = ((rules | query).get(name, 0) for name in ("max_per_category", "novelty"))
    promote = rules.get("promote", {"share": 0, "pois": []})
    featured = [row for row in rows if row["poi"] in promote["pois"]]
    keys = [math.log(n) + novelty * math.log1p(visitors[r["poi"]]) for n, r in enumerate(rows, 1)]
    rows[:100] = [rows[n] for n in sorted(range(len(rows[:100])), key=keys.__getitem__)]
    listed, used = {}, Counter()
    while True:
        is_slot = bool(featured) and (len(listed) + 1) % round(1 / promote["share"]) == 0
        if not (is_slot or rows):
            return [poi + star for poi, star in listed.items()]
        row = (featured if is_slot else rows).pop(0)
        if row["poi"] not in listed and used[row["category"]] < (cap or math.inf):
            listed[row["poi"]] = "*" * is_slot
            used[row["category"]] += 1


def starred(lists):
    return [poi + "*" * (path == "promoted") for poi, path in lists["poi", "path"].rows()]


def under(model, rules):
    ruled = copy.copy(model)
    ruled.update(rules=rules)
    return ruled


@settings(max_examples=120)
@given(st.sampled_from(["geoie", "rp3beta"]), queries, rule_sets, st.integers(1, 150))
def test_any_mix_equals_filtering_a_full_ranking_by_hand(fitted, name, query, rules, k):
    model = fitted(name)
    visitors = dict(zip(model.world.catalogue.ids, model.world.public.visitors, strict=True))
    everything = model.recommend(
        USERS,
        999,
        near=CENTRE,
        within_km=50,
        include_visited=query.get("include_visited", False),
        columns=["price", "outdoor", "owner", "opening_hours"],
        unknown="ignore",
    )
    lists = under(model, rules).recommend(USERS, k, **query)
    for user in USERS:
        expected = by_hand(everything.filter(user=user).to_dicts(), query, rules, visitors)
        assert starred(lists.filter(user=user)) == expected[:k]


@given(queries, rule_sets)
def test_the_ranker_lists_exactly_what_passes_and_keeps_to_the_cap(fitted, query, rules):
    """Its shortlist depends on the filters, so its order is compared only among candidates."""
    model, columns = fitted("ranker"), ["price", "outdoor", "owner", "opening_hours"]
    same = {name: query[name] for name in ("include_visited", "unknown") if name in query}
    area = {"near": CENTRE, "within_km": 50, "columns": columns}
    ranking = model.recommend("u001", 999, **area, **same).to_dicts()
    allowed = [row for row in ranking if passes(row, query) and passes(row, rules)]
    listed = under(model, rules).recommend("u001", 999, **query)
    cap, available = (
        (rules | query).get("max_per_category"),
        Counter(r["category"] for r in allowed),
    )
    assert set(listed["poi"]) <= {row["poi"] for row in allowed}
    assert Counter(listed["category"]) == {kind: min(n, cap or n) for kind, n in available.items()}


@given(pois, st.sampled_from([{}, {"near": CENTRE, "at": "2025-01-03T20:00"}]))
def test_the_ranker_gives_candidates_the_scores_of_its_own_list(fitted, others, moment):
    model = fitted("ranker")
    best = model.recommend("u001", **moment)
    ordered = model.recommend("u001", 99, candidates=[*others, *best["poi"]], **moment)
    assert_frame_equal(
        ordered.filter(pl.col("poi").is_in(best["poi"].to_list())).drop("rank"), best.drop("rank")
    )


@given(st.sampled_from(["ranker", "geoie", "popular"]), queries, rule_sets, st.integers(1, 70))
def test_pages_join_up_and_a_batch_equals_single_queries(fitted, name, query, rules, size):
    model = under(fitted(name), rules)
    whole = model.recommend(USERS, 3 * size, **query)
    pages = [model.recommend(u, size, offset=n * size, **query) for u in USERS for n in range(3)]
    assert_frame_equal(pl.concat(pages), whole)


@given(queries, st.sampled_from(["p007", "opening"]), st.integers(1, 30))
def test_similar_pois_equal_filtering_a_full_ranking_by_hand(fitted, query, poi, k):
    model, columns = fitted("popular"), ["price", "outdoor", "owner", "opening_hours"]
    query = {name: v for name, v in query.items() if name not in ("skip", "include_visited")}
    ranking = model.similar(poi, 999, near=CENTRE, within_km=50, columns=columns)
    visitors = dict(zip(model.world.catalogue.ids, model.world.public.visitors, strict=True))
    expected = by_hand(ranking.with_columns(user=None).to_dicts(), query, {}, visitors)
    assert model.similar(poi, k, offset=2, **query)["poi"].to_list() == expected[2 : 2 + k]
