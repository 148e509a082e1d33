"""What a model's owner has decided, which outlives any one training: rules, closures and
deletions."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from geoie.core.rules import Rules
from geoie.storage import schema
from geoie.storage.arrays import Arrays, pack_names, unpack_names
from geoie.storage.schema import Array

NEVER_DELETED = np.iinfo(np.int64).min
SCHEMA: schema.Schema = {
    "deletion_salts": Array("uint64", ("deletions",)),
    "deletion_hashes": Array("uint64", ("deletions",)),
    "deletion_times": Array("int64", ("deletions",)),
}


class Decisions(NamedTuple):
    """Closed POIs are kept by id, as a later catalogue may lack them. Users are kept by hash."""

    closed: frozenset[str] = frozenset()
    # Maps (salt, hash of a user id) to the time up to which that user's visits are deleted.
    deletions: Mapping[tuple[int, int], int] = {}
    rules: Rules | None = None

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        schema.check(arrays, SCHEMA)
        rows = zip(*(arrays[name].tolist() for name in SCHEMA), strict=True)
        deletions = {(salt, digest): time for salt, digest, time in rows}
        rules = [Rules.model_validate_json(text) for text in unpack_names(arrays["rules"])]
        return cls(frozenset(unpack_names(arrays["closed"])), deletions, *rules[:1])

    def to_arrays(self) -> Arrays:
        keys = sorted(self.deletions)
        return {
            "closed": pack_names(sorted(self.closed)),
            "rules": pack_names([self.rules.model_dump_json()] if self.rules else []),
            "deletion_salts": np.array([salt for salt, _ in keys], np.uint64),
            "deletion_hashes": np.array([digest for _, digest in keys], np.uint64),
            "deletion_times": np.array([self.deletions[key] for key in keys], np.int64),
        }

    def deleted_until(self, users: Iterable[str]) -> np.ndarray:
        """Return the time up to which each user's visits are deleted, or NEVER_DELETED."""
        users = list(users)
        times = np.full(len(users), NEVER_DELETED)
        for salt in {salt for salt, _ in self.deletions}:
            found = [self.deletions.get(_key(salt, user), NEVER_DELETED) for user in users]
            np.maximum(times, np.array(found, np.int64), out=times)
        return times

    def deleting(self, until: Mapping[str, int]) -> Decisions:
        """Record that each of these users' visits are deleted up to their given time."""
        salt = min(self.deletions)[0] if self.deletions else secrets.randbits(64)
        return self.merged(Decisions(deletions={_key(salt, u): time for u, time in until.items()}))

    def merged(self, other: Decisions) -> Decisions:
        """Return the decisions of both. Rules are not merged: this one's win, if it has any."""
        deletions = dict(self.deletions)
        for key, time in other.deletions.items():
            deletions[key] = max(time, deletions.get(key, time))
        return Decisions(self.closed | other.closed, deletions, self.rules or other.rules)

    def describe(self) -> str:
        rules = " and the standing rules" if self.rules else ""
        return f"deletions {len(self.deletions):,}, closed POIs {len(self.closed):,}{rules}"


def _key(salt: int, user: str) -> tuple[int, int]:
    digest = hashlib.blake2b(user.encode(), digest_size=8, salt=salt.to_bytes(8)).digest()
    return salt, int.from_bytes(digest)
