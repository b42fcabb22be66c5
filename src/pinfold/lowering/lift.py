"""AIR to SSA. Locals are promoted as in Braun et al. (2013), with a worklist in place of recursion."""

from __future__ import annotations

from collections import Counter
from typing import assert_never

from pinfold import air, ssa
from pinfold.passes.arguments import remove_trivial_parameters
from pinfold.semantics import Module


def lift(module: Module[air.Function], most_arguments: int) -> Module[ssa.Function] | None:
    """The module must have passed the AIR verifier.

    Block arguments grow as locals times edges, which the module's size does not bound. None if there are too many.
    """
    lifted: Module[ssa.Function] = Module({}, module.externs, module.data)
    for name, function in module.functions.items():
        lifter = _Lifter(function)
        most_arguments = lifter.run(most_arguments)
        if most_arguments < 0:
            return None
        lifted.functions[name] = lifter.function
    return lifted


class _Lifter:
    def __init__(self, source: air.Function) -> None:
        self.source = source
        self.function = ssa.Function(source.name, source.signature, span=source.span)
        self.order = air.blocks_of(source.code)
        self.twins = {block: ssa.Block(f"b{index}" if index else "entry") for index, block in enumerate(self.order)}
        stores = Counter(step.local for block in self.order for step in block.steps if type(step) is air.Store)
        stores.update(source.parameters)
        self.reassigned = {local for local, count in stores.items() if count > 1}
        # A local with one store needs no search: it is assigned before any read, so the store dominates them all.
        self.fixed: dict[air.Local, ssa.Value] = {}
        self.at_end: dict[ssa.Block, dict[air.Local, ssa.Value]] = {twin: {} for twin in self.twins.values()}
        self.unresolved: list[tuple[ssa.Block, air.Local]] = []
        self.stacks: dict[air.Block, list[ssa.Value]] = {self.order[0]: []}
        self.joins = Counter(successor for block in self.order for successor in block.successors)

    def run(self, room: int) -> int:
        """Gives what is left of the `room` for block arguments, and stops early once that is negative."""
        function = self.function
        function.blocks = list(self.twins.values())
        entry = function.blocks[0]
        for local in self.source.parameters:
            entry.parameters.append(function.new_value(local.type))
            self.write(entry, local, entry.parameters[-1])
        for block in self.order:
            self.lift_block(block, self.twins[block], list(self.stacks[block]))
        if len(self.order) > 1:
            incoming = function.incoming()
            # The list grows as it is read. Its order is the order of each block's parameters.
            for twin, local in self.unresolved:
                room -= len(incoming[twin])
                if room < 0:
                    return room
                for source, edge in incoming[twin]:
                    edge.arguments.append(self.read(source, local))
            remove_trivial_parameters(function)
        return room

    def write(self, block: ssa.Block, local: air.Local, value: ssa.Value) -> None:
        (self.at_end[block] if local in self.reassigned else self.fixed)[local] = value

    def read(self, block: ssa.Block, local: air.Local) -> ssa.Value:
        value = self.fixed.get(local) or self.at_end[block].get(local)
        if value is None:
            value = self.at_end[block][local] = self.function.new_value(local.type)
            block.parameters.append(value)
            self.unresolved.append((block, local))
        return value

    def lift_block(self, block: air.Block, twin: ssa.Block, stack: list[ssa.Value]) -> None:
        new_value = self.function.new_value
        for step in block.steps:
            if type(step) is air.Load:
                stack.append(self.read(twin, step.local))
            elif type(step) is air.Call:
                split = len(stack) - step.count
                result = new_value(step.result) if step.result else None
                twin.instructions.append(ssa.Call(result, step.callee, stack[split:], step.attributes, step.span))
                stack[split:] = [result] if result else []
            elif type(step) is air.Push:
                stack.append(new_value(step.type))
                twin.instructions.append(ssa.Const(stack[-1], step.value, step.span))
            elif type(step) is air.Store:
                self.write(twin, step.local, stack.pop())
            else:
                stack.pop()
        ending = block.ending
        assert ending
        tested = [stack.pop()] if isinstance(ending, air.Branch | air.Switch) else []
        edges = [self.edge(successor, stack) for successor in block.successors]
        match ending:
            case air.Jump():
                twin.terminator = ssa.Jump([], edges, ending.span)
            case air.Branch():
                twin.terminator = ssa.Branch(tested, edges, ending.span)
            case air.Switch():
                twin.terminator = ssa.Switch(tested, edges, ending.span, ending.cases)
            case air.Return():
                twin.terminator = ssa.Return(stack, [], ending.span)
            case air.Unreachable():
                twin.terminator = ssa.Unreachable([], [], ending.span)
            case _:
                assert_never(ending)

    def edge(self, target: air.Block, stack: list[ssa.Value]) -> ssa.Edge:
        """The stack crosses a join as the first block arguments."""
        twin = self.twins[target]
        if self.joins[target] == 1:
            self.stacks[target] = stack
            return ssa.Edge(twin)
        if target not in self.stacks:
            self.stacks[target] = [self.function.new_value(value.type) for value in stack]
            twin.parameters += self.stacks[target]
        return ssa.Edge(twin, list(stack))
