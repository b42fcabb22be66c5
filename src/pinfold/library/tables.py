"""The hash table of dicts and sets: entries in the order of insertion, and an index into them with linear probing."""

from __future__ import annotations

from typing import Any

from pinfold.library.comparisons import hash_of
from pinfold.library.iterators import Iterator
from pinfold.library.primitives import Buffer, Heap, allocate, allocate_like, give_up, outlined, overload

_LEAST_SHIFT = 33


class Hashed:
    """What reading a table needs.

    `index` has 0, or one more than an entry's place, and is addressed by the top `64 - shift` bits of a hash. An entry
    is a hash and a key. Hashes are odd, and 0 marks an entry that was removed. `used` counts those too.
    """

    index: Buffer[int]
    shift: int
    entries: Buffer[Any]
    values: Buffer[Any]
    used: int
    count: int
    first: int
    changes: int


class Table(Heap, Hashed):
    index: Buffer[int]
    shift: int
    entries: Buffer[Any]
    values: Buffer[Any]
    used: int
    count: int
    first: int
    """No entry before this one is live."""
    changes: int
    filled: int
    """The words of the index that are not 0."""
    is_written: bool


def empty(cls: Any, *more: Any) -> Any:
    return cls(allocate(2, "u4"), 63, allocate(0), allocate(0), 0, 0, 0, 0, 0, False, *more)


def hash_for(key: Any) -> int:
    return hash_of(key) | 1


def find(table: Hashed, key: Any, hashed: int) -> int:
    """The place of a key's entry, or -1."""
    index, entries = table.index, table.entries
    at = hashed >> table.shift
    while True:
        place: int = index[at] - 1
        if place < 0:
            return -1
        entry = entries[place]
        if entry[0] == hashed and entry[1] == key:
            return place
        at = at + 1 & len(index) - 1


def place_of(table: Hashed, key: Any) -> int:
    return find(table, key, hash_for(key))


def _link(index: Buffer[int], at: int, place: int) -> None:
    while index[at]:
        at = at + 1 & len(index) - 1
    index[at] = place + 1


@outlined
def rebuild(table: Table, wanted: int) -> None:
    """Drop the removed entries, and make room for that many in all. The same buffers serve if they can."""
    entries, values, used = table.entries, table.values, table.used
    if wanted <= len(entries):
        index = table.index
        for at in range(len(index)):
            index[at] = 0
    else:
        shift = 60
        while 1 << 63 - shift < wanted and shift > _LEAST_SHIFT:
            shift -= 1
        if shift == _LEAST_SHIFT:
            give_up("a table is too large")
        table.shift, table.index = shift, allocate(1 << 64 - shift, "u4")
        table.entries, table.values = allocate_like(entries, 1 << 63 - shift), allocate_like(values, 1 << 63 - shift)
    count = 0
    for place in range(used):
        entry = entries[place]
        if entry[0]:
            table.entries[count], table.values[count] = entry, values[place]
            _link(table.index, entry[0] >> table.shift, count)
            count += 1
    table.used, table.filled, table.first = count, count, 0


def add(table: Table, key: Any, hashed: int, value: Any) -> None:
    """Add a key that is not there."""
    if table.filled == len(table.entries):
        rebuild(table, max(2 * table.count, 1))
    place = table.used
    table.entries[place], table.values[place] = (hashed, key), value
    _link(table.index, hashed >> table.shift, place)
    table.used, table.count, table.filled, table.changes = (
        place + 1,
        table.count + 1,
        table.filled + 1,
        table.changes + 1,
    )


def put(table: Table, key: Any, value: Any) -> None:
    hashed = hash_for(key)
    place = find(table, key, hashed)
    if place < 0:
        add(table, key, hashed, value)
    else:
        table.values[place] = value


def remove(table: Table, place: int) -> None:
    entries = table.entries
    entries[place] = 0, entries[place][1]
    table.count, table.changes = table.count - 1, table.changes + 1
    while table.used and not entries[table.used - 1][0]:
        table.used -= 1
    table.first = min(table.first, table.used)
    while table.first < table.used and not entries[table.first][0]:
        table.first += 1


def key_at(table: Hashed, place: int) -> Any:
    return table.entries[place][1]


def copy_into(table: Table, source: Hashed) -> None:
    """Fill an empty table."""
    rebuild(table, source.count)
    for place in range(source.first, source.used):
        entry = source.entries[place]
        if entry[0]:
            add(table, entry[1], entry[0], source.values[place])


@overload("len !size")
def _count(table: Hashed) -> int:
    return table.count


@overload("in")
def has(key: Any, table: Hashed) -> bool:
    return place_of(table, key) >= 0


@overload(".clear")
def clear(table: Table, /) -> None:
    table.used, table.count, table.changes = 0, 0, table.changes + 1
    rebuild(table, 0)


class Entries(Iterator, moving=("at",)):
    """The keys, the values or the items of a table, as `side` is `KEYS`, `VALUES` or `ITEMS`."""

    table: Hashed
    side: Any
    changes: int
    at: int

    def __next__(self) -> Any:
        table = self.table
        if table.changes != self.changes:
            give_up("a table changes while it is iterated")
        while self.at < table.used:
            place = self.at
            self.at = place + 1
            entry = table.entries[place]
            if entry[0]:
                if self.side is KEYS:
                    return entry[1]
                return table.values[place] if self.side is VALUES else (entry[1], table.values[place])
        raise StopIteration


KEYS, VALUES, ITEMS = object(), object(), object()


def entries_of(table: Hashed, side: Any = KEYS) -> Iterator:
    return Entries(table, side, table.changes, table.first)
