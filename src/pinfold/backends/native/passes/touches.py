"""Finds the accesses to memory that may be the first touch of a page, which takes as long as thousands of steps.

The pages of a host's buffer, and of a static, may not be there until they are touched. Those of a frame or of the heap
are, since they were zeroed, and so is one that an earlier access has surely reached. In a loop, an address that moves
by a known stride meets a new page only now and then.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from pinfold import ssa
from pinfold.backends.native.passes.callables import STRIDE
from pinfold.packs import words
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.layouts import Slot
from pinfold.packs.words import W32, W64
from pinfold.semantics import Descriptor
from pinfold.ssa.loops import Loop
from pinfold.support.deadline import check_deadline

PAGE_BYTES = 4096
"""The smallest page of any target. It also stands for a stride that is longer, or unknown."""

_ADDRESSES = {
    memory.LOAD: slice(0, 1),
    memory.STORE: slice(1, 2),
    memory.CLEAR: slice(0, 1),
    memory.BLIT: slice(0, 2),
}
_ZEROED = {memory.RESERVE, memory.ALLOC, memory.ALLOC_SLICE}
_DERIVED = {memory.ADD, memory.ELEM, memory.SLICE, memory.INDEX, memory.SUBSLICE, memory.SPAN, STRIDE}

# Narrower words are left out: they wrap so often that their jumps would outnumber the pages of their stride.
_WIDE = [words.OF[W32], words.OF[W64]]
_SUMS = {
    *(each for word in _WIDE for each in (word.add, word.sub, word.neg)),
    *(table[W32] for table in (words.SIGN_EXTEND, words.ZERO_EXTEND, words.TRUNCATE)),
    words.CHECKED_ADD,
    words.CHECKED_SUB,
    memory.ADD,
    memory.SLICE,
    memory.SPAN,
}
_PRODUCTS = {words.CHECKED_MUL, *(word.mul for word in _WIDE)}
_SHIFTS = {word.shl: word.type.bits for word in _WIDE}

Touches = Mapping[ssa.Call, list[ssa.Value]]
ConstantOf = Callable[[ssa.Value], int | None]


def find_touches(function: ssa.Function) -> Touches:
    """For each access, its addresses that may lie in a fresh page. The blocks must be in reverse postorder."""
    zeroed: set[ssa.Value | None] = set()
    touched: dict[tuple[ssa.Value, int, Descriptor], ssa.Block] = {}
    touches, dominators = {}, function.dominators()
    for block in function.blocks:
        for call in _calls(block):
            check_deadline()
            if call.callee in _ZEROED or (call.callee in _DERIVED and call.arguments[0] in zeroed):
                zeroed.add(call.result)
            if call.callee not in _ADDRESSES:
                continue
            addresses = [address for address in call.arguments[_ADDRESSES[call.callee]] if address not in zeroed]
            if addresses and call.callee in (memory.LOAD, memory.STORE):
                # A page that has only been read is still fresh for a write.
                page = addresses[0], call.attributes["offset"] // PAGE_BYTES, call.callee
                if page in touched and dominators.dominates(touched[page], block):
                    continue
                touched[page] = block
            touches[call] = addresses
    return touches


def _calls(block: ssa.Block) -> list[ssa.Call]:
    return [each for each in block.instructions if isinstance(each, ssa.Call)]


def swept_bytes(loop: Loop, touches: Touches, steps: Mapping[ssa.Value, int | None], constant_of: ConstantOf) -> int:
    """The sum of the strides of an innermost loop's touches. `steps` has what a round adds to each parameter."""
    calls = [call for block in loop.blocks for call in _calls(block)]
    strides = {value: PAGE_BYTES for block in loop.blocks for value in block.parameters}
    strides |= {value: min(abs(step), PAGE_BYTES) for value, step in steps.items() if step is not None}
    keeps_slots = not any(map(_may_write_slot, calls))
    for call in calls:
        check_deadline()
        if call.result:
            operands = [strides.get(value, 0) for value in call.arguments]
            strides[call.result] = min(_stride(call, operands, keeps_slots, constant_of), PAGE_BYTES)
    return sum(strides.get(address, 0) for call in calls for address in touches.get(call, ()))


def _may_write_slot(call: ssa.Call) -> bool:
    if call.callee is memory.STORE:
        return isinstance(call.attributes["type"], Slot)
    return call.callee in (memory.BLIT, memory.CLEAR)


def _stride(call: ssa.Call, operands: list[int], keeps_slots: bool, constant_of: ConstantOf) -> int:
    """The most that a result moves in a round, given the same of the operands."""
    callee = call.callee
    if not any(operands):
        is_kept_slot = keeps_slots and callee is memory.LOAD and isinstance(call.attributes["type"], Slot)
        return 0 if callee.repeatable or is_kept_slot else PAGE_BYTES
    if callee in _SUMS:
        return sum(operands)
    if callee in (memory.ELEM, memory.INDEX, memory.SUBSLICE):
        return operands[0] + operands[1] * int(call.attributes["stride"])
    if callee is STRIDE and (step := constant_of(call.arguments[2])) is not None:
        return operands[4] * abs(step) * int(call.attributes["stride"])
    if callee in _PRODUCTS:
        for factor in map(constant_of, call.arguments):
            if factor is not None:
                return sum(operands) * abs(factor)
    if callee in _SHIFTS and (count := constant_of(call.arguments[1])) is not None:
        return operands[0] << count % _SHIFTS[callee]
    return PAGE_BYTES
