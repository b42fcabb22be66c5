"""IEEE 754 floats of two widths, and the C library's functions. Only conversion to an integer traps."""

from __future__ import annotations

import ctypes
import math
import os
import struct
import sys
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import feature_of
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Inline, Pack, Trait, Type, TypeTrait

NOT_A_NUMBER = Fault(ValueError, "cannot convert float NaN to integer")
OUT_OF_RANGE = Fault(OverflowError, "the float does not fit in the integer type")


def narrow(value: float) -> float:
    """The nearest 32-bit float."""
    return array("f", (value,))[0]


class Float(Type):
    """The type of a binary float of some width."""

    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits

        def holds(value: Any) -> bool:
            return type(value) is float and (bits == 64 or value != value or narrow(value) == value)

        super().__init__(f"f{bits}", TypeTrait.NUMERIC | TypeTrait.IMMUTABLE, holds, zero=0.0)


F32, F64 = FLOATS = Float(32), Float(64)
PACK = Pack("floats", [F32, F64], classes={float: F64})


def _over_zero(a: float, zero: float) -> float:
    return a * math.copysign(math.inf, zero)


def _integral(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: math.copysign(rounding(a), a) if math.isfinite(a) else a


@cache
def _from_c(name: str, arity: int) -> Callable[..., float]:
    """A function of the C library, for what Python's `math` lacks, or computes in its own way."""
    # Python's own `math` has loaded it. On macOS it is part of the system's library, which every process has.
    library = ctypes.CDLL({"linux": "libm.so.6", "win32": "ucrtbase"}.get(sys.platform))
    return ctypes.PYFUNCTYPE(*[ctypes.c_double] * (arity + 1))((name, library))


class FloatCallables:
    """The callables of one width. None has an identity: `x + 0.0` is not `x` at -0.0."""

    def __init__(self, type: Float) -> None:
        self.type = type

        def arithmetic(name: str, arity: int, expression: str, traits: Trait = Trait.NONE, **names: Any) -> Descriptor:
            evaluator = Inline(expression if type is F64 else f"narrow({expression})", narrow=narrow, **names)
            return builtin(
                PACK, f"{name}.{type}", [type] * arity, type, evaluator, f"f{name}", traits=traits, feature="arithmetic"
            )

        def compare(name: str, operator: str, traits: Trait = Trait.NONE) -> Descriptor:
            traits |= Trait.COMPARISON
            id, evaluator = f"{name}.{type}", f"a {operator} b"
            return builtin(PACK, id, [type, type], BOOL, evaluator, f"f{name}", traits=traits, feature="comparison")

        self.add = arithmetic("add", 2, "a + b", Trait.COMMUTATIVE)
        self.sub = arithmetic("sub", 2, "a - b")
        self.mul = arithmetic("mul", 2, "a * b", Trait.COMMUTATIVE)
        self.div = arithmetic("div", 2, "a / b if b else over_zero(a, b)", over_zero=_over_zero)
        self.neg = arithmetic("neg", 1, "-a")
        self.abs = arithmetic("abs", 1, "abs(a)")
        self.eq = compare("eq", "==", Trait.COMMUTATIVE)
        self.ne = compare("ne", "!=", Trait.COMMUTATIVE)
        self.lt = compare("lt", "<")
        self.le = compare("le", "<=")
        self.gt = compare("gt", ">")
        self.ge = compare("ge", ">=")


OF = {type: FloatCallables(type) for type in FLOATS}
F = OF[F64]


def _math(name: str, arity: int, evaluator: Any, row: str) -> Descriptor:
    return builtin(PACK, f"{name}.f64", [F64] * arity, F64, evaluator, row, feature=feature_of(name), spelling=name)


SQRT = _math("sqrt", 1, Inline("sqrt(a) if a >= 0 else nan", sqrt=math.sqrt, nan=math.nan), "sqrt")
FLOOR = _math("floor", 1, _integral(math.floor), "floor")
CEIL = _math("ceil", 1, _integral(math.ceil), "ceil")
TRUNC = _math("trunc", 1, _integral(math.trunc), "ftrunc")
ROUND = _math("round", 1, _integral(round), "roundeven")
COPYSIGN = _math("copysign", 2, math.copysign, "copysign")
FMA = _math("fma", 3, lambda a, b, c: _from_c("fma", 3)(a, b, c), "fma")


def _infinite_power(base: float, exponent: float) -> float:
    if base < 0 and not exponent.is_integer():
        return math.nan
    return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def _logarithm_outside(a: float) -> float:
    return -math.inf if a == 0 else math.nan


# What C gives where Python's `math` raises, if that is not NaN.
_WHERE_PYTHON_RAISES: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("exp", "exp2", "expm1", "cosh"), lambda a: math.inf),
    **dict.fromkeys(("log", "log2", "log10"), _logarithm_outside),
    "log1p": lambda a: _logarithm_outside(a + 1),
    "sinh": lambda a: math.copysign(math.inf, a),
    "atanh": lambda a: math.copysign(math.inf, a) if abs(a) == 1 else math.nan,
    "pow": _infinite_power,
}


