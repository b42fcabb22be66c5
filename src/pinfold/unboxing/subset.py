"""The evaluator of the library's source, which is the subset of Python that `library/primitives.py` describes."""

from __future__ import annotations

import ast
import builtins
import inspect
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from types import FunctionType
from typing import Any

from pinfold.errors import Fault
from pinfold.library.primitives import Buffer, Class
from pinfold.library.values import Method, is_constant
from pinfold.packs.words import W
from pinfold.support.locks import parse_python
from pinfold.unboxing import intrinsics, scalars
from pinfold.unboxing.binding import parameters_of
from pinfold.unboxing.calls import Calls
from pinfold.unboxing.emitter import Unreached
from pinfold.unboxing.flow import Join, Loop
from pinfold.unboxing.kinds import Gap
from pinfold.unboxing.values import (
    FALSE,
    NOTHING,
    TRUE,
    Compound,
    Either,
    Known,
    Pointer,
    Slice,
    Value,
    Virtual,
    constant_of,
    items_of,
    own_class,
    tuple_of,
)

_MOST_UNROLLED = 40
_OPERATORS: dict[type, tuple[str, Callable[..., Any], Any]] = {
    ast.Add: ("+", operator.add, W.add), ast.Sub: ("-", operator.sub, W.sub), ast.Mult: ("*", operator.mul, W.mul),
    ast.Div: ("/", operator.truediv, None), ast.Pow: ("**", operator.pow, None),
    ast.FloorDiv: ("//", operator.floordiv, W.udiv), ast.Mod: ("%", operator.mod, W.urem),
    ast.LShift: ("<<", operator.lshift, W.shl), ast.RShift: (">>", operator.rshift, W.ushr),
    ast.BitAnd: ("&", operator.and_, W.and_), ast.BitOr: ("|", operator.or_, W.or_),
    ast.BitXor: ("^", operator.xor, W.xor), ast.USub: ("-x", operator.neg, W.neg),
    ast.Invert: ("~x", operator.invert, W.not_), ast.Eq: ("==", operator.eq, W.eq),
    ast.NotEq: ("!=", operator.ne, W.ne),
    ast.Lt: ("<", operator.lt, W.slt), ast.LtE: ("<=", operator.le, W.sle), ast.Gt: (">", operator.gt, W.sgt),
    ast.GtE: (">=", operator.ge, W.sge),
    **dict.fromkeys((ast.In, ast.NotIn), ("in", lambda item, items: item in items, None)),
}  # fmt: skip
"""For each operator: its spelling, what it does to constants, and its instruction on two words."""


@cache
def _definitions(module: str) -> dict[int, ast.FunctionDef]:
    """The functions of a module, by the line at which each starts."""
    top = parse_python(inspect.getsource(sys.modules[module]))
    bodies = [top, *(each.body for each in top if isinstance(each, ast.ClassDef))]
    found = [each for body in bodies for each in body if isinstance(each, ast.FunctionDef)]
    return {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in found}


@cache
def _assigned(node: ast.AST) -> frozenset[str]:
    return frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store)


def attribute(calls: Calls, holder: Value, name: str) -> Value:
    """A field, a property or a method."""
    if isinstance(holder, Either):
        return calls.split(holder, lambda member: attribute(calls, member, name))
    opened = calls.open_constant(holder) if isinstance(holder, Known) and type(holder.value) is not tuple else holder
    cls = own_class(opened)
    if isinstance(holder, Known) and not (issubclass(cls, Class) and (name in cls.fields or hasattr(cls, name))):
        return Known(getattr(holder.value, name))
    if name in getattr(cls, "fields", ()):
        if isinstance(opened, Compound):
            return opened.fields[int(cls.fields.index(name))]
        assert isinstance(opened, Pointer | Virtual)
        return calls.get_field(opened, name)
    member = getattr(cls, name, Gap)
    if member is Gap:
        raise Gap(f"machine code has no `{name}` for this value")
    if isinstance(member, property) and member.fget:
        return calls.run(member.fget, opened)
    return Compound(Method, [Known(member), opened]) if isinstance(member, FunctionType) else Known(member)


