"""Decimals of up to 28 digits, as Python's default context computes them. Those of up to 18 take the short ways.

A *wide* number is two limbs, `high * LIMB + low`. One that has lost digits is *jammed*: its last digit is then neither
0 nor 5, so that rounding it further gives what rounding the exact number would.
"""

from __future__ import annotations

from typing import Any

from pinfold.library.characters import recase
from pinfold.library.digits import (
    as_float,
    count_digits,
    is_negative,
    magnitude,
    power,
    scan,
    significant,
    without_zeros,
)
from pinfold.library.primitives import (
    allocate,
    below,
    choose,
    give_up,
    is_known,
    operate,
    outlined,
    overload,
    start_over,
    static,
    unsupported,
)
from pinfold.library.strings import strip
from pinfold.library.utf8 import part_of, search
from pinfold.library.values import DIGITS, LIMB, Money, Span, Text

Wide = tuple[int, int]
_HALF_LIMB = 10**9
_MOST_EXPONENT = 1000
_EVEN = "ROUND_HALF_EVEN"


def _digits(high: int, low: int) -> int:
    return 18 + count_digits(high) if high else count_digits(low)


def shifted_up(high: int, low: int, count: int) -> Wide:
    """Times a power of ten. The product must have at most 36 digits."""
    if count >= 18:
        return low * power(count - 18), 0
    unit = power(18 - count)
    return high * power(count) + low // unit, low % unit * power(count)


def _shifted_down(high: int, low: int, count: int) -> tuple[int, int, int]:
    """Divided by a power of ten, with the remainder as 0 for none, 1 for less than half, 2 for half, or 3."""
    lost = 0
    if count > 18:
        if count > 36:
            return 0, 0, int(high | low != 0)
        high, low, lost, count = 0, high, int(low != 0), count - 18
    unit = power(count)
    twice = 2 * (low % unit) + lost
    rest = int(twice > 0) + int(twice >= unit) + int(twice > unit)
    return high // unit, low // unit + high % unit * power(18 - count), rest


def _jammed(low: int, is_inexact: bool) -> int:
    return low + int(is_inexact and low % 5 == 0)


def _rounds_away(mode: str, is_below_zero: bool, low: int, rest: int) -> bool:
    if mode == _EVEN:
        return rest + (low & 1) > 2
    if mode in ("ROUND_HALF_UP", "ROUND_HALF_DOWN"):
        return rest > (1 if mode == "ROUND_HALF_UP" else 2)
    if mode in ("ROUND_CEILING", "ROUND_FLOOR"):
        return rest > 0 and is_below_zero == (mode == "ROUND_FLOOR")
    if mode not in ("ROUND_UP", "ROUND_DOWN"):
        unsupported()
    return mode == "ROUND_UP" and rest > 0


def _rounded(value: Money, count: int, mode: str) -> Money:
    """With that many digits fewer."""
    high, low, rest = _shifted_down(value.high, value.low, count)
    low += int(_rounds_away(mode, value.is_negative, low, rest))
    is_carried = low == LIMB
    return Money(value.is_negative, high + int(is_carried), choose(is_carried, 0, low), value.exponent + count)


def _within_precision(value: Money) -> Money:
    while value.high >= power(DIGITS - 18):
        value = _rounded(value, _digits(value.high, value.low) - DIGITS, _EVEN)
    if not below(value.exponent + _MOST_EXPONENT, 2 * _MOST_EXPONENT):
        give_up("a decimal is very large or very small")
    return value


def _widen(*values: Money) -> None:
    """Comes before a long way. That is rare, unless an operand has already come by one."""
    for value in values:
        if not is_known(value.high) or value.high:
            return
    start_over()


def _signed(value: Money) -> int:
    return choose(value.is_negative, -value.low, value.low)


def _is_short(value: Money, shift: int) -> bool:
    """Whether it has at most 18 digits even with that many zeros more."""
    return value.high == 0 and below(shift, 18) and value.low < power(18 - shift)


