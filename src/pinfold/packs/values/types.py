"""The managed types, and the gate through which the host's data comes in."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import EXECUTION, Budget, Execution
from pinfold.options import Limits
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.values.arrays import Array, is_array, wrapped
from pinfold.packs.values.copies import COPIED, copied, to_list
from pinfold.packs.values.durations import Duration, duration
from pinfold.packs.values.instants import EPOCH, Instant, from_timestamp, plain
from pinfold.packs.values.internals import DEQUES, TABLES, VIEWS, Failure, Function, Internal, Lazy, Listed
from pinfold.packs.words import OVERFLOW, SMALL, W64
from pinfold.semantics import Descriptor, Effect, Inline, Pack, Refusal, Site, Type, TypeTrait

MICROSECOND = timedelta(microseconds=1)
_MANAGED = TypeTrait.MANAGED | TypeTrait.IMMUTABLE


def _exactly(cls: type, also: Callable[[Any], bool] = lambda value: True) -> Callable[[Any], bool]:
    return lambda value: type(value) is cls and also(value)


STR = Type("str", _MANAGED, _exactly(str), zero="")
DECIMAL = Type("Decimal", _MANAGED, _exactly(Decimal), zero=Decimal(0))
# Machine code holds a date in days, and a time or a duration in microseconds, from the start of 1970.
DATE = Type("date", _MANAGED, _exactly(date), EPOCH.date(), W64, lambda day: (day - EPOCH.date()).days)
DATETIME = Type(
    "datetime", _MANAGED, _exactly(datetime, lambda time: time.tzinfo is None), EPOCH, W64,
    lambda time: (time - EPOCH) // MICROSECOND,
)  # fmt: skip
TIMEDELTA = Type(
    "timedelta", _MANAGED, _exactly(timedelta, lambda span: abs(span.days) < 10**7), timedelta(), W64,
    lambda span: span // MICROSECOND,
)  # fmt: skip
TIME_RANGES = {
    DATE: (DATE.encode(date.min), DATE.encode(date.max)),
    DATETIME: (DATETIME.encode(datetime.min), DATETIME.encode(datetime.max)),
    TIMEDELTA: (-(2**61), 2**61),
}
_MUTABLE = TypeTrait.MANAGED | TypeTrait.MUTABLE
LIST, DICT = Type("list", _MUTABLE), Type("dict", _MUTABLE)
TUPLE, SET = Type("tuple", _MUTABLE, _exactly(tuple)), Type("set", _MUTABLE, _exactly(frozenset))

DATES = frozenset({date, datetime, Instant})
REALS = frozenset({bool, int, float})
EVERYDAY = REALS | {type(None), str, list, tuple, dict, set}
ATOMS = frozenset({type(None), bool, int, float, str, Decimal, time, timedelta, Duration, *DATES})
OBJECT = Type("object", _MUTABLE | TypeTrait.NULLABLE, lambda value: type(value) in ATOMS)
"""Any of the others, or a number, or None: which, only the value says."""

PACK = Pack(
    "values",
    [OBJECT, STR, DECIMAL, DATE, DATETIME, TIMEDELTA, LIST, TUPLE, DICT, SET],
    classes={
        str: STR, Decimal: DECIMAL, date: DATE, datetime: DATETIME, Instant: DATETIME, timedelta: TIMEDELTA,
        Duration: TIMEDELTA, list: LIST, tuple: TUPLE, dict: DICT, set: SET, frozenset: SET,
    },
)  # fmt: skip

SHORT = 128
"""A string of fewer characters is little work."""


class Done:
    """The marker that an iterator gives at its end."""


CONTAINERS = frozenset({list, tuple, set, frozenset, *DEQUES, *TABLES, *VIEWS})
READY = frozenset({*ATOMS, *CONTAINERS, range, Done, Function, Listed, Lazy, Failure}) - {int}
"""The classes whose instances `admit` leaves as they are."""


_NO_LIMITS = Budget(Limits(seconds=None, memory=None))


def admit(value: Any, execution: Execution | None = None) -> Any:
    """The value as one of the listed classes, if it stands for one. Any other object stays as it is.

    `execution` pays for any copy, and knows the classes that the host has declared.
    """
    cls = type(value)
    if cls in READY:
        return value
    if execution and execution.declared and (declared := execution.declared[cls]):
        return declared.admit(value, execution)
    if issubclass(cls, Internal):
        return value
    if cls is not int and needs_copy(value):
        execution = execution or Execution(_NO_LIMITS)
        array = wrapped(value, execution) if is_array(value) else None
        value = copied(value, execution) if array is None else array
    elif cls is not int:
        value = as_scalar(value)
    if type(value) is int and not W64.low <= value <= W64.high:
        raise uncatchable(OverflowError(OVERFLOW.message))
    return value


def wrong_type(value: Any, message: str) -> TypeError:
    """The error for an operand of the wrong class. CPython might take an object of the host's, so that is a refusal."""
    return TypeError(message) if type(value) in READY or type(value) is int else uncatchable(TypeError(message))


