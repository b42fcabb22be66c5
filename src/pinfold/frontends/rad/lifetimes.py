"""Infers which references must be lasting, and which locals must move to the call's arena.

A reference must last if it is stored in memory, returned, or passed where a lasting one is wanted. That need flows back
to whatever the reference came from: other variables, parameters, and at last the storage of a local. A local also moves
if its address reaches a variable declared outside its loop, because each round of the loop must get a new one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, assert_never

from pinfold.frontends.rad import core, types
from pinfold.support.deadline import check_deadline

_LASTING = -1


class Storage(NamedTuple):
    """The memory of a variable, as a node of the flow graph."""

    variable: core.Variable


class Parameter(NamedTuple):
    """A parameter of every function whose address has this type, as a node of the flow graph."""

    type: types.Function
    position: int


class Lifetimes:
    """The result of escape analysis: for each node, the outermost loop level that it must outlive."""

    def __init__(self, levels: dict[Hashable, int]) -> None:
        self._levels = levels

    def must_last(self, holder: core.Variable | Parameter) -> bool:
        return self._levels.get(holder) == _LASTING

    def escapes(self, variable: core.Variable) -> bool:
        return self._levels.get(Storage(variable), variable.loops) < variable.loops


def infer_lifetimes(program: core.Program) -> Lifetimes:
    """Run escape analysis: build the flow graph, and spread each need along it, the longest-lived first."""
    flows = _Flows()
    for function in program.functions:
        check_deadline()
        for parameter in function.parameters:
            if parameter.in_memory and not parameter.type.aggregate:
                flows.stored.append(parameter)
        flows.statements(function.body)
    levels: dict[Hashable, int] = {}
    starts = [(_LASTING, node) for node in flows.stored] + sorted(
        ((each.loops, each) for each in flows.assigned), key=lambda pair: pair[0]
    )
    for level, start in starts:
        pending = [start]
        while pending:
            check_deadline()
            node = pending.pop()
            if node not in levels:
                levels[node] = level
                pending += flows.assigned.get(node, ())  # type: ignore[call-overload]
                pending += flows.passed.get(node, ()) if level == _LASTING else ()
    return Lifetimes(levels)


class _Flows:
    """The flow graph of a program's references: which are stored, assigned to each variable, or passed."""

    def __init__(self) -> None:
        self.stored: list[Hashable] = []
        self.composed: set[core.Compose] = set()
        self.addressed: set[core.Function] = set()
        self.assigned: dict[core.Variable, list[Hashable]] = defaultdict(list)
        self.passed: dict[Hashable, list[Hashable]] = defaultdict(list)

    def put(self, place: core.Variable | core.Expression, value: core.Expression) -> None:
        """Record that a value is written to a variable or a place."""
        origins = self.origins(value)
        if isinstance(place, core.Expression):
            self.storage(place)
        holder = place.holder if isinstance(place, core.Named) else place
        if isinstance(holder, core.Variable) and not holder.in_memory:
            if origins:
                self.assigned[holder] += origins
        else:
            self.stored += origins

    def statements(self, statements: list[core.Statement]) -> None:
        for statement in statements:
            check_deadline()
            match statement:
                case core.Let():
                    self.put(statement.variable, statement.value)
                case core.Assign():
                    self.put(statement.place, statement.value)
                case core.Expression():
                    self.origins(statement)
                case core.If():
                    for test, body in statement.arms:
                        self.origins(test)
                        self.statements(body)
                    self.statements(statement.otherwise)
                case core.Return(value=value):
                    self.stored += self.origins(value) if value else ()
                case core.Loop(test=test):
                    self.statements([*([test] if test else []), *statement.body, *statement.step])
                case core.Switch():
                    self.origins(statement.selector)
                    for _, body in statement.arms:
                        self.statements(body)
                    self.statements(statement.otherwise or [])
                case core.Jump() | core.Trap():
                    pass
                case _:
                    assert_never(statement)

    def storage(self, place: core.Expression) -> list[Hashable]:
        """What a place's memory depends on."""
        if isinstance(place, core.Named):
            return [Storage(place.holder)] if isinstance(place.holder, core.Variable) else []
        if isinstance(place, core.Pointee):
            return self.origins(place.pointer)
        if isinstance(place, core.Element):
            self.origins(place.index)
        if isinstance(place, core.Member | core.Element):
            return self.storage(place.base) if place.base.type.aggregate else self.origins(place.base)
        return self.origins(place)

    def origins(self, value: core.Expression) -> list[Hashable]:
        """What a reference depends on. One that comes from memory, a call or `@alloc` already lasts."""
        check_deadline()
        match value:
            case core.Named(holder=holder):
                held = (
                    isinstance(value.type, types.Reference)
                    and isinstance(holder, core.Variable)
                    and not holder.in_memory
                )
                return [holder] if held else []
            case core.Value(value=core.Function() as function) if function not in self.addressed:
                self.addressed.add(function)
                for position, parameter in enumerate(function.parameters):
                    self.passed[parameter].append(Parameter(function.type, position))
                    self.passed[Parameter(function.type, position)].append(parameter)
            case core.Value():
                pass
            case core.Chain():
                self.origins(value.first)
                for step in value.steps:
                    for operand in step.operands:
                        self.origins(operand)
            case core.Pointee() | core.Member() | core.Element():
                self.storage(value)
            case core.Address():
                return self.storage(value.place)
            case core.After():
                self.statements(value.statements)
                return self.origins(value.result)
            case core.Call():
                self.call(value)
            case core.Subslice():
                self.statements([value.start, *([value.end] if value.end else [])])
                return self.origins(value.base)
            case core.Choice():
                self.origins(value.test)
                return self.origins(value.then) + self.origins(value.otherwise)
            case core.Compose() if value not in self.composed:  # All uses of a constant share one.
                self.composed.add(value)
                self.stored += [origin for _, part in value.parts for origin in self.origins(part)]
            case core.Repeat():
                self.stored += self.origins(value.item)
            case core.Logical():
                self.statements(list(value.operands))
            case core.IsSet():
                self.origins(value.optional)
            case core.Allocate(count=count) if count:
                self.origins(count)
        return []

    def call(self, call: core.Call) -> None:
        callee, type = call.callee, call.callee.type
        assert isinstance(type, types.Function)
        function = callee.value if isinstance(callee, core.Value) else None
        if function is None:
            self.origins(callee)
        for position, argument in enumerate(call.arguments):
            if origins := self.origins(argument):
                self.passed[function.parameters[position] if function else Parameter(type, position)] += origins
