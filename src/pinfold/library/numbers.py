"""The functions of numbers that the IR has no instructions for."""

from __future__ import annotations

from typing import Any

from pinfold.library.digits import magnitude
from pinfold.library.primitives import below, give_up, instruction, operate, outlined, overload
from pinfold.library.values import Money


def require_divisor(first: object, second: object) -> None:
    if isinstance(first, (int, float)) and isinstance(second, (int, float)) and not second:
        raise ZeroDivisionError("division by zero")


@overload("+ - * / // % ** < <= > >=")
def _none_first(first: None, second: int | float | Money | None) -> Any:
    raise TypeError("an operand is None")


@overload("+ - * / // % ** < <= > >=")
def _none_second(first: int | float | Money, second: None) -> Any:
    raise TypeError("an operand is None")


@overload("divmod")
def _divide_with_remainder(first: int | float | Money, second: int | float | Money, /) -> tuple[Any, Any]:
    return operate("//", first, second), operate("%", first, second)


@overload("gcd")
def _greatest_divisor(first: int, second: int, /) -> int:
    first, second = abs(first), abs(second)
    while second:
        first, second = second, first % second
    return first


@overload("lcm")
def _least_multiple(first: int, second: int, /) -> Any:
    return abs(operate("*", abs(first) // _greatest_divisor(first, second), second)) if first and second else 0


@overload("isqrt")
def _whole_root(number: int, /) -> int:
    if not below(number, 1 << 62):
        give_up("a number is negative or very large")
    root = int(instruction("sqrt.f64", float(number)))
    root -= int(root * root > number)
    return root + int((root + 1) * (root + 1) <= number)


@overload("factorial")
def _factorial(number: int, /) -> int:
    if not below(number, 21):
        give_up("a number is negative or very large")
    product = 1
    for factor in range(2, number + 1):
        product *= factor
    return product


@overload("pow")
@outlined
def _modular_power(base: int, exp: int, mod: int) -> int:
    if exp < 0 or not 0 < mod <= 1 << 32:
        give_up("a modular power has a large modulus or a negative exponent")
    base, result = operate("%", base, mod), 1 % mod
    while exp:
        result = result * base % mod if exp & 1 else result
        base, exp = base * base % mod, exp >> 1
    return result


@overload(".bit_length .bit_count", takes_spelling=True)
def _count_bits(spelling: str, number: int, /) -> int:
    left, count = magnitude(number), 0
    while left:
        left, count = left >> 1 if spelling == ".bit_length" else left & left - 1, count + 1
    return count


@overload(".is_integer")
def _is_integer(number: float, /) -> bool:
    return instruction("trunc.f64", number) - number == 0.0
