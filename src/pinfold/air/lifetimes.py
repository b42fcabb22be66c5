"""Where locals die, so that a back end can let go of the host's objects in them, and they no longer count as live."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, count

from pinfold.air.flow import Block, stack_use
from pinfold.air.ir import Call, Instruction, Load, Local, Push, Store
from pinfold.semantics import TypeTrait
from pinfold.support.pacing import paced


def deaths(blocks: Sequence[Block]) -> dict[Instruction, list[Local]]:
    """For the steps that leave the stack empty, the managed locals that nothing reads after them.

    Only steps outside loops count. There a local is dead once it has no use further on in the order of the blocks.
    """
    position = {block: index for index, block in enumerate(blocks)}
    loops = [0] * (len(blocks) + 1)
    last: dict[Local, int] = {}
    counts: Counter[Instruction] = Counter(step for block in blocks for step in block.steps)
    numbers = count()
    stored: set[Local] = set()
    for index, block in enumerate(paced(blocks)):
        for target in block.successors:
            if position[target] <= index:
                loops[position[target]] += 1
                loops[index + 1] -= 1
        for step, number in zip(block.steps, numbers, strict=False):
            if isinstance(step, Load | Store) and TypeTrait.MANAGED in step.local.type.traits:
                last[step.local] = number
                stored.update([step.local] if type(step) is Store else ())
    found: dict[Instruction, list[Local]] = {}
    waiting: list[Local] = []
    heights, numbers = stack_use(blocks), count()
    for block, depth in zip(blocks, accumulate(loops), strict=False):
        height = heights[block].start
        for step, number in zip(paced(block.steps), numbers, strict=False):
            if isinstance(step, Load | Store) and step.local in stored and last[step.local] == number:
                waiting.append(step.local)
            if type(step) is Call:
                height += bool(step.result) - step.count
            else:
                height += 1 if isinstance(step, Load | Push) else -1
            if not height and not depth and counts[step] == 1:  # One instruction may stand in two places.
                found[step], waiting = waiting, []
    return found
