"""The globals of a module's generated code, and the call sites that its line numbers stand for."""

from __future__ import annotations

import ast
import math
import sys
from itertools import count
from typing import Any

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.nodes import NOWHERE
from pinfold.backends.python.stack import Sites
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.lowering.planner import Planner
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import CALL_INDIRECT
from pinfold.packs.values.census import BEGIN
from pinfold.packs.values.functions import APPLY, CALL_CATCHING, CODE_OF
from pinfold.semantics import Descriptor, Module
from pinfold.support import deadline
from pinfold.support.locks import cached_property, parse_python

TRANSFERS = (CALL, CALL_INDIRECT, CALL_CATCHING, APPLY)
_FIRST_SITE = 32
"""Lines before this one belong to the fixed text around a body."""
_SECONDS_PER_NODE = 1e-6
"""About the least time that CPython takes to compile one node of a tree."""
_NEGLIGIBLE_SECONDS = 0.001
_CHARGE_NODES = 12


def _is_literal(value: Any) -> bool:
    """Whether CPython's compiler may be given the value. Long integers can share a hash, which would slow it."""
    if type(value) is int:
        return value.bit_length() <= 64
    if type(value) is float:
        return not math.isnan(value)
    return value is None or type(value) in (bool, str)


class Namespace:
    """What the functions of one module share. Names in generated code are numbered, never a user's."""

    def __init__(self, module: Module[air.Function], planner: Planner) -> None:
        self.module = module
        self.planner = planner
        self.sites = Sites()
        self.namespace: dict[str, Any] = {"sites": self.sites}
        self.symbols = {name: f"f{index}" for index, name in enumerate(module.functions)}
        self._names: dict[int, str] = {}
        self._numbers, self._lines = count(), count()  # Two threads may compile the deep forms at once.
        self.weight = 0
        """About how many nodes have been built for the next `define`."""

    @cached_property
    def _callees(self) -> dict[str, set[Descriptor]]:
        return {name: {call.callee for call in each.calls()} for name, each in self.module.functions.items()}

    @cached_property
    def callers(self) -> set[str]:
        """The functions that call others."""
        return {name for name, callees in self._callees.items() if not callees.isdisjoint(TRANSFERS)}

    @cached_property
    def counts_live_memory(self) -> bool:
        """Whether a census may run, which sees the variables of a frame but not its unfinished expressions."""
        code = (each for function in self.module.functions.values() for each in function.code)
        return any(type(each) is air.Call and each.callee is BEGIN for each in code)

    def constant(self, value: Any) -> ast.expr:
        """An expression for the value: a literal where that is safe, or else a global."""
        return nodes.constant(value) if _is_literal(value) else nodes.name(self.named(value))

    def named(self, value: Any) -> str:
        """The name of a global that holds the value."""
        if id(value) not in self._names:
            name = sys.intern(f"k{next(self._numbers)}")
            self.namespace[name] = value
            self._names[id(value)] = name
        return self._names[id(value)]

    def site(self, span: Span | None) -> int:
        line = _FIRST_SITE + next(self._lines)
        self.sites[line] = span
        return line

    def charge(self, steps: int | str, span: Span | None) -> list[ast.stmt]:
        """The statements that pay for `steps`, and now and then look at the clock."""
        self.weight += _CHARGE_NODES
        return nodes.snippet(f"x.portion -= {steps}\nif x.portion < 0: x.refill()", self.site(span))

    def transfer(self, call: air.Call, operands: list[ast.expr], line: int, is_deep: bool) -> ast.expr:
        """A call of one of the module's functions. In the deep form, it is yielded unless the callee calls no other."""
        if call.callee is CODE_OF:
            return nodes.name(self.symbols[call.attributes["function"]])
        if call.callee is APPLY:
            callee: ast.expr = ast.Attribute(operands[0], "code", ast.Load(), **NOWHERE)
        elif call.callee is CALL_INDIRECT:
            callee, operands = ast.Subscript(nodes.name("functions"), operands[0], ast.Load(), **NOWHERE), operands[1:]
        else:
            callee = nodes.name(self.symbols[call.attributes["function"]])
        arguments = [nodes.name("x"), *operands]
        direct = nodes.call(callee, [*arguments, nodes.constant(0) if is_deep else nodes.name("d")], line)
        if not is_deep or (isinstance(callee, ast.Name) and call.attributes["function"] not in self.callers):
            return direct
        deep = nodes.call(ast.Subscript(nodes.name("deep"), callee, ast.Load(), **NOWHERE), arguments, line)
        yielded = ast.Yield(deep, lineno=line, col_offset=0)
        if isinstance(callee, ast.Name):
            return yielded
        return ast.IfExp(ast.Compare(callee, [ast.In()], [nodes.name("deep")], **NOWHERE), yielded, direct, **NOWHERE)

    def define(self, text: str, body: list[ast.stmt]) -> Any:
        """Compile the one function in `text`, with `body` in place of the `pass` that ends its last block."""
        self._require_time_to_compile()
        tree = ast.Module(parse_python(text), [])
        holder: Any = tree
        while not isinstance(holder.body[-1], ast.Pass):
            holder = holder.body[-1]
        holder.body[-1:] = body
        scope: dict[str, Any] = {}
        exec(compile(tree, "<pinfold>", "exec"), self.namespace, scope)
        return scope.popitem()[1]

    def _require_time_to_compile(self) -> None:
        """Refuse a tree that would outlast the deadline, since CPython's compiler cannot be interrupted."""
        needed, self.weight = self.weight * _SECONDS_PER_NODE, 0
        deadline.check_deadline()
        if needed > max(deadline.seconds_left(), _NEGLIGIBLE_SECONDS):
            message = "a function is too large to compile to bytecode within the limit of compile_seconds"
            raise CompileError.single(deadline.CODE, message)
