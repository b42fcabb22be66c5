"""The table of built-ins: a row for each operator, function and method that code can name.

A row holds all that a front end may know of a name: its dialect feature, its keywords, and the form in which a call is
emitted. What runs is the descriptor that the types of the operands choose among the overloads that packs declare.
A host's function gets a row of its own, so it never inherits the treatment of a built-in of the same name.
The rows here are those that have typed overloads. `generals.py` has the rest, which are declared on first need.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import MappingProxyType
from typing import Any, NamedTuple

REQUIRED: Any = object()
"""As a parameter's default: it has none that a front end can supply."""

TIME_PARTS = ("year", "month", "day", "hour", "minute", "second", "microsecond")
UNCHANGED = -(2**63)
"""The default of each part that `replace` takes."""


class Form(enum.Enum):
    """How a call is emitted. Every form but the first is more than a choice of overload."""

    OVERLOADED = enum.auto()
    INPUT = enum.auto()
    """Reads the input that its literal argument names."""
    CHOICE = enum.auto()
    FIRST_PRESENT = enum.auto()
    """Gives the first operand that is not None, and computes none after it."""
    TRUTH = enum.auto()
    CLAMP = enum.auto()
    EXTREME = enum.auto()
    """Keeps the operand that wins the comparison `detail`. With one operand it is a reduction."""
    FOLD = enum.auto()
    """Takes any number of operands, in pairs, starting from `detail`."""
    DEFAULTED = enum.auto()
    """Has one overload, so the defaults of the parameters that were left out are passed."""
    ROUNDING = enum.auto()
    """Its last operand may be None, which is as if it were absent."""
    REDUCTION = enum.auto()
    """Under nulls="propagate", a None among the items gives None."""
    SEARCH = enum.auto()
    """Stops at the first item whose truth is `detail`."""
    AFFIX_TEST = enum.auto()
    """Takes a tuple of strings as it takes each of them."""
    LOOKUP = enum.auto()
    VIEW = enum.auto()
    """Gives a list, which to an operator is a set if `detail` is true, and is refused otherwise."""
    CONSTANT = enum.auto()
    """Is no function, but the value `detail`."""
    ALIAS = enum.auto()
    """Is the operator whose spelling is `detail`, as a function."""
    RANGE = enum.auto()
    """A loop over it needs only a counter."""


class Trait(enum.Flag):
    """How a built-in treats its operands, beyond what its overloads say."""

    NONE = 0
    WIDENS = enum.auto()
    """An `int` that meets a `float` is converted."""
    TOTAL = enum.auto()
    """Its overload on objects is right for every value, so nothing is chosen while running."""
    FLOATS_DECIMALS = enum.auto()
    """It takes a `Decimal` as a `float`, as the functions of `math` do."""
    NEEDS_VALUES = enum.auto()
    """It takes objects, but None is a null to it and not a value."""
    PROPAGATES = enum.auto()
    """It takes None as a value, except under nulls="propagate"."""
    REFUSES_BOOL = enum.auto()
    CHANGES = enum.auto()
    """It mutates its first operand."""
    FRESH = enum.auto()
    """Its result is no container that existed before."""
    DRAINS = enum.auto()
    """It reads all of the iterable that it is given first, so a generator there may as well be a list."""
    TAKES_NONE = enum.auto()
    """None as its first operand is a value, even under nulls="propagate"."""
    REFLECTS = enum.auto()
    """It is given the built-ins that the code may reach, before its own operands."""
    PROGRAMS_ONLY = enum.auto()


class Yields(enum.Enum):
    """What inference may conclude of a result, beyond the type that the overload gives."""

    NOTHING = enum.auto()
    LIKE_OPERANDS = enum.auto()
    """Their items, their zone, and the most decimal places that one of them has."""
    PRODUCT = enum.auto()
    POWER = enum.auto()
    WHOLE = enum.auto()
    ROUNDED = enum.auto()
    """As many decimal places as its second operand says."""
    QUANTIZED = enum.auto()
    PARSED = enum.auto()
    NAIVE_TIME = enum.auto()
    ITEM = enum.auto()
    SLICE = enum.auto()
    SORTED = enum.auto()
    SUM_OF_ITEMS = enum.auto()
    PRODUCT_OF_ITEMS = enum.auto()
    TEXTS = enum.auto()
    KEYS = enum.auto()
    VALUES = enum.auto()
    PAIRS = enum.auto()
    SAME_ITEMS = enum.auto()
    NUMBERED = enum.auto()
    ZIPPED = enum.auto()
    INTEGERS = enum.auto()