def _library_function(name: str, arity: int) -> Descriptor:
    """Declare a function of the C library, which gives NaN or infinity where Python's raises."""
    function = getattr(math, name)
    outside: Callable[..., float] = _WHERE_PYTHON_RAISES.get(name, lambda *operands: math.nan)

    def total(*operands: float) -> float:
        try:
            return function(*operands)  # type: ignore[no-any-return]
        except (ValueError, OverflowError):
            return outside(*operands)

    return _math(name, arity, total, f"libm.{name}")


_UNARY = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2 log10 log1p cbrt erf erfc"
LIBM = {name: _library_function(name, 1) for name in _UNARY.split()}
LIBM |= {name: _library_function(name, 2) for name in ("pow", "atan2", "fmod")}
LIBM["hypot"] = _math("hypot", 2, lambda a, b: _from_c("hypot", 2)(a, b), "libm.hypot")

LIBM_ERRORS = {"exp": 0.011, "log": 0.020, "pow": 0.011}
"""The most that these err by before they round, in units in the last place, as glibc's sources state it."""
POW_ERROR_GROWTH = 1.5 * 2.0**-15
"""What `pow` errs by besides, for each unit in the natural logarithm of its result."""


@cache
def has_tight_libm() -> bool:
    """Whether the C library is a glibc from 2.28 on, for which those bounds are published."""
    if "CS_GNU_LIBC_VERSION" not in getattr(os, "confstr_names", ()):
        return False
    library, _, version = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")
    return library == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)


def _to_integer(low: int, high: int) -> Callable[[float], int]:
    def convert(a: float) -> int:
        if a != a:
            raise NOT_A_NUMBER.trap()
        if not low - 1 < a < high + 1:
            raise OUT_OF_RANGE.trap()
        return W64.wrap(int(a))

    return convert


_DOUBLE, _QUAD = struct.Struct("d"), struct.Struct("q")
FROM_SIGNED = builtin(PACK, "from_signed.f64", [W64], F64, "float(a)", "sitofp")
FROM_UNSIGNED = builtin(PACK, "from_unsigned.f64", [W64], F64, f"float(a & {2**64 - 1})", "uitofp")
TO_SIGNED = builtin(PACK, "to_signed.f64", [F64], W64, _to_integer(W64.low, W64.high), "fptosi", TRAPS)
TO_UNSIGNED = builtin(PACK, "to_unsigned.f64", [F64], W64, _to_integer(0, 2**64 - 1), "fptoui", TRAPS)
WIDEN = builtin(PACK, "widen.f32", [F32], F64, "a", "fpext")
NARROW = builtin(PACK, "narrow.f32", [F64], F32, narrow, "fptrunc")
TO_BITS = builtin(PACK, "to_bits.f64", [F64], W64, lambda a: _QUAD.unpack(_DOUBLE.pack(a))[0], "bitcast")
FROM_BITS = builtin(PACK, "from_bits.f64", [W64], F64, lambda a: _DOUBLE.unpack(_QUAD.pack(a))[0], "bitcast")
