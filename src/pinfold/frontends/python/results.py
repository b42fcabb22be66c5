"""The type of a call's result, from its row in the table of built-ins and the types of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import product
from math import prod
from typing import Any

from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Yields
from pinfold.packs.floats import F64
from pinfold.packs.optionals import NONE
from pinfold.packs.values.decimals import MOST_DIGITS, money
from pinfold.packs.values.pytypes import INTEGERS, NAIVE, UNKNOWN, PyType, container, join, join_all, of
from pinfold.packs.values.types import DATETIME, DECIMAL, DICT, LIST, OBJECT, STR, TUPLE
from pinfold.packs.vocabulary import Vocabulary
from pinfold.packs.words import W64
from pinfold.semantics import Type

NUMBERS = frozenset({BOOL, W64, F64, DECIMAL})
_MOST_COMBINATIONS = 32
_MOST_PLACES = 38
"""No column of 38 digits could have more, so an operation that would give more is taken to give no known number."""

Operands = Sequence[PyType]
Literals = Sequence[Any]


def places_in(literal: Any) -> int | None:
    """The decimal places of a literal number, or of text that is one."""
    with suppress(ArithmeticError, TypeError, ValueError):
        if not isinstance(literal, str) or len(literal) <= MOST_DIGITS:
            places = max(0, -(Decimal(repr(literal)) if type(literal) is float else money(literal)).as_tuple().exponent)  # type: ignore[operator]
            return places if places <= _MOST_PLACES else None
    return None


def overloaded(vocabulary: Vocabulary, spelling: str, operands: Operands) -> PyType | None:
    """What the overloads give for every type that the operands may have, or None if none takes any of them."""
    choices = [each.present or each.members for each in operands]
    if prod(map(len, choices)) > _MOST_COMBINATIONS:
        choices = [frozenset({OBJECT}) if len(each) > 1 else each for each in choices]
    results: set[Type] = set()
    for types in product(*choices):
        if OBJECT in types or NONE in types:
            possible = {each.signature.results[0] for each in vocabulary.possible(spelling, types) if each.signature}
            results |= possible if len(possible) == 1 else {OBJECT}
        elif (choice := vocabulary.choose(spelling, types)) and choice.callee.signature:
            results.update(choice.callee.signature.results)
    return join_all(map(of, results)) if results or not all(choices) else None


def in_money(types: Operands, classes: frozenset[Type] = NUMBERS) -> PyType:
    """The type of one of these values, where a number of those classes that meets a `Decimal` becomes one."""
    joined = join_all(types)
    if any(each.present == {DECIMAL} for each in types):
        return joined._replace(members=joined.members - classes | {DECIMAL})
    return joined


def parts_of(type: PyType) -> tuple[PyType, ...] | None:
    return tuple(type.record.fields.values()) if type.record and TUPLE in type.members else type.parts


def _scaled(result: PyType, scale: int | None) -> PyType:
    scale = None if scale is None or scale > _MOST_PLACES else scale
    if scale is None and result.members <= INTEGERS:  # It may come of a power that is a fraction.
        return result._replace(scale=None)
    return result._replace(scale=scale) if DECIMAL in result.members and F64 not in result.members else result


def _like_operands(result: PyType, operands: Operands, literals: Literals) -> PyType:
    if result.members <= NUMBERS:
        return _scaled(result, join_all(operands).scale)
    like = join_all(each for each in operands if not each.members.isdisjoint(result.members))
    return result._replace(item=like.item, key=like.key, zone=like.zone, depth=like.depth)


def _product(result: PyType, operands: Operands, literals: Literals) -> PyType:
    if not result.members <= NUMBERS:
        return _like_operands(result, operands, literals)
    first, second = (each.scale for each in operands)
    return _scaled(result, None if first is None or second is None else first + second)


def _power(result: PyType, operands: Operands, literals: Literals) -> PyType:
    exponent, scale = literals[1], operands[0].scale
    if type(exponent) is not int:
        return result._replace(scale=None)  # Even a power of integers may be a fraction.
    if exponent < 0:
        return result._replace(members=frozenset(F64 if each is W64 else each for each in result.members), scale=None)
    return _scaled(result, None if scale is None else scale * min(exponent, 100))


def _rounded(result: PyType, operands: Operands, literals: Literals) -> PyType:
    return _scaled(result, max(literals[1], 0)) if len(literals) > 1 and type(literals[1]) is int else result


def _parsed(result: PyType, operands: Operands, literals: Literals) -> PyType:
    if type(literals[0]) is str:
        return _scaled(result, places_in(literals[0]))
    return _scaled(result, operands[0].scale) if operands[0].present <= NUMBERS - {F64} else result


def _item(result: PyType, operands: Operands, literals: Literals) -> PyType:
    holder, parts, index = operands[0], parts_of(operands[0]), literals[1]
    if holder.present == {TUPLE} and parts and type(index) is int and -len(parts) <= index < len(parts):
        return parts[index]
    return (holder.item or UNKNOWN) if holder.present <= {LIST, TUPLE, DICT} else result


def _sum_of_items(result: PyType, operands: Operands, literals: Literals) -> PyType:
    """The sum of no items is the start, which is 0 unless it is given."""
    items, start = operands[0].iterated.without_none(), operands[1] if len(operands) > 1 else of(W64)
    if not items.members | start.members <= NUMBERS:
        return result
    total = in_money([items, start]) if start.members == {DECIMAL} else join(items, start)
    return PyType(frozenset(W64 if each in INTEGERS else each for each in total.members), scale=total.scale)


def _product_of_items(result: PyType, operands: Operands, literals: Literals) -> PyType:
    total = _sum_of_items(result, operands, literals)
    return total if total.members <= INTEGERS else total._replace(scale=None)


def _view(item: Callable[[PyType], PyType]) -> Callable[[PyType, Operands, Literals], PyType]:
    def rule(result: PyType, operands: Operands, literals: Literals) -> PyType:
        return container(LIST, item(operands[0])) if operands[0].present == {DICT} else result

    return rule


def _pair(table: PyType) -> PyType:
    parts = table.key or UNKNOWN, table.item or UNKNOWN
    return container(TUPLE, join(*parts), parts=parts)


RULES: dict[Yields, Callable[[PyType, Operands, Literals], PyType]] = {
    Yields.NOTHING: lambda result, operands, literals: result,
    Yields.LIKE_OPERANDS: _like_operands,
    Yields.PRODUCT: _product,
    Yields.POWER: _power,
    Yields.WHOLE: lambda result, operands, literals: _scaled(result, 0),
    Yields.ROUNDED: _rounded,
    Yields.QUANTIZED: lambda result, operands, literals: _scaled(result, operands[1].scale),
    Yields.PARSED: _parsed,
    Yields.NAIVE_TIME: lambda result, operands, literals: result._replace(
        zone=NAIVE if DATETIME in result.members else None
    ),
    Yields.ITEM: _item,
    Yields.SLICE: lambda result, operands, literals: _like_operands(result, operands[:1], literals),
    Yields.SORTED: lambda result, operands, literals: container(LIST, operands[0].iterated),
    Yields.SUM_OF_ITEMS: _sum_of_items,
    Yields.PRODUCT_OF_ITEMS: _product_of_items,
    Yields.TEXTS: lambda result, operands, literals: result._replace(item=of(STR), depth=1),
    Yields.KEYS: _view(lambda table: table.key or UNKNOWN),
    Yields.VALUES: _view(lambda table: table.item or UNKNOWN),
    Yields.PAIRS: _view(_pair),
}


def general(yields: Yields, result: PyType, operands: Operands) -> PyType:
    """What a general overload gives. Even of an object that is no listed container, the items may be known."""
    items = [each.iterated for each in operands]
    if yields is Yields.INTEGERS:
        return result._replace(item=of(W64))
    if yields is Yields.SAME_ITEMS and len(items) == 1:
        return result._replace(item=items[0], depth=operands[0].depth)
    if yields in (Yields.NUMBERED, Yields.ZIPPED) and items:
        parts = [of(W64), items[0]] if yields is Yields.NUMBERED else items
        return result._replace(item=container(TUPLE, join_all(parts), parts=parts))
    return result
