"""Python's operators on an `int` of 64 bits."""

from __future__ import annotations

from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import AND, BOOL, OR
from pinfold.packs.control import guard, unless
from pinfold.packs.declare import spell
from pinfold.packs.floats import F64, FROM_SIGNED, F
from pinfold.packs.numbers.common import PACK, beyond_floats, choose, python, slow_path
from pinfold.packs.words import (
    CHECKED_ADD,
    CHECKED_MUL,
    CHECKED_SUB,
    OVERFLOW,
    W64,
    ZERO_EXTEND,
    W,
    checked,
    overflow,
)
from pinfold.semantics import Constant, Effect, Operand, Term

NEGATIVE_SHIFT = Fault(ValueError, "negative shift count")
NEGATIVE_EXPONENT = Fault(ValueError, "an int to a negative power is not an int; write a float base, as in 10.0 ** k")
_BY_ZERO = Fault(ZeroDivisionError, "division by zero")
_ONE, _TWO = [W64], [W64, W64]

for _spelling, _descriptor in {
    "+": CHECKED_ADD, "-": CHECKED_SUB, "*": CHECKED_MUL, "&": W.and_, "|": W.or_, "^": W.xor, "~x": W.not_,
}.items():  # fmt: skip
    spell(PACK, _spelling, _descriptor)

SAME = python("+x", _ONE, W64, "a", lambda a: a, Effect.PURE)
for _spelling in ("int", "round", "floor", "ceil", "trunc"):
    spell(PACK, _spelling, SAME)
python("-x", _ONE, W64, checked("-a"), lambda a: guard(W.eq(a, W64.low), W.neg(a), OVERFLOW))
python(
    "abs", _ONE, W64, checked("abs(a)"), lambda a: guard(W.eq(a, W64.low), choose(W.slt(a, 0), W.neg(a), a), OVERFLOW)
)
python("bool", _ONE, BOOL, "a != 0", lambda a: W.ne(a, 0), Effect.PURE)


def _power_of_two(n: Operand) -> bool:
    return n.constant is not None and n.constant > 0 and n.constant.bit_count() == 1


def _signs_differ(remainder: Term, divisor: Any) -> Term:
    return AND(W.ne(remainder, 0), W.slt(W.xor(remainder, divisor), 0))


def floor_divide(a: Any, b: Operand) -> Term:
    if _power_of_two(b):
        return W.sshr(a, b.constant.bit_length() - 1)
    quotient = W.sdiv(a, b)
    return W.sub(quotient, ZERO_EXTEND[BOOL](_signs_differ(W.sub(a, W.mul(quotient, b)), b)))


def modulo(a: Any, b: Operand) -> Term:
    if _power_of_two(b):
        return W.and_(a, b.constant - 1)
    remainder = W.srem(a, b)
    return choose(_signs_differ(remainder, b), W.add(remainder, b), remainder)


FLOOR_DIVIDE = python("//", _TWO, W64, checked("a // b"), floor_divide)
MODULO = python("%", _TWO, W64, "a % b", modulo)

_EXACT_QUOTIENT = slow_path("quotient", _TWO, F64, lambda a, b: a / b)


def _divide(a: Operand, b: Operand) -> Term:
    quick = guard(W.eq(b, 0), F.div(FROM_SIGNED(a), FROM_SIGNED(b)), _BY_ZERO)
    return unless(OR(beyond_floats(a), beyond_floats(b)), quick, _EXACT_QUOTIENT, a, b)


DIVIDE = python("/", _TWO, F64, "a / b", _divide)


def _evaluate_power(a: int, b: int) -> Any:
    if b < 0:
        raise NEGATIVE_EXPONENT.trap()
    if b > 63 and abs(a) > 1:
        overflow()
    power = a**b
    return power if W64.holds(power) else overflow()


def _power(a: Operand, b: Operand) -> Any:
    """The expansion of `**`. It squares and multiplies from the top bit, so no step overflows unless the last does."""
    power: Any = Constant(W64, 1)
    if b.constant is not None and 0 <= b.constant < 64:
        if b.constant:
            power = a
        for bit in f"{b.constant:b}"[1:]:
            power = CHECKED_MUL(power, power)
            if bit == "1":
                power = CHECKED_MUL(power, a)
        return power
    large = W.sgt(guard(W.slt(b, 0), b, NEGATIVE_EXPONENT), 63)
    # Only -1, 0 and 1 can take a large exponent, and for them 2 or 3, by its parity, gives the same.
    grows, same_parity = W.ugt(W.add(a, 1), 2), W.or_(W.and_(b, 1), 2)
    exponent = guard(AND(large, grows), choose(large, same_parity, b), OVERFLOW)
    for weight in (32, 16, 8, 4, 2, 1):
        power = CHECKED_MUL(CHECKED_MUL(power, power), choose(W.ne(W.and_(exponent, weight), 0), a, 1))
    return power


python("**", _TWO, W64, _evaluate_power, _power)


def _count(b: Operand) -> Term:
    """A shift count, checked and cut to what a machine takes."""
    count = guard(W.slt(b, 0), b, NEGATIVE_SHIFT)
    return choose(W.sgt(count, 63), 63, count)


def _shift_left(a: Operand, b: Operand) -> Term:
    count = _count(b)
    shifted = W.shl(a, count)
    return guard(OR(W.ne(W.sshr(shifted, count), a), AND(W.sgt(b, 63), W.ne(a, 0))), shifted, OVERFLOW)


python("<<", _TWO, W64, checked("a << (b if b < 64 else 64)"), _shift_left)
python(">>", _TWO, W64, "a >> b", lambda a, b: W.sshr(a, _count(b)))

_ROUND = checked("round(a, b if b > -20 else -20)")
_ROUND_TO_TENS = slow_path("round_int", _TWO, W64, _ROUND)
python("round", _TWO, W64, _ROUND, lambda a, b: unless(W.slt(b, 0), a, _ROUND_TO_TENS, a, b))
