"""AIR's instructions. Code falls through to a label, and what no path reaches is ignored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pinfold.diagnostics import Span
from pinfold.semantics import Descriptor, Type


@dataclass(slots=True, eq=False)
class Local:
    type: Type
    name: str = ""


@dataclass(slots=True, eq=False)
class Label:
    name: str = ""
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Push:
    type: Type
    value: Any
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Load:
    local: Local
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Store:
    local: Local
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Drop:
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Call:
    """A call of a descriptor. It pops `count` operands, the last on top, and pushes a value if `result` is a type."""

    callee: Descriptor
    count: int
    result: Type | None
    attributes: Mapping[str, Any]
    span: Span | None = None

    @property
    def allocates(self) -> int:
        """The bytes that a back end takes from the memory limit for it, if its callable allows that attribute."""
        return self.attributes.get("allocates", 0) if "allocates" in self.callee.allowed else 0


@dataclass(slots=True, eq=False)
class Jump:
    target: Label
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Branch:
    then: Label
    otherwise: Label
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Switch:
    cases: Sequence[Any]
    targets: Sequence[Label]
    """One for each case, and the default last."""
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Return:
    span: Span | None = None


@dataclass(slots=True, eq=False)
class Unreachable:
    span: Span | None = None


Step = Push | Load | Store | Drop | Call
Ending = Jump | Branch | Switch | Return | Unreachable
Instruction = Label | Step | Ending
