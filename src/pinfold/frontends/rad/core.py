"""The small typed language that the resolver gives, and that the rest of the front end reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinfold.diagnostics import Span
from pinfold.errors import Fault
from pinfold.frontends.rad import types
from pinfold.frontends.rad.types import Type
from pinfold.semantics import Descriptor
from pinfold.support.trashcan import frees_flatly


@dataclass(slots=True, eq=False)
class Variable:
    """A local variable or a parameter. A temporary has no name."""

    name: str
    type: Type
    mutable: bool
    loops: int
    """How many loops enclose its declaration."""
    in_memory: bool = False
    is_binding: bool = False
    """Whether a `for` or a pattern declared it, where `mut` cannot be written."""


@dataclass(slots=True, eq=False)
class Global:
    """A static, or a constant that lies in read-only data. A part of a constant has no name."""

    name: str
    type: Type
    mutable: bool
    value: Expression
    """Folded, and never just another global. Its bytes are made only if the program uses it."""


@frees_flatly("body")
@dataclass(slots=True, eq=False)
class Function:
    """A function, or an extern, which has no body."""

    name: str
    span: Span
    type: types.Function
    parameters: list[Variable]
    is_public: bool
    is_unsafe: bool
    is_extern: bool
    body: list[Statement] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Program:
    functions: list[Function]
    records: list[types.Record]


@dataclass(slots=True, eq=False)
class Expression:
    """A typed expression. One that denotes memory or a variable is called a place."""

    type: Type
    span: Span


@dataclass(slots=True, eq=False)
class Value(Expression):
    """A constant: a scalar as the machine holds it, the bytes of a string, or a function."""

    value: Any


@dataclass(slots=True, eq=False)
class Named(Expression):
    """A variable or a global, as a place."""

    holder: Variable | Global


@dataclass(slots=True, eq=False)
class Pointee(Expression):
    """What a pointer points to, as a place."""

    pointer: Expression


@dataclass(slots=True, eq=False)
class Member(Expression):
    """The part of an aggregate at an offset. It is a place if the aggregate is."""

    base: Expression
    offset: int


@dataclass(slots=True, eq=False)
class Element(Expression):
    """An element of an array or a slice. The index has 64 bits."""

    base: Expression
    index: Expression


@dataclass(slots=True, eq=False)
class Address(Expression):
    """A pointer to a place, or a slice of a whole array there."""

    place: Expression


@dataclass(slots=True, eq=False)
class Subslice(Expression):
    """A range of a slice. With no `end` it runs to the slice's end."""

    base: Expression
    start: Expression
    end: Expression | None


class Step(NamedTuple):
    """One call of a `Chain`."""

    callee: Descriptor
    operands: list[Expression]
    span: Span


@dataclass(slots=True, eq=False)
class Chain(Expression):
    """A flat run of calls. Each step takes the value so far, then its own operands."""

    first: Expression
    steps: list[Step]


@dataclass(slots=True, eq=False)
class Logical(Expression):
    """A run of `and` or of `or`, which short-circuits."""

    is_and: bool
    operands: list[Expression]


@dataclass(slots=True, eq=False)
class Choice(Expression):
    """A conditional expression."""

    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(slots=True, eq=False)
class Call(Expression):
    callee: Expression
    arguments: list[Expression]


@dataclass(slots=True, eq=False)
class Compose(Expression):
    """An aggregate built from parts at offsets.

    With no parts it is all zeros; otherwise the bytes between parts mean nothing.
    """

    parts: list[tuple[int, Expression]]


@dataclass(slots=True, eq=False)
class Repeat(Expression):
    """An array of copies of one item, which is evaluated once."""

    item: Expression


@dataclass(slots=True, eq=False)
class Allocate(Expression):
    """An `@alloc` of one value, or of a slice of `count`."""

    count: Expression | None


@dataclass(slots=True, eq=False)
class IsSet(Expression):
    """A test of whether an optional pointer is there."""

    optional: Expression


@dataclass(slots=True, eq=False)
class After(Expression):
    """A block expression: statements, and then the result."""

    statements: list[Statement]
    result: Expression


@dataclass(slots=True, eq=False)
class Let:
    variable: Variable
    value: Expression


@dataclass(slots=True, eq=False)
class Assign:
    place: Expression
    value: Expression


class Arm(NamedTuple):
    test: Expression
    body: list[Statement]


@dataclass(slots=True, eq=False)
class If:
    arms: list[Arm]
    otherwise: list[Statement]


@dataclass(slots=True, eq=False)
class Loop:
    """A loop of any kind. `step` runs after the body, and after a `continue`."""

    span: Span
    test: Expression | None
    body: list[Statement]
    step: list[Statement]


@dataclass(slots=True, eq=False)
class Switch:
    """A jump on an integer. With no `otherwise`, the arms cover every value."""

    selector: Expression
    arms: list[tuple[list[int], list[Statement]]]
    otherwise: list[Statement] | None


@dataclass(slots=True, eq=False)
class Jump:
    """A `break` or a `continue`."""

    span: Span
    is_break: bool


@dataclass(slots=True, eq=False)
class Return:
    span: Span
    value: Expression | None


@dataclass(slots=True, eq=False)
class Trap:
    span: Span
    fault: Fault


Statement = Let | Assign | If | Loop | Switch | Jump | Return | Trap | Expression


def root_of(expression: Expression) -> Expression:
    """What a member or an array's element is part of."""
    while isinstance(expression, Member) or (isinstance(expression, Element) and expression.base.type.aggregate):
        expression = expression.base
    return expression


def contents_of(folded: Expression) -> Expression:
    """The value in the global that a folded expression names, or else the expression itself."""
    if isinstance(folded, Named) and isinstance(folded.holder, Global):
        return folded.holder.value
    return folded


def is_zero(expression: Expression) -> bool:
    """Whether an expression is plainly all zero bytes."""
    if isinstance(expression, Repeat):
        item = expression.item
        # The spelling tells 0.0 from -0.0, which is equal to it but has a bit set.
        if isinstance(item, Value) and isinstance(item.type, types.Scalar):
            return repr(item.value) in ("0", "0.0", "False")
        return is_zero(item)
    return isinstance(expression, Compose) and not expression.parts


def is_place(expression: Expression) -> bool:
    return isinstance(root_of(expression), Named | Pointee | Element)


def chained(
    type: Type, value: Expression, span: Span, *callees: Descriptor, operands: list[Expression] | None = None
) -> Expression:
    """`value` passed through the callees, the first of which also takes `operands`. This may use up `value`."""
    steps = [Step(callee, [], span) for callee in callees]
    if steps and operands:
        steps[0].operands.extend(operands)
    if type is value.type and not steps:
        return value
    if isinstance(value, Chain):
        value.steps += steps
        return Chain(type, span, value.first, value.steps)
    return Chain(type, span, value, steps)
