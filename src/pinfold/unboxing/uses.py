"""What is found out once about a function of the front end's: its order, its loops, and who reads each value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pinfold import ssa
from pinfold.packs.values.containers import BOX
from pinfold.packs.values.displays import CLOSE
from pinfold.packs.values.exceptions import CAUGHT
from pinfold.packs.values.iterators import DONE
from pinfold.packs.values.types import ADMIT, ASSUME, GIVEN, LIST

_SAME_VALUE = frozenset({BOX, ASSUME, ADMIT, CLOSE[LIST]})

Use = tuple[ssa.Call | None, int]
"""A call and the position of its operand, or None for a terminator."""


class Survey:
    """With `may_catch`, the module has a `try`, so what a path does before it raises may matter."""

    def __init__(self, function: ssa.Function, may_catch: bool) -> None:
        self.blocks = function.reachable()
        position = {block: index for index, block in enumerate(self.blocks)}
        self.headers = {to for block in self.blocks for to in block.successors() if position[to] <= position[block]}
        self.returning = _returning(function, self.blocks)
        """The blocks from which a return can be reached. The others can only raise."""
        self.size = function.size()
        self.is_generator = any(call.callee is GIVEN and call.attributes["value"] is DONE for call in function.calls())
        self.block_of = {call: block for block in self.blocks for call in block.instructions}
        self._uses = defaultdict[ssa.Value, list[Use]](list)
        caught = [block for call, block in self.block_of.items() if getattr(call, "callee", None) is CAUGHT]
        dominators = function.dominators() if caught else None
        self.rare = {
            each for each in self.blocks if dominators and any(dominators.dominates(at, each) for at in caught)
        }
        """The blocks of handlers, and those that can only raise. They give up where they have no machine code."""
        self.rare.update(each for each in self.blocks if each not in self.returning)
        for block in self.blocks if may_catch else self.returning:
            for call in block.instructions:
                for at, value in enumerate(call.arguments if isinstance(call, ssa.Call) else ()):
                    self._uses[value].append((call, at))  # type: ignore[arg-type]
            end = block.terminator
            for value in (*end.arguments, *(each for edge in end.edges for each in edge.arguments)):
                self._uses[value].append((None, 0))

    def uses(self, value: ssa.Value | None) -> Iterator[Use]:
        """Those of a value, and of what is the same value under another type."""
        pending = [value] if value else []
        while pending:
            for call, at in self._uses.get(pending.pop(), ()):
                if call and call.result and call.callee in _SAME_VALUE:
                    pending.append(call.result)
                else:
                    yield call, at


def _returning(function: ssa.Function, blocks: list[ssa.Block]) -> set[ssa.Block]:
    incoming, found = function.incoming(), set()
    pending = [block for block in blocks if isinstance(block.terminator, ssa.Return)]
    while pending:
        block = pending.pop()
        if block not in found:
            found.add(block)
            pending += [source for source, _ in incoming[block]]
    return found
