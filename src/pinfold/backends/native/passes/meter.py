"""Adds the calls that charge fuel: on each edge that does not go forward, and on entering a function.

A small function that closes no cycle of calls is *prepaid*: its callers count its cost as their own, and it neither
charges on entry nor checks the stack.

A check inside a loop would stop LLVM from vectorising it. So an innermost loop that counts by a constant and calls
nothing runs in strips, and pays for a whole strip as it leaves it.

An access that may touch a fresh page has a *surcharge*, which only a call with large buffers or statics pays. Neither a
strip nor a run of code without loops touches many pages before a charge. A function that does much after a call pays
again as it returns: what the frames of a recursion paid on the way down would otherwise all be done on the way up, with
no look at the clock.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import NamedTuple

from pinfold import ssa
from pinfold.backends.native.passes.callables import CHARGE
from pinfold.backends.native.passes.counters import step_of
from pinfold.backends.native.passes.inline import callees, callees_first
from pinfold.backends.native.passes.touches import PAGE_BYTES, find_touches, swept_bytes
from pinfold.backends.native.passes.versioning import Copy
from pinfold.backends.native.runtime.meters import FRESH_BYTES, PORTION, SHORT_PORTION
from pinfold.packs import words
from pinfold.packs.control import CALL, SELECT
from pinfold.packs.floats import LIBM
from pinfold.packs.memory.callables import CALL_INDIRECT, FUNCTION_ADDRESS, RESERVE
from pinfold.packs.words import W32, W64, WordCallables
from pinfold.semantics import Constant, Module, Trait
from pinfold.ssa.loops import Loop, find_loops
from pinfold.support.deadline import check_deadline

_BELOW = {compare: words.OF[word] for word in (W32, W64) for compare in (words.OF[word].slt, words.OF[word].ult)}


_DEAR = dict.fromkeys(LIBM.values(), 30) | {LIBM["fmod"]: 1000}
"""`fmod` takes a step for each bit by which its operands' exponents differ."""


MOST_PREPAID = 1500
_SHORTEST_STRIP = 64
_VECTOR_ROUNDS = (256, 64, 1)
"""A strip is a multiple of one of these, so that a vectorised loop has no odd rounds to do at its end."""
_TOUCH_STEPS = SHORT_PORTION * PAGE_BYTES // FRESH_BYTES
_MOST_UNPAID_SURCHARGE = 256 * _TOUCH_STEPS
_MOST_UNWINDING_STEPS = 32
"""What a function may do after a call without paying again."""


class _Work(NamedTuple):
    """The work of an instruction or of a pass through some code: its steps, and the surcharge for its touches."""

    steps: int
    surcharge: int


class _Strip(NamedTuple):
    """The most rounds in a strip, the work of each, and the surcharge for the pages on which the strip starts."""

    length: int
    round: _Work
    start_surcharge: int

    def work(self, rounds: int) -> _Work:
        return _Work(rounds * self.round.steps, self.start_surcharge + rounds * self.round.surcharge)


def _total(works: list[_Work]) -> _Work:
    return _Work(sum(work.steps for work in works), sum(work.surcharge for work in works))


def weight(function: ssa.Function) -> int:
    """The number of instructions, parameters and operands: each can cost LLVM some work, and a frame a slot."""
    operands = sum(len(block.parameters) + sum(map(len, block.operand_lists())) for block in function.blocks)
    return function.size() + operands


def meter(
    module: Module[ssa.Function],
    is_simple: Callable[[ssa.Call], bool],
    is_linked: bool,
    resumable: Mapping[ssa.Block, Copy],
) -> Collection[str]:
    """Add the charges, and give the prepaid functions. Any function of a linked module may be called.

    `resumable` are the headers of loops that count from 0 and may stop after any round.
    """
    functions = module.functions
    calls = [call for function in functions.values() for call in function.calls()]
    called = {call.attributes["function"] for call in calls if call.callee in (CALL, FUNCTION_ADDRESS)}
    must_charge = {call.attributes["function"] for call in calls if call.callee is FUNCTION_ADDRESS}
    works: dict[str, _Work] = {}
    weights: dict[str, int] = {}
    for name in callees_first(module):
        check_deadline()
        function = functions[name]
        must_charge.update(callees(function))  # This matters only to those still to come, which close a cycle.
        reserved = sum(call.attributes["layout"].layout.size for call in function.calls() if call.callee is RESERVE)
        total = weight(function) + reserved // 16 + sum(weights.get(each, 0) for each in callees(function))
        prepaid = name not in must_charge and total <= MOST_PREPAID and not is_linked
        work = _Meter(module, function, is_simple, works, resumable).run(
            is_called=is_linked or name in called, prepaid=prepaid
        )
        if prepaid:
            works[name], weights[name] = work, total
    return works


