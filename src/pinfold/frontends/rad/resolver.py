"""Resolves statements and programs: checks names, types, mutability, `unsafe` and returns, and gives core code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold.errors import Fault
from pinfold.frontends.rad import core, operators, syntax, types
from pinfold.frontends.rad.arithmetic import Arithmetic, scalar
from pinfold.frontends.rad.calls import Calls
from pinfold.frontends.rad.core import Expression, chained
from pinfold.frontends.rad.expressions import Expressions
from pinfold.frontends.rad.matching import Code, resolve_match
from pinfold.frontends.rad.types import BOOL, ERROR, I64, VOID, Integer, Type
from pinfold.frontends.tokens import Problems
from pinfold.options import Options
from pinfold.packs import bools
from pinfold.support.deadline import check_deadline


def resolve(items: list[syntax.Item], options: Options, problems: Problems) -> core.Program:
    """Check a program's items, and give their core code. Raises `CompileError` if there is any problem."""
    resolver = Resolver(items, options, problems)
    resolver.resolve_items()
    functions = [resolver.define(item) for item in resolver.items.values() if isinstance(item, syntax.FunctionItem)]
    problems.raise_any()
    return core.Program(functions, [each for each in resolver.nominals.values() if isinstance(each, types.Record)])


class Resolver(Calls):
    """The top layer of the resolver, for statements.

    A statement's method appends its core code, and says whether what follows it can be reached.
    """

    result: Type
    broken = False

    def expression(self, node: syntax.Node, wanted: Type | None = None) -> Expression:
        check_deadline()
        return _EXPRESSIONS[type(node)](self, node, wanted)

    def define(self, item: syntax.FunctionItem) -> core.Function:
        check_deadline()
        function = self.function(item)
        if item.body:
            self.result, self.is_unsafe = function.type.result, item.is_unsafe
            self.variables = {each.name: each for each in function.parameters if each.name != "_"}
            self.unknown_names.clear()
            if self.block(item.body, function.body) and self.result not in (VOID, ERROR):
                closing = item.body.span._replace(start=item.body.span.end - 1)
                self.refuse("return", f"`{function.name}` can reach its end without returning `{self.result}`", closing)
        return function

    def block(self, node: syntax.Block, code: Code) -> bool:
        check_deadline()
        outer, goes_on = self.is_unsafe, True
        self.is_unsafe |= node.is_unsafe
        with self.scope():
            for statement in node.statements:
                check_deadline()
                goes_on &= _STATEMENTS.get(type(statement), Resolver.evaluate)(self, statement, code)
        self.is_unsafe = outer
        return goes_on

    def evaluate(self, node: syntax.Node, code: Code) -> bool:
        value = self.expression(node)
        if value.type is not ERROR and not isinstance(node, syntax.Call | syntax.Unary):
            hint = (
                "; to assign, write `=`"
                if isinstance(node, syntax.Binary) and node.rest[0].operator == "=="
                else "; did you mean to `return` it?"
            )
            self.refuse("unused", f"this value is not used{hint}", node.span)
        code.append(value)
        return True

    def unwrapped(self, node: syntax.Node, code: Code) -> tuple[Expression, Expression]:
        """The test of whether an optional is there, and the place of its payload."""
        value = self.expression(node)
        if not isinstance(value.type, types.Optional):
            refused = self.unusable(value, "only an optional can be unwrapped", node.span)
            return refused, refused
        place = self.settled(value, code)
        return self.is_present(place), core.Member(value.type.payload, node.span, place, value.type.offset)

    def let(self, node: syntax.Let, code: Code) -> bool:
        declared = self.type(node.type) if node.type else None
        if isinstance(node.otherwise, syntax.Block):
            there, value = self.unwrapped(node.value, code)
            otherwise: Code = []
            if self.block(node.otherwise, otherwise):
                self.refuse(
                    "return",
                    "the `else` of a `let` must leave, with `return`, `break`, `continue` or `panic`",
                    node.otherwise.span,
                )
            code.append(core.If([core.Arm(there, [])], otherwise))
        elif node.otherwise:
            there, value = self.unwrapped(node.value, code)
            type = declared or value.type
            value = core.Choice(type, node.span, there, self.fit(value, type), self.checked(node.otherwise, type))
        else:
            value = self.valued(node.value, declared)
        value = self.fit(value, declared) if declared else value
        variable = self.declare(node.name, declared or value.type, node.mutable)
        variable.in_memory |= isinstance(value, core.Compose)  # Only memory can hold a pointer that is not set yet.
        code.append(core.Let(variable, value))
        return True

    def assign(self, node: syntax.Assign, code: Code) -> bool:
        place = self.expression(node.target)
        if place.type is not ERROR and (reason := self.why_read_only(place)):
            is_constant = isinstance(self.items.get(node.target.span.text), syntax.GlobalItem) and not core.is_place(
                place
            )
            self.refuse(
                "read-only", f"cannot assign to this: {'it is a constant' if is_constant else reason}", node.target.span
            )
        if node.operator:
            place = self.settled(place, code)
            value = self.operate(
                node.operator, place, self.right_operand(node.operator, node.value, place.type), node.span
            )
        else:
            value = self.checked(node.value, place.type)
        code.append(core.Assign(place, value))
        return True

    def guarded(self, condition: syntax.Condition, body: syntax.Block) -> tuple[core.Arm, bool]:
        """A condition with its block as an arm, and whether the block's end can be reached."""
        code: Code = []
        with self.scope():
            if condition.binding:
                before: Code = []
                there, payload = self.unwrapped(condition.test, before)
                test: Expression = core.After(BOOL, there.span, before, there)
                code.append(core.Let(self.declare(condition.binding, payload.type, condition.mutable), payload))
            else:
                test = self.checked(condition.test, BOOL)
            return core.Arm(test, code), self.block(body, code)

    def if_chain(self, node: syntax.If, code: Code) -> bool:
        self.require("conditionals", node.span)
        arms, otherwise = [self.guarded(*arm) for arm in node.arms], Code()
        goes_on = self.block(node.otherwise, otherwise) if node.otherwise else True
        code.append(core.If([arm for arm, _ in arms], otherwise))
        return goes_on or any(reaches_end for _, reaches_end in arms)

    def repeating(self, node: syntax.Node, resolve_body: Callable[[], object]) -> bool:
        """Resolve a loop's body in a scope of its own, and say whether it has a `break`."""
        self.require("loops", node.span)
        outer, self.broken = self.broken, False
        self.loops += 1
        with self.scope():
            resolve_body()
        self.loops -= 1
        broken, self.broken = self.broken, outer
        return broken

    def while_loop(self, node: syntax.While, code: Code) -> bool:
        condition, loop = node.condition, core.Loop(node.span, None, [], [])
        endless = condition is None or (
            isinstance(condition.test, syntax.Literal) and condition.test.value is True and not condition.binding
        )

        def body() -> None:
            if condition and not endless:
                (loop.test, loop.body), _ = self.guarded(condition, node.body)
            else:
                self.block(node.body, loop.body)

        code.append(loop)
        return self.repeating(node, body) or not endless

    def for_loop(self, node: syntax.For, code: Code) -> bool:
        span, sequence = node.span, None
        if node.end:
            type, (start, end) = self.alike([node.source, node.end], None)
            if node.position or not (isinstance(type, Integer) or type is ERROR):
                self.refuse(
                    "type",
                    "a range gives only one value" if node.position else f"a range needs integers, not `{type}`",
                    span,
                )
        else:
            sequence, type = self.through_pointers(node.source), I64
            if isinstance(sequence.type, types.Array | types.Slice):
                sequence = self.settled(sequence, code) if sequence.type.aggregate else self.keep(sequence, code)
                end = self.length_of(sequence, span)
            else:
                sequence = end = self.unusable(sequence, "`for` takes a range, an array or a slice", node.source.span)
            start = scalar(I64, span, 0)
        counter, loop = self.keep(start, code, mutable=True), core.Loop(span, None, [], [])
        if isinstance(type, Integer):
            loop.test = chained(BOOL, counter, span, *operators.callees("<", type), operands=[self.keep(end, code)])
            loop.step.append(
                core.Assign(
                    counter,
                    chained(type, counter, span, *operators.callees("+", type), operands=[scalar(type, span, 1)]),
                )
            )

        def body() -> None:
            item = counter
            if sequence:
                kind = sequence.type
                element = ERROR
                if isinstance(kind, types.Array):
                    element = kind.element
                elif isinstance(kind, types.Slice):
                    element = kind.target
                item = core.Element(element, span, sequence, counter)
            for name, value in ((node.item, item), (node.position, counter)):
                if name:
                    loop.body.append(core.Let(self.declare(name, value.type), value))
            self.block(node.body, loop.body)

        code.append(loop)
        self.repeating(node, body)
        return True

    def leave(self, node: syntax.Leave, code: Code) -> bool:
        if node.keyword != "return":
            if not self.loops:
                self.refuse("syntax", f"`{node.keyword}` stands outside any loop", node.span)
            self.broken |= node.keyword == "break"
            code.append(core.Jump(node.span, node.keyword == "break"))
        elif node.value and self.result is VOID:
            value = self.expression(node.value)
            if value.type not in (VOID, ERROR):
                message = f"this function returns no value; to return one, declare it with `-> {value.type}`"
                self.refuse("return", message, node.span)
            code += [value, core.Return(node.span, None)]
        elif not node.value and self.result not in (VOID, ERROR):
            self.refuse("return", f"expected a value of type `{self.result}` to return", node.span)
        else:
            code.append(core.Return(node.span, self.checked(node.value, self.result) if node.value else None))
        return False

    def assertion(self, node: syntax.Assert, code: Code) -> bool:
        message = node.message.decode(errors="replace") if node.message else None
        if node.test is None:
            code.append(core.Trap(node.span, Fault(None, f"panic: {message}" if message else "panic")))
            return False
        fault = Fault(AssertionError, f"assertion failed: {message or node.test.span.text[:200]}")
        failed = chained(BOOL, self.checked(node.test, BOOL), node.span, bools.NOT)
        code.append(core.If([core.Arm(failed, [core.Trap(node.span, fault)])], []))
        return not (isinstance(node.test, syntax.Literal) and node.test.value is False)


