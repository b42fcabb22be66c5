"""SSA with block arguments. Nodes are mutable and compare by identity, because passes rewrite them in place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pinfold.diagnostics import Span
from pinfold.semantics import Constant, Descriptor, Signature, Type, TypeTrait
from pinfold.support.graph import Dominators, reverse_postorder
from pinfold.support.pacing import paced
from pinfold.support.trashcan import frees_flatly

_T = TypeVar("_T")


@dataclass(slots=True, eq=False)
class Value:
    """The result of an instruction, or a block parameter."""

    id: int
    type: Type
    name: str = ""
    """As the source wrote it, for messages."""

    def __repr__(self) -> str:
        return self.name or f"%{self.id}"


@dataclass(slots=True, eq=False)
class Const:
    result: Value
    value: Any
    span: Span | None = None

    @property
    def constant(self) -> Constant:
        return Constant(self.result.type, self.value)


@dataclass(slots=True, eq=False)
class Call:
    result: Value | None
    callee: Descriptor
    arguments: list[Value]
    attributes: Mapping[str, Any]
    span: Span | None = None


Instruction = Const | Call


@dataclass(slots=True, eq=False)
class Edge:
    """A transfer of control, with an argument for each parameter of its target."""

    target: Block
    arguments: list[Value] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Terminator:
    """The last instruction of a block. The subclass says how `arguments` choose among `edges`."""

    arguments: list[Value]
    edges: list[Edge]
    span: Span | None = None


class Jump(Terminator):
    """An unconditional jump, with no arguments and one edge."""

    __slots__ = ()


class Branch(Terminator):
    """A two-way branch: a predicate, the edge if it holds, and the edge if it does not."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Switch(Terminator):
    """A many-way branch: one selector, an edge for each of `cases`, and the default edge last."""

    cases: Sequence[Any] = ()


class Return(Terminator):
    __slots__ = ()


class Unreachable(Terminator):
    """A terminator that traps."""

    __slots__ = ()


@frees_flatly("terminator")
@dataclass(slots=True, eq=False, repr=False)
class Block:
    """A basic block. Its parameters stand where other IRs have phi nodes."""

    label: str
    parameters: list[Value] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    terminator: Terminator = field(default_factory=lambda: Unreachable([], []))

    def successors(self) -> list[Block]:
        return [edge.target for edge in self.terminator.edges]

    def operand_lists(self) -> Iterator[list[Value]]:
        """Every list of used values, for reading or for rewriting in place."""
        for instruction in self.instructions:
            if type(instruction) is Call:
                yield instruction.arguments
        yield self.terminator.arguments
        for edge in self.terminator.edges:
            yield edge.arguments

    def __repr__(self) -> str:
        return f"@{self.label}"


@dataclass(slots=True, eq=False)
class Function:
    """A function in SSA form. The first block is the entry, and its parameters are the function's."""

    name: str
    signature: Signature
    blocks: list[Block] = field(default_factory=list)
    span: Span | None = None
    next_id: int = 0
    sees_mutation: bool = False
    """Whether some call in its module has the effect `MUTATES`."""

    def repeats(self, call: Call) -> bool:
        """Whether a call that is made again on the same operands may give the result of the first."""
        if not (call.callee.repeatable and self.sees_mutation):
            return call.callee.repeatable
        return not any(value and TypeTrait.MUTABLE in value.type.traits for value in (call.result, *call.arguments))

    def drop_unreachable(self) -> None:
        """Keep only the reachable blocks, in reverse postorder."""
        self.blocks = self.reachable()

    def new_value(self, type: Type) -> Value:
        self.next_id += 1
        return Value(self.next_id - 1, type)

    def new_block(self) -> Block:
        """A block with a label that no text can spell, not yet among `blocks`."""
        self.next_id += 1
        return Block(f"#{self.next_id - 1}")

    def size(self) -> int:
        return sum(len(block.instructions) + 1 for block in paced(self.blocks))

    def calls(self) -> Iterator[Call]:
        return (each for block in self.blocks for each in block.instructions if type(each) is Call)

    def constants(self) -> dict[Value, Const]:
        return {each.result: each for block in self.blocks for each in block.instructions if type(each) is Const}

    def reachable(self) -> list[Block]:
        """The blocks that a path reaches, in reverse postorder."""
        return reverse_postorder(self.blocks[0], Block.successors)

    def dominators(self) -> Dominators[Block]:
        return Dominators(self.blocks[0], Block.successors)

    def incoming(self) -> dict[Block, list[tuple[Block, Edge]]]:
        incoming: dict[Block, list[tuple[Block, Edge]]] = {block: [] for block in self.blocks}
        for block in paced(self.blocks):
            for edge in block.terminator.edges:
                incoming[edge.target].append((block, edge))
        return incoming

    def replace_uses(self, replacements: dict[Value, Value]) -> None:
        """Rewrite every use of a key of `replacements`. A replacement may itself be replaced."""
        if replacements:
            for block in paced(self.blocks):
                for operands in block.operand_lists():
                    for index, value in enumerate(operands):
                        if value in replacements:
                            operands[index] = resolve(replacements, value)

    def copy(self) -> Function:
        """A copy with new blocks and instructions over the same values."""
        twins = {block: Block(block.label, list(block.parameters)) for block in paced(self.blocks)}
        for block, twin in twins.items():
            twin.instructions = [
                Call(each.result, each.callee, list(each.arguments), each.attributes, each.span)
                if type(each) is Call
                else each
                for each in paced(block.instructions)
            ]
            end = block.terminator
            edges = [Edge(twins[edge.target], list(edge.arguments)) for edge in end.edges]
            twin.terminator = type(end)(list(end.arguments), edges, end.span)
            if isinstance(end, Switch) and isinstance(twin.terminator, Switch):
                twin.terminator.cases = end.cases
        return Function(self.name, self.signature, list(twins.values()), self.span, self.next_id)


def resolve(replacements: dict[_T, _T], value: _T) -> _T:
    """Follow replacements to the end, and shorten the path."""
    final = value
    while final in replacements:
        final = replacements[final]
    while value is not final:
        replacements[value], value = final, replacements[value]
    return final
