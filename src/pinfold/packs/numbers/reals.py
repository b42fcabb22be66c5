"""Python's operators on a `float`, and its rounding."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pinfold.errors import Fault
from pinfold.packs import floats
from pinfold.packs.bools import AND, BOOL, NOT, OR, XOR
from pinfold.packs.control import guard, unless
from pinfold.packs.declare import spell
from pinfold.packs.floats import COPYSIGN, F64, FLOOR, FMA, FROM_SIGNED, LIBM, ROUND, SQRT, TO_SIGNED, F
from pinfold.packs.numbers.common import (
    PACK,
    RANGE,
    checker,
    choose,
    every,
    is_finite,
    is_infinite,
    is_nan,
    is_number,
    python,
    slow_path,
    some,
)
from pinfold.packs.numbers.integers import ZERO_TO_NEGATIVE  # Its overloads must be tried first.
from pinfold.packs.words import W64, W, checked
from pinfold.semantics import Descriptor, Effect, Inline, Operand, Term

BY_ZERO = Fault(ZeroDivisionError, "float division by zero")
COMPLEX = Fault(ValueError, "a negative number to a fractional power is complex", is_refusal=True)
_ONE, _TWO = [F64], [F64, F64]

for _spelling, _descriptor in {"+": F.add, "-": F.sub, "*": F.mul, "-x": F.neg, "abs": F.abs}.items():
    spell(PACK, _spelling, _descriptor)
spell(PACK, "float", python("+x", _ONE, F64, "a", lambda a: a, Effect.PURE))
python("bool", _ONE, BOOL, "a != 0.0", lambda a: F.ne(a, 0.0), Effect.PURE)
DIVIDE = python("/", _TWO, F64, "a / b", lambda a, b: guard(F.eq(b, 0.0), F.div(a, b), BY_ZERO))


def _mixed(exact: Descriptor, *operands: Operand) -> Term:
    return exact(*(each if each.type is F64 else FROM_SIGNED(each) for each in operands))


# CPython converts the int itself, sooner than it can call `float`.
for _spelling, _descriptor in {"+": F.add, "-": F.sub, "*": F.mul, "/": DIVIDE}.items():
    for _parameters in ([F64, W64], [W64, F64]):
        python(_spelling, _parameters, F64, f"a {_spelling} b", partial(_mixed, _descriptor), _descriptor.effects)


def truncated_remainder(a: Any, b: Any) -> Term:
    """C's `fmod`. The rounded quotient is at most one too large, and a fused step makes the rest exact."""
    top, bottom = F.abs(a), F.abs(b)
    quotient = FLOOR(F.div(top, bottom))
    rest = FMA(F.neg(quotient), bottom, top)
    rest = choose(F.lt(rest, 0.0), FMA(F.sub(1.0, quotient), bottom, top), rest)
    return unless(OR(F.ge(quotient, 2.0**52), F.eq(bottom, math.inf)), COPYSIGN(rest, a), LIBM["fmod"], a, b)


def _remainder_and_carry(a: Operand, b: Operand) -> tuple[Term, Term]:
    rest = truncated_remainder(a, guard(F.eq(b, 0.0), b, BY_ZERO))
    return rest, AND(F.ne(rest, 0.0), XOR(F.lt(b, 0.0), F.lt(rest, 0.0)))


def _modulo(a: Operand, b: Operand) -> Term:
    rest, carry = _remainder_and_carry(a, b)
    return choose(F.eq(rest, 0.0), COPYSIGN(0.0, b), choose(carry, F.add(rest, b), rest))


def _floor_divide(a: Operand, b: Operand) -> Term:
    rest, carry = _remainder_and_carry(a, b)
    near = F.div(F.sub(a, rest), b)
    near = choose(carry, F.sub(near, 1.0), near)
    whole = FLOOR(near)
    whole = choose(F.gt(F.sub(near, whole), 0.5), F.add(whole, 1.0), whole)
    return choose(F.eq(near, 0.0), COPYSIGN(0.0, F.div(a, b)), whole)


python("%", _TWO, F64, "a % b", _modulo)
python("//", _TWO, F64, "a // b", _floor_divide)


_MOST_FACTORS = 8


