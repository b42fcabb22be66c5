"""SSA to AIR, for every verified module. A value stays on the stack if it is used once and in turn."""

from __future__ import annotations

from collections import Counter

from pinfold import air, ssa
from pinfold.diagnostics import Span
from pinfold.semantics import Module


def emit(module: Module[ssa.Function]) -> Module[air.Function]:
    return module.map(lambda function: _Emitter(function).run())


class _Emitter:
    def __init__(self, function: ssa.Function) -> None:
        self.function = function
        self.order = function.reachable()
        self.labels = {block: air.Label(f"b{index}") for index, block in enumerate(self.order)}
        self.constants = function.constants()
        self.uses = Counter(value for block in self.order for values in block.operand_lists() for value in values)
        self.locals: dict[ssa.Value, air.Local] = {}
        self.code: list[air.Instruction] = []
        # Values whose code is held back, in the order in which it must run.
        self.pending: dict[ssa.Value, list[air.Instruction]] = {}

    def run(self) -> air.Function:
        function = self.function
        for block in self.order:
            if block is not self.order[0]:
                self.code.append(self.labels[block])
            for instruction in block.instructions:
                if type(instruction) is ssa.Call:
                    self.call(instruction)
            self.finish(block.terminator)
        parameters = [self.local(value) for value in function.blocks[0].parameters]
        return air.Function(function.name, parameters, function.signature.results, self.code, function.span)

    def local(self, value: ssa.Value) -> air.Local:
        if value not in self.locals:
            self.locals[value] = air.Local(value.type, str(value.id))
        return self.locals[value]

    def flush(self) -> None:
        for value, code in self.pending.items():
            self.code += code
            self.code.append(air.Store(self.local(value)))
        self.pending.clear()

    def pushing(self, values: list[ssa.Value]) -> list[air.Instruction]:
        """Code that leaves `values` on the stack."""
        held = [value for value in values if value in self.pending]
        if any(wanted is not last for wanted, last in zip(reversed(held), reversed(self.pending), strict=False)):
            self.flush()
        code: list[air.Instruction] = []
        for value in values:
            if value in self.pending:
                piece = self.pending.pop(value)
                code = code + piece if code else piece
            elif const := self.constants.get(value):
                code.append(air.Push(value.type, const.value, const.span))
            else:
                code.append(air.Load(self.local(value)))
        return code

    def call(self, call: ssa.Call) -> None:
        code = self.pushing(call.arguments)
        result = call.result
        code.append(
            air.Call(call.callee, len(call.arguments), result.type if result else None, call.attributes, call.span)
        )
        if result and self.uses[result] == 1 and len(code) < 256:
            self.pending[result] = code
            return
        self.flush()
        self.code += code
        if result:
            self.code.append(air.Store(self.local(result)) if self.uses[result] else air.Drop())

    def push(self, values: list[ssa.Value]) -> None:
        code = self.pushing(values)
        self.flush()
        self.code += code

    def follow(self, edge: ssa.Edge, span: Span | None) -> None:
        """All arguments are pushed before any is stored, because parameters may trade places."""
        moves = [pair for pair in zip(edge.arguments, edge.target.parameters, strict=True) if pair[0] is not pair[1]]
        self.push([argument for argument, _ in moves])
        self.code += [air.Store(self.local(parameter)) for _, parameter in reversed(moves)]
        self.code.append(air.Jump(self.labels[edge.target], span))

    def finish(self, end: ssa.Terminator) -> None:
        if isinstance(end, ssa.Jump):
            self.follow(end.edges[0], end.span)
            return
        self.push(end.arguments)
        labels = [
            air.Label(f"e{len(self.code)}.{index}") if edge.arguments else self.labels[edge.target]
            for index, edge in enumerate(end.edges)
        ]
        match end:
            case ssa.Branch():
                self.code.append(air.Branch(labels[0], labels[1], end.span))
            case ssa.Switch():
                self.code.append(air.Switch(end.cases, labels, end.span))
            case ssa.Return():
                self.code.append(air.Return(end.span))
            case _:
                self.code.append(air.Unreachable(end.span))
        for label, edge in zip(labels, end.edges, strict=True):
            if edge.arguments:
                self.code.append(label)
                self.follow(edge, end.span)
