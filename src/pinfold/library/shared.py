"""The values that all rows of a table share. They are built once, and are read-only in the verifier's eyes too."""

from __future__ import annotations

from typing import Any

from pinfold.library.dicts import Dict, FrozenDict, Record
from pinfold.library.lists import FrozenList, List
from pinfold.library.primitives import Buffer, allocate, frozen, overload
from pinfold.library.sets import FrozenSet, Set, SharedSet, make
from pinfold.library.tables import Table, has
from pinfold.library.values import Row, Text


class Searched(FrozenList):
    """A list that code searches, with its items as a set."""

    members: SharedSet


def _all_frozen(items: Buffer[Any], count: int) -> Buffer[Any]:
    made = allocate(count)
    for at in range(count):
        made[at] = freeze(items[at])
    return frozen(made)


def _table(cls: Any, table: Table) -> Any:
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


def freeze_for_searching(items: List) -> Searched:
    return Searched(freeze(items).items, freeze(make("set", items)))


@overload("in", is_first=True)
def _search(wanted: int | float | Text | None, items: Searched) -> bool:
    return has(wanted, items.members)
