"""Finds the values that must not change between two looks at them.

Another thread may write a host's buffer at any time, and LLVM may then see a new value at each use of one load. That is
harmless for a value which is only computed with and stored. Any other is frozen, which can cost an instruction.
"""

from __future__ import annotations

from pinfold import ssa
from pinfold.packs.memory.callables import STORE
from pinfold.packs.words import OF

_HARMLESS = {each for word in OF.values() for each in (word.add, word.sub, word.mul, word.and_, word.or_, word.xor)}
"""They are defined for all operands."""


def relied_on(function: ssa.Function) -> set[ssa.Value]:
    """The values that reach anything but wrapping arithmetic and the data of a store."""
    values = set[ssa.Value]()
    for block in reversed(function.reachable()):
        end = block.terminator
        values.update(end.arguments, *(edge.arguments for edge in end.edges))
        for each in reversed(block.instructions):
            if isinstance(each, ssa.Call) and (each.callee not in _HARMLESS or each.result in values):
                values.update(each.arguments[1:] if each.callee is STORE else each.arguments)
    return values
