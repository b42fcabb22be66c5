"""What unboxing gives for the native back end to write an entry around, and what machine code gives when it stops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pinfold import ssa
from pinfold.boundary.shapes import Shape
from pinfold.diagnostics import Diagnostic
from pinfold.semantics import Module

ENTRY = "entry"
GAVE_UP = "native.gave-up"
MISFIT = object()
"""What an entry gives for arguments that do not have its shapes."""


class Stop(NamedTuple):
    """Why machine code stopped, with what is left of its limits. With no `error`, it gave up."""

    error: BaseException | None
    row: int
    deadline: int
    fuel: int
    reason: Diagnostic | None = None
    """Where and why it gave up."""


class UnboxedCall(NamedTuple):
    """A module whose function `ENTRY` takes the arguments' tape, and the items of each array among them.

    It gives the result's tape, and the items of each array that it has made for the result.
    """

    module: Module[ssa.Function]
    shapes: Sequence[Shape]
    written: frozenset[int]
    """The positions of the arrays that it writes."""
    is_exact: bool
    """It writes to arrays, and cannot give up once it has. Its failures are then traps; those of any other give up."""
    mutates: bool
    """It may change a container of the host's, which is its own copy. So the copies must have the same aliases."""

    gives_records: bool
    """Its result may hold dicts that were among its arguments."""
