"""Keeps Linux from faulting in transparent huge pages during a call that has too little time for them.

The first touch of one clears 2 MiB, which can take milliseconds, and `numpy.zeros` asks for them. No count of steps
could allow for that without slowing every access. Pages that are already there stay as they are.

The switch is the process's, because it can be put back exactly. `madvise` would split the host's mapping, and its
earlier advice cannot be read. The switch does not reach a huge page that has only been read: Linux has mapped its
shared page of zeros there, and clears a new one at the first write. Those mappings are split before the call.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from time import monotonic_ns
from typing import Any

from pinfold.execution import ALLOWANCE, Budget, Execution
from pinfold.support.locks import after_fork_in_child

SET_THP_DISABLE, GET_THP_DISABLE = 41, 42
FEW_BYTES = 4 << 20
"""Buffers up to this size hold too few huge pages to matter."""
_NANOSECONDS_PER_BYTE = 2
"""The most that a fresh huge page takes, as where a hypervisor has to fault it in too."""
_HUGE_BYTES = mmap.PAGESIZE**2 // 8
PAGEMAP, PAGEMAP_SCAN, HUGE_ZEROS = "/proc/self/pagemap", 0xC0606610, 0x60
"""Linux's file of pages, the request that searches it, and the categories `PAGE_IS_HUGE` and `PAGE_IS_PFNZERO`."""
_SCAN_FIELDS = "size flags start end walk_end vec vec_len max_pages inverted mask any_of returned"


class Scan(ctypes.Structure):
    """Linux's `pm_scan_arg`."""

    _fields_ = tuple((name, ctypes.c_uint64) for name in _SCAN_FIELDS.split())


class Hold:
    """What all the calls that need small pages share. Dropping the last reference to it restores the setting."""


_lock = threading.RLock()
_current: weakref.ref[Hold] | None = None


@cache
def _c_library() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


@cache
def _prctl() -> Any:
    """The C function, which keeps the GIL. It ignores a last argument, so that it can be a weak reference's callback.

    The setting is then restored with no Python code, which Ctrl-C or another thread could interrupt.
    """
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int, *[ctypes.c_ulong] * 4, ctypes.py_object)
    return prototype(("prctl", _c_library()))


def most_bytes(nanoseconds: int) -> int:
    """The size of buffers whose huge pages could not add more than a half to that time."""
    return max(nanoseconds // 2 // _NANOSECONDS_PER_BYTE, FEW_BYTES)


def hold_for_views(budget: Budget, views: Sequence[tuple[memoryview, bool]]) -> Hold | None:
    """`hold_small_pages` for views of bytes, each with whether the call may write to it."""
    size = sum([len(view) for view, _ in views])
    if size <= FEW_BYTES:
        return None
    written = [view for view, is_writable in views if is_writable and view]
    ranges = [(ctypes.addressof(ctypes.c_char.from_buffer(view)), len(view)) for view in written]
    return hold_small_pages(budget, size, ranges)


def hold_small_pages(budget: Budget, size: int, writable: Sequence[tuple[int, int]]) -> Hold | None:
    """What a call with buffers of that size must keep until it ends, if anything.

    `writable` has the address and the size of each buffer that it may write.
    """
    if size <= FEW_BYTES or sys.platform != "linux":
        return None
    now, outer = monotonic_ns(), ALLOWANCE.get(None)
    nanoseconds = min(budget.nanoseconds, outer.deadline - now) if outer else budget.nanoseconds
    if size <= most_bytes(nanoseconds):
        return None
    with suppress(OSError):  # A Linux that cannot scan is older than those that clear a huge page on such a write.
        for page in _huge_zeros(writable):
            _split(page)
            if monotonic_ns() > now + nanoseconds // 3:  # Machine code has yet to start its clock.
                raise Execution(budget).exceeded("seconds")
    return _hold()


def _huge_zeros(ranges: Sequence[tuple[int, int]]) -> Iterator[int]:
    """The address of each huge page, wholly inside one of the ranges, that is the shared page of zeros."""
    import fcntl

    for address, size in ranges:
        start, end = (address + _HUGE_BYTES - 1) & -_HUGE_BYTES, (address + size) & -_HUGE_BYTES
        while start < end:
            found = (ctypes.c_uint64 * 3)()
            scan = Scan(ctypes.sizeof(Scan), 0, start, end, vec=ctypes.addressof(found), vec_len=1, mask=HUGE_ZEROS)
            pagemap = os.open(PAGEMAP, os.O_RDONLY)
            try:
                fcntl.ioctl(pagemap, PAGEMAP_SCAN, scan)
            finally:
                os.close(pagemap)
            yield from range(found[0], found[1], _HUGE_BYTES)
            start = found[1] or end


def _split(page: int) -> None:
    """Map a huge page as small ones, by giving part of it other advice for a moment. That advice is only for files."""
    for advice in (mmap.MADV_RANDOM, mmap.MADV_NORMAL):
        _c_library().madvise(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), advice)


def _hold() -> Hold | None:
    global _current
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
