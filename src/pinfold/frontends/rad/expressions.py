"""Resolves names, places, addresses and the literals of aggregates."""

from __future__ import annotations

from itertools import chain

from pinfold.diagnostics import Span, suggestion
from pinfold.frontends.rad import core, operators, syntax, types
from pinfold.frontends.rad.arithmetic import Arithmetic, scalar
from pinfold.frontends.rad.core import Expression, Value, chained
from pinfold.frontends.rad.types import BOOL, ERROR, I64, U64, Type
from pinfold.packs import bools
from pinfold.packs.memory import callables as memory

_OTHER_WORDS = {
    "True": "true",
    "False": "false",
    "null": "nil",
    "None": "nil",
    "NULL": "nil",
    "len": ".len",
    "_": "let _",
}


class Expressions(Arithmetic):
    """The layer of the resolver for names, places, addresses and the literals of aggregates."""

    def name(self, node: syntax.Name, wanted: Type | None) -> Expression:
        name, span = node.text, node.span
        if variable := self.variables.get(name):
            return core.Named(variable.type, span, variable)
        item = self.items.get(name)
        if isinstance(item, syntax.GlobalItem):
            return self.global_value(item, span)
        if isinstance(item, syntax.FunctionItem):
            function = self.function(item)
            self.require("calls", span, name)
            if function.is_extern:
                return self.refuse("type", f"the extern `{name}` has no address; wrap it in a function", span)
            if function.is_unsafe:
                self.require_unsafe(f"taking the address of the unsafe function `{name}`", span)
            is_refused = ERROR in (*function.type.parameters, function.type.result)
            return Value(ERROR if is_refused else function.type, span, function)
        if isinstance(item, syntax.RecordItem):
            example = f"{name} {{ {', '.join(f'{each.name.text}: ...' for each in item.fields[:3])} }}"
            return self.refuse("name", f"`{name}` is a type; a value is written `{example}`", span)
        if isinstance(item, syntax.UnionItem):
            example = f"{name}::{item.variants[0][0].text if item.variants else '...'}"
            return self.refuse("name", f"`{name}` is a type; for a variant, write `{example}`", span)
        if name in operators.NUMBERS:
            return scalar(
                types.F32 if types.unwrapped(wanted) is types.F32 else types.F64, span, operators.NUMBERS[name]
            )
        if name in operators.MATHS or name in operators.ON_ANY_NUMBER:
            return self.refuse("type", f"the built-in `{name}` has no address; wrap it in a function", span)
        return self.unknown(node, list(operators.NUMBERS))

    def unknown(self, node: syntax.Name, also: list[str]) -> Expression:
        """Refuse a name that is not defined, once in each function. `also` has more names to suggest."""
        name = node.text
        if name in self.unknown_names:
            return Value(ERROR, node.span, 0)
        self.unknown_names.add(name)
        owner = next(
            (each for each in self.nominals.values() if isinstance(each, types.Union) and name in each.declared), None
        )
        written = f"{owner}::{name}" if owner else _OTHER_WORDS.get(name)
        hint = f"; write `{written}`" if written else suggestion(name, chain(self.variables, self.items, also))
        return self.refuse("name", f"there is no `{name}` here{hint}", node.span)

    def unary(self, node: syntax.Unary, wanted: Type | None) -> Expression:
        operator, span = node.operator, node.span
        if operator in ("&", "&mut"):
            return self.address(node, wanted)
        if operator == "not":
            return chained(BOOL, self.checked(node.operand, BOOL), span, bools.NOT)
        if operator == "unsafe":
            outer, self.is_unsafe = self.is_unsafe, True
            value = self.expression(node.operand, wanted)
            self.is_unsafe = outer
            return value
        if operator != "*":
            return self.operate(f"{operator}x", self.alike([node.operand], wanted)[1][0], None, span)
        value = self.expression(node.operand)
        if isinstance(value.type, types.Pointer):
            return core.Pointee(value.type.target, span, value)
        is_power = span.source.text[span.start - 1] == "*"
        hint = "a power is `pow(a, b)`: " if is_power else ""
        return self.unusable(value, f"{hint}only a pointer can be read with `*`", span)

    def through_pointers(self, node: syntax.Node, wanted: Type | None = None) -> Expression:
        """Resolve an operand that is only looked into, where neither `*` nor a range's `&` needs to be written."""
        value = self.expression(syntax.Unary(node.span, "&", node) if isinstance(node, syntax.Range) else node, wanted)
        while isinstance(value.type, types.Pointer):
            value = core.Pointee(value.type.target, value.span, value)
        return value

    def address_of(self, value: Expression, type: types.Reference, span: Span) -> Expression:
        """The address of a value. One that is not a place is first given a temporary."""
        statements: list[core.Statement] = []
        self.require("memory", span)
        if not core.is_place(value):
            value = self.keep(value, statements, mutable=True)
        if type.mutable and (reason := self.why_read_only(value)):
            self.refuse("read-only", f"cannot take `&mut` of this: {reason}", span)
        root = core.root_of(value)
        if isinstance(root, core.Named) and isinstance(root.holder, core.Variable):
            root.holder.in_memory = True
        if not self.within_depth(type, span):
            return Value(ERROR, span, 0)
        return core.After(type, span, statements, core.Address(type, span, value))

    def address(self, node: syntax.Unary, wanted: Type | None) -> Expression:
        """Resolve `&` or `&mut`, of a place, a value or a range."""
        mutable, span, operand = node.operator == "&mut", node.span, node.operand
        wanted = types.unwrapped(wanted)
        inner: Type | None = None
        if isinstance(wanted, types.Pointer):
            inner = wanted.target
        elif isinstance(wanted, types.Slice):
            inner = types.array(wanted.target, 0)
        if not isinstance(operand, syntax.Range):
            is_display = isinstance(operand, syntax.ArrayLiteral) or isinstance(wanted, types.Pointer)
            value = self.valued(operand, inner if is_display else None)
            return value if value.type is ERROR else self.address_of(value, types.pointer(value.type, mutable), span)
        whole = self.through_pointers(operand.base, inner if isinstance(operand.base, syntax.ArrayLiteral) else None)
        start, end = (self.index_value(bound) if bound else None for bound in (operand.start, operand.end))
        if isinstance(whole.type, types.Array):
            whole = self.address_of(whole, types.slice_of(whole.type.element, mutable), span)
        if not isinstance(whole.type, types.Slice):
            return self.unusable(whole, "only an array or a slice can be sliced", span)
        if mutable and not whole.type.mutable:
            self.refuse("read-only", f"cannot take `&mut` of a part of `{whole.type}`, which is read-only", span)
        type = types.slice_of(whole.type.target, mutable)
        if start or end:
            return core.Subslice(type, span, whole, start or Value(I64, span, 0), end)
        return core.After(type, span, [], whole)

    def range(self, node: syntax.Range, wanted: Type | None) -> Expression:
        return self.refuse("type", f"a range needs `&` or `&mut` before it, as in `&{node.span.text[:60]}`", node.span)

    def index_value(self, node: syntax.Node) -> Expression:
        value = self.integer(node, "an index")
        return self.converted(value, I64 if isinstance(value.type, types.Integer) and value.type.signed else U64)

    def index(self, node: syntax.Index, wanted: Type | None) -> Expression:
        base, index = self.through_pointers(node.base), self.index_value(node.index)
        self.require("memory", node.span)
        if isinstance(base.type, types.Array | types.Slice):
            return core.Element(
                base.type.element if isinstance(base.type, types.Array) else base.type.target, node.span, base, index
            )
        return self.unusable(base, "only an array or a slice can be indexed", node.span)

    def length_of(self, base: Expression, span: Span) -> Expression:
        if isinstance(base.type, types.Slice):
            return core.Chain(I64, span, base, [core.Step(memory.LENGTH, [], span)])
        assert isinstance(base.type, types.Array)
        length = Value(I64, span, base.type.length)
        return length if isinstance(base, core.Named) else core.After(I64, span, [base], length)

    def field(self, node: syntax.Field, wanted: Type | None) -> Expression:
        base, name = self.through_pointers(node.base), node.name.text
        type = base.type
        if isinstance(type, types.Array | types.Slice):
            if name == "len":
                return self.length_of(base, node.span)
            return self.refuse("name", f"`{type}` has no field `{name}`; its length is `.len`", node.name.span)
        if not isinstance(type, types.Record):
            return self.unusable(base, "only a record has fields", node.span)
        if name not in type.fields:
            return self.refuse("name", f"`{type}` has no field `{name}`{suggestion(name, type.fields)}", node.name.span)
        return core.Member(type.fields[name].type, node.span, base, type.fields[name].offset)

    def conditional(self, node: syntax.Conditional, wanted: Type | None) -> Expression:
        self.require("conditionals", node.span)
        test, branches = self.checked(node.test, BOOL), [node.then, node.otherwise]
        type: Type
        if isinstance(wanted, types.Optional | types.Reference):
            type, values = wanted, [self.checked(branch, wanted) for branch in branches]
        else:
            type, values = self.alike(branches, wanted)
        return core.Choice(type, node.span, test, *values)

    def variant(self, path: syntax.Path) -> tuple[types.Union, dict[str, types.Member]] | None:
        """The union that a path names and its variant's fields, or None if it is refused."""
        type, name = self.nominal(path.union), path.variant.text
        if isinstance(type, types.Union) and name in type.variants:
            return type, type.variants[name]
        if isinstance(type, types.Union):
            self.refuse("name", f"`{type}` has no variant `{name}`{suggestion(name, type.variants)}", path.variant.span)
        elif type is not ERROR:
            self.refuse("type", f"`{type}` is not a union", path.union.span)
        return None

    def path(self, node: syntax.Path, wanted: Type | None) -> Expression:
        return self.compose(node, [], node.span)

    def record(self, node: syntax.RecordLiteral, wanted: Type | None) -> Expression:
        return self.compose(node.head, node.fields, node.span)

    def compose(
        self, head: syntax.Name | syntax.Path, given: list[tuple[syntax.Name, syntax.Node]], span: Span
    ) -> Expression:
        """Resolve a record's or a variant's literal from its fields."""
        parts: list[tuple[int, Expression]] = []
        type: Type = ERROR
        if isinstance(head, syntax.Path):
            if found := self.variant(head):
                type, fields = found
                parts.append((0, scalar(found[0].tag, span, found[0].tags[head.variant.text])))
        elif isinstance(type := self.nominal(head), types.Record):
            fields = type.fields
        elif type is not ERROR:
            type = self.refuse("type", f"`{type}` is not a record", head.span).type
        if type is ERROR:
            return Value(ERROR, span, 0)
        values = self.by_name((name, (name, value)) for name, value in given)
        for key, (name, value) in values.items():
            if key not in fields:
                return self.refuse("name", self.describe_fields(head, fields) + suggestion(key, fields), name.span)
            parts.append((fields[key].offset, self.checked(value, fields[key].type)))
        if absent := [key for key in fields if key not in values]:
            needs = (
                self.describe_fields(head, fields)
                if absent[0].isdigit()
                else f"`{head.span.text}` needs a value for `{'`, `'.join(absent)}`"
            )
            self.refuse("type", needs, span)
        return core.Compose(type, span, parts)

    def describe_fields(self, head: syntax.Node, fields: dict[str, types.Member]) -> str:
        if "0" in fields:
            return f"`{head.span.text}` holds ({', '.join(str(member.type) for member in fields.values())})"
        return f"`{head.span.text}` has " + (f"the fields `{'`, `'.join(fields)}`" if fields else "no fields")

    def array(self, node: syntax.ArrayLiteral, wanted: Type | None) -> Expression:
        span, wanted = node.span, types.unwrapped(wanted)
        if isinstance(wanted, types.Array):
            element, items = wanted.element, [self.checked(item, wanted.element) for item in node.items]
        elif node.items:
            element, items = self.alike(node.items, None)
        else:
            return (
                Value(ERROR, span, 0)
                if wanted is ERROR
                else self.refuse("type", "an empty array needs a type from its context", span)
            )
        length = self.length(node.count) if node.count else len(items)
        if element is ERROR or length is None or not self.measure(type := types.array(element, length), span):
            return Value(ERROR, span, 0)
        if node.count:
            return core.Repeat(type, span, items[0])
        return core.Compose(type, span, [(index * element.size, item) for index, item in enumerate(items)])
