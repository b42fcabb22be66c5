"""Lists, tuples, deques and ranges: making them, changing them, and what their typed overloads leave out."""

from __future__ import annotations

import operator
import sys
from collections import deque
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait, Yields
from pinfold.packs.generals import general, synonym
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import Array, refuse_whole
from pinfold.packs.values.containers import among, occurrences, position, slice_of
from pinfold.packs.values.internals import DEQUES, SET_VIEWS, VIEWS, Deque, kind_of
from pinfold.packs.values.iterators import ITEM_BYTES, as_iterable, checked_range, chunks, extend, index_of
from pinfold.packs.values.reductions import in_order
from pinfold.packs.values.types import LIST, TUPLE, admit, wrong_type
from pinfold.packs.values.walks import ORDERINGS, ordered
from pinfold.packs.words import W64

_MAKES: dict[str, Any] = {"traits": Trait.FRESH | Trait.DRAINS, "yields": Yields.SAME_ITEMS}
_CHANGING = (list, *DEQUES)
changing = partial(general, traits=Trait.CHANGES)


def _moving(execution: Execution, items: Any, size: int = 0) -> None:
    """Pay for moving all the items along. A deque does that a block at a time."""
    execution.afford(100 + len(items) * (1 if type(items) is list else 4), size)


def _index(items: Any, index: Any) -> int:
    if type(index) not in (int, bool):
        raise wrong_type(index, f"{kind_of(items)} indices must be integers or slices, not {kind_of(index)}")
    return index  # type: ignore[no-any-return]


@general("list", gives=LIST, cls=list, **_MAKES)
def _list(execution: Execution, iterable: Any = (), /) -> list[Any]:
    execution.charge(10)
    return extend(execution, [], iterable)  # type: ignore[no-any-return]


@general("tuple", gives=TUPLE, cls=tuple, **_MAKES)
def _tuple(execution: Execution, iterable: Any = (), /) -> tuple[Any, ...]:
    items = as_iterable(execution, iterable)
    execution.afford(200 + len(items) * 20, 64 + len(items) * (8 if type(items) in (list, tuple) else 96))
    return tuple(items)


@general("collections.deque", traits=Trait.FRESH, cls=deque)
def _deque(execution: Execution, iterable: Any = (), maxlen: Any = None) -> deque[Any]:
    execution.allocate(768)
    return _extended(execution, Deque(maxlen=None if maxlen is None else index_of(maxlen)), iterable)  # type: ignore[no-any-return]


synonym("deque", "collections.deque")


changing("+=", on=[Array], at=1)(refuse_whole)  # NumPy would add to each item.


@changing("+=", on=_CHANGING)
def _extended(execution: Execution, items: Any, iterable: Any, /) -> Any:
    if type(items) is list or items.maxlen is None:
        return extend(execution, items, iterable)
    for chunk in chunks(execution, list(items) if iterable is items else iterable):
        execution.allocate(len(chunk) * ITEM_BYTES)
        items.extend(chunk)
    return items


@changing(".extend", gives=NONE, on=_CHANGING)
def _extend(execution: Execution, items: Any, iterable: Any, /) -> None:
    _extended(execution, items, iterable)


@changing(".extendleft", gives=NONE, on=DEQUES)
def _extend_left(execution: Execution, items: deque[Any], iterable: Any, /) -> None:
    items.extendleft(extend(execution, [], iterable))


@changing("*=", on=[list])
def _repeated(execution: Execution, items: list[Any], count: Any, /) -> list[Any]:
    size = len(items) * max(index_of(count), 0)
    execution.afford(size * 10, size * 8)
    items *= count
    return items


def _adding(name: str, execution: Execution, items: Any, item: Any, /) -> None:
    execution.allocate(48)
    getattr(items, name)(item)


changing(".append", gives=NONE, on=_CHANGING)(partial(_adding, "append"))
changing(".appendleft", gives=NONE, on=DEQUES)(partial(_adding, "appendleft"))


@changing(".insert", gives=NONE, on=_CHANGING)
def _insert(execution: Execution, items: Any, index: Any, item: Any, /) -> None:
    _moving(execution, items, 48)
    items.insert(index_of(index), item)


@changing(".pop", on=[list])
def _pop(execution: Execution, items: list[Any], index: Any = -1, /) -> Any:
    if index_of(index) != -1:
        _moving(execution, items)
    return admit(items.pop(index), execution)


changing(".pop", on=DEQUES)(lambda execution, items, /: admit(items.pop(), execution))
changing(".popleft", on=DEQUES)(lambda execution, items, /: admit(items.popleft(), execution))


