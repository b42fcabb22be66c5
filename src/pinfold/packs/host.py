"""The host's own functions and classes as callables. They are effectful until the host admits a claim."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import monotonic_ns
from typing import Any, NoReturn, TypeVar, overload

from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError, InputError, LimitExceeded, Trap, trap_class, uncatchable
from pinfold.execution import ALLOWANCE, EXECUTION, Execution, Provider
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.internals import Failure
from pinfold.packs.values.types import STR
from pinfold.packs.words import W64
from pinfold.semantics import (
    Descriptor,
    Determinism,
    Effect,
    Managed,
    Signature,
    Trait,
    Type,
)
from pinfold.semantics.packs import with_trust
from pinfold.semantics.targets import Direct

_F = TypeVar("_F", bound=Callable[..., Any])
_CLAIM = "__pinfold_claim__"
_PLAIN: dict[Type, type] = {F64: float, BOOL: bool, STR: str, W64: int}
"""The classes whose instances need no converting as results, if they are in range."""


class HostType(Type):
    """The type of a class in `functions=`, whose instances are opaque but for their marked methods."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Claim:
    """What the host says is true of a function."""

    pure: bool = False
    deterministic: bool = False
    commutative: bool = False
    associative: bool = False
    evaluator: Callable[..., Any] | None = None
    providers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)

    @property
    def matters(self) -> bool:
        return self.pure or self.deterministic or self.commutative or self.associative or self.evaluator is not None


@overload
def host(function: _F, /) -> _F: ...
@overload
def host(**claims: Any) -> Callable[[_F], _F]: ...
def host(function: Any = None, /, **claims: Any) -> Any:
    """Mark a function, method or class for formulas and programs, and state what is true of it.

    `pure` (no effect, and it does not raise), `deterministic`, `commutative` and `associative` are claims, as is an
    `evaluator` for constant arguments. They count only once `trusted=` names the function. `providers` maps a
    parameter to a function that makes its value, once for each call of the formula or program.
    """
    try:
        claim = Claim(**claims)
    except TypeError as error:
        raise InputError.of(TypeError, f"pinfold.host: {str(error).partition('() ')[2]}") from None

    def mark(function: _F) -> _F:
        try:
            setattr(function.__func__ if isinstance(function, staticmethod | classmethod) else function, _CLAIM, claim)
        except (AttributeError, TypeError):
            message = f"pinfold.host cannot mark {function!r}; wrap it in a function of your own"
            raise InputError.of(TypeError, message) from None
        return function

    return mark if function is None else mark(function)


def _claim_of(function: Any) -> Claim:
    """The claim on a function, or on a class or its `__init__`. A class inherits none that was made of another."""
    if isinstance(function, type):
        return vars(function).get(_CLAIM) or _claim_of(vars(function).get("__init__"))
    return getattr(function, _CLAIM, Claim())


def is_marked(function: Any) -> bool:
    return hasattr(function, _CLAIM)


def _refusal(code: str, message: str) -> CompileError:
    return CompileError.single(f"host.{code}", message)


