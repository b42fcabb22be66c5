"""Resolves calls: of the program's functions, of variants, and of what is built in."""

from __future__ import annotations

import math

from pinfold.diagnostics import Span
from pinfold.frontends.rad import core, operators, syntax, types
from pinfold.frontends.rad.arithmetic import TEXT, scalar
from pinfold.frontends.rad.core import Expression, Value, chained
from pinfold.frontends.rad.expressions import Expressions
from pinfold.frontends.rad.types import BOOL, ERROR, F32, F64, I64, U64, VOID, Float, Integer, Scalar, Type
from pinfold.packs import system
from pinfold.packs.builtins import feature_of
from pinfold.packs.control import SELECT
from pinfold.support.deadline import check_deadline

_ARITIES = {**operators.ON_ANY_NUMBER, "isnan": 1, "isinf": 1, "isfinite": 1} | {
    name: len(callee.signature.parameters) for name, callee in operators.MATHS.items() if callee.signature
}
_FLOAT_TESTS = {"isnan": "!=", "isinf": "==", "isfinite": "<"}
"""How each compares a magnitude: with itself for `isnan`, and otherwise with infinity."""


class Calls(Expressions):
    """The layer of the resolver for calls."""

    def call(self, node: syntax.Call, wanted: Type | None) -> Expression:
        head, span = node.callee, node.span
        if isinstance(head, syntax.Path):
            return self.compose(
                head, [(syntax.Name(each.span, str(i)), each) for i, each in enumerate(node.arguments)], span
            )
        name = head.text if isinstance(head, syntax.Name) and head.text not in self.variables else ""
        item = self.items.get(name)
        if isinstance(item, syntax.FunctionItem):
            function = self.function(item)
            self.require("host" if function.is_extern else "calls", span, name)
            if function.is_unsafe:
                self.require_unsafe(f"calling the unsafe function `{name}`", span)
            callee: Expression = Value(function.type, head.span, function)
        elif item is None and name == "print":
            return self.print(node)
        elif item is None and name in _ARITIES:
            return self.maths(name, node, wanted)
        elif item is None and isinstance(head, syntax.Name) and name:
            callee = self.unknown(head, [*_ARITIES, "print"])
        else:
            callee = self.expression(head)
        type = callee.type
        if not isinstance(type, types.Function) or len(type.parameters) != len(node.arguments):
            for argument in node.arguments:
                self.expression(argument, ERROR)
            if type is I64 and isinstance(head, syntax.Field) and head.name.text == "len":
                return self.refuse("type", "`.len` takes no brackets", span)
            if not isinstance(type, types.Function):
                return self.unusable(callee, "only a function can be called", head.span)
            written = " ".join(item.span.text[:200].split()) if isinstance(item, syntax.FunctionItem) else type
            return self.wrong_count(node, len(type.parameters), f": it is `{written}`")
        return core.Call(type.result, span, callee, list(map(self.checked, node.arguments, type.parameters)))

    def wrong_count(self, node: syntax.Call, count: int, more: str = "") -> Expression:
        takes = "takes 1 argument" if count == 1 else f"takes {count} arguments"
        message = f"`{node.callee.span.text[:60]}` {takes}, not {len(node.arguments)}{more}"
        return self.refuse("arguments", message, node.span)

    def builtin(self, node: syntax.Builtin, wanted: Type | None) -> Expression:
        """Resolve `@alloc`, `@sizeOf` or `@alignOf`."""
        type, span = self.type(node.type), node.span
        if type is ERROR:
            return Value(ERROR, span, 0)
        if node.name in ("@sizeOf", "@alignOf") and not node.arguments:
            size = type.size if node.name == "@sizeOf" else type.alignment
            return self.literal(syntax.Literal(span, size), wanted)
        if node.name == "@alloc" and len(node.arguments) < 2:
            self.require("memory", span, "alloc")
            if node.arguments:
                return core.Allocate(types.slice_of(type, True), span, self.index_value(node.arguments[0]))
            return core.Allocate(types.pointer(type, True), span, None)
        return self.refuse(
            "name", "the built-ins are `@alloc(T, count)`, `@alloc(T)`, `@sizeOf(T)` and `@alignOf(T)`", span
        )

    def maths(self, name: str, node: syntax.Call, wanted: Type | None) -> Expression:
        """Resolve a call of a built-in function on numbers."""
        span, any_number, wanted = node.span, name in operators.ON_ANY_NUMBER, types.unwrapped(wanted)
        self.require(feature_of(name), span, name)
        if len(node.arguments) != _ARITIES[name] and not (name in ("min", "max") and 2 < len(node.arguments) < 32):
            return self.wrong_count(node, _ARITIES[name])
        type, values = self.alike(node.arguments, wanted if any_number or isinstance(wanted, Float) else F64)
        if type is ERROR:
            return Value(ERROR, span, 0)
        if not isinstance(type, Float) and not (any_number and isinstance(type, Integer)):
            hint = "; convert it with `as f64`" if isinstance(type, Integer) else ""
            return self.refuse(
                "type", f"`{name}` takes {'numbers' if any_number else 'floats'}, not `{type}`{hint}", span
            )
        if name in operators.MATHS:
            return self.on_doubles(operators.MATHS[name], values, span)
        statements: list[core.Statement] = []
        first, *rest = [self.keep(value, statements) for value in values]

        def pick(
            operator: str, left: Expression, right: Expression, then: Expression, otherwise: Expression
        ) -> Expression:
            test = chained(BOOL, left, span, *operators.callees(operator, type), operands=[right])
            return self.keep(chained(type, test, span, SELECT, operands=[then, otherwise]), statements)

        if name == "abs" and isinstance(type, Integer):
            negated = chained(type, first, span, *operators.callees("-x", type))
            first = pick("<", first, scalar(type, span, 0), negated, first)
        elif not rest:
            first = chained(type, first, span, *operators.callees("abs", type))
            if name != "abs":
                first = self.keep(first, statements)
                operator = _FLOAT_TESTS[name]
                other = first if name == "isnan" else scalar(type, span, math.inf)
                first = chained(BOOL, first, span, *operators.callees(operator, type), operands=[other])
        for index, other in enumerate(rest):
            first = pick("<" if name == "min" or (name == "clamp" and index) else ">", other, first, other, first)
        return core.After(first.type, span, statements, first)

    def print(self, node: syntax.Call) -> Expression:
        """Resolve `print`. All arguments are evaluated, then written with spaces between and a line end after."""
        span, statements = node.span, list[core.Statement]()
        self.require("output", span, "print")
        values = [self.keep(self.valued(argument), statements) for argument in node.arguments]
        for index, value in enumerate(values):
            if index:
                statements.append(self.writing(Value(TEXT, span, b" "), span))
            statements.append(self.writing(value, span))
        return core.After(VOID, span, statements, self.writing(Value(TEXT, span, b"\n"), span))

    def writing(self, value: Expression, span: Span) -> Expression:
        """The call that prints one value."""
        check_deadline()
        type = value.type
        if type is BOOL:
            value = core.Choice(TEXT, span, value, Value(TEXT, span, b"true"), Value(TEXT, span, b"false"))
        elif isinstance(type, Integer):
            return chained(
                VOID, self.converted(value, I64), span, system.WRITE_UNSIGNED if type is U64 else system.WRITE_SIGNED
            )
        elif isinstance(type, Scalar):
            return chained(VOID, value, span, system.WRITE_F32 if type is F32 else system.WRITE_F64)
        text = self._fitted(value, TEXT)
        if text is None:
            return self.unusable(value, "`print` takes numbers, bools and `*[u8]`", value.span)
        return chained(VOID, text, span, system.WRITE)
