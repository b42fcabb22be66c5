"""The C library's `exp`, `log` and `pow` in wide form: the same bits, from steps that vectorise.

Each is worked out to about 63 bits, as a sum of two floats. The C library errs by a published amount before it rounds,
so it gives the float nearest to that sum unless the sum lies as close as that to a tie. Those rows, about three in a
hundred, are doubted, as are all unusual arguments. The exact form then asks the C library.

Errors here are in units in the last place of the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from pinfold.backends.native.llvm.builder import Val
from pinfold.packs.floats import LIBM_ERRORS, POW_ERROR_GROWTH

_OWN_ERROR = 0.002
_TAIL_ERROR = 5.0
"""The terms of a logarithm from the fifth power on are plain floats, and err by less than this times 2**-53 of them."""
_MOST_ERROR, _NUDGE = 0.045, 2.2
"""Up to that error, `1 + _NUDGE * error` is at least `0.5 / (0.5 - error)`."""

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
_LN2_SHORT = round(_LN2 * 2**40) / 2**40
"""Its product with an exponent is exact."""
_EXP = [Fraction(1, math.factorial(n)) for n in range(15)]
_ATANH = [Fraction(2, n) for n in range(3, 27, 2)]
"""Taylor's coefficients: of exp(r), and of (2 atanh(s) - 2 s) / s**3 in powers of s**2."""
_SHIFTER = 1.5 * 2.0**52
"""Adding this rounds to a whole number, and leaves that number in the low bits."""
_ROOT_HALF_BITS, _FRACTION_BITS = 0x3FE6A09E667F3BCD, 52


class _Real:
    """A `double` of generated code, with arithmetic operators."""

    def __init__(self, value: Val) -> None:
        self.value = value

    def like(self, other: _Real | float) -> Val:
        return other.value if isinstance(other, _Real) else self.value.like(other)

    def __add__(self, other: _Real | float) -> _Real:
        return _Real(self.value.binary("fadd", self.like(other)))

    def __sub__(self, other: _Real | float) -> _Real:
        return _Real(self.value.binary("fsub", self.like(other)))

    def __rsub__(self, other: float) -> _Real:
        return _Real(self.like(other)) - self

    def __mul__(self, other: _Real | float) -> _Real:
        return _Real(self.value.binary("fmul", self.like(other)))

    def __rtruediv__(self, other: float) -> _Real:
        return _Real(self.like(other).binary("fdiv", self.value))

    def __neg__(self) -> _Real:
        return _Real(self.value.body.value("double", f"fneg {self.value}"))

    def __abs__(self) -> _Real:
        return _Real(self.value.body.intrinsic("fabs", self.value))

    def fma(self, factor: _Real | float, addend: _Real | float) -> _Real:
        return _Real(self.value.body.intrinsic("fma", self.value, self.like(factor), self.like(addend)))

    def is_fractional(self) -> Val:
        return self.value.compare("une", self.value.body.intrinsic("roundeven", self.value))

    @property
    def bits(self) -> Val:
        return self.value.cast("bitcast", "i64")

    @staticmethod
    def of_bits(bits: Val) -> _Real:
        return _Real(bits.cast("bitcast", "double"))


class _Sum(NamedTuple):
    """A number as a float and a far smaller correction."""

    high: _Real
    low: _Real


def _rest(exact: Fraction, taken: float) -> float:
    return float(exact - Fraction(taken))


def _product(a: _Real, b: _Real) -> _Sum:
    high = a * b
    return _Sum(high, a.fma(b, -high))


def _polynomial(x: _Real, coefficients: Sequence[Fraction]) -> _Real:
    """Even and odd powers are summed apart, which halves the chain of dependent steps."""
    square, halves = x * x, []
    for part in (coefficients[1::2], coefficients[2::2]):
        value = _Real(x.like(float(part[-1])))
        for coefficient in part[-2::-1]:
            value = value.fma(square, float(coefficient))
        halves.append(value)
    return halves[1].fma(x, halves[0]).fma(x, float(coefficients[0]))


def _horner_step(x: _Real, inner: _Real, coefficient: Fraction) -> _Sum:
    """The coefficient plus the product, which must be under half of it in size."""
    rounded = float(coefficient)
    high = x.fma(inner, rounded)
    low = x.fma(inner, rounded - high)
    return _Sum(high, low + _rest(coefficient, rounded) if coefficient != rounded else low)


def _rounded(number: _Sum, nudge: _Real | float) -> tuple[_Real, Val]:
    """The nearest float, and whether that changes when the rounding error grows by the factor `nudge`."""
    nearest = number.high + number.low
    lost = (number.high - nearest) + number.low
    return nearest, lost.fma(nudge, nearest).value.compare("une", nearest.value)


