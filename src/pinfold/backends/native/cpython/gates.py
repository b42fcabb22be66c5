"""Gates: builtins that take a brief call straight to an unboxed entry, with no Python between."""

from __future__ import annotations

from pinfold.backends.native.cpython import builtins, guards, marshal
from pinfold.backends.native.cpython.guards import FAILED, References
from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime.unit import Unit
from pinfold.boundary.entries import Entry, Gate
from pinfold.boundary.unboxed import MISFIT, Stop

_SHUT = "shut"


def write_gate(unit: Unit, symbol: str, entry: Entry, gate: Gate) -> None:
    body, count = unit.function(symbol, "ptr", builtins.PARAMETERS), len(entry.parameters)
    null, slots = body.constant("ptr", 0), count + len(entry.without) + 3
    owned, result = References(body.alloca(f"[{slots} x i64]")), Variable(null)
    body.zero(owned.slots.address, 8 * slots)
    unit.kept.append(gate.passes)
    passes = Record(body.constant("ptr", gate.passes.buffer_info()[0]))
    body.leave_if(passes[0] < 1, _SHUT)
    values = Record(body.alloca(f"[{count} x i64]"))
    given = guards.positional(body, count) if entry.fields is None else guards.fields(unit, body, entry, owned)
    for at, value in enumerate(given):
        values[at] = value
    passes[0] = passes[0] - 1
    run = owned.hold(body.external("ptr", "PyList_GetItem", unit.object(body, gate.run), 0))
    body.leave_if(run.eq(0), FAILED)
    outcome = owned.own(body.external("ptr", "PyObject_Vectorcall", run, values.address, count, null))
    body.leave_if(outcome.eq(0), FAILED)
    body.leave_if(outcome.eq(unit.object(body, MISFIT)), _SHUT)
    with body.when(guards.is_exactly(unit, outcome, Stop), RARELY):
        resume = owned.own(body.external("ptr", "PyObject_CallOneArg", unit.object(body, gate.resumer), outcome))
        body.leave_if(resume.eq(0), FAILED)
        result.set(builtins.hand_on(body, resume))
        body.jump(FAILED)
    result.set(marshal.collect(unit, body, _results(body, outcome, len(entry.labels or ())), entry.labels))
    for label, function in ((guards.MISFIT, entry.otherwise), (_SHUT, gate.call)):
        body.jump(FAILED)
        body.place(label)
        result.set(builtins.hand_on(body, unit.object(body, function)))
    body.place(FAILED)
    owned.release()
    body.ret(result.get())


def _results(body: Body, outcome: Val, count: int) -> list[Val]:
    """New references to each result. Several come as one sequence."""
    if count < 2:
        return [body.external("ptr", "Py_NewRef", outcome)]
    return [body.external("ptr", "PySequence_GetItem", outcome, at) for at in range(count)]
