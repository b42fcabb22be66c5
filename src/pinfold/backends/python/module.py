"""A module's Python functions, and the entries through which the host calls them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.execution import Budget, Execution
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.memory.callables import ARENA, RESERVE, functions_that_free
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Target


def _runs(callee: Descriptor, target: Target) -> bool:
    return isinstance(target, Managed) or (isinstance(target, Opcode) and target.backend == "python")


CAPABILITIES = Capabilities("python", _runs, lambda type: True)


def _drive(execution: Execution, outcome: Any) -> Any:
    """Run a function that calls others. It yields each call, so that its depth is not CPython's concern."""
    frames: list[Generator[Any, Any, Any]] = []
    most = execution.limits.python_frames
    while True:
        if type(outcome) is GeneratorType:
            if len(frames) > most:
                frames[-1].throw(execution.limits.exceeded("stack"))
            frames.append(outcome)
            outcome = None
        elif not frames:
            return outcome
        try:
            outcome = frames[-1].send(outcome)
        except StopIteration as stop:
            frames.pop()
            outcome = stop.value


class PythonModule(Namespace):
    """A module as bytecode. Functions are compiled on first need."""

    def __init__(self, module: Module[air.Function], planner: Planner, budget: Budget) -> None:
        super().__init__(module, planner)
        self.namespace |= {"budget": budget, "Execution": Execution, "drive": _drive}

    def _compile_functions(self) -> None:
        functions = self.module.functions
        freeing, compiled = functions_that_free(self.module), {}
        for name, function in functions.items():
            body = self.charge(function.size(), function.span)
            leave: list[ast.stmt] = []
            if name in freeing or any(call.callee is RESERVE for call in function.calls()):
                body += nodes.snippet(f"arena = x.provide({self.named(ARENA)}); mark = arena.mark()")
                leave = nodes.snippet(f"arena.release(mark, {name in freeing})")

            def finish(results: list[ast.expr], leave: list[ast.stmt] = leave) -> list[ast.stmt]:
                result = nodes.pack(results or [nodes.constant(None)])
                if not leave:
                    return [ast.Return(result, **NOWHERE)]
                return [nodes.assign(["result"], result), *leave, ast.Return(nodes.name("result"), **NOWHERE)]

            body += Body(self, function, finish, nodes.name("x")).statements()
            parameters = "".join(f", v{index}" for index in range(len(function.parameters)))
            compiled[name] = self.define(f"def {self.symbols[name]}(x{parameters}): pass", body)
            self.namespace[self.symbols[name]] = compiled[name]
        self.namespace["functions"] = compiled

    def function(self, name: str) -> Callable[..., Any]:
        """Like `runner` for a function that calls no other, but the caller passes any exception to `sites.fail`."""
        if "functions" not in self.namespace:
            self._compile_functions()
        return self.namespace["functions"][name]  # type: ignore[no-any-return]

    def runner(self, name: str) -> Callable[..., Any]:
        """A function of an execution and arguments that are known to be of the right types."""
        function, sites = self.function(name), self.sites
        driven = name in self.callers

        def run(execution: Execution, *arguments: Any) -> Any:
            try:
                return _drive(execution, function(execution, *arguments)) if driven else function(execution, *arguments)
            except Exception as error:
                sites.fail(error)

        return run
