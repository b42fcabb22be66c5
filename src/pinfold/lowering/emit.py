"""Converts any verified SSA module to AIR. A value stays on the stack if it is used once and in turn."""

from __future__ import annotations

from collections import Counter

from pinfold import air, ssa
from pinfold.diagnostics import Span
from pinfold.semantics import Module
from pinfold.support.pacing import paced


def emit(module: Module[ssa.Function]) -> Module[air.Function]:
    return module.map(lambda function: _Emitter(module, function).run())


_MOST_HELD = 256
"""Instructions whose value may wait on the stack for its use."""


class _Emitter:
    """The state of emitting one function."""

    def __init__(self, module: Module[ssa.Function], function: ssa.Function) -> None:
        self.module = module
        self.function = function
        self.order = function.reachable()
        self.labels = {block: air.Label(f"b{index}") for index, block in enumerate(paced(self.order))}
        self.constants = function.constants()
        self.uses = Counter(
            value for block in paced(self.order) for values in block.operand_lists() for value in values
        )
        self.locals: dict[ssa.Value, air.Local] = {}
        self.builder = air.Builder(module, in_entry_block=True)
        # Values whose code is held back, in the order in which it must run.
        self.pending: dict[ssa.Value, list[air.Instruction]] = {}

    def run(self) -> air.Function:
        function = self.function
        for block in self.order:
            if block is not self.order[0]:
                self.builder.place(self.labels[block])
            for instruction in paced(block.instructions):
                if type(instruction) is ssa.Call:
                    self.call(instruction)
            self.finish(block.terminator)
        parameters = [self.local(value) for value in function.blocks[0].parameters]
        return air.Function(function.name, parameters, function.signature.results, self.builder.code, function.span)

    def local(self, value: ssa.Value) -> air.Local:
        if value not in self.locals:
            self.locals[value] = air.Local(value.type, str(value.id))
        return self.locals[value]

    def flush(self) -> None:
        """Emit the code that is held back, and keep its values in locals."""
        for value, code in paced(self.pending.items()):
            self.builder.splice(code, value.type)
            self.builder.store(self.local(value))
        self.pending.clear()

    def pushing(self, values: list[ssa.Value]) -> air.Builder:
        """Code that leaves `values` on the stack."""
        held = [value for value in values if value in self.pending]
        if any(wanted is not last for wanted, last in zip(reversed(held), reversed(self.pending), strict=False)):
            self.flush()
        operands = air.Builder(self.module, self.builder.in_entry_block)
        for value in paced(values):
            if value in self.pending:
                operands.splice(self.pending.pop(value), value.type)
            elif const := self.constants.get(value):
                operands.push(value.type, const.value, const.span)
            else:
                operands.load(self.local(value))
        return operands

    def call(self, call: ssa.Call) -> None:
        held, result = self.pushing(call.arguments), call.result
        held.call(call.callee, len(call.arguments), call.span, call.attributes)
        if result and self.uses[result] == 1 and len(held.code) < _MOST_HELD:
            self.pending[result] = held.code
            return
        self.flush()
        self.builder.splice(held.code, *held.stack)
        if result and self.uses[result]:
            self.builder.store(self.local(result))
        elif result:
            self.builder.drop()

    def push(self, values: list[ssa.Value]) -> None:
        operands = self.pushing(values)
        self.flush()
        self.builder.splice(operands.code, *operands.stack)

    def follow(self, edge: ssa.Edge, span: Span | None) -> None:
        """Take an edge. All arguments are pushed before any is stored, because parameters may trade places."""
        moves = [pair for pair in zip(edge.arguments, edge.target.parameters, strict=True) if pair[0] is not pair[1]]
        self.push([argument for argument, _ in moves])
        for _, parameter in paced(moves[::-1]):
            self.builder.store(self.local(parameter))
        self.builder.jump(self.labels[edge.target], span)

    def finish(self, end: ssa.Terminator) -> None:
        builder = self.builder
        if isinstance(end, ssa.Jump):
            self.follow(end.edges[0], end.span)
            return
        self.push(end.arguments)
        labels = [
            air.Label(f"e{len(builder.code)}.{index}") if edge.arguments else self.labels[edge.target]
            for index, edge in enumerate(end.edges)
        ]
        match end:
            case ssa.Branch():
                builder.branch(labels[0], labels[1], end.span)
            case ssa.Switch():
                builder.switch(end.cases, labels, end.span)
            case ssa.Return():
                builder.return_(len(end.arguments), end.span)
            case _:
                builder.unreachable(end.span)
        for label, edge in zip(paced(labels), end.edges, strict=True):
            if edge.arguments:
                builder.place(label)
                self.follow(edge, end.span)
