"""A trashcan, as CPython calls it: frees a long chain of objects in a loop, where freeing would otherwise recurse.

Python 3.13 lets deallocation recurse 10,000 levels in C, which overruns a small stack. Other versions stop in time, and
there this module does nothing. `frees_flatly` is for pinfold's own classes, and `fit_trashcan` for what code builds.
"""

from __future__ import annotations

import ctypes
import gc
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_thread = threading.local()
_RECURSES = sys.version_info[:2] == (3, 13)
_BYTES_PER_LEVEL = 256
"""The C stack that freeing takes for each level that CPython counts. A chain of generators takes most, about 200."""


def frees_flatly(*links: str) -> Callable[[_Class], _Class]:
    """A class decorator. An instance that is dying gives up the attributes `links`, which lead on along the chain.

    It does not suit an interned object, which another thread may fetch while it dies.
    """

    def release(instance: object, state: Any = _thread) -> None:
        waiting = getattr(state, "waiting", None)
        is_outermost = waiting is None
        if waiting is None:
            waiting = state.waiting = []
        for link in links:
            waiting.append(getattr(instance, link, None))
            object.__setattr__(instance, link, None)
        if is_outermost:
            try:
                while waiting:
                    waiting.pop()
            finally:
                state.waiting = None

    def decorate(cls: _Class) -> _Class:
        if _RECURSES:
            cls.__del__ = release  # type: ignore[attr-defined]
        return cls

    return decorate


class _ThreadState(ctypes.Structure):
    """The start of Python 3.13's `PyThreadState`, whose last field here is compiled into every extension's trashcan."""

    _fields_ = (
        ("pointers", ctypes.c_void_p * 4),
        ("flags", ctypes.c_int * 3),
        ("py_recursion_remaining", ctypes.c_int),
        ("py_recursion_limit", ctypes.c_int),
        ("c_recursion_remaining", ctypes.c_int),
    )


def fit_trashcan() -> None:
    """Make CPython's own trashcan start before the stack ends, on this thread and on any that collects cycles.

    It lowers a small thread's count of the C levels that are left to what its stack holds, for as long as it lives.
    """
    if _RECURSES and sys.platform == "linux" and not hasattr(_thread, "is_fitted"):
        _thread.is_fitted = True
        if _before_collecting not in gc.callbacks:
            gc.callbacks.append(_before_collecting)
        state = _ThreadState.from_address(ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))())
        if state.py_recursion_limit == sys.getrecursionlimit() and (size := _stack_size()):
            state.c_recursion_remaining = min(state.c_recursion_remaining, size // _BYTES_PER_LEVEL)


def _before_collecting(phase: str, info: object) -> None:
    fit_trashcan()


def _stack_size() -> int:
    """The bytes of this thread's stack, or 0 if the C library does not say."""
    libc, attributes, size = ctypes.CDLL(None), (ctypes.c_long * 16)(), ctypes.c_size_t()
    if libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes) == 0:
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return size.value
