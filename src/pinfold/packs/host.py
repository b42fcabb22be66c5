"""The host's own functions and classes as callables. They are effectful until the host admits a claim."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from time import monotonic_ns
from typing import Any, TypeVar, overload

from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError, InputError, LimitExceeded, Trap
from pinfold.execution import ALLOWANCE, EXECUTION, Execution, Provider
from pinfold.packs.builtins import REQUIRED, Builtin
from pinfold.packs.floats import F64
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.types import OBJECT, READY, admit
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.packs.words import W64
from pinfold.semantics import (
    Descriptor,
    Determinism,
    Effect,
    Managed,
    Pack,
    Signature,
    Trait,
    Type,
    TypeTrait,
)
from pinfold.semantics.packs import with_trust

_F = TypeVar("_F", bound=Callable[..., Any])
_CLAIM = "__pinfold_claim__"


@dataclass(frozen=True, slots=True)
class Claim:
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
    """A class is marked on itself or on its `__init__`. It inherits no claim that was made of another class."""
    if isinstance(function, type):
        return vars(function).get(_CLAIM) or _claim_of(vars(function).get("__init__"))
    return getattr(function, _CLAIM, Claim())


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
            parameters[each.name] = receiver if receiver and not index else each.annotation
            if parameters[each.name] is empty:
                raise _refusal(
                    "annotations", f"the parameter `{each.name}` of the host function `{name}` has no annotation"
                )
            if each.default is not empty:
                defaults[each.name] = each.default
        result = function if isinstance(function, type) else signature.return_annotation
        if result is empty:
            raise _refusal("annotations", f"the host function `{name}` has no annotation for its result")
        result = receiver if result is typing.Self else result
        return cls(name, function, parameters, result, claim, defaults, positional)

    def describe(
        self,
        signature: Signature,
        accept: Callable[[Any], Any],
        admitted: bool,
        prepare: Callable[[tuple[Any, ...]], Any] | None = None,
        id: str = "",
    ) -> Descriptor:
        """`accept` turns what the function returns into the result, or raises. `prepare` converts the arguments."""
        name, function, claim = self.name, self.function, self.claim
        providers = {key: Provider("host", _Factory(create)) for key, create in claim.providers.items()}
        positional, later = self.positional, list(self.parameters)[self.positional :]

        def call(execution: Execution, *arguments: Any) -> Any:
            token = ALLOWANCE.set(execution.allowance())
            try:
                if prepare:
                    arguments = prepare(arguments)
                if providers:
                    provided = {key: execution.provide(provider) for key, provider in providers.items()}
                    named = dict(zip(later, arguments[positional:], strict=False))
                    result = function(*arguments[:positional], **named, **provided)
                else:
                    result = function(*arguments)
            except LimitExceeded as error:
                raise LimitExceeded(f"{error.message}, inside the host function `{name}`") from error
            except Exception as error:
                raise Trap(f"the host function `{name}` raised {type(error).__name__}: {error}") from error
            finally:
                ALLOWANCE.reset(token)
            if monotonic_ns() > execution.deadline:  # Tested here to spare each host call a Python frame.
                execution.look_at_clock()
            try:
                return accept(result)
            except (TypeError, OverflowError) as error:
                raise Trap.of(type(error), f"the host function `{name}` returned a bad value: {error}") from None

        def evaluate(execution: Execution, *arguments: Any) -> Any:
            assert claim.evaluator
            return accept(claim.evaluator(*(prepare(arguments) if prepare else arguments)))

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
            targets=[Managed(call, signature)],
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
    """Equal for one factory, so that functions that name it share what it makes."""

    create: Callable[[], Any]

    def __call__(self, execution: Execution) -> Any:
        return self.create()


def acceptor(vocabulary: Vocabulary, wanted: Type) -> Callable[[Any], Any]:
    """A function that gives a host's value as the wanted type holds it, or raises `TypeError` or `OverflowError`."""
    payload = payload_of(wanted)
    classes = tuple(cls for cls, type in vocabulary.classes.items() if type is payload)
    opaque = payload not in STANDARD.classes.values()
    ready, whole, low, high = READY.intersection(classes), payload is W64, W64.low, W64.high

    def accept(value: Any) -> Any:
        if type(value) in ready or (whole and type(value) is int and low <= value <= high):
            return value
        if opaque and isinstance(value, classes):
            return value
        if payload is F64 and type(value) is int:
            return float(value)
        given = admit(value)
        if type(given) in classes or payload is OBJECT or (given is None and payload is not wanted):
            return given
        if type(given) in (bool, int) and classes in ((int,), (float,)):
            return classes[0](given)
        raise TypeError(f"expected {vocabulary.name_of(wanted)}, found {type(value).__name__}")

    return accept


