"""Stable sorting, heaps and bisection. An entry is an item, or where `has_keys` a key and its item."""

from __future__ import annotations

from typing import Any

from pinfold.library.comparisons import refuse_nan
from pinfold.library.lists import List, append, as_list, copy_items, insert, list_of, pop, reverse_items
from pinfold.library.primitives import (
    Buffer,
    allocate,
    allocate_like,
    choose,
    give_up,
    instruction,
    is_several,
    operate,
    outlined,
    overload,
    unsupported,
)
from pinfold.library.sets import Members, in_any_order
from pinfold.library.values import Items

_RUN = 8
_LEAST_FOR_RADIX = 400
_RADIX_BITS = 11
_SIGN = 1 << 63


def _key(entry: Any, has_keys: str) -> Any:
    return entry[0] if has_keys else entry


def _require_total_order(key: object) -> None:
    """Under any other order, the outcome would depend on which pairs are compared."""
    refuse_nan(key)
    if isinstance(key, Members):
        unsupported()


def _insertion_sort(entries: Buffer[Any], has_keys: str) -> None:
    for index in range(1, len(entries)):
        entry, at = entries[index], index
        while at > 0 and _key(entry, has_keys) < _key(entries[at - 1], has_keys):
            entries[at] = entries[at - 1]
            at -= 1
        entries[at] = entry


def _merge(to: Buffer[Any], source: Buffer[Any], middle: int, has_keys: str) -> None:
    left, right, at = 0, middle, 0
    if middle < len(source) and _key(source[middle], has_keys) < _key(source[middle - 1], has_keys):
        while left < middle and right < len(source):
            takes_right = _key(source[right], has_keys) < _key(source[left], has_keys)
            to[at] = source[choose(takes_right, right, left)]
            at, right, left = at + 1, right + int(takes_right), left + 1 - int(takes_right)
    copy_items(to, at, source[left:middle])
    copy_items(to, right, source[right:])


@outlined
def _merge_sort(entries: Buffer[Any], has_keys: str) -> Buffer[Any]:
    """The entries in order, in the same buffer or another."""
    count, width = len(entries), _RUN
    for start in range(0, count, _RUN):
        _insertion_sort(entries[start : min(start + _RUN, count)], has_keys)
    spare = allocate_like(entries, count if count > _RUN else 0)
    while width < count:
        start = 0
        while start < count:
            stop = min(start + 2 * width, count)
            _merge(spare[start:stop], entries[start:stop], min(width, stop - start), has_keys)
            start = stop
        entries, spare, width = spare, entries, 2 * width
    return entries


def _rank(key: int | float) -> int:
    """A word that is in the same order as the key."""
    if isinstance(key, int):
        return key
    bits: int = instruction("to_bits.f64", key + 0.0)
    return choose(bits < 0, bits ^ ~_SIGN, bits)


@outlined
def _radix_sort(entries: Buffer[Any], has_keys: str) -> Buffer[Any]:
    """The same for numbers, by their digits from the lowest."""
    least = most = before = _rank(_key(entries[0], has_keys))
    descents = 0
    for at in range(len(entries)):
        rank = _rank(_key(entries[at], has_keys))
        least, most, descents, before = min(least, rank), max(most, rank), descents + int(rank < before), rank
    if not descents:
        return entries
    spare, starts, shift = allocate_like(entries, len(entries)), allocate(1 << _RADIX_BITS, "i8"), 0
    while shift < 64 and most - least >> shift:
        for digit in range(1 << _RADIX_BITS):
            starts[digit] = 0
        for at in range(len(entries)):
            starts[_rank(_key(entries[at], has_keys)) - least >> shift & (1 << _RADIX_BITS) - 1] += 1
        total = 0
        for digit in range(1 << _RADIX_BITS):
            starts[digit], total = total, total + starts[digit]
        for at in range(len(entries)):
            entry = entries[at]
            digit = _rank(_key(entry, has_keys)) - least >> shift & (1 << _RADIX_BITS) - 1
            spare[starts[digit]] = entry
            starts[digit] += 1
        entries, spare, shift = spare, entries, shift + _RADIX_BITS
    return entries


