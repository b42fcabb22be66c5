"""The members of `itertools` that stream. CPython's own do the work, by the rules in `values/iterators.py`."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution, Traced
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general
from pinfold.packs.library.combinatorics import tuples
from pinfold.packs.library.numbers import operate
from pinfold.packs.library.ordering import comparable, value_of
from pinfold.packs.values.containers import truth
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import Lazy
from pinfold.packs.values.iterators import SIZED, as_lazy, extend, guarded, index_of, metered, on_each, skippable, stage
from pinfold.packs.values.types import ATOMS, REALS, TUPLE
from pinfold.packs.values.walks import NOT_THERE
from pinfold.packs.words import W64, overflow

_lazy = partial(general, traits=Trait.FRESH)
_CALLING: dict[str, Any] = {"traits": Trait.FRESH | Trait.TAKES_NONE, "takes_functions": (0,)}
_LOW, _HIGH = W64.low, W64.high
_GUARD_DEPTH = 3
_SMALL_BATCH = 64


class _Guard(Traced):
    """A source whose step may run the code's own functions.

    Those could step the stage that is reading it, which several of CPython's iterators do not survive. The guard also
    keeps the `latest` item where a count of memory can find it.
    """

    __slots__ = ("inner", "is_running", "latest")

    def __init__(self, inner: Iterator[Any]) -> None:
        self.inner = inner
        self.is_running = False

    def __iter__(self) -> _Guard:
        return self

    def __next__(self) -> Any:
        if self.is_running:
            raise uncatchable(ValueError("an iterator cannot be stepped while it is computing an item"))
        self.is_running = True
        try:
            self.latest = item = next(self.inner)
        finally:
            self.is_running = False
        return item


def _guarded(execution: Execution, sources: Sequence[Lazy]) -> Sequence[Lazy]:
    if not any(each.calls_back for each in sources):
        return sources
    execution.afford(len(sources) * 600, len(sources) * 192)
    return [Lazy(_Guard(each.inner), each.depth + _GUARD_DEPTH, each.steps + 4, True) for each in sources]


def _source(execution: Execution, iterable: Any, may_skip: bool = False) -> Lazy:
    return _guarded(execution, [(skippable if may_skip else as_lazy)(execution, iterable)])[0]


def _add(execution: Execution, first: Any, second: Any) -> Any:
    if type(first) in REALS and type(second) in REALS and _LOW <= (total := first + second) <= _HIGH:
        return total
    return operate("+", execution, first, second)


@_lazy("itertools.count")
def _count(execution: Execution, start: Any = 0, step: Any = 1) -> Lazy:
    if not {type(start), type(step)} <= ATOMS:
        raise TypeError("a number is required")
    inner: Iterator[Any] = itertools.count(start, step)
    if type(start) is float or (type(step) is float and type(start) in REALS):
        return stage(execution, inner if type(step) in REALS else _sums(execution, start, step), [], 2)
    if {type(start), type(step)} <= {int, bool} and step:
        end = _HIGH + 1 if step > 0 else _LOW - 1
        inner = itertools.chain([next(inner)], range(start + step, end, step), iter(overflow, None))
        return stage(execution, inner, [], 2)
    return stage(execution, _sums(execution, start, step), [], 4)


def _sums(execution: Execution, start: Any, step: Any) -> Iterator[Any]:
    return itertools.accumulate(itertools.repeat(step), partial(_add, execution), initial=start)


def _saved(execution: Execution, source: Lazy) -> Iterator[Any]:
    """The items, for an iterator that keeps them."""
    return metered(execution, source.inner, 2, 32 * (1 + source.steps))


@_lazy("itertools.cycle")
def _cycle(execution: Execution, iterable: Any, /) -> Lazy:
    source = _source(execution, iterable)
    return stage(execution, itertools.cycle(_saved(execution, source)), [source])


@general("itertools.repeat", traits=Trait.FRESH | Trait.TAKES_NONE)
def _repeat(execution: Execution, object: Any, times: Any = NOT_THERE) -> Lazy:
    inner = itertools.repeat(object) if times is NOT_THERE else itertools.repeat(object, index_of(times))
    return stage(execution, inner, [])


@_lazy("itertools.accumulate", takes_functions=(1, "func"))
def _accumulate(execution: Execution, iterable: Any, func: Any = None, *, initial: Any = None) -> Lazy:
    def combine(total: Any, item: Any) -> Any:
        return as_function(func).code(execution, func, (total, item), 0)

    source = _source(execution, iterable)
    inner = itertools.accumulate(source.inner, partial(_add, execution) if func is None else combine, initial=initial)
    return stage(execution, inner, [source], 4, calls_back=func is not None)


def _descending(execution: Execution, source: Lazy) -> Iterator[Any]:
    """The items of an iterator that is met only while running, and so takes its own share of the C stack."""
    return guarded(execution, metered(execution, source.inner, 4 + source.steps), source.depth + 2 * _GUARD_DEPTH)


def _opened(execution: Execution, iterable: Any) -> Any:
    execution.charge(12)
    return iterable if type(iterable) in SIZED else _descending(execution, as_lazy(execution, iterable))


@_lazy("itertools.chain.from_iterable")
def _flatten(execution: Execution, iterables: Any, /) -> Lazy:
    source = _source(execution, iterables)
    inner = itertools.chain.from_iterable(map(partial(_opened, execution), source.inner))
    return stage(execution, inner, [source], 2, calls_back=True)


@_lazy("itertools.chain")
def _chain(execution: Execution, /, *iterables: Any) -> Lazy:
    execution.charge(len(iterables) * 4)
    if not all(type(each) in SIZED or (type(each) is Lazy and not each.calls_back) for each in iterables):
        return _flatten(execution, iterables)
    inner = itertools.chain(*(each.inner if type(each) is Lazy else each for each in iterables))
    return stage(execution, inner, [each for each in iterables if type(each) is Lazy], 2)


def _truth(execution: Execution, value: Any) -> Any:
    return value if type(value) in REALS else truth(execution, value)


@_lazy("itertools.compress")
def _compress(execution: Execution, data: Any, selectors: Any) -> Lazy:
    items, marks = sources = _guarded(execution, [skippable(execution, data), skippable(execution, selectors)])
    return stage(execution, itertools.compress(items.inner, map(partial(_truth, execution), marks.inner)), sources, 4)


def _selecting(select: Callable[..., Iterator[Any]], execution: Execution, predicate: Any, iterable: Any, /) -> Lazy:
    def holds(item: Any) -> Any:
        if predicate is not None or select is not itertools.filterfalse:
            item = as_function(predicate).code(execution, predicate, (item,), 0)
        return item if type(item) is bool else truth(execution, item)

    source = _source(execution, iterable, may_skip=True)
    return stage(execution, select(holds, source.inner), [source], 4, calls_back=predicate is not None)


for _select in (itertools.dropwhile, itertools.takewhile, itertools.filterfalse):
    general(f"itertools.{_select.__name__}", **_CALLING)(partial(_selecting, _select))


@_lazy("itertools.groupby", takes_functions=(1, "key"))
def _group_by(execution: Execution, iterable: Any, key: Any = None) -> Lazy:
    def keyed(item: Any) -> Any:
        return comparable(execution, as_function(key).code(execution, key, (item,), 0))

    def group(found: Any, members: Iterator[Any]) -> tuple[Any, Lazy]:
        execution.afford(600, 256)
        return value_of(found), Lazy(members, source.depth + 4, source.steps + 6, source.calls_back or key is not None)

    source = _source(execution, iterable, may_skip=True)
    groups = itertools.groupby(source.inner, partial(comparable, execution) if key is None else keyed)
    return stage(execution, itertools.starmap(group, groups), [source], 6, calls_back=key is not None)


@_lazy("itertools.islice")
def _slice(execution: Execution, iterable: Any, first: Any, /, *others: Any) -> Lazy:
    # CPython has one message for a bound that is negative, and for one that is no integer.
    bounds = [each if type(each) in (int, bool, type(None)) else -1 for each in (first, *others)]
    source = _source(execution, iterable, may_skip=bool(others))
    return stage(execution, itertools.islice(source.inner, *bounds), [source])


@_lazy("itertools.pairwise")
def _pairwise(execution: Execution, iterable: Any, /) -> Lazy:
    source = _source(execution, iterable)
    return tuples(execution, itertools.pairwise(source.inner), 2, [source])


def _as_arguments(execution: Execution, iterable: Any) -> Any:
    return iterable if type(iterable) is tuple else operate("tuple", execution, iterable)


@general("itertools.starmap", **_CALLING)
def _star_map(execution: Execution, function: Any, iterable: Any, /) -> Lazy:
    source = as_lazy(execution, iterable)
    arguments = map(partial(_as_arguments, execution), source.inner)
    return stage(execution, on_each(execution, as_function(function), arguments), [source], 4, calls_back=True)


@_lazy("itertools.tee", gives=TUPLE)
def _tee(execution: Execution, iterable: Any, n: Any = 2, /) -> tuple[Lazy, ...]:
    count = max(index_of(n), 0)
    execution.afford(count * 200, 640 + count * 80)
    source = _source(execution, iterable)
    return tuple(stage(execution, each, [source], 2) for each in itertools.tee(_saved(execution, source), n))


@_lazy("itertools.zip_longest")
def _zip_longest(execution: Execution, /, *iterables: Any, fillvalue: Any = None) -> Lazy:
    execution.afford(len(iterables) * 400, len(iterables) * 128)
    sources = _guarded(execution, [as_lazy(execution, each) for each in iterables])
    inner = itertools.zip_longest(*(each.inner for each in sources), fillvalue=fillvalue)
    return tuples(execution, inner, len(sources), sources)


def _batches(execution: Execution, source: Lazy, size: int, is_strict: bool) -> Iterator[tuple[Any, ...]]:
    while batch := extend(execution, [], Lazy(itertools.islice(source.inner, size), 1, source.steps, True)):
        if is_strict and len(batch) < size:
            raise ValueError("batched(): incomplete batch")
        execution.afford(600, 64 + len(batch) * 8)
        yield tuple(batch)


def _batched(execution: Execution, iterable: Any, n: Any, *, strict: Any = NOT_THERE) -> Lazy:
    if strict is not NOT_THERE and sys.version_info < (3, 13):
        raise TypeError("batched() takes at most 2 arguments (3 given)")
    if index_of(n) < 1:
        raise ValueError("n must be at least one")
    source, is_strict = _source(execution, iterable), strict is not NOT_THERE and truth(execution, strict)
    if n <= _SMALL_BATCH and not (is_strict or source.calls_back):
        inner = vars(itertools)["batched"](source.inner, n)
        return stage(execution, inner, [source], 2 + n * (source.steps + 1))
    return stage(execution, _batches(execution, source, n, is_strict), [source], calls_back=True)


if hasattr(itertools, "batched"):
    _lazy("itertools.batched")(_batched)
