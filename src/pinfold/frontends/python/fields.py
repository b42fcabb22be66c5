"""Fields and subscripts."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from pinfold.diagnostics import Span
from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.frontends.python import declared, listed
from pinfold.frontends.python.fragments import NEVER, NOTHING, Fragment, call, converted
from pinfold.frontends.python.inference import is_enum, no_field
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.builtins import Trait
from pinfold.packs.host import HostType
from pinfold.packs.listed import bound, python_class
from pinfold.packs.values import containers
from pinfold.packs.values.containers import FIELD
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.instants import is_zone
from pinfold.packs.values.internals import Function, Internal, kind_of
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.ownership import own
from pinfold.packs.values.types import DICT, OBJECT, READY, STR, admit, is_mapping
from pinfold.packs.values.walks import opaque
from pinfold.packs.vocabulary import Vocabulary
from pinfold.semantics import TypeTrait


@dataclass(frozen=True, slots=True, eq=False)
class _Reader:
    """The slow path of a field: any case but a plain value under that key of a plain dict.

    `method` is the one of that name, if the attribute may be one. It comes before a key if `reads_keys` is false.
    """

    key: str
    is_attribute: bool
    absent_is_none: bool
    vocabulary: Vocabulary
    owns: bool
    method: Function | None
    reads_keys: bool

    def __call__(self, execution: Execution, value: Any) -> Any:
        key, record, spelling = self.key, record_of(execution, value), f"@{self.key}"
        if record and key in record.fields:
            return (_owned if self.owns else admit)(getattr(value, key), execution)
        if is_mapping(value) and not record and self.reads_keys:
            return (containers.get if self.absent_is_none else containers.lookup)(execution, value, key)
        error, cls = AttributeError if self.is_attribute else TypeError, python_class(value)
        is_listed = type(value) in READY or issubclass(type(value), Internal) or is_zone(value)
        if not (record or is_listed or is_mapping(value)) and self.vocabulary.type_of(type(value)) is OBJECT:
            raise uncatchable(error(opaque(value)))
        if not self.is_attribute and issubclass(type(value), Internal):
            return self.vocabulary.dispatcher("[]").run(execution, value, key)
        if self.is_attribute and not record:
            if self.method and callable(getattr(cls, key, None)):
                execution.allocate(128)
                return bound(self.method, value)
            if spelling in self.vocabulary.spellings or self.vocabulary.generals(spelling):
                return self.vocabulary.dispatcher(spelling).run(execution, value)
        absent = error(no_field(kind_of(value), key))
        if record or issubclass(type(value), Internal) or hasattr(cls, key):
            raise uncatchable(absent)
        raise caught_as(absent, error(f"'{kind_of(value)}' object has no attribute '{key}'"))

    def __repr__(self) -> str:
        return "lookup"


def _owned(value: Any, execution: Execution) -> Any:
    return own(execution, value)


def _method(walker: Walker, node: ast.Attribute | ast.Subscript, key: str) -> Function | None:
    """The method that an attribute may be, as `counts.get` is where a function is wanted."""
    names = walker.names
    row = (
        names.row(f".{key}") if isinstance(node, ast.Attribute) and (names.is_script or node in names.passed) else None
    )
    if row is None:
        return None
    if node in names.passed or walker.parsed.is_program:
        listed.require(walker, row, walker.span(node))
    if Trait.CHANGES in row.traits:
        walker.guesses.own()
    walker.makes_internals = True
    return walker.builtins[row.spelling]


def _field(walker: Walker, holder: Fragment, node: ast.Attribute | ast.Subscript, key: str, span: Span) -> Fragment:
    """A field of a record, a key of a dict, or an attribute of a value that has one of that name."""
    operations, lenient = walker.operations, walker.options.missing == "none"
    vocabulary, known, is_attribute = operations.vocabulary, walker.type_of(node.value), isinstance(node, ast.Attribute)
    method, owns = _method(walker, node, key), walker.guesses.owns
    is_strict = walker.parsed.is_program and not operations.holds_declared
    reads_keys = not is_attribute or not (is_strict or (method and node in walker.names.passed))
    reader = _Reader(key, is_attribute, lenient, vocabulary, owns, method, reads_keys)
    if (
        is_strict
        and is_attribute
        and not method
        and not (f"@{key}" in vocabulary.spellings or vocabulary.generals(f"@{key}"))
    ):
        return operations.refuse("field", f"no value has a listed attribute `{key:.100}`", span)

    is_lenient_script = operations.is_script and not operations.declared

    def read(value: Fragment) -> Fragment:
        if is_attribute and is_enum(known) and key in ("name", "value"):
            return value if key == "value" else declared.name_of_member(value, known.stands_for, span)
        if known.record and known.is_declared and (type := known.record.fields.get(key)):
            if owns and TypeTrait.MUTABLE in type.type.traits:
                found = declared.through("field", reader, value, OBJECT, span)
                return declared.checked(
                    found, type.or_none() if lenient else type, f"`{span.text:.100}`", vocabulary, span
                )
            return declared.field(value, known, key, type.or_none() if lenient else type, reader, vocabulary, span)
        is_typed = is_attribute and bool(vocabulary.choose(f"@{key}", (value.type,)))
        if not is_typed and (not reads_keys or (value.type not in (OBJECT, DICT) and (method or is_lenient_script))):
            return declared.through("attribute", reader, value, OBJECT, span)
        if value.type in (OBJECT, DICT, NEVER):
            found = call(FIELD, [converted(value, OBJECT)], span, {"key": key, "otherwise": reader})
            return walker.as_declared(found, node)
        if is_attribute and (f"@{key}" in vocabulary.spellings or vocabulary.generals(f"@{key}")):
            return operations.resolve(f"@{key}", [value], span)
        message = no_field(known.stands_for.__name__ if known.stands_for else vocabulary.name_of(value.type), key)
        if isinstance(value.type, HostType):
            message = (
                f"a formula can call the marked methods of a {vocabulary.name_of(value.type)}, but reads no field of it"
            )
        return operations.type_error(message, [value], span, AttributeError if is_attribute else TypeError)

    if known.record and known.is_declared and not known.may_be_none and holder.type is OBJECT:
        fragment = read(holder)  # The field's own check refuses None.
    elif lenient:
        fragment = walker.unless_absent(holder, read)
    elif operations.is_script and walker.options.nulls == "error":
        fragment = read(converted(holder, OBJECT) if holder.nullable else holder)
    else:
        fragment = operations.without_none([holder], span, lambda values: read(values[0]))
    return Fragment(fragment.type, fragment.code, name=span.text if span.end - span.start < 100 else key)


def attribute(walker: Walker, node: ast.Attribute) -> Steps:
    if spelling := walker.names.spelling_of(node):
        return listed.value_of(walker, spelling, node)
    return _field(walker, (yield node.value), node, walker.parsed.as_written(node.attr, node), walker.span(node))


def _is_open_generic(walker: Walker, node: ast.Subscript) -> bool:
    """Whether it is a type such as `tuple[int, ...]`, whose parameters are ignored as an annotation is."""
    parameters = node.slice.elts if isinstance(node.slice, ast.Tuple) else []
    if not any(isinstance(each, ast.Constant) and each.value is ... for each in parameters):
        return False
    row = walker.names.row(walker.names.spelling_of(node.value))
    return row is not None and row.cls is not None


def subscript(walker: Walker, node: ast.Subscript) -> Steps:
    span, index = walker.span(node), node.slice
    operands = [(yield node.value)]
    is_indexing = (
        walker.operations.is_script and walker.options.missing == "error" and not walker.type_of(node.value).record
    )
    if isinstance(index, ast.Constant) and isinstance(index.value, str) and not is_indexing:
        return _field(walker, operands[0], node, index.value, span)
    walker.operations.require("strings" if operands[0].type is STR else "collections", span)
    if _is_open_generic(walker, node):
        return walker.operations.apply("[]", [*operands, NOTHING], span)
    if not isinstance(index, ast.Slice):
        return walker.as_declared(walker.operations.apply("[]", [*operands, (yield index)], span), node)
    for limit in (index.lower, index.upper, index.step):
        operands.append((yield limit) if limit else NOTHING)
    return walker.operations.apply("[:]", operands, span)
