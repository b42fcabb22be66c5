"""Natural loops. An irreducible cycle is no loop here: whatever uses this module must leave it alone."""

from __future__ import annotations

from dataclasses import dataclass

from pinfold.ssa.ir import Block, Edge, Function, Jump, Value, resolve
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced
from pinfold.support.trashcan import frees_flatly

Incoming = dict[Block, list[tuple[Block, Edge]]]


@frees_flatly("inner")
@dataclass(slots=True, eq=False)
class Loop:
    """A natural loop. `entries` reach its header from outside, and `latches` from inside."""

    header: Block
    blocks: list[Block]
    """In reverse postorder, without the blocks of inner loops."""
    entries: list[Edge]
    latches: list[tuple[Block, Edge]]
    inner: list[Loop]

    def definitions(self) -> set[Value]:
        defined = {value for block in self.blocks for value in block.parameters}
        return defined | {each.result for block in self.blocks for each in block.instructions if each.result}

    def add_preheader(self, function: Function) -> Block:
        """A new block that every entry now passes, with a parameter for each of the header's."""
        preheader = function.new_block()
        preheader.parameters = [function.new_value(value.type) for value in self.header.parameters]
        for edge in self.entries:
            edge.target = preheader
        self.entries = [Edge(self.header, list(preheader.parameters))]
        preheader.terminator = Jump([], list(self.entries))
        function.blocks.append(preheader)
        return preheader


def find_loops(function: Function) -> list[Loop]:
    """The natural loops, inner ones first, by Tarjan (1974). All blocks must be reachable."""
    order = function.reachable()
    position = {block: index for index, block in enumerate(order)}
    if all(position[target] > index for index, block in enumerate(order) for target in block.successors()):
        return []
    incoming, dominators = function.incoming(), function.dominators()
    loops: dict[Block, Loop] = {}
    absorbed_by: dict[Block, Block] = {}
    for header in paced(order[::-1]):
        latches = [(source, edge) for source, edge in incoming[header] if dominators.dominates(header, source)]
        if not latches:
            continue
        entries = [edge for source, edge in incoming[header] if not dominators.dominates(header, source)]
        loop = loops[header] = Loop(header, [header], entries, latches, [])
        pending = [source for source, _ in latches]
        while pending:
            check_deadline()
            block = resolve(absorbed_by, pending.pop())
            if block is not header:
                absorbed_by[block] = header
                if block in loops:
                    loop.inner.append(loops[block])
                else:
                    loop.blocks.append(block)
                pending += [source for source, _ in incoming[block]]
        loop.blocks.sort(key=position.__getitem__)
    return list(loops.values())
