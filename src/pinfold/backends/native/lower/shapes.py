"""How machine code holds a value of each type: as a few separate parts, which keeps structures out of loops."""

from __future__ import annotations

from typing import Any

from pinfold.backends.native.llvm.builder import Body, Val
from pinfold.backends.native.runtime.unit import Unit
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64
from pinfold.packs.memory.types import WILD, FunctionPointer, Pointer, Slice
from pinfold.packs.numbers.mixed import Mixed
from pinfold.packs.optionals import NONE, Optional
from pinfold.packs.values.types import STR
from pinfold.packs.words import WORDS
from pinfold.semantics import Type

Parts = tuple[Val, ...]

_FIXED: dict[Type, tuple[str, ...]] = {
    BOOL: ("i1",),
    F32: ("float",),
    F64: ("double",),
    NONE: (),
    WILD: ("ptr",),
    STR: ("ptr", "i64", "i64", "i64"),  # See `text`.
    **{word: (f"i{word.bits}",) for word in WORDS},
}


def shape_of(type: Type) -> tuple[str, ...] | None:
    """The LLVM types of a type's parts, or None if only Python can hold it."""
    if type in _FIXED:
        return _FIXED[type]
    if isinstance(type, Pointer | FunctionPointer):
        return ("ptr",)
    if isinstance(type, Slice):
        return ("ptr", "i64")
    if isinstance(type, Mixed):
        return ("i1", "i1", "i64", "double")  # Whether it is a float, or a bool; the integer; the value as a float.
    if isinstance(type, Optional):
        payload = shape_of(type.payload)
        return None if payload is None else ("i1", *payload)  # The flag is set for None.
    return shape_of(type.carrier) if type.carrier else None


def parts_of(*types: Type) -> list[str]:
    return [part for type in types for part in shape_of(type) or ()]


def constant_parts(unit: Unit, body: Body, type: Type, value: Any) -> Parts:
    if isinstance(type, Optional):
        if value is None:
            return tuple(body.constant(part, index == 0) for index, part in enumerate(parts_of(type)))
        return body.constant("i1", False), *constant_parts(unit, body, type.payload, value)
    if isinstance(type, Mixed):
        is_float = isinstance(value, float)
        values = is_float, isinstance(value, bool), 0 if is_float else int(value), float(value)
        return tuple(map(body.constant, parts_of(type), values))
    if type.carrier:
        return constant_parts(unit, body, type.carrier, type.encode(value))
    if type is STR:
        content = value.encode(errors="surrogatepass")
        head = int.from_bytes(content[:8].ljust(8, b"\0"), "little", signed=True)
        return (
            unit.data(body, content, content, len(content) + 8),
            body.word(len(content)),
            body.word(head),
            body.word(head),
        )
    return tuple(body.constant(part, value) for part in parts_of(type))


def split(types: tuple[Type, ...], values: list[Val]) -> list[Parts]:
    """Group a flat list of parts by the types that they stand for."""
    remaining = iter(values)
    return [tuple(next(remaining) for _ in parts_of(type)) for type in types]
