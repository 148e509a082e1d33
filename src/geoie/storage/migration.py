"""Converting the contents of an older model file to the current format, in memory."""

from typing import Any

import numpy as np

from geoie.data.dislikes import no_dislikes
from geoie.data.events import SUMMARY, UTC_ONLY, Events
from geoie.data.histories import Histories
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_names, pack_table, prefixed, unpack_table, unprefixed
from geoie.storage.schema import Array, Starts

# Format 1 stored trees by feature position. These are those features, under today's names.
_POI_STATISTICS_1 = """
    visitors poi_repeats visitor_history_length local_popularity local_spacing
    visitor_density_1km visitor_density_20km susceptibility_first susceptibility_rest
    category_share mean_arrival trend first_arrival last_arrival
""".split()  # noqa: SIM905
_FEATURES_1 = f"""
    geoie_score geoie_margin
    history_length mean_log_repeats mean_log_visitors idle_days span_days later_activity
    {" ".join(_POI_STATISTICS_1)}
    cosine cosine_2 cosine_4 idf_cosine_2 idf_cosine_4 random_walk weighted_cosine_2 containment_2
    same_day same_month any_overlap max_cosine cosine_2_per_visitor idf_cosine_2_per_visitor
    item_cosine item_cosine_3 item_cosine_max item_forward_max item_backward_max item_forward_near
    arrivals_days_after arrivals_month_after arrivals_days_before arrivals_month_before
    similar_arrivals companion_arrivals next_discovery
    density_50m density_300m density_1km density_5km density_30km nearest_km main_poi_km
    mean_log_km density_lift_1km density_lift_20km same_category category_lift
    affinity vector_cosine vector_cosine_4 vector_cosine_max vector_cosine_near
""".split()
_RENAMED_1 = {
    "model.parameters.influence": "model.influence",
    "model.parameters.targets": "model.targets",
    "model.parameters.taste": "model.taste",
    "model.parameters.popularity": "model.popularity",
    "model.emphasis": "model.history_weights",
    "model.crowd.starts": "model.visitor_index.starts",
    "model.crowd.users": "model.visitor_index.users",
    "model.crowd.days": "model.visitor_index.days",
    "model.crowd.companions": "model.visitor_index.adjacent_pois",
    "model.crowd.epoch": "model.visitor_index.end_time",
    "model.crowd.activity": "model.visitor_index.day_quantiles",
}


def migrate(manifest: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return the manifest and the arrays as the current format would hold them."""
    steps = {1: _from_format_1}  # each converts one format to the next
    while step := steps.get(manifest["format"]):
        manifest, arrays = step(manifest, dict(arrays))
    return manifest, arrays


def _from_format_1(manifest: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    histories = Histories(**unprefixed("world.histories", arrays))
    indices: schema.Schema = {
        "starts": Starts("users", "pairs"),
        "pois": Array("int32", ("pairs",), "pois"),
    }
    schema.check(histories._asdict(), indices, pois=len(arrays["world.closed"]))
    arrays |= prefixed("world.events", _first_and_last_visits(histories)._asdict())
    ids = unpack_table(arrays["world.catalogue"])["poi"]
    arrays["world.decisions.closed"] = pack_names(ids.filter(arrays.pop("world.closed")).to_list())
    for name, dtype in (("salts", np.uint64), ("hashes", np.uint64), ("times", np.int64)):
        arrays[f"world.decisions.deletion_{name}"] = np.zeros(0, dtype)
    arrays["world.decisions.rules"] = pack_names([])
    arrays["world.dislikes"] = pack_table(no_dislikes())
    # Only a POI without visits is sure to have come from a table. The arrays knew no privacy floor.
    arrays["world.declared"] = histories.visitors(len(ids)) == 0
    arrays["world.min_visitors"] = np.array(0, np.int64)
    if "model.parameters.spots" in arrays:  # GeoIE, or a subclass of it under any name
        del arrays["model.parameters.spots"], arrays["model.parameters.curve"]  # derived on load
        if "model.forest.features" in arrays:
            statistics = dict(
                zip(_POI_STATISTICS_1, arrays.pop("model.crowd.traits").T, strict=True)
            )
            arrays |= prefixed("model.visitor_index.statistics", statistics)
            arrays["model.forest.feature_names"] = pack_names(_FEATURES_1)
        arrays = {_RENAMED_1.get(name, name): array for name, array in arrays.items()}
    return manifest | {"format": 2}, arrays


def _first_and_last_visits(histories: Histories) -> Events:
    """Return the only events that format 1 knew: each pair's first and last visit.

    The last one carries the count of all visits after the first, so that the events add up to the
    stored histories and no time is invented.
    """
    if not histories.timed:
        return Events.empty(histories.size)
    rows, (pois, counts, first_times, last_times) = histories.rows, histories.entries
    returned = first_times < last_times
    first_counts = np.where(returned, np.minimum(1, counts / 2), counts)
    summarises = (counts > 2) & (last_times <= histories.end_time())
    offsets = [np.full(len(rows), UTC_ONLY), np.where(summarises, SUMMARY, UTC_ONLY)[returned]]
    return Events.from_entries(
        histories.size,
        np.concatenate([rows, rows[returned]]),
        np.concatenate([pois, pois[returned]]),
        np.concatenate([first_times, last_times[returned]]),
        np.concatenate(offsets).astype(np.int16),
        np.concatenate([first_counts, (counts - first_counts)[returned]]),
    )
