"""Built-ins as values, such as the `len` in `key=len`. A call of one goes through the overloads, as any call does."""

from __future__ import annotations

from collections import defaultdict, deque
from datetime import timezone
from functools import partial
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.options import Dialect
from pinfold.packs.builtins import BUILTINS, Builtin, Form, Trait
from pinfold.packs.generals import library
from pinfold.packs.usual import unary_function
from pinfold.packs.values.functions import spread
from pinfold.packs.values.host_values import exported
from pinfold.packs.values.instants import NAMED_ZONE, is_zone
from pinfold.packs.values.internals import (
    DefaultDict,
    Deque,
    Failure,
    Function,
    Internal,
    Listed,
    name_of_class,
)
from pinfold.packs.values.ownership import own
from pinfold.packs.values.types import ATOMS, OBJECT, READY, admit
from pinfold.packs.vocabulary import STANDARD, Dispatcher, Vocabulary

FORMS_ONLY = frozenset({Form.INPUT, Form.CHOICE, Form.FIRST_PRESENT, Form.CLAMP})
"""The rows that have no overloads, and so cannot be values."""


class Builtins(dict[str, Listed]):
    """The value of each spelling, for one formula. With `owns`, what the host's functions give is copied."""

    def __init__(self, vocabulary: Vocabulary, dialect: Dialect, owns: bool) -> None:
        self.vocabulary = vocabulary
        self.dialect = dialect
        self.owns = owns
        self._classes: dict[type, Listed] = {}

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __repr__(self) -> str:
        return "builtins"

    def __missing__(self, spelling: str) -> Listed:
        vocabulary = self.vocabulary
        rows = vocabulary.rows_for(spelling, OBJECT)
        row, cls = rows[0], rows[0].cls
        table = vocabulary.dispatcher(
            row.detail if row.form is Form.ALIAS and not vocabulary.generals(spelling) else spelling
        )
        if refusal := self.dialect.refuse(row.feature, None, row.name):
            code = partial(_refuse, refusal.message)
        elif row.feature == "host":
            code = partial(self._call_host, table)
            cls = next((cls for cls, type in vocabulary.classes.items() if type.name == f"host.{spelling}"), None)
        else:
            code = partial(_call_reflecting, self, table) if Trait.REFLECTS in row.traits else partial(_call, table)
        value = Listed(spelling.rpartition(".")[2], code, cls)
        if code.func is _call and len(rows) == 1:
            value.spelling = table.spelling if vocabulary.is_standard(table.spelling) else None
            value.unary = unary_function(table.spelling, partial(_call_on_one, table))
        return self.setdefault(spelling, value)

    def _call_host(
        self, table: Dispatcher, execution: Execution, function: Function, arguments: Any, depth: int = 0
    ) -> Any:
        positional, named = exported(execution, spread(execution, arguments), self.owns)
        result = table.call(execution, [admit(each, execution) for each in positional], named)
        return own(execution, result) if self.owns else result

    def class_of(self, value: Any) -> Listed:
        """What `type` gives. A class that no row stands for cannot be called."""
        cls = python_class(value)
        if cls not in self._classes:
            names = (spelling for spelling in self.vocabulary.rows if self.vocabulary.rows[spelling].feature == "host")
            row = _row_of(cls)
            found = next((self[name] for name in names if self[name].cls is cls), None)
            if row and self.vocabulary.row(row.spelling) is row:
                found = self[row.spelling]
            name = name_of_class(cls)
            self._classes.setdefault(cls, found or Listed(name, partial(_refuse, f"`{name}` cannot be called"), cls))
        return self._classes[cls]


_CLASSES = {cls: cls for cls in READY - {Failure, Listed}} | {
    cls: STANDARD.class_of(STANDARD.classes[cls]) for cls in ATOMS & STANDARD.classes.keys()
}
_CLASSES |= {DefaultDict: defaultdict, Deque: deque, int: int}


def python_class(value: Any) -> type:
    """The class that a value would have in CPython, where that is listed."""
    cls = type(value)
    if cls in _CLASSES:
        return _CLASSES[cls]
    if cls is Failure:
        return value.cls  # type: ignore[no-any-return]
    if cls is Listed and value.cls:
        return type
    if issubclass(cls, Internal):
        return cls.python_class or cls
    return NAMED_ZONE if cls is not timezone and is_zone(value) else cls


def _row_of(cls: type) -> Builtin | None:
    return next((row for rows in (BUILTINS, library().rows) for row in rows.values() if row.cls is cls), None)


def _refuse(message: str, execution: Execution, function: Function, arguments: Any, depth: int = 0) -> NoReturn:
    raise uncatchable(TypeError(message))


def _call(table: Dispatcher, execution: Execution, function: object, arguments: Any, depth: int = 0) -> Any:
    if type(arguments) is tuple and len(arguments) == 1 and type(value := arguments[0]) in READY:
        execution.portion -= 10
        if execution.portion < 0:
            execution.refill()
        return table.paying[type(value),](execution, value)
    positional, named = spread(execution, arguments)
    execution.descend(4)
    try:
        return table.call(execution, [admit(each, execution) for each in positional], named)
    finally:
        execution.nesting -= 4


def _call_on_one(table: Dispatcher, execution: Execution, value: Any) -> Any:
    return _call(table, execution, None, (value,))


def _call_reflecting(
    builtins: Builtins, table: Dispatcher, execution: Execution, function: Function, arguments: Any, depth: int = 0
) -> Any:
    positional, named = spread(execution, arguments)
    return table.call(execution, [builtins, *(admit(each, execution) for each in positional)], named)


def bound(method: Function, receiver: Any) -> Function:
    """A method with its receiver, as `counts.get`."""
    return Function(method.name, _call_bound, (method, receiver))


def _call_bound(execution: Execution, function: Function, arguments: Any, depth: int = 0) -> Any:
    method, receiver = function.environment
    if type(arguments) is tuple:
        return method.code(execution, method, (receiver, *arguments), depth)
    return method.code(execution, method, arguments._replace(positional=(receiver, *arguments.positional)), depth)
