"""The statements of one AIR function.

Stack values become nested expressions. A block with one predecessor is nested inside it. Any other starts a region,
and regions follow one another, each guarded by the variable `at` if a jump can pass over it. CPython refuses deep
nesting, so both kinds of nesting are capped.
"""

from __future__ import annotations

import ast
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import accumulate, compress, count
from operator import is_not
from typing import NamedTuple, assert_never

from pinfold import air
from pinfold.air.frames import SLOT_BYTES, value_bytes
from pinfold.backends.python import nodes
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.backends.python.templates import template_of
from pinfold.diagnostics import Span
from pinfold.errors import UNREACHABLE
from pinfold.execution import EXECUTION
from pinfold.packs.declare import fail
from pinfold.semantics import Inline, Managed, Opcode
from pinfold.semantics.inline import OPERANDS
from pinfold.support.pacing import paced, without_collector

_MOST_NESTING = 16
_MOST_STORES = 8
_FAN_OUT = 8
STEPS_BETWEEN_LOOKS = 4_000
"""The longest run of instructions that goes forward with no look at the clock."""


class _Item(NamedTuple):
    """A stack value. At depth 0 it is a name or a constant, which may be read late or twice."""

    node: ast.expr
    depth: int = 0
    settled: bool = False
    """Nothing can change it or any value below it, so a tall stack is not searched again."""
    size: int = 0
    """The bytes that a temporary would keep alive by holding it."""


