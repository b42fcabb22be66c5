"""Finds where a local's values meet, so that lifting need not carry it through every block on the way to a read.

Values meet at the iterated dominance frontier of the stores (Cytron et al., 1991). The frontiers come from the walk in
Cooper, Harvey and Kennedy (2001). They can be quadratic in the size of the graph, so the search has a linear budget.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from pinfold.air import Block
from pinfold.support.deadline import check_deadline
from pinfold.support.graph import Dominators
from pinfold.support.pacing import paced

_SEARCH_PER_INSTRUCTION = 32


class Definitions:
    """The blocks that give one local a new value, by a store or as a join of different values."""

    def __init__(self, dominators: Dominators[Block], stores: Collection[Block], joins: set[Block]) -> None:
        self.joins = joins
        self._dominators = dominators
        # In the dominator tree's preorder, each block in `_nearest` holds from its number in `_starts` to the next.
        self._starts: list[int] = []
        self._nearest: list[Block | None] = []
        enclosing: list[Block] = []
        for block in paced(sorted(joins.union(stores), key=dominators.subtree_start)):
            self._close(enclosing, dominators.subtree_start(block))
            enclosing.append(block)
            self._starts.append(dominators.subtree_start(block))
            self._nearest.append(block)
        self._close(enclosing, len(dominators.children))

    def _close(self, enclosing: list[Block], number: int) -> None:
        while enclosing and self._dominators.subtree_end(enclosing[-1]) <= number:
            self._starts.append(self._dominators.subtree_end(enclosing.pop()))
            self._nearest.append(enclosing[-1] if enclosing else None)

    def reaching(self, block: Block) -> Block:
        """The block whose definition holds at the start of `block`, which is itself if it is a join."""
        if block in self.joins:
            return block
        above = self._dominators.subtree_start(self._dominators.parents[block])
        nearest = self._nearest[bisect_right(self._starts, above) - 1]
        assert nearest, "the verifier proved that every path assigns the local"
        return nearest


class JoinFinder:
    """The dominance frontiers and loops of one function. Each query gives None once the budget is spent."""

    def __init__(self, blocks: Sequence[Block], predecessors: Mapping[Block, Sequence[Block]]) -> None:
        self._predecessors = predecessors
        self._dominators = Dominators(blocks[0], lambda block: block.successors)
        self._budget = _SEARCH_PER_INSTRUCTION * sum(len(block.steps) + len(block.successors) for block in blocks)
        self._frontiers: dict[Block, set[Block]] = defaultdict(set)
        parents = self._dominators.parents
        for join in paced(blocks):
            for block in paced(predecessors[join]):
                while self._budget >= 0 and block is not parents[join] and join not in self._frontiers[block]:
                    self._frontiers[block].add(join)
                    self._budget -= 1
                    block = parents[block]

    def definitions(self, stores: Collection[Block]) -> Definitions | None:
        """The definitions of a local that those blocks store to."""
        joins: set[Block] = set()
        pending = list(stores)
        while pending and self._budget >= 0:
            check_deadline()
            frontier = self._frontiers[pending.pop()]
            self._budget -= len(frontier)
            pending += frontier - joins
            joins |= frontier
        return Definitions(self._dominators, stores, joins) if self._budget >= 0 else None

    def loop(self, header: Block, latches: Sequence[Block]) -> set[Block] | None:
        """The blocks of a natural loop. Also None if a latch can be reached without passing the header."""
        if not all(self._dominators.dominates(header, latch) for latch in latches):
            return None
        blocks, pending = {header}, list(latches)
        while pending and self._budget >= 0:
            check_deadline()
            self._budget -= 1
            block = pending.pop()
            if block not in blocks:
                blocks.add(block)
                pending += self._predecessors[block]
        return blocks if self._budget >= 0 else None
