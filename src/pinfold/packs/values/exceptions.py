"""Raising and catching. Code catches what CPython would raise, and never one of pinfold's own refusals.

An error whose words are pinfold's may carry, as `python`, the one that CPython would have raised.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from pinfold.errors import PYTHON_FAILURES, Error, Trap, trap_class
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.values.internals import Failure, Listed
from pinfold.packs.values.types import ATOMS, OBJECT, PAYING, STATEFUL, plumbing
from pinfold.packs.values.walks import cleaned
from pinfold.semantics import Effect

_E = TypeVar("_E", bound=Exception)
_MOST_MESSAGE = 500
_STEPS_TO_CATCH = 200


def caught_as(error: _E, python: BaseException | Failure) -> _E:
    """An error that code sees as another."""
    vars(error)["python"] = python
    return error


def is_catchable(error: Exception) -> bool:
    if getattr(error, "is_refusal", False):
        return False
    if isinstance(error, Error):
        return isinstance(error, Trap) and (error.python_class is not None or "python" in vars(error))
    return isinstance(error, PYTHON_FAILURES) and not isinstance(error, RecursionError)


def _failure_of(execution: Execution, error: Exception) -> Failure:
    """The value for an error that was caught."""
    execution.afford(_STEPS_TO_CATCH << 5, 1024)
    python = vars(error).get("python", error)
    if isinstance(python, Failure):
        failure = python
    elif isinstance(python, Trap):
        failure = Failure(python.python_class or Exception, (python.message,))
    elif isinstance(python, KeyError) or ATOMS.issuperset(map(type, python.args)):
        failure = Failure(type(python), python.args, None if isinstance(python, KeyError) else str(python))
    else:
        failure = Failure(type(python), (str(python),))
    failure.error = error
    return failure


def is_exception_class(value: Any) -> bool:
    return type(value) is Listed and value.cls is not None and issubclass(value.cls, BaseException)


def _message_of(execution: Execution, failure: Failure) -> str:
    if len(failure.arguments) == 1 and type(failure.arguments[0]) is str:
        return failure.arguments[0]
    with suppress(TypeError):
        length = cleaned(execution, failure)[1]
        execution.afford(length * 4, length)
        return str(failure)
    return ""


def throw(execution: Execution, value: Any) -> NoReturn:
    """The statement `raise`."""
    if is_exception_class(value):
        value = Failure(value.cls, ())
    if type(value) is not Failure:
        raise TypeError("exceptions must derive from BaseException")
    if value.error:
        error, value.error = value.error, None
        raise caught_as(error, value)
    message, cls = _message_of(execution, value)[:_MOST_MESSAGE], trap_class(value.cls)
    if cls is not value.cls:
        message = f"{value.cls.__name__}: {message}".removesuffix(": ")
    raise caught_as(Trap.of(cls, message), value)


def _handles(execution: Execution, failure: Failure, classes: Any) -> bool:
    if type(classes) is Listed and classes.cls in failure.cls.__mro__[:-1]:
        return True
    listed = classes if type(classes) is tuple else (classes,)
    execution.charge(len(listed) * 8)
    if not all(map(is_exception_class, listed)):
        raise TypeError("catching classes that do not inherit from BaseException is not allowed")
    return issubclass(failure.cls, tuple(each.cls for each in listed))


RAISE = plumbing("raise", [OBJECT], None, throw, STATEFUL | Effect.CONTROL, **PAYING)
ASSERTION = plumbing("assertion", [OBJECT], OBJECT, lambda arguments: Failure(AssertionError, arguments), STATEFUL)
"""The exception of an `assert`, from the tuple of its arguments."""
IS_ERROR = plumbing("is_error", [OBJECT], BOOL, "type(a) is not int", Effect.PURE)
"""Whether what a catching call gave is an exception, and not the number of the way in which its function ended."""
CAUGHT = plumbing("caught", [OBJECT], OBJECT, _failure_of, STATEFUL, **PAYING)
HANDLES = plumbing("handles", [OBJECT, OBJECT], BOOL, _handles, STATEFUL, **PAYING)
