"""The callables that build containers, for displays and comprehensions."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.declare import TRAPS
from pinfold.packs.values.containers import merge_into, slice_of, table_of
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.iterators import CHUNK, ITEM_BYTES
from pinfold.packs.values.shortcuts import ALWAYS_PAYING
from pinfold.packs.values.types import (
    ALLOCATING,
    ATOMS,
    DICT,
    LIST,
    OBJECT,
    PAYING,
    SET,
    STR,
    TUPLE,
    is_mapping,
    objects_to,
    plumbing,
    wrong_type,
)
from pinfold.packs.values.walks import as_key, as_set, classes_in, key_chunks, survey, within_depth
from pinfold.semantics import Descriptor, Effect, Inline, Type
from pinfold.semantics.inline import OPERANDS, Tailored

MOST_INLINE = len(OPERANDS) - 1
_FEW_MEMBERS = 1000
_WRITES = Effect.WRITES_STATE | TRAPS


def _build(cls: type, execution: Execution, *items: Any, allocates: int = 0) -> Any:
    execution.afford(len(items) * 20, 0 if allocates else 64 + len(items) * ITEM_BYTES)
    return cls(items)


@cache
def _spelled_out(brackets: str, count: int) -> Inline:
    return Inline(brackets[0] + "".join(f"{letter}, " for letter in OPERANDS[1 : count + 1]) + brackets[1])


def _display(type: Type, cls: Any, brackets: str, effects: Effect) -> Descriptor:
    """A call that says what it `allocates` is a display of CPython's own."""

    def tailor(count: int, attributes: Mapping[str, Any]) -> Inline | None:
        return _spelled_out(brackets, count) if attributes.get("allocates") and count <= MOST_INLINE else None

    evaluator = Tailored(partial(_build, cls), tailor)
    return plumbing(cls.__name__, None, None, evaluator, effects, hook=objects_to(type), **PAYING, **ALLOCATING)


NEW_LIST = _display(LIST, list, "[]", Effect.ALLOCATES | TRAPS)
NEW_TUPLE = _display(TUPLE, tuple, "()", TRAPS)
APPEND = plumbing("append", [LIST, OBJECT], None, "a.append(b)", _WRITES, **ALLOCATING)


def _fold(execution: Execution, items: list[Any], fold: Any) -> None:
    """Replace numbers with their sum, least or greatest. From Python 3.12, a sum of floats needs all of them."""
    if classes_in(items) <= ({int, bool} if sys.version_info >= (3, 12) and fold is sum else {int, bool, float}):
        execution.charge(len(items))
        items[:] = [fold(items)]


FOLD = plumbing(
    "fold", [LIST], None, Inline(f"None if len(b) % {CHUNK} else shorten(a, b, fold)", shorten=_fold), _WRITES,
    required={"fold": object}, **PAYING,
)  # fmt: skip
"""Keeps a list short that is gathered only for the function `fold`."""


def _table(execution: Execution, flat: list[Any]) -> dict[Any, Any]:
    if len(flat) > 32:
        return table_of(execution, flat[::2], flat[1::2])  # type: ignore[no-any-return]
    execution.afford(len(flat) * 100, 64 + len(flat) * 64)
    table, rest = {}, iter(flat)
    for key in rest:
        table[key if type(key) is str and len(key) < 100 else as_key(execution, key, 16)] = next(rest)
    return table


def _add_entries(execution: Execution, flat: list[Any], mapping: Any) -> list[Any]:
    if not is_mapping(mapping):
        raise wrong_type(mapping, f"'{kind_of(mapping)}' object is not a mapping")
    entries = merge_into(execution, {}, mapping).items()
    flat += [part for entry in entries for part in entry]
    return flat


def _keywords(execution: Execution, flat: list[Any]) -> dict[Any, Any]:
    named = _table(execution, flat)
    if len(named) * 2 < len(flat):
        raise TypeError("the call got multiple values for a keyword argument")
    return named


