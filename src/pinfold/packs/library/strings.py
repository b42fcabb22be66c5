"""Text: the methods of `str` that have no typed overloads, `str.format`, the conversions, and `print`."""

from __future__ import annotations

import string
from functools import partial
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.declare import TRAPS
from pinfold.packs.generals import constant, general
from pinfold.packs.optionals import NONE
from pinfold.packs.system import OUTPUT
from pinfold.packs.values import text
from pinfold.packs.values.containers import get, lookup, slice_of, table_of, truth
from pinfold.packs.values.formatting import as_text, formatted
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.iterators import ITEM_BYTES, index_of
from pinfold.packs.values.types import DICT, LIST, STR, admit, as_table, is_mapping
from pinfold.packs.values.walks import are_atoms
from pinfold.packs.words import W64
from pinfold.semantics import Effect

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_ANY_VALUE: dict[str, Any] = {"feature": "strings", "gives": STR, "traits": Trait.TAKES_NONE}
method = partial(general, feature="strings", on=[str])


def text_of(value: Any) -> str:
    """An operand that must be a string."""
    if type(value) is not str:
        raise TypeError(f"must be str, not {kind_of(value)}")
    return value


general("repr", **_ANY_VALUE)(partial(as_text, repr))
general("ascii", **_ANY_VALUE)(partial(as_text, ascii))
general("str", gives=STR)(lambda execution, object="": as_text(str, execution, object))


@general("format", **_ANY_VALUE)
def _format_one(execution: Execution, value: Any, specification: Any = "", /) -> str:
    return formatted(execution, value, text_of(specification))


@general("ord", "strings", W64)
def _ord(execution: Execution, character: Any, /) -> int:
    if type(character) is not str:
        raise TypeError(f"ord() expected string of length 1, but {kind_of(character)} found")
    return ord(character)


class _Formatter:
    """One call of `str.format`. `next` is the index of the next automatic field, or None once one was numbered."""

    def __init__(self, execution: Execution, positional: tuple[Any, ...], named: Any) -> None:
        self.execution = execution
        self.positional = positional
        self.named = named
        self.next: int | None = 0

    def render(self, template: str, levels: int = 2) -> str:
        if not levels:
            raise ValueError("Max string recursion exceeded")
        execution, pieces = self.execution, []
        execution.afford(len(template) * 20, len(template) * text.width(template))
        for literal, name, specification, conversion in string.Formatter().parse(template):
            execution.afford(600, ITEM_BYTES)
            pieces.append(literal)
            if name is not None:
                value = admit(self._field(name), execution)
                if conversion:
                    if conversion not in _CONVERSIONS:
                        raise ValueError(f"Unknown conversion specifier {conversion}")
                    value = as_text(_CONVERSIONS[conversion], execution, value)
                specification = (
                    self.render(specification, levels - 1) if specification and "{" in specification else specification
                )
                pieces.append(formatted(execution, value, specification or ""))
        return text.join(execution, "", pieces)

    def _field(self, name: str) -> Any:
        if "." in name or "[" in name:
            raise uncatchable(ValueError(f"a field of format() takes no attribute or index, as in `{{{name:.50}}}`"))
        if name and not name.isdecimal():
            return lookup(self.execution, self.named, name)
        if name and self.next:
            raise ValueError("cannot switch from automatic field numbering to manual field specification")
        if not name and self.next is None:
            raise ValueError("cannot switch from manual field specification to automatic field numbering")
        index = int(name[:19]) if name else self.next or 0
        self.next = None if name else index + 1
        if index >= len(self.positional):
            raise IndexError(f"Replacement index {index} out of range for positional args tuple")
        return self.positional[index]


@method(".format", gives=STR)
def _format(execution: Execution, template: str, /, *positional: Any, **named: Any) -> str:
    return _Formatter(execution, positional, named).render(template)


@method(".format_map", gives=STR)
def _format_map(execution: Execution, template: str, mapping: Any, /) -> str:
    if not is_mapping(mapping):
        raise uncatchable(TypeError(f"format_map() takes a dict, not a value of type {kind_of(mapping)}"))
    return _Formatter(execution, (), mapping).render(template)


