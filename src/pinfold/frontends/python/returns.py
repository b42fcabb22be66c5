"""`returns=`: making a result the type that the host asked for, or refusing it as early as can be."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from pinfold import air
from pinfold.boundary.convert import convert
from pinfold.boundary.forms import declared_form, describe
from pinfold.diagnostics import Span
from pinfold.errors import Fault
from pinfold.execution import Execution
from pinfold.frontends.python.declared import through
from pinfold.frontends.python.fragments import (
    NEVER,
    NOTHING,
    Fragment,
    after,
    as_money,
    converted,
    either,
    failing,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import Mixed
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import is_array
from pinfold.packs.values.host_values import decoded, may_hold_snapshots, with_instances
from pinfold.packs.values.objects import DeclaredRecord, shown
from pinfold.packs.values.pytypes import CONTAINERS, INSTANCE, UNKNOWN, PyType, of
from pinfold.packs.values.types import DECIMAL, DICT, OBJECT, SET, admit_as_list, is_mapping, whole
from pinfold.packs.values.walks import as_key, deeper
from pinfold.packs.vocabulary import Vocabulary
from pinfold.packs.words import W64
from pinfold.semantics import Type


def _target(given: Type, wanted: PyType) -> Type | None:
    """The member that a value of a type becomes: its own, or for an `int` a float or a `Decimal`."""
    if given in wanted.members or (given is DICT and INSTANCE in wanted.members):
        return given
    return next((each for each in (F64, DECIMAL) if given is W64 and each in wanted.members), None)


def can_fit(given: PyType, wanted: PyType) -> bool:
    if given.is_unknown or wanted.is_unknown:
        return True
    if not given.present:
        return wanted.may_be_none or not given.members
    if given.record and wanted.record and given.record.cls and wanted.record.cls:
        return issubclass(given.record.cls, wanted.record.cls)
    pairs = [(given.key, wanted.key), (None if wanted.parts else given.item, wanted.item)]
    return all(_target(each, wanted) for each in given.present) and all(can_fit(a, b) for a, b in pairs if a and b)


def mismatch(what: str, given: PyType, wanted: PyType, vocabulary: Vocabulary) -> str:
    if given.present and all(_target(each, wanted) for each in given.present) and (given.item or given.key):
        return f"the items of {what} are not of the type that it must have"
    return f"{what} must be of type {describe(wanted, vocabulary)}, not {describe(given, vocabulary)}"


def conformed(value: Fragment, given: PyType, wanted: PyType, operations: Operations, span: Span) -> Fragment:
    """A result of the type `given` as the one that is wanted."""
    vocabulary = operations.vocabulary
    if wanted.is_unknown or value.type is NEVER:
        return value

    def wrong(found: PyType) -> str:
        return mismatch("the result", found, wanted, vocabulary)

    def exactly(value: Fragment) -> Fragment:
        if isinstance(value.type, Mixed):
            return operations.by_member(value, exactly)
        if (target := _target(value.type, wanted)) is None:
            return failing([value], Fault(TypeError, wrong(of(value.type))), span)
        return as_money(value) if target is DECIMAL else converted(value, target)

    if not can_fit(given, wanted):
        return operations.type_error(wrong(given), [value], span)
    if OBJECT in (value.type, wanted.type) or wanted.item or wanted.choices or wanted.record:
        return through(
            "returns", lambda execution, found: _fitted(wanted, vocabulary, execution, found), value, wanted.type, span
        )
    setup = air.Builder()
    value = kept(value, setup)
    if not value.nullable:
        return after(setup, converted(exactly(value), wanted.type))
    absent = NOTHING if wanted.may_be_none else failing([], Fault(TypeError, wrong(of(NONE))), span)
    there = kept(present(value), inner := air.Builder())
    return after(
        setup,
        either(is_none(value), absent, after(inner, there if there.type is NEVER else exactly(there)), wanted.type),
    )


def _fitted(wanted: PyType, vocabulary: Vocabulary, execution: Execution, value: Any, depth: int = 0) -> Any:
    """The same while running, down to the items of containers."""
    if wanted.is_unknown and is_array(value):
        return value
    value = admit_as_list(value, execution)
    if wanted.is_unknown or (value is None and wanted.may_be_none):
        return value
    found = vocabulary.type_of(type(value))
    if isinstance(wanted.record, DeclaredRecord) and is_mapping(value):
        return _fitted_fields(wanted.record, vocabulary, execution, whole(value, execution), deeper(depth))
    if wanted.record and wanted.record.cls:
        return convert(declared_form(wanted, vocabulary), value, execution)
    target = _target(found, wanted)
    if target is None:
        raise TypeError(f"the result must be of type {describe(wanted, vocabulary)}, not {type(value).__name__}")
    if wanted.choices is not None and value not in wanted.choices:
        raise ValueError(f"the result {shown(value)} is not among the values that it may have")
    if target is not found:
        return float(value) if target is F64 else Decimal(value)
    if wanted.item is None or found not in CONTAINERS:
        return value
    value = whole(value, execution)
    execution.afford(len(value) * 1500, len(value) * 128)

    def fit(type: PyType, inner: Any) -> Any:
        return _fitted(type, vocabulary, execution, inner, depth + 1)

    if found is DICT:
        keys = [as_key(execution, fit(wanted.key or UNKNOWN, key), len(value)) for key in value]
        return {key: fit(wanted.item, item) for key, item in zip(keys, value.values(), strict=True)}
    parts = wanted.parts or [wanted.item] * len(value)
    if len(parts) != len(value):
        raise TypeError(f"the result must have {len(parts)} items, not {len(value)}")
    items = map(fit, parts, value)
    return type(value)((as_key(execution, item, len(value)) for item in items) if found is SET else items)


def _fitted_fields(
    record: DeclaredRecord, vocabulary: Vocabulary, execution: Execution, value: dict[Any, Any], depth: int
) -> dict[Any, Any]:
    """A dict that serves as a record, with each declared field as its type. Other keys stay as they are."""
    execution.afford(len(record.fields) * 1500 + len(value) * 50, len(value) * 128)
    result = dict(value)
    for name, wanted in record.fields.items():
        if name in value:
            field = decoded(wanted, execution, _fitted(wanted, vocabulary, execution, value[name], depth))
            result[name] = with_instances(execution, field) if may_hold_snapshots(wanted) else field
        elif name not in record.omissible:
            raise TypeError(f"the result must have the field `{name}`")
    return result
