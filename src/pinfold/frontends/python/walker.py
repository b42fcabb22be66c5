"""The state of emission, the walk over a formula's tree that gives a fragment for each node."""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import declared
from pinfold.frontends.python.fragments import (
    NOTHING,
    Fragment,
    after,
    constant,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.money import Typed
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.parse import Parsed
from pinfold.packs.control import FAIL
from pinfold.packs.optionals import Optional
from pinfold.packs.values.pytypes import UNKNOWN, PyType
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import OVERFLOW, W64

Steps = Generator[ast.expr, Fragment, Fragment]


class Walker:
    """The state of a walk over one formula. `read` gives the fragment for a name that no comprehension binds.

    `typed` is what inference found. It is left out where nothing is known of any input.
    """

    def __init__(
        self, parsed: Parsed, operations: Operations, read: Callable[[str, Span, bool], Fragment], typed: Typed | None
    ) -> None:
        self.typed = typed
        self.parsed = parsed
        self.options = operations.options
        self.operations = operations
        self.read = read
        self.span = parsed.span
        self.scope: dict[str, Fragment] = {}
        self.not_none: set[str] = set()

    def assume_present(self, names: frozenset[str]) -> frozenset[str]:
        """Add inputs to `not_none`. Gives those that are new, for the caller to take out where that stops holding."""
        new = names - self.not_none
        self.not_none |= new
        return new

    def type_of(self, node: ast.expr) -> PyType:
        return self.typed.facts.types.get(node, UNKNOWN) if self.typed else UNKNOWN

    def is_decimal(self, node: ast.expr) -> bool:
        """Whether a float literal, or a division of integers, is a decimal by the second rule on money."""
        return self.typed is not None and node in self.typed.facts.decimals

    def as_declared(self, value: Fragment, node: ast.expr) -> Fragment:
        """A value that a node has taken from the host's data, checked against the type that was declared for it."""
        type, span = self.type_of(node), self.span(node)
        return (
            declared.checked(value, type, f"`{span.text:.100}`", self.operations.vocabulary, span)
            if type.is_declared
            else value
        )

    def literal(self, value: Any, span: Span | None = None) -> Fragment:
        """A constant. An integer beyond 64 bits traps where it is reached."""
        if type(value) is int and not W64.holds(value):
            overflow = air.Builder()
            overflow.call(FAIL, 0, span, {"fault": OVERFLOW})
            overflow.push(W64, 0)
            return Fragment(W64, overflow.code)
        return constant(STANDARD.classes[type(value)], value)

    def field(self, name: str, span: Span, quoted: bool = True) -> Fragment:
        """The value of an input or a rule, which is not optional where a test has shown it to be there."""
        fragment = self.read(name, span, quoted)
        if not isinstance(fragment.type, Optional):
            return fragment
        if name in self.not_none:
            return present(fragment)
        return Fragment(fragment.type, fragment.code, name=name, if_true=frozenset([name]))

    def unless_absent(self, fragment: Fragment, use: Callable[[Fragment], Fragment]) -> Fragment:
        """What `use` makes of the value, or None if the value is None."""
        if not fragment.nullable:
            return use(fragment)
        setup = air.Builder()
        value = kept(fragment, setup)
        return after(setup, either(is_none(value), NOTHING, use(present(value))))
