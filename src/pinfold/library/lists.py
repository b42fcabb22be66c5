"""Lists and tuples: making, indexing and changing them."""

from __future__ import annotations

from typing import Any

from pinfold.library.iterators import Range, next_of, numbered
from pinfold.library.primitives import (
    Buffer,
    Heap,
    Struct,
    allocate,
    allocate_like,
    below,
    choose,
    class_of,
    give_up,
    is_caught,
    is_known,
    operate,
    outlined,
    overload,
    unsupported,
)
from pinfold.library.values import Items, Row


class List(Heap, Items, python=list):
    """`items` is the part of `room` that is in use. So one check serves an index, and a loop need not read it again."""

    items: Buffer[Any]
    room: Buffer[Any]
    is_written: bool
    """It is on the result's tape, where it cannot be twice."""


class FrozenList(Struct, Items, python=list):
    """A list that all rows of a table share."""

    items: Buffer[Any]


def list_of(items: Buffer[Any]) -> List:
    return List(items, items, False)


def copy_items(to: Buffer[Any], at: int, source: Buffer[Any]) -> None:
    part = to[at : at + len(source)]
    for index in range(len(source)):
        part[index] = source[index]


def copy_of(items: Buffer[Any]) -> Buffer[Any]:
    made = allocate(len(items))
    copy_items(made, 0, items)
    return made


def reverse_items(items: Buffer[Any]) -> None:
    for index in range(len(items) >> 1):
        other = len(items) - 1 - index
        items[index], items[other] = items[other], items[index]


@outlined
def _make_room(items: List, needed: int) -> None:
    room = allocate_like(items.room, max(needed, max(2 * len(items.room), 4)))
    copy_items(room, 0, items.items)
    items.room = room


def resize(items: List, count: int) -> Buffer[Any]:
    """Give a list that many items, of which the caller sets those that are new."""
    if count > len(items.room):
        _make_room(items, count)
    items.items = used = items.room[:count]
    return used


@overload(".append")
def append(items: List, item: Any, /) -> None:
    count = len(items.items)
    resize(items, count + 1)[count] = item


@overload(".extend")
def extend(items: List, iterable: object, /) -> None:
    if isinstance(iterable, Items):
        more, count = iterable.items, len(items.items)
        copy_items(resize(items, count + len(more)), count, more)
        return
    for item in iterable:
        append(items, item)


@overload("!list")
def display(*parts: Any) -> List:
    return list_of(operate("!buffer", parts))


@overload("list")
def as_list(iterable: object = (), /) -> List:
    if isinstance(iterable, tuple):
        return display(*iterable)
    made = list_of(allocate(iterable.length if isinstance(iterable, Range) else 0))
    resize(made, 0)
    extend(made, iterable)
    return made


def items_in(iterable: object) -> Buffer[Any]:
    """The items of any iterable, in a buffer that may be its own."""
    return iterable.items if isinstance(iterable, Items) else as_list(iterable).items


@overload("tuple")
def _as_tuple(iterable: object = (), /) -> Any:
    return iterable if isinstance(iterable, (tuple, Row)) else Row(as_list(iterable).items)


def like(model: Items | tuple[Any, ...], items: Buffer[Any]) -> Any:
    """A list or a tuple, as the model is."""
    return Row(items) if isinstance(model, (tuple, Row)) else list_of(items)


@overload(".copy copy.copy")
def _copy(items: List | FrozenList, /) -> List:
    return list_of(copy_of(items.items))


@overload("len")
def _length(sequence: Items | tuple[Any, ...]) -> int:
    return len(sequence.items) if isinstance(sequence, Items) else len(sequence)


def wrapped(index: int, count: int) -> int:
    return choose(index < 0, index + count, index)


def _place(index: int, count: int) -> int:
    at = wrapped(index, count)
    if is_caught() and not below(at, count):
        raise IndexError("list index out of range")
    return at


@overload("[]")
def item_at(sequence: Items, index: int) -> Any:
    items = sequence.items
    return items[_place(index, len(items))]


@overload("[]")
def _part(parts: tuple[Any, ...], index: int) -> Any:
    if is_known(index) and -len(parts) <= index < len(parts):
        return parts[index]
    if len(parts) > 8 and is_known(parts) and operate("!is_uniform", parts):
        return operate("!constant_at", parts, wrapped(index, len(parts)))
    if len(parts) > 8:
        return item_at(Row(operate("!buffer", parts)), index)
    index = wrapped(index, len(parts))
    for at, part in numbered(parts):
        if index == at:
            return part
    raise IndexError("tuple index out of range")


@overload("[]=")
def _set_item(items: List, index: int, item: Any) -> None:
    used = items.items
    used[_place(index, len(used))] = item


def bound(index: int | None, count: int, default: int, least: int = 0) -> int:
    """A bound of a slice as a place. Going backward, the `least` is -1."""
    return default if index is None else min(max(wrapped(index, count), least), count + least)


def slice_of(count: int, start: Any, stop: Any, step: int | None) -> Range:
    """The indices that a slice takes."""
    if step is None:
        first = bound(start, count, 0)
        return Range(first, max(bound(stop, count, count), first), 1)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step > 0:
        return Range(bound(start, count, 0), bound(stop, count, count), step)
    return Range(bound(start, count, count - 1, -1), bound(stop, count, -1, -1), step)


