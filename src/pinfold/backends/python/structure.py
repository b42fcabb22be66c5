"""The layout of a reducible graph of blocks as Python's own `if`, `while` and `for`.

It follows the dominator tree, as in Ramsey's "Beyond Relooper" (2022). A block with one predecessor is nested in it.
One that several jumps reach *follows* its dominator, and one that a loop leaves for follows that loop. Python cannot
break out of a named block, so a follower that some jump passes over is guarded by the variable `at`.
"""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from typing import NamedTuple

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body, Item
from pinfold.backends.python.nodes import NOWHERE
from pinfold.diagnostics import Span
from pinfold.packs.values.iterators import IS_ITEM, NEXT
from pinfold.support.graph import Dominators
from pinfold.support.pacing import paced

_MOST_NESTING = 24
_MOST_LOOPS = 16
_MOST_FOLLOWERS = 12
_MOST_SPENT = 256

_Pending = dict[air.Block, list[tuple[list[ast.stmt], int]]]
"""The jumps that run off the end of some statements, by target. Each has a place for the statement that sets `at`."""


class Unstructured(Exception):
    """Raised for a graph that is irreducible, has a switch, or would nest too deeply."""


class _Loop(NamedTuple):
    """A loop whose statements are being built, with the jumps that break out of it."""

    header: air.Block
    exits: _Pending


