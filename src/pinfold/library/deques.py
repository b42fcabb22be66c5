"""Deques, as rings whose size is a power of two."""

from __future__ import annotations

from collections import deque
from typing import Any

from pinfold.library.comparisons import among
from pinfold.library.iterators import Iterator
from pinfold.library.lists import wrapped
from pinfold.library.primitives import Buffer, Heap, allocate, allocate_like, below, give_up, outlined, overload


class Deque(Heap, python=deque):
    ring: Buffer[Any]
    start: int
    count: int
    most: Any
    """Its `maxlen`."""
    changes: int
    is_written: bool

    def place(self, index: int) -> int:
        return self.start + index & len(self.ring) - 1


@outlined
def _grow(items: Deque) -> None:
    ring = allocate_like(items.ring, 2 * len(items.ring))
    for index in range(items.count):
        ring[index] = items.ring[items.place(index)]
    items.ring, items.start = ring, 0


@overload("collections.deque")
def _deque(iterable: Any = (), maxlen: int | None = None) -> Deque:
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    made = Deque(allocate(8), 0, 0, maxlen, 0, False)
    for item in iterable:
        _append(".append", made, item)
    return made


@overload(".append .appendleft", takes_spelling=True)
def _append(spelling: str, items: Deque, item: Any, /) -> None:
    if items.count == len(items.ring):
        _grow(items)
    if spelling == ".appendleft":
        items.start = items.place(-1)
    items.ring[items.place(items.count if spelling == ".append" else 0)] = item
    items.count, items.changes = items.count + 1, items.changes + 1
    if items.most is not None and items.count > items.most:
        _pop(".popleft" if spelling == ".append" else ".pop", items)


@overload(".extend .extendleft", takes_spelling=True)
def _extend(spelling: str, items: Deque, iterable: Any, /) -> None:
    for item in iterable:
        _append(".append" if spelling == ".extend" else ".appendleft", items, item)


@overload(".pop .popleft", takes_spelling=True)
def _pop(spelling: str, items: Deque, /) -> Any:
    if not items.count:
        raise IndexError("pop from an empty deque")
    items.count, items.changes = items.count - 1, items.changes + 1
    item = items.ring[items.place(items.count if spelling == ".pop" else 0)]
    if spelling == ".popleft":
        items.start = items.place(1)
    return item


def _checked(items: Deque, index: int) -> int:
    index = wrapped(index, items.count)
    if not below(index, items.count):
        raise IndexError("deque index out of range")
    return items.place(index)


@overload("[]")
def _item(items: Deque, index: int) -> Any:
    return items.ring[_checked(items, index)]


@overload("[]=")
def _set_item(items: Deque, index: int, item: Any) -> None:
    items.ring[_checked(items, index)] = item


@overload(".rotate")
def _rotate(items: Deque, steps: int = 1, /) -> None:
    if items.count > 1:
        for _ in range(abs(steps) % items.count):
            if steps > 0:
                _append(".appendleft", items, _pop(".pop", items))
            else:
                _append(".append", items, _pop(".popleft", items))
        items.changes += 1


@overload(".clear")
def _clear(items: Deque, /) -> None:
    items.count, items.changes = 0, items.changes + 1


@overload("len !size")
def _length(items: Deque) -> int:
    return items.count


class _Around(Iterator, moving=("at",)):
    items: Deque
    changes: int
    at: int

    def __next__(self) -> Any:
        items, at = self.items, self.at
        if items.changes != self.changes:
            give_up("a deque changes while it is iterated")
        if at >= items.count:
            raise StopIteration
        self.at = at + 1
        return items.ring[items.place(at)]


@overload("iter")
def _iterate(items: Deque) -> Iterator:
    return _Around(items, items.changes, 0)


@overload("in")
def _contains(wanted: Any, items: Deque) -> bool:
    return among(wanted, _iterate(items))
