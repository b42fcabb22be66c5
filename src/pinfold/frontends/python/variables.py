"""Reading and assigning variables.

A web is a local of the IR where it can be. It is a slot in its scope's environment if closures or the body of a `try`
share it, or if it may have no value when it is read.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import Fault
from pinfold.frontends.python.bindings import Variable, Web
from pinfold.frontends.python.fragments import (
    NEVER,
    NOTHING,
    Fragment,
    call,
    converted,
    effect,
    failing,
    loaded,
    perform,
    run,
)
from pinfold.frontends.python.scopes import Scope
from pinfold.frontends.python.spellings import NOT_LITERAL, literal_of
from pinfold.frontends.python.walker import Walker
from pinfold.packs.values.functions import (
    ENVIRONMENT,
    GET,
    GET_BOUND,
    NEW_ENVIRONMENT,
    SET,
    UNBIND,
    UNBOUND,
)
from pinfold.packs.values.types import OBJECT
from pinfold.support.pacing import paced


def constant_of(walker: Walker, variable: Variable) -> ast.expr | None:
    """The literal that a variable holds wherever it is read."""
    bindings = walker.bindings
    if len(variable.assignments) != 1 or variable.may_be_unbound or variable.is_input:
        return None
    value = bindings.scopes.values.get(variable.assignments[0].node)
    return value if isinstance(value, ast.expr) and literal_of(value) is not NOT_LITERAL else None


def is_stored(walker: Walker, variable: Variable) -> bool:
    """Whether a variable needs a place. A function that is only called needs one to show that it has been defined."""
    if variable.function:
        return variable.may_be_unbound
    if not variable.assignments:
        return variable.is_input
    return not (walker.names.imported(variable) or constant_of(walker, variable))


def is_in_slot(walker: Walker, web: Web) -> bool:
    return web.is_shared or (web.may_be_unbound and web not in walker.given) or web in walker.guesses.pinned


def reserve_slots(walker: Walker) -> None:
    """Give a slot to each web that is known to need one, which spares emission a round."""
    for web in paced(dict.fromkeys(walker.bindings.webs.values())):
        if web.is_shared and is_stored(walker, web.variable):
            walker.guesses.slot(web.variable.scope, web)


def start_module(walker: Walker) -> None:
    """Make the module's environment, and give each web that starts out as an input its value."""
    bindings, code = walker.bindings, walker.frame.code
    open_environment(walker, bindings.scopes.module, code)
    for web in paced(dict.fromkeys(bindings.webs.values())):
        variable = web.variable
        if variable.is_input and web.may_be_unbound and (web.assignments or web.is_shared):
            first = variable.reads[0].node
            name = walker.parsed.as_written(variable.name, first)  # type: ignore[arg-type]
            is_optional = bool(variable.assignments) and not variable.is_read_first
            if value := walker.read(name, walker.span(first), False, is_optional):
                walker.given.add(web)
                assign(walker, web, value, code)


# Environments


def open_environment(walker: Walker, scope: Scope, code: air.Builder) -> air.Local | None:
    """Append the making of a scope's environment, if it has one."""
    if scope not in walker.guesses.holders:
        return None
    attributes: dict[str, Any] = {"slots": (), "allocates": 0}
    walker.unsized.append((scope, attributes))
    made = call(NEW_ENVIRONMENT, [outer_environment(walker, scope)], None, attributes)
    walker.frame.environments[scope] = local = run(code, made).store(air.Local(ENVIRONMENT))
    return local


def size_environments(walker: Walker) -> None:
    for scope, attributes in walker.unsized:
        count = len(walker.guesses.slots[scope])
        attributes.update(slots=(UNBOUND,) * count, allocates=64 + 48 * count)


def environment_of(walker: Walker, scope: Scope) -> Fragment:
    """The environment of a scope around the code. One outside the function is fetched once, in its prologue."""
    frame, guesses = walker.frame, walker.guesses
    inner = frame.outer
    while scope not in frame.environments and inner and (outer := guesses.holder(inner.parent)):
        if outer not in frame.environments:
            link = call(GET, [loaded(frame.environments[inner])], None, {"gives": ENVIRONMENT, "index": 0})
            frame.environments[outer] = run(frame.prologue, link).store()
        inner = outer
    # It can be absent only in a round that is already stale.
    return loaded(frame.environments.get(scope) or air.Local(ENVIRONMENT))


def outer_environment(walker: Walker, scope: Scope) -> Fragment:
    """The environment that a scope's code reaches others through, as an object, or None."""
    holder = walker.guesses.holder(scope.parent)
    return converted(environment_of(walker, holder) if holder else NOTHING, OBJECT)


def get_slot(
    walker: Walker, scope: Scope, key: Hashable, fault: Fault | None = None, span: Span | None = None
) -> Fragment:
    """The value in a slot. With `fault`, the slot may be empty."""
    attributes = {"index": walker.guesses.slot(scope, key), "gives": walker.guesses.type_of(key)}
    if attributes["gives"] is NEVER:
        return failing([], fault or _UNASSIGNED, span)
    if fault is None:
        return call(GET, [environment_of(walker, scope)], span, attributes)
    return call(GET_BOUND, [environment_of(walker, scope)], span, attributes | {"fault": fault})


def set_slot(walker: Walker, scope: Scope, key: Hashable, value: Fragment, code: air.Builder) -> None:
    fitting = converted(converted(value, walker.guesses.widen(key, value.type)), OBJECT)
    effect(code, SET, [fitting, environment_of(walker, scope)], None, {"index": walker.guesses.slot(scope, key)})


_UNASSIGNED = Fault(None, "a variable is read that nothing assigns", is_refusal=True)


# Variables


def _unbound(walker: Walker, node: ast.Name) -> Fault:
    variable = walker.bindings.variable_of[node]
    name = f"{variable.name:.100}"
    if variable.scope.parent is None:
        return Fault(NameError, f"name '{name}' is not defined")
    if node in walker.bindings.free:
        return Fault(
            NameError,
            f"cannot access free variable '{name}' where it is not associated with a value in enclosing scope",
        )
    return Fault(UnboundLocalError, f"cannot access local variable '{name}' where it is not associated with a value")


def local_of(walker: Walker, web: Web) -> air.Local:
    type, locals = walker.guesses.type_of(web), walker.frame.locals
    if web not in locals or locals[web].type is not type:
        locals[web] = air.Local(type, web.variable.name)
    return locals[web]


def read(walker: Walker, node: ast.Name) -> Fragment:
    web, span = walker.bindings.webs[node], walker.span(node)
    fault = _unbound(walker, node) if node in walker.bindings.unsure else None
    if is_in_slot(walker, web):
        value = get_slot(walker, web.variable.scope, web, fault, span)
    elif walker.guesses.type_of(web) is NEVER:
        value = failing([], _UNASSIGNED, span)
    else:
        value = loaded(local_of(walker, web))
    value.name = node.id
    return value


def assign(walker: Walker, web: Web, value: Fragment, code: air.Builder) -> None:
    if value.type is NEVER or not is_stored(walker, web.variable):
        perform(code, value)
    elif is_in_slot(walker, web):
        set_slot(walker, web.variable.scope, web, value, code)
    else:
        run(code, converted(value, walker.guesses.widen(web, value.type))).store(local_of(walker, web))


def unbind(walker: Walker, web: Web, code: air.Builder) -> None:
    scope = web.variable.scope
    effect(code, UNBIND, [environment_of(walker, scope)], None, {"index": walker.guesses.slot(scope, web)})