def _exponential(x: _Real, tail: _Real | None, nudge: _Real | float) -> tuple[_Real, Val]:
    """exp(x + tail), for an x of at most 700 in size."""
    shifted = x.fma(1 / float(_LN2), _SHIFTER)
    count = shifted - _SHIFTER
    r, r_low = count.fma(-float(_LN2), x), -_rest(_LN2, float(_LN2))
    high, low = _horner_step(r, _polynomial(r, _EXP[4:]), _EXP[3])
    for coefficient in reversed(_EXP[:3]):
        high, lost = _horner_step(r, high, coefficient)
        low = r.fma(low, lost)
    low = high.fma(count * r_low if tail is None else count.fma(r_low, tail), low)
    nearest, doubt = _rounded(_Sum(high, low), nudge)
    return _Real.of_bits(nearest.bits + (shifted.bits << _FRACTION_BITS)), doubt


def _logarithm(x: _Real) -> tuple[_Sum, _Real, Val]:
    """log(x), its terms that are plain floats, and whether x is other than a normal, positive number.

    For x = 2**count (1 + f), it is count log(2) + 2 atanh(s), where s = f / (2 + f).
    """
    exponent = (x.bits - _ROOT_HALF_BITS).binary("ashr", _FRACTION_BITS)
    count = _Real(exponent.cast("trunc", "i32").cast("sitofp", "double"))
    f = _Real.of_bits(x.bits - (exponent << _FRACTION_BITS)) - 1.0
    inverse = 1.0 / (f + 2.0)
    s = f * inverse
    s_low = (-s).fma(f, s.fma(-2.0, f)) * inverse
    square, square_low = _product(s, s)
    cube, cube_low = _product(square, s)
    factor, factor_low = _horner_step(square, _polynomial(square, _ATANH[1:]), _ATANH[0])
    rest, low = _product(cube, factor)
    low = square_low.fma(s, cube_low).fma(factor, cube.fma(factor_low, low))
    low = square.fma(square.fma(2.0, 2.0), 2.0).fma(s_low, count.fma(_rest(_LN2, _LN2_SHORT), low))
    whole = count * _LN2_SHORT
    first = s.fma(2.0, whole)
    high = first + rest
    low += s.fma(2.0, whole - first) + ((first - high) + rest)
    is_unusual = (x.bits - (1 << _FRACTION_BITS)).above((2046 << _FRACTION_BITS) - 1)
    return _Sum(high, low), cube * (factor - float(_ATANH[0])), is_unusual


def _exp(x: Val) -> tuple[Val, Val]:
    result, doubt = _exponential(_Real(x), None, 1 + _NUDGE * (LIBM_ERRORS["exp"] + _OWN_ERROR))
    return result.value, doubt | abs(_Real(x)).value.compare("ugt", 700.0)


def _log(x: Val) -> tuple[Val, Val]:
    logarithm, _, is_unusual = _logarithm(_Real(x))
    # The C library's bound is an absolute error, stated for a result of 1/16. From 1/2 on, a unit is eight times that.
    near, far = (x.like(1 + _NUDGE * (LIBM_ERRORS["log"] * share + _OWN_ERROR)) for share in (1, 1 / 4))
    result, doubt = _rounded(logarithm, _Real(abs(logarithm.high).value.compare("olt", 0.5).select(near, far)))
    return result.value, doubt | is_unusual


def _pow(base: Val, exponent: Val) -> tuple[Val, Val]:
    x, y = _Real(base), _Real(exponent)
    logarithm, tail, is_unusual = _logarithm(abs(x))
    high, low = _product(y, logarithm.high)
    # That bounds `high` too, by about 640.
    error = abs(y * tail).fma(_TAIL_ERROR, abs(high).fma(1.1 * POW_ERROR_GROWTH, LIBM_ERRORS["pow"] + _OWN_ERROR))
    size, doubt = _exponential(high, y.fma(logarithm.low, low), error.fma(_NUDGE, 1.0))
    is_negative, vanishes = x.bits < 0, x.bits.eq(0) & exponent.compare("ogt", 0.0)
    doubt |= is_unusual | error.value.compare("ugt", _MOST_ERROR) | (is_negative & y.is_fractional())
    result = (is_negative & (y * 0.5).is_fractional()).select((-size).value, size.value)
    return vanishes.select(0.0, result), doubt & ~vanishes


WIDE: dict[str, Callable[..., tuple[Val, Val]]] = {"exp": _exp, "log": _log, "pow": _pow}
"""Each gives its result, and whether the row is in doubt."""
