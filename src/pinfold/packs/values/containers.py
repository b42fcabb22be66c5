"""Lists, tuples, dicts and sets: reading them and building them."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from pinfold.diagnostics import suggestion
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.floats import F64
from pinfold.packs.values import decimals, text, times  # noqa: F401  (Their overloads must be tried first.)
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.shortcuts import ALWAYS_PAYING, ATTEMPTS, TOO_LARGE
from pinfold.packs.values.types import (
    ATOMS,
    DATES,
    DICT,
    LIST,
    OBJECT,
    PACK,
    READY,
    SET,
    SHORT,
    STR,
    TUPLE,
    Done,
    admit,
    is_mapping,
    value_callable,
    whole,
)
from pinfold.packs.values.walks import (
    NOT_THERE,
    ORDERINGS,
    as_iterable,
    as_key,
    equal,
    find_key,
    ordered,
    refuse,
    within_depth,
)
from pinfold.packs.words import SMALL, W64
from pinfold.semantics import Descriptor, Effect, Inline, Refusal, Site, Type

ITEM_BYTES = 128
"""An item's place in a container, and a small value of its own."""

_MOST_SUGGESTING = 1_000_000
"""The nanoseconds that the search for a near name takes at worst."""

VALUES_AS_OPERAND = "no operator takes `values()`; sort them first"

_charged = partial(value_callable, charged=True)


def _plumbing(
    id: str, parameters: list[Type] | None, result: Type | None, evaluator: Any, effects: Effect, **more: Any
) -> Descriptor:
    """A callable that the front end emits for syntax, and that no name leads to."""
    return builtin(PACK, f"py.{id}", parameters, result, evaluator, None, effects, **more)


def _check_box(site: Site) -> Type:
    if len(site.arguments) != 1:
        raise Refusal("type.arity", "it takes one argument")
    return OBJECT


def _objects_to(result: Type) -> Callable[[Site], Type]:
    def check(site: Site) -> Type:
        if any(type is not OBJECT for type in site.arguments):
            raise Refusal("type.mismatch", "every argument must be an object")
        return result

    return check


BOX = _plumbing("box", None, None, "a", Effect.PURE, hook=_check_box)


def truth(execution: Execution, value: Any) -> bool:
    value = admit(value, execution)
    if type(value) in READY or type(value) is int:
        return bool(value)
    return len(value) > 0 if is_mapping(value) else bool(record_of(execution, value) or refuse(value))


_TRUTH = Inline("b is True or (bool(b) if type(b) in listed else truth(a, b))", listed=READY | {int}, truth=truth)
_charged("bool", [OBJECT], BOOL, _TRUTH)

_charged("==", [OBJECT, OBJECT], BOOL, equal)
_charged("!=", [OBJECT, OBJECT], BOOL, lambda execution, left, right: not equal(execution, left, right))
EQUALS_TEXT = _plumbing(
    "equals_text", [OBJECT, STR], BOOL, Inline("b == c if type(b) is str else equal(a, b, c)", equal=equal), TRAPS,
    providers=(EXECUTION,),
)  # fmt: skip
"""Equality with a short literal, which is quick to compare."""


def _concatenate(execution: Execution, first: Any, second: Any) -> Any:
    execution.afford((len(first) + len(second)) * 10, (len(first) + len(second)) * 8)
    return first + second


def _repeat(execution: Execution, first: Any, second: Any) -> Any:
    items, count = (second, first) if type(first) in (int, bool) else (first, second)
    execution.afford(len(items) * max(count, 0) * 10, len(items) * max(count, 0) * 8)
    return items * count


def _positions(execution: Execution, items: Any, wanted: Any) -> Any:
    for index, item in enumerate(items):
        execution.charge(12)
        if equal(execution, item, wanted, 1):
            yield index


def _position(execution: Execution, items: Any, wanted: Any) -> Any:
    for index in _positions(execution, items, wanted):
        return index
    raise ValueError("the value is not in the list")


