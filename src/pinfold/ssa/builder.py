"""The builder through which SSA is emitted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pinfold.diagnostics import Span
from pinfold.semantics import Constant, Descriptor, Module
from pinfold.semantics.descriptors import NO_ATTRIBUTES
from pinfold.ssa.ir import Block, Call, Const, Function, Value


class Builder:
    """A cursor that appends typed instructions to a block."""

    def __init__(self, module: Module[Function], function: Function, block: Block, span: Span | None = None) -> None:
        self.module = module
        self.function = function
        self.block = block
        self.span = span

    def constant(self, constant: Constant) -> Value:
        result = self.function.new_value(constant.type)
        self.block.instructions.append(Const(result, constant.value, self.span))
        return result

    def perform(
        self, callee: Descriptor, arguments: list[Value], attributes: Mapping[str, Any] = NO_ATTRIBUTES
    ) -> Value | None:
        """Append a call and give its result, if any. Raises `Refusal`, and appends nothing, if it is ill typed."""
        types = tuple(argument.type for argument in arguments)
        type = callee.result_of(types, attributes, self.module, self.block is self.function.blocks[0])
        result = self.function.new_value(type) if type else None
        self.block.instructions.append(Call(result, callee, arguments, attributes, self.span))
        return result

    def call(self, callee: Descriptor, *arguments: Value, **attributes: Any) -> Value:
        result = self.perform(callee, list(arguments), attributes)
        assert result is not None
        return result
