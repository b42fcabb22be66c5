"""A module's Python functions, and the entries through which the host calls them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import Any

from pinfold import air
from pinfold.air.frames import SLOT_BYTES, frame_size
from pinfold.backends.python import nodes
from pinfold.backends.python.layouts import build_body
from pinfold.backends.python.namespace import TRANSFERS, Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.backends.python.stack import drive, most_direct_bytes
from pinfold.execution import Budget, Execution
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.memory.callables import ARENA, RESERVE, functions_that_free
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Target
from pinfold.support.deadline import compiling
from pinfold.support.pacing import without_collector

_MOVES_PER_STEP = 8
_USUAL_STACK_SLOTS = 16
"""The slots of CPython's own stack that the size of an empty frame covers."""


def _runs(callee: Descriptor, target: Target) -> bool:
    return isinstance(target, Managed) or (isinstance(target, Opcode) and target.backend == "python")


CAPABILITIES = Capabilities("python", _runs, lambda type: True)


class PythonModule(Namespace):
    """A module as bytecode. Functions are compiled on first need, and so are their deep forms."""

    def __init__(self, module: Module[air.Function], planner: Planner, budget: Budget) -> None:
        super().__init__(module, planner)
        self.budget = budget
        self.namespace |= {"budget": budget, "Execution": Execution}
        self._frame_bytes: dict[str, int] = {}

    def _compile_all(self, names: Collection[str], is_deep: bool) -> dict[str, Callable[..., Any]]:
        functions, freeing = self.module.functions, functions_that_free(self.module)
        return without_collector(
            sum(len(functions[name].code) for name in names),
            lambda: {name: self._compile(functions[name], name, name in freeing, is_deep) for name in names},
        )

    def _compile(self, function: air.Function, name: str, frees: bool, is_deep: bool) -> Callable[..., Any]:
        """Compile one function, and note the size of its frame if it calls others."""
        leave: list[ast.stmt] = []

        def finish(results: list[ast.expr]) -> list[ast.stmt]:
            result = nodes.pack(results or [nodes.constant(None)])
            if not leave:
                return [ast.Return(result, **NOWHERE)]
            return [nodes.assign(["result"], result), *leave, ast.Return(nodes.name("result"), **NOWHERE)]

        # Loads and stores are no part of a function's size, but a text may hold nothing else.
        steps = max(function.size(), len(function.code) // _MOVES_PER_STEP)
        statements = self.charge(steps, function.span)
        if frees or any(call.callee is RESERVE for call in function.calls()):
            statements += nodes.snippet(f"arena = x.provide({self.named(ARENA)}); mark = arena.mark()")
            leave = nodes.snippet(f"arena.release(mark, {frees})")
        body, built = build_body(self, function, finish, nodes.name("x"), is_deep)
        symbol = self.symbols[name]
        parameters = "".join(f", v{index}" for index in range(len(function.parameters)))
        if name in self.callers:
            held = sum(body.temporaries.values()) + body.pending_bytes
            size = frame_size(function, TRANSFERS).holding(len(body.slots), held)
            if is_deep:  # It must be a generator, even if it calls only functions that call no other.
                statements += nodes.snippet("if 0: yield")
            else:
                most = min(most_direct_bytes(size), self.budget.limits.python_stack)
                descend = f"{self.named(self._descend)}(x, {symbol}, d - {size}{parameters})"
                statements = nodes.snippet(f"if (d := d + {size}) > {most}: return {descend}") + statements
        compiled: Callable[..., Any] = self.define(f"def {symbol}(x{parameters}, d=0): pass", statements + built)
        if is_deep:
            self._frame_bytes[symbol] = size + SLOT_BYTES * max(0, compiled.__code__.co_stacksize - _USUAL_STACK_SLOTS)
        return compiled

    def _descend(self, execution: Execution, function: Callable[..., Any], used: int, *arguments: Any) -> Any:
        """Go on in the deep forms. The call's clock stops while they are compiled."""
        if "deep" not in self.namespace:
            paused = execution.pause()
            with compiling(self.budget.limits.compile_seconds):
                compiled = self._compile_all(self.callers, is_deep=True)
            self.namespace.setdefault("deep", {self.function(name): each for name, each in compiled.items()})
            execution.resume(paused)
        frame = self.namespace["deep"][function](execution, *arguments)
        return drive(execution, frame, used, self._frame_bytes, self.sites)

    def function(self, name: str) -> Callable[..., Any]:
        """The bare form of a function. Its caller passes any exception to `sites.fail`."""
        if "functions" not in self.namespace:
            compiled = self._compile_all(self.module.functions, is_deep=False)
            self.namespace |= {self.symbols[name]: each for name, each in compiled.items()} | {"functions": compiled}
        return self.namespace["functions"][name]  # type: ignore[no-any-return]

    def runner(self, name: str) -> Callable[..., Any]:
        """A function of an execution and arguments that are known to be of the right types."""
        function, sites = self.function(name), self.sites

        def run(execution: Execution, *arguments: Any) -> Any:
            try:
                return function(execution, *arguments)
            except Exception as error:
                sites.fail(error)

        return run
