"""Loop versioning: a counted innermost loop gets a copy that runs first, for as many rounds as no index can fail.

In the copy, an index that moves in step with the counter becomes a `STRIDE`. That is still a checked access, so the
verifier needs no ranges. But its check is of all the rounds at once, and has been made ahead of the copy too, so LLVM
drops it and can vectorise. The loop itself does the rounds that are left, so every trap is still its own.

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
from pinfold.backends.native.passes.callables import STRIDE
from pinfold.backends.native.passes.cloning import clone_round, is_plain, size_of
from pinfold.backends.native.passes.counters import WRAPPING, addend_of
from pinfold.packs import bools
from pinfold.packs.control import SELECT
from pinfold.packs.memory.callables import INDEX, LENGTH, LOAD, STORE
from pinfold.packs.words import W64, W
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.semantics import Constant, Descriptor, Module
from pinfold.ssa.loops import Loop, find_loops
from pinfold.support.deadline import check_deadline

_MOST_LOOP, _MOST_FUNCTION, _MOST_LOOPS = 200, 1200, 16
"""The copies must not take a function past what LLVM's optimiser is given."""
_MOST_PAIRS, _FEWEST_ROUNDS = 32, 4
_VECTOR, _VECTORS = 16, 64
"""The rounds that one pass through a vectorised loop may take, and one through an interleaved loop."""
_MOST_ROUNDS, _MOST_SLOPE, _SMALL, _FACTOR = 1 << 20, 1 << 40, 1 << 61, 1 << 30
"""A sum of two values that start small cannot overflow in that many rounds, nor can a product of two factors."""
_RISING = dict.fromkeys((W.slt, W.sle, W.ult, W.ule), 1) | dict.fromkeys((W.sgt, W.sge, W.ugt, W.uge), -1)
"""The way in which a test's left operand must move, for the test to fail in the end."""

_Slope = int | ssa.Value


class _Line(NamedTuple):
    """A value that is `first` in the first round, and then changes by `slope` in each, with wrapping."""

    first: ssa.Value
    slope: _Slope

    @property
    def falls(self) -> bool:
        return isinstance(self.slope, int) and self.slope < 0


class Copy(NamedTuple):
    """What later stages need to know of a versioned loop."""

    cap: ssa.Const
    """The most rounds that the copy runs at a time, which may be lowered."""
    original: ssa.Block
    """The header of the loop that does the remaining rounds."""


def version_loops(module: Module[ssa.Function], is_simple: Callable[[ssa.Call], bool]) -> dict[ssa.Block, Copy]:
    """Add the copies, and give them by their headers."""
    copies = {}
    for function in module.functions.values():
        if function.size() > _MOST_FUNCTION or not any(call.callee is INDEX for call in function.calls()):
            continue
        function.drop_unreachable()
        loops, blocks = find_loops(function), len(function.blocks)
        for loop in loops if len(loops) <= _MOST_LOOPS else ():
            check_deadline()
            if is_plain(loop) and size_of(loop) <= _MOST_LOOP and all(map(is_simple, _calls(loop))):
                copies.update(_Version(module, function, loop).run())
        if len(function.blocks) > blocks:
            function.drop_unreachable()
            simplify_branches(function)
            remove_dead_code(function)
    return copies


def _calls(loop: Loop) -> list[ssa.Call]:
    return [each for block in loop.blocks for each in block.instructions if isinstance(each, ssa.Call)]


