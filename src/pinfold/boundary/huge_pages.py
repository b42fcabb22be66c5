"""Keeps Linux from faulting in transparent huge pages during a call that has too little time for them.

The first touch of one clears 2 MiB, which can take milliseconds, and `numpy.zeros` asks for them. No count of steps
could allow for that without slowing every access. Pages that are already there stay as they are.

The switch is the process's, because it can be put back exactly. `madvise` would split the host's mapping, and its
earlier advice cannot be read.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import weakref
from functools import cache, partial
from time import monotonic_ns
from typing import Any

from pinfold.execution import ALLOWANCE
from pinfold.support.locks import after_fork_in_child

SET_THP_DISABLE, GET_THP_DISABLE = 41, 42
FEW_BYTES = 4 << 20
"""Buffers up to this size hold too few huge pages to matter."""
_NANOSECONDS_PER_BYTE = 2
"""The most that a fresh huge page takes, as where a hypervisor has to fault it in too."""


class Hold:
    """What all the calls that need small pages share. Dropping the last reference to it restores the setting."""


_lock = threading.RLock()
_current: weakref.ref[Hold] | None = None


@cache
def _prctl() -> Any:
    """The C function, which keeps the GIL. It ignores a last argument, so that it can be a weak reference's callback.

    The setting is then restored with no Python code, which Ctrl-C or another thread could interrupt.
    """
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, *[ctypes.c_ulong] * 4, ctypes.py_object)
    return prototype(("prctl", ctypes.PyDLL(None)))


def most_bytes(nanoseconds: int) -> int:
    """The size of buffers whose huge pages could not add more than a half to that time."""
    return max(nanoseconds // 2 // _NANOSECONDS_PER_BYTE, FEW_BYTES)


def hold_small_pages(nanoseconds: int, size: int) -> Hold | None:
    """What a call with that time limit and that size of buffers must keep until it ends, if anything."""
    global _current
    if size <= FEW_BYTES or sys.platform != "linux":
        return None
    if outer := ALLOWANCE.get(None):
        nanoseconds = min(nanoseconds, outer[0] - monotonic_ns())
    if size <= most_bytes(nanoseconds):
        return None
    prctl = _prctl()
    with _lock:
        hold = _current() if _current else None
        if hold is None and (before := prctl(GET_THP_DISABLE, 0, 0, 0, 0, None)) >= 0:
            hold = Hold()
            _current = weakref.ref(hold, partial(prctl, SET_THP_DISABLE, before & 1, before & ~1, 0, 0))
            prctl(SET_THP_DISABLE, 1, 0, 0, 0, None)
        return hold


def _release_in_child() -> None:
    global _current, _lock
    if _current and _current():
        _current.__callback__(_current)
    _current, _lock = None, threading.RLock()


after_fork_in_child(_release_in_child)