class Structured(Body):
    """A body with real loops."""

    def statements(self) -> list[ast.stmt]:
        self.dominators = Dominators(self.blocks[0], lambda block: block.successors)
        self.members = self._find_loops()
        """For each loop's header, the blocks whose statements lie inside it."""
        self._place_blocks()
        self.pending: _Pending = {}
        self.open_loops: list[_Loop] = []
        self.depth = 0
        code: list[ast.stmt] = []
        if self.members:
            finish, code = self.finish, nodes.snippet("spent = 0")
            self.finish = lambda results: nodes.snippet("x.portion -= spent") + finish(results)
        self._sequence(self.blocks[0], [], code)
        return code

    def charge(self, header: air.Block, source: air.Block, span: Span | None) -> list[ast.stmt]:
        """Short turns add up in `spent`, while that is one of the integers that CPython need not allocate."""
        last = self.position[source]
        steps = sum(len(each.steps) + 1 for each in self.members[header] if self.position[each] <= last)
        if steps > _MOST_SPENT // 3:
            return self.owner.charge(steps, span)
        self.owner.weight += 8
        (test,) = nodes.snippet(f"if (spent := spent + {steps}) > {_MOST_SPENT - steps}: spent = 0")
        assert isinstance(test, ast.If)
        test.body[:0] = self.owner.charge("spent", span)
        return [test]

    def _find_loops(self) -> dict[air.Block, set[air.Block]]:
        predecessors = defaultdict(list)
        for block in paced(self.blocks):
            for successor in block.successors:
                predecessors[successor].append(block)
        members: dict[air.Block, set[air.Block]] = {}
        for header in paced(self.blocks):
            found = [each for each in predecessors[header] if self.position[each] >= self.position[header]]
            if not all(self.dominators.dominates(header, each) for each in found):
                raise Unstructured
            if found:
                members[header] = inside = {header}
                while found:
                    if (block := found.pop()) not in inside:
                        inside.add(block)
                        found += predecessors[block]
        return members

    def _place_blocks(self) -> None:
        """Find the blocks that follow each block, and each loop."""
        forward = Counter(
            target
            for block in self.blocks
            for target in block.successors
            if self.position[target] > self.position[block]
        )
        self.followers = defaultdict[air.Block, list[air.Block]](list)
        self.loop_followers = defaultdict[air.Block, list[air.Block]](list)
        self.following: set[air.Block] = set()
        around: dict[air.Block, list[air.Block]] = {self.blocks[0]: []}
        for block in paced(self.blocks[1:]):
            above = self.dominators.parents[block]
            loops = around[above]
            left = [header for header in loops if block not in self.members[header]]
            # A way out that ends at once stays in the loop. The header's own is what comes after a `for`.
            is_brief = forward[block] == 1 and len(block.successors) < 2 and block not in self.members
            if left and is_brief and above is not loops[-1]:
                for header in left:
                    self.members[header].add(block)
                left = []
            if left or forward[block] > 1:
                followers = self.loop_followers[left[0]] if left else self.followers[above]
                followers.append(block)
                self.following.add(block)
                if len(followers) > _MOST_FOLLOWERS:
                    raise Unstructured
            around[block] = loops[: len(loops) - len(left)] + [block] * (block in self.members)
            if len(around[block]) > _MOST_LOOPS:
                raise Unstructured

    def _sequence(self, first: air.Block, stack: list[Item], code: list[ast.stmt], in_loop: bool = False) -> None:
        """Append a block and all that follows it. The jumps that run off the end join `pending`."""
        self.depth += 1
        if self.depth > _MOST_NESTING:
            raise Unstructured
        outer, self.pending, waiting = self.pending, {}, [first]
        while waiting:
            block = waiting.pop()
            if block is not first:
                stack = self.slots[: self.heights[block]]
                if len(self.pending) > 1:
                    self._guarded(block, stack, code)
                    continue
                self.pending = {}
            if block in self.members and not (in_loop and block is first):
                self._loop(block, stack, code)
                waiting += reversed(self.loop_followers[block])
            else:
                self._run(block, stack, code, waiting)
        self.pending = _merged(outer, self.pending)
        self.depth -= 1

    def _run(self, block: air.Block, stack: list[Item], code: list[ast.stmt], waiting: list[air.Block]) -> None:
        """Append a block. If it only jumps to one that nothing else reaches, that one is made to follow it."""
        waiting += reversed(self.followers[block])
        if isinstance(block.ending, air.Jump) and self._is_nested(block, block.successors[0]):
            self.following.add(block.successors[0])
            waiting.append(block.successors[0])
        self.block(block, stack, code)

    def _is_nested(self, source: air.Block, target: air.Block) -> bool:
        return target not in self.following and self.position[target] > self.position[source]

    def _is_at(self, block: air.Block, operator: ast.cmpop) -> ast.expr:
        """A test of where the pending jumps lead, each of which is made to say so."""
        for target, jumps in self.pending.items():
            for code, index in jumps:
                code[index] = nodes.assign(["at"], nodes.constant(self.position[target]))
            jumps.clear()
        return ast.Compare(nodes.name("at"), [operator], [nodes.constant(self.position[block])], **NOWHERE)

    def _guarded(self, block: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        test, body = self._is_at(block, ast.Eq()), list[ast.stmt]()
        del self.pending[block]
        self._sequence(block, stack, body)
        code.append(nodes.when(test, body, []))

    def _loop(self, header: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        self.leave(None, [header], stack, code)
        stack, loop, body = self.slots[: len(stack)], _Loop(header, {}), list[ast.stmt]()
        self.open_loops.append(loop)
        match header.steps:
            case [air.Load(iterator), air.Call(step), air.Store(item), air.Load(tested), air.Call(test)] if (
                (step, test, tested) == (NEXT, IS_ITEM, item)
                and not self.followers[header]
                and header.successors[1] not in self.members[header]
                and self._is_nested(header, header.successors[0])
            ):
                exhausted: list[ast.stmt] = [ast.Pass(**NOWHERE)]
                self.leave(header, header.successors[1:], stack, exhausted)
                loop.exits[header.successors[1]] = [(exhausted, 0)]
                self._sequence(header.successors[0], list(stack), body)
                target = ast.Name(self.name_of(item), ast.Store(), **NOWHERE)
                line = self.owner.site(header.steps[1].span)
                source = nodes.name(self.name_of(iterator))
                code.append(ast.For(target, source, body, exhausted, lineno=line, col_offset=0))
            case _:
                self._sequence(header, stack, body, in_loop=True)
                code.append(ast.While(nodes.constant(True), body, [], **NOWHERE))
        self.open_loops.pop()
        # What is still pending has broken out of an inner loop.
        if self.pending.keys() - {header}:
            leave: ast.stmt = ast.Break(**NOWHERE)
            body.append(nodes.when(self._is_at(header, ast.NotEq()), [leave], []) if header in self.pending else leave)
        self.pending.pop(header, None)
        self.pending = _merged(loop.exits, self.pending)

    def go(self, source: air.Block, target: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        if self._is_nested(source, target):
            self._sequence(target, stack, code)
            return
        self.leave(source, [target], stack, code)
        loop = self.open_loops[-1] if self.open_loops else None
        if loop and target is loop.header:
            code.append(ast.Continue(**NOWHERE))
            return
        breaks = loop is not None and target not in self.members[loop.header]
        (loop.exits if loop and breaks else self.pending).setdefault(target, []).append((code, len(code)))
        code += [ast.Pass(**NOWHERE), ast.Break(**NOWHERE)] if breaks else [ast.Pass(**NOWHERE)]

    def switch(self, source: air.Block, selector: ast.expr, stack: list[Item], code: list[ast.stmt]) -> None:
        raise Unstructured


def _merged(first: _Pending, second: _Pending) -> _Pending:
    for target, jumps in second.items():
        first.setdefault(target, []).extend(jumps)
    return first
