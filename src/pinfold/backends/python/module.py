"""A module's Python functions, and the entries through which the host calls them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator, Sequence
from types import GeneratorType
from typing import Any

from pinfold import air
from pinfold.backends.entries import Entry, Scalar
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.nodes import NOWHERE
from pinfold.execution import Budget, Execution
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.packs.memory.callables import ARENA, RESERVE, functions_that_free
from pinfold.packs.values.types import READY, admit
from pinfold.packs.words import SMALL, W64
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Target
from pinfold.support.locks import parse_python

_ABSENT = object()
_ON_DEMAND = parse_python("x or (x := Execution(budget))", "eval")
"""Most formulas need their execution only on a slow path."""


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
        self.namespace |= {"budget": budget, "Execution": Execution, "drive": _drive, "absent": _ABSENT}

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

    def entry(self, entry: Entry, calls: int = 0, when_hot: Callable[[], None] | None = None) -> Callable[..., Any]:
        """A function that calls no other, fused with the checks on its arguments. `when_hot` runs after `calls`."""
        labels = entry.labels

        def finish(results: list[ast.expr]) -> list[ast.stmt]:
            keys: list[ast.expr | None] = [nodes.constant(label) for label in labels or ()]
            return [
                ast.Return(nodes.pack(results) if labels is None else ast.Dict(keys, results, **NOWHERE), **NOWHERE)
            ]

        body = Body(self, self.module.functions[entry.function], finish, _ON_DEMAND)
        statements = body.statements()
        variables = [f"v{index}" for index in range(len(entry.parameters))]
        tests = [self._test(variable, each) for variable, each in zip(variables, entry.parameters, strict=True)]  # type: ignore[arg-type]
        otherwise = self.named(entry.otherwise)
        if entry.fields is None:
            lines = [f"def call({''.join(f'{v}=absent, ' for v in variables)}{'/, ' * bool(variables)}*more, **named):"]
            tests.append("more or named")
            leave = f"return {otherwise}(*{self.named(_present)}([{', '.join(variables)}]), *more, **named)"
        else:
            lines = ["def row(record):"]
            leave = f"return {otherwise}(record)"
            lines.append(f" if type(record) is not dict: {leave}")
            tests += [f"{self.named(key)} in record" for key in entry.without]
            default = "" if entry.absent_is_none else ", absent"
            reads = (
                f"{v} = record.get({self.named(key)}{default})" for v, key in zip(variables, entry.fields, strict=True)
            )
            lines.append(f" {'; '.join(reads)}")
        if tests:
            lines.append(f" if {' or '.join(tests)}: {leave}")
        if when_hot:
            countdown = self.named(iter(range(calls, 0, -1)))
            lines.append(f" if next({countdown}, 0) == 1: {self.named(when_hot)}()")
        if body.loops or body.uses_execution:
            lines.append(" x = Execution(budget)" if body.loops else " x = None")
        lines += [" try: pass", " except Exception as error: sites.fail(error)"]
        return self.define("\n".join(lines), statements)  # type: ignore[no-any-return]

    def _test(self, variable: str, parameter: Scalar) -> str:
        """An expression that holds if the argument does not fit."""
        cls = parameter.python_class
        if cls is object:
            return (
                f"{variable} is absent or type({variable}) not in {self.named(READY)} and "
                f"{self.named(_changes)}({variable})"
            )
        test = f"type({variable}) is not {self.named(cls)}"
        if parameter.subclasses:
            test = f"not isinstance({variable}, {self.named(cls)})"
        if cls is int:
            test += f" or not ({-SMALL} <= {variable} <= {SMALL} or {W64.low} <= {variable} <= {W64.high})"
        return f"({test}) and {variable} is not None" if parameter.optional else test


def _changes(value: Any) -> bool:
    try:
        return admit(value) is not value
    except OverflowError:
        return True


def _present(arguments: Sequence[Any]) -> list[Any]:
    return [argument for argument in arguments if argument is not _ABSENT]
