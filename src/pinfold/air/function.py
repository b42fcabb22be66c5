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

    _reached: tuple[list[Instruction], int, list[Call]] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.signature = Signature(tuple([local.type for local in self.parameters]), self.results)

    def size(self) -> int:
        """The number of instructions that would remain in SSA, so that it is comparable to the size there."""
        return sum(type(instruction) not in (Load, Store, Label) for instruction in paced(self.code))

    def calls(self) -> Iterator[Call]:
        """The calls that a path reaches. No other is verified."""
        code, known = self.code, self._reached
        if known is None or known[0] is not code or known[1] != len(code):
            calls = [step for block in blocks_of(code) for step in block.steps if type(step) is Call]
            known = self._reached = code, len(code), calls
        return iter(known[2])