class Builtin(NamedTuple):
    """One row of the table. `spelling` is an operator, a function's name, or a method's name after a dot."""

    spelling: str
    feature: str
    form: Form = Form.OVERLOADED
    parameters: Mapping[str, Any] = MappingProxyType({})
    """Those that take keywords, with their defaults. A digit names one that is only positional."""
    arities: tuple[int, ...] = ()
    """The numbers of operands that it takes, where its overloads do not say."""
    detail: Any = None
    traits: Trait = Trait.NONE
    alias: str | None = None
    """The function whose ban covers this operator."""
    needs: tuple[str, str] | None = None
    """A module that it imports, and the extra of pinfold that installs it."""
    refusal: str | None = None
    """Why no code may use it, with what to write instead."""

    yields: Yields = Yields.NOTHING
    stand_ins: Mapping[int, Any] | None = None
    """With these, literal operands are tried while compiling. They stand for others that need not be literals."""
    takes_functions: tuple[int | str, ...] = ()
    """The positions and keywords of the operands that are functions or classes."""
    subject: int = 0
    """For a general, the position of the operand that it works on. Under nulls="propagate", None there gives None."""
    cls: type | None = None
    """The class that it stands for, as in `isinstance`."""
    fold: Any = None
    """CPython's own function, if that gives the same when it is first applied to a leading part of the numbers."""

    @property
    def name(self) -> str | None:
        """What `forbid` calls it. Most operators have no name."""
        bare = self.spelling.lstrip(".")
        return self.alias or (bare if bare.replace(".", "_").isidentifier() and bare != "in" else None)


def _each(spellings: str, feature: str, **fields: Any) -> list[Builtin]:
    return [Builtin(spelling, feature, **fields) for spelling in spellings.split()]


_FIRST = {"0": REQUIRED}
_DAY = dict.fromkeys(TIME_PARTS[:3], REQUIRED)
_DURATION = ("days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks")
_MATH, _LIKE = Trait.FLOATS_DECIMALS, Yields.LIKE_OPERANDS
_DRAINS, _KEYED = Trait.DRAINS, ("key",)
_EXTREME: dict[str, Any] = {"traits": _DRAINS, "takes_functions": _KEYED}

