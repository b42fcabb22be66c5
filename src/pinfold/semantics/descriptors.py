"""The callable descriptor, the one source of what an operation means, with the modules and terms that refer to it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from pinfold.execution import Provider
from pinfold.semantics.targets import Target
from pinfold.semantics.types import Constant, Signature, Type

NO_ATTRIBUTES: Mapping[str, Any] = MappingProxyType({})
_F = TypeVar("_F")
_G = TypeVar("_G")


class Effect(enum.Flag):
    """What a call may do besides giving its result."""

    PURE = 0
    READS_MEMORY = enum.auto()
    WRITES_MEMORY = enum.auto()
    READS_STATE = enum.auto()
    WRITES_STATE = enum.auto()
    ALLOCATES = enum.auto()
    MAY_TRAP = enum.auto()
    EXTERNAL = enum.auto()
    CONTROL = enum.auto()
    UNKNOWN = enum.auto()
    MUTATES = enum.auto()
    """It may change a value of a mutable type, or tell it from an equal one."""


class Determinism(enum.Enum):
    DETERMINISTIC = enum.auto()
    NONDETERMINISTIC = enum.auto()
    UNKNOWN = enum.auto()


class Trait(enum.Flag):
    """The algebraic laws that a callable of two operands obeys."""

    NONE = 0
    COMMUTATIVE = enum.auto()
    ASSOCIATIVE = enum.auto()
    IDEMPOTENT = enum.auto()
    """f(x, x) is x."""
    IDENTITY = enum.auto()
    """f(x, identity) is x."""
    ABSORBING = enum.auto()
    """f(x, absorbing) is absorbing."""
    COMPARISON = enum.auto()


class Trust(enum.IntEnum):
    """How far a descriptor's claims are believed. The passes use them from `VERIFIED_PLUGIN` up."""

    UNKNOWN = 0
    USER_PROVIDED = 1
    VERIFIED_PLUGIN = 2
    BUILT_IN = 3


class Refusal(Exception):
    """The reason why a call or an instruction is invalid, as a hook raises it. The verifier adds the place."""

    def __init__(self, code: str, message: str) -> None:
        self.code = code
        self.message = message


@dataclass(slots=True)
class Module(Generic[_F]):
    """The functions of one compilation, in either IR.

    `externs` are the callables that this module alone declares; `data` belongs to the pack that made it.
    """

    functions: dict[str, _F] = field(default_factory=dict)
    externs: dict[str, Descriptor] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)

    def map(self, convert: Callable[[_F], _G]) -> Module[_G]:
        return Module({name: convert(function) for name, function in self.functions.items()}, self.externs, self.data)


class Site(NamedTuple):
    """What a verifier hook sees of a call."""

    arguments: Sequence[Type]
    attributes: Mapping[str, Any]
    module: Module[Any]
    in_entry_block: bool


