"""The state of one host call: what is left of its limits, and what its providers made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from threading import get_ident, main_thread
from time import monotonic_ns
from typing import Any, NamedTuple, Protocol, TypeVar

from pinfold.errors import LimitExceeded
from pinfold.options import Limits

_T = TypeVar("_T")

PORTION = 10_000
"""Steps between two looks at the clock, where Python runs the code."""

_SHORT_PORTION = 400

_STRAY_BYTES = 1
"""What a step is taken to allocate without asking, in code whose memory is counted by what is live."""

_MOST_LEVELS = 1000
"""Of calls inside each other's host functions. Each takes up to 4 KB of the C stack, whatever the recursion limit."""
_MOST_NESTING, _MOST_NESTING_ON_MAIN = 450, 2400
"""Units of up to 300 bytes of the C stack, which a built-in takes while it runs code that it was given.

A thread other than the main one may have only 256 KB.
"""

_MOST_STEPS = 1 << 56
"""The most that one operation is charged, so that fuel without a limit does not run out."""


class Allowance(Protocol):
    """What is left to a call that waits for a host function. A call inside that function gets no more."""

    deadline: int
    level: int
    memory: int
    nesting: int

    @property
    def fuel(self) -> int: ...

    def setter_of(self, name: str) -> Limits: ...


ALLOWANCE: ContextVar[Allowance] = ContextVar("pinfold allowance")


class Provider(NamedTuple):
    """A maker of one value for each host call, which runs when a callable first asks for that value."""

    name: str
    create: Callable[[Execution], Any]


class Traced:
    """The base of pinfold's own objects that can hold a call's values. A count of live memory looks inside them."""

    __slots__ = ()


class Census(Protocol):
    """A counter of the memory that is live."""

    free: int
    """What was free at the last count."""

    def reclaim(self, execution: Execution, size: int) -> None:
        """Set `execution.memory` to what is really free, since `size` is wanted."""


class Budget:
    """Limits in the form that a call starts from, and what the calls of one formula or function share."""

    __slots__ = ("declared", "fuel", "limits", "memory", "nanoseconds", "patterns", "watch")

    def __init__(self, limits: Limits, static_bytes: int = 0, declared: Mapping[type, Any] | None = None) -> None:
        self.declared = declared
        """For each class that the host has declared, how its instances are read."""
        self.patterns: dict[Any, Any] = {}
        """The cache of compiled regular expressions."""
        self.watch: Callable[[Execution], None] | None = None
        """Is called each time that a call takes a new portion of fuel, and may end the call."""
        self.limits = limits
        self.nanoseconds = limits.amount("seconds")
        self.fuel = limits.amount("fuel")
        self.memory = limits.amount("memory") - static_bytes

    def with_own_patterns(self) -> Budget:
        """A copy for another formula."""
        made = object.__new__(Budget)
        made.declared, made.watch, made.limits, made.patterns = self.declared, self.watch, self.limits, {}
        made.nanoseconds, made.fuel, made.memory = self.nanoseconds, self.fuel, self.memory
        return made


