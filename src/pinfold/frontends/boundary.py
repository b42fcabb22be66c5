"""What a program's front end tells the host, and what it asks of the host.

None of it is trusted. It chooses how values are shown in Python, while sizes and rights come from the verified types.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold.diagnostics import Span
from pinfold.semantics import Descriptor, Module, Signature


class Crossing(NamedTuple):
    """A parameter or a result. `dtype` describes a scalar or a buffer's elements as NumPy would, or is None for any."""

    name: str
    dtype: Any
    text: str


class Export(NamedTuple):
    name: str
    function: str
    parameters: Sequence[Crossing]
    result: Crossing | None
    doc: str = ""


Bind = Callable[[str, Signature, Sequence[Crossing], Crossing | None, Span], Descriptor]
"""Gives the callable for an extern. Raises `CompileError` if the host has none that fits."""


class Translation(NamedTuple):
    module: Module[Any]
    exports: Sequence[Export]
    records: dict[str, Any]
    """The dtype of each record that can cross."""
