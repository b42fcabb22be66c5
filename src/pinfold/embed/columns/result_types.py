"""The type of a result column, which follows from the formula and its inputs' types, and how a value is made to fit."""

from __future__ import annotations

import decimal
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import INEXACT
from pinfold.packs.values.decimals import money
from pinfold.packs.values.durations import Duration, rounded_down
from pinfold.packs.values.host_values import is_unequal_to_plain, plain_form
from pinfold.packs.values.instants import Instant, plain
from pinfold.packs.values.objects import DeclaredRecord
from pinfold.packs.values.pytypes import INTEGERS, NAIVE_OR_ZONED, PyType, Record, of
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, DICT, LIST, SET, TIMEDELTA, TUPLE
from pinfold.packs.words import W64
from pinfold.semantics import Type

PLAIN = {BOOL: "?", W64: "i8", F64: "f8", DATE: "M8[D]", DATETIME: "M8[us]", TIMEDELTA: "m8[us]"}
"""The types that have an array of their own in every family, with NumPy's dtype for each."""

MOST_DIGITS, _USUAL_SCALE = 38, 18
SEQUENCES = frozenset({LIST, TUPLE, SET})
_MOST_STRUCTS = 3
_SEQUENCE_CLASSES = (list, tuple, set, frozenset)

Fit = Callable[[Any], Any]
"""Gives a value as its column holds it, or raises `OverflowError`. It leaves alone one of an unforeseen class."""


def column_type(type: PyType) -> Type | None:
    """The one type of formulas' that a column of such values has, if there is one."""
    members = type.present
    if type.is_unknown or isinstance(type.record, DeclaredRecord) or is_unequal_to_plain(type):
        return None
    if type.zone == NAIVE_OR_ZONED:
        return None
    if len(members) == 1:
        return next(iter(members))
    if members and members <= INTEGERS | {F64, DECIMAL}:
        return next(each for each in (DECIMAL, F64, W64) if each in members)
    return LIST if members and members <= SEQUENCES else None


def as_plain(type: PyType) -> PyType:
    """The type of the values that members and UUIDs stand for."""
    return type._replace(stands_for=None, may_stand_for=None) if type.encodes else type


def as_structs(type: PyType, outer: tuple[Record, ...] = ()) -> PyType:
    """The type, with each declared dict as a struct of its fields, unless it is nested in itself or deeply."""
    record = type.record
    if record is None:
        return type._replace(item=as_structs(type.item, outer)) if type.item else type
    if record.cls or record in outer or len(outer) >= _MOST_STRUCTS:
        return type
    struct = Record(record.name)
    struct.fields = {name: as_structs(each, (*outer, record)) for name, each in record.fields.items()}
    return type._replace(record=struct)


def is_uuid(type: PyType) -> bool:
    return type.stands_for is UUID or type.opaque == frozenset({UUID})


def is_mixture(type: PyType) -> bool:
    """Whether the values may be of several types that no column but one of objects holds."""
    if type.is_unknown:
        return len(type.opaque or ()) > 1
    return type.zone == NAIVE_OR_ZONED or (len(type.present) > 1 and column_type(as_plain(type)) is None)


def mixture_in(type: PyType) -> PyType | None:
    """The type, or that of its items or fields, if it is a mixture. Any other dict may be a struct of several types."""
    if is_mixture(type):
        return type
    found = column_type(type)
    inner = type.record.fields.values() if found is DICT and type.record else [type.item] if found in SEQUENCES else []
    return next(filter(None, map(mixture_in, filter(None, inner))), None)


