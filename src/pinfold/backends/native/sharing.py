"""One bare thread that takes a share of a job too short for Python's threads, which take about 100 µs to join in.

A job is a function and its argument, which both threads run until no work is left. The caller offers it in a slot,
and takes the offer back if the helper has not woken by the time it is done, so a busy machine costs it only the signal.
"""

from __future__ import annotations

import ctypes
import os

from pinfold.backends.native.text import Body, Val
from pinfold.backends.native.unit import Unit, process_words, routine

_STATE = "helper thread"
_SLOT, _STARTED, _SEMAPHORE = 0, 8, 16
_TAKEN = 1


def _forget_the_thread() -> None:
    ctypes.memset(process_words(_STATE), 0, ctypes.sizeof(process_words(_STATE)))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_thread)


def _exchanged(address: Val, expected: Val | int, new: Val | int) -> Val:
    body = address.body
    pair = body.value("{i64, i1}", f"cmpxchg {address}, {body.word(expected)}, {body.word(new)} acq_rel acquire")
    return body.field(pair, 1, "i1")


def _read(address: Val) -> Val:
    return address.body.value("i64", f"load atomic i64, {address} acquire, align 8")


def _write_helper(unit: Unit) -> None:
    body = unit.function("helper", "ptr", ["ptr"], "internal")
    (state,) = body.parameters
    body.place("wait")
    body.external("i32", "sem_wait", state + _SEMAPHORE)
    offer = _read(state + _SLOT)
    with body.when(offer > _TAKEN), body.when(_exchanged(state + _SLOT, offer, _TAKEN)):
        job = offer.cast("inttoptr", "ptr")
        body.call("void", job.load("ptr"), (job + 8).load("ptr"))
        _exchanged(state + _SLOT, _TAKEN, 0)
        _exchanged(job + 16, 0, 1)
    body.jump("wait")


@routine("void", "ptr", "ptr")
def run_shared(unit: Unit, body: Body, function: Val, argument: Val) -> None:
    _write_helper(unit)
    state, job, null = unit.shared(body, _STATE), body.reserve("[3 x i64]"), body.constant("ptr", 0)
    with body.when(_exchanged(state + _STARTED, 0, 1)):
        body.external("i32", "sem_init", state + _SEMAPHORE, body.constant("i32", 0), body.constant("i32", 0))
        with body.when(body.external("i32", "pthread_create", job, null, Val(body, "ptr", "@helper"), state).eq(0)):
            _exchanged(state + _STARTED, 1, 2)
    for index, word in enumerate((function, argument, null)):
        (job + 8 * index).store(word)
    offer = job.cast("ptrtoint", "i64")
    body.leave_if(_read(state + _STARTED).ne(2), "alone")
    body.leave_if(~_exchanged(state + _SLOT, 0, offer), "alone")
    body.external("i32", "sem_post", state + _SEMAPHORE)
    body.call("void", function, argument)
    with body.when(~_exchanged(state + _SLOT, offer, 0)):
        body.place("finishing")
        with body.when(_read(job + 16).eq(0)):
            body.external("i32", "sched_yield")
            body.jump("finishing")
    body.give()
    body.place("alone")
    body.call("void", function, argument)
    body.give()
