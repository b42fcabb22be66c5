"""The built-ins and methods of numbers that have no typed overloads, and `sys.maxsize`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64
from pinfold.packs.generals import constant, general
from pinfold.packs.values import text
from pinfold.packs.values.containers import truth
from pinfold.packs.values.internals import Internal
from pinfold.packs.values.iterators import index_of
from pinfold.packs.values.types import READY, STR, TUPLE, admit
from pinfold.packs.values.walks import refuse
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64


def operate(spelling: str, execution: Execution, /, *operands: Any) -> Any:
    """An operator or a built-in, on values that may be raw."""
    execution.charge(16)
    return STANDARD.dispatcher(spelling).run(execution, *[admit(each, execution) for each in operands])


def _scalar(value: Any) -> Any:
    """An operand for which CPython's numeric functions run no code of the host's."""
    return value if type(value) in READY or type(value) is int or issubclass(type(value), Internal) else refuse(value)


@general("divmod", "arithmetic", TUPLE, traits=Trait.FRESH)
def _divmod(execution: Execution, dividend: Any, divisor: Any, /) -> tuple[Any, Any]:
    if {type(dividend), type(divisor)} <= {int, float, bool}:
        execution.charge(16)
        quotient, remainder = divmod(dividend, divisor)
        return admit(quotient), remainder
    if type(dividend) is str:
        divmod("", _scalar(divisor))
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
        return round(_scalar(number))
    return operate("round", execution, number, *([] if ndigits is None else [index_of(ndigits)]))


@general("int", gives=W64)
def _int(execution: Execution, value: Any = 0, /, base: Any = None) -> Any:
    if type(value) is str:
        return text.parse_int(execution, value, 10 if base is None else index_of(base))
    return int(_scalar(value)) if base is None else int(_scalar(value), index_of(base))


@general("float", gives=F64)
def _float(execution: Execution, value: Any = 0.0, /) -> float:
    return float(_scalar(value))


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


general(".bit_count", "arithmetic", W64, on=[int, bool])(lambda execution, value, /: value.bit_count())
general(".as_integer_ratio", "arithmetic", TUPLE, on=[int, bool, float])(
    lambda execution, value, /: tuple(map(admit, value.as_integer_ratio()))
)
if sys.version_info >= (3, 12):
    general(".is_integer", gives=BOOL, on=[int, bool])(lambda execution, value, /: True)

constant("sys.maxsize", W64.high)
