"""The everyday part of `itertools`."""

from __future__ import annotations

from typing import Any

from pinfold.library.iterators import Iterator, next_of, numbered
from pinfold.library.lists import as_list
from pinfold.library.primitives import (
    Buffer,
    allocate,
    give_up,
    is_known,
    operate,
    overload,
    static,
    unsupported,
    without,
)
from pinfold.library.values import DONE


class _Counting(Iterator, moving=("value",)):
    value: Any
    step: Any

    def __next__(self) -> Any:
        value = self.value
        self.value = operate("+", value, self.step)
        return value


@overload("itertools.count")
def _count(start: int = 0, step: int = 1) -> Iterator:
    return _Counting(start, step)


class _Sliced(Iterator, moving=("left",)):
    source: Iterator
    left: int

    def __next__(self) -> Any:
        if self.left <= 0:
            raise StopIteration
        self.left -= 1
        return next_of(self.source)


@overload("itertools.islice")
def _first(iterable: Any, count: int, /) -> Iterator:
    if count < 0:
        give_up("a count is negative")
    return _Sliced(iter(iterable), count)


class _Chained(Iterator, moving=("inner",)):
    outer: Iterator
    inner: Any

    def __next__(self) -> Any:
        while True:
            if self.inner is not DONE:
                try:
                    return next_of(without(self.inner, DONE))
                except StopIteration:
                    pass
            self.inner = iter(next_of(self.outer))


@overload("itertools.chain.from_iterable")
def _flattened(iterables: Any, /) -> Iterator:
    return _Chained(iter(iterables), DONE)


@overload("itertools.chain")
def _chain(*iterables: Any) -> Iterator:
    return _flattened(iterables)


class _Running(Iterator, moving=("last",)):
    """`accumulate`, or with no `function` `pairwise`."""

    source: Iterator
    function: Any
    last: Any

    def __next__(self) -> Any:
        if self.last is DONE:
            self.last = next_of(self.source)
            if self.function is not None:
                return without(self.last, DONE)
        last, item = without(self.last, DONE), next_of(self.source)
        self.last = item if self.function is None else self.function(last, item)
        return (last, item) if self.function is None else self.last


def _plus(first: Any, second: Any) -> Any:
    return operate("+", first, second)


@overload("itertools.accumulate")
def _accumulate(iterable: Any, func: Any = None) -> Iterator:
    return _Running(iter(iterable), _plus if func is None else func, DONE)


@overload("itertools.pairwise")
def _pairwise(iterable: Any, /) -> Iterator:
    return _Running(iter(iterable), None, DONE)


class _Choices(Iterator):
    """Tuples with an item of each pool, whose indices turn as an odometer's do.

    Each index is at least `gap` more than the one before, or if that is None starts from 0. With `are_distinct`, tuples
    that repeat an index are skipped.
    """

    pools: tuple[Any, ...]
    indices: Buffer[int]
    gap: Any
    are_distinct: Any
    moved: int
    """The index that is to turn next, or -1 at the end."""

    def __next__(self) -> Any:
        indices, sizes, at = self.indices, _sizes_of(self.pools), self.moved
        while at >= 0:
            indices[at] += 1
            if indices[at] >= operate("[]", sizes, at):
                at -= 1
            elif self.are_distinct is None or not _is_repeated(indices, at):
                if at == len(self.pools) - 1:
                    self.moved, chosen = at, ()
                    for place, pool in numbered(self.pools):
                        chosen = (*chosen, pool[indices[place]])  # type: ignore[assignment]
                    return chosen
                indices[at + 1] = -1 if self.gap is None else indices[at] + self.gap - 1
                at += 1
        self.moved = -1
        raise StopIteration


def _sizes_of(pools: tuple[Any, ...]) -> tuple[int, ...]:
    sizes: tuple[int, ...] = ()
    for pool in pools:
        sizes = (*sizes, len(pool))
    return sizes


def _is_repeated(indices: Buffer[int], at: int) -> bool:
    for before in range(at):
        if indices[before] == indices[at]:
            return True
    return False


@static
def _times(count: int) -> tuple[int, ...]:
    return tuple(range(count))


def _choices(iterables: tuple[Any, ...], times: int, gap: Any, are_distinct: Any) -> Iterator:
    if not (is_known(times) and 0 < times * len(iterables) <= 8 and times > 0):
        unsupported()
    once: tuple[Any, ...] = ()
    pools: tuple[Any, ...] = ()
    for each in iterables:
        once = (*once, as_list(each).items)
    for _ in _times(times):
        pools = (*pools, *once)
    indices = allocate(len(pools), "i8")
    indices[0] = -1
    return _Choices(pools, indices, gap, are_distinct, 0)


@overload("itertools.product")
def _product(*iterables: Any, repeat: int = 1) -> Iterator:
    return _choices(iterables, repeat, None, None)


@overload("itertools.combinations itertools.combinations_with_replacement", takes_spelling=True)
def _combinations(spelling: str, iterable: Any, r: int) -> Iterator:
    return _choices((iterable,), r, int(spelling.endswith("combinations")), None)


@overload("itertools.permutations")
def _permutations(iterable: Any, r: int) -> Iterator:
    return _choices((iterable,), r, None, True)
