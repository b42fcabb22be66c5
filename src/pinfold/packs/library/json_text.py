"""The module `json`. CPython reads and writes the text, once its depth is known and its size is paid for."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable
from functools import partial
from itertools import accumulate, islice
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general, synonym
from pinfold.packs.values.containers import truth
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import TABLES, DefaultDict, Failure, kind_of
from pinfold.packs.values.iterators import ITEM_BYTES, as_iterable, index_of
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.patterns import Weighed
from pinfold.packs.values.text import join, width
from pinfold.packs.values.types import STR, admit, as_table
from pinfold.packs.values.walks import MOST_DEPTH, deeper, survey, too_deep

_SCALARS = frozenset({type(None), bool, int, float, str})
_WRITABLE = _SCALARS | {list, tuple, dict, DefaultDict}
_ITEM_WEIGHT = 64
"""The least that a survey counts for a value."""
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))
_NOT_COUNTED = bytes(set(range(256)) - set(b"[{,:"))
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_BATCH_CHARACTERS = 1 << 16


# Reading


def _depth(execution: Execution, data: bytes) -> int:
    """How deep the brackets outside strings go. In a faulty text, that bounds how deep they go before the fault."""
    if b"\\" in data:
        execution.afford(len(data) * 10)
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    execution.afford(len(marks) * 60, marks.count(b'"') * 96)
    return max(accumulate(array("b", b"".join(marks.split(b'"')[::2]))), default=0)


def _whole_number(execution: Execution, digits: str) -> Any:
    execution.charge(12)
    return admit(int(digits[:21]))  # JSON has no leading zeros, so that many digits are already too many.


def _hook(execution: Execution, function: Any, held: list[Any], value: Any) -> Any:
    """Call one of the code's functions. Until the parser ends, only `held` shows that its result is live."""
    execution.afford(400, 8)
    held.append(as_function(function)(execution, value))
    return held[-1]


@general("json.loads", "strings", takes_functions=(
    "object_hook", "object_pairs_hook", "parse_float", "parse_int", "parse_constant",
))  # fmt: skip
def _loads(
    execution: Execution,
    s: Any,
    *,
    object_hook: Any = None,
    object_pairs_hook: Any = None,
    parse_float: Any = None,
    parse_int: Any = None,
    parse_constant: Any = None,
    strict: Any = True,
) -> Any:
    if type(s) is not str:
        error = TypeError(f"the JSON object must be str, bytes or bytearray, not {kind_of(s)}")
        raise uncatchable(error) if issubclass(type(s), bytes | bytearray) else error
    execution.afford(2000 + len(s) * 20, len(s) * 3 * width(s))
    data = s.encode(errors="surrogatepass")
    marks = data.translate(None, _NOT_COUNTED)
    holders = marks.count(b"[") + marks.count(b"{")
    items = len(marks) - holders + 1
    depth = holders if holders < MOST_DEPTH else _depth(execution, data)
    if depth >= MOST_DEPTH:
        raise too_deep(MOST_DEPTH)
    size = len(s) * (4 if b"\\u" in data else width(s)) + items * 80 + holders * 200
    execution.afford(len(s) * 20 + items * 150 + holders * 400, size)
    options: dict[str, Any] = {} if strict is True else {"strict": truth(execution, strict)}
    if _LONG_NUMBER in data.translate(_DIGITS):
        options["parse_int"] = partial(_whole_number, execution)
    held = [Weighed(size)]
    for name, function in (
        ("object_hook", object_hook), ("object_pairs_hook", object_pairs_hook), ("parse_float", parse_float),
        ("parse_int", parse_int), ("parse_constant", parse_constant),
    ):  # fmt: skip
        if function is not None:
            options[name] = partial(_hook, execution, function, held)
    execution.descend(units := 8 + 2 * depth)
    try:
        return json.loads(s, **options)
    finally:
        execution.nesting -= units


@general("json.JSONDecodeError", "", cls=json.JSONDecodeError)
def _decode_error(execution: Execution, msg: Any, doc: Any, pos: Any) -> Failure:
    if type(msg) is not str or type(doc) is not str:
        raise uncatchable(TypeError("JSONDecodeError takes two strings and an integer"))
    execution.afford(2000 + (len(msg) + len(doc)) * 4, 1024 + len(msg) * 4)
    error = json.JSONDecodeError(msg, doc, index_of(pos))
    failure = Failure(json.JSONDecodeError, error.args)
    failure.error = error
    return failure


synonym("json.decoder.JSONDecodeError", "json.JSONDecodeError")


def _detail(name: str, execution: Execution, failure: Failure, /) -> Any:
    """An attribute that says where a text is faulty."""
    details = vars(failure.error) if failure.error and failure.cls in (json.JSONDecodeError, re.error) else {}
    if name not in details:
        raise uncatchable(AttributeError(f"this {kind_of(failure)} has no listed attribute `{name}`"))
    return details[name]


for _name in ("msg", "doc", "pattern", "pos", "lineno", "colno"):
    general(f"@{_name}", "strings", on=[Failure])(partial(_detail, _name))


# Writing