class Execution:
    """One host call's meters. A call inside another's host function gets no more than is left to that one."""

    __slots__ = (
        "census", "copies", "deadline", "declared", "is_plain", "level", "limits", "memory", "nesting", "outer",
        "patterns", "portion", "portion_size", "provided", "reserve", "room", "setters", "watch",
    )  # fmt: skip

    setters: dict[str, Limits]
    """For each limit that an outer call made tighter, the limits that it comes from. Set in a nested call only."""

    def __init__(self, budget: Budget) -> None:
        deadline, fuel, memory = monotonic_ns() + budget.nanoseconds, budget.fuel, budget.memory
        self.outer = outer = ALLOWANCE.get(None)
        self.level: int = outer.level + 1 if outer else 0
        if outer:
            if self.level > _MOST_LEVELS:
                raise budget.limits.exceeded("stack")
            left = {"seconds": outer.deadline - deadline, "fuel": outer.fuel - fuel, "memory": outer.memory - memory}
            self.setters = {name: outer.setter_of(name) for name in left if left[name] < 0}
            deadline, fuel, memory = min(deadline, outer.deadline), min(fuel, outer.fuel), min(memory, outer.memory)
        self.limits = budget.limits
        self.declared = budget.declared
        self.patterns = budget.patterns
        self.watch = budget.watch
        self.deadline = deadline
        self.memory = self.room = memory
        self.portion = portion = PORTION if fuel > PORTION else fuel
        self.portion_size = PORTION
        self.reserve = fuel - portion
        self.provided: dict[Provider, Any] | None = None
        self.copies: dict[int, tuple[Any, Any]] | None = None
        """The host's large objects that have been copied, each with its copy, by `id`."""
        self.census: Census | None = None
        self.is_plain = False
        """Whether every value that the code can reach is known to be of a listed class."""
        self.nesting: int = outer.nesting if outer else 0

    @property
    def fuel(self) -> int:
        return self.reserve + self.portion

    def setter_of(self, name: str) -> Limits:
        """The limits whose field `name` binds this call: its own, or those of a call around it."""
        setters: dict[str, Limits] = getattr(self, "setters", {})
        return setters.get(name, self.limits)

    def exceeded(self, name: str) -> LimitExceeded:
        """The error for a limit that was reached, with the amount that really bound the call."""
        return self.setter_of(name).exceeded(name)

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
        """Take the next portion of fuel from the reserve, and look at the clock."""
        fuel = self.fuel
        if fuel < 0:
            raise self.exceeded("fuel")
        self.portion = min(fuel, self.portion_size)
        self.reserve = fuel - self.portion
        self.look_at_clock()
        if self.watch:
            self.watch(self)
        if self.census:
            self.memory -= _STRAY_BYTES * self.portion_size
            if self.memory < 0:
                self._make_room(0)

    def look_often(self) -> None:
        """From now on take short portions, since work may take far longer than is paid for it."""
        if self.portion_size > _SHORT_PORTION:
            self.portion_size = _SHORT_PORTION
            self.refill()

    def _make_room(self, size: int) -> None:
        """Take back what was charged for values that have died, and raise if `size` still does not fit."""
        if self.census:
            self.census.reclaim(self, size)
        if size > self.memory:
            raise self.exceeded("memory")

    def descend(self, units: int) -> None:
        """Take that much of the C stack. The caller gives it back by lowering `nesting`, unless this raises."""
        wanted = self.nesting + units
        if wanted > _MOST_NESTING and (wanted > _MOST_NESTING_ON_MAIN or get_ident() != main_thread().ident):
            raise self.exceeded("stack")
        self.nesting = wanted

    def look_at_clock(self) -> None:
        if monotonic_ns() > self.deadline:
            raise self.exceeded("seconds")

    def allocate(self, size: int) -> None:
        if size > self.memory:
            self._make_room(size)
        self.memory -= size

    def afford(self, nanoseconds: int, size: int = 0) -> None:
        """Pay in advance for one operation of CPython's, which nothing can interrupt once it has begun."""
        if size > self.memory:
            self._make_room(size)
        self.memory -= size
        self.portion -= nanoseconds >> 5
        if self.portion < 0:
            self.portion = max(self.portion, -_MOST_STEPS)
            self.refill()
            self.require_time(nanoseconds)

    def require_time(self, nanoseconds: int) -> None:
        if monotonic_ns() + nanoseconds > self.deadline:
            seconds = self.setter_of("seconds").seconds
            amount = "" if seconds is None else f" of {seconds:g} seconds"
            raise LimitExceeded(f"the next operation could pass the time limit{amount}")

    def lower(self, deadline: int, fuel: int) -> None:
        """Go on with no more than machine code has left of the same limits."""
        self.deadline = min(self.deadline, deadline)
        self.portion, self.reserve = 0, min(self.fuel, fuel)

    def pause(self) -> int:
        """Stop the clock, for compiling, and give what `resume` needs."""
        return monotonic_ns()

    def resume(self, paused: int) -> None:
        """Start the clock again. That of a call around this one has not stopped."""
        self.deadline += monotonic_ns() - paused
        outer = ALLOWANCE.get(None)
        if outer := self.outer if outer is self else outer:
            self.deadline = min(self.deadline, outer.deadline)

    def hand_over(self) -> None:
        """Get ready for a host function: forget copies of what it may change, and find what memory is really left."""
        self.copies = None
        if self.census and self.memory < self.census.free // 2:
            self.census.reclaim(self, 0)

    def lend(self, function: Callable[..., _T], /, *arguments: Any) -> _T:
        """Call a function, inside which a call into pinfold gets no more than is left to this one."""
        self.hand_over()
        token = ALLOWANCE.set(self)
        try:
            return function(*arguments)
        finally:
            ALLOWANCE.reset(token)


EXECUTION = Provider("execution", lambda execution: execution)
RESULTS = Provider("results", lambda execution: {})
"""By their holder, the results that wait while more code runs under the same limits. They count as live."""
