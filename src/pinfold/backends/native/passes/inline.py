"""Inlines small functions before fuel is charged.

LLVM would inline a leaf too, but by then the call has cost its caller's loop the right to run in strips. It never
inlines a function into itself, which saves most of a recursion's calls, with their charges and stack checks.
"""

from __future__ import annotations

from collections.abc import Callable

from pinfold import ssa
from pinfold.backends.native.passes.cloning import clone
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import CLEAR, RESERVE, functions_that_free
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.passes.gvn import number_values
from pinfold.semantics import Module
from pinfold.support.deadline import check_deadline
from pinfold.support.graph import reverse_postorder

_MOST_INLINED = 100
_MOST_RESERVED = 256
_MOST_GROWTH = 1500
_MOST_RECURSIVE = 160
_MOST_LEVELS = 3


def callees(function: ssa.Function) -> list[str]:
    return [call.attributes["function"] for call in function.calls() if call.callee is CALL]


def callees_first(module: Module[ssa.Function]) -> list[str]:
    """Each function after those that it calls, except where a call closes a cycle."""
    functions = module.functions
    return reverse_postorder("", lambda name: callees(functions[name]) if name else functions)[:0:-1]


def inline_calls(module: Module[ssa.Function], is_simple: Callable[[ssa.Call], bool]) -> None:
    """Inline leaves and short recursions. Callees come first, so that a caller may become a leaf in its turn."""
    functions, leaves = module.functions, dict[str, ssa.Function]()
    freeing = functions_that_free(module)
    for name in callees_first(module):
        check_deadline()
        function = functions[name]
        if not leaves.keys().isdisjoint(callees(function)):
            _inline_into(function, leaves)
        reserved = sum(call.attributes["layout"].layout.size for call in function.calls() if call.callee is RESERVE)
        if function.size() > _MOST_INLINED or reserved > _MOST_RESERVED or name in freeing:
            continue
        if _is_leaf(function, is_simple):
            leaves[name] = function
        original = function.copy()
        for _ in range(_MOST_LEVELS):
            if 0 < callees(function).count(name) * original.size() <= _MOST_RECURSIVE - function.size():
                _inline_into(function, {name: original})


def _is_leaf(function: ssa.Function, is_simple: Callable[[ssa.Call], bool]) -> bool:
    position = {block: index for index, block in enumerate(function.reachable())}
    loops = any(position[to] <= index for block, index in position.items() for to in block.successors())
    return not loops and all(call.callee is RESERVE or is_simple(call) for call in function.calls())


def _inline_into(function: ssa.Function, leaves: dict[str, ssa.Function]) -> None:
    room, reserves = _MOST_GROWTH, list[ssa.Instruction]()
    for block in list(function.blocks):
        instructions, block.instructions = block.instructions, []
        for each in instructions:
            leaf = leaves.get(each.attributes["function"]) if type(each) is ssa.Call and each.callee is CALL else None
            if leaf is None or leaf.size() > room:
                block.instructions.append(each)
                continue
            assert isinstance(each, ssa.Call)
            room -= leaf.size()
            after = function.new_block()
            after.parameters, after.terminator = [each.result] if each.result else [], block.terminator
            body = _copied(leaf, function, after, reserves)
            block.terminator = ssa.Jump([], [ssa.Edge(body[0], each.arguments)])
            function.blocks += [*body, after]
            block = after
    function.blocks[0].instructions[:0] = reserves
    for tidy in (simplify_branches, number_values, remove_dead_code):
        tidy(function)


def _copied(
    leaf: ssa.Function, into: ssa.Function, after: ssa.Block, reserves: list[ssa.Instruction]
) -> list[ssa.Block]:
    """The leaf's blocks for one call. What it reserves moves to its caller's entry, and is zeroed for each call."""
    blocks = list(clone(into, leaf.reachable()).values())
    for block in blocks:
        for index, each in enumerate(block.instructions):
            if isinstance(each, ssa.Call) and each.callee is RESERVE and each.result:
                reserves.append(each)
                size = each.attributes["layout"].layout.size
                block.instructions[index] = ssa.Call(None, CLEAR, [each.result], {"size": size}, each.span)
        if isinstance(block.terminator, ssa.Return):
            block.terminator = ssa.Jump([], [ssa.Edge(after, block.terminator.arguments)])
    return blocks