@contextmanager
def catching(calls: Calls, exhausted: Join) -> Iterator[None]:
    """Have `StopIteration` lead to a join. Another exception gives up, since it might leave an iterator half moved."""
    outer, calls.exhausted = calls.exhausted, exhausted
    try:
        with calls.handling(None):
            yield
    finally:
        calls.exhausted = outer


def advance(calls: Calls, iterator: Value, exhausted: Join) -> Value:
    """The next item. Where there is none, the path leads to `exhausted`."""
    with catching(calls, exhausted):
        return calls.split(iterator, lambda each: calls.call(attribute(calls, each, "__next__"), []))


def interpret(calls: Calls, function: Callable[..., Any], arguments: Sequence[Value]) -> Value:
    frame, name = _Frame(calls, function), calls.context
    for parameter, value in zip(parameters_of(function), arguments, strict=True):
        calls.state[name, parameter.name] = value
    node = _definitions(function.__module__)[function.__code__.co_firstlineno]
    with suppress(Unreached):
        frame.suite(node.body)
        calls.arrive(frame.returns, NOTHING)
    for _, state in frame.returns:
        for variable in function.__code__.co_varnames:
            state.pop((name, variable), None)
    return calls.land(frame.returns)  # type: ignore[no-any-return]


class _Frame:
    """One inlined call. Its variables are in the state, under the context in which it began."""

    def __init__(self, calls: Calls, function: Callable[..., Any]) -> None:
        self.calls = calls
        self.name = calls.context
        self.globals = function.__globals__
        self.returns: Join = []
        self.loops: list[tuple[Join, Join]] = []

    def suite(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            getattr(self, type(statement).__name__)(statement)

    def value(self, node: ast.expr) -> Value:
        return getattr(self, type(node).__name__)(node)  # type: ignore[no-any-return]

    def at(self, key: Any, action: Callable[..., Any], *arguments: Any) -> Any:
        """Do something in the context of a node."""
        calls = self.calls
        outer, calls.context = calls.context, calls.context[key]
        try:
            return action(*arguments)
        finally:
            calls.context = outer

    # Statements

    def Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Return(self, node: ast.Return) -> None:
        self.calls.arrive(self.returns, self.value(node.value) if node.value else NOTHING)
        raise Unreached

    def Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.apply(node, node.op, self.value(node.target), self.value(node.value)))

    def assign(self, target: ast.expr, value: Value) -> None:
        calls = self.calls
        if isinstance(target, ast.Name):
            calls.state[self.name, target.id] = value
        elif isinstance(target, ast.Tuple):
            for inner, item in zip(target.elts, items_of(value) or (), strict=True):
                self.assign(inner, item)
        elif isinstance(target, ast.Attribute):
            holder = self.value(target.value)
            assert isinstance(holder, Pointer | Virtual), holder
            calls.set_field(holder, target.attr, value)
        else:
            assert isinstance(target, ast.Subscript)
            intrinsics.set_item(calls, self.value(target.value), self.value(target.slice), value)

    def If(self, node: ast.If) -> None:
        yes, no = Join(), Join()
        self.test(node.test, yes, no)
        self.calls.arms([(yes, lambda: self.suite(node.body)), (no, lambda: self.suite(node.orelse))])

    def test(self, node: ast.expr, yes: Join, no: Join) -> None:
        calls = self.calls
        with suppress(Unreached):
            if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
                self.test(node.operand, no, yes)
            elif isinstance(node, ast.BoolOp):
                for operand in node.values[:-1]:
                    onward = Join()
                    self.test(operand, *((onward, no) if isinstance(node.op, ast.And) else (yes, onward)))
                    calls.land(onward)
                self.test(node.values[-1], yes, no)
            else:
                calls.fork(self.at(node, calls.truth, self.value(node)), yes, no)

    def loop(self, node: ast.While | ast.For, head: Callable[[Join], None], *also: str) -> None:
        """`head` begins a turn, or leads to the join that it is given."""
        calls, done, broken, again = self.calls, Join(), Join(), Join()
        loop = Loop(calls, calls.context[node].cells, [(self.name, each) for each in (*_assigned(node), *also)])
        self.loops.append((again, broken))
        with suppress(Unreached):
            head(done)
            self.suite(node.body)
            calls.arrive(again)
        self.loops.pop()
        for calls.block, calls.state in again:
            loop.repeat()
        with suppress(Unreached):
            calls.land(done)
            self.suite(node.orelse)
            calls.arrive(broken)
        calls.land(broken)

    def While(self, node: ast.While) -> None:
        def head(done: Join) -> None:
            self.test(node.test, inside := Join(), done)
            self.calls.land(inside)

        self.loop(node, head)

    def For(self, node: ast.For) -> None:
        calls, source = self.calls, node.iter
        if isinstance(source, ast.Call) and isinstance(source.func, ast.Name) and source.func.id == "range":
            self.count(node, *map(self.value, source.args))
            return
        iterable = self.value(source)
        items = items_of(iterable)
        if items is not None and len(items) <= _MOST_UNROLLED:
            self.unroll(node, items)
            return
        before = set(calls.state)
        iterator = self.at(source, calls.operate, "iter", [iterable])
        own = calls.state.keys() - before
        self.loop(node, lambda done: self.assign(node.target, self.at(node.target, advance, calls, iterator, done)))
        for key in own:
            calls.state.pop(key, None)

    def unroll(self, node: ast.For, items: Sequence[Value]) -> None:
        calls, broken = self.calls, Join()
        with suppress(Unreached):
            for index, item in enumerate(items):
                self.loops.append((again := Join(), broken))
                with suppress(Unreached):
                    self.assign(node.target, item)
                    self.at((node, index), self.suite, node.body)
                    calls.arrive(again)
                self.loops.pop()
                calls.land(again)
            self.suite(node.orelse)
            calls.arrive(broken)
        calls.land(broken)

    def count(self, node: ast.For, *bounds: Value) -> None:
        """A loop over a range, whose step is a constant."""
        calls, counter = self.calls, f"counter {node.lineno}"
        start, stop, step = (Known(0), *bounds, Known(1)) if len(bounds) == 1 else (*bounds, Known(1))[:3]
        assert isinstance(step, Known)

        def head(done: Join) -> None:
            index, inside = calls.state[self.name, counter], Join()
            calls.fork(scalars.direct(calls, W.slt if step.value > 0 else W.sgt, [index, stop], {}), inside, done)
            calls.land(inside)
            calls.state[self.name, counter] = scalars.direct(calls, W.add, [index, step], {})
            self.assign(node.target, index)

        calls.state[self.name, counter] = start
        self.loop(node, head, counter)
        calls.state.pop((self.name, counter), None)

    def Continue(self, node: ast.Continue) -> None:
        self.calls.arrive(self.loops[-1][0])
        raise Unreached

    def Break(self, node: ast.Break) -> None:
        self.calls.arrive(self.loops[-1][1])
        raise Unreached

    def Try(self, node: ast.Try) -> None:
        calls, exhausted, done = self.calls, Join(), Join()
        with suppress(Unreached), catching(calls, exhausted):
            self.suite(node.body)
            calls.arrive(done)
        calls.arms([(done, lambda: None), (exhausted, lambda: self.suite(node.handlers[0].body))])

    def Raise(self, node: ast.Raise) -> None:
        calls = self.calls
        if isinstance(node.exc, ast.Name):
            assert calls.exhausted is not None, "StopIteration is the one class that is raised bare"
            calls.arrive(calls.exhausted)
            raise Unreached
        error = constant_of(self.value(node.exc))  # type: ignore[arg-type]
        calls.throw(type(error), Fault(type(error), error.args[0]))

    # Expressions

    def Constant(self, node: ast.Constant) -> Value:
        return Known(node.value)

    def Name(self, node: ast.Name) -> Value:
        found = self.calls.state.get((self.name, node.id))
        return found or Known(self.globals[node.id] if node.id in self.globals else getattr(builtins, node.id))

    def NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, value := self.value(node.value))
        return value

    def Attribute(self, node: ast.Attribute) -> Value:
        return self.at(node, attribute, self.calls, self.value(node.value), node.attr)  # type: ignore[no-any-return]

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            items = items_of(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
            if items is None:
                raise Gap("machine code needs to know how many values a `*` stands for")
            values += items
        return values

    def Tuple(self, node: ast.Tuple) -> Value:
        return tuple_of(self.values(node.elts))

    def Call(self, node: ast.Call) -> Value:
        callee, positional = self.value(node.func), self.values(node.args)
        named = {str(each.arg): self.value(each.value) for each in node.keywords}
        return self.at(node, self.calls.call, callee, positional, named)  # type: ignore[no-any-return]

    def Subscript(self, node: ast.Subscript) -> Value:
        holder, index = self.value(node.value), node.slice
        if isinstance(index, ast.Slice):
            bounds = [each and self.value(each) for each in (index.lower, index.upper, index.step)]
            return self.at(node, self.calls.split, holder, lambda each: self.part(each, *bounds))  # type: ignore[no-any-return]
        position = self.value(index)
        return self.at(node, self.calls.split, holder, lambda each: self.item(each, position))  # type: ignore[no-any-return]

    def part(self, holder: Value, start: Any, stop: Any, step: Any) -> Value:
        if isinstance(holder, Slice):
            assert step is None
            return intrinsics.subslice(self.calls, holder, start, stop)
        part = slice(start and start.value, stop and stop.value, step and step.value)
        return Known(holder.value[part]) if isinstance(holder, Known) else tuple_of((items_of(holder) or ())[part])

    def item(self, holder: Value, index: Value) -> Value:
        if isinstance(holder, Slice):
            return intrinsics.item(self.calls, holder, index)
        if isinstance(index, Known) and isinstance(holder, Known):
            return Known(holder.value[index.value])
        if isinstance(index, Known) and (items := items_of(holder)) is not None:
            return items[int(index.value)]
        return self.calls.operate("[]", [holder, index])

    def apply(self, node: ast.AST, operation: ast.AST, *operands: Value) -> Value:
        spelling, function, on_words = _OPERATORS[type(operation)]
        classes = [None if isinstance(each, Either) else own_class(each) for each in operands]
        if on_words and all(cls is int for cls in classes):
            return scalars.direct(self.calls, on_words, operands, {})
        constants = [each.value for each in operands if isinstance(each, Known)]
        is_ours = len(set(classes)) == 1 or spelling == "in" or not all(map(is_constant, constants))
        if len(constants) == len(operands) and is_ours:
            with suppress(ArithmeticError, TypeError):
                return Known(function(*constants))
        assert Buffer not in classes
        return self.at((node, operation), self.calls.operate, spelling, operands)  # type: ignore[no-any-return]

    def BinOp(self, node: ast.BinOp) -> Value:
        return self.apply(node, node.op, self.value(node.left), self.value(node.right))

    def UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return intrinsics.negated(self.calls, self.at(node, self.calls.truth, self.value(node.operand)))
        return self.apply(node, node.op, self.value(node.operand))

    def BoolOp(self, node: ast.BoolOp) -> Value:
        """Its value is always a bool."""
        yes, no = Join(), Join()
        self.test(node, yes, no)
        return self.calls.arms([(yes, lambda: TRUE), (no, lambda: FALSE)])  # type: ignore[no-any-return]

    def IfExp(self, node: ast.IfExp) -> Value:
        yes, no = Join(), Join()
        self.test(node.test, yes, no)
        arms = [(yes, lambda: self.value(node.body)), (no, lambda: self.value(node.orelse))]
        return self.calls.arms(arms)  # type: ignore[no-any-return]

    def Compare(self, node: ast.Compare) -> Value:
        """A chain computes all of its links."""
        calls, sides, result = self.calls, list(map(self.value, [node.left, *node.comparators])), None
        for operation, left, right in zip(node.ops, sides, sides[1:], strict=False):
            if isinstance(operation, ast.Is | ast.IsNot):
                assert isinstance(right, Known)
                link = calls.is_constant(left, right.value)
            else:
                link = self.apply(node, operation, left, right)
            link = intrinsics.negated(calls, link) if isinstance(operation, ast.IsNot | ast.NotIn) else link
            result = link if result is None else calls.operate("&", [result, link])
        assert result
        return result