class Body:
    """A builder of one function's statements.

    `finish` makes the statements that return results. `execution` is an expression that gives the call's execution.
    Once they are built, `loops` says whether the statements read the clock, and so need the execution in `x`.
    """

    def __init__(
        self,
        owner: Namespace,
        function: air.Function,
        finish: Callable[[list[ast.expr]], list[ast.stmt]],
        execution: ast.expr,
    ) -> None:
        self.owner = owner
        owner.weight = 0
        self.finish = finish
        self.span = function.span
        self.blocks = air.blocks_of(function.code)
        self.names = {local: f"v{index}" for index, local in enumerate(function.parameters)}
        self.region = self.pending_bytes = 0
        self.temporaries: dict[int, int] = defaultdict(int)
        """For each height of the stack that has a temporary, the bytes of the largest value that it holds."""
        self.uses_execution = self.loops = False
        self.execution = execution
        self.regions = self._find_regions()
        self.heights = {self.blocks[0]: 0}
        self.jumps: list[tuple[int, int, list[ast.stmt]]] = []
        self.slots: list[_Item] = []
        self.unclocked: dict[air.Block, int] = defaultdict(int)
        self.position = {block: index for index, block in enumerate(self.blocks)}
        self.steps_before = [0, *accumulate(len(block.steps) + 1 for block in self.blocks)]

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
        return without_collector(self.steps_before[-1], self._statements)

    def _statements(self) -> list[ast.stmt]:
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

    def block(self, block: air.Block, stack: list[_Item], code: list[ast.stmt]) -> None:
        """Append a block's statements to `code`. Stores that follow one another become one assignment."""
        stores: list[air.Local] = []
        unclocked = self.unclocked[block] + 1
        self.owner.weight += len(block.steps) + len(block.successors) + 1
        for step in paced(block.steps):
            unclocked += 1
            if type(step) is air.Store and step.local not in stores and len(stores) < _MOST_STORES:
                stores.append(step.local)
                continue
            if stores:
                self.store(stores, stack, code)
                stores = []
            if unclocked > STEPS_BETWEEN_LOOKS:
                self.look_at_clock(step.span, stack, code)
                unclocked = 0
            if type(step) is air.Load:
                stack.append(_Item(nodes.name(self.name_of(step.local)), size=value_bytes(step.local.type)))
            elif type(step) is air.Push:
                stack.append(_Item(self.owner.constant(step.value)))
            elif type(step) is air.Call:
                self.call(step, stack, code)
            elif type(step) is air.Store:
                stores.append(step.local)
            else:
                self.perform(stack.pop(), stack, code)
        if stores:
            self.store(stores, stack, code)
        for successor in block.successors:
            self.unclocked[successor] = max(self.unclocked[successor], unclocked)
        self.end(block, stack, code)

    def look_at_clock(self, span: Span | None, stack: list[_Item], code: list[ast.stmt]) -> None:
        self.loops = True
        self.spill(stack, code)
        code += nodes.snippet("x.look_at_clock()", self.owner.site(span or self.span))

    def name_of(self, local: air.Local) -> str:
        return self.names.setdefault(local, f"v{len(self.names)}")

    def spill(self, stack: list[_Item], code: list[ast.stmt], overwritten: list[str] | None = None) -> None:
        """Evaluate now whatever a following statement could change or overtake.

        A temporary is named for its height on the stack. A value reads only those at or above its own height, so
        assigning them from the bottom up overwrites none that is still needed.
        """
        start = next((index + 1 for index in reversed(range(len(stack))) if stack[index].settled), 0)
        settling = len(stack) - start > _MOST_NESTING
        for index, (node, depth, _, size) in enumerate(paced(stack[start:]), start):
            if depth or (isinstance(node, ast.Name) and (settling or (overwritten and node.id in overwritten))):
                self.temporaries[index] = max(self.temporaries[index], size, SLOT_BYTES)
                self.owner.weight += 2
                code.append(nodes.assign([f"t{index}"], node))
                stack[index] = _Item(nodes.name(f"t{index}"))
        if settling:
            stack[start:] = [_Item(item.node, settled=True) for item in stack[start:]]

    def store(self, locals: list[air.Local], stack: list[_Item], code: list[ast.stmt]) -> None:
        names = [self.name_of(local) for local in reversed(locals)]
        values = [stack.pop().node for _ in names][::-1]
        self.spill(stack, code, names)
        values = _not_all_constant(values, code)
        code.append(nodes.assign(names, nodes.pack(values)))

    def perform(self, item: _Item, stack: list[_Item], code: list[ast.stmt]) -> None:
        """Evaluate a value that nothing uses, for its effects and traps."""
        if item.depth:
            self.spill(stack, code)
            code.append(nodes.statement(item.node))

    def call(self, call: air.Call, stack: list[_Item], code: list[ast.stmt]) -> None:
        """Replace a call's operands on the stack with its expression, pasted in where it has a template."""
        owner, split = self.owner, len(stack) - call.count
        target, line = owner.planner.plan(call.callee), owner.site(call.span)
        assert isinstance(target, Opcode | Managed)
        evaluator = target.function if isinstance(target, Managed) else target.operation
        provided = [_Item(self.provide(provider)) for provider in call.callee.providers]
        template = template_of(evaluator) if isinstance(evaluator, Inline) else None
        if template:
            letters = OPERANDS[len(provided) :]
            if any(item.depth and letters[index] not in template.inlinable for index, item in enumerate(stack[split:])):
                self.spill(stack, code)
        depth = 1 + max([item.depth for item in stack[split:]], default=0)
        operands = [item.node for item in provided + stack[split:]]
        del stack[split:]
        if isinstance(evaluator, str):
            self.note_pending(stack, code)
            node = owner.transfer(call, operands, line)
        else:
            attributes = {key: owner.constant(value) for key, value in call.attributes.items()}
            if template:
                owner.namespace.update(template.globals)
                if template.shuns_literals:
                    operands = [
                        nodes.name(owner.named(o.value)) if isinstance(o, ast.Constant) else o for o in operands
                    ]
                node = template.build(dict(zip(OPERANDS, operands, strict=False)) | attributes, line)
                owner.weight += template.size
                # A template may be just one operand. A later one may be a temporary, which is soon reused.
                if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and call.count == 1):
                    depth = 0
            else:
                node = nodes.call(owner.constant(evaluator), operands, line, **attributes)
        if call.result is None:
            self.perform(_Item(node, 1), stack, code)
        else:
            stack.append(_Item(node, depth, size=value_bytes(call.result)))
            if depth > _MOST_NESTING:
                self.spill(stack, code)

    def note_pending(self, stack: list[_Item], code: list[ast.stmt]) -> None:
        """Record the bytes that unfinished expressions hold during a call. A tall stack is spilled first."""
        if len(stack) > _MOST_NESTING and not stack[-_MOST_NESTING - 1].settled:
            self.spill(stack, code)
        self.pending_bytes = max(self.pending_bytes, sum(item.size for item in stack[-_MOST_NESTING:] if item.depth))

    def provide(self, provider: object) -> ast.expr:
        self.uses_execution = True
        if provider is EXECUTION:
            return self.execution
        method = ast.Attribute(self.execution, "provide", ast.Load(), **NOWHERE)
        return nodes.call(method, [self.owner.constant(provider)])

    def end(self, block: air.Block, stack: list[_Item], code: list[ast.stmt]) -> None:
        """Append the statements of a block's last instruction, and of the blocks that nest inside it."""
        ending, owner = block.ending, self.owner
        assert ending
        match ending:
            case air.Return():
                owner.weight += len(stack)
                results = _not_all_constant([item.node for item in stack], code)
                code += self.finish(results)
            case air.Unreachable():
                self.spill(stack, code)
                trap = nodes.call(owner.constant(fail), [owner.constant(UNREACHABLE)], owner.site(ending.span))
                code.append(nodes.statement(trap))
            case air.Jump():
                self.go(block, block.successors[0], stack, code)
            case air.Branch():
                test = stack.pop().node
                self.spill(stack, code)
                arms: list[list[ast.stmt]] = [[ast.Pass(**NOWHERE)], []]
                for successor, arm in zip(block.successors, arms, strict=True):
                    self.go(block, successor, list(stack), arm)
                code.append(ast.If(test, arms[0], arms[1], **NOWHERE))
            case air.Switch():
                selector = stack.pop().node
                self.spill(stack, code)
                *targets, default = [self.regions[successor] for successor in block.successors]
                lookup = owner.constant(dict(zip(ending.cases, targets, strict=True)).get)
                code.append(nodes.assign(["at"], nodes.call(lookup, [selector, nodes.constant(default)])))
                self.leave(block, block.successors, stack, code)
                self.jumps += [(self.region, target, []) for target in (*targets, default)]
            case _:
                assert_never(ending)

    def go(self, source: air.Block, target: air.Block, stack: list[_Item], code: list[ast.stmt]) -> None:
        if target in self.regions:
            self.leave(source, [target], stack, code)
            self.jumps.append((self.region, self.regions[target], code))
        else:
            self.block(target, stack, code)

    def leave(self, source: air.Block, targets: list[air.Block], stack: list[_Item], code: list[ast.stmt]) -> None:
        """Put the stack where a region expects it, and pay for a jump that does not go forward."""
        for index in range(len(self.slots), len(stack)):
            self.slots.append(_Item(nodes.name(f"s{index}"), settled=True))
        for index in compress(count(), map(is_not, stack, self.slots)):
            node = stack[index].node
            if not (isinstance(node, ast.Name) and node.id == f"s{index}"):
                code.append(nodes.assign([f"s{index}"], node))
                self.owner.weight += 2
        self.heights.update(dict.fromkeys(targets, len(stack)))
        first, last = min(self.position[target] for target in targets), self.position[source]
        if first <= last:
            assert source.ending
            self.loops = True
            code += self.owner.charge(self.steps_before[last + 1] - self.steps_before[first], source.ending.span)


def _not_all_constant(values: list[ast.expr], code: list[ast.stmt]) -> list[ast.expr]:
    """The values, in a form that CPython will not fold into one constant tuple.

    Its compiler keeps constants in a dict. A text could choose tuples of one hash, which would make that quadratic.
    """
    if len(values) < 2 or any(isinstance(node, ast.Name) for value in values for node in ast.walk(value)):
        return values
    code.append(nodes.assign(["first"], values[0]))
    return [nodes.name("first"), *values[1:]]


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
