"""A program's items and the types that it writes. Items may come in any order, so each is resolved on first need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from pinfold.diagnostics import Span, suggestion
from pinfold.frontends.rad import constants, core, syntax, types
from pinfold.frontends.rad.scopes import Scopes
from pinfold.frontends.rad.types import ERROR, I64, SCALARS, VOID, Type
from pinfold.frontends.tokens import Problems
from pinfold.options import Options
from pinfold.support.deadline import check_deadline
from pinfold.support.graph import reverse_postorder

_MOST_WAITING = 24
"""Items that wait for one another. Only a cycle of mentions makes any wait."""

_MOST_REBUILT = 1 << 16
_OTHER_NAMES = {
    "int": "i64",
    "float": "f64",
    "double": "f64",
    "usize": "i64",
    "isize": "i64",
    "str": "*[u8]",
    "string": "*[u8]",
}
_T = TypeVar("_T")


class Declarations(Scopes):
    """The layer of the resolver for top-level items and written types."""

    def __init__(self, items: list[syntax.Item], options: Options, problems: Problems) -> None:
        super().__init__(options, problems)
        self.items = self.by_name((item.name, item) for item in items)
        self.nominals: dict[str, types.Nominal] = {}
        self.functions: dict[str, core.Function] = {}
        self.globals: dict[str, core.Expression] = {}
        self._waiting: set[str] = set()
        self._filled: set[types.Nominal] = set()
        self._unmeasured: list[tuple[Type, Span]] = []
        self._constants = constants.Constants(constants.data_limit(options))
        for name, item in self.items.items():
            check_deadline()
            if name in SCALARS:
                self.refuse("duplicate", f"`{name}` is a built-in type", item.name.span)
            elif isinstance(item, syntax.RecordItem | syntax.UnionItem):
                self.nominals[name] = types.Record(name) if isinstance(item, syntax.RecordItem) else types.Union(name)

    def expression(self, node: syntax.Node, wanted: Type | None = None) -> core.Expression:
        raise NotImplementedError

    def checked(self, node: syntax.Node, wanted: Type) -> core.Expression:
        raise NotImplementedError

    def resolve_items(self) -> None:
        """Resolve all but the bodies of functions.

        Each item comes after those it mentions, so a long chain needs no depth.
        """

        def needs(name: str) -> list[str]:
            check_deadline()
            return [each for each in reversed(self.items[name].mentions if name else self.items) if each in self.items]

        for name in reversed(reverse_postorder("", needs)[1:]):
            check_deadline()
            item = self.items[name]
            if isinstance(item, syntax.GlobalItem):
                self.global_value(item, item.span)
            elif isinstance(item, syntax.FunctionItem):
                self.function(item)
            elif name in self.nominals:
                self.nominal(item.name)

    def nominal(self, name: syntax.Name) -> Type:
        return self.type(syntax.TypeSyntax(name.span, name.text, []))

    def by_name(self, pairs: Iterable[tuple[syntax.Name, _T]]) -> dict[str, _T]:
        """A dict of the pairs by their names. A name that is given twice is refused."""
        found: dict[str, _T] = {}
        for name, value in pairs:
            check_deadline()
            if name.text in found:
                self.refuse("duplicate", f"`{name.text}` is given twice", name.span)
            found.setdefault(name.text, value)
        return found

    def type(self, written: syntax.TypeSyntax | None) -> Type:
        """The type, with it and all that it mentions measured."""
        type = self._shape(written)
        while self._unmeasured:
            if not self.measure(*self._unmeasured.pop()):
                type = ERROR
        return type

    def _shape(self, written: syntax.TypeSyntax | None) -> Type:
        """The type that is written. Its aggregates are queued to be measured."""
        check_deadline()
        if written is None:
            return VOID
        found: Type | None
        if not written.parts:
            found = SCALARS.get(written.kind) or self.nominals.get(written.kind)
            if found is None:
                other = _OTHER_NAMES.get(written.kind.lower())
                hint = f"; write `{other}`" if other else suggestion(written.kind, chain(SCALARS, self.nominals))
                return self.refuse("name", f"there is no type `{written.kind}`{hint}", written.span).type
        else:
            parts = [self._shape(part) for part in written.parts]
            found = ERROR if ERROR in parts else self._built(written, parts)
        if isinstance(found, types.Aggregate) and not found.measured:
            self._unmeasured.append((found, written.span))
        return found

    def _built(self, written: syntax.TypeSyntax, parts: list[Type]) -> Type:
        match written.kind:
            case "fn":
                return types.function(tuple(parts[:-1]), parts[-1])
            case "?":
                return types.optional(parts[0])
            case "*":
                return types.pointer(parts[0], written.mutable)
            case "*[]":
                return types.slice_of(parts[0], written.mutable)
        if written.length is None:
            return self.refuse(
                "type", f"an array needs a length, as in `[{parts[0]}; 4]`; a slice is `*[{parts[0]}]`", written.span
            ).type
        length = self.length(written.length)
        return ERROR if length is None else types.array(parts[0], length)

    def length(self, node: syntax.Node) -> int | None:
        """The value of an array's length, or None if it is refused."""
        pending, self._unmeasured = self._unmeasured, []
        value = self.constant(self.expression(node, I64), "; `@alloc(T, count)` takes any count")
        self._unmeasured = pending
        if isinstance(value, core.Value) and isinstance(value.type, types.Integer):
            length: int = value.value if value.type.signed else value.value & value.type.high
            if length >= 0:
                return length
        if value.type is not ERROR:
            self.refuse("type", "an array's length must be a whole number from 0", node.span)
        return None

    def constant(self, value: core.Expression, hint: str = "") -> core.Expression:
        """The folded value, or a refusal that ends with `hint`."""
        try:
            return self._constants.fold(value)
        except constants.NotConstant as problem:
            if problem.message:
                self.refuse("constant", problem.message + hint, problem.span)
            return core.Value(ERROR, value.span, 0)

    def _fill(self, type: types.Nominal) -> None:
        """Resolve the types of a record's or a union's fields."""
        self._filled.add(type)
        item = self.items[type.name]

        def fields(declared: list[syntax.Declared]) -> dict[str, Type]:
            return self.by_name((each.name, self._shape(each.type)) for each in declared)

        self._waiting.add(type.name)
        if isinstance(type, types.Record) and isinstance(item, syntax.RecordItem):
            type.declared = fields(item.fields)
        elif isinstance(type, types.Union) and isinstance(item, syntax.UnionItem):
            type.declared = self.by_name((name, fields(declared)) for name, declared in item.variants)
            if not item.variants:
                self.refuse("type", "a union needs a variant", item.span)
        self._waiting.discard(type.name)

    def measure(self, root: Type, span: Span) -> bool:
        """Work out the size of an aggregate, and first of all that it holds by value."""
        if not isinstance(root, types.Aggregate) or root.measured:
            return self.within_depth(root, span)
        path = {root: self._awaited(root)}
        while path:
            check_deadline()
            type = next(reversed(path))
            inner = next(path[type], None)
            if inner is not None and inner not in path:
                path[inner] = self._awaited(inner)
                continue
            if inner is not None or type.name in self._waiting:
                culprit = next(each for each in reversed(path) if isinstance(each, types.Nominal))
                where = self.items[culprit.name].span
                self.refuse(
                    "type", f"`{culprit}` would contain itself; hold it through a pointer, as in `?*{culprit}`", where
                )
                self.problems.raise_any()
            type.measure()
            path.popitem()
            if type.size > types.MOST_BYTES or type.depth > types.MOST_DEPTH:
                what = (
                    f"size limit of {types.MOST_BYTES:,} bytes"
                    if type.size > types.MOST_BYTES
                    else f"nesting limit of {types.MOST_DEPTH}"
                )
                self.refuse("limit.type", f"`{type}` passes the {what}", span)
                self.problems.raise_any()
        return self.within_depth(root, span)

    def _awaited(self, type: types.Aggregate) -> Iterator[types.Aggregate]:
        """The aggregates that must be measured before this one."""
        if isinstance(type, types.Nominal) and type not in self._filled:
            self._fill(type)
        return (each for each in type.contents() if isinstance(each, types.Aggregate) and not each.measured)

    def within_depth(self, type: Type, span: Span) -> bool:
        if type.depth > types.MOST_DEPTH:
            self.refuse("limit.type", f"this type passes the nesting limit of {types.MOST_DEPTH}", span)
        return type.depth <= types.MOST_DEPTH

    def function(self, item: syntax.FunctionItem) -> core.Function:
        name = item.name.text
        if name not in self.functions:
            if name in self._waiting or len(self._waiting) > _MOST_WAITING:
                self.refuse("constant", f"the signature of `{name}` depends on itself", item.span)
                self.problems.raise_any()
            self._waiting.add(name)
            self.by_name((each.name, None) for each in item.parameters if each.name.text != "_")
            given = [self.type(each.type) for each in item.parameters]
            parameters = [
                core.Variable(each.name.text, type, each.mutable, 0, type.aggregate)
                for each, type in zip(item.parameters, given, strict=True)
            ]
            type = types.function(tuple(given), self.type(item.result))
            self.functions[name] = core.Function(
                name, item.span, type, parameters, item.is_public, item.is_unsafe, item.body is None
            )
            self._waiting.remove(name)
        return self.functions[name]

    def global_value(self, item: syntax.GlobalItem, span: Span) -> core.Expression:
        """The expression for one use of a constant or a static, which is resolved on first need."""
        name = item.name.text
        if name not in self.globals:
            if name in self._waiting or len(self._waiting) > _MOST_WAITING:
                problem = (
                    "depends on itself"
                    if name in self._waiting
                    else "ends too long a chain of later constants; move it up"
                )
                return self.refuse("constant", f"`{name}` {problem}", span)
            self._waiting.add(name)
            outer, self.variables = self.variables, {}
            pending, self._unmeasured = self._unmeasured, []
            value = self.checked(item.value, self.type(item.type)) if item.type else self.expression(item.value)
            self.globals[name] = self._stored(item, value)
            self.variables, self._unmeasured = outer, pending
            self._waiting.remove(name)
        found = self.globals[name]
        if isinstance(found, core.Value):
            return core.Value(found.type, span, found.value)
        if isinstance(found, core.Named):
            return core.Named(found.type, span, found.holder)
        return core.After(found.type, span, [], found)

    def _stored(self, item: syntax.GlobalItem, value: core.Expression) -> core.Expression:
        """What the uses of a constant or a static refer to.

        A scalar constant is its value. One with references is built again wherever it is used. Any other is a global.
        """
        folded = self.constant(value)
        type = folded.type
        if item.is_static and not type.plain:
            return self.refuse("type", f"a static cannot hold a reference, and `{type}` does", item.span)
        if not type.plain and type.size > _MOST_REBUILT:
            return self.refuse(
                "limit.type", f"a constant with references may not pass {_MOST_REBUILT:,} bytes", item.span
            )
        if type is ERROR or not (item.is_static or (type.aggregate and type.plain)):
            return folded
        return self._constants.stored(folded, item.name.text, item.is_static)
