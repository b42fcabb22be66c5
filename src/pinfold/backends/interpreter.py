"""Runs AIR one instruction at a time. It is slow and obvious, and it defines what a program means."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from typing import Any, assert_never

from pinfold import air
from pinfold.air.frames import FrameSize, frame_size
from pinfold.air.lifetimes import deaths
from pinfold.diagnostics import Span
from pinfold.errors import UNREACHABLE, as_trap, note_places
from pinfold.execution import Execution, Traced
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import ARENA, CALL_INDIRECT, functions_that_free
from pinfold.packs.values.census import BEGIN
from pinfold.packs.values.exceptions import is_catchable
from pinfold.packs.values.functions import APPLY, CALL_CATCHING, CODE_OF
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Primitive, Target
from pinfold.support.locks import cached_property
from pinfold.support.pacing import paced

_SLOTS_PER_STEP = 128
"""Locals that are made and freed in about the time of one instruction."""
_TRANSFERS = (CALL, CALL_INDIRECT, CALL_CATCHING, APPLY)


def _runs(callee: Descriptor, target: Target) -> bool:
    if isinstance(target, Opcode):
        return target.backend == "interpreter" and callee in (*_TRANSFERS, CODE_OF)
    return isinstance(target, Primitive | Managed)


CAPABILITIES = Capabilities("interpreter", _runs, lambda type: True)


class _Routine:
    """A function with the tables that running it needs, so that no step searches."""

    def __init__(self, function: air.Function, has_census: bool) -> None:
        self.function = function
        self.positions: dict[air.Label, int] = {}
        self.slots = {local: index for index, local in enumerate(function.parameters)}
        self.slot_count = len(function.parameters)
        self.deaths = deaths(air.blocks_of(function.code)) if has_census else {}
        self.switches: dict[air.Switch, dict[Any, air.Label]] = {}
        for index, instruction in enumerate(paced(function.code)):
            if type(instruction) is air.Label:
                self.positions[instruction] = index
            elif type(instruction) is air.Store and instruction.local not in self.slots:
                self.slots[instruction.local] = self.slot_count
                self.slot_count += 1

    @cached_property
    def size(self) -> FrameSize:
        return frame_size(self.function, _TRANSFERS)

    def target(self, switch: air.Switch, selector: Any) -> air.Label:
        if switch not in self.switches:
            self.switches[switch] = dict(zip(switch.cases, switch.targets, strict=False))
        return self.switches[switch].get(selector, switch.targets[-1])


@dataclass(slots=True)
class _Frame(Traced):
    """One call in progress. `room` is what the frames below it have left of the stack limit."""

    routine: _Routine
    locals: list[Any]
    mark: tuple[int, int]
    room: int
    next: int = 0
    stack: list[Any] = field(default_factory=list)

    @property
    def instruction(self) -> air.Instruction:
        """The one that is running, or that the frame waits at."""
        return self.routine.function.code[self.next - 1]

    @property
    def is_catching(self) -> bool:
        return isinstance(self.instruction, air.Call) and self.instruction.callee is CALL_CATCHING


class Interpreter:
    """A module, ready to be run one instruction at a time."""

    def __init__(self, module: Module[air.Function], planner: Planner) -> None:
        self.module = module
        self.planner = planner
        self.freeing = functions_that_free(module)
        has_census = any(call.callee is BEGIN for function in module.functions.values() for call in function.calls())
        self.routines = {name: _Routine(function, has_census) for name, function in module.functions.items()}
        self.codes: dict[str, Callable[..., Any]] = {}
        self.names: dict[Callable[..., Any], str] = {}

    def _code_of(self, name: str) -> Callable[..., Any]:
        """One of the functions as the `Code` of a value. A built-in's call of it starts a new stack of frames."""

        def code(execution: Execution, function: Any, arguments: Any, depth: int = 0) -> Any:
            execution.descend(3)
            try:
                return self.run_frames(name, execution, (function, arguments))
            finally:
                execution.nesting -= 3

        self.names[code] = name
        return code

    def runner(self, name: str) -> Callable[..., Any]:
        """A function of an execution and arguments that are known to be of the right types."""
        return partial(self.run, name)

    def run(self, name: str, execution: Execution, *arguments: Any) -> Any:
        """The function's result, None if it has none, or a tuple of several."""
        try:
            return self.run_frames(name, execution, arguments)
        except Exception as error:
            trap = as_trap(error, self.routines[name].function.span)
            raise trap from trap.__cause__

    def run_frames(self, name: str, execution: Execution, arguments: Sequence[Any]) -> Any:
        frames: list[_Frame] = []
        self.enter(frames, name, arguments, execution)
        while True:
            frame = frames[-1]
            instruction = frame.routine.function.code[frame.next]
            frame.next += 1
            try:
                execution.charge(1)
                self.step(instruction, frames, execution)
            except Exception as error:
                if not _unwind(frames, error, execution):
                    raise
            if not frames:
                if len(frame.stack) > 1:
                    return tuple(frame.stack)
                return frame.stack[0] if frame.stack else None

    def enter(self, frames: list[_Frame], name: str, arguments: Sequence[Any], execution: Execution) -> None:
        """Push a frame for a call. The caller's frame now waits, so it counts against the stack limit."""
        if frames:
            caller = frames[-1]
            room = caller.room - caller.routine.size.holding(len(caller.stack))
        else:
            room = execution.limits.python_stack
        if room < 0:
            raise execution.limits.exceeded("stack")
        routine = self.routines[name]
        unassigned = routine.slot_count - len(arguments)
        if unassigned >= _SLOTS_PER_STEP:
            execution.charge(unassigned // _SLOTS_PER_STEP)
        locals = [*arguments, *repeat(None, unassigned)]
        mark = execution.provide(ARENA).mark()
        if frames and frames[-1].mark == mark:
            mark = frames[-1].mark  # Sharing it makes a small frame a fifth smaller.
        frames.append(_Frame(routine, locals, mark, room))

    def step(self, instruction: air.Instruction, frames: list[_Frame], execution: Execution) -> None:
        frame = frames[-1]
        stack, routine = frame.stack, frame.routine
        positions = routine.positions
        match instruction:
            case air.Label():
                pass
            case air.Push(value=value):
                stack.append(value)
            case air.Load(local):
                stack.append(frame.locals[routine.slots[local]])
            case air.Store(local):
                frame.locals[routine.slots[local]] = stack.pop()
            case air.Drop():
                stack.pop()
            case air.Call():
                self.call(instruction, frames, execution)
            case air.Jump(target):
                frame.next = positions[target]
            case air.Branch(then, otherwise):
                frame.next = positions[then if stack.pop() else otherwise]
            case air.Switch():
                frame.next = positions[routine.target(instruction, stack.pop())]
            case air.Return():
                execution.provide(ARENA).release(frame.mark, routine.function.name in self.freeing)
                frames.pop()
                if frames:
                    frames[-1].stack += stack
            case air.Unreachable():
                raise UNREACHABLE.trap()
            case _:
                assert_never(instruction)
        for local in routine.deaths.get(instruction, ()):
            frame.locals[routine.slots[local]] = None

    def call(self, call: air.Call, frames: list[_Frame], execution: Execution) -> None:
        stack = frames[-1].stack
        operands = [stack.pop() for _ in range(call.count)][::-1]
        target = self.planner.plan(call.callee)
        execution.memory -= call.allocates
        if isinstance(target, Primitive | Managed):
            provided = [execution.provide(provider) for provider in call.callee.providers]
            result = target[0](*provided, *operands, **call.attributes)
            if call.result:
                stack.append(result)
        elif call.callee is CODE_OF:
            name = call.attributes["function"]
            stack.append(self.codes.get(name) or self.codes.setdefault(name, self._code_of(name)))
        elif call.callee is CALL_INDIRECT:
            self.enter(frames, operands[0], operands[1:], execution)
        elif call.callee is not APPLY:
            self.enter(frames, call.attributes["function"], operands, execution)
        elif (code := operands[0].code) in self.names:
            self.enter(frames, self.names[code], operands, execution)
        else:
            stack.append(code(execution, operands[0], operands[1]))


def _unwind(frames: list[_Frame], error: Exception, execution: Execution) -> bool:
    """Drop the frames above the nearest that catches, and give it the error. Gives whether there is one."""
    catcher = -1
    if is_catchable(error):
        catcher = next((index for index in reversed(range(len(frames) - 1)) if frames[index].is_catching), -1)
    innermost: Span | None = frames[-1].instruction.span
    callers = (frames[index].instruction.span for index in reversed(range(catcher + 1, len(frames) - 1)))
    note_places(error, chain([innermost], callers))
    if catcher < 0:
        return False
    execution.charge(len(frames) - catcher)
    del frames[catcher + 1 :]
    error.__traceback__ = error.__context__ = None
    frames[-1].stack.append(error)
    return True
