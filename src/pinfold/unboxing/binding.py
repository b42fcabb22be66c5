"""The parameters of the library's functions: which arguments each gets, and which classes its annotation takes."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from pinfold.library.values import HELD_AS
from pinfold.unboxing.values import Known, Value, own_class, tuple_of


class Parameter(NamedTuple):
    name: str
    classes: tuple[type, ...] | None
    """None if it takes any value as it is."""
    default: Known | None
    is_rest: bool
    is_positional: bool
    is_named: bool


def _classes(annotation: Any) -> tuple[type, ...] | None:
    if annotation is Any or isinstance(annotation, typing.TypeVar):
        return None
    is_union = isinstance(annotation, types.UnionType) or typing.get_origin(annotation) is typing.Union
    return tuple(
        typing.get_origin(each) or each for each in (typing.get_args(annotation) if is_union else [annotation])
    )


@cache
def parameters_of(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    hints = typing.get_type_hints(function)
    return tuple(
        Parameter(
            name,
            None if each.kind is each.VAR_POSITIONAL else _classes(hints.get(name, Any)),
            None if each.default is each.empty else Known(each.default),
            each.kind is each.VAR_POSITIONAL,
            each.kind <= each.POSITIONAL_OR_KEYWORD,
            each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY),
        )
        for name, each in inspect.signature(function).parameters.items()
    )


def bind(function: Callable[..., Any], positional: Sequence[Value], named: Mapping[str, Value]) -> list[Value] | None:
    """A value for each parameter, or None if the call does not fit."""
    values, taken, used = [], 0, 0
    for parameter in parameters_of(function):
        if parameter.is_rest:
            values.append(tuple_of(positional[taken:]))
            taken = len(positional)
        elif parameter.is_positional and taken < len(positional):
            values.append(positional[taken])
            taken += 1
        elif parameter.is_named and parameter.name in named:
            values.append(named[parameter.name])
            used += 1
        elif parameter.default:
            values.append(parameter.default)
        else:
            return None
    return values if taken == len(positional) and used == len(named) else None


def class_of(value: Value) -> Any:
    """The library's class for a value, even for a constant that is not yet held as one."""
    cls = own_class(value)
    return HELD_AS[cls].class_for(value.value) if isinstance(value, Known) and cls in HELD_AS else cls


def fits(value: Value, classes: tuple[type, ...]) -> bool:
    return issubclass(class_of(value), classes) or issubclass(own_class(value), classes)
