"""The state of emission, the walk over a formula's tree that gives a fragment for each node."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import declared
from pinfold.frontends.python.bindings import Bindings, Web
from pinfold.frontends.python.fragments import (
    NOTHING,
    Fragment,
    Shape,
    after,
    call,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.guesses import Guesses
from pinfold.frontends.python.money import Typed
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.scopes import Scope
from pinfold.packs.control import FAIL
from pinfold.packs.listed import Builtins
from pinfold.packs.optionals import Optional
from pinfold.packs.values.host_values import EXPORT, EXPORT_ARRAYS
from pinfold.packs.values.ownership import OWN
from pinfold.packs.values.pytypes import UNKNOWN, PyType
from pinfold.packs.values.types import ADMIT, ASSUME, OBJECT, TUPLE
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import OVERFLOW, W64
from pinfold.semantics import TypeTrait
from pinfold.support.locks import cached_property

Steps = Generator[Any, Any, Fragment]
Effects = Generator[Any, Any, None]
"""The steps of a statement, which append to the code of the frame."""
Reader = Callable[[str, Span, bool, bool], Fragment | None]
"""From a name, its place, whether it was quoted and whether it is optional, to the input or the rule of that name."""


class Exit(enum.IntEnum):
    """The ways in which a block of statements ends without an exception."""

    NORMAL = 0
    BREAK = 1
    CONTINUE = 2
    RETURN = 3


class Loop(NamedTuple):
    onward: air.Label
    end: air.Label


Outlined = dict[air.Instruction, Exit]
"""The body of a `try` that is being emitted as a function: each of its returns, with what that stands for."""


@dataclass(slots=True)
class Frame:
    """The function that is being emitted. Its `prologue` can grow until its body is done."""

    scope: Scope | None
    code: air.Builder = field(default_factory=air.Builder)
    prologue: air.Builder = field(default_factory=air.Builder)
    environments: dict[Scope, air.Local] = field(default_factory=dict)
    outer: Scope | None = None
    """The scope whose environment it is given."""
    locals: dict[Web, air.Local] = field(default_factory=dict)
    around: list[Loop | Outlined] = field(default_factory=list)
    handling: list[Fragment] = field(default_factory=list)
    """The exceptions whose handlers are around the code."""
    end: air.Label | None = None
    """Where a return at the top level jumps to, with its value on the stack."""


class Walker:
    """The state of one round of emitting one formula.

    `typed` is what inference found. It is left out where nothing is known of any input.
    """

    def __init__(
        self, names: Names, operations: Operations, read: Reader, typed: Typed | None, guesses: Guesses, prefix: str
    ) -> None:
        self.typed = typed
        self.names = names
        self.parsed = names.parsed
        self.options = operations.options
        self.operations = operations
        self.guesses = guesses
        self.span = self.parsed.span
        self.not_none: set[str] = set()
        self.frame = self.top = Frame(names.bindings.scopes.module if names.bindings else None)
        self.functions: dict[str, air.Function] = {}
        self.started: dict[ast.AST, str] = {}
        """The name in the IR of each function that has been, or is waiting to be, emitted."""
        self.waiting: list[ast.FunctionDef] = []
        self.depth = 0
        """How many functions are being emitted, one inside another."""
        self.given: set[Web] = set()
        """The webs that start out as an input."""
        self.evaluated: dict[ast.AST, Fragment] = {}
        """The nodes that are not to be computed again."""
        self.unsized: list[tuple[Scope, dict[str, Any]]] = []
        """The attributes of each call that makes an environment, to be filled in when all its slots are known."""
        self.in_place: set[ast.BinOp] = set()
        """The operations of augmented assignments."""
        self.makes_internals = self.has_return = False
        self._read = read
        self._prefix = prefix
        self._owned: dict[str, Fragment] = {}

    @property
    def bindings(self) -> Bindings:
        assert self.names.bindings
        return self.names.bindings

    @cached_property
    def builtins(self) -> Builtins:
        return Builtins(self.operations.vocabulary, self.options.dialect, self.guesses.owns)

    def new_name(self, node: Any, kind: str) -> str:
        self.started[node] = name = f"{self._prefix}{kind}.{len(self.started)}"
        return name

    def read(self, name: str, span: Span, quoted: bool, is_optional: bool = False) -> Fragment | None:
        """An input or a rule, copied once if the code may mutate it. An optional one that is absent gives None."""
        value = self._read(name, span, quoted, is_optional)
        if value is None or not self.guesses.owns or TypeTrait.MUTABLE not in value.type.traits:
            return value
        if name not in self._owned:
            self._owned[name] = kept(self.owned(value, span), self.top.prologue)
        return self._owned[name]

    def owned(self, value: Fragment, span: Span) -> Fragment:
        """A value that comes from the host, as the code's own if it may mutate it."""
        if not self.guesses.owns or TypeTrait.MUTABLE not in value.type.traits:
            return value
        copy = call(OWN, [converted(value, OBJECT)], span, {"gives": value.type})
        return value.moved(copy.type, copy.code)

    def exported(self, value: Fragment, span: Span, copies: bool = False) -> Fragment:
        """A value on its way to the host."""
        if TypeTrait.MUTABLE not in value.type.traits:
            return value
        if not (copies or self.makes_internals or self.guesses.owns):
            if not self.operations.holds_raw:
                return value
            unwrapped = call(EXPORT_ARRAYS, [converted(value, OBJECT)], span, {"gives": value.type})
            return value.moved(unwrapped.type, unwrapped.code)
        return call(EXPORT, [converted(value, OBJECT)], span, {"gives": value.type, "copies": copies})

    def shaped(self, item: Fragment, shape: Shape, span: Span) -> Fragment:
        """An object that a container or an iterator gave, as a value that a variable may hold."""
        if shape is None or shape is OBJECT:
            return call(ADMIT, [item], span) if self.operations.holds_raw else item
        value = call(ASSUME, [item], span, {"gives": TUPLE if isinstance(shape, tuple) else shape})
        value.parts = shape if isinstance(shape, tuple) else None
        return value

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
        if self.guesses.owns and not isinstance(node, ast.Attribute):
            return value  # The code may have put it there.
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
        assert fragment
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
