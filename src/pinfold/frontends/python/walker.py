"""The walk over a formula's tree, which gives a fragment for each node.

A handler is a generator that yields each child and is sent its fragment, so a deep formula needs no deep stack.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.frontends.python.fragments import (
    NOTHING,
    TRUE,
    Fragment,
    after,
    constant,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.parse import MOST_DEPTH, MOST_PARTS, TOO_DEEP, TOO_LARGE, Parsed
from pinfold.packs.control import FAIL
from pinfold.packs.optionals import Optional
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import OVERFLOW, W64
from pinfold.support.deadline import check_deadline

Steps = Generator[ast.expr, Fragment, Fragment]


def _parts(node: ast.expr) -> int:
    """What a node counts towards the size limit. Each link of a chain, and each argument, may be an operation."""
    if type(node) is ast.Constant:
        return 0
    if type(node) is ast.Compare:
        return len(node.ops)
    if type(node) is ast.Call:
        return 1 + len(node.args) // 2
    return 1


class Walker:
    """The state of a walk over one formula. `read` gives the fragment for a name that no comprehension binds."""

    def __init__(self, parsed: Parsed, operations: Operations, read: Callable[[str, Span, bool], Fragment]) -> None:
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

    def walk(self, handle: Callable[[Walker, ast.expr], Any]) -> Fragment:
        """The fragment of the whole formula."""
        waiting: list[Steps] = []
        node, parts = self.parsed.tree, 0
        while True:
            parts += _parts(node)
            if parts > MOST_PARTS:
                raise CompileError.single("limit.size", TOO_LARGE, self.span(node))
            check_deadline()
            outcome = handle(self, node)
            if type(outcome) is GeneratorType:
                if len(waiting) >= MOST_DEPTH:
                    raise CompileError.single("limit.nesting", TOO_DEEP, self.span(node))
                waiting.append(outcome)
                outcome = None
            while waiting:
                check_deadline()
                try:
                    node = waiting[-1].send(outcome)
                    break
                except StopIteration as stop:
                    waiting.pop()
                    outcome = stop.value
            else:
                return outcome  # type: ignore[no-any-return]

    def literal(self, value: Any, span: Span | None = None) -> Fragment:
        """A constant. An integer beyond 64 bits traps where it is reached."""
        if type(value) is int and not W64.holds(value):
            overflow = air.Builder()
            overflow.call(FAIL, 0, span, {"fault": OVERFLOW})
            overflow.push(W64, 0)
            return Fragment(W64, overflow.code)
        fragment = constant(STANDARD.classes[type(value)], value)
        fragment.written = TRUE if type(value) is float and math.isfinite(value) else None
        return fragment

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
