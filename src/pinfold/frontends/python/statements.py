"""The handler of each kind of statement. A handler appends to the code of the frame."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from pinfold import air
from pinfold.frontends.python import functions, handlers, listed, loops, targets, variables
from pinfold.frontends.python.fragments import (
    NEVER,
    NOTHING,
    Fragment,
    converted,
    effect,
    perform,
    stored,
)
from pinfold.frontends.python.handlers import suite
from pinfold.frontends.python.scopes import arms_of, is_endless, is_parallel
from pinfold.frontends.python.walker import Effects, Exit, Loop, Steps, Walker
from pinfold.packs.generals import MODULES
from pinfold.packs.values.functions import GROW
from pinfold.packs.values.types import OBJECT, STR

_UNUSED = "this value is not used; to join two conditions, write `and` or `or`"
_INSTEAD = {"collections.abc": "; `typing` has the same names"}
_NO_VALUE = "the formula has no value: it must end with an expression, or `return` one"


def module(walker: Walker, node: ast.Module) -> Steps:
    """The top level of a formula or a program, as the fragment of its value."""
    frame, scope, statements = walker.frame, walker.bindings.scopes.module, node.body
    walker.operations.require("statements", walker.span(statements[0] if statements else node))
    frame.end = air.Label()
    last = statements[-1] if statements else None
    if isinstance(last, ast.Expr) and (walker.parsed.entry or not walker.parsed.is_program):
        yield from suite(statements[:-1])
        functions.leave(walker, Exit.RETURN, (yield last.value))
    else:
        yield from functions.body(walker, statements)
        if not (walker.parsed.is_program or walker.has_return or walker.operations.problems):
            hint = "; to compare, write `==`" if isinstance(last, ast.Assign) and len(statements) == 1 else ""
            walker.operations.refuse("syntax", _NO_VALUE + hint, walker.span(node))
    frame.code.place(frame.end)
    if walker.guesses.type_of(scope) is NEVER:
        frame.code.unreachable()
    value, frame.code = Fragment(walker.guesses.type_of(scope), frame.code.code), air.Builder()
    return value


def _expression(walker: Walker, node: ast.Expr) -> Effects:
    frame = walker.frame
    if isinstance(node.value, ast.Constant) and (isinstance(node.value.value, str) or node.value.value is ...):
        return
    may_be_for_its_error = any(isinstance(each, dict) for each in frame.around)
    if frame is walker.top and not (
        isinstance(node.value, ast.Call) or walker.parsed.is_program or may_be_for_its_error
    ):
        walker.operations.refuse("syntax", _UNUSED, walker.span(node))
    perform(frame.code, (yield node.value))


def _assign(walker: Walker, node: ast.Assign | ast.AnnAssign) -> Effects:
    code, written = walker.frame.code, node.targets if isinstance(node, ast.Assign) else [node.target]
    if node.value is None:
        return
    if len(written) == 1 and is_parallel(written[0], node.value):
        values = []
        for element in node.value.elts:  # type: ignore[attr-defined]
            values.append(stored((yield element), code))
        pairs = list(zip(written[0].elts, values, strict=True))  # type: ignore[attr-defined]
    elif isinstance(node.value, ast.BinOp) and len(written) == 1 and _grows(walker, written[0], node.value):
        yield from _grow(walker, node.value)
        return
    else:
        value = yield node.value
        value = stored(value, code) if len(written) > 1 else value
        pairs = [(target, value) for target in written]
    for target, value in pairs:
        yield from targets.assign(walker, target, value, code)


def _augmented(walker: Walker, node: ast.AugAssign) -> Effects:
    code, operation = walker.frame.code, walker.names.operations[node]
    if _grows(walker, node.target, operation):
        yield from _grow(walker, operation)
        return
    for operand in filter(None, targets.operands_of(node.target)) if isinstance(node.target, ast.Subscript) else ():
        walker.evaluated[operand] = stored((yield operand), code)
    walker.in_place.add(operation)
    yield from targets.assign(walker, node.target, (yield operation), code)


def _grows(walker: Walker, target: ast.expr, value: ast.BinOp) -> bool:
    """Whether an assignment in a loop adds to the end of the string that its variable holds."""
    webs = walker.bindings.webs
    is_adding = isinstance(value.op, ast.Add) and target in webs and webs.get(value.left) is webs[target]
    if (
        not (is_adding and any(isinstance(each, Loop) for each in walker.frame.around))
        or walker.options.nulls != "error"
    ):
        return False
    web = webs[target]
    is_settled = value.left not in walker.bindings.unsure or web in walker.given
    return is_settled and not web.variable.is_irregular and walker.guesses.type_of(web) is STR


def _grow(walker: Walker, operation: ast.BinOp) -> Effects:
    web, span, guesses = walker.bindings.webs[operation.left], walker.span(operation), walker.guesses
    walker.operations.require("strings", span)
    guesses.pin(web)
    piece, scope = converted((yield operation.right), OBJECT), web.variable.scope
    attributes = {"index": guesses.slot(scope, web), "table": walker.operations.vocabulary.dispatcher("+")}
    effect(walker.frame.code, GROW, [variables.environment_of(walker, scope), piece], span, attributes)


def _if(walker: Walker, node: ast.If) -> Effects:
    code, end = walker.frame.code, air.Label()
    walker.operations.require("conditionals", walker.span(node.test))
    for test, body in arms_of(node):
        other = air.Label()
        if test:
            yield from loops.jump_if(walker, test, False, other, code)
        yield from suite(body)
        code.jump(end)
        code.place(other)
    code.place(end)


def _loop(walker: Walker, node: ast.For | ast.While) -> Effects:
    frame, end = walker.frame, air.Label()
    code, span = frame.code, walker.span(node.iter if isinstance(node, ast.For) else node.test)
    walker.operations.require_statements(span, "loops")
    if isinstance(node, ast.For):
        loop = yield from loops.begin(walker, node.target, node.iter, code)
    else:
        loop, walker.operations.always_pays = Loop(air.Label(), air.Label()), True
        code.place(loop.onward)
        if not is_endless(node):
            yield from loops.jump_if(walker, node.test, False, loop.end, code)
    frame.around.append(loop._replace(end=end))
    yield from suite(node.body)
    frame.around.pop()
    code.jump(loop.onward, span)
    code.place(loop.end)
    yield from suite(node.orelse)
    code.place(end)


def _return(walker: Walker, node: ast.Return) -> Effects:
    if walker.frame is walker.top:
        walker.has_return = True
        if walker.parsed.is_program:
            walker.operations.refuse("syntax", "`return` is outside a function", walker.span(node))
    functions.leave(walker, Exit.RETURN, (yield node.value) if node.value else NOTHING, walker.span(node))


def _import(walker: Walker, node: ast.Import | ast.ImportFrom) -> None:
    if isinstance(node, ast.ImportFrom) and node.module == "__future__":
        return
    for alias in node.names:
        name = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        if name not in MODULES:
            hint = _INSTEAD.get(name) or walker.operations.suggest("module", name, MODULES)
            walker.operations.refuse("import", f"there is no module `{name:.100}` to import{hint}", walker.span(node))
        elif alias.name != "*":
            spelling, web = str(walker.names.spelling_of_import(alias)), walker.bindings.webs[alias]
            if not walker.names.imported(web.variable):
                variables.assign(walker, web, listed.value_of(walker, spelling, alias), walker.frame.code)
            elif spelling not in MODULES and not walker.names.row(spelling):
                listed.unknown(walker, spelling, walker.span(alias))


HANDLERS: dict[type, Callable[[Walker, Any], Any]] = {
    ast.Module: module,
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augmented,
    ast.Delete: targets.delete,
    ast.If: _if,
    ast.For: _loop,
    ast.While: _loop,
    ast.Break: lambda walker, node: functions.leave(walker, Exit.BREAK),
    ast.Continue: lambda walker, node: functions.leave(walker, Exit.CONTINUE, span=walker.span(node)),
    ast.Return: _return,
    ast.FunctionDef: functions.define,
    ast.Try: handlers.try_,
    ast.Raise: handlers.raise_,
    ast.Assert: handlers.assert_,
    ast.Import: _import,
    ast.ImportFrom: _import,
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda walker, node: None),
}
