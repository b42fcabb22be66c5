"""Type descriptors, signatures and constants."""

from __future__ import annotations

import enum
import struct
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class TypeTrait(enum.Flag):
    NONE = 0
    PREDICATE = enum.auto()
    """A branch may test it."""
    NUMERIC = enum.auto()
    DISCRETE = enum.auto()
    """A switch may select on it."""
    REFERENCE = enum.auto()
    SCOPED = enum.auto()
    """Its values may die with the function that holds them, so no function returns one."""
    NULLABLE = enum.auto()
    IMMUTABLE = enum.auto()
    MANAGED = enum.auto()
    """Its values are objects of the host."""
    MUTABLE = enum.auto()
    """A value may change, or hold one that may, so two that are equal are not the same."""


class Type:
    """A type descriptor. Two types are the same only if they are one object, so families intern their members.

    `holds` says which values are constants of the type; by default it has none. `carrier` is another type that
    represents this one in machine code: `encode` turns a value into the carrier's, and `decode` turns it back.
    """

    __slots__ = (
        "__weakref__",
        "carrier",
        "decode",
        "encode",
        "holds",
        "name",
        "predicate",
        "reference",
        "traits",
        "zero",
    )

    def __init__(
        self,
        name: str,
        traits: TypeTrait = TypeTrait.NONE,
        holds: Callable[[Any], bool] = lambda value: False,
        zero: Any = None,
        carrier: Type | None = None,
        encode: Callable[[Any], Any] = lambda value: value,
        decode: Callable[[Any], Any] | None = None,
    ) -> None:
        self.name = name
        self.traits = traits
        self.predicate = TypeTrait.PREDICATE in traits
        self.reference = TypeTrait.REFERENCE in traits
        self.holds = holds
        self.zero = zero
        self.carrier = carrier
        self.encode = encode
        self.decode = decode

    def refuses(self, given: Type) -> str | None:
        """Why a value of type `given` may not stand where this type is declared, or None if it may."""
        return None if given is self else f"expected {self}, found {given}"

    def __repr__(self) -> str:
        return self.name


class Signature(NamedTuple):
    parameters: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        results = f" -> {', '.join(map(str, self.results))}" if self.results else ""
        return f"({', '.join(map(str, self.parameters))}){results}"


class Constant(NamedTuple):
    type: Type
    value: Any

    @property
    def key(self) -> Hashable:
        """A key that is equal only for constants that nothing can tell apart, unlike `==` on 0.0 and -0.0."""
        value = self.type.encode(self.value) if self.type.decode else self.value
        if type(value) is float:
            return self.type, struct.pack("d", value)
        if value is None or type(value) in (bool, int, str, bytes):
            return self.type, type(value).__name__, value
        return self.type, id(value)
