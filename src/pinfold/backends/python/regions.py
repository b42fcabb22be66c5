"""The layout of any graph of blocks, as a sequence of regions.

A block with one predecessor is nested inside it, up to a depth that CPython accepts. Any other starts a region, and
regions follow one another, each guarded by the variable `at` if a jump can pass over it.
"""

from __future__ import annotations

import ast
import math
from collections import Counter
from itertools import accumulate

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body, Item
from pinfold.backends.python.nodes import NOWHERE
from pinfold.support.pacing import paced

_MOST_NESTING = 16
_FAN_OUT = 8


class Regions(Body):
    """A body whose jumps set `at`, and go round one loop if they lead backward."""

    def _find_regions(self) -> dict[air.Block, int]:
        """The blocks that start a region, each with the region's number."""
        predecessors = Counter(successor for block in self.blocks for successor in block.successors)
        depths: dict[air.Block, int] = {}
        regions: dict[air.Block, int] = {}
        for block in paced(self.blocks):
            if depths.get(block, _MOST_NESTING) >= _MOST_NESTING or predecessors[block] > 1:
                regions[block], depths[block] = len(regions), 0
            if not isinstance(block.ending, air.Switch):
                for successor in block.successors:
                    depths.setdefault(successor, depths[block] + 1)
        return regions

    def statements(self) -> list[ast.stmt]:
        self.regions = self._find_regions()
        self.jumps: list[tuple[int, int, list[ast.stmt]]] = []
        bodies: list[list[ast.stmt]] = []
        for block, region in self.regions.items():
            self.region = region
            stack = self.slots[: self.heights[block]]
            bodies.append([])
            self.block(block, stack, bodies[-1])
        return self._arrange(bodies) if len(bodies) > 1 else bodies[0]

    def _arrange(self, bodies: list[list[ast.stmt]]) -> list[ast.stmt]:
        """The regions' statements in sequence, with the guards and the loop that their jumps need."""
        looping = {source for source, target, _ in self.jumps if source == target}
        restart = min((target for source, target, _ in self.jumps if target < source), default=len(bodies))
        furthest = [0] * len(bodies)
        for source, target, _ in self.jumps:
            furthest[source] = max(furthest[source], target)
        passed = [0, *accumulate(furthest, max)]
        guarded = [index >= restart or index in looping or passed[index] > index for index in range(len(bodies))]
        for source, target, code in paced(self.jumps):
            if source != target and (target != source + 1 or guarded[target] or source in looping):
                code.append(nodes.assign(["at"], nodes.constant(target)))
            if target < source and source not in looping:
                code.append(ast.Continue(**NOWHERE))
        for index, body in enumerate(paced(bodies)):
            body = body or [ast.Pass(**NOWHERE)]
            if guarded[index]:
                test = ast.Compare(nodes.name("at"), [ast.Eq()], [nodes.constant(index)], **NOWHERE)
                guard = ast.While if index in looping else ast.If
                bodies[index] = [guard(test, body, [], **NOWHERE)]
        result = [statement for body in bodies[:restart] for statement in body]
        if restart < len(bodies):
            result.append(ast.While(nodes.constant(True), _dispatch(bodies, restart, len(bodies)), [], **NOWHERE))
        return result

    def go(self, source: air.Block, target: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        if target in self.regions:
            self.leave(source, [target], stack, code)
            self.jumps.append((self.region, self.regions[target], code))
        else:
            self.block(target, stack, code)

    def switch(self, source: air.Block, selector: ast.expr, stack: list[Item], code: list[ast.stmt]) -> None:
        assert isinstance(source.ending, air.Switch)
        *targets, default = [self.regions[successor] for successor in source.successors]
        lookup = self.owner.constant(dict(zip(source.ending.cases, targets, strict=True)).get)
        code.append(nodes.assign(["at"], nodes.call(lookup, [selector, nodes.constant(default)])))
        self.leave(source, source.successors, stack, code)
        self.jumps += [(self.region, target, []) for target in (*targets, default)]


def _dispatch(bodies: list[list[ast.stmt]], start: int, end: int) -> list[ast.stmt]:
    """The regions in order, grouped so that a jump costs a logarithmic number of tests."""
    if end - start <= _FAN_OUT:
        return [statement for body in bodies[start:end] for statement in body]
    size = math.ceil((end - start) / _FAN_OUT)
    groups = []
    for first in range(start, end, size):
        last = min(first + size, end)
        bounds = [nodes.name("at"), nodes.constant(last)]
        test = ast.Compare(nodes.constant(first), [ast.LtE(), ast.Lt()], bounds, **NOWHERE)
        groups.append(nodes.when(test, _dispatch(bodies, first, last), []))
    return groups
