"""The pool of threads that share a kernel's rows.

Its threads are Python's, so they can take the GIL for a slow path, but they wait and are woken in machine code, which
takes a few microseconds. A caller offers tickets to its job, and takes back those that are left when it runs out of
work, so a busy machine costs it only the signal. The pool serves one caller at a time; any other works alone.
"""

from __future__ import annotations

import ctypes
import threading
from contextlib import suppress

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime import os
from pinfold.backends.native.runtime.unit import Unit, process_words, routine
from pinfold.support.locks import after_fork_in_child, fork_safe_lock

_STATE = "pool"
_THREADS, _FUNCTION, _JOB, _TICKETS, _SEMAPHORE = range(5)
"""THREADS counts the caller too, and is 0 until the pool starts. TICKETS has the threads at work in its low half."""
_TICKET = 1 << 32
_MOST_YIELDS = 2000
_SIGNAL_NAPS = 127
"""A caller that waits for the others looks for Ctrl-C after this many naps."""
_lock = fork_safe_lock()


def _start() -> None:
    with _lock:
        state = process_words(_STATE)
        if state[_THREADS]:
            return
        os.reset_semaphore(ctypes.addressof(state) + 8 * _SEMAPHORE)
        started = 0
        with suppress(RuntimeError):  # No thread can be started, or the interpreter is shutting down.
            for _ in range(os.processors() - 1):
                threading.Thread(
                    target=ctypes.PYFUNCTYPE(None)(serve.address), name="pinfold-rows", daemon=True
                ).start()
                started += 1
        state[_THREADS] = started + 1


def _forget_threads() -> None:
    state = process_words(_STATE)
    ctypes.memset(state, 0, ctypes.sizeof(state))


after_fork_in_child(_forget_threads)


@routine("void")
def serve(unit: Unit, body: Body) -> None:
    """The life of a thread of the pool."""
    state, thread = Record(unit.shared(body, _STATE)), body.external("ptr", "PyEval_SaveThread")
    body.place("wait")
    os.wait(state.place(_SEMAPHORE))
    body.place("claim")
    tickets = state.place(_TICKETS).load_atomic()
    body.leave_if(tickets < _TICKET, "wait", "")
    body.leave_if(~state.place(_TICKETS).compare_exchange(tickets, tickets - _TICKET + 1), "claim")
    body.call("void", state.pointer(_FUNCTION), state.pointer(_JOB), thread)
    state.place(_TICKETS).atomic("sub", 1)
    body.jump("wait")


@routine("i64")
def thread_count(unit: Unit, body: Body) -> None:
    """How many threads a job can have, once the pool is started. 0 means that an exception is set. It needs the GIL."""
    unit.routines[serve] = None
    threads = Record(unit.shared(body, _STATE)).place(_THREADS)
    with body.when(threads.load_atomic().eq(0), RARELY):
        outcome = body.external("ptr", "PyObject_CallNoArgs", unit.object(body, _start))
        with body.when(outcome.eq(0)):
            body.ret(0)
        body.external("void", "Py_DecRef", outcome)
    body.ret(threads.load_atomic())


@routine("i1", "ptr", "ptr", "ptr", "i64")
def run_shared(unit: Unit, body: Body, function: Val, job: Val, cancel: Val, helpers: Val) -> None:
    """Release the GIL, and call `function(job, thread state)` here and on up to `helpers` more threads.

    False means that a signal's handler raised while this thread waited for the others. It then set the word `cancel`.
    """
    state, thread = Record(unit.shared(body, _STATE)), body.external("ptr", "PyEval_SaveThread")
    has_pool, is_well = Variable(body.constant("i1", False)), Variable(body.constant("i1", True))
    with body.when(helpers > 0), body.when(state.place(_JOB).compare_exchange(0, job.cast("ptrtoint", "i64"))):
        has_pool.set(True)
        state[_FUNCTION] = function
        state.place(_TICKETS).atomic("add", helpers * _TICKET)
        with body.count(0, helpers):
            os.wake(state.place(_SEMAPHORE))
    body.call("void", function, job, thread)
    with body.when(has_pool.get()):
        state.place(_TICKETS).atomic("and", _TICKET - 1)
        waits = Variable(body.word(0))
        body.place("finishing")
        with body.when(state.place(_TICKETS).load_atomic().ne(0)):
            os.pause(body, waits.get() < _MOST_YIELDS)
            waits.set(waits.get() + 1)
            with body.when(is_well.get() & (waits.get() > _MOST_YIELDS) & (waits.get() & _SIGNAL_NAPS).eq(0), RARELY):
                body.external("void", "PyEval_RestoreThread", thread)
                with body.when(body.external("i32", "PyErr_CheckSignals").ne(0)):
                    is_well.set(False)
                    cancel.atomic("xchg", 1)
                body.external("ptr", "PyEval_SaveThread")
            body.jump("finishing")
        state.place(_JOB).atomic("xchg", 0)
    body.external("void", "PyEval_RestoreThread", thread)
    body.ret(is_well.get())