class _Meter:
    def __init__(
        self,
        module: Module[ssa.Function],
        function: ssa.Function,
        is_simple: Callable[[ssa.Call], bool],
        prepaid: dict[str, _Work],
        resumable: Mapping[ssa.Block, Copy],
    ) -> None:
        self.resumable = resumable
        self.module = module
        self.function = function
        self.is_simple = is_simple
        self.prepaid = prepaid
        function.drop_unreachable()
        self.position = {block: index for index, block in enumerate(function.blocks)}
        self.touches = find_touches(function)
        self.works = {block: _total([_Work(1, 0), *map(self.work, block.instructions)]) for block in function.blocks}
        self.work_before = [*accumulate(self.works.values(), lambda *pair: _total([*pair]), initial=_Work(0, 0))]
        self.definitions = {each.result: each for block in function.blocks for each in block.instructions}
        self.paid: set[ssa.Edge] = set()

    def work(self, instruction: ssa.Instruction) -> _Work:
        """The work of an instruction. Bulk work that is written in line is paid for here, by its size."""
        check_deadline()
        if not isinstance(instruction, ssa.Call):
            return _Work(0, 0)
        callee, attributes = instruction.callee, instruction.attributes
        if callee is CALL and (inner := self.prepaid.get(attributes["function"])):
            return _Work(1 + inner.steps, inner.surcharge)
        layout = attributes.get("layout")
        size = attributes.get("size") or (layout.layout.size if layout else 0)
        steps = 1 + _DEAR.get(callee, 0) + (min(size, 1 << 14) >> 5)
        return _Work(steps, _TOUCH_STEPS * len(self.touches.get(instruction, ())))

    def work_between(self, first: ssa.Block, last: ssa.Block) -> _Work:
        """The work of two blocks and of all that lie between them."""
        before, after = self.work_before[self.position[first]], self.work_before[self.position[last] + 1]
        return _Work(after.steps - before.steps, after.surcharge - before.surcharge)

    def run(self, is_called: bool, prepaid: bool) -> _Work:
        """Meter the function, and give the work of one pass through it."""
        function, position = self.function, self.position
        self.charge_long_runs()
        if is_called:
            self.charge_returns()
        backward = [
            (block, edge, self.work_between(edge.target, block))
            for block in function.blocks
            for edge in block.terminator.edges
            if position[edge.target] <= position[block]
        ]
        loops = [loop for loop in find_loops(function) if not loop.inner]
        for loop in loops:  # One loop's entry may be another's exit, and each rewrites its own.
            loop.entries = [self.split(edge, loop.header).block.terminator.edges[0] for edge in loop.entries]
        for loop in loops:
            check_deadline()
            self.strip(loop)
        for block, edge, work in backward:
            if edge not in self.paid:
                self.charge_constant(self.split(edge, block), work)
        if is_called and not prepaid:
            self.charge_constant(self.builder(function.blocks[0], function.blocks[0]), self.work_before[-1])
        return self.work_before[-1]

    def forward(self, block: ssa.Block) -> list[ssa.Block]:
        return [target for target in block.successors() if self.position[target] > self.position[block]]

    def charge_long_runs(self) -> None:
        """Charge wherever a path without loops has made many touches."""
        most = dict.fromkeys(self.function.blocks, 0)
        for block in self.function.blocks:
            surcharge, instructions, block.instructions = most[block], block.instructions, []
            for each in instructions:
                block.instructions.append(each)
                surcharge += self.work(each).surcharge
                if surcharge > _MOST_UNPAID_SURCHARGE:
                    self.charge_constant(self.builder(block, block), _Work(0, surcharge))
                    surcharge = 0
            for target in self.forward(block):
                most[target] = max(most[target], surcharge)

    def charge_returns(self) -> None:
        """Charge, ahead of each return, for the dearest path to it from a call that is not prepaid."""
        dearest: dict[ssa.Block, _Work] = {}
        for block in self.function.blocks:
            work = dearest.get(block)
            for each in block.instructions:
                if isinstance(each, ssa.Call) and self.may_recurse(each):
                    is_paid = each.attributes.get("function") == self.function.name  # Its entry charges a whole pass.
                    work = _Work(0, 0) if work is None or is_paid else work
                elif work is not None:
                    work = _total([work, self.work(each)])
            if work is None:
                continue
            owed = work if work.steps > _MOST_UNWINDING_STEPS else _Work(0, work.surcharge)
            if isinstance(block.terminator, ssa.Return) and any(owed):
                self.charge_constant(self.builder(block, block), owed)
            for target in self.forward(block):
                dearest[target] = _Work(*map(max, dearest.get(target, work), work))

    def may_recurse(self, call: ssa.Call) -> bool:
        return call.callee is CALL_INDIRECT or (call.callee is CALL and call.attributes["function"] not in self.prepaid)

    def builder(self, block: ssa.Block, like: ssa.Block) -> ssa.Builder:
        return ssa.Builder(self.module, self.function, block, like.terminator.span or self.function.span)

    def split(self, edge: ssa.Edge, source: ssa.Block) -> ssa.Builder:
        """A new block on the edge."""
        block = self.function.new_block()
        block.terminator = ssa.Jump([], [ssa.Edge(edge.target, edge.arguments)])
        edge.target, edge.arguments = block, []
        self.function.blocks.append(block)
        return self.builder(block, source)

    def charge_constant(self, builder: ssa.Builder, work: _Work) -> None:
        builder.perform(CHARGE, [builder.constant(Constant(W64, amount)) for amount in work])

    def constant_of(self, value: ssa.Value) -> int | None:
        definition = self.definitions.get(value)
        return definition.value if isinstance(definition, ssa.Const) else None

    def is_tight(self, loop: Loop) -> bool:
        """Whether each round takes a short, known time."""
        inside = set(loop.blocks) - {loop.header}
        return not any(
            any(to in inside and self.position[to] <= self.position[block] for to in block.successors())
            or not all(self.is_simple(each) for each in block.instructions if isinstance(each, ssa.Call))
            for block in loop.blocks
        )

    def strip(self, loop: Loop) -> None:
        """Make the loop run in strips, if it compares a counter with a bound that stays the same."""
        header, end = loop.header, loop.header.terminator
        test = self.definitions.get(end.arguments[0]) if isinstance(end, ssa.Branch) else None
        if not isinstance(test, ssa.Call) or Trait.COMPARISON not in test.callee.traits or not self.is_tight(loop):
            return
        varying = loop.definitions()
        moving = [value for value in test.arguments if value in varying and self.constant_of(value) is None]
        step = step_of(loop, moving[0], self.definitions) if len(moving) == 1 else None
        if not step:
            return
        self.paid.update(latch for _, latch in loop.latches)
        strip = self.strip_of(loop)
        upward = (
            step == 1
            and test.callee in _BELOW
            and test.arguments[0] is moving[0]
            and end.edges[1].target not in loop.blocks
        )
        # A strip's last test runs again as the next strip's first.
        if upward and all(isinstance(each, ssa.Const) or each.callee.repeatable for each in header.instructions):
            self.strip_by_bound(loop, test, strip)
        else:
            self.strip_by_rounds(loop, strip)

    def strip_of(self, loop: Loop) -> _Strip:
        """The longest strip that takes no more than a portion of steps, and sweeps few pages."""
        work = _total([self.works[block] for block in loop.blocks])
        steps = {parameter: step_of(loop, parameter, self.definitions) for parameter in loop.header.parameters}
        swept = swept_bytes(loop, self.touches, steps, self.constant_of)
        length = min(max(PORTION // work.steps, _SHORTEST_STRIP), FRESH_BYTES // max(swept, 1))
        length -= length % next(width for width in _VECTOR_ROUNDS if width <= max(length, 1))
        return _Strip(max(length, 1), _Work(work.steps, swept * _TOUCH_STEPS // PAGE_BYTES), work.surcharge)

    def strip_by_rounds(self, loop: Loop, strip: _Strip) -> None:
        """End each strip by a second counter."""
        header, inside, rounds = loop.header, set(loop.blocks), self.function.new_value(W64)
        preheader = loop.add_preheader(self.function)
        header.parameters.append(rounds)
        loop.entries[0].arguments.append(self.builder(preheader, header).constant(Constant(W64, 0)))
        for block in loop.blocks:
            for edge in block.terminator.edges:
                if edge.target not in inside:
                    self.charge_rounds(self.split(edge, block), words.W, rounds, strip)
        for block, edge in loop.latches:
            latch = self.split(edge, block)
            (onward,) = latch.block.terminator.edges
            again = ssa.Edge(preheader, list(onward.arguments))
            self.charge_constant(self.split(again, block), strip.work(strip.length))
            onward.arguments.append(latch.call(words.W.add, rounds, latch.constant(Constant(W64, 1))))
            more = latch.call(words.W.ult, onward.arguments[-1], latch.constant(Constant(W64, strip.length)))
            latch.block.terminator = ssa.Branch([more], [onward, again])

    def strip_by_bound(self, loop: Loop, test: ssa.Call, strip: _Strip) -> None:
        """End each strip of `counter < bound`, going up by one, by a nearer bound, which costs a round nothing."""
        header, inside, (counter, bound) = loop.header, set(loop.blocks), test.arguments
        word, index = _BELOW[test.callee], header.parameters.index(counter)
        fixed_bound = self.constant_of(bound)
        starts = [self.constant_of(edge.arguments[index]) for edge in loop.entries]
        preheader = loop.add_preheader(self.function)
        before = self.builder(preheader, header)
        if fixed_bound is not None and all(
            start is not None and 0 <= start <= fixed_bound <= strip.length for start in starts
        ):
            self.charge_constant(before, strip.work(fixed_bound))
            return
        first = preheader.parameters[index]
        if fixed_bound is not None:
            bound = before.constant(Constant(word.type, fixed_bound))
        if header in self.resumable:
            cap = self.resumable[header].cap
            cap.value = min(cap.value, strip.length)  # LLVM then sees that the limit below changes nothing.
            most = before.constant(Constant(W64, strip.length))
            test.arguments[1] = rounds = before.call(SELECT, before.call(word.ult, most, bound), most, bound)
            self.charge_rounds(self.split(header.terminator.edges[1], header), word, rounds, strip)
            return
        highest = before.constant(Constant(word.type, word.type.high))
        if test.callee is word.slt and all(start is not None and start >= 0 for start in starts):
            # This changes nothing, but tells LLVM that the counter is not negative, which settles bounds checks.
            first = before.call(word.and_, first, highest)
            if least := min(start or 0 for start in starts):  # The same goes for an index such as `counter - 1`.
                floor = before.constant(Constant(word.type, least))
                first = before.call(SELECT, before.call(word.slt, first, floor), floor, first)
            loop.entries[0].arguments[index] = first
        limit = before.call(word.add, first, before.constant(Constant(word.type, strip.length)))
        limit = before.call(SELECT, before.call(test.callee, first, limit), limit, bound)
        limit = before.call(SELECT, before.call(test.callee, limit, bound), limit, bound)
        within = self.builder(header, header).call(test.callee, counter, limit)
        header.terminator.arguments = [within]
        for block in loop.blocks:
            for edge in block.terminator.edges:
                if edge.target not in inside:
                    leaving = self.split(edge, block)
                    self.charge_rounds(leaving, word, leaving.call(word.sub, counter, first), strip)
                    if block is header:
                        again = ssa.Edge(preheader, list(header.parameters))
                        more = leaving.call(test.callee, counter, bound)
                        leaving.block.terminator = ssa.Branch([more], [again, *leaving.block.terminator.edges])

    def charge_rounds(self, builder: ssa.Builder, word: WordCallables, rounds: ssa.Value, strip: _Strip) -> None:
        if word.type is not W64:
            rounds = builder.call(words.ZERO_EXTEND[word.type], rounds)
        steps, surcharge = (
            builder.call(words.W.mul, rounds, builder.constant(Constant(W64, amount))) for amount in strip.round
        )
        surcharge = builder.call(words.W.add, surcharge, builder.constant(Constant(W64, strip.start_surcharge)))
        builder.perform(CHARGE, [steps, surcharge])
