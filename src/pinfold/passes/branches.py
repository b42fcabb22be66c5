"""Tidies control flow: skips blocks that only jump, joins straight lines, and drops what nothing reaches.

  br %0 @a @b                    add w64 %2 %1 1
@a  jmp @c                =>     ret %2
@b  jmp @c
@c  add w64 %2 %1 1; ret %2
"""

from __future__ import annotations

from collections import Counter

from pinfold.ssa import Block, Edge, Function, Jump, Value
from pinfold.support.pacing import paced

_MOST_COPIED = 32
"""Arguments of a jump that may be skipped. Each edge that skips it gets a copy of them."""


def simplify_branches(function: Function) -> int:
    """Tidy the function's control flow, and count the edges that went."""
    before = sum(len(block.terminator.edges) for block in function.blocks)
    function.drop_unreachable()
    # Last blocks first, so that a chain of empty blocks is crossed in one step.
    for block in reversed(function.blocks):
        end = block.terminator
        for edge in paced(end.edges):
            if onward := _only_jump(edge.target):
                edge.target, edge.arguments = onward.target, list(onward.arguments)
        if len(end.edges) > 1:
            first = end.edges[0]
            if all(edge.target is first.target and edge.arguments == first.arguments for edge in end.edges):
                block.terminator = Jump([], [first], end.span)
    _join_straight_lines(function)
    return before - sum(len(block.terminator.edges) for block in function.blocks)


def _only_jump(block: Block) -> Edge | None:
    """The edge out of a block that does nothing but jump, if it is worth skipping."""
    if block.instructions or block.parameters or not isinstance(block.terminator, Jump):
        return None
    (edge,) = block.terminator.edges
    return edge if len(edge.arguments) <= _MOST_COPIED else None


def _join_straight_lines(function: Function) -> None:
    """Merge each block that one jump alone reaches into the block that jumps."""
    order = function.reachable()
    predecessors = Counter(target for block in order for target in block.successors())
    replacements: dict[Value, Value] = {}
    joined = set()
    for block in paced(order):
        while block not in joined and isinstance(block.terminator, Jump):
            (edge,) = block.terminator.edges
            if predecessors[edge.target] != 1:
                break
            replacements.update(zip(edge.target.parameters, edge.arguments, strict=True))
            block.instructions += edge.target.instructions
            block.terminator = edge.target.terminator
            joined.add(edge.target)
    function.blocks = [block for block in order if block not in joined]
    function.replace_uses(replacements)
