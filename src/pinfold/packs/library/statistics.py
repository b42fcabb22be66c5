"""The module `statistics`. CPython's own functions compute, on numbers that are paid for as they are read."""

from __future__ import annotations

import decimal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64
from pinfold.packs.generals import general, synonym
from pinfold.packs.library.classes import exception_class
from pinfold.packs.library.numbers import operate, scalar
from pinfold.packs.values.decimals import CONTEXT
from pinfold.packs.values.durations import Duration
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.iterators import as_iterable, extend, index_of, metered
from pinfold.packs.values.reductions import in_order
from pinfold.packs.values.types import LIST, OBJECT, admit
from pinfold.packs.values.walks import are_atoms, classes_in, key_chunks, refuse
from pinfold.semantics import Type
from pinfold.support.locks import importing

_F = TypeVar("_F", bound=Callable[..., Any])

_NUMBERS = frozenset({bool, int, float, Decimal})
_SHORT_BYTES, _SHORT_DIGITS = Decimal(0).__sizeof__(), 76
"""The size of a `Decimal` that holds its digits in itself, and the most that it then has."""
_FLOAT_DENOMINATORS, _FLOAT_FRACTION_NANOSECONDS = 1075, 20_000
_FINAL_OPERATIONS = 20
"""On the fractions that are the totals: products, a root, and the conversion of the result."""


class StatisticsError(ValueError):
    """What stands for the class of that name, whose module is slow to import."""

    __module__ = "statistics"


exception_class("statistics.StatisticsError", StatisticsError)
synonym("StatisticsError", "statistics.StatisticsError")


@cache
def _module() -> Any:
    with importing():
        return import_module("statistics")


def _run(name: str, *operands: Any, **named: Any) -> Any:
    """Call CPython's function of that name."""
    module = _module()
    try:
        with decimal.localcontext(CONTEXT):
            return admit(getattr(module, name)(*operands, **named))
    except module.StatisticsError as error:
        raise StatisticsError(*error.args) from None


def _declared(name: str, gives: Type = OBJECT, traits: Trait = Trait.DRAINS) -> Callable[[_F], _F]:
    return general(f"statistics.{name}", gives=gives, traits=traits)


# Operands


class _Sample(NamedTuple):
    """Admitted items. `digits` bounds the length of any `Decimal` among them, written with no exponent."""

    items: Sequence[Any]
    classes: set[type]
    digits: int


def _sample(execution: Execution, iterable: Any) -> _Sample:
    items = as_iterable(execution, iterable)
    items = items if type(items) in (list, tuple) else extend(execution, [], items)
    execution.afford(2000 + len(items) * 50)
    classes = classes_in(items)
    if classes != {float} and not are_atoms(execution, items):
        execution.allocate(len(items) * 40)
        items = [admit(each, execution) for each in metered(execution, items, 12)]
        classes = classes_in(items)
    if Decimal not in classes:
        return _Sample(items, classes, 0)
    execution.afford(len(items) * 200, len(items) * 8)
    decimals = [each for each in items if type(each) is Decimal]
    written = _SHORT_DIGITS + (max(map(Decimal.__sizeof__, decimals)) - _SHORT_BYTES) * 3
    return _Sample(items, classes, written + max(map(abs, map(Decimal.adjusted, decimals))))


@cache
def _no_number(kind: str) -> Any:
    """An object with which no arithmetic works, and of which an error says what it would of a value of that kind."""
    return type(kind, (), {})()


def _numbers(execution: Execution, iterable: Any) -> _Sample:
    """A sample for a function that fails on anything but numbers. It might first repeat a string, say."""
    sample = _sample(execution, iterable)
    if sample.classes <= _NUMBERS:
        return sample
    execution.allocate(len(sample.items) * 8)
    items = metered(execution, sample.items, 12)
    return sample._replace(items=[x if type(x) in _NUMBERS else _no_number(kind_of(scalar(x))) for x in items])


class _Metered:
    """A sequence, each pass over which pays so many nanoseconds for an item."""

    def __init__(self, execution: Execution, items: Sequence[Any], nanoseconds: int) -> None:
        self.execution, self.items, self.steps = execution, items, nanoseconds >> 5

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.items[index]

    def __iter__(self) -> Iterator[Any]:
        return metered(self.execution, self.items, self.steps)


# Exact sums


def _pay_for_fractions(execution: Execution, samples: Sequence[_Sample]) -> int:
    """Pay for adding a fraction for each denominator, and give the nanoseconds that an item takes before that.

    A denominator is a power of 2 for a float, times one of 5 for a `Decimal`. Reducing a fraction takes quadratic time.
    """
    count, digits = sum(len(each.items) for each in samples), sum(each.digits for each in samples)
    if not digits:
        execution.afford((min(count, _FLOAT_DENOMINATORS) + 2) * _FLOAT_FRACTION_NANOSECONDS)
        return 1000
    each_fraction, denominators = 5000 + digits**2 // 4, min(count, digits**2)
    execution.afford((denominators + _FINAL_OPERATIONS) * each_fraction, denominators * (256 + 4 * digits))
    return 1500 + digits**2 // 16


