"""Fields and subscripts."""

from __future__ import annotations

import ast
from typing import Any

from pinfold.diagnostics import Span
from pinfold.execution import Execution
from pinfold.frontends.python import declared
from pinfold.frontends.python.fragments import NEVER, NOTHING, Fragment, call, constant, converted
from pinfold.frontends.python.inference import is_enum, no_field
from pinfold.frontends.python.spellings import math_constant
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.floats import F64
from pinfold.packs.host import HostType
from pinfold.packs.values import containers
from pinfold.packs.values.containers import FIELD
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.types import DICT, OBJECT, STR, admit, is_mapping
from pinfold.packs.values.walks import opaque
from pinfold.packs.vocabulary import Vocabulary


class _Reader:
    """The slow path of a field: any case but a plain value under that key of a plain dict."""

    __slots__ = ("absent_is_none", "is_attribute", "key", "vocabulary")

    def __init__(self, key: str, is_attribute: bool, absent_is_none: bool, vocabulary: Vocabulary) -> None:
        self.key = key
        self.is_attribute = is_attribute
        self.absent_is_none = absent_is_none
        self.vocabulary = vocabulary

    def __call__(self, execution: Execution, value: Any) -> Any:
        key, record = self.key, record_of(execution, value)
        if record and key in record.fields:
            return admit(getattr(value, key), execution)
        if is_mapping(value) and not record:
            return (containers.get if self.absent_is_none else containers.lookup)(execution, value, key)
        error, spelling = AttributeError if self.is_attribute else TypeError, f"@{key}"
        if not record and self.vocabulary.type_of(type(value)) is OBJECT:
            raise error(opaque(value))
        if self.is_attribute and spelling in self.vocabulary.spellings and not record:
            return self.vocabulary.dispatcher(spelling).run(execution, value)
        raise error(no_field(type(value).__name__, key))

    def __repr__(self) -> str:
        return "lookup"


def _field(walker: Walker, holder: Fragment, node: ast.Attribute | ast.Subscript, key: str, span: Span) -> Fragment:
    """A field of a record, a key of a dict, or an attribute of a value that has one of that name."""
    operations, lenient = walker.operations, walker.options.missing == "none"
    vocabulary, known, is_attribute = operations.vocabulary, walker.type_of(node.value), isinstance(node, ast.Attribute)
    reader = _Reader(key, is_attribute, lenient, vocabulary)

    def read(value: Fragment) -> Fragment:
        if is_attribute and is_enum(known) and key in ("name", "value"):
            return value if key == "value" else declared.name_of_member(value, known.stands_for, span)
        if known.record and known.is_declared and (type := known.record.fields.get(key)):
            return declared.field(value, known, key, type.or_none() if lenient else type, reader, vocabulary, span)
        if value.type in (OBJECT, DICT, NEVER):
            found = call(FIELD, [converted(value, OBJECT)], span, {"key": key, "otherwise": reader})
            return walker.as_declared(found, node)
        if is_attribute and f"@{key}" in vocabulary.spellings:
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
    else:
        fragment = operations.without_none([holder], span, lambda values: read(values[0]))
    return Fragment(fragment.type, fragment.code, name=span.text if span.end - span.start < 100 else key)


def attribute(walker: Walker, node: ast.Attribute) -> Steps:
    if (value := math_constant(node)) is not None and "math" not in walker.scope:
        return constant(F64, value)
    return _field(walker, (yield node.value), node, walker.parsed.as_written(node.attr, node), walker.span(node))


def subscript(walker: Walker, node: ast.Subscript) -> Steps:
    span, index = walker.span(node), node.slice
    operands = [(yield node.value)]
    if isinstance(index, ast.Constant) and isinstance(index.value, str):
        return _field(walker, operands[0], node, index.value, span)
    walker.operations.require("strings" if operands[0].type is STR else "collections", span)
    if not isinstance(index, ast.Slice):
        return walker.as_declared(walker.operations.apply("[]", [*operands, (yield index)], span), node)
    for bound in (index.lower, index.upper, index.step):
        operands.append((yield bound) if bound else NOTHING)
    return walker.operations.apply("[:]", operands, span)