_EXPRESSIONS: dict[type, Callable[[Resolver, Any, Type | None], Expression]] = {
    syntax.Literal: Arithmetic.literal,
    syntax.Binary: Arithmetic.binary,
    syntax.Cast: Arithmetic.cast,
    syntax.Name: Expressions.name,
    syntax.Unary: Expressions.unary,
    syntax.Range: Expressions.range,
    syntax.Index: Expressions.index,
    syntax.Field: Expressions.field,
    syntax.Conditional: Expressions.conditional,
    syntax.Path: Expressions.path,
    syntax.RecordLiteral: Expressions.record,
    syntax.ArrayLiteral: Expressions.array,
    syntax.Call: Calls.call,
    syntax.Builtin: Calls.builtin,
}
_STATEMENTS: dict[type, Callable[[Resolver, Any, Code], bool]] = {
    syntax.Block: Resolver.block,
    syntax.Let: Resolver.let,
    syntax.Assign: Resolver.assign,
    syntax.If: Resolver.if_chain,
    syntax.While: Resolver.while_loop,
    syntax.For: Resolver.for_loop,
    syntax.Match: lambda resolver, node, code: resolve_match(resolver, node, code, resolver.block),
    syntax.Leave: Resolver.leave,
    syntax.Assert: Resolver.assertion,
}
