"""Loop versioning: a counted innermost loop gets a copy that runs first, for as many rounds as no index can fail.

Ahead of the copy, each slice that is indexed in step with the counter is narrowed to those rounds, and the copy indexes
it by the round's number. The access is still a checked one, so the verifier needs no ranges, but LLVM can see that the
check passes, and vectorise. The loop itself does the rounds that are left, so every trap is still its own.

The copy is *resumable*: it may stop after any round, and is then entered afresh. Metering cuts it into strips that way.
So does a store at a distance from another access, since LLVM vectorises only where their whole ranges are apart.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

from pinfold import ssa
from pinfold.packs import bools, words
from pinfold.packs.control import SELECT
from pinfold.packs.memory.callables import INDEX, LENGTH, STORE, SUBSLICE
from pinfold.packs.words import W64, W
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.semantics import Constant, Module
from pinfold.ssa.loops import Loop, find_loops
from pinfold.support.deadline import check_deadline

_MOST_LOOP, _MOST_FUNCTION, _MOST_LOOPS = 200, 1200, 16
"""The copies must not take a function past what LLVM's optimiser is given."""
_MOST_PAIRS, _LEAST_GAP, _FEWEST_ROUNDS = 32, 16, 4
_SMALL = 1 << 61
"""No sum of three numbers of this size overflows."""
_WRAPPING = {words.CHECKED_ADD: W.add, words.CHECKED_SUB: W.sub, words.CHECKED_MUL: W.mul}
_RISING = dict.fromkeys((W.slt, W.sle, W.ult, W.ule), 1) | dict.fromkeys((W.sgt, W.sge, W.ugt, W.uge), -1)
"""The way in which a test's left operand must move, for the test to fail in the end."""


class _Line(NamedTuple):
    """A value that is `first` in the first round, and then changes by `slope` in each."""

    first: ssa.Value
    slope: int


def version_loops(module: Module[ssa.Function], is_simple: Callable[[ssa.Call], bool]) -> dict[ssa.Block, ssa.Const]:
    """Add the copies. Gives the header of each, with the constant that caps its rounds, which may be lowered."""
    headers = {}
    for function in module.functions.values():
        if function.size() > _MOST_FUNCTION or not any(call.callee is INDEX for call in function.calls()):
            continue
        function.drop_unreachable()
        loops, blocks = find_loops(function), len(function.blocks)
        for loop in loops if len(loops) <= _MOST_LOOPS else ():
            check_deadline()
            if _is_plain(loop, is_simple):
                headers.update(_Version(module, function, loop).run())
        if len(function.blocks) > blocks:
            function.drop_unreachable()
            simplify_branches(function)
            remove_dead_code(function)
    return headers


def _is_plain(loop: Loop, is_simple: Callable[[ssa.Call], bool]) -> bool:
    """Whether it is short, calls nothing, and is left only by its header's test or by a trap."""
    end, instructions = loop.header.terminator, [each for block in loop.blocks for each in block.instructions]
    return (
        not loop.inner
        and len(loop.latches) == 1
        and len(instructions) + len(loop.blocks) <= _MOST_LOOP
        and isinstance(end, ssa.Branch)
        and [edge.target in loop.blocks for edge in end.edges] == [True, False]
        and all(isinstance(block.terminator, ssa.Unreachable) for block in _side_exits(loop))
        and all(is_simple(each) for each in instructions if isinstance(each, ssa.Call))
    )


def _side_exits(loop: Loop) -> list[ssa.Block]:
    return list(dict.fromkeys(to for block in loop.blocks[1:] for to in block.successors() if to not in loop.blocks))


