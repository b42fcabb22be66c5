"""Shares a list of jobs between the calling thread and a pool that is made on first need."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache


@cache
def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(processors() - 1, 1), "pinfold")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def together(work: Callable[[], None], threads: int, stop: Callable[[], None]) -> None:
    """Run `work` on that many threads. None of them is still running when this returns or raises."""
    helpers = []
    try:
        with suppress(RuntimeError):  # No thread can be started, or the interpreter is shutting down.
            for _ in range(threads - 1):
                helpers.append(_pool().submit(work))
        work()
    finally:
        stop()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
