"""Runs AIR one instruction at a time. It is slow and obvious, and it defines what a program means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, assert_never

from pinfold import air
from pinfold.errors import UNREACHABLE, as_trap
from pinfold.execution import Execution
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import ARENA, CALL_INDIRECT, functions_that_free
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Primitive, Target


def _runs(callee: Descriptor, target: Target) -> bool:
    if isinstance(target, Opcode):
        return target.backend == "interpreter" and callee in (CALL, CALL_INDIRECT)
    return isinstance(target, Primitive | Managed)


CAPABILITIES = Capabilities("interpreter", _runs, lambda type: True)


@dataclass(slots=True)
class _Frame:
    function: air.Function
    locals: dict[air.Local, Any]
    mark: tuple[int, int]
    next: int = 0
    stack: list[Any] = field(default_factory=list)


class Interpreter:
    def __init__(self, module: Module[air.Function], planner: Planner) -> None:
        self.module = module
        self.planner = planner
        self.freeing = functions_that_free(module)
        self.positions = {
            name: {label: index for index, label in enumerate(function.code) if isinstance(label, air.Label)}
            for name, function in module.functions.items()
        }

    def runner(self, name: str) -> Callable[..., Any]:
        """A function of an execution and arguments that are known to be of the right types."""
        return partial(self.run, name)

    def run(self, name: str, execution: Execution, *arguments: Any) -> Any:
        """The function's result, None if it has none, or a tuple of several."""
        frames: list[_Frame] = []
        self.enter(frames, name, arguments, execution)
        while True:
            frame = frames[-1]
            instruction = frame.function.code[frame.next]
            frame.next += 1
            try:
                execution.charge(1)
                self.step(instruction, frames, execution)
            except Exception as error:
                trap = as_trap(error, instruction.span or frame.function.span)
                raise trap from trap.__cause__
            if not frames:
                return frame.stack[0] if len(frame.stack) == 1 else tuple(frame.stack) or None

    def enter(self, frames: list[_Frame], name: str, arguments: Sequence[Any], execution: Execution) -> None:
        if len(frames) > execution.limits.python_frames:
            raise execution.limits.exceeded("stack")
        function = self.module.functions[name]
        locals = dict(zip(function.parameters, arguments, strict=True))
        frames.append(_Frame(function, locals, execution.provide(ARENA).mark()))

    def step(self, instruction: air.Instruction, frames: list[_Frame], execution: Execution) -> None:
        frame = frames[-1]
        stack, positions = frame.stack, self.positions[frame.function.name]
        match instruction:
            case air.Label():
                pass
            case air.Push(value=value):
                stack.append(value)
            case air.Load(local):
                stack.append(frame.locals[local])
            case air.Store(local):
                frame.locals[local] = stack.pop()
            case air.Drop():
                stack.pop()
            case air.Call():
                self.call(instruction, frames, execution)
            case air.Jump(target):
                frame.next = positions[target]
            case air.Branch(then, otherwise):
                frame.next = positions[then if stack.pop() else otherwise]
            case air.Switch(cases, targets):
                selector = stack.pop()
                frame.next = positions[targets[cases.index(selector) if selector in cases else -1]]
            case air.Return():
                execution.provide(ARENA).release(frame.mark, frame.function.name in self.freeing)
                frames.pop()
                if frames:
                    frames[-1].stack += stack
            case air.Unreachable():
                raise UNREACHABLE.trap()
            case _:
                assert_never(instruction)

    def call(self, call: air.Call, frames: list[_Frame], execution: Execution) -> None:
        stack = frames[-1].stack
        operands = [stack.pop() for _ in range(call.count)][::-1]
        target = self.planner.plan(call.callee)
        if isinstance(target, Primitive | Managed):
            provided = [execution.provide(provider) for provider in call.callee.providers]
            result = target[0](*provided, *operands, **call.attributes)
            if call.result:
                stack.append(result)
        elif call.callee is CALL:
            self.enter(frames, call.attributes["function"], operands, execution)
        else:
            self.enter(frames, operands[0], operands[1:], execution)
