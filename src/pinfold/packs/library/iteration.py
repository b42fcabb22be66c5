"""The built-ins that make or read iterators."""

from __future__ import annotations

import math
from functools import partial
from itertools import compress, repeat, tee
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Form, Trait, Yields
from pinfold.packs.floats import F64
from pinfold.packs.generals import general
from pinfold.packs.usual import unary_function
from pinfold.packs.values import reductions
from pinfold.packs.values.arrays import Array
from pinfold.packs.values.census import Heap
from pinfold.packs.values.containers import truth
from pinfold.packs.values.exceptions import throw
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import Failure, Lazy, kind_of
from pinfold.packs.values.iterators import (
    DONE,
    STEPS_TO_CALL,
    as_iterable,
    as_lazy,
    checked_range,
    index_of,
    iterate,
    metered,
    on_each,
    on_items,
    rows,
    skippable,
    stage,
    stepping,
)
from pinfold.packs.values.types import ATOMS, LIST, admit, wrong_type
from pinfold.packs.values.walks import NOT_THERE, classes_in, equal
from pinfold.packs.words import W64, overflow

_FRESH = Trait.FRESH


@general("range", traits=_FRESH, form=Form.RANGE, yields=Yields.INTEGERS, cls=range)
def _range(execution: Execution, /, *bounds: Any) -> range:
    execution.charge(20)
    return checked_range(*map(index_of, bounds))


@general("iter", traits=_FRESH, yields=Yields.SAME_ITEMS)
def _iter(execution: Execution, source: Any, sentinel: Any = NOT_THERE, /) -> Lazy:
    execution.allocate(256)
    if sentinel is NOT_THERE:
        return as_lazy(execution, source)
    function = as_function(source)

    def results() -> Any:
        while not equal(execution, result := function(execution), sentinel):
            yield result

    return stage(execution, results(), [], 8, calls_back=True)


@general("next")
def _next(execution: Execution, iterator: Any, default: Any = NOT_THERE, /) -> Any:
    if type(iterator) is not Lazy:
        raise wrong_type(iterator, f"'{kind_of(iterator)}' object is not an iterator")
    execution.charge(8 + iterator.steps)
    item = stepping(execution, iterator, next, iterator.inner, DONE)
    if item is not DONE:
        return admit(item, execution)
    return throw(execution, Failure(StopIteration, ())) if default is NOT_THERE else default


@general("enumerate", traits=_FRESH, yields=Yields.NUMBERED)
def _enumerate(execution: Execution, iterable: Any, start: Any = 0) -> Lazy:
    if index_of(start) > W64.high // 2:
        overflow()
    source = as_lazy(execution, iterable)
    return stage(execution, enumerate(source.inner, start), [source])


@general("zip", traits=_FRESH, yields=Yields.ZIPPED)
def _zip(execution: Execution, /, *iterables: Any, strict: Any = False) -> Lazy:
    sources = [as_lazy(execution, each) for each in iterables]
    return stage(execution, rows(sources, truth(execution, strict)), sources)


@general("map", traits=_FRESH, takes_functions=(0,))
def _map(execution: Execution, function: Any, first: Any, /, *others: Any) -> Lazy:
    sources = [as_lazy(execution, each) for each in (first, *others)]
    function = as_function(function)
    results = on_each(execution, function, rows(sources)) if others else on_items(execution, function, sources[0].inner)
    return stage(execution, results, sources, STEPS_TO_CALL, calls_back=True)


def verdicts(execution: Execution, test: Any, items: Any) -> Any:
    """The truth of a function's result for each item, or with None of the item itself."""
    outcomes = items if test is None else on_items(execution, as_function(test), items)
    return outcomes if execution.is_plain else map(_TRUTH, repeat(execution), outcomes)


_TRUTH = unary_function("bool", truth)


def _holds_only_atoms(execution: Execution, iterable: Any) -> bool:
    """Whether it is a list that cannot change during the call, as an input cannot, of values that hold no others."""
    inputs = execution.census.inputs if isinstance(execution.census, Heap) else ()
    if type(iterable) is not list or not any(iterable is each for each in inputs):
        return False
    execution.afford(len(iterable) * 30)
    return classes_in(iterable) <= ATOMS


@general("filter", traits=_FRESH | Trait.TAKES_NONE, takes_functions=(0,))
def _filter(execution: Execution, test: Any, iterable: Any, /) -> Lazy:
    source = skippable(execution, iterable)
    if test is None and (execution.is_plain or _holds_only_atoms(execution, iterable)):
        return stage(execution, filter(None, source.inner), [source])
    items, tested = tee(source.inner)
    return stage(execution, compress(items, verdicts(execution, test, tested)), [source], 4, calls_back=True)


@general("reversed", traits=_FRESH, yields=Yields.SAME_ITEMS)
def _reversed(execution: Execution, sequence: Any, /) -> Lazy:
    if type(sequence) in (Lazy, set, frozenset):
        raise TypeError(f"'{kind_of(sequence)}' object is not reversible")
    execution.allocate(256)
    if type(sequence) is Array:
        return as_lazy(execution, sequence.view(execution, sequence.data[::-1]))
    return Lazy(reversed(sequence if type(sequence) is range else as_iterable(execution, sequence)))


@general("in", gives=BOOL, on=[Lazy], at=1)
def _consumed(execution: Execution, wanted: Any, iterator: Lazy, /) -> bool:
    return any(equal(execution, item, wanted, 1) for item in metered(execution, iterate(execution, iterator), 20))


def _extreme(
    choose: Any, execution: Execution, first: Any, /, *others: Any, key: Any = None, default: Any = NOT_THERE
) -> Any:
    if others and default is not NOT_THERE:
        raise TypeError(f"Cannot specify a default for {choose.__name__}() with multiple positional arguments")
    return reductions.extreme(choose, execution, (first, *others) if others else first, default, key)


@general("sorted", gives=LIST)
def _sorted(execution: Execution, iterable: Any, /, reverse: Any = False, *, key: Any = None) -> list[Any]:
    """A call that has only `reverse=` may have it placed second, for the typed overloads."""
    return reductions.in_order(execution, iterable, reverse, key)


general("min")(partial(_extreme, min))
general("max")(partial(_extreme, max))
general("sum")(reductions.total)
general("prod")(reductions.product)
general("any", gives=BOOL)(partial(reductions.search, True))
general("all", gives=BOOL)(partial(reductions.search, False))
general("fsum", gives=F64)(partial(reductions.on_numbers, math.fsum))
general("dist", gives=F64)(partial(reductions.on_numbers, math.dist))
