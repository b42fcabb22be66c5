"""Counters: the parameters of a loop's header to which every round adds the same amount."""

from __future__ import annotations

from collections.abc import Mapping

from pinfold import ssa
from pinfold.packs import words
from pinfold.packs.words import W32, W64, W
from pinfold.ssa.loops import Loop

Definitions = Mapping[ssa.Value | None, ssa.Instruction]

WRAPPING = {words.CHECKED_ADD: W.add, words.CHECKED_SUB: W.sub, words.CHECKED_MUL: W.mul}
"""What each checked operation gives where it does not trap."""
_SIGNS = {each: sign for word in (W32, W64) for each, sign in ((words.OF[word].add, 1), (words.OF[word].sub, -1))}


def addend_of(counter: ssa.Value, following: ssa.Value, definitions: Definitions) -> tuple[int, ssa.Value] | None:
    """The sign and the value that are added to a counter to make the following one, if that is how it is made."""
    call = definitions.get(following)
    if not isinstance(call, ssa.Call) or not (sign := _SIGNS.get(WRAPPING.get(call.callee, call.callee))):
        return None
    left, right = call.arguments
    return (sign, right) if left is counter else (sign, left) if right is counter and sign > 0 else None


def step_of(loop: Loop, counter: ssa.Value, definitions: Definitions) -> int | None:
    """The constant that each round adds to it, if it is a parameter of the header."""
    if counter not in loop.header.parameters:
        return None
    index, steps = loop.header.parameters.index(counter), set[int]()
    for _, latch in loop.latches:
        addend = addend_of(counter, latch.arguments[index], definitions)
        amount = addend and definitions.get(addend[1])
        if not addend or not isinstance(amount, ssa.Const):
            return None
        steps.add(addend[0] * amount.value)
    return steps.pop() if len(steps) == 1 else None
