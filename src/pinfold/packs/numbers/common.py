"""What the expansions of Python's numbers share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import AND, OR
from pinfold.packs.builtins import BUILTINS
from pinfold.packs.control import SELECT, UNLESS, guard
from pinfold.packs.declare import CALLBACK, TRAPS, builtin
from pinfold.packs.floats import F64, F
from pinfold.packs.words import W64, W
from pinfold.semantics import Constant, Descriptor, Effect, Pack, Term, Type

PACK = Pack("numbers")
DOMAIN = Fault(ValueError, "math domain error")
RANGE = Fault(OverflowError, "math range error")


def python(
    spelling: str, parameters: Sequence[Type], result: Type, evaluator: Any, native: object, effects: Effect = TRAPS
) -> Descriptor:
    """Declare an overload of one of Python's numeric operators or functions."""
    id = ".".join(["py", spelling.removeprefix("math."), *map(str, parameters)])
    row = BUILTINS[spelling]
    named = {"feature": row.feature, "spelling": row.name}
    return builtin(PACK, id, parameters, result, evaluator, native, effects, spelling, **named)


def slow_path(name: str, parameters: Sequence[Type], result: Type, evaluator: Any) -> Descriptor:
    """Declare a callable for which machine code calls Python, in the rare cases that it cannot do exactly."""
    return builtin(PACK, f"py.slow.{name}", parameters, result, evaluator, CALLBACK, TRAPS, feature="math")


def choose(condition: Any, then: Any, otherwise: Any) -> Term:
    """A `select`, where either side may be a plain number."""
    constants = {int: W64, float: F64}
    return SELECT(
        condition, *(Constant(constants[type(x)], x) if type(x) in constants else x for x in (then, otherwise))
    )


def every(*conditions: Any) -> Any:
    return reduce(AND, conditions)


def some(*conditions: Any) -> Any:
    return reduce(OR, conditions)


def is_nan(x: Any) -> Term:
    return F.ne(x, x)


def is_number(x: Any) -> Term:
    return F.eq(x, x)


def is_infinite(x: Any) -> Term:
    return F.eq(F.abs(x), math.inf)


def is_finite(x: Any) -> Term:
    return F.lt(F.abs(x), math.inf)


def checker(outcome: Term) -> Callable[[Any, Any, Fault], Term]:
    """The `guard` for checks on an outcome. A quick path never fails, so an outcome is checked only off it."""
    if outcome.callee is not UNLESS:
        return guard
    return lambda bad, value, fault: guard(AND(outcome.arguments[0], bad), value, fault)


def beyond_floats(n: Any) -> Term:
    """Whether a float may not hold this integer exactly."""
    return W.ugt(W.add(n, 2**53), 2**54)  # One unsigned test for both ends of -2**53 <= n <= 2**53.