_ROWS = [
    *_each("+ -", "arithmetic", traits=Trait.WIDENS, yields=_LIKE),
    Builtin("*", "arithmetic", traits=Trait.WIDENS, yields=Yields.PRODUCT),
    Builtin("/", "arithmetic", traits=Trait.WIDENS),
    Builtin("//", "arithmetic", yields=Yields.WHOLE),
    *_each("% -x +x", "arithmetic", yields=_LIKE),
    Builtin("**", "arithmetic", alias="pow", yields=Yields.POWER),
    *_each("<< >> & | ^", "bitwise", yields=_LIKE),
    Builtin("~x", "bitwise", traits=Trait.REFUSES_BOOL),
    *_each("== !=", "comparison", traits=Trait.TOTAL),
    *_each("< <= > >= in", "comparison"),
    Builtin("[]", "collections", yields=Yields.ITEM),
    Builtin("[:]", "collections", yields=Yields.SLICE),
    Builtin("col", "", Form.INPUT),
    Builtin("where", "conditionals", Form.CHOICE, arities=(3,)),
    Builtin("coalesce", "conditionals", Form.FIRST_PRESENT),
    # Numbers
    Builtin("abs", "arithmetic", yields=_LIKE),
    *_each(".is_integer .bit_length", "arithmetic"),
    Builtin("int", "arithmetic", cls=int),
    Builtin("float", "arithmetic", cls=float),
    Builtin("bool", "arithmetic", Form.TRUTH, arities=(1,), traits=Trait.TOTAL, cls=bool),
    Builtin("round", "arithmetic", Form.ROUNDING, {"number": REQUIRED, "ndigits": REQUIRED}, yields=Yields.ROUNDED),
    Builtin("min", "arithmetic", Form.EXTREME, _FIRST | {"default": REQUIRED}, detail="<", fold=min, **_EXTREME),
    Builtin("max", "arithmetic", Form.EXTREME, _FIRST | {"default": REQUIRED}, detail=">", fold=max, **_EXTREME),
    Builtin("clamp", "arithmetic", Form.CLAMP, arities=(3,)),
    Builtin("pow", "arithmetic", Form.ALIAS, arities=(2,), detail="**"),
    Builtin("math.pow", "arithmetic", traits=_MATH, alias="pow"),
    *_each("floor ceil trunc fabs copysign fmod remainder modf frexp ldexp nextafter ulp", "math", traits=_MATH),
    *_each("sqrt cbrt exp exp2 expm1 log log2 log10 log1p hypot dist", "math", traits=_MATH),
    *_each("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh degrees radians", "math", traits=_MATH),
    *_each("erf erfc gamma lgamma isqrt factorial comb isnan isinf isfinite", "math", traits=_MATH),
    Builtin("perm", "math", Form.ROUNDING, traits=_MATH),
    Builtin("gcd", "math", Form.FOLD, detail=0),
    Builtin("lcm", "math", Form.FOLD, detail=1),
    Builtin(
        "isclose",
        "math",
        Form.DEFAULTED,
        {"a": REQUIRED, "b": REQUIRED, "rel_tol": 1e-9, "abs_tol": 0.0},
        arities=(2, 3, 4),
        traits=_MATH,
    ),
    Builtin("fsum", "math", Form.REDUCTION, traits=_DRAINS),
    Builtin("prod", "math", Form.REDUCTION, _FIRST | {"start": 1}, traits=_DRAINS, yields=Yields.PRODUCT_OF_ITEMS),
    # Containers
    Builtin("len", "collections"),
    Builtin(
        "sum",
        "collections",
        Form.REDUCTION,
        _FIRST | {"start": 0},
        traits=_DRAINS,
        yields=Yields.SUM_OF_ITEMS,
        fold=sum,
    ),
    Builtin(
        "sorted",
        "collections",
        Form.REDUCTION,
        _FIRST | {"reverse": False},
        traits=_DRAINS | Trait.FRESH,
        yields=Yields.SORTED,
        takes_functions=_KEYED,
    ),
    Builtin("any", "collections", Form.SEARCH, detail=True),
    Builtin("all", "collections", Form.SEARCH, detail=False),
    Builtin(".get", "collections", Form.LOOKUP),
    Builtin(".keys", "collections", Form.VIEW, detail=True, yields=Yields.KEYS),
    Builtin(".items", "collections", Form.VIEW, detail=True, yields=Yields.PAIRS),
    Builtin(".values", "collections", Form.VIEW, detail=False, yields=Yields.VALUES),
    # Text
    Builtin("str", "strings", traits=Trait.TOTAL | Trait.PROPAGATES, cls=str),
    Builtin("matches", "strings", needs=("re2", "regex"), stand_ins={0: ""}),
    *_each(".upper .lower .casefold .title .capitalize .swapcase", "strings"),
    *_each(".isalnum .isalpha .isascii .isdecimal .isdigit .islower .isnumeric .isspace .istitle .isupper", "strings"),
    *_each(".startswith .endswith", "strings", form=Form.AFFIX_TEST),
    *_each(".find .rfind .index .rindex .count", "strings"),
    *_each(".strip .lstrip .rstrip .removeprefix .removesuffix .ljust .rjust .center .zfill", "strings"),
    *_each(
        ".split .rsplit",
        "strings",
        parameters=_FIRST | {"sep": None, "maxsplit": -1},
        traits=Trait.FRESH,
        yields=Yields.TEXTS,
    ),
    *_each(".splitlines .partition .rpartition", "strings", traits=Trait.FRESH, yields=Yields.TEXTS),
    Builtin(".join", "strings", traits=_DRAINS),
    Builtin(".replace", "strings", parameters=_FIRST | dict.fromkeys(TIME_PARTS, UNCHANGED), yields=_LIKE),
    # Decimals
    Builtin("Decimal", "decimals", yields=Yields.PARSED, cls=Decimal),
    Builtin(".normalize", "decimals", yields=_LIKE),
    *_each(".sqrt .ln .log10 .exp .is_nan .is_finite .is_zero", "decimals"),
    Builtin(
        ".quantize", "decimals", parameters=_FIRST | {"exp": REQUIRED, "rounding": REQUIRED}, yields=Yields.QUANTIZED
    ),
    # Dates
    Builtin("date", "dates", parameters=_DAY, stand_ins={}, cls=date),
    Builtin(
        "datetime",
        "dates",
        parameters=_DAY | dict.fromkeys(TIME_PARTS[3:], 0),
        yields=Yields.NAIVE_TIME,
        stand_ins={},
        cls=datetime,
    ),
    Builtin("timedelta", "dates", parameters=dict.fromkeys(_DURATION, 0), traits=Trait.NEEDS_VALUES, cls=timedelta),
    *_each("date.fromisoformat datetime.fromisoformat", "dates", stand_ins={}),
    *_each(".weekday .isoweekday .toordinal .isoformat .strftime .date .total_seconds", "dates"),
]

_ROWS += [row._replace(spelling=f"math.{row.spelling}", alias=row.spelling) for row in _ROWS if row.feature == "math"]
_ROWS += [
    Builtin(f"math.{name}", "", Form.CONSTANT, detail=getattr(math, name)) for name in ("pi", "e", "tau", "inf", "nan")
]

IN_PLACE = {f"{operator}=": operator for operator in "+-*|&^"}
"""The augmented assignments that may change their first operand, and what each otherwise means."""

BUILTINS: Mapping[str, Builtin] = MappingProxyType({row.spelling: row for row in _ROWS})


def feature_of(spelling: str) -> str:
    """The feature of an operator or a numeric function, in any language. One that formulas lack, as `fma`, is math."""
    return BUILTINS[spelling].feature if spelling in BUILTINS else "math"
