"""The callables on `Decimal`, which always work in Python's default context and never in the thread's."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.floats import F64
from pinfold.packs.values.durations import Duration
from pinfold.packs.values.shortcuts import SMALL_RESULTS, UNCHECKED, Unchecked, with_shortcut
from pinfold.packs.values.types import DECIMAL, OBJECT, PACK, STR, value_callable
from pinfold.packs.words import W64, overflow
from pinfold.semantics import Descriptor, Inline, Type
from pinfold.semantics.inline import OPERANDS

CONTEXT = decimal.Context(
    prec=28, rounding=decimal.ROUND_HALF_EVEN, Emin=-999_999, Emax=999_999, capitals=1, clamp=0,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)  # fmt: skip
ROUNDINGS = {name: name for name in dir(decimal) if name.startswith("ROUND_")}
MOST_DIGITS = 1000
"""In a decimal that a formula makes from text. Arithmetic gives 28, so no operation on these takes long."""

SMALL_BYTES = 200
"""A decimal whose `__sizeof__` is less has about 200 digits at most, and is little work."""

_MIXES = ([DECIMAL, DECIMAL], [DECIMAL, W64], [W64, DECIMAL])
_WITH_FLOAT = (([DECIMAL, F64], ("{0}", "money({1})")), ([F64, DECIMAL], ("money({0})", "{1}")))
MEETS_FLOAT: set[Descriptor] = set()
"""The overloads that read a float as `money` does, which for a literal is better done once."""
_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "//": "divide_int", "%": "remainder"}


@lru_cache(maxsize=1024)
def _from_float(value: float) -> Decimal:
    return Decimal(f"{value + 0.0:.15g}")


def money(number: Any) -> Any:
    """A number as a `Decimal`. A float is read to the 15 digits that survive the trip from text and back."""
    return _from_float(number) if type(number) is float else Decimal(number) if type(number) is not Decimal else number


def _slow(operation: Callable[..., Decimal], execution: Execution, *operands: Any) -> Decimal:
    """A power, root or logarithm, whose time grows with the cube of the digits."""
    digits = max(operand.__sizeof__() for operand in operands) * 2
    execution.afford(100_000 + digits**3 // 500)
    return operation(*operands)


def _power_with_float(execution: Execution, base: Any, exponent: Any) -> Decimal:
    return _slow(CONTEXT.power, execution, money(base), money(exponent))


Cost = Callable[[list[int]], tuple[int, int]]
"""From the bytes of each decimal operand to bounds on nanoseconds and bytes."""


def _scanning(sizes: list[int]) -> tuple[int, int]:
    return sum(sizes), 0


def _copying(sizes: list[int]) -> tuple[int, int]:
    return 8 * sum(sizes), 2 * sum(sizes)


def _spelling_out(sizes: list[int]) -> tuple[int, int]:
    return 40 * sum(sizes), 8 * sum(sizes)


def _multiplying(sizes: list[int]) -> tuple[int, int]:
    """The cost of a product or quotient. Two long operands go through number-theoretic transforms."""
    if len(sizes) == 1 or min(sizes) < SMALL_BYTES:
        return 40 * sum(sizes), 4 * sum(sizes)
    return 400 * sum(sizes), 24 * sum(sizes)


def _declare(
    spelling: str, parameters: list[Type], result: Type, cost: Cost, operation: Callable[..., Any] | str, **names: Any
) -> Descriptor:
    """Declare an overload that pays for long operands. `operation` is a function, or an expression on `{0}`, `{1}`."""
    count = len(parameters)
    if isinstance(operation, str):
        quick = operation
    else:
        quick, names = f"operation({', '.join(f'{{{index}}}' for index in range(count))})", {"operation": operation}
    evaluator = Inline(quick.format(*OPERANDS), **names)
    positions = tuple(index for index in range(count) if parameters[index] is DECIMAL)

    def paying(execution: Execution, *operands: Any) -> Any:
        execution.afford(*cost([operands[index].__sizeof__() for index in positions]))
        return evaluator(*operands)

    is_small = " and ".join(f"{{{index}}}.__sizeof__() < {SMALL_BYTES}" for index in positions)
    descriptor = with_shortcut(spelling, parameters, result, quick, is_small, paying, names)
    unchecked = builtin(PACK, f"{descriptor.id}.small", parameters, result, evaluator, None, TRAPS)
    UNCHECKED[descriptor] = Unchecked(unchecked, positions, all)
    SMALL_RESULTS.add(descriptor)  # The context rounds it to 28 digits.
    return descriptor


for _parameters in _MIXES:
    for _operator, _name in _ARITHMETIC.items():
        _cost = _copying if _operator in ("+", "-") else _multiplying
        _declare(_operator, _parameters, DECIMAL, _cost, getattr(CONTEXT, _name))
    value_callable("**", _parameters, DECIMAL, partial(_slow, CONTEXT.power), charged=True)
for _parameters, (_left, _right) in _WITH_FLOAT:
    for _operator, _name in _ARITHMETIC.items():
        _cost, _names = _copying if _operator in ("+", "-") else _multiplying, {"run": getattr(CONTEXT, _name)}
        _call = f"run({_left}, {_right})"
        MEETS_FLOAT.add(_declare(_operator, _parameters, DECIMAL, _cost, _call, money=_from_float, **_names))
    MEETS_FLOAT.add(value_callable("**", _parameters, DECIMAL, _power_with_float, charged=True))
for _operator in ("==", "!=", "<", "<=", ">", ">="):
    for _parameters in _MIXES:
        _declare(_operator, _parameters, BOOL, _scanning, f"{{0}} {_operator} {{1}}")
    for _parameters, (_left, _right) in _WITH_FLOAT:
        _test = f"{_left} {_operator} {_right}"
        MEETS_FLOAT.add(_declare(_operator, _parameters, BOOL, _scanning, _test, money=_from_float))
for _spelling, _name in {"-x": "minus", "+x": "plus", "abs": "abs", ".normalize": "normalize"}.items():
    _declare(_spelling, [DECIMAL], DECIMAL, _copying, getattr(CONTEXT, _name))
for _name in ("sqrt", "ln", "log10", "exp"):
    value_callable(f".{_name}", [DECIMAL], DECIMAL, partial(_slow, getattr(CONTEXT, _name)), charged=True)
for _name in ("is_nan", "is_finite", "is_zero"):
    value_callable(f".{_name}", [DECIMAL], BOOL, getattr(Decimal, _name))


def _to_integer(rounding: Any, value: Decimal) -> Any:
    if value and value.adjusted() > 20:
        overflow()
    return whole if W64.low <= (whole := rounding(value)) <= W64.high else overflow()


for _name, _rounding in {"int": int, "trunc": int, "round": round, "floor": math.floor, "ceil": math.ceil}.items():
    _declare(_name, [DECIMAL], W64, _copying, partial(_to_integer, _rounding))


def _parse(text: str) -> Decimal:
    if len(text) > MOST_DIGITS:
        raise LimitExceeded(f"a Decimal may not pass the limit of {MOST_DIGITS:,} digits")
    try:
        return Decimal(text, CONTEXT)
    except decimal.InvalidOperation as python:
        error = decimal.InvalidOperation(f"{text[:50]!r} is not a decimal number")
        vars(error)["python"] = python.with_traceback(None)  # What `except` sees: see `exceptions.py`.
        raise error from None


def _round(value: Decimal, places: int) -> Decimal:
    return CONTEXT.quantize(value, Decimal((0, (1,), -places), CONTEXT))


def _on_objects(id: str, expression: str, result: Type = OBJECT, count: int = 2) -> Descriptor:
    names = {"money": money, "Decimal": Decimal, "integers": frozenset({bool, int}), "spans": (timedelta, Duration)}
    return builtin(PACK, f"py.money.{id}", [OBJECT] * count, result, Inline(expression, **names))


AS_MONEY = _on_objects("of", "money(a)", DECIMAL, count=1)
AS_WRITTEN = _on_objects("as_written", "Decimal(repr(a))", DECIMAL, count=1)
"""The float of a literal, as the decimal that it spells."""
BESIDE = _on_objects("beside", "money(a) if type(b) is Decimal and (type(a) is float or type(a) in integers) else a")
"""The first operand, as a `Decimal` if it is a number and the second is one."""
DIVIDEND = _on_objects("dividend", "Decimal(a) if type(a) in integers and type(b) in integers and b else a")
"""The first operand, as a `Decimal` if both are integers. Two that cannot be divided fail as integers do."""
FLOAT_AGAIN = _on_objects(
    "float_again", "float(a) if (type(b) is float or type(b) in spans) and type(a) is Decimal else a"
)
"""A literal that was read as a decimal, as a float if what it meets turns out to call for one."""
TO_FLOAT = _declare("float", [DECIMAL], F64, _spelling_out, "float({0})")
value_callable("bool", [DECIMAL], BOOL, "bool(a)")
_declare("round", [DECIMAL, W64], DECIMAL, _copying, _round)
_declare(".quantize", [DECIMAL, DECIMAL], DECIMAL, _copying, CONTEXT.quantize)
_declare(".quantize", [DECIMAL, DECIMAL, STR], DECIMAL, _copying, "{0}.quantize({1}, {2}, context)", context=CONTEXT)
SMALL_RESULTS.add(value_callable("Decimal", [W64], DECIMAL, Inline("Decimal(a)", Decimal=Decimal)))
value_callable("Decimal", [DECIMAL], DECIMAL, "a")
value_callable("Decimal", [F64], DECIMAL, Decimal.from_float)
value_callable("Decimal", [STR], DECIMAL, _parse)
