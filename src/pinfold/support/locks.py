"""Locks that survive `fork`, and the two pieces of Python's library that are not safe as they come."""

from __future__ import annotations

import ast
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


PARSING = fork_safe_lock()


def parse_python(text: str, mode: str = "exec") -> Any:
    """`ast.parse`, giving the body. Python 3.11 raises SystemError if a finalizer lets a second thread into it."""
    with PARSING:
        return ast.parse(text, mode=mode).body  # type: ignore[attr-defined]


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
