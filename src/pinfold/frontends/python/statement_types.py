"""Inference over statements and functions, which gives variables their types, and the driver of all inference."""

from __future__ import annotations

import ast
from collections.abc import Collection, Generator, Iterable
from typing import Any

from pinfold.frontends.python.inference import Inference, Reader, Steps, each_of
from pinfold.frontends.python.names import Names, bound_arguments
from pinfold.frontends.python.scopes import REFUSED, Function, arms_of, parameters_of
from pinfold.frontends.python.trampoline import walk
from pinfold.frontends.python.variable_types import VariableTypes
from pinfold.options import Options
from pinfold.packs.optionals import NONE
from pinfold.packs.values.pytypes import UNKNOWN, PyType, of

_MOST_NESTED = 16
Effects = Generator[Any, PyType, None]


def infer(names: Names, read: Reader, options: Options, decimals: Collection[ast.expr] = ()) -> Inference:
    """The facts about a tree, once the types of its variables are settled."""
    variables = VariableTypes()
    while True:
        variables.start_round()
        facts = Inference(names, read, options, variables, decimals)
        facts.result = walk(names.parsed, names.tree, _Statements(facts).visit if names.bindings else facts.visit)
        if not variables.is_stale:
            facts.outcomes += [names.tree] if isinstance(names.tree, ast.expr) else []
            return facts


class _Statements:
    """The walk over a tree that assigns names."""

    def __init__(self, facts: Inference) -> None:
        assert facts.names.bindings
        self.facts, self.names, self.bindings = facts, facts.names, facts.names.bindings
        self.functions: list[ast.AST] = [self.names.tree]
        self.visited: set[ast.AST] = set()

    def visit(self, node: Any) -> Any:
        facts = self.facts
        match node:
            case ast.Call() if (variable := self.names.variable(node.func)) and variable.function:
                return facts.noting(node, self._call(node, variable.function))
            case ast.Lambda():
                return facts.noting(node, self._function(node))
            case ast.NamedExpr():
                return facts.noting(node, self._assign([node.target], node.value))
            case ast.expr():
                return UNKNOWN if type(node) in REFUSED else facts.visit(node)
            case ast.Module():
                return self._module(node)
        return None if type(node) in REFUSED else self._statement(node)

    def _module(self, node: ast.Module) -> Steps:
        *others, last = node.body
        yield from _suite(others)
        if isinstance(last, ast.Expr):
            yield from self._return(last.value)
        else:
            yield from self._body(node, [last])
        return self.facts.variables.type_of(node)

    def _body(self, function: ast.AST, statements: list[ast.stmt]) -> Effects:
        yield from _suite(statements)
        if self.bindings.scopes.scopes[function].falls_off:
            yield from self._return(None)

    def _return(self, value: ast.expr | None) -> Effects:
        self.facts.assign(self.functions[-1], (yield value) if value else of(NONE), value)
        self.facts.outcomes += [value] if value and len(self.functions) == 1 else []

    def _assign(self, targets: Iterable[ast.expr], value: ast.expr) -> Steps:
        type = yield value
        for target in targets:
            if isinstance(target, ast.Name) and len(self.bindings.webs[target].assignments) == 1:
                self.facts.follow(target, value, "")
            yield from self.facts.bind(target, type, value)
        return type

    def _statement(self, node: ast.AST) -> Effects:
        facts = self.facts
        match node:
            case ast.Assign():
                yield from self._assign(node.targets, node.value)
            case ast.AnnAssign():
                yield from self._assign([node.target], node.value) if node.value else ()
            case ast.AugAssign():
                yield from self._assign([node.target], self.names.operations[node])
            case ast.For():
                yield from facts.loop_over(node.target, node.iter)
                yield from _suite([*node.body, *node.orelse])
            case ast.If():
                for test, body in arms_of(node):
                    yield from _suite([*filter(None, [test]), *body])
            case ast.Return():
                yield from self._return(node.value)
            case ast.FunctionDef() if not self.bindings.webs[node].variable.function:
                yield from _suite(node.decorator_list)
                facts.assign(self.bindings.webs[node], (yield from self._function(node)), None)
            case ast.FunctionDef():
                pass
            case _:
                for each in (node, *getattr(node, "names", ())):
                    if each in self.bindings.webs:
                        facts.assign(self.bindings.webs[each], UNKNOWN, None)
                children = ast.iter_child_nodes(node)
                yield from _suite(
                    each for each in children if isinstance(each, ast.expr | ast.stmt | ast.excepthandler)
                )

    def _function(self, node: Function) -> Steps:
        """A function that is a value, of whose arguments nothing is known."""
        yield from each_of([*node.args.defaults, *filter(None, node.args.kw_defaults)])
        for parameter in parameters_of(node):
            self.facts.assign(self.bindings.webs[parameter], UNKNOWN, None)
        yield from self._inside(node)
        return UNKNOWN

    def _inside(self, node: Function) -> Effects:
        self.visited.add(node)
        self.functions.append(node)
        yield from self._return(node.body) if isinstance(node, ast.Lambda) else self._body(node, node.body)
        self.functions.pop()

    def _call(self, node: ast.Call, function: ast.FunctionDef) -> Steps:
        facts = self.facts
        for parameter, argument in zip(parameters_of(function), bound_arguments(function, node) or (), strict=True):
            facts.assign(self.bindings.webs[parameter], facts.types.get(argument) or (yield argument), argument)
        if function not in self.visited:
            if len(self.functions) > _MOST_NESTED:
                return UNKNOWN
            yield from self._inside(function)
        facts.sources[node] = [function]
        return facts.variables.type_of(function)


def _suite(nodes: Iterable[Any]) -> Effects:
    for node in nodes:
        _ = yield node
