"""Machine integers of four widths, wrapping and checked. Python holds a word as a signed `int`."""

from __future__ import annotations

from functools import partial
from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS, builtin, fail
from pinfold.semantics import Descriptor, Inline, Pack, Trait, Type, TypeTrait

PACK = Pack("words")
OVERFLOW = Fault(OverflowError, "the integer does not fit in 64 bits", is_refusal=True)
DIVISION_BY_ZERO = Fault(ZeroDivisionError, "integer division or modulo by zero")
QUOTIENT_OVERFLOW = Fault(OverflowError, "the quotient does not fit in its type")

overflow = partial(fail, OVERFLOW)
_GROUPS = Trait.COMMUTATIVE | Trait.ASSOCIATIVE
_LATTICE = _GROUPS | Trait.IDEMPOTENT
_ORDER = Trait.COMPARISON
_EQUALITY = Trait.COMPARISON | Trait.COMMUTATIVE


class Word(Type):
    """The type of a two's-complement integer of some width."""

    __slots__ = ("bits", "high", "low")

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.low, self.high = low, high = -(1 << bits - 1), (1 << bits - 1) - 1
        traits = TypeTrait.NUMERIC | TypeTrait.DISCRETE | TypeTrait.IMMUTABLE
        super().__init__(f"w{bits}", traits, lambda value: type(value) is int and low <= value <= high, zero=0)

    def wrap(self, value: int) -> int:
        """The word that has the same low bits as the integer."""
        return (value - self.low) % (1 << self.bits) + self.low

    def wrapped(self, expression: str) -> str:
        """`wrap` as an inline expression, which is quick when there is nothing to do."""
        low, mask = self.low, (1 << self.bits) - 1
        return f"t if {low} <= (t := {expression}) <= {self.high} else (t + {-low} & {mask}) - {-low}"


W8, W16, W32, W64 = WORDS = tuple(Word(bits) for bits in (8, 16, 32, 64))
PACK.types += WORDS
PACK.classes[int] = W64


def _quotient(word: Word, a: int, b: int) -> int:
    """Division that rounds towards zero, as a machine's does."""
    if not b:
        raise DIVISION_BY_ZERO.trap()
    quotient = a // b if (a < 0) == (b < 0) else -(-a // b)
    if quotient > word.high:
        raise QUOTIENT_OVERFLOW.trap()
    return quotient


def _remainder(a: int, b: int) -> int:
    """The remainder with the sign of the dividend."""
    if not b:
        raise DIVISION_BY_ZERO.trap()
    return a % abs(b) if a >= 0 else -(-a % abs(b))