@dataclass(slots=True, eq=False, repr=False)
class Descriptor:
    """The description of a callable. It has either one `signature`, or a `hook`, or both.

    The hook checks each call and gives its result type. The evaluator takes the providers' values, then the operands,
    then the attributes by name. `required` and `allowed` give each attribute's class. `feature` and `spelling` are
    what a dialect calls it.
    """

    id: str
    signature: Signature | None = None
    effects: Effect = Effect.UNKNOWN
    determinism: Determinism = Determinism.UNKNOWN
    traits: Trait = Trait.NONE
    identity: Any = None
    absorbing: Any = None
    trust: Trust = Trust.UNKNOWN
    required: Mapping[str, type] = field(default_factory=dict)
    allowed: Mapping[str, type] = field(default_factory=dict)
    evaluator: Callable[..., Any] | None = None
    hook: Callable[[Site], Type | None] | None = None
    targets: Sequence[Target] = ()
    capability: str | None = None
    providers: tuple[Provider, ...] = ()
    feature: str | None = None
    spelling: str | None = None
    removable: bool = field(init=False)
    """An unused call may be dropped."""
    repeatable: bool = field(init=False)
    """The same operands give the same result or the same trap, and nothing else happens.

    An operand of a mutable type is the same only while nothing changes it.
    """

    def __post_init__(self) -> None:
        effects = self.effects if self.trusted else Effect.UNKNOWN
        self.removable = effects is Effect.PURE
        self.repeatable = effects in (Effect.PURE, Effect.MAY_TRAP) and self.determinism is Determinism.DETERMINISTIC

    @property
    def trusted(self) -> bool:
        return self.trust >= Trust.VERIFIED_PLUGIN

    def __repr__(self) -> str:
        return self.id

    def __call__(self, *arguments: Any, **attributes: Any) -> Term:
        return Term(self, arguments, attributes)

    def result_of(
        self, arguments: Sequence[Type], attributes: Mapping[str, Any], module: Module[Any], in_entry_block: bool
    ) -> Type | None:
        """Check one call and give its result type. Every verifier goes through here."""
        if attributes or self.required:
            self._check_attributes(attributes)
        result = None
        if signature := self.signature:
            if signature.parameters != arguments:
                check_arguments(signature.parameters, arguments)
            result = signature.results[0] if signature.results else None
        return self.hook(Site(arguments, attributes, module, in_entry_block)) if self.hook else result

    def _check_attributes(self, attributes: Mapping[str, Any]) -> None:
        for name in self.required:
            if name not in attributes:
                raise Refusal("call.attribute", f"the attribute `{name}` is required")
        for name, value in attributes.items():
            wanted = self.required.get(name) or self.allowed.get(name)
            if wanted is None:
                raise Refusal("call.attribute", f"the attribute `{name}` is not allowed")
            if not isinstance(value, wanted):
                raise Refusal("call.attribute", f"the attribute `{name}` must be a {wanted.__name__}")

    def contradictions(self) -> Iterator[str]:
        """Each way in which the descriptor's claims disagree with one another."""
        if self.signature is None and self.hook is None:
            yield "it has neither a signature nor a verifier hook"
        if self.signature and len(self.signature.results) > 1:
            yield "a call has at most one result"
        if both := self.required.keys() & self.allowed.keys():
            yield f"the attribute `{min(both)}` is both required and optional"
        if self.removable and self.capability == "output":
            yield "it is pure, yet writes output"
        if self.traits or self.identity is not None or self.absorbing is not None:
            yield from self._trait_contradictions()

    def _trait_contradictions(self) -> Iterator[str]:
        if not self.trusted:
            yield "an untrusted callable may not hold algebraic traits"
        elif not self.repeatable:
            yield "algebraic traits need a deterministic callable with no effect but a trap"
        if not self.signature or len(self.signature.parameters) != 2 or len(self.signature.results) != 1:
            yield "algebraic traits need two parameters and a result"
            return
        (left, right), (result,) = self.signature
        if self.traits & (Trait.COMMUTATIVE | Trait.ASSOCIATIVE | Trait.IDEMPOTENT) and left is not right:
            yield "its traits need both parameters to have one type"
        if self.traits & (Trait.ASSOCIATIVE | Trait.IDEMPOTENT | Trait.IDENTITY) and result is not left:
            yield "its traits need the result to have the first parameter's type"
        if Trait.ABSORBING in self.traits and result is not right:
            yield "an absorbing value needs the result to have the second parameter's type"
        if Trait.COMPARISON in self.traits and not result.predicate:
            yield "a comparison must give a predicate"
        for trait, value in ((Trait.IDENTITY, self.identity), (Trait.ABSORBING, self.absorbing)):
            if (trait in self.traits) != (value is not None) or (value is not None and not right.holds(value)):
                yield f"the {str(trait.name).lower()} trait and a constant of type {right} go together"


class Operand(NamedTuple):
    """An operand of the call that is being expanded. `constant` is its value, where that is known."""

    value: Any
    type: Type
    constant: Any = None


class Term:
    """A call whose arguments are terms, operands or constants. A term used twice runs once."""

    __slots__ = ("arguments", "attributes", "callee")

    def __init__(self, callee: Descriptor, arguments: tuple[Any, ...], attributes: Mapping[str, Any]) -> None:
        self.callee = callee
        self.attributes = attributes
        if callee.signature:
            arguments = tuple(
                argument if isinstance(argument, Term | Operand | Constant) else Constant(type, argument)
                for argument, type in zip(arguments, callee.signature.parameters, strict=True)
            )
        self.arguments = arguments


def check_arguments(parameters: Sequence[Type], arguments: Sequence[Type], what: str = "argument") -> None:
    if len(parameters) != len(arguments):
        raise Refusal("type.arity", f"expected {len(parameters)} {what}(s), found {len(arguments)}")
    for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if parameter is not argument and (reason := parameter.refuses(argument)):
            raise Refusal("type.mismatch", f"{what} {index + 1}: {reason}")
