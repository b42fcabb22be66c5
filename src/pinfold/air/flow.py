"""AIR code as basic blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pinfold.air.ir import Branch, Call, Ending, Instruction, Jump, Label, Load, Push, Return, Step, Switch, Unreachable
from pinfold.semantics import Refusal
from pinfold.support.graph import reverse_postorder
from pinfold.support.pacing import paced
from pinfold.support.trashcan import frees_flatly

_ENDINGS = frozenset({Jump, Branch, Switch, Return, Unreachable})


@frees_flatly("successors")
@dataclass(slots=True, eq=False)
class Block:
    """A basic block. `ending` is None where the code runs off the end of the function."""

    label: Label | None
    steps: list[Step] = field(default_factory=list)
    ending: Ending | None = None
    successors: list[Block] = field(default_factory=list)


class LabelRefusal(Refusal):
    """A refusal of a label that is placed twice or never, with the place to report."""

    def __init__(self, code: str, message: str, instruction: Label | Ending) -> None:
        super().__init__(code, message)
        self.span = instruction.span


def blocks_of(code: Sequence[Instruction]) -> list[Block]:
    """The reachable blocks in reverse postorder. The entry has no label, so nothing leads back to it."""
    entry = block = Block(None)
    labelled: dict[Label, Block] = {}
    for instruction in paced(code):
        if type(instruction) is Label:
            if instruction in labelled:
                raise LabelRefusal("label.duplicate", f"@{instruction.name} is placed twice", instruction)
            block.ending = block.ending or Jump(instruction)
            block = labelled[instruction] = Block(instruction)
        elif block.ending is None:
            if type(instruction) in _ENDINGS:
                block.ending = instruction  # type: ignore[assignment]
            else:
                block.steps.append(instruction)  # type: ignore[arg-type]
    for block in paced([entry, *labelled.values()]):
        for label in _targets(block.ending):
            if label not in labelled:
                assert block.ending
                raise LabelRefusal("label.undefined", f"@{label.name} is never placed", block.ending)
            block.successors.append(labelled[label])
    return reverse_postorder(entry, lambda block: block.successors) if labelled else [entry]


class StackUse(NamedTuple):
    """The height of the stack at the start of a block, and the lowest that it falls to inside."""

    start: int
    lowest: int


def stack_use(blocks: Sequence[Block]) -> dict[Block, StackUse]:
    """The use of the stack by each block of a verified function, given as `blocks_of` orders them."""
    starts, uses = {blocks[0]: 0}, {}
    for block in blocks:
        height = lowest = starts[block]
        for step in paced(block.steps):
            if type(step) is Call:
                height -= step.count
                lowest = min(lowest, height)
                height += 1 if step.result else 0
            else:
                height += 1 if isinstance(step, Load | Push) else -1
                lowest = min(lowest, height)
        if isinstance(block.ending, Branch | Switch):
            height -= 1
        uses[block] = StackUse(starts[block], min(lowest, height))
        starts.update(dict.fromkeys(block.successors, height))
    return uses


def _targets(ending: Ending | None) -> list[Label]:
    match ending:
        case Jump():
            return [ending.target]
        case Branch():
            return [ending.then, ending.otherwise]
        case Switch():
            return list(ending.targets)
    return []


def has_loop(code: Sequence[Instruction]) -> bool:
    """Whether some jump goes backward."""
    placed = set()
    for each in code:
        if type(each) is Label:
            placed.add(each)
        elif (type(each) is Jump and each.target in placed) or (
            type(each) is Branch and not placed.isdisjoint((each.then, each.otherwise))
        ):
            return True
    return False
