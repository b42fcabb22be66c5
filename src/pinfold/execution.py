"""The state of one host call: what is left of its limits, and what its providers made."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic_ns
from typing import Any, NamedTuple

from pinfold.options import Limits

PORTION = 10_000
"""Steps between two looks at the clock, where Python runs the code."""

ALLOWANCE: ContextVar[tuple[int, int, int]] = ContextVar("pinfold allowance")
"""The deadline, fuel and memory that are left to the call whose host function is running."""


class Provider(NamedTuple):
    """Makes one value for each host call, when a callable first asks for it."""

    name: str
    create: Callable[[Execution], Any]


class Budget:
    """Limits in the form that a call starts from."""

    __slots__ = ("fuel", "limits", "memory", "nanoseconds")

    def __init__(self, limits: Limits, static_bytes: int = 0) -> None:
        self.limits = limits
        self.nanoseconds = limits.amount("seconds")
        self.fuel = limits.amount("fuel")
        self.memory = limits.amount("memory") - static_bytes


class Execution:
    __slots__ = ("deadline", "limits", "memory", "portion", "provided", "reserve")

    def __init__(self, budget: Budget) -> None:
        deadline, fuel, memory = monotonic_ns() + budget.nanoseconds, budget.fuel, budget.memory
        if outer := ALLOWANCE.get(None):
            deadline, fuel, memory = min(deadline, outer[0]), min(fuel, outer[1]), min(memory, outer[2])
        self.limits = budget.limits
        self.deadline = deadline
        self.memory = memory
        self.portion = portion = PORTION if fuel > PORTION else fuel
        self.reserve = fuel - portion
        self.provided: dict[Provider, Any] | None = None

    def provide(self, provider: Provider) -> Any:
        if self.provided is None:
            self.provided = {}
        try:
            return self.provided[provider]
        except KeyError:
            return self.provided.setdefault(provider, provider.create(self))

    def charge(self, steps: int) -> None:
        self.portion -= steps
        if self.portion < 0:
            self.refill()

    def refill(self) -> None:
        fuel = self.reserve + self.portion
        if fuel < 0:
            raise self.limits.exceeded("fuel")
        self.portion = min(fuel, PORTION)
        self.reserve = fuel - self.portion
        self.look_at_clock()

    def look_at_clock(self) -> None:
        if monotonic_ns() > self.deadline:
            raise self.limits.exceeded("seconds")

    def allocate(self, size: int) -> None:
        if size > self.memory:
            raise self.limits.exceeded("memory")
        self.memory -= size

    def afford(self, nanoseconds: int, size: int = 0) -> None:
        """Pay in advance for one operation of CPython's, which nothing can interrupt once it has begun."""
        if size > self.memory:
            raise self.limits.exceeded("memory")
        self.memory -= size
        self.portion -= nanoseconds >> 5
        if self.portion < 0:
            self.refill()
            if monotonic_ns() + nanoseconds > self.deadline:
                raise self.limits.exceeded("seconds")

    def lower(self, deadline: int, fuel: int) -> None:
        """Go on with no more than machine code has left of the same limits."""
        self.deadline = min(self.deadline, deadline)
        self.portion, self.reserve = 0, min(self.portion + self.reserve, fuel)

    def pause(self) -> int:
        """Stop the clock, for compiling, and give what `resume` needs."""
        return monotonic_ns()

    def resume(self, paused: int) -> None:
        """Start the clock again. That of a call around this one has not stopped."""
        self.deadline += monotonic_ns() - paused
        if outer := ALLOWANCE.get(None):
            self.deadline = min(self.deadline, outer[0])

    def allowance(self) -> tuple[int, int, int]:
        return self.deadline, self.reserve + self.portion, self.memory


EXECUTION = Provider("execution", lambda execution: execution)
