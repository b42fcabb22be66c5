"""`try`, `raise` and `assert`.

The IRs have no edges for exceptions. The body of a `try` becomes a function of its own, which is called by a callable
that gives its exception as a result. Otherwise it gives the number of the `Exit` that it took.
"""

from __future__ import annotations

import ast
from collections.abc import Generator
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import collections, functions, variables
from pinfold.frontends.python.fragments import (
    Fragment,
    boxed,
    call,
    constant,
    effect,
    flattened,
    loaded,
    perform,
    stored,
)
from pinfold.frontends.python.loops import jump_if, leave_if
from pinfold.frontends.python.walker import Effects, Exit, Outlined, Walker
from pinfold.packs.values.exceptions import ASSERTION, CAUGHT, HANDLES, IS_ERROR, RAISE
from pinfold.packs.values.functions import CALL_CATCHING
from pinfold.packs.values.types import ASSUME, OBJECT, TUPLE
from pinfold.packs.words import W64, W


def suite(statements: list[ast.stmt]) -> Effects:
    for statement in statements:
        _ = yield statement


def _raise(walker: Walker, exception: Fragment, span: Span | None) -> None:
    effect(walker.frame.code, RAISE, boxed([exception]), span)
    walker.frame.code.unreachable(span)


def raise_(walker: Walker, node: ast.Raise) -> Effects:
    frame, span = walker.frame, walker.span(node)
    if node.exc:
        exception = stored((yield node.exc), frame.code)
        if node.cause:
            perform(frame.code, (yield node.cause))
        _raise(walker, exception, span)
    elif frame.handling:
        _raise(walker, frame.handling[-1], None)
    else:
        message = "a bare `raise` must be inside an `except`, with no `finally` or `def` between them"
        perform(frame.code, walker.operations.refuse("syntax", message, span))


def assert_(walker: Walker, node: ast.Assert) -> Effects:
    span, holds = walker.span(node), air.Label()
    yield from jump_if(walker, node.test, True, holds, walker.frame.code)
    arguments = yield from collections.gathered(walker, TUPLE, [node.msg] if node.msg else [], span)
    _raise(walker, call(ASSERTION, boxed([arguments]), span), span)
    walker.frame.code.place(holds)


def _outlined(walker: Walker, steps: Effects) -> Generator[Any, Any, tuple[Fragment, list[Exit]]]:
    """Emit some statements as a function and call it. Gives its outcome, and the exits that it may take."""
    frame, outer, returns = walker.frame, walker.frame.code, Outlined()
    frame.code = air.Builder()
    frame.around.append(returns)
    yield from steps
    functions.leave(walker, Exit.NORMAL)
    frame.around.pop()
    code, frame.code = flattened(frame.code.code), outer
    # A jump that is refused, or that a stale round got wrong, may lead nowhere.
    blocks = [] if walker.operations.problems or walker.guesses.is_stale else air.blocks_of(code)
    moves = [step for block in blocks for step in block.steps if isinstance(step, air.Load | air.Store)]
    written = {each.local for each in moves if type(each) is air.Store}
    parameters = list(dict.fromkeys(each.local for each in moves if each.local not in written))
    exits = {returns[block.ending] for block in blocks if block.ending in returns} if blocks else set(returns.values())
    name = walker.new_name(object(), "try")
    walker.functions[name] = air.Function(name, parameters, (OBJECT,), code)
    outcome = stored(functions.transfer(CALL_CATCHING, name, list(map(loaded, parameters)), OBJECT, None), outer)
    return outcome, sorted(exits, reverse=True)


def _take_exit(walker: Walker, outcome: Fragment, exits: list[Exit]) -> None:
    """Append the exit that an outlined function asked for. The code goes on only after the normal one."""
    code = walker.frame.code
    for exit in exits:
        if exit is not Exit.NORMAL:
            other, number = air.Label(), call(ASSUME, [outcome], None, {"gives": W64})
            leave_if(code, call(W.eq, [number, constant(W64, int(exit))], None), False, other)
            functions.leave(walker, exit)
            code.place(other)
    if Exit.NORMAL not in exits:
        code.unreachable()


def try_(walker: Walker, node: ast.Try) -> Effects:
    walker.makes_internals = walker.operations.always_pays = True
    if not node.finalbody:
        yield from _handled(walker, node)
        return
    outcome, exits = yield from _outlined(walker, _handled(walker, node))
    # Which exception a bare `raise` means there is known only while running, so it is refused.
    handling, walker.frame.handling = walker.frame.handling, []
    yield from suite(node.finalbody)
    walker.frame.handling = handling
    is_fine = air.Label()
    leave_if(walker.frame.code, call(IS_ERROR, [outcome], None), False, is_fine)
    _raise(walker, call(CAUGHT, [outcome], None), None)
    walker.frame.code.place(is_fine)
    _take_exit(walker, outcome, exits)


def _handled(walker: Walker, node: ast.Try) -> Effects:
    if not node.handlers:
        yield from suite(node.body)
        return
    outcome, exits = yield from _outlined(walker, suite(node.body))
    frame, failed, end = walker.frame, air.Label(), air.Label()
    code = frame.code
    leave_if(code, call(IS_ERROR, [outcome], None), True, failed)
    _take_exit(walker, outcome, exits)
    yield from suite(node.orelse)
    code.jump(end)
    code.place(failed)
    failure = stored(call(CAUGHT, [outcome], None), code)
    for handler in node.handlers:
        other = air.Label()
        if handler.type:
            leave_if(
                code, call(HANDLES, [failure, *boxed([(yield handler.type)])], walker.span(handler.type)), False, other
            )
        if handler.name:
            variables.assign(walker, walker.bindings.webs[handler], failure, code)
        frame.handling.append(failure)
        yield from suite(handler.body)
        frame.handling.pop()
        if handler.name:
            variables.unbind(walker, walker.bindings.webs[handler], code)
        code.jump(end)
        code.place(other)
    _raise(walker, failure, None)
    code.place(end)
