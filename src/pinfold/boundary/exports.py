"""What a program's front end tells the host, and what it asks of the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold.boundary.convert import as_text
from pinfold.boundary.forms import Form
from pinfold.diagnostics import Span
from pinfold.semantics import Descriptor, Module, Signature


class Parameter(NamedTuple):
    name: str
    form: Form


class Export(NamedTuple):
    """A function as the host sees it. `function` is its name in the module."""

    name: str
    function: str
    parameters: Sequence[Parameter]
    results: Sequence[Form]
    doc: str = ""

    @property
    def forms(self) -> list[Form]:
        return [*(each.form for each in self.parameters), *self.results]

    @property
    def signature(self) -> Signature:
        """What the front end says of its types. The host checks that against the verified function."""
        parameters = tuple(each.form.type for each in self.parameters)
        return Signature(parameters, tuple(each.type for each in self.results))

    @property
    def can_cross(self) -> bool:
        """Whether the host can call it: only scalars and buffers with no slots cross, and a buffer goes out alone."""
        lone_buffer = len(self.results) == 1 or not any(each.is_buffer for each in self.results)
        return lone_buffer and all(each.can_cross for each in self.forms)

    @property
    def usage(self) -> str:
        return " ".join(f"<{each.name}: {each.form.text}>" for each in self.parameters)

    def show(self, result: Any) -> str:
        """What a call gave, as the program's own `print` would write it."""
        return as_text(self.results[0] if self.results else None, result)


Bind = Callable[[Export, Signature, Span], Descriptor]
"""Gives the callable for an extern of that signature. Raises `CompileError` if the host has none that fits."""


class Translation(NamedTuple):
    """What a front end makes of a program."""

    module: Module[Any]
    exports: Sequence[Export]
    records: dict[str, Any]
    """The dtype of each record that can cross."""
