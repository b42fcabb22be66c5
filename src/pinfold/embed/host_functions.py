"""Binds the host's functions and classes, as `functions=` gives them, to the names that formulas call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any

from pinfold.boundary.annotations import Annotations
from pinfold.boundary.convert import convert
from pinfold.boundary.forms import value_form
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError, InputError
from pinfold.execution import Execution
from pinfold.packs.builtins import REQUIRED, Builtin
from pinfold.packs.host import HostFunction, HostType, is_marked
from pinfold.packs.values.host_values import decoded, holds_encoded, mapped, within
from pinfold.packs.values.objects import member_of
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DICT
from pinfold.packs.vocabulary import Vocabulary
from pinfold.semantics import Pack, Signature, TypeTrait


@dataclass(slots=True)
class HostBindings:
    """What `functions=` adds to formulas. `keywords` gives each function's parameters, with their defaults."""

    pack: Pack = field(default_factory=lambda: Pack("host"))
    keywords: dict[str, HostFunction] = field(default_factory=dict)
    results: dict[str, PyType | None] = field(default_factory=dict)
    """The type of each result that holds members of enums or UUIDs, which a signature cannot say."""
    warnings: list[Diagnostic] = field(default_factory=list)

    def rows(self) -> list[Builtin]:
        return [
            Builtin(
                spelling,
                "host",
                parameters={key: read.defaults.get(key, REQUIRED) for key in read.parameters},
                detail=self.results[spelling],
            )
            for spelling, read in self.keywords.items()
        ]


def bind_functions(functions: Mapping[str, Any], trusted: Collection[str], base: Vocabulary) -> HostBindings:
    bindings, problems = HostBindings(), []
    pack = bindings.pack
    for name, cls in functions.items():
        if isinstance(cls, type) and cls not in base.classes and cls not in pack.classes:
            pack.classes[cls] = HostType(f"host.{name}", TypeTrait.MANAGED)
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
        if isinstance(member, staticmethod | classmethod) and is_marked(member.__func__):
            yield title, title, getattr(given, key), None
        elif inspect.isfunction(member) and is_marked(member) and key != "__init__":
            yield f".{key}", title, member, given


def _call_method(key: str, receiver: Any, /, *arguments: Any, **named: Any) -> Any:
    """Call a method through its receiver, whose class may override the method."""
    return getattr(receiver, key)(*arguments, **named)


def _add(bindings: HostBindings, known: Vocabulary, spelling: str, read: HostFunction, admitted: bool) -> None:
    annotations = Annotations(known)
    types = [annotations.read(each, f"the parameter `{key}` of `{read.name}`") for key, each in read.parameters.items()]
    returned = annotations.read(read.result, f"the result of `{read.name}`")
    parameters, result = tuple(each.type for each in types), returned.type
    convert_result = partial(convert, value_form(result, known))
    is_encoded = holds_encoded(returned)
    accept = partial(_accept_encoded, annotations.declared, returned, convert_result) if is_encoded else convert_result
    is_alone = spelling not in bindings.results
    bindings.results[spelling] = returned if is_encoded and is_alone and not _holds_record(returned) else None
    needs_preparing = any(holds_encoded(each) or each.record or each.present == {DICT} for each in types)
    prepare = partial(_prepare, types) if needs_preparing else None
    for count in range(len(parameters) - len(read.defaults), len(parameters) + 1):
        whole = count == len(parameters)
        plain = read if whole else replace(read, claim=replace(read.claim, commutative=False, associative=False))
        signature = Signature(parameters[:count], (result,))
        descriptor = plain.describe(signature, accept, admitted, prepare, "" if whole else f".{count}", is_encoded)
        bindings.pack.spellings.setdefault(spelling, []).append(bindings.pack.add(descriptor))
    bindings.warnings += read.warning(admitted)
    bindings.keywords[spelling] = _agreed(bindings.keywords.get(spelling, read), read)


def _prepare(types: Sequence[PyType], arguments: Sequence[Any]) -> list[Any]:
    """The arguments as the annotations promise: a member for an enum's value, and a `dict` for any mapping."""
    prepared = list(arguments)
    for at, (type, argument) in enumerate(zip(types, arguments, strict=False)):
        if argument is None and type.may_be_none:
            continue
        if type.record and type.record.cls and not issubclass(argument.__class__, type.record.cls):
            raise TypeError(f"expected {type.record.name}, found {argument.__class__.__name__}")
        if type.present == {DICT} and not isinstance(argument, dict):
            argument = dict(argument)
        prepared[at] = decoded(type, None, argument)
    return prepared


def _holds_record(type: PyType) -> bool:
    return any(each.record for each in within(type))


def _accept_encoded(
    classes: Any, returned: PyType, accept: Callable[[Any, Execution], Any], result: Any, execution: Execution
) -> Any:
    def encode(declared: PyType, value: Any) -> Any:
        cls: Any = declared.encodes
        if not isinstance(value, cls):
            if declared.may_stand_for:
                return value
            try:
                value = member_of(cls, value)
            except (ValueError, AttributeError):
                raise TypeError(f"expected {cls.__name__}, found {type(value).__name__}") from None
        return classes[cls].admit(value, execution)

    return accept(mapped(returned, encode, result, execution), execution)


def _agreed(first: HostFunction, second: HostFunction) -> HostFunction:
    """The keywords that two methods of one name agree on, since keywords are placed before the class is known."""
    pairs = zip(first.parameters, second.parameters, strict=False)
    names = [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    return replace(
        first,
        parameters={key: first.parameters[key] for key in names},
        defaults={key: value for key, value in first.defaults.items() if second.defaults.get(key, first) is value},
    )
