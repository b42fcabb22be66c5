"""`Decimal`, always in Python's default context and never in the thread's."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import builtin
from pinfold.packs.floats import F64
from pinfold.packs.values.types import DECIMAL, OBJECT, PACK, STR, value_callable
from pinfold.packs.words import W64, checked, overflow
from pinfold.semantics import Inline

CONTEXT = decimal.Context(
    prec=28, rounding=decimal.ROUND_HALF_EVEN, Emin=-999_999, Emax=999_999, capitals=1, clamp=0,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)  # fmt: skip
ROUNDINGS = {name: name for name in dir(decimal) if name.startswith("ROUND_")}
MOST_DIGITS = 1000
"""In a decimal that a formula makes from text. Arithmetic gives 28, so no operation on these takes long."""

_MIXES = ([DECIMAL, DECIMAL], [DECIMAL, W64], [W64, DECIMAL])
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "divide_int", "%": "remainder"}


def _slow(operation: Callable[..., Decimal], execution: Execution, *operands: Any) -> Decimal:
    """Powers and roots take time that grows with the cube of the digits."""
    digits = max(operand.__sizeof__() for operand in operands) * 2
    execution.afford(100_000 + digits**3 // 500)
    return operation(*operands)


for _parameters in _MIXES:
    for _operator, _name in _ARITHMETIC.items():
        value_callable(_operator, _parameters, DECIMAL, getattr(CONTEXT, _name))
    value_callable("**", _parameters, DECIMAL, partial(_slow, CONTEXT.power), charged=True)
for _operator in ("==", "!=", "<", "<=", ">", ">="):
    for _parameters in _MIXES:
        value_callable(_operator, _parameters, BOOL, f"a {_operator} b")
    value_callable(_operator, [DECIMAL, F64], BOOL, Inline(f"a {_operator} exact(b)", exact=Decimal.from_float))
    value_callable(_operator, [F64, DECIMAL], BOOL, Inline(f"exact(a) {_operator} b", exact=Decimal.from_float))
for _spelling, _name in {"-x": "minus", "+x": "plus", "abs": "abs", ".normalize": "normalize"}.items():
    value_callable(_spelling, [DECIMAL], DECIMAL, getattr(CONTEXT, _name))
for _name in ("sqrt", "ln", "log10", "exp"):
    value_callable(f".{_name}", [DECIMAL], DECIMAL, partial(_slow, getattr(CONTEXT, _name)), charged=True)
for _name in ("is_nan", "is_finite", "is_zero"):
    value_callable(f".{_name}", [DECIMAL], BOOL, getattr(Decimal, _name))


def _to_integer(rounding: Any, value: Decimal) -> Any:
    return overflow() if value and value.adjusted() > 20 else rounding(value)


for _name, _rounding in {"int": int, "trunc": int, "round": round, "floor": math.floor, "ceil": math.ceil}.items():
    value_callable(_name, [DECIMAL], W64, checked("whole(a)", whole=partial(_to_integer, _rounding)))


def _parse(text: str) -> Decimal:
    if len(text) > MOST_DIGITS:
        raise LimitExceeded(f"a Decimal may not pass the limit of {MOST_DIGITS:,} digits")
    try:
        return Decimal(text, CONTEXT)
    except decimal.InvalidOperation:
        raise decimal.InvalidOperation(f"{text[:50]!r} is not a decimal number") from None


def _round(value: Decimal, places: int) -> Decimal:
    return CONTEXT.quantize(value, Decimal((0, (1,), -places), CONTEXT))


def as_written(literal: float) -> Decimal:
    return Decimal(repr(literal))


AS_WRITTEN = builtin(PACK, "py.as_written", [F64], DECIMAL, as_written)
OBJECT_AS_WRITTEN = builtin(
    PACK, "py.as_written.object", [OBJECT, BOOL], OBJECT,
    Inline("as_written(a) if b and type(a) is float else a", as_written=as_written),
)  # fmt: skip
TO_FLOAT = value_callable("float", [DECIMAL], F64, "float(a)")
value_callable("bool", [DECIMAL], BOOL, "bool(a)")
value_callable("round", [DECIMAL, W64], DECIMAL, _round)
value_callable(".quantize", [DECIMAL, DECIMAL], DECIMAL, CONTEXT.quantize)
value_callable(".quantize", [DECIMAL, DECIMAL, STR], DECIMAL, lambda a, b, rounding: a.quantize(b, rounding, CONTEXT))
value_callable("Decimal", [W64], DECIMAL, Inline("Decimal(a)", Decimal=Decimal))
value_callable("Decimal", [DECIMAL], DECIMAL, "a")
value_callable("Decimal", [F64], DECIMAL, Decimal.from_float)
value_callable("Decimal", [STR], DECIMAL, _parse)
