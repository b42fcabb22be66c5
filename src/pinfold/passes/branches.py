"""Tidies control flow: skips blocks that only jump, joins straight lines, and drops what nothing reaches.

  br %0 @a @b                    add w64 %2 %1 1
@a  jmp @c                =>     ret %2
@b  jmp @c
@c  add w64 %2 %1 1; ret %2
"""

from __future__ import annotations

from collections import Counter

from pinfold.ssa import Block, Edge, Function, Jump, Value


def simplify_branches(function: Function) -> int:
    before = sum(len(block.terminator.edges) for block in function.blocks)
    function.drop_unreachable()
    # Last blocks first, so that a chain of empty blocks is crossed in one step.
    for block in reversed(function.blocks):
        end = block.terminator
        for edge in end.edges:
            if onward := _only_jump(edge.target):
                edge.target, edge.arguments = onward.target, list(onward.arguments)
        if len(end.edges) > 1:
            first = end.edges[0]
            if all(edge.target is first.target and edge.arguments == first.arguments for edge in end.edges):
                block.terminator = Jump([], [first], end.span)
    _join_straight_lines(function)
    return before - sum(len(block.terminator.edges) for block in function.blocks)


def _only_jump(block: Block) -> Edge | None:
    empty = not block.instructions and not block.parameters and isinstance(block.terminator, Jump)
    return block.terminator.edges[0] if empty else None


def _join_straight_lines(function: Function) -> None:
    order = function.reachable()
    predecessors = Counter(target for block in order for target in block.successors())
    replacements: dict[Value, Value] = {}
    joined = set()
    for block in order:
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
