"""The ways in which a callable can be run. The planner takes the best that a back end supports."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from pinfold.semantics.types import Signature


class Opcode(NamedTuple):
    """An operation of one back end: a row of its table by name, or for `python` an evaluator."""

    backend: str
    operation: Any
    priority: int = 40


class Primitive(NamedTuple):
    """The interpreter runs this evaluator."""

    evaluator: Callable[..., Any]
    priority: int = 40


class Intrinsic(NamedTuple):
    """Another described callable, of exactly the same shape, does the work."""

    id: str
    priority: int = 30


class Expansion(NamedTuple):
    """`build` takes the operands as terms, and the attributes, and returns a term over other callables."""

    build: Callable[..., Any]
    priority: int = 20
    only_for: str | None = None
    """The one back end that takes it, as it must be where it works on a carrier."""


class Managed(NamedTuple):
    """A Python function is called. `signature` is what that function takes and gives."""

    function: Callable[..., Any]
    signature: Signature | None
    priority: int = 10


class Reject(NamedTuple):
    """Refuses the call. With `only_through_ssa`, a front end's own AIR may still make it."""

    reason: str
    priority: int = 0
    only_through_ssa: bool = False


Target = Opcode | Primitive | Intrinsic | Expansion | Managed | Reject
