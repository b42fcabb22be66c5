"""The built-ins and methods of numbers that have no typed overloads, the rest of `math`, and the module `sys`."""

from __future__ import annotations

import decimal
import math
import sys
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import partial, reduce
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution, Provider
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.optionals import NONE
from pinfold.packs.values import text
from pinfold.packs.values.containers import truth
from pinfold.packs.values.decimals import CONTEXT
from pinfold.packs.values.instants import is_zone
from pinfold.packs.values.internals import Internal
from pinfold.packs.values.iterators import extend, index_of
from pinfold.packs.values.types import READY, STR, TUPLE, admit
from pinfold.packs.values.walks import LONG_DECIMALS, classes_in, cleaned, refuse
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64


def operate(spelling: str, execution: Execution, /, *operands: Any) -> Any:
    """An operator or a built-in, on values that may be raw."""
    execution.charge(16)
    return STANDARD.dispatcher(spelling).run(execution, *[admit(each, execution) for each in operands])


def scalar(value: Any) -> Any:
    """An operand for which CPython's functions of numbers and times run no code of the host's."""
    is_listed = type(value) in READY or type(value) is int or issubclass(type(value), Internal) or is_zone(value)
    return value if is_listed else refuse(value)


@general("divmod", "arithmetic", TUPLE, traits=Trait.FRESH)
def _divmod(execution: Execution, dividend: Any, divisor: Any, /) -> tuple[Any, Any]:
    if {type(dividend), type(divisor)} <= {int, float, bool, timedelta}:
        execution.charge(16)
        quotient, remainder = divmod(dividend, divisor)
        return admit(quotient), remainder
    if type(dividend) is str:
        divmod("", scalar(divisor))
    return operate("//", execution, dividend, divisor), operate("%", execution, dividend, divisor)


@general("pow")
def _pow(execution: Execution, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return operate("**", execution, base, exp)
    execution.afford(20_000)
    return pow(index_of(base), index_of(exp), index_of(mod))


@general("round")
def _round(execution: Execution, number: Any, ndigits: Any = None) -> Any:
    if type(number) not in (int, bool, float) and not STANDARD.choose("round", (STANDARD.type_of(type(number)),)):
        return round(scalar(number))
    return operate("round", execution, number, *([] if ndigits is None else [index_of(ndigits)]))


@general("int", gives=W64)
def _int(execution: Execution, value: Any = 0, /, base: Any = None) -> Any:
    if type(value) is str:
        return text.parse_int(execution, value, 10 if base is None else index_of(base))
    if issubclass(type(value), Internal):
        refuse(value)
    return int(scalar(value)) if base is None else int(scalar(value), index_of(base))


@general("float", gives=F64)
def _float(execution: Execution, value: Any = 0.0, /) -> float:
    return float(scalar(value))


@general("bool", gives=BOOL)
def _bool(execution: Execution, value: Any = False, /) -> bool:
    return truth(execution, value)


def _of_integer(function: Callable[[int], Any], execution: Execution, value: Any, /) -> Any:
    execution.charge(20)
    return function(index_of(value))


for _function in (bin, oct, hex, chr):
    general(_function.__name__, "strings", STR)(partial(_of_integer, _function))


def _folded(function: Callable[..., int], execution: Execution, /, *integers: Any) -> Any:
    execution.charge(len(integers) * 20)
    return reduce(lambda total, each: admit(function(total, index_of(each))), integers, function())


general("gcd", gives=W64)(partial(_folded, math.gcd))
general("lcm", gives=W64)(partial(_folded, math.lcm))


@general("isclose", gives=BOOL)
def _isclose(execution: Execution, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    first, second, relative, absolute = (
        operate("math.fabs", execution, each) and each for each in (a, b, rel_tol, abs_tol)
    )
    return math.isclose(first, second, rel_tol=relative, abs_tol=absolute)


@general("perm", gives=W64)
def _permutations(execution: Execution, n: Any, k: Any = None, /) -> Any:
    return operate("math.perm", execution, index_of(scalar(n)), *([] if k is None else [index_of(scalar(k))]))


def _on_reals(function: Callable[..., float], execution: Execution, /, *numbers: Any) -> float:
    """A function of any number of floats. A `Decimal` becomes one by way of its text."""
    execution.afford(len(numbers) * 200, len(numbers) * 16)
    execution.afford(sum(each.__sizeof__() for each in map(scalar, numbers) if type(each) is Decimal) * 40)
    return function(*numbers)


general("hypot", gives=F64)(partial(_on_reals, math.hypot))

if sys.version_info >= (3, 12):

    @general("nextafter", gives=F64)
    def _next_after(execution: Execution, x: Any, y: Any, /, *, steps: Any = None) -> float:
        return _on_reals(partial(math.nextafter, steps=scalar(steps)), execution, x, y)

    @general("sumprod", "math")
    def _sum_of_products(execution: Execution, first: Any, second: Any, /) -> Any:
        sides = [extend(execution, [], each) for each in (first, second)]
        sides, weight = cleaned(execution, sides)
        if not classes_in(sides[0]) | classes_in(sides[1]) <= {bool, int, float, Decimal}:
            raise uncatchable(TypeError("sumprod() takes numbers"))
        execution.afford(weight * (100 if execution.provide(LONG_DECIMALS) else 2))
        with decimal.localcontext(CONTEXT):
            return admit(math.sumprod(*sides))

    synonym("math.sumprod", "sumprod")

if sys.version_info >= (3, 13):
    general("fma", "math", F64)(partial(_on_reals, math.fma))
    synonym("math.fma", "fma")

general(".bit_count", "arithmetic", W64, on=[int, bool])(lambda execution, value, /: value.bit_count())
general(".as_integer_ratio", "arithmetic", TUPLE, on=[int, bool, float])(
    lambda execution, value, /: tuple(map(admit, value.as_integer_ratio()))
)

constant("sys.maxsize", W64.high)
constant("sys.maxunicode", sys.maxunicode)
for _name in ("epsilon", "max", "min"):
    constant(f"sys.float_info.{_name}", getattr(sys.float_info, _name))

_RECURSION_LIMIT = Provider("recursion limit", lambda execution: [1000])
"""What the code has asked for. It is only read back: the host's limit on the stack is what ends a recursion."""


@general("sys.setrecursionlimit", "statements", NONE)
def _set_recursion_limit(execution: Execution, limit: Any, /) -> None:
    execution.charge(20)
    if index_of(limit) < 1:
        raise ValueError("recursion limit must be greater or equal than 1")
    execution.provide(_RECURSION_LIMIT)[0] = int(limit)


general("sys.getrecursionlimit", "statements", W64)(lambda execution, /: execution.provide(_RECURSION_LIMIT)[0])