class _Version:
    """The copy of one loop. `ahead` computes what is known before it, and gathers the conditions for entering it."""

    def __init__(self, module: Module[ssa.Function], function: ssa.Function, loop: Loop) -> None:
        self.module, self.function, self.loop = module, function, loop
        self.ahead = self.new_builder()
        self.ahead.block.parameters = [function.new_value(each.type) for each in loop.header.parameters]
        self.cap = ssa.Const(function.new_value(W64), _SMALL)
        self.ahead.block.instructions.append(self.cap)
        self.varying = loop.definitions()
        self.constants = {value: each.value for value, each in function.constants().items()}
        self.definitions = {call.result: call for call in function.calls()}
        self.calls = [each for block in loop.blocks for each in block.instructions if isinstance(each, ssa.Call)]
        self.lines: dict[ssa.Value, _Line] = {}
        self.conditions: list[ssa.Value] = []
        self.most_rounds: list[ssa.Value] = []
        self.truths: dict[ssa.Value, bool] = {}
        self.unchecked: set[ssa.Call] = set()
        self.accesses: dict[ssa.Call, tuple[ssa.Value, _Line]] = {}

    def new_builder(self) -> ssa.Builder:
        span = self.loop.header.terminator.span or self.function.span
        return ssa.Builder(self.module, self.function, self.function.new_block(), span)

    def number(self, value: int) -> ssa.Value:
        return self.ahead.constant(Constant(W64, value))

    def line_of(self, value: ssa.Value) -> _Line | None:
        return self.lines.get(value) if value in self.varying else _Line(value, 0)

    def run(self) -> dict[ssa.Block, ssa.Const]:
        header, ((latch, back),) = self.loop.header, self.loop.latches
        firsts = self.ahead.block.parameters
        for parameter, first, following in zip(header.parameters, firsts, back.arguments, strict=True):
            if (slope := self.step(parameter, following)) is not None:
                self.lines[parameter] = _Line(first, slope)
        dominators = self.function.dominators()
        for block in self.loop.blocks:
            # What only some rounds reach may be out of range in the others.
            for instruction in block.instructions:
                self.follow(instruction, is_sure=dominators.dominates(block, latch))
        # LLVM does as well by itself where each index is a counter that goes up.
        gains = any(line.first not in firsts or line.slope < 0 for _, line in self.accesses.values())
        if gains and self.count(self.definitions.get(header.terminator.arguments[0])):
            self.keep_apart()
            return {self.enter(): self.cap}
        return {}

    def step(self, parameter: ssa.Value, following: ssa.Value) -> int | None:
        call = self.definitions.get(following)
        if call is None or call.arguments[:1] != [parameter]:
            return 0 if following is parameter else None
        sign = {W.add: 1, W.sub: -1}.get(_WRAPPING.get(call.callee, call.callee))
        return sign * by if sign and (by := self.constants.get(call.arguments[1])) in (1, -1) else None

    # What is known of each value

    def follow(self, each: ssa.Instruction, is_sure: bool) -> None:
        if isinstance(each, ssa.Const):
            self.lines[each.result] = _Line(self.ahead.constant(each.constant), 0)
            return
        operands = [line for line in map(self.line_of, each.arguments) if line]
        if each.result is None or len(operands) < len(each.arguments):
            return
        callee = _WRAPPING.get(each.callee, each.callee)
        firsts, slopes = [line.first for line in operands], [line.slope for line in operands]
        if callee is SELECT and each.arguments[0] in self.truths:
            self.lines[each.result] = operands[1 if self.truths[each.arguments[0]] else 2]
        elif not any(slopes):
            if callee.removable and callee.repeatable and not callee.providers:
                self.lines[each.result] = _Line(self.ahead.call(callee, *firsts, **each.attributes), 0)
        elif callee in (W.add, W.sub) and 0 in slopes:
            slope = slopes[0] + slopes[1] if callee is W.add else slopes[0] - slopes[1]
            self.lines[each.result] = _Line(self.ahead.call(callee, *firsts), slope)
            if callee is not each.callee and is_sure:
                self.unchecked.add(each)
                for first in firsts:
                    raised = self.ahead.call(W.add, first, self.number(_SMALL))
                    self.conditions.append(self.ahead.call(W.ult, raised, self.number(2 * _SMALL)))
        elif callee is INDEX and not slopes[0] and is_sure:
            self.keep_below(operands[1], self.ahead.call(LENGTH, firsts[0]))
            self.accesses[each] = firsts[0], operands[1]
        elif callee is W.ult and not slopes[1] and is_sure:  # The test of an index against its axis.
            self.keep_below(operands[0], firsts[1])
            self.settle(each.result, True)
        elif callee is W.slt and self.constants.get(each.arguments[1]) == 0 and is_sure:  # That of a negative one.
            self.keep_below(operands[0], self.number(_SMALL))
            self.settle(each.result, False)

    def settle(self, test: ssa.Value, truth: bool) -> None:
        self.truths[test] = truth
        self.lines[test] = _Line(self.ahead.constant(Constant(bools.BOOL, truth)), 0)

    def keep_below(self, line: _Line, limit: ssa.Value) -> None:
        """Have the copy run only while a value is from 0 up to a limit."""
        call = self.ahead.call
        self.conditions.append(call(W.ult, line.first, limit))
        room = call(W.sub, limit, line.first) if line.slope > 0 else call(W.add, line.first, self.number(1))
        self.most_rounds.append(room)

    def count(self, test: ssa.Call | None) -> bool:
        """Have the copy run only while the loop's own test holds. Says whether that could be done."""
        if test is None or test.callee not in _RISING:
            return False
        left, right = map(self.line_of, test.arguments)
        rising = _RISING[test.callee]
        if not left or not right or (left.slope, right.slope) not in ((rising, 0), (0, -rising)):
            return False
        self.conditions.append(self.ahead.call(test.callee, left.first, right.first))
        low, high = (left.first, right.first)[::rising]
        self.most_rounds.append(self.ahead.call(W.sub, high, low))
        return True

    def keep_apart(self) -> None:
        """Stop before a store meets the range of another access to its slice, unless that is too soon to gain."""
        calls = (self.definitions.get(each.arguments[1]) for each in self.calls if each.callee is STORE)
        stored, call = [self.accesses[each] for each in dict.fromkeys(calls) if each in self.accesses], self.ahead.call
        for (sequence, one), (same, other) in islice(product(stored, self.accesses.values()), _MOST_PAIRS):
            if sequence is same and one.slope == other.slope and one.first is not other.first:
                gap = call(W.sub, one.first, other.first)
                gap = call(SELECT, call(W.slt, gap, self.number(0)), call(W.neg, gap), gap)
                is_near = call(W.slt, gap, self.number(_LEAST_GAP))
                self.most_rounds.append(call(SELECT, is_near, self.number(_SMALL), gap))

    # The copy

    def enter(self) -> ssa.Block:
        ahead, header, call = self.ahead, self.loop.header, self.ahead.call
        rounds = reduce(lambda a, b: call(SELECT, call(W.ult, a, b), a, b), self.most_rounds, self.cap.result)
        zero, one, firsts = self.number(0), self.number(1), ahead.block.parameters
        may_enter = reduce(
            lambda a, b: call(bools.AND, a, b), self.conditions, call(W.sle, self.number(_FEWEST_ROUNDS), rounds)
        )
        setup, top = self.new_builder(), self.new_builder()
        for edge in self.loop.entries:
            edge.target = ahead.block
        ahead.block.terminator = ssa.Branch([may_enter], [ssa.Edge(setup.block), ssa.Edge(header, list(firsts))])
        setup.block.terminator = ssa.Jump([], [ssa.Edge(top.block, [*firsts, zero])])
        *carried, round = top.block.parameters = [self.function.new_value(each.type) for each in (*firsts, zero)]
        following, more = top.call(W.add, round, one), top.call(W.ult, round, rounds)
        from_end = top.call(W.sub, setup.call(W.sub, rounds, one), round)
        narrowed = {}
        for access, (sequence, line) in self.accesses.items():
            start = line.first if line.slope > 0 else setup.call(W.sub, setup.call(W.add, line.first, one), rounds)
            part = setup.call(SUBSLICE, sequence, start, setup.call(W.add, start, rounds), **access.attributes)
            narrowed[access] = [part, round if line.slope > 0 else from_end]
        body = self.copied(narrowed, ssa.Edge(top.block, [following]))
        top.block.terminator = ssa.Branch([more], [ssa.Edge(to, list(carried)) for to in (body[0], ahead.block)])
        for builder in (ahead, setup, top):
            builder.block.terminator.span = builder.span
        self.function.blocks += [ahead.block, setup.block, top.block, *body]
        return top.block

    def copied(self, narrowed: dict[ssa.Call, list[ssa.Value]], back: ssa.Edge) -> list[ssa.Block]:
        """The blocks of the loop and of its traps. `back` is the new back edge, with its last argument."""
        function, header = self.function, self.loop.header
        twins = {block: function.new_block() for block in (*self.loop.blocks, *_side_exits(self.loop))}
        defined = [
            value for block in twins for value in (*block.parameters, *(each.result for each in block.instructions))
        ]
        fresh = {value: function.new_value(value.type) for value in defined if value}

        def renamed(values: list[ssa.Value]) -> list[ssa.Value]:
            return [fresh.get(value, value) for value in values]

        def copy(each: ssa.Instruction) -> ssa.Instruction:
            if isinstance(each, ssa.Const):
                return replace(each, result=fresh[each.result])
            if each.result and each.result in self.truths:
                return ssa.Const(fresh[each.result], self.truths[each.result], each.span)
            callee = _WRAPPING[each.callee] if each in self.unchecked else each.callee
            arguments = list(narrowed.get(each) or renamed(each.arguments))
            return replace(each, result=each.result and fresh[each.result], callee=callee, arguments=arguments)

        def follow(edge: ssa.Edge) -> ssa.Edge:
            if edge.target is header:
                return ssa.Edge(back.target, renamed(edge.arguments) + back.arguments)
            return ssa.Edge(twins[edge.target], renamed(edge.arguments))

        for block, twin in twins.items():
            end = block.terminator
            twin.parameters, twin.instructions = renamed(block.parameters), list(map(copy, block.instructions))
            if block is header:
                twin.terminator = ssa.Jump([], [follow(end.edges[0])], end.span)
            else:
                twin.terminator = replace(end, arguments=renamed(end.arguments), edges=list(map(follow, end.edges)))
        return list(twins.values())