def _among(execution: Execution, wanted: Any, items: Any) -> bool:
    return next(_positions(execution, items, wanted), None) is not None


def _has_key(execution: Execution, key: Any, table: Any) -> bool:
    return find_key(execution, table, key) is not NOT_THERE and (type(key) is str or equal(execution, key, key))


def _among_literals(
    execution: Execution, value: Any, values: frozenset[Any], decimals: frozenset[Any], hashed: bool
) -> bool:
    """Whether the value is among literals. `decimals` are the same literals, with each float read as a decimal."""
    if type(value) in DATES:  # No literal is a date, but a string must be refused.
        execution.charge(len(values) * 12)
        return any(equal(execution, value, each) for each in values)
    if type(value) is Decimal:
        execution.charge(value.__sizeof__() // 32)
        return value in decimals
    if type(value) in ATOMS:
        if type(value) is str and len(value) >= SHORT:
            execution.afford(len(value))
        return value in values
    return hashed and as_key(execution, value, len(values)) in values


_AMONG = f"b in values if type(b) is str and len(b) < {SHORT} else among(a, b, values, decimals, hashed)"
AMONG = _plumbing(
    "among", [OBJECT], BOOL, Inline(_AMONG, among=_among_literals), TRAPS,
    required={"values": frozenset, "decimals": frozenset, "hashed": bool}, providers=(EXECUTION,),
)  # fmt: skip


def _sliced(execution: Execution, items: Any, *bounds: Any) -> Any:
    for bound in bounds:
        if type(bound) not in (int, bool, type(None)):
            raise TypeError("slice indices must be integers or None")
    size = len(range(len(items))[slice(*bounds)]) * (text.width(items) if type(items) is str else 8)
    execution.afford(size * 2, size)
    return items[slice(*bounds)]


def _is_ready(expression: str) -> str:
    """A test that the value, left in `t`, needs nothing from `admit`."""
    return f"type(t := {expression}) in ready or type(t) is int and {-SMALL} <= t <= {SMALL}"


_ITEM = Inline(f"t if {_is_ready('b[c]')} else admit(t, a)", ready=READY, admit=admit)
_READY_ITEM = Inline(f"t if {_is_ready('a[b]')} else too_large", ready=READY, too_large=TOO_LARGE)
for _type in (LIST, TUPLE):
    _charged("+", [_type, _type], _type, _concatenate)
    _charged("*", [_type, W64], _type, _repeat)
    _charged("*", [W64, _type], _type, _repeat)
    _charged("in", [OBJECT, _type], BOOL, _among)
    _charged(".index", [_type, OBJECT], W64, _position)
    _charged(".count", [_type, OBJECT], W64, lambda *operands: sum(1 for _ in _positions(*operands)))
    ATTEMPTS[_charged("[]", [_type, W64], OBJECT, _ITEM)] = _READY_ITEM
    for _operator, _compare in ORDERINGS.items():
        _charged(_operator, [_type, _type], BOOL, partial(ordered, _compare))
for _type in (LIST, TUPLE, STR):
    _charged("[:]", [_type, OBJECT, OBJECT, OBJECT], _type, _sliced)
for _type in (LIST, TUPLE, DICT, SET):
    value_callable("len", [_type], W64, "len(a)", effects=Effect.PURE)
for _type in (DICT, SET):
    _charged("in", [OBJECT, _type], BOOL, _has_key)
value_callable("[]", [STR, W64], STR, "a[b]")


def lookup(execution: Execution, table: dict[Any, Any], key: Any) -> Any:
    """The value under a key that must be there. No `__missing__` runs, but a `Counter` gives 0."""
    if type(table) is dict and type(key) is str and len(key) < SHORT and key in table:
        return admit(table[key], execution)
    there = find_key(execution, table, key)
    if there is not NOT_THERE:
        return admit(table[there], execution)
    if isinstance(table, Counter):
        return 0
    raise KeyError(_no_key(execution, table, key))


def _no_key(execution: Execution, table: dict[Any, Any], key: Any) -> str:
    """The message for an absent key. It is paid for, since under on_error="null" every row may need one."""
    if type(key) is not str:
        is_brief = type(key) in ATOMS and key.__sizeof__() < decimals.SMALL_BYTES
        return f"there is no key {key if is_brief else '...'!r}"
    shown = key[:100]
    known = [each for each in islice(table, 200) if type(each) is str] if len(table) < 200 else []
    execution.afford(min(len(known) * len(shown) * 200, _MOST_SUGGESTING))
    return f"there is no key {shown!r}{suggestion(shown, known) if known else ''}"


def get(execution: Execution, table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if type(table) is dict and type(key) is str and len(key) < SHORT and not execution.declared:
        return admit(table.get(key, default), execution)
    there = find_key(execution, table, key)
    return admit(default if there is NOT_THERE else table[there], execution)


def _view(name: str, execution: Execution, table: dict[Any, Any]) -> list[Any]:
    execution.afford(len(table) * 80, len(table) * 72)
    return list(getattr(whole(table, execution), name)())


_charged("[]", [DICT, OBJECT], OBJECT, lookup)
_charged(".get", [DICT, OBJECT], OBJECT, get)
_charged(".get", [DICT, OBJECT, OBJECT], OBJECT, get)
for _name in ("keys", "values", "items"):
    _charged(f".{_name}", [DICT], LIST, partial(_view, _name))

# `otherwise` takes every case but a plain value under that key of a plain dict.
_FIELD = f"t if type(b) is dict and ({_is_ready('b.get(key, absent)')}) else otherwise(a, b)"
FIELD = _plumbing(
    "field", [OBJECT], OBJECT,
    Inline(_FIELD, ready=READY, absent=object()), TRAPS,
    required={"key": str, "otherwise": object}, providers=(EXECUTION,),
)  # fmt: skip


value_callable("frexp", [F64], TUPLE, math.frexp)
value_callable("modf", [F64], TUPLE, math.modf)
value_callable(".is_integer", [F64], BOOL, "a.is_integer()")
value_callable(".bit_length", [W64], W64, "a.bit_length()")


def _holds_none(execution: Execution, iterable: Any) -> bool:
    if type(iterable) not in (list, tuple):
        return False
    execution.afford(len(iterable) * 40)
    return type(None) in map(type, iterable)


def _unpack(execution: Execution, iterable: Any, count: int) -> tuple[Any, ...]:
    iterable = as_iterable(execution, iterable)
    if len(iterable) != count:
        raise ValueError(f"expected {count} values to unpack, found {len(iterable)}")
    return tuple(iterable)


def _append(execution: Execution, items: list[Any], item: Any) -> None:
    execution.allocate(ITEM_BYTES)
    items.append(item)


def _build(cls: type, execution: Execution, *items: Any) -> Any:
    execution.afford(len(items) * 20, 64 + len(items) * ITEM_BYTES)
    return cls(items)


def _table(execution: Execution, flat: list[Any]) -> dict[Any, Any]:
    table: dict[Any, Any] = {}
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        execution.charge(4)
        table[as_key(execution, key, len(table))] = value
    return table


def _set(execution: Execution, items: list[Any]) -> set[Any]:
    members: set[Any] = set()
    for item in items:
        execution.charge(4)
        members.add(as_key(execution, item, len(members)))
    return members


def _merged(execution: Execution, first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    execution.afford((len(first) + len(second)) * 100, (len(first) + len(second)) * ITEM_BYTES)
    return _table(
        execution, [each for table in (first, second) for item in whole(table, execution).items() for each in item]
    )


def _on_sets(operation: Callable[[Any, Any], Any], execution: Execution, first: Any, second: Any) -> Any:
    """An operator on two sets. Their union is built first, which pays for any keys that collide between them."""
    execution.afford((len(first) + len(second)) * 100, (len(first) + len(second)) * ITEM_BYTES)
    _set(execution, [*first, *second])
    return operation(_set(execution, first), _set(execution, second))


def _view_as_operand(execution: Execution, receiver: Any, items: Any, set_like: bool) -> Any:
    """What an operator sees of a method's result: a set, if the method was a dict's and gave a view."""
    if not is_mapping(receiver):
        return items
    if not set_like:
        raise TypeError(VALUES_AS_OPERAND)
    return _view_as_set(execution, items)


def _view_as_set(execution: Execution, items: Any) -> set[Any]:
    items = as_iterable(execution, items)
    execution.allocate(len(items) * ITEM_BYTES)
    return _set(execution, items)


_charged("|", [DICT, DICT], DICT, _merged)
for _operator, _operation in {"|": operator.or_, "&": operator.and_, "-": operator.sub, "^": operator.xor}.items():
    _charged(_operator, [SET, SET], SET, partial(_on_sets, _operation))
for _operator, _operation in ORDERINGS.items():
    _charged(_operator, [SET, SET], BOOL, partial(_on_sets, _operation))

_STATE = Effect.WRITES_STATE | TRAPS
_PAYING: dict[str, Any] = {"providers": (EXECUTION,)}
_ITERATOR = Inline("iter(b if type(b) is list else as_iterable(a, b))", as_iterable=as_iterable)
ITERATE = _plumbing("iterate", [OBJECT], OBJECT, _ITERATOR, Effect.ALLOCATES | TRAPS, **_PAYING)
NEXT = _plumbing(
    "next",
    [OBJECT],
    OBJECT,
    Inline(f"t if {_is_ready('next(b, done)')} else admit(t, a)", done=Done(), ready=READY, admit=admit),
    _STATE,
    **_PAYING,
)
AS_SET = _plumbing("as_set", [OBJECT], SET, _view_as_set, TRAPS, **_PAYING)
AS_OPERAND = _plumbing(
    "as_operand", [OBJECT, OBJECT], OBJECT, _view_as_operand, TRAPS, required={"set_like": bool}, **_PAYING
)
HOLDS_NONE = _plumbing("holds_none", [OBJECT], BOOL, _holds_none, TRAPS, **_PAYING)
IS_DONE = _plumbing("is_done", [OBJECT], BOOL, Inline("type(a) is Done", Done=Done), Effect.PURE)
UNPACK = _plumbing("unpack", [OBJECT], TUPLE, _unpack, TRAPS, required={"count": int}, **_PAYING)
NEW_LIST = _plumbing(
    "list", None, None, partial(_build, list), Effect.ALLOCATES | TRAPS, hook=_objects_to(LIST), **_PAYING
)
NEW_TUPLE = _plumbing("tuple", None, None, partial(_build, tuple), TRAPS, hook=_objects_to(TUPLE), **_PAYING)
APPEND = _plumbing("append", [LIST, OBJECT], None, _append, _STATE, **_PAYING)
# A list is written only until one of these closes it, which is why reading one is repeatable.
CLOSE = {
    LIST: _plumbing("close_list", [LIST], LIST, "a", _STATE),
    DICT: _plumbing("close_dict", [LIST], DICT, _table, _STATE, **_PAYING),
    SET: _plumbing("close_set", [LIST], SET, _set, _STATE, **_PAYING),
}
WITHIN_DEPTH = {
    type: _plumbing(f"within_depth.{type}", [type], type, within_depth, TRAPS, **_PAYING)
    for type in (LIST, TUPLE, DICT, SET)
}
# The parts of an f-string are literals, or short, or have paid for their place in it.
JOIN = _plumbing("join", None, None, lambda *texts: "".join(texts), TRAPS, hook=_objects_to(STR))
ALWAYS_PAYING[JOIN] = _plumbing(
    "join.paying", None, None, lambda x, *texts: text.join(x, "", texts), TRAPS, hook=_objects_to(STR), **_PAYING
)
