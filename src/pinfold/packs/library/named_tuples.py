"""The named tuples that the library gives, such as that of `isocalendar`. `admit` would make plain ones of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.generals import general
from pinfold.packs.library.numbers import operate
from pinfold.packs.values.internals import Internal
from pinfold.packs.values.types import OBJECT
from pinfold.packs.values.walks import ORDERINGS, equal
from pinfold.packs.words import W64
from pinfold.semantics import Type

_NAMES_LENGTH = 128


def unnamed(value: Any) -> Any:
    """A named tuple as a plain one. Any other value stays as it is."""
    return value.parts if issubclass(type(value), Named) else value


def _comparison(compare: Callable[[Any, Any], Any]) -> Any:
    return lambda self, other: compare(self.parts, unnamed(other))


class Named(Internal):
    """The base of the holders of one of CPython's named tuples, whose items are listed values."""

    __slots__ = ("execution", "parts", "value")
    __eq__ = _comparison(operator.eq)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __init__(self, execution: Execution, value: Any) -> None:
        execution.afford(1000, 512)
        self.execution, self.value, self.parts = execution, value, tuple(value)

    def exported(self, execution: Execution) -> Any:
        return self.value

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        return clean(self.parts)[1] + _NAMES_LENGTH

    def items(self, execution: Execution) -> Iterator[Any]:
        return iter(self.parts)

    def equals(self, other: Any) -> bool:
        return equal(self.execution, self.parts, unnamed(other), 1)

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        return repr(self.value)


def _as_on_tuples(spelling: str, execution: Execution, /, *operands: Any) -> Any:
    return operate(spelling, execution, *map(unnamed, operands))


def _field(name: str, execution: Execution, named: Named, /) -> Any:
    return getattr(named.value, name)


def named_tuple(cls: type, feature: str, fields: dict[str, Type]) -> type[Named]:
    """Declare the holder of a class of named tuples, with the type of each field."""
    holder = type(cls.__name__, (Named,), {"__slots__": (), "kind": cls.__name__, "python_class": cls})
    for name, gives in fields.items():
        general(f"@{name}", feature, gives, on=[holder])(partial(_field, name))
    for spelling, gives in {"[]": OBJECT, "[:]": OBJECT, "len": W64, **dict.fromkeys(ORDERINGS, BOOL)}.items():
        general(spelling, gives=gives, on=[holder])(partial(_as_on_tuples, spelling))
    for spelling in ("in", *ORDERINGS):
        general(spelling, gives=BOOL, on=[holder], at=1)(partial(_as_on_tuples, spelling))
    return holder
