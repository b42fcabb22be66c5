"""AIR code as basic blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pinfold.air.ir import Branch, Ending, Instruction, Jump, Label, Return, Step, Switch, Unreachable
from pinfold.semantics import Refusal
from pinfold.support.graph import reverse_postorder

_ENDINGS = frozenset({Jump, Branch, Switch, Return, Unreachable})


@dataclass(slots=True, eq=False)
class Block:
    """`ending` is None where the code runs off the end of the function."""

    label: Label | None
    steps: list[Step] = field(default_factory=list)
    ending: Ending | None = None
    successors: list[Block] = field(default_factory=list)


class LabelRefusal(Refusal):
    def __init__(self, code: str, message: str, instruction: Label | Ending) -> None:
        super().__init__(code, message)
        self.span = instruction.span


def blocks_of(code: Sequence[Instruction]) -> list[Block]:
    """The reachable blocks in reverse postorder. The entry has no label, so nothing leads back to it."""
    entry = block = Block(None)
    labelled: dict[Label, Block] = {}
    for instruction in code:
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
    for block in (entry, *labelled.values()):
        for label in _targets(block.ending):
            if label not in labelled:
                assert block.ending
                raise LabelRefusal("label.undefined", f"@{label.name} is never placed", block.ending)
            block.successors.append(labelled[label])
    return reverse_postorder(entry, lambda block: block.successors) if labelled else [entry]


def _targets(ending: Ending | None) -> list[Label]:
    match ending:
        case Jump():
            return [ending.target]
        case Branch():
            return [ending.then, ending.otherwise]
        case Switch():
            return list(ending.targets)
    return []
