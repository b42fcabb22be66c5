"""The error classes. Refused, trapped, exhausted and our own bug are distinct."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby, islice
from typing import Any, NamedTuple, Self, TypeVar, cast

from pinfold.diagnostics import Diagnostic, Span, located

MOST_DIAGNOSTICS = 100
_E = TypeVar("_E", bound=Exception)


class Error(Exception):
    """The base of everything pinfold raises."""

    python_class: type[Exception] | None = None
    row: int | None = None
    rule: str | None = None
    """Where a failure happened: the row of a table, and the name of one of several rules."""

    @classmethod
    def of(cls, python_class: type[Exception] | None, message: str) -> Self:
        """An error that is also an instance of the class that Python would raise."""
        return cast(Self, (cls if python_class is None else _combined(cls, python_class))(message))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""

    def __reduce__(self) -> tuple[Any, ...]:
        base = type(self).__bases__[0] if self.python_class else type(self)
        return _restored, (base, self.python_class, self.args), self.__dict__


@cache
def _combined(base: Any, python_class: Any) -> Any:
    return type(base.__name__, (base, python_class), {"python_class": python_class, "__module__": "pinfold"})


def _restored(base: Any, python_class: Any, args: tuple[Any, ...]) -> Error:
    cls = base if python_class is None else _combined(base, python_class)
    error: Error = cls.__new__(cls)
    error.args = args
    return error


class CompileError(Error):
    """The refusal of a formula, program or dialect. It holds every problem that was found."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        super().__init__()
        self.diagnostics = list(diagnostics)

    @classmethod
    def single(cls, code: str, message: str, span: Span | None = None) -> CompileError:
        return cls([Diagnostic(code, message, span)])

    def __str__(self) -> str:
        shown = [str(diagnostic) for diagnostic in self.diagnostics[:MOST_DIAGNOSTICS]]
        if len(self.diagnostics) > MOST_DIAGNOSTICS:
            shown.append(f"...and {len(self.diagnostics) - MOST_DIAGNOSTICS} more")
        return "\n".join(shown)


class InputError(Error):
    """The refusal of an argument, an option, a table or a file that the host passed."""


class DescriptorError(Error, ValueError):
    """The refusal of a descriptor that contradicts itself or another."""


class InternalError(Error):
    """A bug in pinfold, or in a descriptor that the host trusts."""


class Trap(Error):
    """A failure while running. On columns, `row` is the first bad row."""

    span: Span | None = None
    trace: Sequence[Any] = ()
    """Under `trace`, the steps before it."""
    calls: tuple[Span, ...] = ()
    """The calls that led to it, from the innermost."""
    is_refusal = False
    """Whether CPython would have gone on. No `except` in the code catches such a trap."""

    @property
    def message(self) -> str:
        return super().__str__()

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        kind = f"{self.python_class.__name__}: " if self.python_class else ""
        where = "" if self.row is None else f" (row {self.row})"
        callers = "".join(
            f"\n  called from {span}: {span.text.partition(chr(10))[0]:.80}" + ", repeatedly" * (len(list(run)) > 1)
            for span, run in groupby(self.calls)
        )
        return located(f"{kind}{self.message}{where}", self.span) + callers


def uncatchable(error: _E) -> _E:
    """An error, marked as the refusal of what CPython would do and pinfold does not."""
    vars(error)["is_refusal"] = True
    return error


class LimitExceeded(Trap):
    """The trap of a call that a limit stopped. `on_error` never swallows this."""

    is_refusal = True


class Exit(BaseException):
    """A program's request to end the host's call. It never leaves pinfold."""

    def __init__(self, status: int) -> None:
        self.status = status


class Fault(NamedTuple):
    """A kind of trap, stated once for every back end. The message may show up to three integers."""

    python_class: type[Exception] | None
    message: str
    is_refusal: bool = False
    gives_up: bool = False
    """Whether machine code that meets it leaves the row or the call to bytecode."""

    def trap(self, *values: int) -> Trap:
        trap = Trap.of(self.python_class, self.message.format(*values) if values else self.message)
        return uncatchable(trap) if self.is_refusal else trap


UNREACHABLE = Fault(None, "reached code that is marked unreachable", is_refusal=True)
GIVE_UP = Fault(OverflowError, "a value is beyond the range that native code handles", gives_up=True)

_SIGNALS = {
    "DivisionByZero": "a Decimal was divided by zero",
    "DivisionUndefined": "zero was divided by zero",
    "DivisionImpossible": "the whole part of the quotient has more than 28 digits",
    "InvalidOperation": "the operation has no Decimal result, as with NaN, a remainder of zero or more than 28 digits",
    "Overflow": "the result is too large for a Decimal",
}
PYTHON_FAILURES = (ArithmeticError, ValueError, TypeError, LookupError, AttributeError, NameError, RuntimeError)
MOST_PLACES = 21
"""The place of a failure, and the calls that a trap lists."""


def trap_class(cls: type[BaseException]) -> type[Exception] | None:
    """The nearest class that a trap can also be. A `StopIteration` would end the host's own loop without a word."""
    if issubclass(cls, StopIteration):
        return RuntimeError
    for each in cls.__mro__:
        if (
            each.__module__ in ("builtins", "decimal")
            and issubclass(each, Exception)
            and not issubclass(each, UnicodeError)
        ):
            return each
    return None


def rule_at(span: Span | None) -> str | None:
    """The name of the rule that a place is in."""
    name = span.source.name if span else ""
    return name.removeprefix("<rule ")[:-1] if name.startswith("<rule ") else None


def note_places(error: Exception, spans: Iterable[Span | None]) -> None:
    """Record places that an error has passed through on its way out, from the innermost."""
    places = vars(error).setdefault("_places", [])
    places += islice(filter(None, spans), MOST_PLACES - len(places))


def as_trap(error: Exception, span: Span | None) -> Exception:
    """The error that a back end raises when an evaluator raised `error`, at the places noted or else at `span`."""
    span, *calls = vars(error).pop("_places", None) or [span]
    vars(error).pop("python", None)
    if isinstance(error, Trap):
        trap = error
    elif isinstance(error, RecursionError):
        trap = LimitExceeded("the stack limit was reached")
    elif isinstance(error, MemoryError):
        trap = LimitExceeded("the process is out of memory")
    elif isinstance(error, PYTHON_FAILURES) and not isinstance(error, Error):
        python_class, message = trap_class(type(error)), str(error)
        # The decimal module's errors hold a list of classes.
        if error.args and isinstance(error.args[0], list):
            message = _SIGNALS.get(error.args[0][0].__name__ if error.args[0] else "", type(error).__name__)
        if isinstance(error, KeyError) and error.args:
            message = str(error.args[0])
        trap = Trap.of(python_class, message[:500])
        trap.is_refusal = getattr(error, "is_refusal", False)
    else:
        return error
    if trap.span is None:
        trap.span = span
    elif span and trap.span.source is not span.source:  # It comes from a program that this code called.
        calls.insert(0, span)
    trap.rule = trap.rule or next(filter(None, map(rule_at, [span, *calls])), None)
    trap.calls = (*trap.calls, *(each for each in calls if each.source.lists_calls))[:MOST_PLACES]
    return trap
