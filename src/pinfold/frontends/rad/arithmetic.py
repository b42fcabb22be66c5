"""Resolves literals, operators and casts, and fits a value to the type that its place wants."""

from __future__ import annotations

from pinfold.diagnostics import Span
from pinfold.frontends.rad import core, operators, syntax, types
from pinfold.frontends.rad.core import Expression, Value, chained
from pinfold.frontends.rad.declarations import Declarations
from pinfold.frontends.rad.expression_parser import COMPARISONS
from pinfold.frontends.rad.types import BOOL, ERROR, F32, F64, I64, U8, U64, VOID, Float, Integer, Scalar, Type
from pinfold.packs import bools, floats, words
from pinfold.packs.builtins import feature_of
from pinfold.packs.memory import callables as memory
from pinfold.semantics import Descriptor
from pinfold.support.deadline import check_deadline

MAY_BE_NIL = "; it may be nil, so unwrap it with `if let`, or with `let ... else`"
TEXT = types.slice_of(U8, mutable=False)
_SHIFTS = ("<<", ">>")
_GIVE_BOOL = frozenset({*COMPARISONS, "and", "or"})
_NO_OPERATOR: dict[type, str] = {
    types.Pointer: "; read through it with `*`",
    types.Optional: MAY_BE_NIL,
    types.Slice: "; go element by element",
    types.Array: "; go element by element",
    types.Record: "; go field by field",
}
_LITERALS: dict[type, Type] = {int: I64, float: F64}
_LARGEST: dict[Type, float] = {F32: 3.4028235e38, F64: 1.7976931348623157e308}


def _needs_context(node: syntax.Node) -> bool:
    return type(node) is syntax.Literal and (node.value is None or node.value is ...)


def _is_nil(node: syntax.Node) -> bool:
    return type(node) is syntax.Literal and node.value is None


def _payload(optional: Expression, type: types.Optional) -> Expression:
    return core.Member(type.payload, optional.span, optional, type.offset)


def scalar(type: Scalar, span: Span, number: float) -> Expression:
    if isinstance(type, Integer):
        return Value(type, span, type.machine.wrap(int(number)))
    if type is BOOL:
        return Value(type, span, bool(number))
    return Value(type, span, floats.narrow(number) if type is F32 else float(number))


