"""The globals of a module's generated code, and the call sites that its line numbers stand for."""

from __future__ import annotations

import ast
import math
import sys
from typing import Any, NoReturn

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.nodes import NOWHERE
from pinfold.diagnostics import Span
from pinfold.errors import CompileError, as_trap
from pinfold.lowering.planner import Planner
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import CALL_INDIRECT
from pinfold.semantics import Module
from pinfold.support import deadline
from pinfold.support.locks import cached_property, parse_python

_FIRST_SITE = 32
"""Lines before this one belong to the fixed text around a body."""
_SECONDS_PER_NODE = 1e-6
"""About the least time that CPython takes to compile one node of a tree."""
_NEGLIGIBLE_SECONDS = 0.001
_CHARGE_NODES = 12


class _Sites(list[Span | None]):
    """The source position of each call site, in the order of their line numbers."""

    def fail(self, error: Exception) -> NoReturn:
        """Raise the trap for `error`, at the last call site that its traceback passes."""
        span, traceback = None, error.__traceback__
        while traceback:
            if traceback.tb_frame.f_globals.get("sites") is self and (traceback.tb_lineno or 0) >= _FIRST_SITE:
                span = self[traceback.tb_lineno - _FIRST_SITE]
            traceback = traceback.tb_next
        trap = as_trap(error, span)
        raise trap from trap.__cause__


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
        self.sites = _Sites()
        self.namespace: dict[str, Any] = {"sites": self.sites}
        self.symbols = {name: f"f{index}" for index, name in enumerate(module.functions)}
        self._names: dict[int, str] = {}
        self.weight = 0
        """About how many nodes have been built for the next `define`."""

    @cached_property
    def callers(self) -> set[str]:
        """The functions that call others."""
        functions = self.module.functions
        return {
            name for name in functions if any(call.callee in (CALL, CALL_INDIRECT) for call in functions[name].calls())
        }

    def constant(self, value: Any) -> ast.expr:
        """An expression for the value: a literal where that is safe, or else a global."""
        return nodes.constant(value) if _is_literal(value) else nodes.name(self.named(value))

    def named(self, value: Any) -> str:
        """The name of a global that holds the value."""
        if id(value) not in self._names:
            self._names[id(value)] = name = sys.intern(f"k{len(self._names)}")
            self.namespace[name] = value
        return self._names[id(value)]

    def site(self, span: Span | None) -> int:
        self.sites.append(span)
        return _FIRST_SITE + len(self.sites) - 1

    def charge(self, steps: int, span: Span | None) -> list[ast.stmt]:
        """The statements that pay for `steps`, and now and then look at the clock."""
        self.weight += _CHARGE_NODES
        return nodes.snippet(f"x.portion -= {steps}\nif x.portion < 0: x.refill()", self.site(span))

    def transfer(self, call: air.Call, operands: list[ast.expr], line: int) -> ast.expr:
        """A call of one of the module's functions, which is yielded to the driver unless it calls no other."""
        if call.callee is CALL:
            name = call.attributes["function"]
            node = nodes.call(nodes.name(self.symbols[name]), [nodes.name("x"), *operands], line)
            if name not in self.callers:
                return node
        else:
            callee = ast.Subscript(nodes.name("functions"), operands[0], ast.Load(), **NOWHERE)
            node = nodes.call(callee, [nodes.name("x"), *operands[1:]], line)
        return ast.Yield(node, lineno=line, col_offset=0)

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
