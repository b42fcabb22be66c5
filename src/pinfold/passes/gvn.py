"""Value numbering: a repeatable call that another dominates is the same value, or never reached.

call f64 %1 $rate(%0)          call f64 %1 $rate(%0)
call f64 %2 $rate(%0)    =>    add f64 %3 %1 %1
add f64 %3 %1 %2
"""

from __future__ import annotations

from collections.abc import Hashable

from pinfold.semantics import Trait
from pinfold.ssa import Block, Call, Const, Function, Instruction, Value
from pinfold.support.pacing import paced


def number_values(function: Function) -> int:
    """Merge equal constants and calls along the dominator tree, and count the calls that went."""
    children = function.dominators().children
    available: dict[Hashable, Value] = {}
    replacements: dict[Value, Value] = {}
    calls = 0
    pending: list[Block | list[Hashable]] = [function.blocks[0]]
    while pending:
        block = pending.pop()
        if isinstance(block, list):
            for key in block:
                del available[key]
            continue
        added: list[Hashable] = []
        kept = []
        for instruction in paced(block.instructions):
            key = _key(function, instruction, replacements)
            if key is not None and instruction.result:
                if key in available:
                    replacements[instruction.result] = available[key]
                    if type(instruction) is Call:
                        calls += 1
                    continue
                available[key] = instruction.result
                added.append(key)
            kept.append(instruction)
        block.instructions = kept
        pending += [added, *children[block]]
    function.replace_uses(replacements)
    return calls


def _key(function: Function, instruction: Instruction, replacements: dict[Value, Value]) -> Hashable:
    """A key that is equal for instructions with the same value, or None for one that may not be merged."""
    if isinstance(instruction, Const):
        return instruction.constant.key
    if not function.repeats(instruction):
        return None
    operands = [replacements.get(value, value).id for value in instruction.arguments]
    if Trait.COMMUTATIVE in instruction.callee.traits:
        operands.sort()
    return instruction.callee, *operands, *instruction.attributes.items()
