"""A thread-safe in-memory cache."""

from collections.abc import Callable, Hashable
from threading import Condition
from typing import Any, cast

from cachetools import LRUCache, cached


class Cache:
    """An LRU cache in which concurrent misses on one key share a single computation."""

    def __init__(self, capacity: int, get_size: Callable[[Any], int] = lambda _value: 1) -> None:
        """Limit the sum of `get_size(value)` to `capacity`. A larger value is cached alone."""
        self._values: LRUCache[Hashable, Any] = LRUCache(
            capacity, lambda value: min(get_size(value), capacity)
        )
        self._condition = Condition()
        memoize = cached(self._values, key=lambda key, _build: key, condition=self._condition)
        self._get = memoize(lambda _key, build: build())

    def get[Value](self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the value for `key`, calling `build` on a cache miss."""
        return cast(Value, self._get(key, build))

    def find(self, key: Hashable) -> Any | None:
        """Return the value for `key`, or None if it is not cached."""
        with self._condition:
            return self._values.get(key)

    def put(self, key: Hashable, value: object) -> None:
        """Store `value`, replacing any value of `key`."""
        with self._condition:
            self._values[key] = value
