"""Python's operators on an `int` of 64 bits."""

from __future__ import annotations

from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import AND, BOOL, OR
from pinfold.packs.control import guard, unless
from pinfold.packs.declare import TRAPS, builtin, spell
from pinfold.packs.floats import F64, FROM_SIGNED, LIBM, F
from pinfold.packs.numbers.common import PACK, beyond_floats, choose, python, slow_path
from pinfold.packs.numbers.mixed import AS, INT_OR_FLOAT, USUALLY_INT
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
from pinfold.semantics import Constant, Descriptor, Effect, Operand, Term

NEGATIVE_SHIFT = Fault(ValueError, "negative shift count")
ZERO_TO_NEGATIVE = Fault(ZeroDivisionError, "0.0 cannot be raised to a negative power")
BY_ZERO = Fault(ZeroDivisionError, "division by zero")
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
    quick = guard(W.eq(b, 0), F.div(FROM_SIGNED(a), FROM_SIGNED(b)), BY_ZERO)
    return unless(OR(beyond_floats(a), beyond_floats(b)), quick, _EXACT_QUOTIENT, a, b)


DIVIDE = python("/", _TWO, F64, "a / b", _divide)


def _evaluate_power(a: int, b: int) -> Any:
    if b < 0:
        return a**b
    if b > 63 and abs(a) > 1:
        overflow()
    power = a**b
    return power if W64.holds(power) else overflow()


def _whole_power(a: Operand, b: Operand) -> Any:
    """`**` with an exponent from 0. It squares and multiplies from the top bit, so only the last step can overflow."""
    power: Any = Constant(W64, 1)
    if b.constant is not None and 0 <= b.constant < 64:
        if b.constant:
            power = a
        for bit in f"{b.constant:b}"[1:]:
            power = CHECKED_MUL(power, power)
            if bit == "1":
                power = CHECKED_MUL(power, a)
        return power
    large = W.sgt(b, 63)
    # Only -1, 0 and 1 can take a large exponent, and for them 2 or 3, by its parity, gives the same.
    grows, same_parity = W.ugt(W.add(a, 1), 2), W.or_(W.and_(b, 1), 2)
    exponent = guard(AND(large, grows), choose(large, same_parity, b), OVERFLOW)
    for weight in (32, 16, 8, 4, 2, 1):
        power = CHECKED_MUL(CHECKED_MUL(power, power), choose(W.ne(W.and_(exponent, weight), 0), a, 1))
    return power


_SMALL_POWER = checked("a ** b if 0 <= b < 64 else power(a, b)", power=_evaluate_power)
_WHOLE_POWER = builtin(PACK, "py.power.whole", _TWO, W64, _SMALL_POWER, _whole_power, TRAPS)


def _power(a: Operand, b: Operand) -> Term:
    is_float = W.slt(b, 0)
    whole = _WHOLE_POWER(guard(AND(is_float, W.eq(a, 0)), a, ZERO_TO_NEGATIVE), choose(is_float, 0, b))
    return INT_OR_FLOAT(is_float, whole, unless(is_float, FROM_SIGNED(whole), LIBM["pow"], *map(FROM_SIGNED, (a, b))))


POWER = python("**", _TWO, USUALLY_INT, _evaluate_power, _power)
_FRACTION = builtin(PACK, "py.power.fraction", _TWO, F64, _evaluate_power, lambda a, b: AS[F64](POWER(a, b)), TRAPS)


def power_for(exponent: int) -> Descriptor:
    """`POWER` where the exponent is known, and with it the result's type."""
    return _FRACTION if exponent < 0 else _WHOLE_POWER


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