def _near_power(a: Operand, exponent: float) -> tuple[Any, Any]:
    """A root or a small whole power, as the nearest float and what that lacks."""
    if exponent == 0.5:
        root = F.abs(SQRT(a))
        return root, F.div(FMA(F.neg(root), root, a), F.add(root, root))
    high = F.mul(a, a)
    low = FMA(a, a, F.neg(high))
    if exponent == 2:
        return high, low
    for _ in range(int(exponent) - 2):
        product = F.mul(high, a)
        high, low = product, FMA(low, a, FMA(high, a, F.neg(product)))
    nearest = F.add(high, low)
    return COPYSIGN(nearest, high), F.add(F.sub(high, nearest), low)


def library_power(a: Operand, b: Operand) -> Term:
    """C's `pow`. That is not always the nearest float to a root or a small power, but it is unless a tie lies close."""
    if b.constant not in (0.5, *range(2, _MOST_FACTORS + 1)) or not floats.has_tight_libm():
        return LIBM["pow"](a, b)
    power, lost = _near_power(a, b.constant)
    error = floats.LIBM_ERRORS["pow"] + 100 * floats.POW_ERROR_GROWTH
    is_near_tie = F.gt(F.abs(F.sub(FMA(lost, 0.5 / (0.5 - error), power), power)), 0.0)
    size, most = F.abs(a), 2.0 ** (144 // b.constant)  # The power's logarithm is then under 100.
    doubt = some(is_near_tie, F.gt(size, most), AND(F.lt(size, 1 / most), F.ne(a, 0.0)))
    return unless(OR(doubt, F.lt(a, 0.0)) if b.constant == 0.5 else doubt, power, LIBM["pow"], a, b)


def power_with_errors(
    raw: Callable[[Operand, Operand], Term], zero_to_negative: Fault, complex: Fault
) -> Callable[[Operand, Operand], Term]:
    """The expansion of a power that raises where Python does, around the C function `raw`."""

    def expand(a: Operand, b: Operand) -> Term:
        power = raw(a, b)
        check = checker(power)
        checked = check(every(F.eq(a, 0.0), F.lt(b, 0.0), is_finite(b)), power, zero_to_negative)
        checked = check(every(is_nan(power), is_number(a), is_number(b)), checked, complex)
        return check(every(is_infinite(checked), is_finite(a), is_finite(b)), checked, RANGE)

    return expand


def _power_of_negative(a: float, b: float) -> float:
    if math.isfinite(a) and math.isfinite(b) and not b.is_integer():
        raise COMPLEX.trap()
    return a**b  # type: ignore[no-any-return]


_EVALUATE_POWER = Inline("of_negative(a, b) if a < 0.0 else a ** b", of_negative=_power_of_negative)
POWER = python("**", _TWO, F64, _EVALUATE_POWER, power_with_errors(library_power, ZERO_TO_NEGATIVE, COMPLEX))

spell(PACK, "trunc", python("int", _ONE, W64, checked("int(a)"), TO_SIGNED))
python("round", _ONE, W64, checked("round(a)"), lambda a: TO_SIGNED(ROUND(a)))
python("floor", _ONE, W64, checked("floor(a)", floor=math.floor), lambda a: TO_SIGNED(FLOOR(a)))
python("ceil", _ONE, W64, checked("ceil(a)", ceil=math.ceil), lambda a: TO_SIGNED(floats.CEIL(a)))

_EXACT_ROUND = slow_path("round_float", [F64, W64], F64, round)


def _round_to_digits(a: Operand, digits: Operand) -> Term:
    """The expansion of `round` to digits.

    It scales, rounds and unscales, with the scaling's own error deciding ties. Powers of ten are exact to 10**22.
    """
    scale: Any = 1.0
    if digits.constant is not None:
        scale = float(10 ** min(max(digits.constant, 0), 22))
    else:
        for weight in (1, 2, 4, 8, 16):
            scale = F.mul(scale, choose(W.ne(W.and_(digits, weight), 0), float(10**weight), 1.0))
    scaled = F.mul(a, scale)
    error = FMA(a, scale, F.neg(scaled))
    nearest = ROUND(scaled)
    gap = F.sub(scaled, nearest)
    past_the_tie = AND(F.eq(F.abs(gap), 0.5), F.gt(F.mul(gap, error), 0.0))
    nearest = choose(past_the_tie, F.add(scaled, gap), nearest)
    whole = F.ge(F.abs(a), 2.0**52)
    inexact = OR(W.ugt(digits, 22), AND(NOT(whole), F.ge(F.abs(scaled), 2.0**52)))
    return unless(inexact, choose(whole, a, F.div(nearest, scale)), _EXACT_ROUND, a, digits)


python("round", [F64, W64], F64, "round(a, b)", _round_to_digits)
