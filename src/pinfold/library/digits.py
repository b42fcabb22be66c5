"""Numbers as decimal digits, and back. A float is scaled by a power of ten, with the exact error of that product."""

from __future__ import annotations

from array import array

from pinfold.boundary.shapes import PADDING
from pinfold.library.primitives import (
    below,
    choose,
    give_up,
    instruction,
    is_known,
    operate,
    pure,
    read,
    static,
    table,
    write,
)
from pinfold.library.utf8 import HIGHS, ONES, room_for
from pinfold.library.values import Text

_POWERS = array("Q", [10**exponent for exponent in range(20)]).tobytes()
_FLOAT_POWERS = array("d", [float(10**exponent) for exponent in range(23)]).tobytes()
_ALPHABET = b"0123456789abcdef"
_EXACT = 1 << 53


@static
def _power(exponent: int) -> int:
    return int(10**exponent)


def power(exponent: int) -> int:
    """10 to a power from 0 to 19."""
    return _power(exponent) if is_known(exponent) and 0 <= exponent < 19 else table(_POWERS, "i8")[exponent]


def float_power(exponent: int) -> float:
    """The same from 0 to 22, all of which a float holds exactly."""
    return table(_FLOAT_POWERS, "f8")[exponent]


def _binary_exponent(number: float) -> int:
    return (instruction("to_bits.f64", number) >> 52 & 0x7FF) - 1023


def count_digits(number: int) -> int:
    """Of an unsigned word. 0 has one."""
    guess = (_binary_exponent(instruction("from_unsigned.f64", number | 1)) + 1) * 1233 >> 12
    return guess + int(not below(number | 1, power(guess)))


def _eight_digits(number: int) -> int:
    """The text of a number below 10**8, as a word. Each step halves all the groups of digits at once."""
    fours = number // 10_000 | number % 10_000 << 32
    heads = fours * 10486 >> 20 & 0x7F_0000_007F
    twos = fours - 100 * heads << 16 | heads
    heads = twos * 103 >> 10 & 0xF_000F_000F_000F
    return twos - 10 * heads << 8 | heads | 48 * ONES


@pure
def _in_base(number: int, least: int, base: str) -> Text:
    data, at = room_for(24 if base == "10" else 64), 24 if base == "10" else 64
    end, count = at, max(choose(number == 0, 0, count_digits(number)), least)
    while number or end - at < least:
        if base == "10":
            at -= 8
            write(data, at, _eight_digits(number % 10**8))
            number //= 10**8
        else:
            at -= 1
            data[at] = table(_ALPHABET)[number % int(base)]
            number //= int(base)
    at = end - count if base == "10" else at
    return Text(data[at : end + PADDING], end - at)


def digits_of(number: int, least: int = 1, base: str = "10") -> Text:
    """Those of an unsigned word, with zeros before them up to `least`, which is at most 24."""
    return _in_base(number, least, base)


def magnitude(number: int) -> int:
    return choose(number < 0, -number, number)


def is_negative(number: float) -> bool:
    return instruction("to_bits.f64", number) < 0


def _scaled(number: float, places: int) -> tuple[int, float]:
    """The whole number nearest to `number * 10**places`, with a tie to even, and by how much the product passes it."""
    factor = float_power(places)
    product = number * factor
    if not product < 2.0**62:
        give_up("a float has too many digits")
    error, whole = instruction("fma.f64", number, factor, -product), instruction("round.f64", product)
    rest = product - whole
    if product >= 2.0**52:
        step = instruction("round.f64", error)
        nearest, rest = int(whole) + int(step), error - step
        return nearest + choose(abs(rest) == 0.5 and nearest & 1 != 0, int(2.0 * rest), 0), rest
    step = choose(abs(rest) == 0.5 and rest * error > 0.0, 2.0 * rest, 0.0)
    return int(whole + step), (rest - step) + error


def fixed(number: float, places: int) -> int:
    """The digits of a float that is not negative, rounded to that many places."""
    return _scaled(number, places)[0]


def _decade(number: float) -> int:
    """The number of digits before the point, or less one for each zero after it. It may be one too few."""
    return operate(">>", _binary_exponent(number) * 1233, 12) + 1


