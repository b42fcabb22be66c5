"""The IR types and layouts that stand for the language's types."""

from __future__ import annotations

from collections.abc import Sequence

from pinfold.frontends.rad import types
from pinfold.frontends.rad.lifetimes import Lifetimes, Parameter
from pinfold.packs.memory.layouts import Layout, Named, Slot, SlotBudget, Target, compose, plain
from pinfold.packs.memory.types import ELEMENTS, function_pointer, pointer, slice_of
from pinfold.semantics import Signature, Type
from pinfold.support.deadline import check_deadline


class Representation:
    """The map from one program's types to IR types and layouts.

    An aggregate is passed as a read-only pointer, and returned through a pointer that is passed first.
    """

    def __init__(self, lifetimes: Lifetimes, slots: SlotBudget) -> None:
        self.slots = slots
        self.lifetimes = lifetimes
        self._targets: dict[types.Type, Target] = {}
        self._layouts: dict[types.Type, Layout] = {}
        self._machine: dict[tuple[types.Type, bool], Type] = {}
        self._unfilled: list[tuple[types.Type, Named]] = []
        self._filling = False

    def target(self, type: types.Type) -> Target:
        """The named layout of a type. It is filled in afterwards, so that types may refer to one another."""
        if isinstance(type, types.Scalar):
            return ELEMENTS[type.machine]
        if type not in self._targets:
            title = (
                type.name
                if isinstance(type, types.Nominal) and type.name.isascii() and type.name.isidentifier()
                else ""
            )
            number = f"T{len(self._targets)}"
            self._targets[type] = named = Named(f"{number}.{title}" if title else number)
            self._unfilled.append((type, named))
            if not self._filling:
                self._filling = True
                try:
                    while self._unfilled:
                        check_deadline()
                        pending, name = self._unfilled.pop()
                        name.layout = self._layout(pending)
                finally:
                    self._filling = False
        return self._targets[type]

    def _layout(self, type: types.Type) -> Layout:
        check_deadline()
        if type.plain:
            return plain(type.size)
        if type not in self._layouts:
            if isinstance(type, types.Aggregate):
                parts = [
                    (member.offset, count, self._layout(member.type))
                    for member, count in type.members
                    if not member.type.plain
                ]
                self._layouts[type] = compose(type.size, parts)
            else:
                slot = self.machine(type, lasting=True)
                assert isinstance(slot, Slot)
                self._layouts[type] = compose(type.size, [(0, 1, slot)])
            self.slots.charge(self._layouts[type])
        return self._layouts[type]

    def machine(self, type: types.Type, lasting: bool) -> Type:
        """The IR type that holds a value of the type or, for an aggregate, its address."""
        if isinstance(type, types.Scalar):
            return type.machine
        key = type, lasting
        if key not in self._machine:
            if isinstance(type, types.Reference):
                make = pointer if isinstance(type, types.Pointer) else slice_of
                self._machine[key] = make(self.target(type.target), type.mutable, lasting)
            elif isinstance(type, types.Function):
                lasts = [
                    self.lifetimes.must_last(Parameter(type, position)) for position in range(len(type.parameters))
                ]
                self._machine[key] = function_pointer(self.signature(type, lasts))
            else:
                self._machine[key] = pointer(self.target(type), writable=False)
        return self._machine[key]

    def signature(self, type: types.Function, lasting: Sequence[bool]) -> Signature:
        parameters = tuple(map(self.machine, type.parameters, lasting))
        if type.result.aggregate:
            return Signature((pointer(self.target(type.result)), *parameters), ())
        return Signature(parameters, () if type.result is types.VOID else (self.machine(type.result, lasting=True),))