class WordCallables:
    """The wrapping callables of one width."""

    def __init__(self, word: Word) -> None:
        self.type = word
        mask, count, wrapped = (1 << word.bits) - 1, f"(b & {word.bits - 1})", word.wrapped

        def declare(name: str, arity: int, result: Type, feature: str, evaluator: Any, **more: Any) -> Descriptor:
            return builtin(PACK, f"{name}.{word}", [word] * arity, result, evaluator, name, feature=feature, **more)

        def arithmetic(name: str, evaluator: Any, **more: Any) -> Descriptor:
            return declare(name, 2, word, "arithmetic", evaluator, **more)

        def bitwise(name: str, evaluator: str, **more: Any) -> Descriptor:
            return declare(name, 2, word, "bitwise", evaluator, **more)

        def compare(name: str, evaluator: str, traits: Trait = _ORDER) -> Descriptor:
            return declare(name, 2, BOOL, "comparison", evaluator, traits=traits)

        def unsigned_division(operator: str) -> Inline:
            expression = wrapped(f"(a & {mask}) {operator} (b & {mask})")
            return Inline(f"({expression}) if b else by_zero()", by_zero=partial(fail, DIVISION_BY_ZERO))

        self.add = arithmetic("add", wrapped("a + b"), traits=_GROUPS, identity=0)
        self.sub = arithmetic("sub", wrapped("a - b"), identity=0)
        self.mul = arithmetic("mul", wrapped("a * b"), traits=_GROUPS, identity=1, absorbing=0)
        quotient = Inline("a // b if a >= 0 < b else quotient(a, b)", quotient=partial(_quotient, word))
        self.sdiv = arithmetic("sdiv", quotient, effects=TRAPS, identity=1)
        remainder = Inline("a % b if a >= 0 < b else remainder(a, b)", remainder=_remainder)
        self.srem = arithmetic("srem", remainder, effects=TRAPS)
        self.udiv = arithmetic("udiv", unsigned_division("//"), effects=TRAPS, identity=1)
        self.urem = arithmetic("urem", unsigned_division("%"), effects=TRAPS)
        self.neg = declare("neg", 1, word, "arithmetic", wrapped("-a"))
        self.not_ = declare("not", 1, word, "bitwise", "~a")
        self.and_ = bitwise("and", "a & b", traits=_LATTICE, identity=-1, absorbing=0)
        self.or_ = bitwise("or", "a | b", traits=_LATTICE, identity=0, absorbing=-1)
        self.xor = bitwise("xor", "a ^ b", traits=_GROUPS, identity=0)
        self.shl = bitwise("shl", wrapped(f"a << {count}"), identity=0)
        self.sshr = bitwise("sshr", f"a >> {count}", identity=0)
        self.ushr = bitwise("ushr", wrapped(f"(a & {mask}) >> {count}"), identity=0)
        self.eq = compare("eq", "a == b", _EQUALITY)
        self.ne = compare("ne", "a != b", _EQUALITY)
        self.slt = compare("slt", "a < b")
        self.sle = compare("sle", "a <= b")
        self.sgt = compare("sgt", "a > b")
        self.sge = compare("sge", "a >= b")
        self.ult = compare("ult", f"a & {mask} < b & {mask}")
        self.ule = compare("ule", f"a & {mask} <= b & {mask}")
        self.ugt = compare("ugt", f"a & {mask} > b & {mask}")
        self.uge = compare("uge", f"a & {mask} >= b & {mask}")


OF = {word: WordCallables(word) for word in WORDS}
W = OF[W64]

# Conversions go to and from the widest word.
ZERO_EXTEND: dict[Type, Descriptor] = {BOOL: builtin(PACK, "zext.bool", [BOOL], W64, "1 if a else 0", "zext")}
SIGN_EXTEND: dict[Type, Descriptor] = {}
TRUNCATE: dict[Type, Descriptor] = {}
for _word in WORDS[:-1]:
    ZERO_EXTEND[_word] = builtin(PACK, f"zext.{_word}", [_word], W64, f"a & {(1 << _word.bits) - 1}", "zext")
    SIGN_EXTEND[_word] = builtin(PACK, f"sext.{_word}", [_word], W64, "a", "sext")
    TRUNCATE[_word] = builtin(PACK, f"trunc.{_word}", [W64], _word, _word.wrapped("a"), "trunc")


SMALL = 2**30 - 1
"""The largest integer of one digit in CPython, which compares those several times faster than others."""


def checked_text(expression: str) -> str:
    """An expression that calls `overflow` unless the integer fits in 64 bits."""
    return f"t if (t := {expression}) <= {SMALL} and t >= {-SMALL} or {W64.low} <= t <= {W64.high} else overflow()"


def checked(expression: str, **names: Any) -> Inline:
    """An evaluator whose integer result must fit in 64 bits."""
    return Inline(checked_text(expression), overflow=overflow, **names)


def _checked(name: str, operator: str, **more: Any) -> Descriptor:
    evaluator = checked(f"a {operator} b")
    return builtin(PACK, f"{name}.w64", [W64, W64], W64, evaluator, name, TRAPS, feature="arithmetic", **more)


# None of these is associative: regrouping changes which sums overflow.
CHECKED_ADD = _checked("checked_add", "+", traits=Trait.COMMUTATIVE, identity=0)
CHECKED_SUB = _checked("checked_sub", "-", identity=0)
CHECKED_MUL = _checked("checked_mul", "*", traits=Trait.COMMUTATIVE, identity=1, absorbing=0)
