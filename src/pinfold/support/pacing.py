"""Helpers that keep a walk over a large module within the compile's deadline."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from pinfold.support.deadline import check_deadline
from pinfold.support.locks import after_fork_in_child

_T = TypeVar("_T")
_FEW_ITEMS = 32
_LARGE_MODULE = 5_000
"""Instructions."""

_pauses: set[object] = set()
"""A token for each call that has turned the cycle collector off and has yet to turn it on."""


def paced(items: Iterable[_T]) -> Iterable[_T]:
    """The items, with a check of the deadline before each, or just one check if they are known to be few."""
    check_deadline()
    return items if length_hint(items, _FEW_ITEMS + 1) <= _FEW_ITEMS else _checking_each(items)


def _checking_each(items: Iterable[_T]) -> Iterator[_T]:
    for item in items:
        check_deadline()
        yield item


def without_collector(size: int, work: Callable[[], _T]) -> _T:
    """Do `work` on a module of `size` instructions, with the cycle collector off if the module is large.

    Little dies while IR is built, so full collections find nothing, and no deadline can interrupt one.
    """
    return work() if size < _LARGE_MODULE else uncollected(work)


def uncollected(work: Callable[[], _T]) -> _T:
    """Do `work` with the cycle collector off."""
    if not gc.isenabled():
        return work()
    token = object()
    try:
        _pauses.add(token)
        gc.disable()
        return work()
    finally:
        gc.enable()
        _pauses.discard(token)


def _resume_in_child() -> None:
    """Turn the collector on after a fork, since the thread that would have done so is gone."""
    if _pauses:
        _pauses.clear()
        gc.enable()


after_fork_in_child(_resume_in_child)