def _closed_tuple(execution: Execution, items: list[Any]) -> tuple[Any, ...]:
    execution.afford(len(items) * 10, len(items) * 8)
    return tuple(items)


# A list is written only until one of these closes it, which is why reading one is repeatable.
CLOSE = {
    LIST: plumbing("close_list", [LIST], LIST, "a", _WRITES),
    TUPLE: plumbing("close_tuple", [LIST], TUPLE, _closed_tuple, _WRITES, **PAYING),
    DICT: plumbing("close_dict", [LIST], DICT, _table, _WRITES, **PAYING),
    SET: plumbing("close_set", [LIST], SET, as_set, _WRITES, **PAYING),
}


def _reinserted(execution: Execution, members: set[Any]) -> Any:
    execution.afford(len(members) * 20, len(members) * 8)
    return as_set(execution, list(members))


def _copied_set(execution: Execution, members: set[Any]) -> set[Any]:
    execution.afford(200 + len(members) * 40, 256 + len(members) * 64)
    copy = members.copy()
    execution.look_at_clock()  # Keys that collide may have made it slow.
    return copy


def _add_members(execution: Execution, holder: list[set[Any]], iterable: Any) -> list[set[Any]]:
    """CPython makes room for all of a set or a dict at once, which decides the order of the result."""
    is_small_table = type(iterable) in (set, frozenset, dict) and len(iterable) < _FEW_MEMBERS
    if is_small_table and (found := survey(execution, iterable, ATOMS | {tuple})):
        execution.afford(200 + found.weight, len(iterable) * ITEM_BYTES)
        holder[0].update(iterable)
    else:
        for chunk in key_chunks(execution, iterable):
            holder[0].update(chunk)
    execution.look_at_clock()
    return holder


ADD_MEMBERS = plumbing("add_members", [LIST, OBJECT], LIST, _add_members, _WRITES, **PAYING)
"""Adds the items of an iterable to the set that a list holds, until `CLOSE_MEMBERS` gives that set."""
CLOSE_MEMBERS = plumbing("close_members", [LIST], SET, "a[0]", _WRITES)
# CPython builds a set of constants while compiling, twice before 3.14, and then copies it. Each may change its order.
REINSERT = plumbing("reinsert", [SET], SET, _reinserted, _WRITES, **PAYING)
COPY_SET = plumbing("copy_set", [SET], SET, _copied_set, _WRITES, **PAYING)
NEW_RECORD = plumbing(
    "record", [TUPLE], DICT, "dict(zip(keys, a))", Effect.ALLOCATES | TRAPS, required={"keys": tuple}, **ALLOCATING
)
"""A small dict of some values, whose `keys` are short literal strings."""
CLOSE_KEYWORDS = plumbing("close_keywords", [LIST], DICT, _keywords, _WRITES, **PAYING)
ADD_ENTRIES = plumbing("add_entries", [LIST, OBJECT], LIST, _add_entries, _WRITES, **PAYING)
"""Appends each key of a mapping, and its value."""
SLICE = plumbing("slice", [OBJECT] * 3, OBJECT, slice_of, TRAPS)
"""A slice among the indices of an array."""
WITHIN_DEPTH = {
    type: plumbing(f"within_depth.{type}", [type], type, within_depth, TRAPS, **PAYING)
    for type in (LIST, TUPLE, DICT, SET)
}
# The parts of an f-string are literals, or short, or have paid for their place in it.
JOIN = plumbing("join", None, None, lambda *texts: "".join(texts), TRAPS, hook=objects_to(STR))


def _join(execution: Execution, *texts: str) -> str:
    joined = "".join(texts)
    execution.afford(300 * len(texts) + len(joined), joined.__sizeof__())
    return joined


ALWAYS_PAYING[JOIN] = plumbing("join.paying", None, None, _join, TRAPS, hook=objects_to(STR), **PAYING)