@dataclass(slots=True)
class HostBindings:
    """What `functions=` adds to formulas. `keywords` gives each function's parameters, with their defaults."""

    pack: Pack = field(default_factory=lambda: Pack("host"))
    keywords: dict[str, HostFunction] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)

    def rows(self) -> list[Builtin]:
        return [
            Builtin(spelling, "host", parameters={key: read.defaults.get(key, REQUIRED) for key in read.parameters})
            for spelling, read in self.keywords.items()
        ]


def bind_functions(functions: Mapping[str, Any], trusted: Collection[str], base: Vocabulary) -> HostBindings:
    bindings, problems = HostBindings(), []
    pack = bindings.pack
    for name, cls in functions.items():
        if isinstance(cls, type) and cls not in base.classes and cls not in pack.classes:
            pack.classes[cls] = Type(f"host.{name}", TypeTrait.MANAGED)
    known = Vocabulary([replace(pack, types=[])], base)
    for name, given in functions.items():
        for spelling, title, function, receiver in _members(name, given):
            try:
                read = HostFunction.of(title, function, receiver)
                if receiver:
                    read.function = partial(_call_method, spelling[1:])
                _add(bindings, known, spelling, read, admitted=name in trusted or title in trusted)
            except CompileError as error:
                problems += error.diagnostics
            except InputError as error:
                problems.append(Diagnostic("host.annotations", str(error)))
    if problems:
        raise CompileError(problems)
    return bindings


def _members(name: str, given: Any) -> Iterator[tuple[str, str, Any, type | None]]:
    """The spelling, name, function and receiver of a function, or of a class and of its marked methods."""
    yield name, name, given, None
    for key, member in inspect.getmembers_static(given) if isinstance(given, type) else ():
        title = f"{name}.{key}"
        if isinstance(member, staticmethod | classmethod) and hasattr(member.__func__, _CLAIM):
            yield title, title, getattr(given, key), None
        elif inspect.isfunction(member) and hasattr(member, _CLAIM) and key != "__init__":
            yield f".{key}", title, member, given


def _call_method(key: str, receiver: Any, /, *arguments: Any, **named: Any) -> Any:
    """Through the receiver, whose class may override the method."""
    return getattr(receiver, key)(*arguments, **named)


def _add(bindings: HostBindings, known: Vocabulary, spelling: str, read: HostFunction, admitted: bool) -> None:
    parameters = tuple(
        known.type_of(each, f"the parameter `{key}` of `{read.name}`") for key, each in read.parameters.items()
    )
    result = known.type_of(read.result, f"the result of `{read.name}`")
    accept = acceptor(known, result)
    for count in range(len(parameters) - len(read.defaults), len(parameters) + 1):
        whole = count == len(parameters)
        plain = read if whole else replace(read, claim=replace(read.claim, commutative=False, associative=False))
        descriptor = plain.describe(
            Signature(parameters[:count], (result,)), accept, admitted, id="" if whole else f".{count}"
        )
        bindings.pack.spellings.setdefault(spelling, []).append(bindings.pack.add(descriptor))
    bindings.warnings += read.warning(admitted)
    bindings.keywords[spelling] = _agreed(bindings.keywords.get(spelling, read), read)


def _agreed(first: HostFunction, second: HostFunction) -> HostFunction:
    """Keywords are placed before the receiver is known, so methods of one name offer only those that they agree on."""
    pairs = zip(first.parameters, second.parameters, strict=False)
    names = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return replace(
        first,
        parameters={key: first.parameters[key] for key in names},
        defaults={key: value for key, value in first.defaults.items() if second.defaults.get(key, first) is value},
    )
