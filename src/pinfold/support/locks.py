"""Locks and lazy imports that survive `fork`, and two parts of Python's library that are not safe as they come."""

from __future__ import annotations

import ast
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


_LOCKS: list[threading.RLock] = []
_IMPORTERS: list[int] = []
"""The threads that are inside `importing`, each as often as it has entered."""
_HELD: list[threading.RLock] = []


def fork_safe_lock() -> threading.RLock:
    """A process-wide lock that a fork waits for, so that no child inherits it held by a thread that is gone."""
    _LOCKS.append(lock := threading.RLock())
    return lock


_GATE = threading.RLock()


@contextmanager
def importing() -> Iterator[None]:
    """The place for a lazy import. A fork waits for it, since a child would wait for ever on a half-made module."""
    with _GATE:
        _IMPORTERS.append(threading.get_ident())
    try:
        yield
    finally:
        _IMPORTERS.remove(threading.get_ident())


def _before_fork() -> None:
    while True:
        held = [*_LOCKS, _GATE]
        for lock in held:
            lock.acquire()
        _HELD[:] = held
        if set(_IMPORTERS) <= {threading.get_ident()} and len(held) == len(_LOCKS) + 1:
            return
        _after_fork()
        time.sleep(0.001)


def _after_fork() -> None:
    for lock in _HELD[::-1]:
        lock.release()


def after_fork_in_child(function: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

PARSING = fork_safe_lock()


def parse_python(text: str, mode: str = "exec") -> Any:
    """`ast.parse`, giving the body. Python 3.11 raises SystemError if a finalizer lets a second thread into it."""
    with PARSING:
        return ast.parse(text, mode=mode).body  # type: ignore[attr-defined]


class cached_property(Generic[_T]):
    """A cached property with no lock. Threads that race may each compute a value, but all get the first.

    Before Python 3.12 the standard one holds a lock for the whole class, which a forked child may inherit held.
    """

    def __init__(self, function: Callable[[Any], _T]) -> None:
        self.function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self.function.__name__, self.function(instance))  # type: ignore[no-any-return]