@overload("[:]")
def _sliced(sequence: Items, start: Any, stop: Any, step: int | None) -> Any:
    items = sequence.items
    indices = slice_of(len(items), start, stop, step)
    if step is None:
        part = items[indices.start : indices.stop]
        return Row(part) if isinstance(sequence, Row) else list_of(copy_of(part))
    made = allocate(indices.length)
    for at in range(len(made)):
        made[at] = items[indices.start + at * step]
    return like(sequence, made)


@overload("[:]")
def _sliced_parts(parts: tuple[Any, ...], start: Any, stop: Any, step: Any) -> Any:
    if is_known(start) and is_known(stop) and step is None:
        return parts[start:stop]
    return _sliced(Row(operate("!buffer", parts)), start, stop, step)


def _move(items: Buffer[Any], to: int, start: int, count: int) -> None:
    target, source = items[to : to + count], items[start : start + count]
    if to < start:
        copy_items(target, 0, source)
        return
    for index in range(count - 1, -1, -1):
        target[index] = source[index]


def splice(items: List, start: int, stop: int, added: int) -> Buffer[Any]:
    """Replace some items with that many, which the caller sets."""
    count = len(items.items)
    total = count - (stop - start) + added
    if added != stop - start:
        _move(resize(items, max(count, total)), start + added, stop, count - stop)
    return resize(items, total)


@overload("[:]=")
def _set_slice(items: List, start: Any, stop: Any, step: int | None, iterable: Any) -> None:
    given = as_list(iterable).items
    indices = slice_of(len(items.items), start, stop, step)
    if step is None or step == 1:
        copy_items(splice(items, indices.start, max(indices.stop, indices.start), len(given)), indices.start, given)
        return
    if indices.length != len(given):
        give_up("an extended slice is given another number of items")
    for at in range(len(given)):
        items.items[indices.start + at * step] = given[at]


@overload("del[:]")
def _delete_slice(items: List, start: Any, stop: Any, step: None) -> None:
    indices = slice_of(len(items.items), start, stop, step)
    splice(items, indices.start, indices.stop, 0)


@overload(".insert")
def insert(items: List, index: int, item: Any, /) -> None:
    at = bound(index, len(items.items), 0)
    splice(items, at, at, 1)[at] = item


@overload(".pop")
def pop(items: List, index: int = -1, /) -> Any:
    used = items.items
    at = _place(index, len(used))
    item = used[at]
    if not (is_known(index) and index == -1):
        _move(used, at, at + 1, len(used) - at - 1)
    items.items = used[: len(used) - 1]
    return item


@overload("del[]")
def _delete(items: List, index: int) -> None:
    pop(items, index)


@overload(".clear")
def _clear(items: List, /) -> None:
    resize(items, 0)


@overload(".reverse")
def _reverse(items: List, /) -> None:
    reverse_items(items.items)


@overload("+=")
def _extended(items: List, iterable: Any) -> List:
    extend(items, iterable)
    return items


@overload("+= *=")
def _changed(items: FrozenList, other: Any) -> None:
    unsupported()


@overload("+")
def _concatenate(first: Items | tuple[Any, ...], second: Items | tuple[Any, ...]) -> Any:
    if isinstance(first, (tuple, Row)) != isinstance(second, (tuple, Row)):
        unsupported()
    one, other = items_in(first), items_in(second)
    made = allocate(len(one) + len(other))
    copy_items(made, 0, one)
    copy_items(made, len(one), other)
    return like(first, made)


@overload("*")
def _repeat(sequence: Items | tuple[Any, ...], times: int) -> Any:
    items = items_in(sequence)
    made = allocate(operate("*", len(items), max(times, 0)))
    if len(items) == 1:
        item = items[0]
        for index in range(len(made)):
            made[index] = item
    else:
        for index in range(len(made)):
            made[index] = items[index % len(items)]
    return like(sequence, made)


@overload("*")
def _repeat_after(times: int, sequence: Items | tuple[Any, ...]) -> Any:
    return _repeat(sequence, times)


@overload("!unpack")
def unpack(value: object, places: tuple[int, ...]) -> tuple[Any, ...]:
    """The items of an iterable that must have one for each place."""
    if isinstance(value, tuple) and len(value) == len(places):
        return value
    parts: tuple[Any, ...] = ()
    source = iter(value)  # type: ignore[call-overload]
    try:
        for _ in places:
            parts = (*parts, next_of(source))
    except StopIteration:
        raise ValueError("there are too few values to unpack") from None
    for _ in source:
        raise ValueError("there are too many values to unpack")
    return parts


@overload("!unpack_rest")
def _unpack_rest(value: Any, before: tuple[int, ...], after: tuple[int, ...]) -> tuple[Any, ...]:
    items = items_in(value)
    end = len(items) - len(after)
    if not below(end - len(before), len(items) + 1):
        raise ValueError("there are too few values to unpack")
    parts: tuple[Any, ...] = ()
    for at in before:
        parts = (*parts, items[at])
    parts = (*parts, list_of(copy_of(items[len(before) : end])))
    for at in after:
        parts = (*parts, items[end + at])
    return parts


def python_class(value: object) -> Any:
    """The class that the tenant sees."""
    return getattr(class_of(value), "python", class_of(value))
