"""How a failure in machine code reaches Python."""

from __future__ import annotations

from collections.abc import Sequence

from pinfold.backends.native.llvm.builder import Body, Val
from pinfold.backends.native.runtime import loans
from pinfold.backends.native.runtime.context import NO_MEMORY, Context, Field, Status
from pinfold.backends.native.runtime.unit import Site, Unit, routine
from pinfold.boundary.unboxed import GAVE_UP, Stop, reason_for
from pinfold.diagnostics import Diagnostic
from pinfold.errors import Exit, LimitExceeded, as_trap
from pinfold.execution import ALLOWANCE, Budget, Execution

_GIVING_UP: dict[int, str] = {
    Status.MEMORY: "machine code frees little while it runs, and its memory is full",
    Status.NO_MEMORY: NO_MEMORY,
    Status.STACK: "the stack is full",
}


@routine("ptr", attributes="cold")
def take_exception(unit: Unit, body: Body) -> None:
    """A new reference to the pending exception, which is then cleared, or to None."""
    kind, error, traceback = (body.alloca("ptr") for _ in range(3))
    body.external("void", "PyErr_Fetch", kind, error, traceback)
    body.external("void", "PyErr_NormalizeException", kind, error, traceback)
    with body.when(traceback.load("ptr").ne(0)):
        body.external("i32", "PyException_SetTraceback", error.load("ptr"), traceback.load("ptr"))
    for each in (kind, traceback):
        body.external("void", "Py_DecRef", each.load("ptr"))
    with body.when(error.load("ptr").eq(0)):
        body.ret(body.external("ptr", "Py_NewRef", unit.object(body, None)))
    body.ret(error.load("ptr"))


@routine("ptr", "ptr", "ptr", attributes="cold")
def report(unit: Unit, body: Body, address: Val, failed: Val) -> None:
    """Call `failed` with the pending exception, if any, and the first words of the context."""
    error = take_exception(unit, body)
    loans.end_loan(unit, body, address)
    words = [Context(address)[field] for field in Field if field <= Field.RESERVE]
    format = unit.string(body, "N" + "L" * len(words))
    body.ret(body.external("ptr", "PyObject_CallFunction", failed, format, error, *words, fixed=2))


def stop_of(
    sites: Sequence[Site], budget: Budget, error: BaseException | None, *words: int, speculates: bool = False
) -> Stop:
    """Make sense of what `report` passed. Code that `speculates` also gives up when its memory or its stack is full."""
    status, site, *values, row, deadline, fuel = words
    span, fault, shown = sites[site]
    if speculates and status in _GIVING_UP:
        return Stop(None, row, deadline, fuel, Diagnostic(GAVE_UP, _GIVING_UP[status], span))
    if speculates and (status == Status.GAVE_UP or (status == Status.PYTHON and isinstance(error, Exception))):
        return Stop(None, row, deadline, fuel, reason_for(span, fault))
    if status == Status.EXIT:
        error = Exit(values[0])
    elif status == Status.FAULT and fault:
        error = fault.trap(*values[:shown])
    elif status == Status.NO_MEMORY:
        error = LimitExceeded(NO_MEMORY)
    elif error is None and status != Status.GAVE_UP:
        outer = ALLOWANCE.get(None)
        is_own_clock = status == Status.SECONDS and outer is not None and deadline < outer.deadline
        error = (budget.limits if is_own_clock else Execution(budget)).exceeded(Status(status).name.lower())
    if isinstance(error, Exception) and status != Status.SIGNAL:
        error = as_trap(error, span)
    return Stop(error, row, deadline, fuel)
