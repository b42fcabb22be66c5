"""The general overloads: Python functions that take any objects, with the signature that CPython's own has.

A call goes to one where no typed overload fits. Each takes the execution first, and pays for its work before doing it.
Its operands are admitted, but what they hold may be the host's raw data, and what it gives must be admitted too.
The package `library` declares them, with a row for each new name. That is imported when code first needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from pinfold.execution import EXECUTION
from pinfold.packs.builtins import BUILTINS, Builtin, Form
from pinfold.packs.values.types import OBJECT, STATEFUL, objects_to
from pinfold.semantics import Descriptor, Effect, Trust, Type
from pinfold.support.locks import importing

_F = TypeVar("_F", bound=Callable[..., Any])

MODULES = frozenset({
    "bisect", "collections", "copy", "datetime", "decimal", "functools", "heapq", "itertools", "json", "math", "numpy",
    "operator", "re", "statistics", "string", "sys", "typing", "zoneinfo",
})  # fmt: skip
PREFIXES = MODULES | {"np", "timezone"}
"""The names that a formula may follow with a member that is a constant."""


class General(NamedTuple):
    """An overload for the calls whose operand `at` is of one of the `classes`, or with none for all calls."""

    descriptor: Descriptor
    function: Callable[..., Any]
    gives: Type
    classes: frozenset[type]
    at: int
    module_for: Callable[[int], Any] | None = None
    """For a program's function: its code for a number of arguments, or None if machine code may not have that."""

    def takes(self, classes: tuple[type, ...]) -> bool:
        return not self.classes or (self.at < len(classes) and classes[self.at] in self.classes)


class Library(NamedTuple):
    """The rows and overloads of each spelling. `synonyms` has the other spellings of rows, as `datetime.date`."""

    rows: dict[str, Builtin]
    generals: dict[str, list[General]]
    synonyms: dict[str, str]


_LIBRARY = Library({}, {}, {})


@cache
def library() -> Library:
    with importing():
        import_module("pinfold.packs.library")
    return _LIBRARY


def row(spelling: str, feature: str, **fields: Any) -> None:
    """Declare a row, unless the spelling has one."""
    if spelling not in BUILTINS:
        _LIBRARY.rows.setdefault(spelling, Builtin(spelling, feature, **fields))


def general(
    spellings: str,
    feature: str = "collections",
    gives: Type = OBJECT,
    on: Iterable[type] = (),
    at: int = 0,
    effects: Effect = STATEFUL,
    **fields: Any,
) -> Callable[[_F], _F]:
    """A decorator that makes a function an overload of each operator, name, `.method` or `@attribute` in a list.

    An overload of a spelling that has typed ones must give what they do, since calls of it are typed before it exists.
    """
    classes = frozenset(on)

    def declare(function: _F) -> _F:
        for spelling in spellings.split():
            row(spelling, feature, **fields)
            declared = _LIBRARY.generals.setdefault(spelling, [])
            descriptor = Descriptor(
                f"py.{spelling}.general.{len(declared)}", None, effects, trust=Trust.BUILT_IN, evaluator=function,
                hook=objects_to(gives), providers=(EXECUTION,), feature=feature, spelling=spelling,
            )  # fmt: skip
            declared.append(General(descriptor, function, gives, classes, at))
        return function

    return declare


def constant(spelling: str, value: Any, feature: str = "") -> None:
    row(spelling, feature, form=Form.CONSTANT, detail=value)


def synonym(spelling: str, of: str) -> None:
    """Let a module's member be a row that has another spelling, or let a formula call one by its bare name."""
    _LIBRARY.synonyms[spelling] = of
