"""The deadline of the compile that this thread is working on."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic, perf_counter

from pinfold.errors import CompileError

CODE = "limit.compile_seconds"
_CURRENT: ContextVar[tuple[float, float]] = ContextVar("pinfold compile deadline", default=(math.inf, math.inf))
"""When the compile must end, and the limit that this follows from."""


class _TimeSpent(threading.local):
    seconds = 0.0


TIME_SPENT = _TimeSpent()
"""How long this thread has been compiling, in all."""


@contextmanager
def compiling(seconds: float | None, start: float | None = None) -> Iterator[None]:
    """Give the work inside that long from `start`, or from now, but no more than is left to a compile around it."""
    limit = math.inf if seconds is None else seconds
    began, before = perf_counter(), TIME_SPENT.seconds
    token = _CURRENT.set(min(_CURRENT.get(), ((monotonic() if start is None else start) + limit, limit)))
    try:
        yield
    except MemoryError:
        raise CompileError.single("limit.memory", "the process ran out of memory while compiling") from None
    finally:
        _CURRENT.reset(token)
        TIME_SPENT.seconds = before + (perf_counter() - began)


def seconds_left() -> float:
    return _CURRENT.get()[0] - monotonic()


def overrun() -> CompileError:
    return CompileError.single(CODE, f"compiling passed the limit of compile_seconds={_CURRENT.get()[1]:g}")


def check_deadline() -> None:
    """Raise `CompileError` if the time is up. Every loop whose length a text decides calls this."""
    if monotonic() > _CURRENT.get()[0]:
        raise overrun()
