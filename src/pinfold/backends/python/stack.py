"""The stack of calls in bytecode.

A function calls another directly until CPython's stack holds some dozens of frames of its size. From there on it
runs in its *deep* form, a generator that yields its calls to a driver, so CPython's recursion limit does not apply.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from pinfold.diagnostics import Span
from pinfold.errors import as_trap, note_places
from pinfold.execution import Execution
from pinfold.packs.values.exceptions import is_catchable

_RETURNS_BETWEEN_LOOKS = 64
_STEPS_TO_UNWIND = 40


def most_direct_bytes(frame: int) -> int:
    """The bytes of stack up to which a function with a frame of that size calls others directly."""
    return 56 * min(frame, 1000)


class Sites(dict[int, Span | None]):
    """The source position of each call site, by its line number."""

    def note(self, error: Exception) -> Exception:
        """Note the call sites that an error's traceback passes, and drop the frames, which hold the code's values."""
        spans, traceback = [], error.__traceback__
        while traceback:
            if traceback.tb_frame.f_globals.get("sites") is self:
                spans.append(self.get(traceback.tb_lineno))
            traceback = traceback.tb_next
        note_places(error, reversed(spans))
        return error.with_traceback(None) if is_catchable(error) else error

    def caught(self, error: Exception) -> Exception:
        """What a call that catches gives for an error."""
        if not is_catchable(error):
            raise error
        error.__context__ = None
        return self.note(error)

    def fail(self, error: Exception) -> NoReturn:
        """Raise the trap for `error`."""
        trap = as_trap(self.note(error), None)
        raise trap from trap.__cause__


def drive(execution: Execution, frame: Any, used: int, frame_bytes: Mapping[str, int], sites: Sites) -> Any:
    """Run the deep form of a function, above `used` bytes of other frames."""
    waiting: list[Any] = []
    room = execution.limits.python_stack - used - frame_bytes[frame.__name__]  # What is left if `frame` waits too.
    outcome, returns = None, _RETURNS_BETWEEN_LOOKS
    failure: Exception | None = None
    execution.descend(4)
    try:
        while True:
            try:
                callee = frame.throw(failure) if failure else frame.send(outcome)
            except StopIteration as stop:
                outcome, failure = stop.value, None
            except Exception as error:
                if not (waiting and is_catchable(error)):
                    note_places(sites.note(error), _places_of(waiting, sites))
                    raise error.with_traceback(None) from error.__cause__
                execution.charge(_STEPS_TO_UNWIND)
                failure = sites.note(error)
            else:
                waiting.append(frame)
                if room < 0:
                    exceeded = execution.limits.exceeded("stack")
                    note_places(exceeded, _places_of(waiting, sites))
                    raise exceeded
                frame, outcome, failure = callee, None, None
                room -= frame_bytes[frame.__name__]
                continue
            if not waiting:
                return outcome
            room += frame_bytes[frame.__name__]
            frame = waiting.pop()
            returns -= 1
            if not returns:
                # Frames paid as they were entered, so nothing else reads the clock while a deep recursion returns.
                returns = _RETURNS_BETWEEN_LOOKS
                execution.look_at_clock()
    finally:
        execution.nesting -= 4


def _places_of(waiting: list[Any], sites: Sites) -> Iterator[Span | None]:
    return (sites.get(each.gi_frame.f_lineno) for each in reversed(waiting))
