"""The module `heapq`.

A list can change between two calls, so nothing is known of its items, and CPython's own push and pop cannot be paid for
in advance. These make the same comparisons in the same order, and so leave the same list.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general
from pinfold.packs.library.ordering import Key, comparable, less
from pinfold.packs.optionals import NONE
from pinfold.packs.values.containers import truth
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import Lazy, kind_of
from pinfold.packs.values.iterators import DONE, as_lazy, extend, index_of, stage
from pinfold.packs.values.reductions import arranged, keys_of
from pinfold.packs.values.types import ATOMS, LIST, REALS, admit
from pinfold.packs.values.walks import survey

_SIMPLE = (ATOMS - {Decimal}) | {list, tuple}
_LEVEL_STEPS = 6
_changing = partial(general, traits=Trait.CHANGES)


def _require_list(name: str, heap: Any) -> None:
    if type(heap) is not list:
        raise TypeError(f"{name} must be list, not {kind_of(heap)}")


def _less_within(execution: Execution, heap: list[Any], left: Any, right: Any) -> bool:
    """A comparison that may run the code's own functions."""
    size, outcome = len(heap), less(execution, left, right)
    if len(heap) != size:
        raise RuntimeError("list changed size during iteration")
    return outcome


def _rise(execution: Execution, heap: list[Any], at: int, top: int) -> None:
    """Move an item toward `top` while it is less than its parent."""
    item = heap[at]
    while at > top:
        above = (at - 1) >> 1
        parent = heap[above]
        x, y = item, parent
        if type(x) is tuple is type(y) and x and y:
            x, y = x[0], y[0]
        if type(x) in REALS and type(y) in REALS and (x < y or y < x):
            if y < x:
                return
        elif not _less_within(execution, heap, item, parent):
            return
        heap[above], heap[at] = item, parent
        at = above


def _sink(execution: Execution, heap: list[Any], top: int) -> None:
    """Move an item down to a leaf along the lesser children, and then up to its place (Floyd's method)."""
    last, at, item = len(heap) - 1, top, heap[top]
    execution.charge(12 + _LEVEL_STEPS * (last.bit_length() - top.bit_length()))
    below = 2 * at + 1
    while below < last:
        x = child = heap[below]
        y = sibling = heap[below + 1]
        if type(x) is tuple is type(y) and x and y:
            x, y = x[0], y[0]
        if type(x) in REALS and type(y) in REALS and (x is child or x < y or y < x):
            is_first = x < y
        else:
            heap[at] = item  # The list is whole if the comparison fails.
            is_first = _less_within(execution, heap, child, sibling)
        if is_first:
            heap[at], at = child, below
        else:
            heap[at], at = sibling, below + 1
        below = 2 * at + 1
    if below == last:
        heap[at], at = heap[below], below
    heap[at] = item
    _rise(execution, heap, at, top)


@_changing("heapq.heappush", gives=NONE)
def _push(execution: Execution, heap: Any, item: Any, /) -> None:
    if type(heap) is not list:
        _require_list("heappush() argument 1", heap)
    size = len(heap)
    execution.charge(16 + 2 * size.bit_length())
    heap.append(item)
    _rise(execution, heap, size, 0)


def _exchanged(execution: Execution, heap: list[Any], item: Any) -> Any:
    """The least item, whose place another takes."""
    least, heap[0] = heap[0], item
    _sink(execution, heap, 0)
    return admit(least, execution)


def _require_items(name: str, heap: Any) -> None:
    _require_list(name, heap)
    if not heap:
        raise IndexError("index out of range")


@_changing("heapq.heappop")
def _pop(execution: Execution, heap: Any, /) -> Any:
    if type(heap) is not list or not heap:
        _require_items("heappop() argument", heap)
    last = heap.pop()
    return _exchanged(execution, heap, last) if heap else admit(last, execution)


@_changing("heapq.heapreplace")
def _replace(execution: Execution, heap: Any, item: Any, /) -> Any:
    _require_items("heapreplace() argument 1", heap)
    return _exchanged(execution, heap, item)


@_changing("heapq.heappushpop")
def _push_pop(execution: Execution, heap: Any, item: Any, /) -> Any:
    _require_list("heappushpop() argument 1", heap)
    execution.charge(12)
    return _replace(execution, heap, item) if heap and less(execution, heap[0], item) else item


@_changing("heapq.heapify", gives=NONE)
def _heapify(execution: Execution, heap: Any, /) -> None:
    _require_list("heapify() argument", heap)
    if found := survey(execution, heap, _SIMPLE):
        execution.afford(2 * found.weight)
        heapq.heapify(heap)
        return
    for top in reversed(range(len(heap) // 2)):
        _sink(execution, heap, top)


def _best(choose: Any, execution: Execution, n: Any, iterable: Any, key: Any = None) -> Any:
    if index_of(n) <= 0:
        as_lazy(execution, iterable)
        return []
    items = extend(execution, [], iterable)
    count = min(n, len(items))
    execution.allocate(count * 160)
    keys = keys_of(execution, items, key)
    return arranged(partial(choose, n), execution, items, keys, 1 + count.bit_length())


for _choose in (heapq.nsmallest, heapq.nlargest):
    general(f"heapq.{_choose.__name__}", gives=LIST, traits=Trait.FRESH, takes_functions=(2, "key"))(
        partial(_best, _choose)
    )


class _Descending(Key):
    """A key in the opposite order."""

    __slots__ = ()

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other.value)

    def __lt__(self, other: Any) -> bool:
        return less(self.execution, other.value, self.value)


def _merged(execution: Execution, inners: list[Iterator[Any]], key: Any, ranked: Any) -> Iterator[Any]:
    """Each head is the rank of a source's next item, the source's number, which settles ties, and the item."""

    def head_of(number: int, item: Any) -> tuple[Any, int, Any]:
        return ranked(execution, item if key is None else as_function(key)(execution, item)), number, item

    heads: list[tuple[Any, int, Any]] = []
    steps = 8 + 4 * len(inners).bit_length()
    for number, inner in enumerate(inners):
        execution.afford(steps << 5, 256)
        if (item := next(inner, DONE)) is not DONE:
            heads.append(head_of(number, item))
    heapq.heapify(heads)
    while heads:
        _, number, item = heads[0]
        yield item
        execution.charge(steps)
        if (item := next(inners[number], DONE)) is DONE:
            heapq.heappop(heads)
        elif len(heads) == 1:
            heads[0] = None, number, item
        else:
            heapq.heapreplace(heads, head_of(number, item))


@general("heapq.merge", traits=Trait.FRESH, takes_functions=("key",))
def _merge(execution: Execution, /, *iterables: Any, key: Any = None, reverse: Any = False) -> Lazy:
    sources = [as_lazy(execution, each) for each in iterables]
    ranked = _Descending if truth(execution, reverse) else comparable
    execution.afford(len(sources) * 300, len(sources) * 192)
    merged = _merged(execution, [each.inner for each in sources], key, ranked)
    deepest = sorted(sources, key=lambda each: each.depth)[-1:]
    return stage(execution, merged, deepest, 8, calls_back=True)
