"""Compiles that run in the background, one after another, on a thread that starts with the first of them."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from pinfold.support.locks import after_fork_in_child, fork_safe_lock

_WORTH_A_THREAD = 0.02
"""Seconds. A caller that would wait this long does not wait behind other jobs."""


class _Queue:
    """The jobs of one process. It refers to them weakly, so that of a formula which was dropped never runs."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[weakref.ref[Job]] = SimpleQueue()
        self.is_served = False

    def add(self, job: Job) -> None:
        self.jobs.put(weakref.ref(job))
        if not self.is_served:
            with _lock:
                self.is_served = self.is_served or _start_thread(self.serve)

    def serve(self) -> None:
        while True:
            if job := self.jobs.get()():
                job.finish()
            del job


def _start_thread(target: Callable[[], None]) -> bool:
    with suppress(RuntimeError):  # No thread can be started, or the interpreter is shutting down.
        threading.Thread(target=target, name="pinfold-compile", daemon=True).start()
        return True
    return False


def _new_queue() -> None:
    global _queue
    _queue = _Queue()


_lock = fork_safe_lock()
_queue = _Queue()
after_fork_in_child(_new_queue)


class Job:
    """Work that is done once, by whichever thread gets to it first. `work` must raise no `Exception`."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._home: _Queue | None = None
        self._adopt()

    def _adopt(self) -> None:
        """Start afresh in a forked child, where the thread that had the job is gone."""
        if self._home is not _queue:
            self._running, self._finished = threading.RLock(), threading.Event()
            self._is_queued = self._is_hurried = False
            self._home = _queue

    @property
    def is_done(self) -> bool:
        return self._work is None

    def finish(self) -> None:
        """Do the work here, or wait for the thread that is doing it."""
        self._adopt()
        with self._running:
            if self._work:
                self._work()
                self._work = None
        self._finished.set()

    def start(self, patience: float = 0.0) -> None:
        """Have the work done in the background, and wait for it for up to `patience` seconds."""
        self._adopt()
        if self.is_done:
            return
        if patience >= _WORTH_A_THREAD and not self._is_hurried:
            self._is_hurried = True
            if not _start_thread(self.finish):
                return
        elif not (self._is_queued or self._is_hurried):
            self._is_queued = True
            _queue.add(self)
        if patience:
            self._finished.wait(min(patience, threading.TIMEOUT_MAX))
