"""Values as the specializer holds them: trees whose leaves are constants, or values of the IR.

A number or a bool that only the running code knows is a bare `ssa.Value`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pinfold import ssa
from pinfold.library.primitives import Buffer
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.words import W64
from pinfold.semantics import Type
from pinfold.unboxing.kinds import Site, Sliced

SCALARS: dict[type, Type] = {bool: BOOL, int: W64, float: F64}
_CLASSES = {each: cls for cls, each in SCALARS.items()}


@dataclass(slots=True, eq=False)
class Known:
    """A constant."""

    value: Any


@dataclass(slots=True, eq=False)
class Compound:
    """A tuple or a struct."""

    cls: Any
    fields: Sequence[Value]


@dataclass(slots=True, eq=False)
class Slice:
    """A buffer, with its length if that is known."""

    kind: Sliced
    value: ssa.Value
    length: int | None = None


@dataclass(slots=True, eq=False)
class Pointer:
    """An object in the arena. The IR has no null, so among other classes it is held as a slice of one or of none."""

    site: Site
    value: ssa.Value
    is_slice: bool = False


@dataclass(slots=True, eq=False)
class Virtual:
    """An object that is never allocated. Its fields are part of the specializer's state, as variables are."""

    site: Site


@dataclass(slots=True, eq=False)
class Either:
    """A value of several classes: the member whose key is the tag. The others hold zeros."""

    tag: ssa.Value
    members: dict[int, Value]


Value = ssa.Value | Known | Compound | Slice | Pointer | Virtual | Either

NOTHING, TRUE, FALSE = Known(None), Known(True), Known(False)


def tuple_of(items: Sequence[Value]) -> Value:
    if all(type(each) is Known for each in items):
        return Known(tuple(each.value for each in items))  # type: ignore[union-attr]
    return Compound(tuple, items)


def constant_of(value: Value) -> Any:
    """That of a value that must be known."""
    assert isinstance(value, Known)
    return value.value


def items_of(value: Value) -> Sequence[Value] | None:
    """Those of a tuple whose length is known."""
    if type(value) is Known and type(value.value) is tuple:
        return list(map(Known, value.value))
    return value.fields if type(value) is Compound and value.cls is tuple else None


def own_class(value: Value) -> Any:
    """The class of a value that is not an `Either`. That of a constant is Python's."""
    if isinstance(value, Known):
        return type(value.value)
    if isinstance(value, ssa.Value):
        return _CLASSES[value.type]
    if isinstance(value, Compound):
        return value.cls
    assert not isinstance(value, Either), "a value of several classes must be taken apart first"
    return Buffer if isinstance(value, Slice) else value.site.cls