@dataclass(slots=True)
class HostFunction:
    """A function's annotations, read and checked."""

    name: str
    function: Callable[..., Any]
    parameters: dict[str, Any]
    result: Any
    claim: Claim
    defaults: dict[str, Any]
    positional: int
    """How many parameters stand before the first that a provider fills."""

    @classmethod
    def of(cls, name: str, function: Any, receiver: type | None = None) -> HostFunction:
        if not callable(function):
            raise _refusal(
                "callable", f"the host function `{name}` is a {type(function).__name__}, which cannot be called"
            )
        checks = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)
        if any(check(each) for check in checks for each in (function, type(function).__call__)):
            raise _refusal("async", f"the host function `{name}` is async or a generator; it must return its result")
        try:
            signature = inspect.signature(function, eval_str=True)
        except (ValueError, NameError, TypeError, AttributeError) as error:
            raise _refusal(
                "annotations", f"cannot read the annotations of the host function `{name}`: {error}"
            ) from None
        claim, empty = _claim_of(function), inspect.Signature.empty
        listed = list(signature.parameters.values())
        nameable = [each.name for each in listed if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        for key, create in claim.providers.items():
            if key not in nameable or not callable(create):
                message = f"the provider `{key}` must be a function, for a parameter that `{name}` takes by name"
                raise _refusal("provider", message)
        positional = next((index for index, each in enumerate(listed) if each.name in claim.providers), len(listed))
        parameters, defaults = {}, {}
        for index, each in enumerate(listed):
            if each.name in claim.providers or (each.kind is each.KEYWORD_ONLY and each.default is not empty):
                continue
            if each.kind not in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                raise _refusal(
                    "annotations", f"the host function `{name}` must take a fixed list of arguments, not `{each}`"
                )
            annotation = object if each.annotation is empty else each.annotation
            parameters[each.name] = receiver if receiver and not index else annotation
            if each.default is not empty:
                defaults[each.name] = each.default
        result = function if isinstance(function, type) else signature.return_annotation
        result = receiver if result is typing.Self else object if result is empty else result
        return cls(name, function, parameters, result, claim, defaults, positional)

    def describe(
        self,
        signature: Signature,
        accept: Callable[[Any, Execution], Any],
        admitted: bool,
        prepare: Callable[[tuple[Any, ...]], Any] | None = None,
        id: str = "",
        encodes: bool = False,
    ) -> Descriptor:
        """The function's descriptor. `prepare` converts its arguments, and `accept` converts its result or raises.

        Unless it `encodes`, `accept` must give back unchanged any result that its type can hold as a signed value.
        """
        name, function, claim = self.name, self.function, self.claim
        providers = {key: Provider("host", _Factory(create)) for key, create in claim.providers.items()}
        positional, later = self.positional, list(self.parameters)[self.positional :]
        lender, low, high = ALLOWANCE.get, W64.low, W64.high
        plain: Any = None if encodes else next((_PLAIN.get(payload_of(each)) for each in signature.results), None)
        is_direct = not (prepare or providers or encodes)

        def blame(execution: Execution, error: BaseException) -> NoReturn:
            if isinstance(error, RecursionError):
                raise LimitExceeded(f"the stack limit was reached, inside the host function `{name}`") from error
            if isinstance(error, LimitExceeded):
                raise LimitExceeded(f"{error.message}, inside the host function `{name}`") from error
            if not isinstance(error, Exception):
                raise error
            trap = Trap(f"the host function `{name}` raised {type(error).__name__}: {error}")
            raise caught_as(trap, Failure(trap_class(type(error)) or Exception, (), str(error))) from error

        def accept_or_blame(execution: Execution, result: Any) -> Any:
            try:
                return accept(result, execution)
            except (TypeError, OverflowError) as error:
                message = f"the host function `{name}` returned a bad value: {error}"
                raise uncatchable(Trap.of(type(error), message)) from None

        def call(execution: Execution, *arguments: Any) -> Any:
            """Each test here spares the usual call a Python frame."""
            if execution.copies or execution.census:
                execution.hand_over()
            token = None if lender(None) is execution else ALLOWANCE.set(execution)
            try:
                if prepare:
                    arguments = prepare(arguments)
                if providers:
                    provided = {key: execution.provide(provider) for key, provider in providers.items()}
                    named = dict(zip(later, arguments[positional:], strict=False))
                    result = function(*arguments[:positional], **named, **provided)
                else:
                    result = function(*arguments)
            except Exception as error:
                blame(execution, error)
            finally:
                if token:
                    ALLOWANCE.reset(token)
            if monotonic_ns() > execution.deadline:
                execution.look_at_clock()
            if type(result) is plain and (plain is not int or low <= result <= high):
                return result
            return accept_or_blame(execution, result)

        def evaluate(execution: Execution, *arguments: Any) -> Any:
            assert claim.evaluator
            return accept(claim.evaluator(*(prepare(arguments) if prepare else arguments)), execution)

        traits = Trait.NONE
        for claimed, trait in ((claim.commutative, Trait.COMMUTATIVE), (claim.associative, Trait.ASSOCIATIVE)):
            traits |= trait if claimed else Trait.NONE
        descriptor = Descriptor(
            f"host.{name}{id}",
            signature,
            Effect.PURE if claim.pure else Effect.UNKNOWN,
            Determinism.DETERMINISTIC if claim.deterministic else Determinism.UNKNOWN,
            traits,
            evaluator=evaluate if claim.evaluator else None,
            targets=[Managed(call, signature, direct=Direct(function, blame, accept_or_blame) if is_direct else None)],
            providers=(EXECUTION,),
            feature="host",
            spelling=name,
        )
        descriptor = with_trust(descriptor, admitted)
        if problem := next(descriptor.contradictions(), None):
            raise _refusal("claim", f"the claims of the host function `{name}` cannot hold: {problem}")
        return descriptor

    def warning(self, admitted: bool) -> list[Diagnostic]:
        message = f"the claims of `{self.name}` are ignored, because trusted= does not name it"
        return (
            [Diagnostic("host.untrusted", message, severity="warning")] if self.claim.matters and not admitted else []
        )


@dataclass(frozen=True, slots=True)
class _Factory:
    """A provider's factory. Two of one function are equal, so that all who name it share what it makes."""

    create: Callable[[], Any]

    def __call__(self, execution: Execution) -> Any:
        return self.create()
