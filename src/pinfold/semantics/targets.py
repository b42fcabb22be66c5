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
    """An evaluator that the interpreter runs."""

    evaluator: Callable[..., Any]
    priority: int = 40


class Intrinsic(NamedTuple):
    """Another described callable, of exactly the same shape, that does the work."""

    id: str
    priority: int = 30


class Expansion(NamedTuple):
    """A rewrite into other callables. `build` takes the operands and the attributes, and returns a term."""

    build: Callable[..., Any]
    priority: int = 20
    only_for: str | None = None
    """The one back end that takes it, as it must be where it works on a carrier."""


class Direct(NamedTuple):
    """The steps of a managed function that only wraps the host's, so that machine code can take them itself."""

    function: Callable[..., Any]
    """It takes the operands as they are."""
    blame: Callable[..., Any]
    """Takes the execution and what `function` raised, and raises the call's error."""
    accept: Callable[..., Any]
    """Takes the execution and what `function` gave, and converts that. A result of the right class needs none."""


class Managed(NamedTuple):
    """A Python function to call. `signature` is what that function takes and gives."""

    function: Callable[..., Any]
    signature: Signature | None
    priority: int = 10
    direct: Direct | None = None


class Reject(NamedTuple):
    """A refusal of the call. With `only_through_ssa`, a front end's own AIR may still make it."""

    reason: str
    priority: int = 0
    only_through_ssa: bool = False


Target = Opcode | Primitive | Intrinsic | Expansion | Managed | Reject
