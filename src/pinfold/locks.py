"""Locks that survive `fork`, and a cached property that needs none."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


def fork_safe_lock() -> threading.RLock:
    """A process-wide lock that a fork waits for, so that no child inherits it held by a thread that is gone."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


class cached_property(Generic[_T]):
    """Before Python 3.12 the standard one holds a lock for the whole class, which a forked child may inherit held.

    Threads that race may each compute a value, but all get the first.
    """

    def __init__(self, function: Callable[[Any], _T]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self.function.__name__, self.function(instance))  # type: ignore[no-any-return]
