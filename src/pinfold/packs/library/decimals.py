"""The module `decimal`, beyond the typed overloads in `values/decimals.py`. It has no contexts."""

from __future__ import annotations

import decimal
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.classes import exception_class
from pinfold.packs.library.named_tuples import Named, named_tuple, unnamed
from pinfold.packs.library.numbers import operate, scalar
from pinfold.packs.library.refusals import refused
from pinfold.packs.values.decimals import CONTEXT, MOST_DIGITS, ROUNDINGS, money
from pinfold.packs.values.types import DECIMAL, OBJECT, STR, TUPLE, admit
from pinfold.packs.values.walks import cleaned
from pinfold.packs.words import W64, overflow
from pinfold.semantics import Type

_SIGNALS = """
    DecimalException InvalidOperation DivisionByZero Overflow Underflow Inexact Rounded Subnormal Clamped FloatOperation
    ConversionSyntax DivisionImpossible DivisionUndefined
"""
_MOST_PLACES_OF_RATIO = 63
"""With more, and no zero at the end, the denominator has that many factors of 2 or of 5."""
_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])

synonym("decimal.Decimal", "Decimal")
for _name in ROUNDINGS:
    constant(f"decimal.{_name}", _name, "decimals")
for _name in _SIGNALS.split():
    exception_class(f"decimal.{_name}", getattr(decimal, _name))
for _name in ("DecimalException", "InvalidOperation", "DivisionByZero"):
    synonym(_name, f"decimal.{_name}")
for _name in ("getcontext", "setcontext", "localcontext", "Context"):
    refused(f"decimal.{_name}", "arithmetic always uses 28 digits; round a result with quantize(exp, rounding)")
    synonym(_name, f"decimal.{_name}")

_PARTS = named_tuple(decimal.DecimalTuple, "decimals", {"sign": W64, "digits": TUPLE, "exponent": OBJECT})


@general("Decimal", gives=DECIMAL, on=[tuple, list, _PARTS])
def _from_parts(execution: Execution, parts: Any, /) -> Decimal:
    parts, weight = cleaned(execution, unnamed(parts))
    if len(parts) == 3 and type(parts[1]) in (list, tuple) and len(parts[1]) > MOST_DIGITS:
        raise LimitExceeded(f"a Decimal may not pass the limit of {MOST_DIGITS:,} digits")
    execution.afford(1000 + weight, 1024)
    return Decimal(parts, CONTEXT)


@general("Decimal", gives=DECIMAL)
def _decimal(execution: Execution, value: Any = 0) -> Any:
    if type(value) in (tuple, list, _PARTS):
        return _from_parts(execution, value)
    is_typed = type(value) in (bool, int, float, str, Decimal)
    return operate("Decimal", execution, value) if is_typed else Decimal(scalar(value))


@general("Decimal.from_float", "decimals", DECIMAL)
def _from_float(execution: Execution, number: Any, /) -> Decimal:
    execution.afford(10_000, 512)
    return Decimal.from_float(scalar(number))


def _pay(execution: Execution, *operands: Any) -> None:
    """Pay for an operation that takes at most as long as a product."""
    sizes = [each.__sizeof__() for each in operands if type(each) is Decimal]
    execution.afford(sum(sizes) * (8 if len(sizes) == 1 else 40), sum(sizes) * 3)


def _operand(value: Any) -> Any:
    """What meets a `Decimal`."""
    return money(value) if type(value) is float else scalar(value)


def _unary(name: str, in_context: bool, execution: Execution, value: Decimal, /) -> Any:
    _pay(execution, value)
    return getattr(CONTEXT if in_context else Decimal, name)(value)


def _binary(name: str, execution: Execution, value: Decimal, /, other: Any) -> Any:
    _pay(execution, value, other)
    return getattr(CONTEXT, name)(value, _operand(other))


def _declare(names: str, gives: Type, function: Any, *fixed: Any) -> None:
    for name in names.split():
        general(f".{name}", "decimals", gives, on=[Decimal])(partial(function, name, *fixed))


_declare("is_signed is_infinite is_qnan is_snan is_normal is_subnormal", BOOL, _unary, True)
_declare("copy_abs copy_negate logb next_plus next_minus", DECIMAL, _unary, True)
_declare("number_class to_eng_string", STR, _unary, True)
_declare("adjusted", W64, _unary, False)
_declare("compare compare_total copy_sign scaleb max min max_mag min_mag", DECIMAL, _binary)
_declare("same_quantum", BOOL, _binary)


def _to_integral(name: str, execution: Execution, value: Decimal, /, rounding: Any = None) -> Any:
    _pay(execution, value)
    return getattr(value, name)(scalar(rounding), CONTEXT)


_declare("to_integral to_integral_value to_integral_exact", DECIMAL, _to_integral)


@general(".quantize", gives=DECIMAL, on=[Decimal])
def _quantize(execution: Execution, value: Decimal, /, exp: Any, rounding: Any = None) -> Decimal:
    _pay(execution, value, exp)
    return value.quantize(scalar(exp), scalar(rounding), CONTEXT)


@general(".as_tuple", "decimals", on=[Decimal])
def _as_tuple(execution: Execution, value: Decimal, /) -> Named:
    execution.afford(value.__sizeof__() * 100, value.__sizeof__() * 24)
    return _PARTS(execution, value.as_tuple())


@general(".as_integer_ratio", gives=TUPLE, on=[Decimal])
def _ratio(execution: Execution, value: Decimal, /) -> tuple[Any, ...]:
    """The ratio, unless its terms cannot fit in an `int`. CPython would first compute the power of ten."""
    execution.afford(4000 + value.__sizeof__() * 100, value.__sizeof__() * 24)
    if value.is_finite():
        value = _EXACT.normalize(value)
        if value.adjusted() > 20 or -int(value.as_tuple().exponent) > _MOST_PLACES_OF_RATIO:
            overflow()
    return tuple(map(admit, value.as_integer_ratio()))