def _has_end(name: str, execution: Execution, whole: str, ends: Any, start: Any = None, end: Any = None, /) -> Any:
    if type(ends) not in (str, tuple):
        raise TypeError(f"{name} first arg must be str or a tuple of str, not {kind_of(ends)}")
    choices = tuple(text.texts_in(execution, (ends,) if type(ends) is str else ends))
    execution.afford(sum(map(len, choices)))
    slice_of(start, end)
    return getattr(whole, name)(choices, start, end)


def _tested(name: str, execution: Execution, whole: str, /) -> Any:
    execution.afford(len(whole) * 10)
    return getattr(whole, name)()


for _name in ("startswith", "endswith"):
    method(f".{_name}", gives=BOOL)(partial(_has_end, _name))
for _name in ("isidentifier", "isprintable"):
    method(f".{_name}", gives=BOOL)(partial(_tested, _name))


@method(".splitlines", gives=LIST)
def _split_lines(execution: Execution, whole: str, /, keepends: Any = False) -> Any:
    return text.split("splitlines", execution, whole, keeps_ends=truth(execution, keepends))


@method(".expandtabs", gives=STR)
def _expand_tabs(execution: Execution, whole: str, /, tabsize: Any = 8) -> str:
    execution.afford(len(whole) * 4)
    size = (len(whole) + whole.count("\t") * max(index_of(tabsize), 0)) * text.width(whole)
    execution.afford(size * 4, size)
    return whole.expandtabs(tabsize)


@method(".maketrans", gives=DICT, traits=Trait.FRESH)
def _make_table_as_method(execution: Execution, receiver: str, /, *operands: Any) -> Any:
    return _make_table(execution, *operands)


@general("str.maketrans", "strings", DICT, traits=Trait.FRESH)
def _make_table(execution: Execution, first: Any, /, *others: Any) -> Any:
    if is_mapping(first) and not others:
        first = table_of(execution, table := as_table(first, execution), table.values())
    operands = [each if each is first and type(each) is dict else text_of(each) for each in (first, *others)]
    execution.afford(sum(map(len, operands)) * 100, sum(map(len, operands)) * ITEM_BYTES)
    return str.maketrans(*operands)  # type: ignore[arg-type]


@method(".translate", gives=STR)
def _translate(execution: Execution, whole: str, table: Any, /) -> str:
    """Only the entries for the characters that occur are read."""
    if not is_mapping(table):
        raise uncatchable(TypeError(f"translate() takes a dict, not a value of type {kind_of(table)}"))
    execution.afford(len(whole) * 40, min(len(whole), 0x110000) * ITEM_BYTES if not whole.isascii() else 0)
    entries = {}
    for code in map(ord, set(whole)):
        execution.charge(16)
        entries[code] = get(execution, table, code, code)
    if not are_atoms(execution, entries.values()):
        raise TypeError("character mapping must return integer, None or str")
    size = len(whole) * max([len(each) for each in entries.values() if type(each) is str], default=1)
    execution.afford(len(whole) * 80 + size * 4, size * 4)
    return whole.translate(entries)


@general(
    "print",
    "output",
    NONE,
    effects=Effect.EXTERNAL | TRAPS,
    traits=Trait.PROGRAMS_ONLY | Trait.TAKES_NONE | Trait.FRESH,
)
def _print(execution: Execution, /, *values: Any, sep: Any = None, end: Any = None, flush: Any = False) -> None:
    for name, given in (("sep", sep), ("end", end)):
        if given is not None and type(given) is not str:
            raise TypeError(f"{name} must be None or a string, not {kind_of(given)}")
    line = text.join(execution, " " if sep is None else sep, [as_text(str, execution, each) for each in values])
    line = text.join(execution, "", [line, "\n" if end is None else end])
    execution.afford(2000 + len(line) * 4, len(line) * text.width(line))
    execution.provide(OUTPUT).write(line.encode(errors="backslashreplace"))


for _name in string.__all__:
    if type(getattr(string, _name)) is str:
        constant(f"string.{_name}", getattr(string, _name), "strings")


@general("string.capwords", "strings", STR)
def _capitalize_words(execution: Execution, s: Any, sep: Any = None) -> str:
    words = text.split("split", execution, text_of(s), None if sep is None else text_of(sep))
    execution.afford(len(s) * 40 + len(words) * 60, len(s) * 12 + len(words) * 64)
    return text.join(execution, sep or " ", list(map(str.capitalize, words)))
