"""The text's own functions: `def`, `lambda` and lazy generator expressions, and the calls of them.

A function that is only ever called by name takes its arguments as parameters, with the types that its calls give
them. Any other is a value, which takes itself and a tuple.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import collections, loops, variables
from pinfold.frontends.python.fragments import (
    NEVER,
    NOTHING,
    TRUE,
    Fragment,
    after,
    boxed,
    call,
    constant,
    converted,
    flattened,
    loaded,
    never_after,
    perform,
    run,
    stored,
)
from pinfold.frontends.python.names import bound_arguments, defaults_of, signature_of
from pinfold.frontends.python.scopes import Function, Scope, parameters_of
from pinfold.frontends.python.walker import Effects, Exit, Frame, Loop, Steps, Walker
from pinfold.packs.control import CALL
from pinfold.packs.optionals import NONE
from pinfold.packs.values.displays import CLOSE, CLOSE_KEYWORDS
from pinfold.packs.values.functions import (
    APPLY,
    AS_FUNCTION,
    BIND,
    CLOSURE,
    CODE_OF,
    ENVIRONMENT,
    ENVIRONMENT_OF,
    WITH_KEYWORDS,
    Parameters,
)
from pinfold.packs.values.iterators import DONE, GENERATOR, ITERATE, PART
from pinfold.packs.values.types import DICT, GIVEN, OBJECT, TUPLE
from pinfold.semantics import Descriptor, Type

_MOST_NESTED = 16
"""A function is emitted at its first call, which then knows its result, unless this many are already under way."""
_CLOSURE_BYTES = 160
_STEP = Parameters("<genexpr>", (), 0, 0, 0, False, False)


def transfer(callee: Descriptor, name: str, operands: Sequence[Fragment], result: Type, span: Span | None) -> Fragment:
    """A call that names a function of the module, which may not be there yet."""
    if any(each.type is NEVER for each in operands):
        return never_after(operands)
    code = run(air.Builder(), *operands)
    code.code.append(air.Call(callee, len(operands), NONE if result is NEVER else result, {"function": name}, span))
    if result is NEVER:
        code.unreachable(span)
    return Fragment(result, code.code)


@contextmanager
def _inside(walker: Walker, scope: Scope, name: str, parameters: list[air.Local], result: object) -> Iterator[Frame]:
    """Emit one function. `result` is the key of its result's type."""
    outer, narrowed = walker.frame, walker.not_none
    walker.frame, walker.not_none, walker.operations.always_pays = Frame(scope), set(), True
    walker.depth += 1
    yield walker.frame
    code, type = flattened(walker.frame.prologue.code + walker.frame.code.code), walker.guesses.type_of(result)
    span = walker.span(scope.node)
    walker.functions[name] = air.Function(name, parameters, (NONE if type is NEVER else type,), code, span)
    walker.frame, walker.not_none = outer, narrowed
    walker.depth -= 1


def leave(walker: Walker, exit: Exit, value: Fragment | None = None, span: Span | None = None) -> None:
    """Append a `break`, a `continue` or a `return`. With no value, a return gives what is already in its slot."""
    frame = walker.frame
    scope, code = frame.scope, frame.code
    assert scope
    barriers = (each for each in reversed(frame.around) if exit is not Exit.RETURN or isinstance(each, dict))
    barrier = next(barriers, None)
    if isinstance(barrier, Loop):
        code.jump(barrier.end if exit is Exit.BREAK else barrier.onward, span)
    elif barrier is not None:
        if value:
            variables.set_slot(walker, scope, scope, value, code)
        run(code, constant(OBJECT, int(exit))).return_(1, span)
        barrier[code.code[-1]] = exit
    elif exit is Exit.RETURN:
        value = value or variables.get_slot(walker, scope, scope)
        run(code, converted(value, walker.guesses.widen(scope, value.type)))
        if frame.end:
            code.jump(frame.end)
        else:
            code.return_(1, span)


def body(walker: Walker, statements: Sequence[ast.stmt]) -> Effects:
    """Append the statements of the frame's function, and the return that running off its end is."""
    for statement in statements:
        _ = yield statement
    if walker.frame.scope and walker.frame.scope.falls_off:
        leave(walker, Exit.RETURN, NOTHING)
    walker.frame.code.unreachable()


# Functions that are called by name