class Arithmetic(Declarations):
    """The layer of the resolver for literals, operators and conversions."""

    def loose_type(self, node: syntax.Node) -> Type | None:
        """The default type of an expression of literals alone, whose context may choose another. None for any other."""
        check_deadline()
        if isinstance(node, syntax.Name):
            return F64 if node.text in operators.NUMBERS and self.is_built_in(node.text) else None
        if isinstance(node, syntax.Literal):
            return U8 if node.is_character else _LITERALS.get(type(node.value))
        if node not in self.loose_types:  # Every operator around the node asks again.
            self.loose_types[node] = self._loose_compound(node)
        return self.loose_types[node]

    def _loose_compound(self, node: syntax.Node) -> Type | None:
        match node:
            case syntax.Binary() if (operator := node.rest[0].operator) not in _GIVE_BOOL:
                first = self.loose_type(node.first)
                if first is None or operator in _SHIFTS:
                    return first
                return self._loosest([link.operand for link in node.rest], first)
            case syntax.Unary(operator="-" | "~"):
                return self.loose_type(node.operand)
            case syntax.Conditional():
                return self._loosest([node.then, node.otherwise])
            case syntax.Builtin(name="@sizeOf" | "@alignOf"):
                return I64
            case syntax.Call(callee=syntax.Name(text=name)) if self.is_built_in(name):
                if name in operators.MATHS:
                    return self._loosest(node.arguments, F64)
                return self._loosest(node.arguments) if name in operators.ON_ANY_NUMBER else None
        return None

    def is_built_in(self, name: str) -> bool:
        return name not in self.variables and name not in self.items

    def _loosest(self, nodes: list[syntax.Node], *others: Type) -> Type | None:
        """The default type that some expressions of literals share, or None if one has a type of its own."""
        found = set[Type | None](others)
        for node in nodes:
            found.add(self.loose_type(node))
            if None in found:
                return None
        if F64 in found:
            return F64
        return U8 if found == {U8} else I64

    def checked(self, node: syntax.Node, wanted: Type) -> Expression:
        """Resolve an expression that must have the type `wanted`."""
        value = self.expression(node, wanted)
        return value if value.type is wanted else self.fit(value, wanted)

    def fit(self, value: Expression, wanted: Type) -> Expression:
        """The value converted implicitly to `wanted`, or a refusal with a hint."""
        fitted = self._fitted(value, wanted)
        if fitted is not None:
            return fitted
        found, hint = value.type, ""
        if isinstance(value, Value) and isinstance(found, Float) and isinstance(wanted, Integer):
            hint = f"; to compute with floats, convert the integers with `as {found}`"
        elif isinstance(found, Scalar) and isinstance(wanted, Integer | Float):
            hint = f"; convert it with `as {wanted}`"
        elif isinstance(found, Integer) and wanted is BOOL:
            hint = "; compare it, as in `x != 0`"
        elif isinstance(found, types.Optional) and found.payload is wanted:
            hint = MAY_BE_NIL
        elif isinstance(wanted, types.Reference) and (found is wanted.target or isinstance(found, types.Array)):
            hint = f"; take its address with `{'&mut ' if wanted.mutable else '&'}`"
        elif (
            isinstance(wanted, types.Reference)
            and isinstance(found, types.Reference)
            and wanted.mutable
            and not found.mutable
        ):
            hint = "; a read-only reference cannot become mutable, so make it with `&mut`"
        elif isinstance(found, types.Pointer) and found.target is wanted:
            hint = "; read through it with `*`"
        shown = "no value" if found is VOID else f"`{found}`"
        return self.refuse("type", f"expected `{wanted}`, found {shown}{hint}", value.span)

    def _fitted(self, value: Expression, wanted: Type) -> Expression | None:
        """The value converted implicitly to `wanted`, or None.

        The only such conversions are to read-only, from an array's pointer to a slice, and into an optional.
        """
        check_deadline()
        found, span = value.type, value.span
        if found is wanted or found is ERROR or wanted is ERROR:
            return value
        if isinstance(wanted, types.Optional):
            if isinstance(found, types.Optional) and isinstance(wanted.payload, types.Reference):
                return self._rewrapped(value, found, wanted)
            inner = self._fitted(value, wanted.payload)
            if inner is None:
                return None
            tag: list[tuple[int, Expression]] = [(0, Value(U8, span, 1))] if wanted.tagged else []
            return core.Compose(wanted, span, [*tag, (wanted.offset, inner)])
        if not (
            isinstance(found, types.Reference)
            and isinstance(wanted, types.Reference)
            and (found.mutable or not wanted.mutable)
        ):
            return None
        if type(found) is type(wanted) and found.target is wanted.target:
            return core.After(wanted, span, [], value)
        array = found.target if isinstance(found, types.Pointer) else None
        if isinstance(array, types.Array) and isinstance(wanted, types.Slice) and array.element is wanted.target:
            return core.Address(wanted, span, core.Pointee(found.target, span, value))
        return None

    def _rewrapped(self, value: Expression, found: types.Optional, wanted: types.Optional) -> Expression | None:
        """An optional reference converted as its payload would be, or None."""
        span, statements = value.span, list[core.Statement]()
        place = self.settled(value, statements)
        there = None if found.payload.aggregate else self._fitted(_payload(place, found), wanted)
        return there and core.After(
            wanted,
            span,
            statements,
            core.Choice(wanted, span, self.is_present(place), there, core.Compose(wanted, span, [])),
        )

    def alike(self, nodes: list[syntax.Node], wanted: Type | None) -> tuple[Type, list[Expression]]:
        """Resolve operands that must share a type, and give that type with them.

        The first with a type of its own sets it, and the others may only widen it to one that is read-only or optional.
        """
        leader = first = None
        for node in nodes:
            if not (self.loose_type(node) or _needs_context(node)):
                leader, first = node, self.valued(node, wanted)
                type = first.type
                break
        else:
            loose = self._loosest([node for node in nodes if not _needs_context(node)]) or I64
            payload = types.unwrapped(wanted)
            suits = isinstance(payload, Float) or (isinstance(payload, Integer) and loose is not F64)
            if wanted and any(map(_needs_context, nodes)):
                type = wanted
            elif suits and payload:
                type = payload
            else:
                type = loose
        if not isinstance(type, types.Optional) and type is not ERROR and any(map(_is_nil, nodes)):
            type = self.optional(type, nodes[0].span)
        values = [first if first and node is leader else self.expression(node, type) for node in nodes]
        for value in values:
            if value.type is not type:
                return self._joined(type, values)
        return type, values

    def _joined(self, type: Type, values: list[Expression]) -> tuple[Type, list[Expression]]:
        """The widest of the values' types, and the values converted to it."""
        for value in values:
            found = value.type
            if isinstance(type, types.Optional) and isinstance(found, types.Reference):
                found = self.optional(found, value.span)
            if self._fitted(Value(type, value.span, 0), found):
                type = found
        values = [self.fit(value, type) for value in values]
        return ERROR if any(value.type is ERROR for value in values) else type, values

    def optional(self, payload: Type, span: Span) -> Type:
        type = types.optional(payload)
        return type if self.measure(type, span) else ERROR

    def valued(self, node: syntax.Node, wanted: Type | None = None) -> Expression:
        """Resolve an expression that must give a value."""
        value = self.expression(node, wanted)
        return self.refuse("type", "this gives no value", node.span) if value.type is VOID else value

    def literal(self, node: syntax.Literal, wanted: Type | None) -> Expression:
        value, span = node.value, node.span
        if wanted is ERROR:
            return Value(ERROR, span, 0)
        if value is None or value is ...:
            if wanted is None or wanted is VOID or (value is None and not isinstance(wanted, types.Optional)):
                found = f"expected `{wanted}`, found `nil`; only an optional type such as `?{wanted}` holds it"
                return self.refuse(
                    "type", found if wanted and value is None else f"`{span.text}` needs a type from its context", span
                )
            return scalar(wanted, span, 0) if isinstance(wanted, Scalar) else core.Compose(wanted, span, [])
        if isinstance(value, bool | bytes):
            return Value(BOOL if isinstance(value, bool) else TEXT, span, value)
        wanted = types.unwrapped(wanted)
        type = (
            wanted
            if isinstance(wanted, Float) or (isinstance(wanted, Integer) and isinstance(value, int))
            else self.loose_type(node)
        )
        assert isinstance(type, Scalar)
        low, high = (type.low, type.high) if isinstance(type, Integer) else (-_LARGEST[type], _LARGEST[type])
        if not low <= value <= high:
            hint = "; give it the type `u64`" if type is I64 and 0 < value <= U64.high else ""
            message = f"`{span.text[:40]}` does not fit in `{type}`, which holds {low} to {high}{hint}"
            return self.refuse("type", message, span)
        return scalar(type, span, value)

    def operate(self, operator: str, left: Expression, right: Expression | None, span: Span) -> Expression:
        """Apply an operator to resolved operands. A unary one is spelt `-x` or `~x`."""
        check_deadline()
        type = left.type
        self.require(feature_of(operator), span)
        if type is ERROR:
            return left
        if operator == "%" and isinstance(type, Float) and right:
            return self.on_doubles(floats.LIBM["fmod"], [left, right], span)
        callees = operators.callees(operator, type)
        if not callees:
            hint = "; write `not`" if (operator, type) == ("~x", BOOL) else _NO_OPERATOR.get(type.__class__, "")
            return self.refuse("type", f"`{operator.rstrip('x')}` cannot be used on `{type}`{hint}", span)
        return chained(
            BOOL if operator in COMPARISONS else type, left, span, *callees, operands=[right] if right else None
        )

    def on_doubles(self, callee: Descriptor, values: list[Expression], span: Span) -> Expression:
        """Call a function of `f64` on floats of either width."""
        type, (first, *rest) = values[0].type, [self.converted(value, F64) for value in values]
        assert isinstance(type, Scalar)
        return self.converted(chained(F64, first, span, callee, operands=rest), type)

    def right_operand(self, operator: str, node: syntax.Node, type: Type) -> Expression:
        """Resolve the right side of an operator on `type`. A shift's count may have any integer type."""
        if operator in _SHIFTS and isinstance(type, Integer):
            return self.converted(self.integer(node, "a shift's count"), type)
        return self.checked(node, type)

    def integer(self, node: syntax.Node, what: str) -> Expression:
        value = self.expression(node, I64 if self.loose_type(node) else None)
        if isinstance(value.type, Integer) or value.type is ERROR:
            return value
        return self.refuse("type", f"{what} must be an integer, not `{value.type}`", node.span)

    def binary(self, node: syntax.Binary, wanted: Type | None) -> Expression:
        operator, span = node.rest[0].operator, node.span
        nodes = [node.first, *(link.operand for link in node.rest)]
        if operator in ("and", "or"):
            self.require("conditionals", span)
            return core.Logical(BOOL, span, operator == "and", [self.checked(each, BOOL) for each in nodes])
        if operator in COMPARISONS:
            return self.comparison(operator, nodes, span)
        if operator in _SHIFTS:
            type, (result,) = self.alike(nodes[:1], wanted)
            rest = [self.right_operand(operator, each, type) for each in nodes[1:]]
        else:
            type, (result, *rest) = self.alike(nodes, wanted)
        if type is ERROR:
            return Value(ERROR, span, 0)
        for link, value in zip(node.rest, rest, strict=True):
            result = self.operate(link.operator, result, value, Span(span.source, span.start, link.operand.span.end))
        return result

    def comparison(self, operator: str, nodes: list[syntax.Node], span: Span) -> Expression:
        if operator in ("==", "!=") and any(map(_is_nil, nodes)):
            self.require("comparison", span)
            value = self.valued(nodes[1] if _is_nil(nodes[0]) else nodes[0])
            if not isinstance(value.type, types.Optional):
                return self.unusable(value, "only an optional can be nil", span)
            there = self.is_present(value)
            return there if operator == "!=" else chained(BOOL, there, span, bools.NOT)
        type, (left, right) = self.alike(nodes, None)
        if type is ERROR:
            return Value(ERROR, span, 0)
        if isinstance(type, Scalar) or operator not in ("==", "!="):
            return self.operate(operator, left, right, span)
        union, names_variant = types.unwrapped(type), any(isinstance(node, syntax.Path) for node in nodes)
        if isinstance(union, types.Union) and union.has_fields and not names_variant:
            return self.refuse("type", f"`{union}` has variants with fields, so compare it with `match`", span)
        return self._equality(operator, left, right, span)

    def _equality(self, operator: str, left: Expression, right: Expression, span: Span) -> Expression:
        """The code for `==` or `!=` on values that may not be scalars.

        Pointers compare by address, unions by variant, and optionals by presence and then payload.
        """
        type = left.type
        if isinstance(type, types.Optional):
            statements: list[core.Statement] = []
            left, right = self.keep(left, statements), self.keep(right, statements)
            there = [self.is_present(left), self.is_present(right)]
            payloads = self._equality(operator, _payload(left, type), _payload(right, type), span)
            choice = core.Choice(
                BOOL,
                span,
                core.Logical(BOOL, span, True, there),
                payloads,
                self.operate(operator, there[0], there[1], span),
            )
            return core.After(payloads.type, span, statements, choice)
        if isinstance(type, types.Union):
            left, right = (core.Member(type.tag, each.span, each, 0) for each in (left, right))
        elif isinstance(type, types.Pointer):
            left, right = self.as_integer(left), self.as_integer(right)
        return self.operate(operator, left, right, span)

    def unusable(self, value: Expression, rule: str, span: Span) -> Expression:
        """Refuse a value whose type breaks `rule`, unless it has been refused already."""
        if value.type is ERROR:
            return value
        hint = MAY_BE_NIL if isinstance(value.type, types.Optional) else ""
        return self.refuse("type", f"{rule}, and this is `{value.type}`{hint}", span)

    def is_present(self, value: Expression) -> Expression:
        assert isinstance(value.type, types.Optional)
        return core.Member(BOOL, value.span, value, 0) if value.type.tagged else core.IsSet(BOOL, value.span, value)

    def as_integer(self, value: Expression) -> Expression:
        callee = memory.ADDRESS if self.options.allow_unsafe else memory.HIDDEN_ADDRESS
        return value if value.type is ERROR else core.Chain(U64, value.span, value, [core.Step(callee, [], value.span)])

    def converted(self, value: Expression, target: Scalar, span: Span | None = None) -> Expression:
        """A scalar converted as `as` does."""
        source, span = value.type, span or value.span
        if not isinstance(source, Scalar):
            return value
        if isinstance(source, Float) and isinstance(target, Integer) and target.size < 8:
            statements: list[core.Statement] = []
            wide = self.keep(self.converted(value, I64, span), statements)
            # One unsigned comparison tests both ends, since what lies below the lowest wraps round to a large number.
            excess = chained(I64, wide, span, words.W.sub, operands=[Value(I64, span, target.low)])
            outside = chained(BOOL, excess, span, words.W.ugt, operands=[Value(I64, span, target.high - target.low)])
            statements.append(core.If([core.Arm(outside, [core.Trap(span, floats.OUT_OF_RANGE)])], []))
            return core.After(target, span, statements, self.converted(wide, target, span))
        return chained(target, value, span, *operators.conversion(source, target))

    def cast(self, node: syntax.Cast, wanted: Type | None) -> Expression:
        target, span, operand = self.type(node.type), node.span, node.operand
        large = isinstance(operand, syntax.Literal) and isinstance(operand.value, int) and operand.value >= 2**63
        context = None if self.loose_type(operand) else target
        value = self.valued(operand, U64 if large else context)
        source = value.type
        if ERROR in (source, target):
            return Value(ERROR, span, 0)
        if (fitted := self._fitted(value, target)) is not None:
            return core.After(target, span, [], fitted) if core.is_place(fitted) else fitted
        if isinstance(source, types.Union) and not source.has_fields and isinstance(target, Integer):
            value = core.Member(source.tag, span, value, 0)
        elif isinstance(source, types.Pointer) and isinstance(target, Integer):
            value = self.as_integer(value)
        elif isinstance(source, types.Pointer | Integer) and isinstance(target, types.Pointer):
            what = "casting an integer to a pointer" if isinstance(source, Integer) else "casting between pointer types"
            self.require_unsafe(what, span)
            if self.is_unsafe and not self.options.allow_unsafe:
                self.refuse(
                    "capability.unsafe", f"{what} needs the host's grant (allow_unsafe=True, or --allow-unsafe)", span
                )
            number = self.converted(value, U64) if isinstance(source, Integer) else self.as_integer(value)
            return chained(target, number, span, memory.MKPTR)
        if isinstance(value.type, Scalar) and isinstance(target, Integer | Float):
            return self.converted(value, target, span)
        hint = "; compare it, as in `x != 0`" if target is BOOL and isinstance(source, Scalar) else ""
        return self.refuse("type", f"`{source}` cannot be cast to `{target}`{hint}", span)

    def require_unsafe(self, what: str, span: Span) -> None:
        self.require("unsafe", span)
        if not self.is_unsafe:
            self.refuse("unsafe", f"{what} needs an `unsafe {{ }}` block or an `unsafe fn`", span)
