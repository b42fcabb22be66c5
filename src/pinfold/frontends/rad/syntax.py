"""The syntax tree. Runs of one operator, and `else if` chains, are flat, so long ones need no depth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinfold.diagnostics import Span


@dataclass(slots=True, eq=False)
class Node:
    span: Span


@dataclass(slots=True, eq=False)
class Name(Node):
    text: str


@dataclass(slots=True, eq=False)
class TypeSyntax(Node):
    """A type as it is written.

    `kind` is a type's name, or one of `*`, `*[]`, `[]`, `?` and `fn`. A function's result is the last of `parts`.
    """

    kind: str
    parts: list[TypeSyntax | None]
    mutable: bool = False
    length: Node | None = None


@dataclass(slots=True, eq=False)
class Literal(Node):
    """A number, a bool, the bytes of a string, None for `nil`, or Ellipsis for `undefined`."""

    value: Any
    is_character: bool = False


@dataclass(slots=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


class Link(NamedTuple):
    """An operator and its right operand."""

    operator: str
    operand: Node


@dataclass(slots=True, eq=False)
class Binary(Node):
    """A run of binary operators of one precedence."""

    first: Node
    rest: list[Link]


@dataclass(slots=True, eq=False)
class Conditional(Node):
    test: Node
    then: Node
    otherwise: Node


@dataclass(slots=True, eq=False)
class Cast(Node):
    operand: Node
    type: TypeSyntax


@dataclass(slots=True, eq=False)
class Call(Node):
    callee: Node
    arguments: list[Node]


@dataclass(slots=True, eq=False)
class Builtin(Node):
    name: str
    type: TypeSyntax
    arguments: list[Node]


@dataclass(slots=True, eq=False)
class Field(Node):
    base: Node
    name: Name


@dataclass(slots=True, eq=False)
class Index(Node):
    base: Node
    index: Node


@dataclass(slots=True, eq=False)
class Range(Node):
    base: Node
    start: Node | None
    end: Node | None


@dataclass(slots=True, eq=False)
class Path(Node):
    """A variant's full name, `Union::Variant`."""

    union: Name
    variant: Name


@dataclass(slots=True, eq=False)
class RecordLiteral(Node):
    head: Name | Path
    fields: list[tuple[Name, Node]]


@dataclass(slots=True, eq=False)
class ArrayLiteral(Node):
    items: list[Node]
    count: Node | None


@dataclass(slots=True, eq=False)
class Block(Node):
    statements: list[Node]
    is_unsafe: bool = False


@dataclass(slots=True, eq=False)
class Let(Node):
    name: Name
    mutable: bool
    type: TypeSyntax | None
    value: Node
    otherwise: Node | None
    """A block that leaves, or a value."""


@dataclass(slots=True, eq=False)
class Assign(Node):
    target: Node
    operator: str
    value: Node


class Condition(NamedTuple):
    """The test of an `if` or a `while`. With a `binding`, it is `let binding = test`."""

    test: Node
    binding: Name | None
    mutable: bool


@dataclass(slots=True, eq=False)
class If(Node):
    arms: list[tuple[Condition, Block]]
    otherwise: Block | None


@dataclass(slots=True, eq=False)
class While(Node):
    condition: Condition | None
    body: Block


@dataclass(slots=True, eq=False)
class For(Node):
    item: Name
    position: Name | None
    source: Node
    end: Node | None
    body: Block


class Arm(NamedTuple):
    """An arm of a `match`. One with no patterns is the `else`."""

    patterns: list[Node]
    body: Block


@dataclass(slots=True, eq=False)
class Match(Node):
    subject: Node
    arms: list[Arm]


@dataclass(slots=True, eq=False)
class Leave(Node):
    """`return`, `break` or `continue`."""

    keyword: str
    value: Node | None


@dataclass(slots=True, eq=False)
class Assert(Node):
    """An `assert` or, with no test, a `panic`."""

    test: Node | None
    message: bytes | None


class Declared(NamedTuple):
    """A field or a parameter."""

    name: Name
    type: TypeSyntax
    mutable: bool = False


@dataclass(slots=True, eq=False)
class Item(Node):
    """A top-level declaration. `mentions` has every name in the text of a type, a constant or a static."""

    name: Name
    mentions: Sequence[str] = field(default=(), kw_only=True)


@dataclass(slots=True, eq=False)
class RecordItem(Item):
    fields: list[Declared]


@dataclass(slots=True, eq=False)
class UnionItem(Item):
    """A union's declaration. The fields of a variant in round brackets are named by their positions."""

    variants: list[tuple[Name, list[Declared]]]


@dataclass(slots=True, eq=False)
class GlobalItem(Item):
    """A `const` or a `static`."""

    is_static: bool
    type: TypeSyntax | None
    value: Node


@dataclass(slots=True, eq=False)
class FunctionItem(Item):
    parameters: list[Declared]
    result: TypeSyntax | None
    body: Block | None
    is_public: bool
    is_unsafe: bool