@overload("Decimal")
def _of_integer(number: int, /) -> Money:
    size = magnitude(number)
    if below(size, LIMB):
        return Money(number < 0, 0, size, 0)
    start_over()
    return Money(number < 0, size // LIMB, size % LIMB, 0)


@overload("Decimal")
def _of_text(text: Text, /) -> Money:
    has_minus, digits, exponent, form = scan(strip(".strip", text))
    return _within_precision(Money(has_minus, 0, digits, exponent) if form else _of_long_text(text))


@outlined
def _of_long_text(text: Text) -> Money:
    """Its last ten digits, with any exponent, are read as one numeral, and all before them as another."""
    end = search(recase(".upper", text), "E", 0, text.size)
    cut = choose(end < 0, text.size, end) - 10
    cut -= int(cut > 0 and search(text, ".", cut, text.size) >= 0)
    if not (text.is_ascii and cut > 0 and below(text.data[cut] - 46, 12)):
        give_up("a text is no plain numeral")
    has_minus, head, head_exponent, head_form = scan(part_of(text, 0, cut))
    _, tail, exponent, tail_form = scan(part_of(text, cut, text.size))
    is_split = search(text, ".", cut, text.size) >= 0
    if not (head_form and tail_form) or (head_form == 2 and is_split):
        give_up("a text is no plain numeral")
    high, low = shifted_up(0, head, 10)
    return Money(has_minus, high, low + tail, head_exponent + exponent - choose(head_form == 2, 10, 0))


@overload("Decimal")
def _of_decimal(value: Money, /) -> Money:
    return value


@outlined
def _of_float(number: float) -> Money:
    if number == 0.0:
        return Money(False, 0, 0, 0)
    if not 1e-7 <= abs(number) < 1e14:
        give_up("a float that meets a decimal is very large or very small")
    digits, places = without_zeros(*significant(abs(number), 15))
    return Money(is_negative(number), 0, digits, -places)


@overload("!money")
def money(number: Money | int | float) -> Money:
    """A number as the decimal that it becomes when it meets one."""
    if isinstance(number, float):
        return _of_float(number)
    return operate("Decimal", number)


def _add(first: Money, second: Money) -> Money:
    exponent = min(first.exponent, second.exponent)
    one, other = first.exponent - exponent, second.exponent - exponent
    if _is_short(first, one) and _is_short(second, other):
        total = _signed(first) * power(one) + _signed(second) * power(other)
        if magnitude(total) < LIMB:
            return Money((total < 0) | (first.is_negative & second.is_negative), 0, magnitude(total), exponent)
    _widen(first, second)
    return _add_wide(first, second)


@outlined
def _add_wide(first: Money, second: Money) -> Money:
    if first.exponent < second.exponent:
        first, second = second, first
    gap = first.exponent - second.exponent
    up = min(gap, 35 - _digits(first.high, first.low)) if first.high | first.low else gap
    high, low = shifted_up(first.high, first.low, min(up, 35))
    other_high, other_low = second.high, second.low
    if up < gap:
        other_high, other_low, rest = _shifted_down(other_high, other_low, gap - up)
        other_low = _jammed(other_low, rest > 0)
    sign = choose(first.is_negative == second.is_negative, 1, -1)
    high, low, is_below_zero = high + sign * other_high, low + sign * other_low, first.is_negative
    if high < 0 or (high == 0 and low < 0):
        high, low, is_below_zero = -high, -low, not is_below_zero
    carry = int(low >= LIMB) - int(low < 0)
    high, low = high + carry, low - carry * LIMB
    is_below_zero &= high | low != 0 or sign > 0
    return _within_precision(Money(is_below_zero, high, low, first.exponent - up))


def _negated(value: Money) -> Money:
    return Money(not value.is_negative, value.high, value.low, value.exponent)


def _multiply(first: Money, second: Money) -> Money:
    exponent = first.exponent + second.exponent
    is_small = (first.high | second.high == 0) and (
        first.low | second.low < 1 << 29 or float(first.low) * float(second.low) < 0.99e18
    )
    if is_small and below(exponent + _MOST_EXPONENT, 2 * _MOST_EXPONENT):
        return Money(first.is_negative != second.is_negative, 0, first.low * second.low, exponent)
    _widen(first, second)
    return _multiply_wide(first, second)


def _quarters(value: Money) -> tuple[tuple[int, int], ...]:
    low, high = value.low, value.high
    return (0, low % _HALF_LIMB), (1, low // _HALF_LIMB), (2, high % _HALF_LIMB), (3, high // _HALF_LIMB)


@outlined
def _multiply_wide(first: Money, second: Money) -> Money:
    limbs, exponent, carry, is_inexact = allocate(7, "i8"), first.exponent + second.exponent, 0, False
    for at, one in _quarters(first):
        for place, other in _quarters(second):
            limbs[at + place] += one * other
    for at in range(7):
        carry += limbs[at]
        limbs[at], carry = carry % _HALF_LIMB, carry // _HALF_LIMB
    while limbs[4] | limbs[5] | limbs[6]:
        carry = 0
        for at in range(6, -1, -1):
            carry = carry * _HALF_LIMB + limbs[at]
            limbs[at], carry = carry // 10**7, carry % 10**7
        exponent, is_inexact = exponent + 7, is_inexact or carry != 0
    high, low = limbs[3] * _HALF_LIMB + limbs[2], _jammed(limbs[1] * _HALF_LIMB + limbs[0], is_inexact)
    return _within_precision(Money(first.is_negative != second.is_negative, high, low, exponent))


@outlined
def _divide(first: Money, second: Money) -> Money:
    """Long division, as many digits at a time as a word has room for."""
    if not second.high | second.low:
        give_up("a decimal is divided by zero")
    if first.high or second.high or second.low >= 10**17:
        return _divide_wide(first, second)
    divisor, room, ideal = second.low, 18 - count_digits(second.low), first.exponent - second.exponent
    high, low, rest, exponent = 0, first.low // divisor, first.low % divisor, ideal
    while rest and high < power(DIGITS - 18):
        count = min(room, 34 - _digits(high, low))
        high, low = shifted_up(high, low, count)
        rest *= power(count)
        low, rest, exponent = low + rest // divisor, rest % divisor, exponent - count
    for count in (16, 16, 8, 4, 2, 1):
        if not rest and exponent + count <= ideal and low % power(count) == 0:
            high, low, _ = _shifted_down(high, low, count)
            exponent += count
    return _within_precision(Money(first.is_negative != second.is_negative, high, _jammed(low, rest != 0), exponent))


def _divide_wide(first: Money, second: Money) -> Money:
    """A digit at a time, by subtracting."""
    ideal = first.exponent - second.exponent
    up = max(_digits(first.high, first.low) - _digits(second.high, second.low), 0)
    divisor_high, divisor_low = shifted_up(second.high, second.low, up)
    high, low, rest_high, rest_low, exponent = 0, 0, first.high, first.low, ideal + up
    while True:
        while rest_high > divisor_high or (rest_high == divisor_high and rest_low >= divisor_low):
            borrow = int(rest_low < divisor_low)
            rest_high, rest_low = rest_high - divisor_high - borrow, rest_low - divisor_low + borrow * LIMB
            low += 1
        is_inexact = rest_high | rest_low != 0
        if high >= power(DIGITS - 18) or (not is_inexact and exponent <= ideal):
            made = Money(first.is_negative != second.is_negative, high, _jammed(low, is_inexact), exponent)
            return _within_precision(made)
        high, low = shifted_up(high, low, 1)
        rest_high, rest_low = shifted_up(rest_high, rest_low, 1)
        exponent -= 1


def _divide_whole(spelling: str, first: Money, second: Money) -> Money:
    exponent = min(first.exponent, second.exponent)
    one, other = first.exponent - exponent, second.exponent - exponent
    if not (_is_short(first, one) and _is_short(second, other) and second.low):
        give_up("a remainder of decimals has many digits")
    dividend, divisor = first.low * power(one), second.low * power(other)
    if spelling == "%":
        return Money(first.is_negative, 0, dividend % divisor, exponent)
    return Money(first.is_negative != second.is_negative, 0, dividend // divisor, 0)


def _sign_of_difference(first: Money, second: Money) -> int:
    exponent = min(first.exponent, second.exponent)
    one, other = first.exponent - exponent, second.exponent - exponent
    if _is_short(first, one) and _is_short(second, other):
        return _signed(first) * power(one) - _signed(second) * power(other)
    _widen(first, second)
    difference = _add_wide(first, _negated(second))
    return choose(difference.is_negative, -1, 1) * int(difference.high | difference.low != 0)


_SPELLINGS = "+ - * / // % == < <= > >="


@overload(_SPELLINGS, takes_spelling=True)
def _operate(spelling: str, first: Money, other: Money | int | float) -> Any:
    second = money(other)
    if spelling in ("+", "-"):
        return _add(first, second if spelling == "+" else _negated(second))
    if spelling in ("*", "/"):
        return _multiply(first, second) if spelling == "*" else _divide(first, second)
    if spelling in ("//", "%"):
        return _divide_whole(spelling, first, second)
    return operate(spelling, _sign_of_difference(first, second), 0)


@overload(_SPELLINGS, takes_spelling=True)
def _operate_on_number(spelling: str, first: int | float, second: Money) -> Any:
    return _operate(spelling, money(first), second)


@overload("-x +x abs", takes_spelling=True)
def _with_sign(spelling: str, value: Money) -> Money:
    is_below_zero = spelling != "abs" and value.is_negative != (spelling == "-x") and value.high | value.low != 0
    return Money(is_below_zero, value.high, value.low, value.exponent)


def quantized(value: Money, exponent: int, mode: str = _EVEN, most: int = DIGITS) -> Money:
    """With that exponent, and at most `most` digits."""
    count = exponent - value.exponent
    if count > 0 and count < 18 and value.high == 0:
        unit = power(count)
        low, twice = value.low // unit, 2 * (value.low % unit)
        rest = int(twice > 0) + int(twice >= unit) + int(twice > unit)
        return Money(value.is_negative, 0, low + int(_rounds_away(mode, value.is_negative, low, rest)), exponent)
    if count <= 0 and _is_short(value, -count):
        return Money(value.is_negative, 0, value.low * power(-count), exponent)
    if count > -9:
        _widen(value)
    high, low = _quantized_wide(value, count, mode, most)
    return Money(value.is_negative, high, low, exponent)


@outlined
def _quantized_wide(value: Money, count: int, mode: str, most: int) -> Wide:
    if count > 0:
        value = _rounded(value, count, mode)
    if count >= 0 or not value.high | value.low:
        return value.high, value.low
    if _digits(value.high, value.low) - count > most:
        give_up("a decimal has too many digits for its places")
    return shifted_up(value.high, value.low, -count)


@overload(".quantize")
def _quantize(value: Money, /, exp: Money | int, rounding: str = _EVEN) -> Money:
    return quantized(value, money(exp).exponent, rounding)


@overload("round")
def _round(value: Money, places: int, /) -> Money:
    if not below(places + 100, 200):
        give_up("a decimal is rounded to very many places")
    return quantized(value, -places)


@static
def _mode_for(spelling: str) -> str:
    return {"round": _EVEN, "floor": "ROUND_FLOOR", "ceil": "ROUND_CEILING"}.get(spelling, "ROUND_DOWN")


@overload("int trunc round floor ceil", takes_spelling=True)
def _as_integer(spelling: str, value: Money, /) -> int:
    whole = quantized(value, 0, _mode_for(spelling))
    if whole.high:
        give_up("a decimal is a very large integer")
    return _signed(whole)


@overload(".to_integral .to_integral_value")
def _to_integral(value: Money, /, rounding: str = _EVEN) -> Money:
    return value if value.exponent >= 0 else quantized(value, 0, rounding)


@overload("float")
def _as_float(value: Money, /) -> float:
    if value.high:
        return _wide_as_float(value)
    size = as_float(value.low, value.exponent)
    return choose(value.is_negative, -size, size)


@outlined
def _wide_as_float(value: Money) -> float:
    """It lies between its first 18 digits and the next such number. If both are one float, so is it."""
    count = count_digits(value.high)
    digits = _shifted_down(value.high, value.low, count)[1]
    size = as_float(digits, value.exponent + count)
    if size != as_float(digits + 1, value.exponent + count):
        give_up("a number lies halfway between two floats")
    return choose(value.is_negative, -size, size)


@overload(".is_zero .is_nan .is_finite .is_signed", takes_spelling=True)
def _classify(spelling: str, value: Money, /) -> bool:
    if spelling == ".is_zero":
        return value.high | value.low == 0
    return value.is_negative if spelling == ".is_signed" else spelling == ".is_finite"


@overload("!beside")
def _beside(number: object, other: object) -> Any:
    return money(number) if isinstance(other, Money) and isinstance(number, (int, float)) else number


@overload("!dividend")
def _dividend(first: object, second: object) -> Any:
    if not (isinstance(first, int) and isinstance(second, int)):
        return first
    if not second:
        give_up("a number is divided by zero")
    return money(first)


@overload("!float_again")
def _float_again(literal: object, other: object) -> Any:
    is_real = isinstance(other, (float, Span))
    return operate("float", literal) if isinstance(literal, Money) and is_real else literal
