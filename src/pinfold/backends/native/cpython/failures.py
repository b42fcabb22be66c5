"""How a failure in machine code reaches Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pinfold.backends.native.llvm.builder import Body, Val
from pinfold.backends.native.runtime.context import NO_MEMORY, Context, Field, Status
from pinfold.backends.native.runtime.unit import Site, Unit, routine
from pinfold.errors import Exit, LimitExceeded, as_trap
from pinfold.execution import ALLOWANCE, Budget, Execution


class Stop(NamedTuple):
    """Why machine code stopped, with what is left of its limits. With no `error`, it gave up."""

    error: BaseException | None
    row: int
    deadline: int
    fuel: int


@routine("ptr", "ptr", "ptr", attributes="cold")
def report(unit: Unit, body: Body, address: Val, failed: Val) -> None:
    """Call `failed` with the pending exception, if any, and the first words of the context."""
    kind, error, traceback = (body.alloca("ptr") for _ in range(3))
    body.external("void", "PyErr_Fetch", kind, error, traceback)
    body.external("void", "PyErr_NormalizeException", kind, error, traceback)
    with body.when(traceback.load("ptr").ne(0)):
        body.external("i32", "PyException_SetTraceback", error.load("ptr"), traceback.load("ptr"))
    given = error.load("ptr").eq(0).select(unit.object(body, None), error.load("ptr"))
    words = [Context(address)[field] for field in Field if field <= Field.RESERVE]
    result = body.external(
        "ptr", "PyObject_CallFunction", failed, unit.string(body, "O" + "L" * len(words)), given, *words, fixed=2
    )
    for each in (kind, error, traceback):
        body.external("void", "Py_DecRef", each.load("ptr"))
    body.ret(result)


def stop_of(sites: Sequence[Site], budget: Budget, error: BaseException | None, *words: int) -> Stop:
    """Make sense of what `report` passed."""
    status, site, *values, row, deadline, fuel = words
    span, fault, shown = sites[site]
    if status == Status.EXIT:
        error = Exit(values[0])
    elif status == Status.FAULT and fault:
        error = fault.trap(*values[:shown])
    elif status == Status.NO_MEMORY:
        error = LimitExceeded(NO_MEMORY)
    elif error is None and status != Status.GAVE_UP:
        outer = ALLOWANCE.get(None)
        is_own_clock = status == Status.SECONDS and outer is not None and deadline < outer[0]
        error = (budget.limits if is_own_clock else Execution(budget)).exceeded(Status(status).name.lower())
    if isinstance(error, Exception) and status != Status.SIGNAL:
        error = as_trap(error, span)
    return Stop(error, row, deadline, fuel)