def widened_for(expected: PyType, values: list[Any]) -> PyType:
    """The type, widened where the values need it: `int ** int` may give a float, and a declared dict have more keys."""
    found = column_type(expected)
    if found is W64 and float in map(type, values):
        return expected._replace(members=expected.members | {F64})
    if found in SEQUENCES and expected.item:
        items = [item for value in values if type(value) in _SEQUENCE_CLASSES for item in value]
        return expected._replace(item=widened_for(expected.item, items))
    if found is not DICT:
        return expected
    tables = [value for value in values if type(value) is dict]
    if expected.record:
        if not all(map(set(expected.record.fields).issuperset, tables)):
            return of(DICT)
        record = Record(expected.record.name)
        for name, each in expected.record.fields.items():
            record.fields[name] = widened_for(each, [table.get(name) for table in tables])
        return expected if record.fields == expected.record.fields else expected._replace(record=record)
    return expected._replace(
        key=expected.key and widened_for(expected.key, [key for table in tables for key in table]),
        item=expected.item and widened_for(expected.item, [item for table in tables for item in table.values()]),
    )


def scale_of(type: PyType) -> int:
    return _USUAL_SCALE if type.scale is None else type.scale


def digits_of(type: PyType) -> int:
    """Only a column that was passed through can have more places than the usual digits, and it keeps them."""
    return MOST_DIGITS if scale_of(type) <= MOST_DIGITS else 2 * MOST_DIGITS


def exact_float(value: Any) -> Any:
    if type(value) in (bool, int) and float(value) != value:
        raise OverflowError(INEXACT.message)
    return float(value) if type(value) in (bool, int) else value


def _with_places(context: decimal.Context, unit: Decimal, value: Any) -> Any:
    if type(value) not in (bool, int, float, Decimal):
        return value
    try:
        if money(value).is_finite():
            return context.quantize(money(value), unit)
    except decimal.InvalidOperation:
        pass
    raise OverflowError(
        f"the result does not fit a column of {context.prec} digits, {-unit.adjusted()} after the point"
    )


def _each(fit: Fit, value: Any) -> Any:
    return list(map(fit, value)) if type(value) in _SEQUENCE_CLASSES else value


def _each_entry(keys: Fit | None, fields: Mapping[str, Fit | None], other: Fit | None, value: Any) -> Any:
    if type(value) is not dict:
        return value
    fitted = {}
    for key, item in value.items():
        fit = fields.get(key, other) if fields else other
        fitted[keys(key) if keys else key] = fit(item) if fit else item
    return fitted


def _member_as_value(cls: type, fit: Fit | None, value: Any) -> Any:
    value = plain_form(value) if isinstance(value, cls) else value
    return fit(value) if fit else value


def fit_for(result: PyType, has_arrow_types: bool) -> Fit | None:
    """What each value goes through, if anything. `has_arrow_types` says that the table has Arrow's types."""
    if has_arrow_types and result.encodes and not is_uuid(result):
        return partial(_member_as_value, result.encodes, fit_for(as_plain(result), has_arrow_types))
    found = column_type(result)
    if found is DECIMAL and has_arrow_types:
        context = decimal.Context(digits_of(result), decimal.ROUND_HALF_EVEN, traps=[decimal.InvalidOperation])
        return partial(_with_places, context, context.scaleb(1, -scale_of(result)))
    if found in SEQUENCES and has_arrow_types and result.item:
        inner = fit_for(result.item, has_arrow_types)
        return inner and partial(_each, inner)
    if found is DICT and has_arrow_types:
        fields = {name: fit_for(each, True) for name, each in (result.record.fields if result.record else {}).items()}
        other = None if result.record or not result.item else fit_for(result.item, True)
        keys = fit_for(result.key, True) if result.key else None
        return partial(_each_entry, keys, fields, other) if keys or other or any(fields.values()) else None
    if found is DATETIME:
        return lambda value: plain(value) if type(value) is Instant and value.tzinfo is None else value
    if found is TIMEDELTA:
        return lambda value: rounded_down(value) if type(value) is Duration else value
    if len(result.present) == 1:
        return None
    return (
        exact_float
        if found is F64
        else (lambda value: +value if type(value) is bool else value)
        if found is W64
        else None
    )
