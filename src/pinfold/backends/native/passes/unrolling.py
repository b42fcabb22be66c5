"""Unrolls loops of a few fixed rounds, such as those over a stencil, so that the loop around them becomes innermost.

LLVM would unroll them too, but only after the outer loop had lost its chance to be versioned and to run in strips.
"""

from __future__ import annotations

from pinfold import ssa
from pinfold.backends.native.passes.cloning import clone_round, is_plain, size_of
from pinfold.backends.native.passes.counters import step_of
from pinfold.packs.words import W
from pinfold.passes.arguments import remove_trivial_parameters
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.passes.gvn import number_values
from pinfold.passes.sccp import propagate_constants
from pinfold.semantics import Module
from pinfold.ssa.loops import Loop, find_loops
from pinfold.support.deadline import check_deadline

_MOST_ROUNDS, _MOST_UNROLLED, _MOST_FUNCTION, _MOST_LEVELS = 8, 160, 1000, 3


def unroll_loops(module: Module[ssa.Function]) -> None:
    for function in module.functions.values():
        for _ in range(_MOST_LEVELS):
            if function.size() > _MOST_FUNCTION or not _candidates(function):
                break
            _fold(function)  # Hoisting may have hidden a counter's start behind a copy of the test.
            if not _unroll_one_level(function):
                break
            _fold(function)


def _fold(function: ssa.Function) -> None:
    for each in (propagate_constants, remove_trivial_parameters, number_values, simplify_branches, remove_dead_code):
        each(function)


def _candidates(function: ssa.Function) -> list[tuple[Loop, ssa.Value, int]]:
    """The plain loops inside others that run while a counter is below a small constant, with the two of them."""
    function.drop_unreachable()
    found, constants = [], function.constants()
    for loop in (inner for outer in find_loops(function) for inner in outer.inner if is_plain(inner)):
        for test in loop.header.instructions:
            if (
                isinstance(test, ssa.Call)
                and test.callee is W.slt
                and [test.result] == loop.header.terminator.arguments
            ):
                counter, bound = test.arguments
                if bound in constants and constants[bound].value <= _MOST_ROUNDS:
                    found.append((loop, counter, constants[bound].value))
    return found


def _unroll_one_level(function: ssa.Function) -> bool:
    candidates = _candidates(function)
    definitions = {each.result: each for block in function.blocks for each in block.instructions}
    blocks = len(function.blocks)
    for loop, counter, bound in candidates:
        check_deadline()
        if len(loop.entries) != 1 or step_of(loop, counter, definitions) != 1:
            continue
        start = definitions.get(loop.entries[0].arguments[loop.header.parameters.index(counter)])
        rounds = bound - start.value if isinstance(start, ssa.Const) else 0
        if 0 < rounds <= _MOST_ROUNDS and rounds * size_of(loop) <= _MOST_UNROLLED and function.size() < _MOST_FUNCTION:
            # The loop itself stays behind its rounds, until folding its test removes it.
            entries = loop.entries
            for _ in range(rounds):
                twins, back = clone_round(function, loop)
                for edge in entries:
                    edge.target = twins[loop.header]
                back.target, entries = loop.header, [back]
    return len(function.blocks) > blocks
