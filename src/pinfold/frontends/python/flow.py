"""Which assignments reach which reads, within one function.

The graph is built while a function's tree is walked. Each read then looks back for its assignments on demand, as in
Braun et al., "Simple and Efficient Construction of Static Single Assignment Form" (2013). Assignments that reach a
common read form a *web*, which is what gets one type and one place.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from pinfold.support.deadline import check_deadline


@dataclass(slots=True, eq=False)
class Reaching:
    """An assignment, or a point where several may meet. `users` are the points that it flows on to."""

    node: ast.AST | None = None
    users: list[Reaching] = field(default_factory=list)
    is_assigned: bool = False
    """Whether some path to it assigns the name."""
    may_be_unbound: bool = False
    leader: Reaching | None = None

    def root(self) -> Reaching:
        """The one that stands for its web."""
        point = self
        while point.leader:
            point.leader = point.leader.leader or point.leader
            point = point.leader
        return point


@dataclass(slots=True, eq=False)
class Block:
    """A run of code. Its predecessors are numbers, so that a long chain of blocks is freed without recursion."""

    number: int
    predecessors: list[int]
    assigned: dict[str, Reaching] = field(default_factory=dict)


class Flow:
    """The blocks of one function. Code that nothing reaches is in a block that has no predecessor and is not first."""

    def __init__(self) -> None:
        self.blocks = [Block(0, [])]
        self.block = self.blocks[0]
        self._starts: dict[tuple[int, str], Reaching] = {}
        self._assignments: list[Reaching] = []

    @property
    def is_reachable(self) -> bool:
        return self._is_live(self.block)

    @staticmethod
    def _is_live(block: Block) -> bool:
        return bool(block.predecessors) or not block.number

    def start(self, *predecessors: Block) -> Block:
        """Go on in a new block."""
        self.block = Block(len(self.blocks), [])
        self.blocks.append(self.block)
        self.link(predecessors, self.block)
        return self.block

    def link(self, sources: Iterable[Block], target: Block) -> None:
        target.predecessors += [each.number for each in sources if self._is_live(each)]

    def assign(self, name: str, node: ast.AST) -> Reaching:
        self.block.assigned[name] = assignment = Reaching(node, is_assigned=True)
        self._assignments.append(assignment)
        return assignment

    def at_start(self, block: Block, name: str) -> Reaching:
        """What reaches the start of a block, once all the blocks are there. `solve` then fills it in."""
        if (block.number, name) not in self._starts:
            self._starts[block.number, name] = Reaching()
            pending = [block]
            while pending:
                check_deadline()
                current = pending.pop()
                point = self._starts[current.number, name]
                point.may_be_unbound = not current.number
                for number in current.predecessors:
                    source = self.blocks[number].assigned.get(name) or self._starts.get((number, name))
                    if source is None:
                        source = self._starts[number, name] = Reaching()
                        pending.append(self.blocks[number])
                    source.users.append(point)
        return self._starts[block.number, name]

    def solve(self) -> None:
        """Spread what is known forward, and join each assignment with the points that it reaches."""
        pending = [*self._assignments, *(each for each in self._starts.values() if each.may_be_unbound)]
        while pending:
            check_deadline()
            point = pending.pop()
            for user in point.users:
                if point.is_assigned and (mine := point.root()) is not (theirs := user.root()):
                    theirs.leader = mine
                if point.is_assigned > user.is_assigned or point.may_be_unbound > user.may_be_unbound:
                    user.is_assigned |= point.is_assigned
                    user.may_be_unbound |= point.may_be_unbound
                    pending.append(user)
        for point in (*self._assignments, *self._starts.values()):
            point.users.clear()
