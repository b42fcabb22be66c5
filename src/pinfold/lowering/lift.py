"""Converts AIR to SSA.

A local becomes a block parameter on demand, as in Braun et al. (2013), with a worklist in place of recursion. A read
goes straight to the definition that reaches it, so the blocks in between get no parameter.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import compress, count
from operator import is_not
from typing import NamedTuple, assert_never

from pinfold import air, ssa
from pinfold.air.flow import StackUse, stack_use
from pinfold.lowering.joins import Definitions, JoinFinder
from pinfold.passes.arguments import remove_trivial_parameters
from pinfold.semantics import Module, Type
from pinfold.support.deadline import check_deadline
from pinfold.support.locks import cached_property
from pinfold.support.pacing import paced


def lift(module: Module[air.Function], most_arguments: int) -> Module[ssa.Function] | None:
    """The SSA form of a module that has passed the AIR verifier, or None if it needs too many block arguments.

    Block arguments can grow as locals times edges, which the module's size does not bound.
    """
    lifted: Module[ssa.Function] = Module({}, module.externs, module.data)
    for name, function in module.functions.items():
        lifter = _Lifter(function, most_arguments)
        try:
            lifted.functions[name] = lifter.run()
        except _TooManyArguments:
            return None
        most_arguments = lifter.room
    return lifted


class _TooManyArguments(Exception):
    """Ends a lift that has used up its room for block arguments."""


class _Slot(NamedTuple):
    """A value on AIR's stack, with the type that the verifier gave it, which may be wider than the value's own."""

    value: ssa.Value
    type: Type


class _Lifter:
    """The state of lifting one function. `room` is the number of block arguments that may still be made."""

    def __init__(self, source: air.Function, room: int) -> None:
        self.source = source
        self.room = room
        self.function = ssa.Function(source.name, source.signature, span=source.span)
        self.order = air.blocks_of(source.code)
        self.twins: dict[air.Block, ssa.Block] = {}
        self.predecessors: dict[air.Block, list[air.Block]] = defaultdict(list)
        self.stores: dict[air.Local, list[air.Block]] = defaultdict(list)
        for local in source.parameters:
            self.stores[local].append(self.order[0])
        for index, block in enumerate(paced(self.order)):
            self.twins[block] = ssa.Block(f"b{index}" if index else "entry")
            for successor in block.successors:
                self.predecessors[successor].append(block)
            for step in paced(block.steps):
                if type(step) is air.Store:
                    self.stores[step.local].append(block)
        # A local with one store needs no search: it is assigned before any read, so the store dominates them all.
        self.fixed: dict[air.Local, ssa.Value] = {}
        self.at_end: dict[air.Block, dict[air.Local, ssa.Value]] = defaultdict(dict)
        self.definitions: dict[air.Local, Definitions | None] = {}
        self.unresolved: list[tuple[air.Block, air.Local]] = []
        self.incoming: dict[air.Block, list[tuple[air.Block, ssa.Edge]]] = defaultdict(list)
        # The stack that each edge brings to a block not yet lifted, and the slots that a lifted one takes as arguments.
        self.arriving: dict[air.Block, list[list[_Slot]]] = defaultdict(list)
        self.passed: dict[air.Block, list[int]] = {self.order[0]: []}

    @cached_property
    def finder(self) -> JoinFinder:
        return JoinFinder(self.order, self.predecessors)

    def run(self) -> ssa.Function:
        function, entry = self.function, self.order[0]
        function.blocks = list(self.twins.values())
        for local in self.source.parameters:
            value = function.new_value(local.type)
            self.twins[entry].parameters.append(value)
            self.write(entry, local, value)
        for block in self.order:
            self.lift_block(block, [] if block is entry else self.merge_stacks(block))
        if len(self.order) > 1:
            # The list grows as it is read. Its order is the order of each block's parameters.
            for block, local in self.unresolved:
                self.spend(len(self.incoming[block]))
                for source, edge in paced(self.incoming[block]):
                    edge.arguments.append(self.read(source, local))
            remove_trivial_parameters(function)
        return function

    def spend(self, arguments: int) -> None:
        check_deadline()
        self.room -= arguments
        if self.room < 0:
            raise _TooManyArguments

    def write(self, block: air.Block, local: air.Local, value: ssa.Value) -> None:
        if len(self.stores[local]) == 1:
            self.fixed[local] = value
        else:
            self.at_end[block][local] = value

    def read(self, block: air.Block, local: air.Local) -> ssa.Value:
        """The local's value after as much of the block as has been lifted."""
        if value := self.fixed.get(local) or self.at_end[block].get(local):
            return value
        if local not in self.definitions:
            self.definitions[local] = self.finder.definitions(set(self.stores[local]))
        if definitions := self.definitions[local]:
            block = definitions.reaching(block)
        if local not in self.at_end[block]:
            self.at_end[block][local] = value = self.function.new_value(local.type)
            self.twins[block].parameters.append(value)
            self.unresolved.append((block, local))
        return self.at_end[block][local]

    def merge_stacks(self, block: air.Block) -> list[_Slot]:
        """The stack at the start of a block. The slots that may differ by path become its first parameters."""
        stacks = self.arriving.pop(block)
        merged = list(stacks[0])
        differing: set[int] = set()
        for stack in paced(stacks[1:]):
            differing.update(compress(count(), map(is_not, merged, stack)))
        if merged and len(stacks) < len(self.predecessors[block]):
            differing.update(range(max(0, len(merged) - self.depth_used_by_loop(block)), len(merged)))
        self.passed[block] = sorted(differing)
        for index in self.passed[block]:
            merged[index] = _Slot(self.function.new_value(merged[index].type), merged[index].type)
            self.twins[block].parameters.append(merged[index].value)
        for (_, edge), stack in zip(self.incoming[block], stacks, strict=True):
            self.pass_stack(edge, block, stack)
        return merged

    def depth_used_by_loop(self, header: air.Block) -> int:
        """How many slots, from the top of the stack, a trip round the loop may replace."""
        latches = [block for block in self.predecessors[header] if block not in self.passed]
        blocks = self.finder.loop(header, latches)
        lowest = min(self.stack_use[block].lowest for block in blocks) if blocks else 0
        return self.stack_use[header].start - lowest

    @cached_property
    def stack_use(self) -> dict[air.Block, StackUse]:
        return stack_use(self.order)

    def pass_stack(self, edge: ssa.Edge, target: air.Block, stack: list[_Slot]) -> None:
        if passed := self.passed[target]:
            self.spend(len(passed))
            edge.arguments = [stack[index].value for index in passed]

    def lift_block(self, block: air.Block, stack: list[_Slot]) -> None:
        new_value, twin = self.function.new_value, self.twins[block]
        for step in paced(block.steps):
            if type(step) is air.Load:
                stack.append(_Slot(self.read(block, step.local), step.local.type))
            elif type(step) is air.Call:
                split = len(stack) - step.count
                result = new_value(step.result) if step.result else None
                arguments = [slot.value for slot in stack[split:]]
                twin.instructions.append(ssa.Call(result, step.callee, arguments, step.attributes, step.span))
                stack[split:] = [_Slot(result, result.type)] if result else []
            elif type(step) is air.Push:
                stack.append(_Slot(new_value(step.type), step.type))
                twin.instructions.append(ssa.Const(stack[-1].value, step.value, step.span))
            elif type(step) is air.Store:
                self.write(block, step.local, stack.pop().value)
            else:
                stack.pop()
        ending = block.ending
        assert ending
        tested = [stack.pop().value] if isinstance(ending, air.Branch | air.Switch) else []
        edges = [self.edge(block, successor, stack) for successor in paced(block.successors)]
        match ending:
            case air.Jump():
                twin.terminator = ssa.Jump([], edges, ending.span)
            case air.Branch():
                twin.terminator = ssa.Branch(tested, edges, ending.span)
            case air.Switch():
                twin.terminator = ssa.Switch(tested, edges, ending.span, ending.cases)
            case air.Return():
                if block is not self.order[0]:
                    self.spend(max(0, len(stack) - len(block.steps) - 1))  # Many returns may share one tall stack.
                twin.terminator = ssa.Return([slot.value for slot in stack], [], ending.span)
            case air.Unreachable():
                twin.terminator = ssa.Unreachable([], [], ending.span)
            case _:
                assert_never(ending)

    def edge(self, source: air.Block, target: air.Block, stack: list[_Slot]) -> ssa.Edge:
        edge = ssa.Edge(self.twins[target])
        self.incoming[target].append((source, edge))
        if target in self.passed:
            self.pass_stack(edge, target, stack)
        else:
            self.arriving[target].append(stack)
        return edge
