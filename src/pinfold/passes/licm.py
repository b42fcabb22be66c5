"""Moves pure calls whose operands do not change out of innermost loops.

  @loop(%i)                          br.slt w64 0 %n @first @join(0.0)
    br.slt w64 %i %n @body @done   @first
  @body                       =>     call f64 %r $rate(%t); jmp @join(%r)
    call f64 %r $rate(%t)          @join(f64 %rate)
    ...                              jmp @loop(0)

A call moves only from a block that every trip passes, or that every trip passes once the loop's test holds; then a copy
of the test stands before it. So a loop that never runs calls nothing.
"""

from __future__ import annotations

from collections.abc import Iterator

from pinfold.ssa import Block, Branch, Call, Const, Edge, Function, Instruction, Jump, Value
from pinfold.ssa.loops import Loop, find_loops
from pinfold.support.pacing import paced


def hoist_invariants(function: Function) -> int:
    """Hoist from each innermost loop, and count the calls that moved."""
    return sum(_hoist(function, loop) for loop in find_loops(function) if not loop.inner)


def _unavoidable(loop: Loop, start: Block) -> Iterator[Block]:
    """The blocks that every path from `start` passes before it leaves the loop or goes round."""
    ahead, remaining = {start}, set(loop.blocks)
    for block in loop.blocks:
        remaining.remove(block)
        if block in ahead:
            ahead.remove(block)
            if not ahead:
                yield block
            if not remaining.issuperset(block.successors()):
                return
            ahead.update(block.successors())


def _take_invariants(function: Function, block: Block, varying: set[Value]) -> list[Instruction]:
    """Remove and return the block's invariant instructions, and note that their results no longer vary."""
    taken: list[Instruction] = []
    kept: list[Instruction] = []
    for each in paced(block.instructions):
        movable = isinstance(each, Const) or (
            each.callee.removable and function.repeats(each) and varying.isdisjoint(each.arguments)
        )
        if movable and each.result and each.result.type.holds(each.result.type.zero):
            varying.remove(each.result)
            taken.append(each)
        else:
            kept.append(each)
    block.instructions = kept
    return taken


def _hoist(function: Function, loop: Loop) -> int:
    """Move one loop's invariants to a new preheader, and count the calls among them."""
    varying = loop.definitions()

    def take_from(start: Block) -> list[Instruction]:
        return [each for block in _unavoidable(loop, start) for each in _take_invariants(function, block, varying)]

    always = take_from(loop.header)
    body = _body_behind_test(loop)
    behind_test = take_from(body) if body else []
    calls = [each for each in behind_test if isinstance(each, Call)]
    always += [each for each in behind_test if isinstance(each, Const)]
    if not always and not calls:
        return 0
    preheader = loop.add_preheader(function)
    preheader.instructions = always
    if calls:
        _guard(function, preheader, loop, calls)
    return sum(isinstance(each, Call) for each in always) + len(calls)


def _body_behind_test(loop: Loop) -> Block | None:
    """The first block of the body, if the header is a test that can be copied."""
    header, end = loop.header, loop.header.terminator
    copyable = all(isinstance(each, Const) or each.callee.repeatable for each in header.instructions)
    if not (copyable and isinstance(end, Branch)):
        return None
    inside = [target for target in header.successors() if target in loop.blocks]
    return inside[0] if len(inside) == 1 and inside[0] is not header else None


def _guard(function: Function, preheader: Block, loop: Loop, calls: list[Call]) -> None:
    """Put `calls` after the preheader, behind a copy of the loop's test."""
    header = loop.header
    first_time = dict(zip(header.parameters, preheader.parameters, strict=True))

    def copy(call: Call, into: Block) -> None:
        operands = [first_time.get(value, value) for value in call.arguments]
        result = None
        if call.result:
            result = first_time[call.result] = function.new_value(call.result.type)
        into.instructions.append(Call(result, call.callee, operands, call.attributes, call.span))

    for each in paced(header.instructions):
        if isinstance(each, Call):
            copy(each, preheader)
        else:
            first_time[each.result] = function.new_value(each.result.type)
            preheader.instructions.append(Const(first_time[each.result], each.value))
    first, join = function.new_block(), function.new_block()
    results = [call.result for call in calls if call.result]
    unused = [Const(function.new_value(result.type), result.type.zero) for result in results]
    for call in paced(calls):
        copy(call, first)
    preheader.instructions += unused
    join.parameters, join.terminator = results, preheader.terminator
    first.terminator = Jump([], [Edge(join, [first_time[result] for result in results])])
    enter, skip = Edge(first), Edge(join, [const.result for const in unused])
    (test,) = header.terminator.arguments
    edges = [enter, skip] if header.successors()[0] in loop.blocks else [skip, enter]
    preheader.terminator = Branch([first_time.get(test, test)], edges)
    function.blocks += [first, join]
