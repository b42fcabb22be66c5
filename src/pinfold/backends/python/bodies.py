"""The statements of an AIR function's blocks. Stack values become nested expressions, whose depth is capped."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate, compress, count
from operator import is_not, setitem
from typing import NamedTuple, assert_never

from pinfold import air
from pinfold.air.frames import SLOT_BYTES, value_bytes
from pinfold.air.lifetimes import deaths
from pinfold.backends.python import nodes
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.backends.python.templates import global_name, template_of
from pinfold.diagnostics import Span
from pinfold.errors import UNREACHABLE
from pinfold.execution import EXECUTION
from pinfold.packs.declare import fail
from pinfold.packs.values.functions import APPLY, CALL_CATCHING
from pinfold.semantics import Inline, Managed, Opcode, TypeTrait
from pinfold.semantics.inline import OPERANDS, Tailored
from pinfold.support.pacing import paced

_MOST_NESTING = 16
_MOST_STORES = 8
STEPS_BETWEEN_LOOKS = 4_000
"""The longest run of instructions that goes forward with no look at the clock."""


class Item(NamedTuple):
    """A stack value. At depth 0 it is a name or a constant, which may be read late or twice."""

    node: ast.expr
    depth: int = 0
    settled: bool = False
    """Nothing can change it or any value below it, so a tall stack is not searched again."""
    size: int = 0
    """The bytes that a temporary would keep alive by holding it."""
    is_object: bool = False


class Body(ABC):
    """A builder of one function's statements. A subclass lays out the blocks.

    `finish` makes the statements that return results. `execution` is an expression that gives the call's execution.
    Once they are built, `loops` says whether the statements read the clock, and so need the execution in `x`.
    """

    def __init__(
        self,
        owner: Namespace,
        function: air.Function,
        finish: Callable[[list[ast.expr]], list[ast.stmt]],
        execution: ast.expr,
        is_deep: bool,
        blocks: list[air.Block],
    ) -> None:
        self.owner = owner
        owner.weight = 0
        self.finish = finish
        self.span = function.span
        self.blocks = blocks
        self.is_deep = is_deep
        self.holding: set[str] = set()
        """The temporaries that have been given an object since they were last released."""
        self.deaths = deaths(blocks) if owner.counts_live_memory else {}
        self.names = {local: f"v{index}" for index, local in enumerate(function.parameters)}
        self.pending_bytes = 0
        self.temporaries: dict[int, int] = defaultdict(int)
        """For each height of the stack that has a temporary, the bytes of the largest value that it holds."""
        self.uses_execution = self.loops = False
        self.execution = execution
        self.heights = {self.blocks[0]: 0}
        self.slots: list[Item] = []
        self.unclocked: dict[air.Block, int] = defaultdict(int)
        self.position = {block: index for index, block in enumerate(self.blocks)}
        self.steps_before = [0, *accumulate(len(block.steps) + 1 for block in self.blocks)]

    @abstractmethod
    def statements(self) -> list[ast.stmt]:
        """The whole function."""

    @abstractmethod
    def go(self, source: air.Block, target: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        """Append what takes an edge."""

    @abstractmethod
    def switch(self, source: air.Block, selector: ast.expr, stack: list[Item], code: list[ast.stmt]) -> None:
        """Append what takes one of the edges of a switch."""

    def block(self, block: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
        """Append a block's statements to `code`. Stores that follow one another become one assignment."""
        stores: list[air.Local] = []
        unclocked = self.unclocked[block] + 1
        self.owner.weight += len(block.steps) + len(block.successors) + 1
        if self.owner.counts_live_memory and (
            size := sum(each.allocates for each in block.steps if type(each) is air.Call)
        ):
            self.uses_execution = True
            memory = ast.Attribute(self.execution, "memory", ast.Store(), **NOWHERE)
            code.append(ast.AugAssign(memory, ast.Sub(), nodes.constant(size), **NOWHERE))
        for step in paced(block.steps):
            unclocked += 1
            releases = step in self.deaths and bool(self.deaths[step] or self.holding)
            if type(step) is air.Store and step.local not in stores and len(stores) < _MOST_STORES and not releases:
                stores.append(step.local)
                continue
            if stores:
                self.store(stores, stack, code)
                stores = []
            if unclocked > STEPS_BETWEEN_LOOKS:
                self.look_at_clock(step.span, stack, code)
                unclocked = 0
            if type(step) is air.Load:
                stack.append(Item(nodes.name(self.name_of(step.local)), size=value_bytes(step.local.type)))
            elif type(step) is air.Push:
                stack.append(Item(self.owner.constant(step.value)))
            elif type(step) is air.Call:
                self.call(step, stack, code)
            elif type(step) is air.Store:
                stores.append(step.local)
            else:
                self.perform(stack.pop(), stack, code)
            if step in self.deaths and (releases or self.holding):
                if stores:
                    self.store(stores, stack, code)
                    stores = []
                self.release(self.deaths[step], code)
        if stores:
            self.store(stores, stack, code)
        for successor in block.successors:
            self.unclocked[successor] = max(self.unclocked[successor], unclocked)
        self.end(block, stack, code)

    def release(self, locals: list[air.Local], code: list[ast.stmt]) -> None:
        """Let go of dead locals, and of what the temporaries last held."""
        names = [*map(self.name_of, locals), *sorted(self.holding)]
        self.holding.clear()
        self.owner.weight += len(names)
        code.append(
            ast.Assign([ast.Name(each, ast.Store(), **NOWHERE) for each in names], nodes.constant(None), **NOWHERE)
        )

    def look_at_clock(self, span: Span | None, stack: list[Item], code: list[ast.stmt]) -> None:
        self.loops = True
        self.spill(stack, code)
        code += nodes.snippet("x.look_at_clock()", self.owner.site(span or self.span))

    def name_of(self, local: air.Local) -> str:
        return self.names.setdefault(local, f"v{len(self.names)}")

    def spill(self, stack: list[Item], code: list[ast.stmt], overwritten: list[str] | None = None) -> None:
        """Evaluate now whatever a following statement could change or overtake.

        A temporary is named for its height on the stack. A value reads only those at or above its own height, so
        assigning them from the bottom up overwrites none that is still needed.
        """
        start = next((index + 1 for index in reversed(range(len(stack))) if stack[index].settled), 0)
        settling = len(stack) - start > _MOST_NESTING
        for index, (node, depth, _, size, is_object) in enumerate(paced(stack[start:]), start):
            if depth or (isinstance(node, ast.Name) and (settling or (overwritten and node.id in overwritten))):
                self.temporaries[index] = max(self.temporaries[index], size, SLOT_BYTES)
                self.owner.weight += 2
                code.append(nodes.assign([f"t{index}"], node))
                self.holding.update([f"t{index}"] if is_object and self.deaths else ())
                stack[index] = Item(nodes.name(f"t{index}"))
        if settling:
            stack[start:] = [Item(item.node, settled=True) for item in stack[start:]]

    def store(self, locals: list[air.Local], stack: list[Item], code: list[ast.stmt]) -> None:
        names = [self.name_of(local) for local in reversed(locals)]
        values = [stack.pop().node for _ in names][::-1]
        self.spill(stack, code, names)
        values = _not_all_constant(values, code)
        code.append(nodes.assign(names, nodes.pack(values)))

    def perform(self, item: Item, stack: list[Item], code: list[ast.stmt]) -> None:
        """Evaluate a value that nothing uses, for its effects and traps."""
        if item.depth:
            self.spill(stack, code)
            code.append(_as_statement(item.node))

    def call(self, call: air.Call, stack: list[Item], code: list[ast.stmt]) -> None:
        """Replace a call's operands on the stack with its expression, pasted in where it has a template."""
        owner, split = self.owner, len(stack) - call.count
        target, line = owner.planner.plan(call.callee), owner.site(call.span)
        assert isinstance(target, Opcode | Managed)
        evaluator = target.function if isinstance(target, Managed) else target.operation
        if isinstance(evaluator, Tailored):
            evaluator = evaluator.tailor(call.count, call.attributes) or evaluator.evaluate
        is_transfer = isinstance(evaluator, str)
        if call.callee is CALL_CATCHING or (call.callee is APPLY and any(item.depth for item in stack[split:])):
            self.spill(stack, code)
        elif (is_transfer or call.callee.providers) and split and owner.counts_live_memory:
            self.expose(stack, split, code)
        provided = [Item(self.provide(provider)) for provider in call.callee.providers]
        template = template_of(evaluator) if isinstance(evaluator, Inline) else None
        if template:
            letters = OPERANDS[len(provided) :]
            if any(item.depth and letters[index] not in template.inlinable for index, item in enumerate(stack[split:])):
                self.spill(stack, code)
        depth = 1 + max([item.depth for item in stack[split:]], default=0)
        operands = [item.node for item in provided + stack[split:]]
        del stack[split:]
        if is_transfer:
            self.note_pending(stack, code)
            node = owner.transfer(call, operands, line, self.is_deep)
            if call.callee is CALL_CATCHING:
                node, depth = self.catching(node, len(stack), code), 0
        else:
            wanted = template.names if template else call.attributes
            attributes = {key: owner.constant(value) for key, value in call.attributes.items() if key in wanted}
            if template:
                owner.namespace.update(template.globals)
                if template.shuns_literals:
                    operands = [
                        nodes.name(owner.named(o.value)) if isinstance(o, ast.Constant) else o for o in operands
                    ]
                node = template.build(dict(zip(OPERANDS, operands, strict=False)) | attributes, line)
                owner.weight += template.size
                if self.deaths and call.result and TypeTrait.MUTABLE in call.result.traits:
                    self.holding |= template.names & {"t"}
                # A template may be just one operand. A later one may be a temporary, which is soon reused.
                if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and call.count == 1):
                    depth = 0
            else:
                node = nodes.call(owner.constant(evaluator), operands, line, **attributes)
        if call.result is None:
            self.perform(Item(node, 1), stack, code)
        else:
            stack.append(
                Item(node, depth, size=value_bytes(call.result), is_object=TypeTrait.MANAGED in call.result.traits)
            )
            if depth > _MOST_NESTING:
                self.spill(stack, code)

    def expose(self, stack: list[Item], height: int, code: list[ast.stmt]) -> None:
        """Put the objects that wait below a height in variables, where a count of live memory can find them."""
        is_tall = height > _MOST_NESTING and not stack[height - _MOST_NESTING - 1].settled
        if is_tall or any(item.depth and item.is_object for item in stack[max(height - _MOST_NESTING, 0) : height]):
            self.spill(stack, code)

    def catching(self, call: ast.expr, height: int, code: list[ast.stmt]) -> ast.expr:
        """Append a call that gives its exception as a result, and give the temporary that holds that."""
        (statement,) = nodes.snippet(f"try: pass\nexcept Exception as error: t{height} = sites.caught(error)")
        assert isinstance(statement, ast.Try)
        statement.body = [nodes.assign([f"t{height}"], call)]
        code.append(statement)
        return nodes.name(f"t{height}")

    def note_pending(self, stack: list[Item], code: list[ast.stmt]) -> None:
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

    def end(self, block: air.Block, stack: list[Item], code: list[ast.stmt]) -> None:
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
                self.switch(block, selector, stack, code)
            case _:
                assert_never(ending)

    def leave(
        self, source: air.Block | None, targets: list[air.Block], stack: list[Item], code: list[ast.stmt]
    ) -> None:
        """Put the stack where the targets expect it, and pay for a jump that does not go forward."""
        for index in range(len(self.slots), len(stack)):
            self.slots.append(Item(nodes.name(f"s{index}"), settled=True))
        for index in compress(count(), map(is_not, stack, self.slots)):
            node = stack[index].node
            if not (isinstance(node, ast.Name) and node.id == f"s{index}"):
                code.append(nodes.assign([f"s{index}"], node))
                self.owner.weight += 2
        self.heights.update(dict.fromkeys(targets, len(stack)))
        first = min(targets, key=self.position.__getitem__)
        if source and source.ending and self.position[first] <= self.position[source]:
            self.loops = True
            code += self.charge(first, source, source.ending.span)

    def charge(self, header: air.Block, source: air.Block, span: Span | None) -> list[ast.stmt]:
        """The statements that pay for a turn of a loop, which may have run every block between those two."""
        return self.owner.charge(
            self.steps_before[self.position[source] + 1] - self.steps_before[self.position[header]], span
        )


def _as_statement(node: ast.expr) -> ast.stmt:
    """An expression whose value is not used. An assignment to an item is much quicker than a call of `setitem`."""
    match node:
        case ast.IfExp(test, body, otherwise):
            return nodes.when(test, [_as_statement(body)], [_as_statement(otherwise)])
        case ast.Call(ast.Name(id=name), [ast.Name() as holder, ast.Name() | ast.Constant() as key, value]):
            if name == global_name(setitem):
                place = {"lineno": node.lineno, "col_offset": 0}
                return ast.Assign([ast.Subscript(holder, key, ast.Store(), **place)], value, **place)  # type: ignore[arg-type]
    return nodes.statement(node)


def _not_all_constant(values: list[ast.expr], code: list[ast.stmt]) -> list[ast.expr]:
    """The values, in a form that CPython will not fold into one constant tuple.

    Its compiler keeps constants in a dict. A text could choose tuples of one hash, which would make that quadratic.
    """
    if len(values) < 2 or any(isinstance(node, ast.Name) for value in values for node in ast.walk(value)):
        return values
    code.append(nodes.assign(["first"], values[0]))
    return [nodes.name("first"), *values[1:]]
