"""A module, whichever IR its functions are in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from pinfold.semantics.descriptors import Descriptor

_F = TypeVar("_F")
_G = TypeVar("_G")


@dataclass(slots=True)
class Module(Generic[_F]):
    """`externs` are the callables that this module alone declares; `data` belongs to the pack that made it."""

    functions: dict[str, _F] = field(default_factory=dict)
    externs: dict[str, Descriptor] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)

    def map(self, convert: Callable[[_F], _G]) -> Module[_G]:
        return Module({name: convert(function) for name, function in self.functions.items()}, self.externs, self.data)