class _Copier:
    """A maker of copies that hold only what JSON has. It meets values in the order in which they are written."""

    def __init__(self, default: Any, sorts: bool, skips: bool) -> None:
        self.default = default
        self.sorts = sorts
        self.skips = skips
        self.around: set[int] = set()

    def copy(self, execution: Execution, given: Any, depth: int) -> Any:
        value = as_table(given, execution)
        if type(value) in _SCALARS:
            return value
        if id(given) in self.around:
            raise ValueError("Circular reference detected")
        execution.afford(1000, 256)
        self.around.add(id(given))
        copy = self._opened(execution, value, deeper(depth))
        self.around.remove(id(given))
        return copy

    def _opened(self, execution: Execution, value: Any, depth: int) -> Any:
        if record := record_of(execution, value):
            fields = record.read(value)
            value = list(fields.values()) if issubclass(type(value), tuple) else fields
        if type(value) in TABLES:
            return self._table(execution, value, depth)
        if type(value) in (list, tuple):
            items = []
            for item in value:
                execution.afford(200, 16)
                items.append(self.copy(execution, item, depth))
            return items
        if self.default is None:
            raise TypeError(f"Object of type {kind_of(value).rpartition('.')[2]} is not JSON serializable")
        return self.copy(execution, as_function(self.default)(execution, value), depth)

    def _table(self, execution: Execution, table: Any, depth: int) -> dict[Any, Any]:
        execution.afford(len(table) * 300, len(table) * 2 * ITEM_BYTES)
        entries = [(admit(key, execution), item) for key, item in type(table).items(table)]
        if self.sorts:
            found = survey(execution, [key for key, _ in entries])
            if found is None:
                raise uncatchable(TypeError("these keys cannot be sorted"))
            execution.afford(found.weight * len(entries).bit_length())
            entries.sort(key=lambda entry: entry[0])
        copy = {}
        for key, item in entries:
            execution.charge(8)
            if type(key) in _SCALARS:
                copy[key] = self.copy(execution, item, depth)
            elif not self.skips:
                raise TypeError(f"keys must be str, int, float, bool or None, not {kind_of(key)}")
        return copy


def _layout(execution: Execution, indent: Any, separators: Any) -> tuple[str | None, tuple[str, str]]:
    if indent is not None and type(indent) is not str:
        execution.afford(max(index_of(indent), 0), max(indent, 0))
        indent = " " * indent
    if separators is None:
        return indent, (", " if indent is None else ",", ": ")
    between, after_key = islice(as_iterable(execution, separators), 3)
    between, after_key = admit(between, execution), admit(after_key, execution)
    if type(between) is not str or type(after_key) is not str:
        raise uncatchable(TypeError("the separators must be strings"))
    return indent, (between, after_key)


def _indented(execution: Execution, encode: Callable[[Any], Any], value: Any, margin: int) -> str:
    """The text, a batch of pieces at a time. `margin` bounds the bytes that the layout adds to one piece."""
    execution.afford(margin * MOST_DEPTH // 16, margin * MOST_DEPTH)
    pieces, batches = encode(value), []
    while batch := list(islice(pieces, _BATCH_CHARACTERS // margin + 1)):
        batches.append(text := "".join(batch))
        execution.afford(len(batch) * 300 + len(text), text.__sizeof__())
    return join(execution, "", batches)


@general("json.dumps", "strings", STR, traits=Trait.TAKES_NONE, takes_functions=("default",))
def _dumps(
    execution: Execution,
    obj: Any,
    *,
    skipkeys: Any = False,
    ensure_ascii: Any = True,
    allow_nan: Any = True,
    indent: Any = None,
    separators: Any = None,
    default: Any = None,
    sort_keys: Any = False,
) -> str:
    skips, escapes, allows, sorts = [truth(execution, each) for each in (skipkeys, ensure_ascii, allow_nan, sort_keys)]
    indent, separators = _layout(execution, indent, separators)
    found = survey(execution, [obj], _WRITABLE)
    if found is None:
        execution.descend(40)
        try:
            obj = _Copier(default, sorts, skips).copy(execution, obj, 1)
        finally:
            execution.nesting -= 40
        found, sorts = survey(execution, [obj], _WRITABLE), False
        if found is None:
            raise too_deep(MOST_DEPTH)
    encoder = json.JSONEncoder(
        skipkeys=skips, ensure_ascii=escapes, allow_nan=allows, indent=indent, separators=separators, sort_keys=sorts
    )
    count, widest = found.weight // _ITEM_WEIGHT, width(indent or "", *separators) if escapes else 4
    gap = (len(separators[0]) + len(separators[1])) * widest
    # An escape makes six characters of one, for which a survey counts four.
    size = found.weight * 3 * widest // 2 + (count * gap if indent is None else 0)
    work = found.weight * ((20 if float in found.classes else 3) + (count.bit_length() // 2 if sorts else 0))
    execution.afford(3000 + work + size // 4, size)
    execution.descend(units := 3 * MOST_DEPTH if count > MOST_DEPTH else 3 * count)
    try:
        if indent is not None:
            margin = 64 + gap + len(indent) * widest * min(count, MOST_DEPTH)
            return _indented(execution, encoder.iterencode, obj, margin)
        text = encoder.encode(obj)
    finally:
        execution.nesting -= units
    execution.memory += max(size - text.__sizeof__(), 0)
    return text