def without_zeros(digits: int, places: int) -> tuple[int, int]:
    """The same number with no zero at the end of its fraction."""
    for count in (8, 4, 2, 1):
        if places >= count and digits % power(count) == 0:
            digits, places = digits // power(count), places - count
    return digits, places


def significant(number: float, count: int) -> tuple[int, int]:
    """A positive float to that many digits, and how many of them are after the point."""
    places = count - _decade(number)
    digits = fixed(number, places)
    return (fixed(number, places - 1), places - 1) if digits >= power(count) else (digits, places)


def shortest(number: float) -> tuple[int, int]:
    """The fewest digits that read back as a float from 1e-4 to 1e15, and how many are after the point."""
    digits, places = significant(number, 15)
    if instruction("div.f64", float(digits), float_power(places)) == number:
        return without_zeros(digits, places)
    bits = instruction("to_bits.f64", number)
    half_gap = (instruction("from_bits.f64", bits + 1) - number) * 0.5
    for more in (1, 2):
        digits, rest = _scaled(number, places + more)
        margin = half_gap * float_power(places + more) - abs(rest)
        if abs(margin) < 1e-6 or abs(abs(rest) - 0.5) < 1e-6 or not bits << 12 or digits < power(14 + more):
            give_up("a float lies on an edge between two of its spellings")
        if margin > 0.0:
            return digits, places + more
    give_up("a float lies on an edge between two of its spellings")


def as_float(digits: int, exponent: int) -> float:
    """`digits * 10**exponent`, where a single rounding gives it, or a check shows which neighbour is nearest."""
    if not below(exponent + 22, 45) or digits < 0:
        give_up("a number is too large or too small to be read exactly")
    factor, rough = float_power(abs(exponent)), float(digits)
    if digits <= _EXACT:
        return instruction("div.f64", rough, factor) if exponent < 0 else rough * factor
    if exponent > 0 or digits >= 1 << 62:
        give_up("a number has too many digits to be read exactly")
    guess = instruction("div.f64", rough, factor)
    rest = instruction("div.f64", instruction("fma.f64", -guess, factor, rough) + float(digits - int(rough)), factor)
    if guess + rest * 0.999999 != guess + rest * 1.000001:
        give_up("a number lies halfway between two floats")
    return guess + rest


def scan(text: Text) -> tuple[bool, int, int, int]:
    """A plain numeral of up to 18 digits: whether it is negative, its digits, their exponent, and how it is written.

    That is 1 for a whole number, 2 with a point or an exponent, and 0 for any other text.
    """
    if below(text.size - 1, 8):  # Each step joins all the pairs of groups of digits at once.
        word = (read(text.data, 0) ^ 48 * ONES) << 64 - 8 * text.size
        if not (word | word + 0x76 * ONES) & HIGHS:
            twos = word * 10 + (word >> 8) & 0xFF_00FF_00FF_00FF
            fours = twos * 100 + (twos >> 16) & 0xFFFF_0000_FFFF
            return False, fours * 10_000 + (fours >> 32) & 0xFFFFFFFF, 0, 1
    return _scan_slowly(text)


@pure
def _scan_slowly(text: Text) -> tuple[bool, int, int, int]:
    data, size = text.data, text.size
    has_minus = size > 0 and data[0] == 45
    at = start = int(has_minus or (size > 0 and data[0] == 43))
    digits, point = 0, -1
    while at < size:
        digit = data[at] - 48
        if below(digit, 10) and digits < 10**17:
            digits = digits * 10 + digit
        elif digit == -2 and point < 0:
            point = at
        else:
            break
        at += 1
    exponent = choose(point < 0, 0, point + 1 - at)
    if at - start <= int(point >= 0):
        return False, 0, 0, 0
    if at == size:
        return has_minus, digits, exponent, choose(point < 0, 1, 2)
    is_down = data[at + 1] == 45
    first = at + 1 + int(is_down or data[at + 1] == 43)
    if data[at] | 32 != 101 or not 0 < size - first <= 3:
        return False, 0, 0, 0
    more = 0
    for at in range(first, size):
        if not below(data[at] - 48, 10):
            return False, 0, 0, 0
        more = more * 10 + data[at] - 48
    return has_minus, digits, exponent + choose(is_down, -more, more), 2