def _in_order(entries: Buffer[Any], has_keys: str, reverse: int) -> Buffer[Any]:
    if len(entries) < 2:
        return entries
    for at in range(len(entries)):
        _require_total_order(_key(entries[at], has_keys))
    if reverse:
        reverse_items(entries)
    example = _key(entries[0], has_keys)
    if not is_several(example) and isinstance(example, (int, float)) and len(entries) >= _LEAST_FOR_RADIX:
        entries = _radix_sort(entries, has_keys)
    else:
        entries = _merge_sort(entries, has_keys)
    if reverse:
        reverse_items(entries)
    return entries


def _sort(items: Buffer[Any], key: Any, reverse: int, refuses_ties: bool = False) -> Buffer[Any]:
    if key is None:
        return _in_order(items, "", reverse)
    entries = allocate(len(items))
    for at in range(len(items)):
        item = items[at]
        entries[at] = key(item), item
    entries = _in_order(entries, "keys", reverse)
    for at in range(len(items)):
        items[at] = entries[at][1]
        if refuses_ties and at > 0 and entries[at][0] == entries[at - 1][0]:
            give_up("the order of a set would show")
    return items


@overload("sorted")
def _sorted(iterable: object, /, reverse: int = 0, *, key: Any = None) -> List:
    return list_of(_sort(as_list(in_any_order(iterable)).items, key, reverse, isinstance(iterable, Members)))


@overload(".sort")
def _sort_in_place(items: List, /, *, key: Any = None, reverse: int = 0) -> None:
    """Meanwhile the list is empty, as it is in CPython."""
    used = items.items
    items.items = items.room = used[:0]
    used = _sort(used, key, reverse)
    if len(items.room):
        give_up("a list changes while it is sorted")
    items.items = items.room = used


@overload("heapq.nsmallest heapq.nlargest", takes_spelling=True)
def _first_few(spelling: str, n: int, iterable: Any, key: Any = None) -> Any:
    if n <= 0:
        give_up("no item is wanted, and so none may be read")
    return operate("[:]", _sorted(iterable, spelling == "heapq.nlargest", key=key), None, n, None)


# A heap's list can be seen, so these make the moves that CPython's make.


def _rise(heap: Buffer[Any], top: int, at: int, item: Any) -> None:
    while at > top and item < heap[at - 1 >> 1]:
        heap[at] = heap[at - 1 >> 1]
        at = at - 1 >> 1
    heap[at] = item


@outlined
def _sink(heap: Buffer[Any], top: int, item: Any) -> None:
    """Move the hole at `top` down to a leaf, and let the item rise from there."""
    at = top
    while at < len(heap) >> 1:
        child = 2 * at + 1
        if child + 1 < len(heap):
            child += int(not heap[child] < heap[child + 1])
        heap[at] = heap[child]
        at = child
    _rise(heap, top, at, item)


@overload("heapq.heappush")
def _push(heap: List, item: Any, /) -> None:
    append(heap, item)
    _rise(heap.items, 0, len(heap.items) - 1, item)


@overload("heapq.heapreplace")
def _replace(heap: List, item: Any, /) -> Any:
    least = heap.items[0]
    _sink(heap.items, 0, item)
    return least


@overload("heapq.heappop")
def _pop(heap: List, /) -> Any:
    last = pop(heap)
    return _replace(heap, last) if len(heap.items) else last


@overload("heapq.heappushpop")
def _push_and_pop(heap: List, item: Any, /) -> Any:
    return _replace(heap, item) if len(heap.items) and heap.items[0] < item else item


@overload("heapq.heapify")
def _heapify(heap: List, /) -> None:
    items = heap.items
    for at in range((len(items) >> 1) - 1, -1, -1):
        _sink(items, at, items[at])


@overload("bisect.bisect_left bisect.bisect_right", takes_spelling=True)
def _bisect(
    spelling: str, a: Items | tuple[Any, ...], x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None
) -> int:
    high = operate("len", a) if hi is None else hi
    if lo < 0 or high < 0:
        give_up("a bound of a search is negative")
    while lo < high:
        middle = lo + high >> 1
        item = operate("[]", a, middle)
        rank = item if key is None else key(item)
        is_right = rank < x if spelling == "bisect.bisect_left" else not x < rank
        lo, high = choose(is_right, middle + 1, lo), choose(is_right, high, middle)
    return lo


@overload("bisect.insort_left bisect.insort_right", takes_spelling=True)
def _insort(spelling: str, a: List, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
    insert(a, _bisect(spelling.replace("insort", "bisect"), a, x if key is None else key(x), lo, hi, key=key), x)