@changing(".remove", gives=NONE, on=_CHANGING)
def _remove(execution: Execution, items: Any, wanted: Any, /) -> None:
    try:
        index = position(execution, items, wanted)
    except ValueError:
        if type(items) in DEQUES and sys.version_info < (3, 14):
            raise
        raise ValueError(f"{kind_of(items)}.remove(x): x not in {kind_of(items)}") from None
    _delete(execution, items, index)


@changing(".reverse", gives=NONE, on=_CHANGING)
def _reverse(execution: Execution, items: Any, /) -> None:
    _moving(execution, items)
    items.reverse()


@changing(".rotate", gives=NONE, on=DEQUES)
def _rotate(execution: Execution, items: deque[Any], count: Any = 1, /) -> None:
    execution.afford(100 + min(abs(index_of(count)), len(items)) * 4)
    items.rotate(count)


@changing(".sort", gives=NONE, on=[list], takes_functions=("key",))
def _sort(execution: Execution, items: list[Any], /, *, key: Any = None, reverse: Any = False) -> None:
    """As in CPython, the list is empty while the keys are computed."""
    taken = extend(execution, [], items)
    items.clear()
    try:
        taken = in_order(execution, taken, reverse, key)
        if items:
            raise ValueError("list modified during sort")
    finally:
        items[:] = taken


@general(".copy", on=_CHANGING, traits=Trait.FRESH)
def _copy(execution: Execution, items: Any, /) -> Any:
    execution.afford(200 + len(items) * 10, 768 + len(items) * 8)
    return items.copy() if type(items) is list else Deque(items, items.maxlen)


@changing("[]=", gives=NONE, on=_CHANGING)
def _set_item(execution: Execution, items: Any, index: Any, item: Any, /) -> None:
    execution.afford(100 + (len(items) // 16 if type(items) in DEQUES else 0), 32)
    items[_index(items, index)] = item


@changing("del[]", gives=NONE, on=_CHANGING)
def _delete(execution: Execution, items: Any, index: Any, /) -> None:
    _moving(execution, items)
    del items[_index(items, index)]


@changing("[:]=", gives=NONE, on=[list])
def _set_slice(execution: Execution, items: list[Any], start: Any, stop: Any, step: Any, iterable: Any, /) -> None:
    part, new = slice_of(start, stop, step), extend(execution, [], iterable)
    execution.afford(len(items) * 10, len(new) * 8)
    items[part] = new


@changing("del[:]", gives=NONE, on=[list])
def _delete_slice(execution: Execution, items: list[Any], start: Any, stop: Any, step: Any, /) -> None:
    execution.afford(len(items) * 10)
    del items[slice_of(start, stop, step)]


@general("[]", on=[*DEQUES, range])
def _item(execution: Execution, items: Any, index: Any, /) -> Any:
    execution.afford(100 + (min(abs(_index(items, index)), len(items)) // 16 if type(items) in DEQUES else 0))
    return admit(items[_index(items, index)], execution)


@general("[:]", on=[range])
def _subrange(execution: Execution, numbers: range, start: Any, stop: Any, step: Any, /) -> range:
    execution.charge(40)
    part = numbers[slice_of(start, stop, step)]
    return checked_range(*map(admit, (part.start, part.stop, part.step)))


@general("in", gives=BOOL, on=[*DEQUES, range, *(VIEWS - SET_VIEWS)], at=1)
def _contains(execution: Execution, wanted: Any, items: Any, /) -> bool:
    return wanted in items if type(items) is range and type(wanted) in (int, bool) else among(execution, wanted, items)


@general(".index", gives=W64, on=[list, tuple, *DEQUES, range])
def _index_of(execution: Execution, items: Any, wanted: Any, start: Any = 0, stop: Any = W64.high, /) -> int:
    items = as_iterable(execution, items)
    first, last, _ = slice(index_of(start), index_of(stop)).indices(len(items))
    part = extend(execution, [], items)[first:last]
    return first + position(execution, tuple(part) if type(items) is tuple else part, wanted)


@general("+", on=DEQUES)
def _joined(execution: Execution, first: deque[Any], second: Any, /) -> Any:
    if type(second) not in DEQUES:
        raise TypeError(f'can only concatenate deque (not "{kind_of(second)}") to deque')
    return _extended(execution, _copy(execution, first), second)


general(".count", gives=W64, on=[*DEQUES, range])(occurrences)
general("len", gives=W64, on=[*DEQUES, range, *VIEWS])(lambda execution, items, /: len(items))
general("@maxlen", on=DEQUES)(lambda execution, items, /: items.maxlen)
for _name in ("start", "stop", "step"):
    general(f"@{_name}", on=[range])(lambda execution, numbers, read=operator.attrgetter(_name), /: read(numbers))
for _operator, _compare in ORDERINGS.items():
    general(_operator, gives=BOOL, on=DEQUES)(partial(ordered, _compare))
