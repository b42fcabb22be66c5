"""Outcomes that can be compared exactly: a value's class and bits, or the class of an error."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pinfold

BACKENDS = ["interpreter", "python", "native"]
ERRORS = (
    ZeroDivisionError,
    OverflowError,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    NameError,
    AttributeError,
    ArithmeticError,
)


def outcome(function, *arguments, **named):
    try:
        return repr(function(*arguments, **named))
    except pinfold.LimitExceeded:
        return "LimitExceeded"
    except ERRORS as error:
        return next(cls.__name__ for cls in ERRORS if isinstance(error, cls))


def trapped(function, *arguments, **named):
    """Like `outcome`, but an error must be pinfold's own."""

    def strictly():
        try:
            return function(*arguments, **named)
        except pinfold.Error:
            raise
        except Exception as error:
            raise AssertionError(f"not a pinfold error: {error!r}") from error

    return outcome(strictly)


def refusal(function, *arguments, **named):
    """The diagnostics with which a compile is refused."""
    try:
        function(*arguments, **named)
    except pinfold.CompileError as error:
        return error.diagnostics
    raise AssertionError("it was not refused")


def codes(function, *arguments, **named):
    return [diagnostic.code for diagnostic in refusal(function, *arguments, **named)]


def on_a_small_stack(function):
    previous = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()
    finally:
        threading.stack_size(previous)
