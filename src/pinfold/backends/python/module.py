"""A module's Python functions, and the entries through which the host calls them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import Any

from pinfold import air
from pinfold.air.frames import SLOT_BYTES, frame_size
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.errors import LimitExceeded
from pinfold.execution import Budget, Execution
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import ARENA, CALL_INDIRECT, RESERVE, functions_that_free
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Target
from pinfold.support.pacing import without_collector

_RETURNS_BETWEEN_LOOKS = 64
_MOVES_PER_STEP = 8
_USUAL_STACK_SLOTS = 16
"""The slots of CPython's own stack that the size of an empty frame covers."""


def _runs(callee: Descriptor, target: Target) -> bool:
    return isinstance(target, Managed) or (isinstance(target, Opcode) and target.backend == "python")


CAPABILITIES = Capabilities("python", _runs, lambda type: True)


def _drive(execution: Execution, frame: Any, frame_bytes: Mapping[str, int]) -> Any:
    """Run a function that calls others. It is a generator that yields each call, so CPython's stack stays flat."""
    waiting: list[Any] = []
    room = execution.limits.python_stack - frame_bytes[frame.__name__]  # What would be left if `frame` waited too.
    outcome, returns = None, _RETURNS_BETWEEN_LOOKS
    while True:
        try:
            outcome = frame.send(outcome)
        except StopIteration as stop:
            if not waiting:
                return stop.value
            outcome = stop.value
            room += frame_bytes[frame.__name__]
            frame = waiting.pop()
            returns -= 1
            if not returns:
                # Frames paid as they were entered, so nothing else reads the clock while a deep recursion returns.
                returns = _RETURNS_BETWEEN_LOOKS
                try:
                    execution.look_at_clock()
                except LimitExceeded as error:
                    frame.throw(error)
        else:
            if type(outcome) is GeneratorType:
                if room < 0:
                    frame.throw(execution.limits.exceeded("stack"))
                waiting.append(frame)
                frame, outcome = outcome, None
                room -= frame_bytes[frame.__name__]


class PythonModule(Namespace):
    """A module as bytecode. Functions are compiled on first need."""

    def __init__(self, module: Module[air.Function], planner: Planner, budget: Budget) -> None:
        super().__init__(module, planner)
        self.namespace |= {"budget": budget, "Execution": Execution}
        self._frame_bytes: dict[str, int] = {}

    def _compile_functions(self) -> None:
        freeing = functions_that_free(self.module)
        functions = self.module.functions
        compiled = {name: self._compile_function(functions[name], name, name in freeing) for name in functions}
        self.namespace["functions"] = compiled

    def _compile_function(self, function: air.Function, name: str, frees: bool) -> Callable[..., Any]:
        """Compile one function into the namespace, and note the size of its frame if it calls others."""
        # Loads and stores are no part of a function's size, but a text may hold nothing else.
        statements = self.charge(max(function.size(), len(function.code) // _MOVES_PER_STEP), function.span)
        leave: list[ast.stmt] = []
        if frees or any(call.callee is RESERVE for call in function.calls()):
            statements += nodes.snippet(f"arena = x.provide({self.named(ARENA)}); mark = arena.mark()")
            leave = nodes.snippet(f"arena.release(mark, {frees})")

        def finish(results: list[ast.expr]) -> list[ast.stmt]:
            result = nodes.pack(results or [nodes.constant(None)])
            if not leave:
                return [ast.Return(result, **NOWHERE)]
            return [nodes.assign(["result"], result), *leave, ast.Return(nodes.name("result"), **NOWHERE)]

        body, symbol = Body(self, function, finish, nodes.name("x")), self.symbols[name]
        statements += body.statements()
        parameters = "".join(f", v{index}" for index in range(len(function.parameters)))
        compiled: Callable[..., Any] = self.define(f"def {symbol}(x{parameters}): pass", statements)
        self.namespace[symbol] = compiled
        if name in self.callers:
            held = sum(body.temporaries.values()) + body.pending_bytes
            held += SLOT_BYTES * max(0, compiled.__code__.co_stacksize - _USUAL_STACK_SLOTS)
            self._frame_bytes[symbol] = frame_size(function, (CALL, CALL_INDIRECT)).holding(len(body.slots), held)
        return compiled

    def function(self, name: str) -> Callable[..., Any]:
        """The bare form of a function that calls no other. Its caller passes any exception to `sites.fail`."""
        if "functions" not in self.namespace:
            size = sum(len(function.code) for function in self.module.functions.values())
            without_collector(size, self._compile_functions)
        return self.namespace["functions"][name]  # type: ignore[no-any-return]

    def runner(self, name: str) -> Callable[..., Any]:
        """A function of an execution and arguments that are known to be of the right types."""
        function, sites, frame_bytes = self.function(name), self.sites, self._frame_bytes

        def run(execution: Execution, *arguments: Any) -> Any:
            try:
                outcome = function(execution, *arguments)
                return _drive(execution, outcome, frame_bytes) if type(outcome) is GeneratorType else outcome
            except Exception as error:
                sites.fail(error)

        return run
