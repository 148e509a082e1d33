"""A small cache for values that are costly to derive and that queries share."""

from collections.abc import Callable, Hashable
from typing import Any


class LruCache[Value]:
    """Keeps the most recently used values. Unlike `functools.lru_cache`, it can be pickled.

    It takes no lock, so two threads may both derive a missing value.
    """

    def __init__(self, size: int) -> None:
        self._size, self._values = size, dict[Hashable, Value]()

    def __reduce__(self) -> tuple[Any, ...]:
        return LruCache, (self._size,)

    def get(self, key: Hashable, derive: Callable[[], Value]) -> Value:
        value = self._values.pop(key, None)
        self._values[key] = value = derive() if value is None else value
        if len(self._values) > self._size:
            self._values.pop(list(self._values)[0], None)  # noqa: RUF015 (a copy is atomic)
        return value
