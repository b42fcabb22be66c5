"""The functions of Python's `math` module."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import AND, BOOL, NOT, OR
from pinfold.packs.control import guard, unless
from pinfold.packs.declare import CALLBACK, spell
from pinfold.packs.floats import COPYSIGN, F64, FMA, LIBM, SQRT, F
from pinfold.packs.numbers.common import (
    DOMAIN,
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
from pinfold.packs.numbers.reals import DIVIDE, library_power, power_with_errors, truncated_remainder
from pinfold.packs.words import W64, checked, overflow
from pinfold.semantics import Effect, Operand, Term

CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau, "inf": math.inf, "nan": math.nan}
MOST_COORDINATES = 8

_ONE, _TWO = [F64], [F64, F64]
_PURE = Effect.PURE
_TOTAL = ("atan", "tanh", "asinh", "cbrt", "erf", "erfc")
_OVERFLOWING = ("exp", "exp2", "expm1", "sinh", "cosh")
_PARTIAL = ("sin", "cos", "tan", "asin", "acos", "acosh", "atanh", "log", "log2", "log10", "log1p")


def with_errors(name: str, raw: Callable[[Operand], Term], a: Operand) -> Term:
    """A C function with Python's errors, raised where a number gives NaN, or a finite number gives infinity."""
    result = raw(a)
    if name in _TOTAL:
        return result
    blown_up = AND(is_infinite(result), is_finite(a))
    if name in _OVERFLOWING:
        return checker(result)(blown_up, result, RANGE)
    return checker(result)(OR(blown_up, AND(is_nan(result), is_number(a))), result, DOMAIN)


UNARY = {
    name: python(name, _ONE, F64, getattr(math, name), partial(with_errors, name, LIBM[name]))
    for name in (*_TOTAL, *_OVERFLOWING, *_PARTIAL)
}
python("log", _TWO, F64, math.log, lambda a, base: DIVIDE(UNARY["log"](a), UNARY["log"](base)))
python("sqrt", _ONE, F64, math.sqrt, lambda a: guard(F.lt(a, 0.0), SQRT(a), DOMAIN))
POWER = python("math.pow", _TWO, F64, math.pow, power_with_errors(library_power, DOMAIN, DOMAIN))
python("degrees", _ONE, F64, math.degrees, lambda a: F.mul(a, 180 / math.pi), _PURE)
python("radians", _ONE, F64, math.radians, lambda a: F.mul(a, math.pi / 180), _PURE)
python("isnan", _ONE, BOOL, "a != a", is_nan, _PURE)
python("isinf", _ONE, BOOL, math.isinf, is_infinite, _PURE)
python("isfinite", _ONE, BOOL, math.isfinite, is_finite, _PURE)
spell(PACK, "fabs", F.abs)
spell(PACK, "copysign", COPYSIGN)
spell(PACK, "atan2", LIBM["atan2"])


def _fmod(a: Operand, b: Operand) -> Term:
    rest = truncated_remainder(a, b)
    return guard(every(is_nan(rest), is_number(a), is_number(b)), rest, DOMAIN)


python("fmod", _TWO, F64, math.fmod, _fmod)


def _isclose(a: Operand, b: Operand, relative: Operand, absolute: Operand) -> Term:
    gap = F.abs(F.sub(b, a))
    near = some(F.le(gap, F.abs(F.mul(relative, b))), F.le(gap, F.abs(F.mul(relative, a))), F.le(gap, absolute))
    close = OR(F.eq(a, b), every(NOT(is_infinite(a)), NOT(is_infinite(b)), near))
    negative = OR(F.lt(relative, 0.0), F.lt(absolute, 0.0))
    return guard(negative, close, Fault(ValueError, "tolerances must be non-negative"))


python("isclose", [F64] * 4, BOOL, lambda a, b, c, d: math.isclose(a, b, rel_tol=c, abs_tol=d), _isclose)

_EXACT_HYPOT = slow_path("hypot", _TWO, F64, math.hypot)


def _hypot(a: Operand, b: Operand) -> Term:
    """The expansion of `hypot`. Like Python it corrects the root in twice the precision; near a tie it asks Python."""
    first, second = F.mul(a, a), F.mul(b, b)
    total = F.add(first, second)
    second_part = F.sub(total, first)
    lost = F.add(F.sub(first, F.sub(total, second_part)), F.sub(second, second_part))
    lost = F.add(lost, F.add(FMA(a, a, F.neg(first)), FMA(b, b, F.neg(second))))
    root = SQRT(total)
    correction = F.div(F.add(FMA(F.neg(root), root, total), lost), F.add(root, root))
    result = F.add(root, correction)
    nudged = FMA(F.add(F.sub(root, result), correction), 1 + 2.0**-16, result)
    origin = AND(F.eq(a, 0.0), F.eq(b, 0.0))
    extreme = some(AND(F.lt(total, 1e-200), NOT(origin)), F.gt(first, 1e200), F.gt(second, 1e200))
    near_a_tie = F.gt(F.abs(F.sub(nudged, result)), 0.0)
    return unless(OR(extreme, near_a_tie), choose(origin, 0.0, result), _EXACT_HYPOT, a, b)


for _count in range(MOST_COORDINATES + 1):
    python("hypot", [F64] * _count, F64, math.hypot, _hypot if _count == 2 else CALLBACK)


def _factorial(n: int) -> Any:
    return overflow() if n > 20 else math.factorial(n)


def _combinations(n: int, k: int) -> Any:
    return overflow() if 33 < k < n - 33 else math.comb(n, k)


def _permutations(n: int, k: int) -> Any:
    return overflow() if 20 < k <= n else math.perm(n, k)


for _name in ("gamma", "lgamma", "ulp"):
    python(_name, _ONE, F64, getattr(math, _name), CALLBACK)
for _name in ("remainder", "nextafter"):
    python(_name, _TWO, F64, getattr(math, _name), CALLBACK)
python("ldexp", [F64, W64], F64, math.ldexp, CALLBACK)
python("isqrt", [W64], W64, math.isqrt, CALLBACK)
spell(PACK, "perm", python("factorial", [W64], W64, _factorial, CALLBACK))
for _name, _function in {"gcd": math.gcd, "lcm": math.lcm, "comb": _combinations, "perm": _permutations}.items():
    python(_name, [W64, W64], W64, checked("function(a, b)", function=_function), CALLBACK)
