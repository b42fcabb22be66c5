"""Copies of blocks, for the passes that inline, unroll and version."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pinfold import ssa
from pinfold.ssa.loops import Loop


def clone(function: ssa.Function, blocks: Iterable[ssa.Block]) -> dict[ssa.Block, ssa.Block]:
    """A twin of each block, with new values of `function`, to which the caller adds it. Edges out of them are kept."""
    twins = {block: function.new_block() for block in blocks}
    defined = [value for block in twins for value in (*block.parameters, *(each.result for each in block.instructions))]
    fresh = {value: function.new_value(value.type) for value in defined if value}

    def renamed(values: list[ssa.Value]) -> list[ssa.Value]:
        return [fresh.get(value, value) for value in values]

    def copy(each: ssa.Instruction) -> ssa.Instruction:
        if isinstance(each, ssa.Const):
            return replace(each, result=fresh[each.result])
        return replace(each, result=each.result and fresh[each.result], arguments=renamed(each.arguments))

    for block, twin in twins.items():
        end = block.terminator
        edges = [ssa.Edge(twins.get(edge.target, edge.target), renamed(edge.arguments)) for edge in end.edges]
        twin.parameters, twin.instructions = renamed(block.parameters), list(map(copy, block.instructions))
        twin.terminator = replace(end, arguments=renamed(end.arguments), edges=edges)
    return twins


def _side_exits(loop: Loop) -> list[ssa.Block]:
    return list(dict.fromkeys(to for block in loop.blocks[1:] for to in block.successors() if to not in loop.blocks))


def is_plain(loop: Loop) -> bool:
    """Whether it is innermost, has one way round, and is left only by its header's test or by a trap."""
    end = loop.header.terminator
    return (
        not loop.inner
        and len(loop.latches) == 1
        and isinstance(end, ssa.Branch)
        and [edge.target in loop.blocks for edge in end.edges] == [True, False]
        and all(isinstance(block.terminator, ssa.Unreachable) for block in _side_exits(loop))
    )


def size_of(loop: Loop) -> int:
    return sum(1 + len(block.instructions) for block in loop.blocks)


def clone_round(function: ssa.Function, loop: Loop) -> tuple[dict[ssa.Block, ssa.Block], ssa.Edge]:
    """Add one round of a plain loop, whose test is taken to hold. Gives the twins, and the edge to the next round."""
    twins = clone(function, [*loop.blocks, *_side_exits(loop)])
    first = twins[loop.header]
    first.terminator = ssa.Jump([], first.terminator.edges[:1], first.terminator.span)
    function.blocks += twins.values()
    (back,) = (edge for twin in twins.values() for edge in twin.terminator.edges if edge.target is first)
    return twins, back
