"""The functions of math="fast": polynomials with no branch and no table, which vectorise.

Each stays within 2 ULP of the C library, and hands it the rare arguments that it does not cover. The coefficients are
Chebyshev fits, from the lowest power. Every back end runs these same steps, so all give the same bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pinfold.packs.bools import AND, NOT, OR
from pinfold.packs.control import unless
from pinfold.packs.floats import COPYSIGN, F64, FMA, FROM_BITS, FROM_SIGNED, LIBM, ROUND, SQRT, TO_BITS, F
from pinfold.packs.numbers import functions, reals
from pinfold.packs.numbers.common import DOMAIN, choose, every, is_nan, some
from pinfold.packs.numbers.integers import ZERO_TO_NEGATIVE
from pinfold.packs.words import W
from pinfold.semantics import Descriptor, Expansion, Operand, Pack, Term
from pinfold.semantics.terms import instantiate

_EXP = (
    0.5,
    0.1666666666666667,
    0.04166666666666667,
    0.008333333333326084,
    0.0013888888888883711,
    0.0001984126987500228,
    2.480158732567746e-05,
    2.755725517000089e-06,
    2.755727347871858e-07,
    2.5105312729622103e-08,
    2.09147553258932e-09,
)
_LOG = (
    0.6666666666666666,
    0.40000000000000885,
    0.28571428570799784,
    0.22222222392581045,
    0.18181795547521137,
    0.15386244737621665,
    0.13268638369266825,
    0.13088034850927555,
)
_SIN = (
    -0.16666666666666666,
    0.008333333333330936,
    -0.00019841269836740532,
    2.7557316093198404e-06,
    -2.5051129896450185e-08,
    1.5917988979397435e-10,
)
_COS = (
    0.041666666666666664,
    -0.0013888888888887389,
    2.48015872987544e-05,
    -2.755731726587808e-07,
    2.087614504941318e-09,
    -1.138254464534925e-11,
)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
"""A quarter turn, as a sum of three parts."""
_LN2_HIGH, _LN2_LOW = 0.6931471805592082, 7.371002565167799e-13
"""log(2) as a sum. The first part has 40 bits, so its product with an exponent is exact."""
_SHIFTER = 1.5 * 2.0**52
"""Adding this rounds to a whole number, and leaves that number in the low bits."""

_EXPONENT_BIAS, _FRACTION_BITS = 1023, 52
_SMALLEST = 2.0**-1022
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """The polynomial at x, with even and odd powers summed apart to halve the chain of dependent steps."""
    square = F.mul(x, x)
    halves = []
    for part in (coefficients[1::2], coefficients[2::2]):
        value: Any = part[-1]
        for coefficient in part[-2::-1]:
            value = FMA(value, square, coefficient)
        halves.append(value)
    return FMA(FMA(halves[1], x, halves[0]), x, coefficients[0])


def _nearest(x: Any, factor: float) -> tuple[Term, Term]:
    """The whole number nearest to the product, as a float and in the low bits of a word."""
    shifted = FMA(x, factor, _SHIFTER)
    return F.sub(shifted, _SHIFTER), TO_BITS(shifted)


def _split_exponential(x: Any) -> tuple[Term, Term, Term]:
    """A power of two and two floats such that x is log(scale) + high + low, where high is exact."""
    count, bits = _nearest(x, 1 / math.log(2))
    scale = FROM_BITS(W.shl(W.add(bits, _EXPONENT_BIAS), _FRACTION_BITS))
    return scale, FMA(count, -_LN2_HIGH, x), F.mul(count, -_LN2_LOW)


def _exponential(x: Any, tail: Any = None) -> Term:
    scale, high, low = _split_exponential(x)
    r = F.add(high, low if tail is None else F.add(low, tail))
    return FMA(scale, FMA(F.mul(r, r), _polynomial(r, _EXP), r), scale)


def _exp(x: Operand) -> Term:
    vanishes = F.lt(x, -746.0)
    return unless(AND(F.gt(F.abs(x), 700.0), NOT(vanishes)), choose(vanishes, 0.0, _exponential(x)), LIBM["exp"], x)


def _split_logarithm(x: Any) -> tuple[Term, Term]:
    """The count and f such that x is 2 ** count * (1 + f), with 1 + f between the roots of a half and of two."""
    bits = TO_BITS(x)
    count = W.sshr(W.sub(bits, _ROOT_HALF_BITS), _FRACTION_BITS)
    return FROM_SIGNED(count), F.sub(FROM_BITS(W.sub(bits, W.shl(count, _FRACTION_BITS))), 1.0)


def _unusual(x: Any) -> Term:
    return OR(F.lt(x, _SMALLEST), F.eq(x, math.inf))


def _log(x: Operand) -> Term:
    """The logarithm of x. log(1 + f) is 2 atanh(s) for s = f / (2 + f), and 2 s is f - s f."""
    count, f = _split_logarithm(x)
    s = F.div(f, F.add(f, 2.0))
    square = F.mul(s, s)
    small = FMA(s, FMA(square, _polynomial(square, _LOG), F.neg(f)), F.mul(count, _LN2_LOW))
    quick = F.add(FMA(count, _LN2_HIGH, f), small)
    return unless(_unusual(x), choose(is_nan(x), x, quick), LIBM["log"], x)


def _circular(name: str, x: Operand) -> Term:
    """The sine or cosine of x, from its remainder after whole quarter turns."""
    count, bits = _nearest(x, 2 / math.pi)
    minus = F.neg(count)
    exact = FMA(minus, _HALF_PI[0], x)
    r = FMA(minus, _HALF_PI[1], exact)
    tail = FMA(minus, _HALF_PI[2], FMA(minus, _HALF_PI[1], F.sub(exact, r)))
    square = F.mul(r, r)
    sine = F.add(r, FMA(F.mul(square, r), _polynomial(square, _SIN), tail))
    cosine = FMA(square, FMA(square, _polynomial(square, _COS), -0.5), 1.0)
    quadrant = bits if name == "sin" else W.add(bits, 1)
    magnitude = choose(W.ne(W.and_(quadrant, 1), 0), cosine, sine)
    sign = W.shl(W.and_(quadrant, 2), 62)  # The last two quadrants are negative, so bit 1 becomes the sign bit.
    quick = FROM_BITS(W.xor(TO_BITS(magnitude), sign))
    if name == "sin":
        quick = choose(F.eq(x, 0.0), x, quick)  # Keeps the sign of a zero.
    # Too near a multiple of a quarter turn for the three parts of `_HALF_PI`.
    cancels = F.lt(F.abs(r), F.mul(F.abs(count), 2.0**-50))
    return unless(OR(F.gt(F.abs(x), 2.0**30), cancels), quick, LIBM[name], x)


def _tanh(x: Operand) -> Term:
    """The hyperbolic tangent, as n / (n + 2) for n = exp(2 x) - 1.

    Each is kept in two parts: libm's result errs by over 2 ULP, so ours may not by 1.
    """
    doubled = F.mul(F.abs(x), 2.0)
    scale, high, low = _split_exponential(choose(F.gt(doubled, 40.0), 40.0, doubled))
    r, base = F.add(high, low), F.sub(scale, 1.0)
    first = FMA(scale, high, base)
    rest = FMA(scale, FMA(F.mul(r, r), _polynomial(r, _EXP), low), FMA(scale, high, F.sub(base, first)))
    top = F.add(first, rest)
    top_low = F.add(F.sub(first, top), rest)
    bottom = F.add(top, 2.0)
    bottom_low = F.add(F.sub(top, F.sub(bottom, 2.0)), top_low)
    inverse = F.div(1.0, bottom)
    guess = F.mul(top, inverse)
    residue = FMA(F.neg(guess), bottom_low, F.add(FMA(F.neg(guess), bottom, top), top_low))
    return COPYSIGN(choose(F.lt(doubled, 2.0**-27), x, FMA(residue, inverse, guess)), x)


def _power(x: Operand, y: Operand) -> Term:
    """The power, as exp(y log x) with the logarithm in two parts. Squares, cubes and roots are done directly."""
    size = F.abs(x)
    count, f = _split_logarithm(size)
    bottom = F.add(f, 2.0)
    inverse = F.div(1.0, bottom)
    s = F.mul(f, inverse)
    s_low = F.mul(FMA(F.neg(s), f, FMA(s, -2.0, f)), inverse)
    square = F.mul(s, s)
    cube = F.mul(square, s)
    whole = F.mul(count, _LN2_HIGH)
    first = FMA(s, 2.0, whole)
    rest = FMA(s_low, FMA(square, 2.0, 2.0), FMA(count, _LN2_LOW, FMA(s, 2.0, F.sub(whole, first))))
    rest = FMA(cube, _polynomial(square, _LOG), rest)
    high = F.add(first, rest)
    product = F.mul(y, high)
    tail = FMA(y, F.add(F.sub(first, high), rest), FMA(y, high, F.neg(product)))
    half, negative = F.mul(y, 0.5), F.lt(x, 0.0)
    quick = _exponential(product, tail)
    quick = choose(is_nan(x), x, choose(AND(negative, F.ne(ROUND(half), half)), F.neg(quick), quick))
    doubt = some(
        _unusual(size),
        F.gt(F.abs(F.mul(y, cube)), 0.1),
        NOT(F.lt(F.abs(product), 700.0)),
        AND(negative, F.ne(ROUND(y), y)),
    )
    doubt = AND(doubt, NOT(every(is_nan(x), F.ne(y, 0.0))))
    doubt = OR(doubt, AND(is_nan(x), F.eq(y, 0.0)))
    extreme = OR(F.gt(size, 1e70), AND(F.lt(size, 1e-70), F.ne(x, 0.0)))
    twice = F.mul(x, x)
    for exponent, value, unsure in (
        (2.0, twice, extreme), (3.0, F.mul(twice, x), extreme), (0.5, F.abs(SQRT(x)), negative),
    ):  # fmt: skip
        quick, doubt = choose(F.eq(y, exponent), value, quick), choose(F.eq(y, exponent), unsure, doubt)
    return unless(doubt, quick, LIBM["pow"], x, y)


def _evaluator(build: Callable[..., Term], arity: int) -> Callable[..., Any]:
    """An evaluator that runs the expansion's own steps, so that folding gives the same bits."""

    @cache
    def term() -> Term:
        return build(*(Operand(index, F64) for index in range(arity)))

    def evaluate(*operands: float) -> Any:
        return instantiate(
            term(),
            lambda constant: constant.value,
            lambda callee, values, attributes: callee.evaluator(*values, **attributes),  # type: ignore[misc]
            operands.__getitem__,
        )

    return evaluate


def _instead_of(exact: Descriptor, build: Callable[..., Term]) -> Descriptor:
    assert exact.signature
    evaluator = _evaluator(build, len(exact.signature.parameters))
    return PACK.add(replace(exact, id=f"{exact.id}.fast", evaluator=evaluator, targets=[Expansion(build)]))


PACK = Pack("fast")
_RAW: dict[str, Callable[[Operand], Term]] = {
    "exp": _exp,
    "log": _log,
    "tanh": _tanh,
    "sin": partial(_circular, "sin"),
    "cos": partial(_circular, "cos"),
}
_BUILDERS: dict[Descriptor, Callable[..., Term]] = {
    **{functions.UNARY[name]: partial(functions.with_errors, name, raw) for name, raw in _RAW.items()},
    reals.POWER: reals.power_with_errors(_power, ZERO_TO_NEGATIVE, reals.COMPLEX),
    functions.POWER: reals.power_with_errors(_power, DOMAIN, DOMAIN),
}
REPLACEMENTS = {exact: _instead_of(exact, build) for exact, build in _BUILDERS.items()}
