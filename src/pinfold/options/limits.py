"""The limits on what one call, or one compile, may use."""

from __future__ import annotations

from dataclasses import dataclass, fields

from pinfold.errors import InputError, LimitExceeded

UNLIMITED = 1 << 62
_MOST_PYTHON_STACK = 128 << 20


@dataclass(frozen=True, slots=True)
class Limits:
    """The resources that untrusted code may use. Each holds for one call, or on columns for one batch of rows.

    `None` lifts a limit.
    """

    seconds: float | None = 10.0
    memory: int | None = 256 << 20
    """Bytes that the call allocates, with the program's statics."""
    fuel: int | None = None
    """Steps, of about one instruction each."""
    stack: int | None = 8 << 20
    """Bytes of stack. Native code also stays inside the thread's real stack."""
    output: int | None = 16 << 20
    """Bytes that the call prints."""
    instructions: int | None = 1_000_000
    """The size of a module that may be compiled."""
    compile_seconds: float | None = 10.0
    """The time that one compile may take."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            is_time = field.name.endswith("seconds")
            if type(value) is float and value.is_integer() and not is_time:
                object.__setattr__(self, field.name, value := int(value))
            kinds = (int, float) if is_time else (int,)
            if value is not None and (type(value) not in kinds or not value >= 0):
                kind = "number" if is_time else "whole number"
                raise InputError.of(
                    ValueError, f"the {field.name} limit must be None or a {kind} from 0, not {value!r}"
                )

    def amount(self, name: str) -> int:
        """A limit as an integer that fits a machine word. Time is in nanoseconds."""
        value = getattr(self, name)
        if value is None:
            return UNLIMITED
        return int(min(value * 1e9 if name == "seconds" else value, UNLIMITED))

    @property
    def python_stack(self) -> int:
        """The bytes that waiting frames may take where Python runs them, which has a bound even with no limit.

        Python's frames are eight times those of machine code, and a quarter of the memory limit may go to that.
        """
        stack = self.amount("stack")
        return min(max(stack, min(8 * stack, self.amount("memory") // 4)), _MOST_PYTHON_STACK)

    def exceeded(self, name: str) -> LimitExceeded:
        """The error for reaching the limit of that name."""
        value = getattr(self, name)
        if value is None or name == "stack":
            return LimitExceeded(f"the {'time' if name == 'seconds' else name} limit was reached")
        if name == "seconds":
            return LimitExceeded(f"the time limit of {value:g} seconds was reached")
        return LimitExceeded(f"the {name} limit of {value:,} {'steps' if name == 'fuel' else 'bytes'} was reached")


def _restore(limits: Limits, stored: list[float | None]) -> None:
    """Set the fields from a pickle. A limit that is newer than the pickle gets its default."""
    for index, field in enumerate(fields(limits)):
        object.__setattr__(limits, field.name, stored[index] if index < len(stored) else field.default)


# Early releases of Python 3.11 overwrite a `__setstate__` that the body of a frozen dataclass defines.
Limits.__setstate__ = _restore  # type: ignore[attr-defined]