def admit_as_list(value: Any, execution: Execution | None = None) -> Any:
    """The same where a list is wanted, which an array then becomes."""
    if type(value) not in READY and (type(value) is Array or is_array(value)):
        return copied(value, execution or Execution(_NO_LIMITS))
    return admit(value, execution)


def is_mapping(value: Any) -> bool:
    return type(value) is dict or issubclass(type(value), Mapping)


def as_table(value: Any, execution: Execution) -> Any:
    """The admitted value, with a mapping as one of `TABLES`, for an operation that reads all of it."""
    if type(value) in READY:
        return value
    value = admit(value, execution)
    cls = type(value)
    return value if cls is int or cls in READY or not is_mapping(value) else copied(value, execution)


def whole(value: Any, execution: Execution) -> Any:
    """The same, with any mapping as exactly a `dict`."""
    value = as_table(value, execution)
    return copied(value, execution) if type(value) is not dict and type(value) in TABLES else value


def needs_copy(value: Any) -> bool:
    """Whether it stands for a listed value that may take longer to make the larger it is."""
    numpy, cls = sys.modules.get("numpy"), type(value)  # `isinstance` would read the object's `__class__`.
    if numpy and issubclass(cls, (numpy.generic, numpy.ndarray)):
        return bool(value.ndim or value.dtype.kind not in "biufcmM")
    return cls not in READY and (issubclass(cls, COPIED) or is_array(value))


def as_scalar(value: Any) -> Any:
    """The None, number or time that it stands for, in constant time. Any other value stays as it is."""
    numpy, pandas, cls = sys.modules.get("numpy"), sys.modules.get("pandas"), type(value)
    if cls in READY or cls is int or needs_copy(value):
        return value
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if numpy and issubclass(cls, numpy.generic | numpy.ndarray):
        if value is numpy.ma.masked:
            return None
        return float(value) if issubclass(cls, numpy.floating) else to_list(numpy, value)
    if issubclass(cls, numbers.Integral):
        return int(value)
    if issubclass(cls, datetime):
        return from_timestamp(value) if pandas and issubclass(cls, pandas.Timestamp) else plain(value)
    if issubclass(cls, date):
        return date(value.year, value.month, value.day)
    if issubclass(cls, timedelta):
        return duration(value, value.nanoseconds if pandas and issubclass(cls, pandas.Timedelta) else 0)
    return float(value) if issubclass(cls, float) else value


def value_callable(
    spelling: str,
    parameters: Sequence[Type],
    result: Type,
    evaluator: Any,
    native: object = None,
    charged: bool = False,
    effects: Effect = TRAPS,
    **more: Any,
) -> Descriptor:
    """Declare an overload of a formula's operator, function, `.method` or `@attribute`.

    The evaluator of a `charged` one takes the call's execution first.
    """
    id = ".".join(["py", spelling.replace(" ", "_"), *map(str, parameters)])
    providers = (EXECUTION,) if charged else ()
    return builtin(PACK, id, parameters, result, evaluator, native, effects, spelling, providers=providers, **more)


STATEFUL = Effect.WRITES_STATE | Effect.MUTATES | TRAPS
ALLOCATING: dict[str, Any] = {"allowed": {"allocates": int}}
PAYING: dict[str, Any] = {"providers": (EXECUTION,)}


def plumbing(
    id: str, parameters: list[Type] | None, result: Type | None, evaluator: Any, effects: Effect, **more: Any
) -> Descriptor:
    """Declare a callable that the front end emits for syntax, and that no name leads to."""
    return builtin(PACK, f"py.{id}", parameters, result, evaluator, None, effects, **more)


def gives(site: Site) -> Type:
    """The hook of a callable whose attribute `gives` is the type of its result."""
    return site.attributes["gives"]  # type: ignore[no-any-return]


def objects_to(result: Type | None) -> Callable[[Site], Type | None]:
    """The hook of a callable that takes any number of objects."""

    def check(site: Site) -> Type | None:
        if any(type is not OBJECT for type in site.arguments):
            raise Refusal("type.mismatch", "every argument must be an object")
        return result

    return check


def is_ready(expression: str) -> str:
    """For an inline evaluator: a test that the value, left in `t`, needs nothing from `admit`."""
    return f"type(t := {expression}) in ready or type(t) is int and t <= {SMALL} and t >= {-SMALL}"


ADMITTING = {"ready": READY, "admit": admit}
ADMIT = plumbing(
    "admit", [OBJECT], OBJECT, Inline(f"t if {is_ready('b')} else admit(t, a)", **ADMITTING), TRAPS, **PAYING
)
"""What a container held, which may be the host's, as a value that a variable may hold."""
ASSUME = plumbing("assume", [OBJECT], None, "a", Effect.PURE, hook=gives, required={"gives": Type})
"""An object whose type the front end knows from where it came, as an index from `enumerate`."""
GIVEN = plumbing("given", [], OBJECT, "value", Effect.READS_STATE, required={"value": object})
"""An object that no constant can be, such as a built-in function."""
GIVEN_EFFECTFUL = plumbing("given_effectful", [], OBJECT, "value", Effect.UNKNOWN, required={"value": object})
"""The same for a function whose calls the host can see."""
