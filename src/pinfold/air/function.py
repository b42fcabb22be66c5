"""A function in AIR."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from pinfold.air.flow import blocks_of
from pinfold.air.ir import Call, Instruction, Label, Load, Local, Store
from pinfold.diagnostics import Span
from pinfold.semantics import Signature, Type
from pinfold.support.pacing import paced


@dataclass(slots=True, eq=False)
class Function:
    """A flat list of instructions over typed locals, the first of which are the parameters."""

    name: str
    parameters: list[Local]
    results: tuple[Type, ...]
    code: list[Instruction]
    span: Span | None = None
    signature: Signature = field(init=False)

    def __post_init__(self) -> None:
        self.signature = Signature(tuple([local.type for local in self.parameters]), self.results)

    def size(self) -> int:
        """The number of instructions that would remain in SSA, so that it is comparable to the size there."""
        return sum(type(instruction) not in (Load, Store, Label) for instruction in paced(self.code))

    def calls(self) -> Iterator[Call]:
        """The calls that a path reaches. No other is verified."""
        return (step for block in blocks_of(self.code) for step in block.steps if type(step) is Call)
