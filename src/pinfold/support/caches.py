"""A bounded cache that needs no lock."""

from __future__ import annotations

from typing import TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")


def remember(cache: dict[_K, _V], key: _K, value: _V, most: int) -> _V:
    """Add an entry, forgetting the oldest if there are `most`. Threads may race, and at worst compute twice."""
    if len(cache) >= most:
        for oldest in list(cache)[:1]:
            cache.pop(oldest, None)
    cache[key] = value
    return value
