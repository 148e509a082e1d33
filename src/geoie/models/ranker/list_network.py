"""Training the network of plain lists, and measuring whether it helps."""

import logging
from typing import Any

import numpy as np

from geoie.models.geoie.kernels import TILE
from geoie.models.network import Network
from geoie.models.network.training import Lists, Schedule, train_network
from geoie.models.ranker.examples import Examples
from geoie.models.ranker.feature_names import NETWORK_FEATURES, NOT_LOGGED

log = logging.getLogger("geoie")

MIN_LISTS = 300
SCHEDULE = Schedule(members=4, units=16, epochs=5, learning_rate=0.005, weight_decay=0.7)
# Fewer lists than SCHEDULE was chosen for get more weight decay, in proportion and up to a limit.
USUAL_LISTS, MAX_WEIGHT_DECAY = 10_000, 3.0
# A feature is logged with this share of its mean as the offset.
LOG_OFFSET_SHARE = 0.3
# The future differs from what the network learned from, so only this share of its output is used.
SHRINKAGE = 0.85


def train_list_network(
    examples: list[Examples], seed: int
) -> tuple[Network | None, dict[str, Any]]:
    """Return the network that corrects GeoIE's scores, or None if it does not help, and facts."""
    training = [each.training for each in examples if len(each.training.labels)]
    validation = [each.validation for each in examples if len(each.validation.labels)]
    count = sum(len(lists.starts) - 1 for lists in training + validation)
    if count < MIN_LISTS or not validation:
        return _unused("there are too few visits to learn from")
    means = np.mean([lists.features[:-TILE].mean(axis=0) for lists in training], axis=0)
    offsets = {
        name: LOG_OFFSET_SHARE * max(float(means[column]), 1e-9)
        for column, name in enumerate(NETWORK_FEATURES)
        if name not in NOT_LOGGED
    }
    untrained = Network.untrained(NETWORK_FEATURES, offsets, prior={})
    decay = min(SCHEDULE.weight_decay * max(USUAL_LISTS / count, 1), MAX_WEIGHT_DECAY)
    network = train_network(untrained, training, SCHEDULE._replace(weight_decay=decay), seed)
    network = network._replace(linear=network.linear * SHRINKAGE, output=network.output * SHRINKAGE)
    gain = rank_gain(network, validation)
    if not gain > 1:
        return _unused("it did not improve the lists of held-out people")
    trips = sum(each.trips for each in examples)
    return network, {"second_stage": "used", "second_stage_gain": gain, "traveller_lists": trips}


def rank_gain(network: Network, blocks: list[Lists]) -> float:
    """Return how many times higher the positives rank than under GeoIE, as a geometric mean.

    On a few hundred people this is far less noisy than nDCG, which a few first places decide.
    """
    gains = []
    for lists in blocks:
        corrected = lists.offsets + network.predict(lists.features[:-TILE])
        gains.append(_log_ranks(lists, lists.offsets) - _log_ranks(lists, corrected))
    return float(np.exp(np.concatenate(gains).mean()))


def _log_ranks(lists: Lists, scores: np.ndarray) -> np.ndarray:
    """Return the log of two more than the rank of each positive in its list."""
    rows = np.repeat(np.arange(len(lists.starts) - 1), np.diff(lists.starts))
    ranks = 1 + np.arange(len(rows)) - lists.starts[rows]
    return np.log(2 + ranks[lists.labels[np.lexsort((-scores, rows))] > 0])


def _unused(reason: str) -> tuple[None, dict[str, Any]]:
    log.info("Plain lists come from GeoIE, with no second stage: %s.", reason)
    return None, {"second_stage": f"not used: {reason}"}
