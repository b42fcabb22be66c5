"""The builder through which front ends and lowerings emit AIR."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pinfold.air import ir
from pinfold.air.ir import Instruction, Label, Local
from pinfold.diagnostics import Span
from pinfold.semantics import Descriptor, Module, Type
from pinfold.semantics.descriptors import NO_ATTRIBUTES

_NO_MODULE: Module[Any] = Module()


class Builder:
    """A run of instructions under construction, with the types that it leaves on the stack.

    It asks each descriptor for its result type, so it raises `Refusal` at a call that is ill typed. That is a
    convenience and no proof: the verifier checks the finished function again.
    """

    __slots__ = ("_stacks", "code", "in_entry_block", "module", "stack")

    def __init__(self, module: Module[Any] = _NO_MODULE, in_entry_block: bool = False) -> None:
        self.module = module
        self.in_entry_block = in_entry_block
        self.code: list[Instruction] = []
        self.stack: list[Type] = []
        self._stacks: dict[Label, list[Type]] = {}

    def push(self, type: Type, value: Any, span: Span | None = None) -> None:
        self.code.append(ir.Push(type, value, span))
        self.stack.append(type)

    def load(self, local: Local) -> None:
        self.code.append(ir.Load(local))
        self.stack.append(local.type)

    def store(self, local: Local | None = None) -> Local:
        """Pop into `local`, or into a new one of the value's type."""
        found = self.stack.pop()
        local = local or Local(found)
        self.code.append(ir.Store(local))
        return local

    def drop(self) -> None:
        self.stack.pop()
        self.code.append(ir.Drop())

    def call(
        self, callee: Descriptor, count: int, span: Span | None, attributes: Mapping[str, Any] = NO_ATTRIBUTES
    ) -> Type | None:
        """Call on the top `count` values, and give the type of the result."""
        split = len(self.stack) - count
        result = callee.result_of(tuple(self.stack[split:]), attributes, self.module, self.in_entry_block)
        self.stack[split:] = [result] if result else []
        self.code.append(ir.Call(callee, count, result, attributes or NO_ATTRIBUTES, span))
        return result

    def splice(self, code: Sequence[Instruction], *leaves: Type) -> None:
        """Append code that was built elsewhere, which takes nothing from this stack and leaves those types on it."""
        self.code += code
        self.stack += leaves

    def place(self, label: Label) -> None:
        """Start a block. Its stack is that of the first jump to it, if there has been one."""
        self.code.append(label)
        self.stack = self._stacks.pop(label, self.stack)
        self.in_entry_block = False

    def jump(self, target: Label, span: Span | None = None) -> None:
        self._leave(ir.Jump(target, span), [target])

    def branch(self, then: Label, otherwise: Label, span: Span | None = None) -> None:
        self.stack.pop()
        self._leave(ir.Branch(then, otherwise, span), [then, otherwise])

    def switch(self, cases: Sequence[Any], targets: Sequence[Label], span: Span | None = None) -> None:
        """`targets` has a label for each case, and the default last."""
        self.stack.pop()
        self._leave(ir.Switch(cases, targets, span), targets)

    def return_(self, count: int, span: Span | None = None) -> None:
        del self.stack[len(self.stack) - count :]
        self.code.append(ir.Return(span))

    def unreachable(self, span: Span | None = None) -> None:
        self.code.append(ir.Unreachable(span))

    def _leave(self, ending: Instruction, targets: Sequence[Label]) -> None:
        self.code.append(ending)
        for target in targets:
            if target not in self._stacks:
                self._stacks[target] = list(self.stack)