def _about(name: str, execution: Execution, data: Any, centre: Any = None) -> Any:
    """A mean, or a spread about a centre."""
    samples = [_numbers(execution, data), *([] if centre is None else [_numbers(execution, [centre])])]
    items = _Metered(execution, samples[0].items, _pay_for_fractions(execution, samples))
    return _run(name, items, *(each.items[0] for each in samples[1:]))


_declared("mean")(lambda execution, data: _about("mean", execution, data))
_declared("variance")(lambda execution, data, xbar=None: _about("variance", execution, data, xbar))
_declared("stdev")(lambda execution, data, xbar=None: _about("stdev", execution, data, xbar))
_declared("pvariance")(lambda execution, data, mu=None: _about("pvariance", execution, data, mu))
_declared("pstdev")(lambda execution, data, mu=None: _about("pstdev", execution, data, mu))


@_declared("harmonic_mean")
def _harmonic_mean(execution: Execution, data: Any, weights: Any = None) -> Any:
    samples = [_numbers(execution, each) for each in ([data] if weights is None else [data, weights])]
    nanoseconds = _pay_for_fractions(execution, samples)
    return _run("harmonic_mean", *(_Metered(execution, each.items, nanoseconds) for each in samples))


# Sums of floats


def _in_floats(name: str, nanoseconds: int, execution: Execution, *iterables: Any) -> Any:
    """A function that takes at most so long for each item, once that is a float."""
    samples = [_numbers(execution, each) for each in iterables]
    for items, _, digits in samples:
        execution.afford(len(items) * (nanoseconds + digits * 20), len(items) * 32 * (len(samples) - 1))
    return _run(name, *(each.items for each in samples))


@_declared("fmean", F64)
def _float_mean(execution: Execution, data: Any, weights: Any = None) -> Any:
    if weights is not None:
        return _in_floats("fmean", 300, execution, data, weights)
    items = as_iterable(execution, data)
    execution.afford(2000 + len(items) * 150)
    is_quick = classes_in(items) <= {int, float}  # CPython's sum takes less time than a look at each item would.
    return _run("fmean", items) if is_quick else _in_floats("fmean", 150, execution, items)


_declared("geometric_mean", F64)(lambda execution, data: _in_floats("geometric_mean", 400, execution, data))


def _of_pairs(name: str, execution: Execution, first: Any, second: Any, /) -> Any:
    for each in (first, second):
        operate("len", execution, each)  # CPython takes no iterator here.
    return _in_floats(name, 600, execution, first, second)


for _name in ("correlation", "covariance"):
    _declared(_name, F64, Trait.NONE)(partial(_of_pairs, _name))


# Order and frequency


def _median(name: str, execution: Execution, /, data: Any) -> Any:
    items = in_order(execution, data)
    if not items:
        return _run(name, items)
    low, high = (admit(items[at], execution) for at in ((len(items) - 1) // 2, len(items) // 2))
    if name != "median" or len(items) % 2:
        return low if name == "median_low" else high
    if type(low) is int and type(high) is int:  # Their sum need not fit in an `int`.
        return (low + high) / 2
    return operate("/", execution, operate("+", execution, low, high), 2)


for _name in ("median", "median_low", "median_high"):
    _declared(_name)(partial(_median, _name))


@_declared("quantiles", LIST, Trait.DRAINS | Trait.FRESH)
def _quantiles(execution: Execution, data: Any, *, n: Any = 4, method: Any = "exclusive") -> Any:
    items, classes, digits = _sample(execution, data)
    if not classes <= _NUMBERS | {timedelta} or (Decimal in classes and float in classes):
        items = in_order(execution, items)
        if others := classes - _NUMBERS - {timedelta, Duration}:
            refuse(next(each for each in items if type(each) in others))
    cuts, comparison = max(index_of(scalar(n)), 0), 2000 if Duration in classes else 64 + digits
    execution.afford(len(items) * len(items).bit_length() * comparison, len(items) * 16)
    execution.afford(cuts * (600 if classes <= {int, float} else 4000 + digits * 40), cuts * 128)
    return _run("quantiles", items, n=n, method=method[:100] if type(method) is str else kind_of(scalar(method)))


@_declared("multimode", LIST, Trait.DRAINS | Trait.FRESH)
def _modes(execution: Execution, data: Any) -> list[Any]:
    counts = Counter[Any]()
    for chunk in key_chunks(execution, data):
        counts.update(chunk)
    execution.afford(2000 + len(counts) * 100, len(counts) * 8)
    most = max(counts.values(), default=0)
    return [item for item, times in counts.items() if times == most]


@_declared("mode")
def _mode(execution: Execution, data: Any) -> Any:
    modes = _modes(execution, data)
    return admit(modes[0], execution) if modes else _run("mode", modes)
