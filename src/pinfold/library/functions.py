"""Functions that are made while running, and classes as values."""

from __future__ import annotations

from typing import Any

from pinfold.library.dicts import Dict
from pinfold.library.lists import python_class
from pinfold.library.primitives import Struct, give_up, is_known, operate, overload, static, unsupported
from pinfold.library.tables import empty, place_of, put
from pinfold.library.values import Closure, Method
from pinfold.packs.values.internals import Listed

_TOLD_APART = (bool, int, float, str, list, tuple, dict, set, frozenset, range, object, type(None))


class Made(Struct):
    """A function that a built-in gave. It has a `__call__`."""


class _Cached(Made):
    function: Any
    results: Dict
    most: Any

    def __call__(self, *arguments: Any) -> Any:
        for each in arguments:
            _require_exact(each)
        place = place_of(self.results, arguments)
        if place >= 0:
            return self.results.values[place]
        result = self.function(*arguments)
        put(self.results, arguments, result)
        if self.most is not None and self.results.count > self.most:
            give_up("a cache is full")
        return result


def _require_exact(argument: object) -> None:
    """Whether a cache takes 1.0 or True for 1 depends on the other arguments."""
    if isinstance(argument, (bool, float)):
        unsupported()


class _Caching(Made):
    most: Any

    def __call__(self, function: Any, /) -> Any:
        return _Cached(function, empty(Dict), self.most)


@overload("functools.cache")
def _cache(function: Closure, /) -> Any:
    return _Caching(None)(function)


@overload("functools.lru_cache")
def _bounded_cache(maxsize: Closure | int | None = 128) -> Any:
    return _Caching(128)(maxsize) if isinstance(maxsize, Closure) else _Caching(maxsize)


class _Partial(Made):
    function: Any
    first: tuple[Any, ...]

    def __call__(self, *others: Any) -> Any:
        return self.function(*self.first, *others)


@overload("functools.partial")
def _partial(function: Closure | Listed | Method | Made, /, *first: Any) -> Any:
    return _Partial(function, first)


class _Getter(Made):
    keys: tuple[Any, ...]

    def __call__(self, holder: Any, /) -> Any:
        items: tuple[Any, ...] = ()
        for key in self.keys:
            items = (*items, operate("[]", holder, key))
        return items[0] if len(items) == 1 else items


@overload("operator.itemgetter")
def _item_getter(first: Any, /, *others: Any) -> Any:
    return _Getter((first, *others))


@overload("callable")
def _is_callable(value: object, /) -> bool:
    return isinstance(value, (Closure, Listed, Method, Made))


@static
def _is_subclass(cls: type, wanted: Any) -> bool | None:
    """None where the answer needs more than the classes that the two stand for."""
    if type(wanted) is tuple:
        answers = [_is_subclass(cls, each) for each in wanted]
        return None if None in answers else any(answers)
    other = wanted.cls if type(wanted) is Listed else wanted
    is_plain = other in _TOLD_APART or getattr(other, "__module__", "") in ("datetime", "decimal", "collections")
    return issubclass(cls, other) if is_plain and isinstance(other, type) else None


@overload("isinstance")
def _is_instance(value: object, classes: object, /) -> bool:
    answer = _is_subclass(python_class(value), classes) if is_known(classes) else None
    if answer is None:
        unsupported()
    return answer


@static
def _class_value(builtins: Any, cls: type) -> Any:
    return builtins[cls.__name__] if cls in _TOLD_APART[:-2] and cls is not range else None


@overload("type")
def _type(builtins: Any, value: object, /) -> Any:
    if value is None:
        return _class_of_none(builtins)
    found = _class_value(builtins, python_class(value))
    if found is None:
        unsupported()
    return found


@static
def _class_of_none(builtins: Any) -> Any:
    return builtins.class_of(None)
