"""AIR's instructions. Code falls through to a label, and what no path reaches is ignored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pinfold.diagnostics import Span
from pinfold.semantics import Descriptor, Signature, Type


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
    """Pops `count` operands, the last on top, and pushes a value if `result` is a type."""

    callee: Descriptor
    count: int
    result: Type | None
    attributes: Mapping[str, Any]
    span: Span | None = None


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


@dataclass(slots=True, eq=False)
class Function:
    name: str
    parameters: list[Local]
    results: tuple[Type, ...]
    code: list[Instruction]
    span: Span | None = None
    signature: Signature = field(init=False)

    def __post_init__(self) -> None:
        self.signature = Signature(tuple([local.type for local in self.parameters]), self.results)

    def size(self) -> int:
        """Comparable to the size of the same function in SSA."""
        return sum(type(instruction) not in (Load, Store, Label) for instruction in self.code)

    def calls(self) -> Iterator[Call]:
        """Only those that a path reaches: no other is verified."""
        from pinfold.air.flow import blocks_of

        return (step for block in blocks_of(self) for step in block.steps if type(step) is Call)
