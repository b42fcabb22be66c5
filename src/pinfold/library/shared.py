"""The values that all rows of a table share. They are built once, and are read-only in the verifier's eyes too."""

from __future__ import annotations

from typing import Any

from pinfold.library.dicts import Dict, FrozenDict, Record
from pinfold.library.lists import FrozenList, List
from pinfold.library.primitives import Buffer, Bytes, allocate, below, choose, frozen, overload
from pinfold.library.sets import FrozenSet, Set, SharedSet, make
from pinfold.library.tables import Table, has, rebuild
from pinfold.library.values import Row, Text

_MOST_SPARSE, _MOST_BITS = 2048, 1 << 22


class Searched(FrozenList):
    """A list that code searches, with its items as a set."""

    members: SharedSet
    least: int
    bits: Bytes
    """If its items are integers that lie close together: a bit for each from `least`, and a byte of zeros."""


def _all_frozen(items: Buffer[Any], count: int) -> Buffer[Any]:
    made = allocate(count)
    for at in range(count):
        made[at] = freeze(items[at])
    return frozen(made)


def _table(cls: Any, table: Table) -> Any:
    if table.count < _MOST_SPARSE:  # A search that meets no other key takes no branch by chance.
        rebuild(table, 8 * table.count)
    entries, values = _all_frozen(table.entries, table.used), _all_frozen(table.values, table.used)
    return cls(frozen(table.index), table.shift, entries, values, table.used, table.count, 0, 0)


def freeze(value: object) -> Any:
    if isinstance(value, (List, Row)):
        items = _all_frozen(value.items, len(value.items))
        return FrozenList(items) if isinstance(value, List) else Row(items)
    if isinstance(value, (Dict, Set, FrozenSet)):
        return _table(FrozenDict if isinstance(value, Dict) else SharedSet, value)
    if isinstance(value, Record):
        return Record(value.names, freeze(value.values), -1)
    if not isinstance(value, tuple):
        return value
    parts: tuple[Any, ...] = ()
    for part in value:
        parts = (*parts, freeze(part))
    return parts


def freeze_for_searching(items: List, are_integers: Any) -> Searched:
    least, bits = 0, allocate(0, "u1")
    if are_integers and len(items.items):
        least = most = items.items[0]
        for each in items:
            least, most = min(least, each), max(most, each)
        if below(most - least, _MOST_BITS):
            bits = allocate((most - least >> 3) + 2, "u1")
            for each in items:
                bits[each - least >> 3] |= 1 << (each - least & 7)
    return Searched(freeze(items).items, freeze(make("set", items)), least, frozen(bits))


@overload("in", is_first=True)
def _search(wanted: int | float | Text | None, items: Searched) -> bool:
    if isinstance(wanted, int) and len(items.bits):
        at, last = wanted - items.least, len(items.bits) - 1
        return items.bits[choose(below(at >> 3, last), at >> 3, last)] >> (at & 7) & 1 != 0
    return has(wanted, items.members)
