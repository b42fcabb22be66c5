"""The callables on `str`: its operators, its harmless methods, and regular expressions in linear time."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from operator import countOf
from typing import Any

from pinfold.execution import EXECUTION, Execution
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.declare import builtin
from pinfold.packs.floats import F64
from pinfold.packs.numbers.common import some
from pinfold.packs.numbers.comparisons import member_of
from pinfold.packs.optionals import NONE
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.iterators import as_iterable
from pinfold.packs.values.shortcuts import UNCHECKED, Unchecked, pay_when_repeated, with_shortcut
from pinfold.packs.values.types import LIST, OBJECT, PACK, SHORT, STR, TUPLE, admit, value_callable
from pinfold.packs.words import W64, overflow
from pinfold.semantics import Constant, Descriptor, Effect, Inline, Type

MOST_COMPARED = 64
"""Machine code tests for membership among up to this many strings, one by one."""

_PURE = Effect.PURE
_OBJECT_BYTES = 64


def width(*texts: str) -> int:
    """Bytes for each character, at most."""
    return 1 if all(map(str.isascii, texts)) else 4


def search_time(text: str, part: Any, backward: bool = False) -> int:
    """A bound on a search's nanoseconds. CPython searches for a long part in linear time, but only forward."""
    size = len(part) if type(part) is str else 1
    return len(text) * (2 + (size if backward else min(size, 100)) // 2)


def _contains(execution: Execution, part: str, text: str) -> bool:
    execution.afford(search_time(text, part))
    return part in text


MOST_LITERAL = 64
"""A literal of up to this many characters is quick to compare, and is searched for in linear time."""

_QUICK_SCAN = 1024
"""A string of fewer characters is compared or searched unpaid. That allocates nothing, so even a loop may do it."""


def _comparison(spelling: str, id: str, expression: str, native: object) -> Descriptor:
    """Declare a test that reads no more than the shorter of two strings, and give its form that does not pay.

    Machine code runs that form, and pays for long strings in its own way.
    """
    evaluator = Inline(expression.format("a", "b"))
    unchecked = builtin(PACK, id, [STR, STR], BOOL, evaluator, native)

    def paying(execution: Execution, first: str, second: str) -> Any:
        execution.afford(min(len(first), len(second)) * width(first, second))
        return evaluator(first, second)

    is_small = f"len({{1}}) < {_QUICK_SCAN}"
    checked = with_shortcut(spelling, [STR, STR], BOOL, expression, is_small, paying, native=unchecked, effects=_PURE)
    UNCHECKED[checked] = Unchecked(unchecked, (0, 1), any)
    return unchecked


EQUAL = _comparison("==", "text.equal", "{0} == {1}", "text.equal")
_comparison("!=", "text.unequal", "{0} != {1}", lambda a, b: NOT(EQUAL(a, b)))
_comparison(".startswith", "text.starts_with", "{0}.startswith({1})", "text.starts_with")
_comparison(".endswith", "text.ends_with", "{0}.endswith({1})", "text.ends_with")
value_callable("bool", [STR], BOOL, 'a != ""', "text.nonempty", effects=_PURE)
value_callable("len", [STR], W64, "len(a)", effects=_PURE)
with_shortcut("in", [STR, STR], BOOL, "{0} in {1}", f"len({{1}}) < {SHORT}", _contains)
CONTAINS_LITERAL = builtin(
    PACK, "py.contains_literal", [STR, STR], BOOL,
    Inline(f"c in b if len(b) < {_QUICK_SCAN} else contains(a, c, b)", contains=_contains),
    builtin(PACK, "text.contains", [STR, STR], BOOL, "b in a", "text.contains"), providers=(EXECUTION,),
)  # fmt: skip
"""Whether a string holds a short literal. That search is linear, so machine code can do it."""


def _any_of(text: Any, values: frozenset[str]) -> Any:
    return some(Constant(BOOL, False), *(EQUAL(text, value) for value in sorted(values)))


FEW, MANY = (
    builtin(
        PACK, f"member.{name}", [STR], BOOL, "a in values", native, hook=member_of(STR), required={"values": frozenset}
    )
    for name, native in (("few", _any_of), ("many", None))
)


def _concatenate(execution: Execution, first: str, second: str) -> str:
    size = (len(first) + len(second)) * width(first, second)
    execution.afford(size, size)
    return first + second


def _repeat(execution: Execution, text: str, times: int) -> str:
    size = len(text) * max(times, 0) * width(text)
    execution.afford(size, size)
    return text * times


def _ordered(expression: Inline, execution: Execution, first: str, second: str) -> Any:
    execution.afford(min(len(first), len(second)))
    return expression(first, second)


value_callable("+", [STR, STR], STR, _concatenate, charged=True)
value_callable("*", [STR, W64], STR, _repeat, charged=True)
value_callable("*", [W64, STR], STR, lambda execution, times, text: _repeat(execution, text, times), charged=True)
for _operator in ("<", "<=", ">", ">="):
    value_callable(_operator, [STR, STR], BOOL, partial(_ordered, Inline(f"a {_operator} b")), charged=True)

Cost = Callable[..., tuple[int, int]]


def _quick_when_short(name: str, shape: list[Type], result: Type, paying: Callable[..., Any]) -> None:
    """Declare a method whose work and result are small if its strings are."""
    parameters = [STR, *shape]
    operands = [f"{{{index}}}" for index in range(len(parameters))]
    lengths = " + ".join(f"len({each})" for each, type in zip(operands, parameters, strict=True) if type is STR)
    quick = f"{operands[0]}.{name}({', '.join(operands[1:])})"
    pay_when_repeated(with_shortcut(f".{name}", parameters, result, quick, f"{lengths} < {SHORT}", paying), paying)


def _method(name: str, result: Type, cost: Cost, *shapes: list[Type]) -> None:
    """Declare a method of `str`, with each shape of arguments. `cost` gives bounds on nanoseconds and bytes."""
    method = getattr(str, name)

    def call(execution: Execution, *operands: Any) -> Any:
        execution.afford(*cost(*operands))
        return method(*operands)

    for shape in shapes or [[]]:
        if cost is _padded:
            value_callable(f".{name}", [STR, *shape], result, call, charged=True)
        else:
            _quick_when_short(name, shape, result, call)


def _recased(ascii_bytes: int, text: str) -> tuple[int, int]:
    return (len(text) * 8, len(text) * ascii_bytes) if text.isascii() else (len(text) * 40, len(text) * 24)


def _stripped(text: str, characters: str | None = None) -> tuple[int, int]:
    return len(text) * (10 + len(characters or "") // 2), len(text) * width(text)


def split(name: str, execution: Execution, text: str, *more: Any, keeps_ends: bool = False) -> Any:
    """A method that splits. Memory for the most pieces possible must be free, and what is unused is given back."""
    separator, most = more[0] if more else None, more[1] if len(more) > 1 else -1
    searching = search_time(text, separator, backward=name[0] == "r") + len(text) * 10
    execution.afford(searching)
    bound = text.count(separator) if separator else len(text) // (1 if name == "splitlines" else 2)
    bound = min(bound, most if most >= 0 else bound) + 1
    execution.afford(searching + bound * 50, len(text) * width(text) + bound * _OBJECT_BYTES)
    pieces = text.splitlines(True) if keeps_ends else getattr(text, name)(*more)
    execution.allocate((len(pieces) - bound) * _OBJECT_BYTES)
    return pieces


def _parted(backward: bool, text: str, separator: str) -> tuple[int, int]:
    return search_time(text, separator, backward), len(text) * width(text) + 4 * _OBJECT_BYTES


def _padded(text: str, size: int, filler: str = " ") -> tuple[int, int]:
    size = max(size, len(text)) * width(text, filler)
    return size, size


def _found(backward: bool, text: str, part: str, *bounds: int | None) -> tuple[int, int]:
    return search_time(text, part, backward) + len(text) * 4, 0


for _name in ("upper", "lower", "casefold"):
    _method(_name, STR, partial(_recased, 1))
for _name in ("title", "capitalize", "swapcase"):
    _method(_name, STR, partial(_recased, 5))  # Even for ASCII, CPython works in a buffer of four bytes a character.
for _name in ("alnum", "alpha", "ascii", "decimal", "digit", "lower", "numeric", "space", "title", "upper"):
    _method(f"is{_name}", BOOL, lambda text: (len(text) * 10, 0))
for _name in ("strip", "lstrip", "rstrip"):
    _method(_name, STR, _stripped, [], [STR], [NONE])
for _name in ("removeprefix", "removesuffix"):
    _method(_name, STR, lambda text, part: _stripped(text), [STR])
for _name in ("ljust", "rjust", "center"):
    _method(_name, STR, _padded, [W64], [W64, STR])
_method("zfill", STR, _padded, [W64])
for _name in ("find", "rfind", "index", "rindex", "count"):
    _bounds = [bounds for count in range(3) for bounds in product([W64, NONE], repeat=count)]
    _method(_name, W64, partial(_found, _name[0] == "r"), *[[STR, *bounds] for bounds in _bounds])
for _name in ("split", "rsplit"):
    for _shape in ([], [STR], [NONE], [STR, W64], [NONE, W64]):
        _quick_when_short(_name, _shape, LIST, partial(split, _name))
_quick_when_short("splitlines", [], LIST, partial(split, "splitlines"))
for _name in ("partition", "rpartition"):
    _method(_name, TUPLE, partial(_parted, _name[0] == "r"), [STR])


def _replace(execution: Execution, text: str, old: str, new: str, most: int = -1) -> str:
    execution.afford(2 * search_time(text, old) + len(text) * 10)
    count = min(text.count(old), most if most >= 0 else len(text) + 1)
    size = (len(text) + count * len(new)) * width(text, new)
    execution.afford(size + count * 10, size)
    return text.replace(old, new, most)


value_callable(".replace", [STR, STR, STR], STR, _replace, charged=True)
value_callable(".replace", [STR, STR, STR, W64], STR, _replace, charged=True)


def texts_in(execution: Execution, items: Any) -> list[str]:
    """The items of an iterable, which must all be strings."""
    items = as_iterable(execution, items)
    execution.afford(len(items) * 50)
    if type(items) in (list, tuple) and countOf(map(type, items), str) == len(items):
        return items  # type: ignore[no-any-return]
    execution.afford(len(items) * 100, len(items) * (_OBJECT_BYTES + 24 if type(items) is str else 8))
    texts = [item if type(item) is str else admit(item, execution) for item in items]
    for index, text in enumerate(texts):
        if type(text) is not str:
            raise TypeError(f"sequence item {index}: expected str instance, {kind_of(text)} found")
    return texts


def join(execution: Execution, separator: str, items: Any) -> str:
    """Memory for the widest characters must be free, and what is unused is given back."""
    texts = texts_in(execution, items)
    length = sum(map(len, texts)) + len(separator) * len(texts)
    size = length * (4 if length * 8 < execution.memory else width(separator, *texts))
    execution.afford(length * 2, size)
    joined = separator.join(texts)
    execution.memory += max(size - joined.__sizeof__(), 0)
    return joined


def _has_end(name: str, execution: Execution, text: str, ends: tuple[Any, ...]) -> Any:
    choices = tuple(texts_in(execution, ends))
    execution.afford(sum(map(len, choices)))
    return getattr(text, name)(choices)


value_callable(".join", [STR, OBJECT], STR, join, charged=True)
for _name in ("startswith", "endswith"):
    value_callable(f".{_name}", [STR, TUPLE], BOOL, partial(_has_end, _name), charged=True)


def parse_int(execution: Execution, text: str, base: int = 10) -> Any:
    digits = min(len(text), sys.get_int_max_str_digits() or len(text))
    quoted = 0 if len(text) < SHORT else len(text) * 10 * width(text)  # The error quotes all of it, and then cuts it.
    execution.afford(len(text) * 30 + digits**2 // 50, quoted)
    return number if W64.holds(number := int(text, base)) else overflow()


def _parse_float(execution: Execution, text: str) -> float:
    execution.afford(len(text) * 40, len(text) * 10 * width(text))  # The error quotes all of it.
    return float(text)


value_callable("int", [STR], W64, parse_int, charged=True)
value_callable("int", [STR, W64], W64, parse_int, charged=True)
value_callable("float", [STR], F64, _parse_float, charged=True)