class _Version:
    """The copy of one loop. `ahead` computes what is known before it, and gathers the conditions for entering it."""

    def __init__(self, module: Module[ssa.Function], function: ssa.Function, loop: Loop) -> None:
        self.module, self.function, self.loop = module, function, loop
        self.ahead = self.new_builder()
        self.ahead.block.parameters = [function.new_value(each.type) for each in loop.header.parameters]
        self.cap = ssa.Const(function.new_value(W64), _MOST_ROUNDS)
        self.ahead.block.instructions.append(self.cap)
        self.varying = loop.definitions()
        self.constants = {value: each.value for value, each in function.constants().items()}
        self.definitions = {call.result: call for call in function.calls()}
        self.lines: dict[ssa.Value, _Line] = {}
        self.conditions: list[ssa.Value] = []
        self.most_rounds: list[ssa.Value] = []
        self.truths: dict[ssa.Value | None, bool] = {}
        self.unchecked: set[ssa.Call] = set()
        self.accesses: dict[ssa.Call, tuple[ssa.Value, _Line]] = {}

    def new_builder(self) -> ssa.Builder:
        span = self.loop.header.terminator.span or self.function.span
        return ssa.Builder(self.module, self.function, self.function.new_block(), span)

    def number(self, value: _Slope) -> ssa.Value:
        return self.ahead.constant(Constant(W64, value)) if isinstance(value, int) else value

    def line_of(self, value: ssa.Value) -> _Line | None:
        return self.lines.get(value) if value in self.varying else _Line(value, 0)

    def run(self) -> dict[ssa.Block, Copy]:
        header, ((latch, back),) = self.loop.header, self.loop.latches
        for parameter, first, following in zip(
            header.parameters, self.ahead.block.parameters, back.arguments, strict=True
        ):
            if (slope := self.step(parameter, following)) is not None:
                self.lines[parameter] = _Line(first, slope)
        dominators, loaded, is_guarded = self.function.dominators(), set[ssa.Value | None](), False
        for block in self.loop.blocks:
            for each in block.instructions:
                self.follow(each, is_sure=not is_guarded or dominators.dominates(block, latch))
                if isinstance(each, ssa.Call) and (each.callee is LOAD or not loaded.isdisjoint(each.arguments)):
                    loaded.add(each.result)
            # A test that is not of the data may be there because an index is out of range in some rounds.
            if block is not header and sum(to in self.loop.blocks for to in block.successors()) > 1:
                is_guarded |= not any(test in loaded or test in self.truths for test in block.terminator.arguments)
        rounds = self.count(self.definitions.get(header.terminator.arguments[0])) if self.accesses else None
        if not rounds:
            return {}
        self.keep_apart()
        return {self.enter(rounds): Copy(self.cap, header)}

    def step(self, parameter: ssa.Value, following: ssa.Value) -> _Slope | None:
        addend = addend_of(parameter, following, self.definitions) if parameter.type is W64 else None
        if addend is None:
            return 0 if following is parameter else None
        sign, amount = addend
        if amount in self.varying and amount not in self.constants:
            return None
        return self.combine(W.mul, sign, self.constants.get(amount, amount))

    # What is known of each value

    def combine(self, callee: Descriptor, left: _Slope, right: _Slope) -> _Slope:
        """The sum, difference or product of two slopes. It is a plain number only if it is a modest one."""
        if isinstance(left, int) and isinstance(right, int):
            slope = {W.add: left + right, W.sub: left - right, W.mul: left * right}[callee]
            if abs(slope) < _MOST_SLOPE:
                return slope
        return self.ahead.call(callee, self.number(left), self.number(right))

    def follow(self, each: ssa.Instruction, is_sure: bool) -> None:
        if isinstance(each, ssa.Const):
            self.lines[each.result] = _Line(self.ahead.constant(each.constant), 0)
            return
        operands = [line for line in map(self.line_of, each.arguments) if line]
        if each.result is None or len(operands) < len(each.arguments):
            return
        callee = WRAPPING.get(each.callee, each.callee)
        firsts, slopes = [line.first for line in operands], [line.slope for line in operands]
        if callee is SELECT and each.arguments[0] in self.truths:
            self.lines[each.result] = operands[1 if self.truths[each.arguments[0]] else 2]
        elif not any(slopes):
            if callee.removable and callee.repeatable and not callee.providers:
                self.lines[each.result] = _Line(self.ahead.call(callee, *firsts, **each.attributes), 0)
        elif callee in (W.add, W.sub):
            self.lines[each.result] = _Line(self.ahead.call(callee, *firsts), self.combine(callee, *slopes))
            if callee is not each.callee and is_sure:
                self.uncheck(each, operands, _SMALL, _MOST_SLOPE)
        elif callee is W.mul and 0 in slopes:
            fixed = slopes.index(0)
            slope = self.combine(W.mul, slopes[1 - fixed], self.constants.get(each.arguments[fixed], firsts[fixed]))
            self.lines[each.result] = _Line(self.ahead.call(callee, *firsts), slope)
            if callee is not each.callee and is_sure and slopes[1 - fixed] in (1, -1):
                self.uncheck(each, operands, _FACTOR, 1)
        elif callee is INDEX and not slopes[0] and is_sure:
            self.keep_below(operands[1], self.ahead.call(LENGTH, firsts[0]))
            self.accesses[each] = firsts[0], operands[1]
        elif callee is W.ult and not slopes[1] and is_sure:  # The test of an index against its axis.
            self.keep_below(operands[0], firsts[1])
            self.settle(each.result, True)
        elif callee is W.slt and self.constants.get(each.arguments[1]) == 0 and is_sure:  # That of a negative one.
            self.keep_below(operands[0], self.number(_SMALL))
            self.settle(each.result, False)

    def uncheck(self, each: ssa.Call, operands: list[_Line], most_first: int, most_slope: int) -> None:
        """Have the copy run only if the operands of a checked operation are too small for it to overflow."""
        self.unchecked.add(each)
        for line in operands:
            for value, most in ((line.first, most_first), (line.slope, most_slope)):
                if not isinstance(value, int):
                    raised = self.ahead.call(W.add, value, self.number(most))
                    self.conditions.append(self.ahead.call(W.ult, raised, self.number(2 * most)))

    def settle(self, test: ssa.Value, truth: bool) -> None:
        self.truths[test] = truth
        self.lines[test] = _Line(self.ahead.constant(Constant(bools.BOOL, truth)), 0)

    def rounds_within(self, line: _Line, room: ssa.Value) -> ssa.Value:
        """The number of rounds in which a value has moved by no more than `room`. An unknown slope must rise."""
        call, one = self.ahead.call, self.number(1)
        if isinstance(line.slope, int):
            pace = self.number(abs(line.slope))
        else:
            self.conditions.append(rises := call(W.slt, self.number(0), line.slope))
            pace = call(SELECT, rises, line.slope, one)
        return call(W.add, call(W.udiv, room, pace), one)

    def keep_below(self, line: _Line, limit: ssa.Value) -> None:
        """Have the copy run only while a value is from 0 up to a limit."""
        call = self.ahead.call
        self.conditions.append(call(W.ult, line.first, limit))
        room = line.first if line.falls else call(W.sub, call(W.sub, limit, line.first), self.number(1))
        self.most_rounds.append(self.rounds_within(line, room))

    def count(self, test: ssa.Call | None) -> ssa.Value | None:
        """How many rounds the loop has, or one fewer, if that is known."""
        if test is None or not (test.callee in _RISING or test.callee is W.ne):
            return None
        left, right = map(self.line_of, test.arguments)
        if not left or not right:
            return None
        call, closing = self.ahead.call, self.combine(W.sub, left.slope, right.slope)
        if test.callee is W.ne:
            gap = call(W.sub, right.first, left.first)
            return gap if closing == 1 else call(W.neg, gap) if closing == -1 else None
        low, high = (left, right)[:: _RISING[test.callee]]
        if low.falls or not (high.falls or (high.slope == 0 and low.slope)):
            return None
        if not isinstance(low.slope, int):
            self.conditions.append(call(W.ult, low.slope, self.number(_MOST_SLOPE)))
        gap = call(W.sub, high.first, low.first)
        self.conditions += call(test.callee, left.first, right.first), call(W.ne, gap, self.number(0))
        closed = _Line(gap, self.combine(W.sub, low.slope, high.slope))
        return self.rounds_within(closed, call(W.sub, gap, self.number(1)))

    def keep_apart(self) -> None:
        """Stop before a store meets the range of another access to its slice, unless that is too soon to gain."""
        calls = (self.definitions.get(each.arguments[1]) for each in _calls(self.loop) if each.callee is STORE)
        stored, call = [self.accesses[each] for each in dict.fromkeys(calls) if each in self.accesses], self.ahead.call
        for (sequence, one), (same, other) in islice(product(stored, self.accesses.values()), _MOST_PAIRS):
            if sequence is same and one.slope == other.slope in (1, -1) and one.first is not other.first:
                gap = call(W.sub, one.first, other.first)
                gap = call(SELECT, call(W.slt, gap, self.number(0)), call(W.neg, gap), gap)
                most = self.cap.result
                for width in (_VECTOR, _VECTORS):
                    whole = call(W.and_, gap, self.number(-width))
                    most = call(SELECT, call(W.slt, gap, self.number(width)), most, whole)
                self.most_rounds.append(most)

    # The copy

    def enter(self, all_rounds: ssa.Value) -> ssa.Block:
        ahead, header, call = self.ahead, self.loop.header, self.ahead.call
        limits = [all_rounds, *self.most_rounds]
        rounds = reduce(lambda a, b: call(SELECT, call(W.ult, a, b), a, b), limits, self.cap.result)
        zero, firsts = self.number(0), ahead.block.parameters
        may_enter = reduce(
            lambda a, b: call(bools.AND, a, b), self.conditions, call(W.sle, self.number(_FEWEST_ROUNDS), rounds)
        )
        setup, top, after = self.new_builder(), self.new_builder(), self.new_builder()
        for edge in self.loop.entries:
            edge.target = ahead.block
        ahead.block.terminator = ssa.Branch([may_enter], [ssa.Edge(setup.block), ssa.Edge(header, list(firsts))])
        setup.block.terminator = ssa.Jump([], [ssa.Edge(top.block, [*firsts, zero])])
        *carried, round = top.block.parameters = [self.function.new_value(each.type) for each in (*firsts, zero)]
        following, more = top.call(W.add, round, self.number(1)), top.call(W.ult, round, rounds)
        ranges = {
            access: [sequence, line.first, self.number(line.slope), rounds]
            for access, (sequence, line) in self.accesses.items()
        }
        for access, operands in ranges.items():
            setup.call(STRIDE, *operands, zero, **access.attributes)
        twins, back = clone_round(self.function, self.loop)
        back.target, back.arguments = top.block, [*back.arguments, following]
        for block, twin in twins.items():
            pairs = zip(block.instructions, twin.instructions, strict=True)
            twin.instructions = [self.simplified(each, copy, ranges, round) for each, copy in pairs]
        top.block.terminator = ssa.Branch([more], [ssa.Edge(twins[header], list(carried)), ssa.Edge(after.block)])
        is_done = after.call(W.eq, rounds, all_rounds)
        lasts = [
            after.call(W.add, line.first, after.call(W.mul, rounds, self.number(line.slope)))
            if (line := self.lines.get(parameter)) and line.slope
            else value
            for parameter, value in zip(header.parameters, carried, strict=True)
        ]
        after.block.terminator = ssa.Branch([is_done], [ssa.Edge(to, list(lasts)) for to in (header, ahead.block)])
        for builder in (ahead, setup, top, after):
            builder.block.terminator.span = builder.span
            self.function.blocks.append(builder.block)
        return top.block

    def simplified(
        self, each: ssa.Instruction, copy: ssa.Instruction, ranges: dict[ssa.Call, list[ssa.Value]], round: ssa.Value
    ) -> ssa.Instruction:
        """The copy of an instruction, given what is known of it."""
        if not (isinstance(each, ssa.Call) and isinstance(copy, ssa.Call) and copy.result):
            return copy
        if each.result in self.truths:
            return ssa.Const(copy.result, self.truths[each.result], each.span)
        if each in ranges:
            return replace(copy, callee=STRIDE, arguments=[*ranges[each], round])
        return replace(copy, callee=WRAPPING[each.callee]) if each in self.unchecked else copy