def direct(walker: Walker, node: ast.FunctionDef) -> Effects:
    scope, guesses, parameters = walker.bindings.scopes.scopes[node], walker.guesses, list[air.Local]()
    with _inside(walker, scope, walker.started[node], parameters, scope) as frame:
        if outer := guesses.holder(scope.parent):
            frame.outer, frame.environments[outer] = outer, air.Local(ENVIRONMENT)
            parameters.append(frame.environments[outer])
        variables.open_environment(walker, scope, frame.code)
        for web in (walker.bindings.webs[each] for each in parameters_of(node)):
            if variables.is_in_slot(walker, web):
                parameters.append(air.Local(guesses.type_of(web)))
                variables.assign(walker, web, loaded(parameters[-1]), frame.code)
            else:
                parameters.append(variables.local_of(walker, web))
        yield from body(walker, node.body)


def call_direct(walker: Walker, node: ast.Call, function: ast.FunctionDef) -> Steps:
    bindings, guesses, code = walker.bindings, walker.guesses, air.Builder()
    scope, values = bindings.scopes.scopes[function], {}
    walker.operations.require_statements(walker.span(node), "calls", function.name)
    if node.func in bindings.unsure:
        perform(code, variables.read(walker, node.func))  # type: ignore[arg-type]
    for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
        value = yield argument
        values[argument] = stored(value, code) if node.keywords else value
    operands = []
    for argument in bound_arguments(function, node) or ():
        operands.append(values.get(argument) or (yield argument))
    if any(each.type is NEVER for each in operands):
        return after(code, never_after(operands))
    for index, parameter in enumerate(parameters_of(function)):
        operands[index] = converted(operands[index], guesses.widen(bindings.webs[parameter], operands[index].type))
    if outer := guesses.holder(scope.parent):
        operands.insert(0, variables.environment_of(walker, outer))
    if function not in walker.started:
        walker.new_name(function, function.name)
        if walker.depth < _MOST_NESTED:
            yield from direct(walker, function)
        else:
            walker.waiting.append(function)
    return after(code, transfer(CALL, walker.started[function], operands, guesses.type_of(scope), _place(walker, node)))


def _place(walker: Walker, node: ast.Call) -> Span | None:
    """Where a trap says that a call is. The host's own call has no place in the text."""
    tree = walker.names.tree
    is_entry = walker.parsed.entry and isinstance(tree, ast.Module) and getattr(tree.body[-1], "value", None) is node
    return None if is_entry else walker.span(node)


# Functions as values


def _closure(name: str, environment: Fragment, defaults: Sequence[Fragment], parameters: Parameters) -> Fragment:
    operands = [transfer(CODE_OF, name, [], OBJECT, None), environment, *defaults]
    return call(CLOSURE, operands, None, {"parameters": parameters, "allocates": _CLOSURE_BYTES})


def as_value(walker: Walker, node: Function) -> Steps:
    scope, span, signature = walker.bindings.scopes.scopes[node], walker.span(node), signature_of(node)
    walker.operations.require_statements(span, "calls")
    walker.makes_internals = True
    positional = yield from collections.gathered(walker, TUPLE, node.args.defaults, span)
    named = [(each.arg, default) for each, default in defaults_of(node).items() if each in node.args.kwonlyargs]
    keywords = call(CLOSE[DICT], [(yield from collections.entries(walker, named, span))], span) if named else NOTHING
    name, parameters = walker.new_name(node, getattr(node, "name", "lambda")), [air.Local(OBJECT), air.Local(OBJECT)]
    walker.guesses.widen(scope, OBJECT)
    with _inside(walker, scope, name, parameters, scope) as frame:
        if outer := walker.guesses.holder(scope.parent):
            frame.outer = outer
            frame.environments[outer] = run(frame.prologue, call(ENVIRONMENT_OF, [loaded(parameters[0])], None)).store()
        count = signature.positional if signature.positional == len(signature.names) else -1
        values = stored(call(BIND, list(map(loaded, parameters)), None, {"count": count}), frame.code)
        variables.open_environment(walker, scope, frame.code)
        for index, parameter in enumerate(parameters_of(node)):
            value = walker.shaped(call(PART, [values], None, {"index": index}), None, walker.span(parameter))
            variables.assign(walker, walker.bindings.webs[parameter], value, frame.code)
        if isinstance(node, ast.Lambda):
            leave(walker, Exit.RETURN, (yield node.body))
        else:
            yield from body(walker, node.body)
    return _closure(
        name, variables.outer_environment(walker, scope), [positional, converted(keywords, OBJECT)], signature
    )


