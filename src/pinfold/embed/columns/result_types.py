"""The type of a result column, which follows from the formula and its inputs' types, and how a value is made to fit."""

from __future__ import annotations

import decimal
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import INEXACT
from pinfold.packs.values.decimals import money
from pinfold.packs.values.instants import Instant, plain
from pinfold.packs.values.pytypes import INTEGERS, PyType
from pinfold.packs.values.types import ATOMS, DATETIME, DECIMAL, DICT, LIST, SET, TUPLE
from pinfold.packs.words import W64
from pinfold.semantics import Type

MOST_DIGITS, _USUAL_SCALE = 38, 18
SEQUENCES = frozenset({LIST, TUPLE, SET})

Fit = Callable[[Any], Any]
"""Gives a value as its column holds it, or raises `OverflowError`. It leaves alone one of an unforeseen class."""


def column_type(type: PyType) -> Type | None:
    """The one type that a column of such values has, or None if only the values can say."""
    members = type.present
    if (
        type.is_unknown
        or (type.record and type.is_declared)
        or (type.stands_for and not issubclass(type.stands_for, tuple(ATOMS)))
    ):
        return None
    if len(members) == 1:
        return next(iter(members))
    if members and members <= INTEGERS | {F64, DECIMAL}:
        return next(each for each in (DECIMAL, F64, W64) if each in members)
    return LIST if members and members <= SEQUENCES else None


def is_mixture(type: PyType) -> bool:
    """Whether the values may be of several types that no column but one of objects holds."""
    return len(type.present) > 1 and not type.is_unknown and column_type(type) is None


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
    return list(map(fit, value)) if type(value) in (list, tuple, set, frozenset) else value


def _each_value(fields: Mapping[str, Fit | None], other: Fit | None, value: Any) -> Any:
    if type(value) is not dict:
        return value
    return {
        key: fit(each) if (fit := fields.get(key, other) if fields else other) else each for key, each in value.items()
    }


def fit_for(result: PyType, has_decimals: bool) -> Fit | None:
    """What each value goes through, if anything. `has_decimals` says that the table has a type for those and lists."""
    found = column_type(result)
    if found is DECIMAL and has_decimals:
        context = decimal.Context(digits_of(result), decimal.ROUND_HALF_EVEN, traps=[decimal.InvalidOperation])
        return partial(_with_places, context, context.scaleb(1, -scale_of(result)))
    if found in SEQUENCES and has_decimals and result.item:
        inner = fit_for(result.item, has_decimals)
        return inner and partial(_each, inner)
    if found is DICT and has_decimals:
        fields = {name: fit_for(each, True) for name, each in (result.record.fields if result.record else {}).items()}
        other = None if result.record or not result.item else fit_for(result.item, True)
        return partial(_each_value, fields, other) if other or any(fields.values()) else None
    if found is DATETIME:
        return lambda value: plain(value) if type(value) is Instant and value.tzinfo is None else value
    if len(result.present) == 1:
        return None
    return (
        exact_float
        if found is F64
        else (lambda value: +value if type(value) is bool else value)
        if found is W64
        else None
    )
