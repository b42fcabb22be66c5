"""Classes as values: `type`, `isinstance`, the exceptions, and the module `typing`."""

from __future__ import annotations

import builtins
import typing
from abc import ABCMeta
from collections import abc, defaultdict
from functools import partial
from types import FunctionType
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.refusals import refused
from pinfold.packs.listed import Builtins, python_class
from pinfold.packs.values.exceptions import is_exception_class
from pinfold.packs.values.internals import Failure, Function, Internal, Lazy, Listed, name_of_class
from pinfold.packs.values.types import READY, wrong_type
from pinfold.packs.values.walks import deeper

_ANY_VALUE = Trait.TAKES_NONE | Trait.FRESH
_EXCEPTIONS = """
    BaseException Exception ArithmeticError AssertionError AttributeError ConnectionError EOFError FileNotFoundError
    FloatingPointError ImportError IndexError KeyError KeyboardInterrupt LookupError MemoryError ModuleNotFoundError
    NameError NotImplementedError OSError OverflowError PermissionError RecursionError RuntimeError StopIteration
    SyntaxError SystemExit TimeoutError TypeError UnboundLocalError UnicodeError ValueError ZeroDivisionError
"""
_INTERFACES = """
    Callable Collection Container Hashable Iterable Iterator Mapping MutableMapping MutableSequence MutableSet Sequence
    Sized
"""
_INTERFACE_CLASSES = {name: getattr(abc, name) for name in _INTERFACES.split()}
_STAND_INS: dict[type, type] = {Lazy: map, Function: FunctionType, Listed: FunctionType}
"""For a class of pinfold's, one of CPython's that has the same interfaces."""


class _Abstract:
    """What the members of `typing` stand for, apart from the concrete containers."""


@general("type", "", traits=_ANY_VALUE | Trait.REFLECTS, cls=type)
def _type(execution: Execution, listed: Builtins, value: Any, /) -> Listed:
    return listed.class_of(value)


@general("isinstance", "", BOOL, traits=_ANY_VALUE, takes_functions=(1,))
def _isinstance(execution: Execution, value: Any, classes: Any, /) -> bool:
    return _is_subclass(execution, python_class(value), classes, 0)


def _is_subclass(execution: Execution, cls: type, classes: Any, depth: int) -> bool:
    if type(classes) is Listed and classes.cls is _Abstract:
        raise uncatchable(TypeError("isinstance() does not take this member of `typing`"))
    if type(classes) is Listed and type(classes.cls) is ABCMeta and classes.cls in _INTERFACE_CLASSES.values():
        if cls not in READY and cls not in (int, defaultdict):  # To ask of a host's class may run its code.
            raise uncatchable(TypeError(f"isinstance() cannot tell whether a {name_of_class(cls)} is a {classes.name}"))
        execution.charge(40)
        return issubclass(_STAND_INS.get(cls, cls), classes.cls)
    if type(classes) is Listed and classes.cls:
        return classes.cls in cls.__mro__
    if type(classes) is not tuple:
        raise TypeError("isinstance() arg 2 must be a type, a tuple of types, or a union")
    execution.charge(len(classes) * 12)
    for each in classes:  # noqa: SIM110  (A generator would take twice as long.)
        if _is_subclass(execution, cls, each, deeper(depth)):
            return True
    return False


@general("issubclass", "", BOOL, traits=_ANY_VALUE, takes_functions=(0, 1))
def _issubclass(execution: Execution, cls: Any, classes: Any, /) -> bool:
    if type(cls) is not Listed or cls.cls in (None, _Abstract):
        raise wrong_type(cls, "issubclass() arg 1 must be a class")
    return _is_subclass(execution, cls.cls or object, classes, 0)


@general("callable", "", BOOL, traits=_ANY_VALUE)
def _callable(execution: Execution, value: Any, /) -> bool:
    return issubclass(type(value), Function)


@general("|", on=[Listed])
@general("|", on=[Listed], at=1)
def _union(execution: Execution, first: Any, second: Any, /) -> tuple[Any, ...]:
    """A union of classes, which serves only for `isinstance`."""
    execution.allocate(512)
    return tuple(Listed("NoneType", _uncallable, type(None)) if each is None else each for each in (first, second))


@general("[]", on=[Listed])
def _generic(execution: Execution, cls: Listed, parameters: Any, /) -> Listed:
    if cls.cls in (int, float, str, bool) or cls.cls is None:
        raise TypeError(f"'{cls.name}' is not subscriptable")
    return cls


@general("@__name__", "", on=[Function, Listed])
def _name(execution: Execution, function: Function, /) -> str:
    cls = function.cls if isinstance(function, Listed) and is_exception_class(function) else None
    return cls.__name__ if cls else function.name


def _uncallable(*_: Any, **__: Any) -> NoReturn:
    raise uncatchable(TypeError("this class can be named, but not called"))


class _Sentinel(Internal):
    """What `object()` gives, which equals only itself."""

    __slots__ = ()
    python_class = object


@general("object", "", cls=object, traits=Trait.FRESH)
def _object(execution: Execution, /) -> _Sentinel:
    execution.allocate(64)
    return _Sentinel()


for _class in (bytearray, bytes, complex):
    refused(_class.__name__, "code has no such values, and can only test for the class", cls=_class)


def _exception(cls: type[BaseException], execution: Execution, /, *arguments: Any) -> Failure:
    execution.allocate(256)
    return Failure(cls, arguments)


def exception_class(spelling: str, cls: type[BaseException]) -> None:
    """Declare a class that code can raise and catch."""
    general(spelling, "", traits=_ANY_VALUE, cls=cls)(partial(_exception, cls))


for _name_of_class in _EXCEPTIONS.split():
    exception_class(_name_of_class, getattr(builtins, _name_of_class))


@general("@args", "", on=[Failure])
def _arguments(execution: Execution, failure: Failure, /) -> tuple[Any, ...]:
    return failure.arguments


# Annotations are ignored, so these need only exist, and take parameters in an alias such as `Grid = List[List[int]]`.
_CONCRETE = {"List": "list", "Dict": "dict", "Set": "set", "FrozenSet": "frozenset", "Tuple": "tuple"}
general("typing.Any", "", cls=_Abstract)(_uncallable)
constant("typing.TYPE_CHECKING", False)
general("typing.cast", "", traits=Trait.TAKES_NONE, takes_functions=(0,))(lambda execution, typ, val: val)
for _member in typing.__all__:
    if _member in _INTERFACE_CLASSES:
        general(f"typing.{_member}", "", cls=_INTERFACE_CLASSES[_member])(_uncallable)
    elif _member[0].isupper() and _member not in ("Any", "NamedTuple", "TypedDict", "TYPE_CHECKING"):
        synonym(f"typing.{_member}", _CONCRETE.get(_member, "typing.Any"))