def define(walker: Walker, node: ast.FunctionDef) -> Effects:
    code, web = walker.frame.code, walker.bindings.webs[node]
    if web.variable.function:
        walker.operations.require_statements(walker.span(node), "calls")
        variables.assign(walker, web, TRUE, code)
        return
    decorators = []
    for written in node.decorator_list:
        decorators.append(stored((yield written), code))
    function = yield from as_value(walker, node)
    for decorator, written in zip(reversed(decorators), reversed(node.decorator_list), strict=True):
        span = walker.span(written)
        function = stored(apply(decorator, collections.build(walker.operations, TUPLE, [function], span), span), code)
    variables.assign(walker, web, function, code)


def apply(function: Fragment, arguments: Fragment, span: Span | None) -> Fragment:
    return call(APPLY, [call(AS_FUNCTION, boxed([function]), span), converted(arguments, OBJECT)], span)


def keywords_of(walker: Walker, node: ast.Call) -> Steps:
    """A dict of a call's keywords, or None if it has none."""
    if not node.keywords:
        return converted(NOTHING, OBJECT)
    span = walker.span(node)
    flat = yield from collections.entries(walker, [(each.arg, each.value) for each in node.keywords], span)
    return converted(call(CLOSE_KEYWORDS, [flat], span), OBJECT)


def call_value(walker: Walker, node: ast.Call) -> Steps:
    span = walker.span(node)
    function = yield node.func
    if function.type is not OBJECT and function.type is not NEVER and walker.operations.declared:
        function = walker.operations.refuse(
            "syntax", "only a function or a method can be called", walker.span(node.func)
        )
    walker.operations.always_pays = True
    arguments = yield from collections.gathered(walker, TUPLE, node.args, span)
    if node.keywords:
        arguments = call(WITH_KEYWORDS, [arguments, (yield from keywords_of(walker, node))], span)
    return apply(function, arguments, _place(walker, node))


def generator(walker: Walker, node: ast.GeneratorExp) -> Steps:
    """A lazy generator: a function that gives the next item, and whose environment holds the iterator of each clause.

    It resumes at the innermost clause. At first the inner iterators are empty, which leads it out to the first.
    """
    scope, span, guesses, code = walker.bindings.scopes.scopes[node], walker.span(node), walker.guesses, air.Builder()
    collections.require_clauses(walker, node)
    walker.makes_internals = True
    first, *others = clauses = node.generators
    for clause in clauses[:-1]:
        for target in (each for each in ast.walk(clause.target) if isinstance(each, ast.Name)):
            guesses.pin(walker.bindings.webs[target])
    iterable = yield first.iter
    iterator = stored(loops.iterator_of(walker, iterable, walker.span(first.iter), code, None), code)
    variables.open_environment(walker, scope, code)
    variables.set_slot(walker, scope, first, iterator, code)
    for clause in others:
        variables.set_slot(walker, scope, clause, call(ITERATE, boxed([constant(TUPLE, ())]), span), code)
    name, parameters = walker.new_name(node, "generator"), [air.Local(OBJECT), air.Local(OBJECT)]
    guesses.widen(node, OBJECT)
    with _inside(walker, scope, name, parameters, node) as frame:
        frame.outer = scope
        frame.environments[scope] = run(frame.prologue, call(ENVIRONMENT_OF, [loaded(parameters[0])], None)).store()
        opened, inner = [Loop(air.Label(), air.Label()) for _ in clauses], frame.code
        inner.jump(opened[-1].onward)
        for clause, loop in zip(clauses, opened, strict=True):
            source = iterable if clause is first else (yield clause.iter)
            if clause is not first:
                variables.set_slot(walker, scope, clause, loops.iterator_of(walker, source, span, inner, None), inner)
            yield from loops.step(
                walker, variables.get_slot(walker, scope, clause), loops.items_of(source), clause.target, loop, inner
            )
            for condition in clause.ifs:
                yield from loops.jump_if(walker, condition, False, loop.onward, inner)
        run(inner, converted((yield node.elt), OBJECT)).return_(1)
        for loop, around in zip(opened[1:], opened, strict=False):
            inner.place(loop.end)
            inner.jump(around.onward, span)
        inner.place(opened[0].end)
        run(inner, call(GIVEN, [], None, {"value": DONE})).return_(1)
    environment = converted(variables.environment_of(walker, scope), OBJECT)
    step = _closure(name, environment, [constant(TUPLE, ()), converted(NOTHING, OBJECT)], _STEP)
    return after(code, call(GENERATOR, [step], span))
