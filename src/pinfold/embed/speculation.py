"""The entry of a use whose calls may be long. It times them, and gives each to the tier that has proved quicker.

- Once calls have taken `HOT_SECONDS` as bytecode, machine code is compiled in the background for the shapes of the
  arguments at hand. A call that is still running then starts again on it.
- A call copies containers in and out, which may take longer than bytecode takes for all of it. So now and then a call
  runs on both tiers, and the quicker one gets those that follow. The other is stopped once it has lost.
- A call that machine code gives up runs again as bytecode, on the same clock and fuel.
- Timing a brief call takes longer than running it. After many, a *gate* takes the calls, and sends only a sample here.

A call that writes to the host's arrays cannot simply run again, so they are copied first wherever it may have to.
"""

from __future__ import annotations

import sysconfig
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic_ns, perf_counter
from typing import Any, NamedTuple

from pinfold.boundary import shapes
from pinfold.boundary.entries import Entry, Gate
from pinfold.boundary.forms import Scalar
from pinfold.boundary.shapes import Shape
from pinfold.boundary.unboxed import GAVE_UP, MISFIT, Stop, UnboxedCall
from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.errors import CompileError, Error
from pinfold.execution import Budget, Execution, Provider
from pinfold.packs.values.arrays import arrays_of, is_array, is_series_class

HOT_SECONDS = 0.02
CALLS_BEFORE_GATE = 2_000
_GATED_SECONDS, _PASSES = 20e-6, 100
"""After a call that is quicker than this, the gate lets so many through."""
_MOST_VARIANTS, _MOST_COMPILES = 3, 8
_LEAST_BETWEEN_RACES, _MOST_BETWEEN_RACES = 30, 1000
"""In multiples of what the last race took."""
_BRIEF_SECONDS, _TRIES = 0.001, 3
_MARGIN_SECONDS = 3e-7
"""By which bytecode must win a race. The gate saves machine code that much."""
_MOST_GIVE_UPS = 8
_MOST_COPIED_ITEMS = 1 << 16
"""Of the arrays that bytecode may write. With more, the first call waits for machine code."""
_SLOWER = Diagnostic(
    "native.unprofitable", "its calls took longer in machine code, with their values copied in and out"
)
_HAS_NO_GIL = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


class Variant(NamedTuple):
    """Machine code for arguments of some shapes."""

    run: Callable[..., Any]
    shapes: Sequence[Shape]
    undone: frozenset[int]
    """The positions of the arrays that it may have written by the time that it gives up."""
    writes: bool


class _Restart(BaseException):
    """Ends a call in bytecode that machine code is ready for. No `except` of the tenant's sees it."""

    def __init__(self, execution: Execution) -> None:
        self.deadline, self.fuel = execution.deadline, execution.fuel


_FIRST_SEEN = Provider("first seen", lambda execution: [])


class Speculation:
    """`bytecode` is an entry, whose budget has this `watch` if it loops. `compile` gives a variant for some arguments.

    With no `bytecode`, every call waits for machine code, and a refusal is raised. `open_gate` compiles the gate.
    """

    def __init__(
        self,
        entry: Entry,
        budget: Budget,
        compile: Callable[[Sequence[Any], list[Variant]], Variant | None],
        report: Callable[[bool, Diagnostic | None], None],
        open_gate: Callable[[Gate], None],
        may_write: bool,
    ) -> None:
        self.entry, self.budget, self.may_write = entry, budget, may_write
        self.bytecode: Callable[..., Any] | None = None
        self._job: Job | None = None
        self._compile, self._report = compile, report
        self._gate = Gate(array("q", [0]), [self.call], self.call, partial(partial, self._resume))
        self._gate_job = Job(partial(open_gate, self._gate))
        self._variants: list[Variant] = []
        self._is_native = False
        self._latest: Sequence[Any] | None = None
        self._spent = self._next_race = 0.0
        self._next_compile = HOT_SECONDS
        self._between_races = _LEAST_BETWEEN_RACES
        self._compiles = self._generation = self._calls = self._give_ups = self._brief_calls = 0

    def call(self, /, *arguments: Any, **named: Any) -> Any:
        if named or (self.bytecode is None and self._values(arguments) is None):
            return self.entry.otherwise(*arguments, **named)
        began, variant = perf_counter(), None
        if self._is_native or self.bytecode is None:
            values = arguments if self.entry.fields is None else self._values(arguments)
            result, variant = (MISFIT, None) if values is None else self._natively(values)
            if result is MISFIT:
                return self._with_misfit(arguments, values)
            if type(result) is Stop:
                return self._resume(result, *arguments)
            self._calls += 1
            result = result if self.entry.labels is None else self._labelled(result)
        else:
            result = self._as_bytecode(arguments)
        self._spent += (took := perf_counter() - began)
        if variant and took < _GATED_SECONDS and not variant.undone:
            self._give_passes(variant)
        if self._spent > self._next_race:
            self._reconsider(arguments, took)
        return result

    def finish(self) -> None:
        """Finish the compiles that are under way."""
        if self._job:
            self._job.finish()
        if self._brief_calls >= CALLS_BEFORE_GATE:
            self._gate_job.finish()

    def retry(self) -> None:
        """Give the calls back to machine code, if there is any, until it loses again."""
        if self._variants and not self._is_native:
            self._switch(True, None)

    def _values(self, arguments: Sequence[Any]) -> Sequence[Any] | None:
        """What machine code takes of a call's arguments, if they are in the form that the entry expects."""
        entry = self.entry
        if entry.fields is None:
            return arguments if len(arguments) == len(entry.parameters) else None
        record = arguments[0]
        try:
            if type(record) is entry.record_class:
                return [getattr(record, key) for key in entry.fields]
            if type(record) is dict and record.keys().isdisjoint(entry.without):
                return list(map(record.get if entry.absent_is_none else record.__getitem__, entry.fields))
        except (AttributeError, KeyError):
            pass
        return None

    def _labelled(self, result: Any) -> dict[str, Any]:
        labels = self.entry.labels or ()
        return dict(zip(labels, [result] if len(labels) == 1 else result, strict=True))

    # Machine code

    def _natively(self, values: Sequence[Any]) -> tuple[Any, Variant | None]:
        """The outcome of a call, and the variant that took it."""
        for variant in self._variants:
            outcome = self._with_undoing(variant, values) if variant.undone else variant.run(*values)
            if outcome is not MISFIT:
                return outcome, variant
        return MISFIT, None

    def _give_passes(self, variant: Variant) -> None:
        self._brief_calls += 1
        if self._gate_job.is_done:
            passes = self._gate.passes
            self._calls += _PASSES - passes[0]
            self._gate.run[0], passes[0] = variant.run, _PASSES
        elif self._brief_calls >= CALLS_BEFORE_GATE:
            self._gate_job.start()

    def _with_undoing(self, variant: Variant, values: Sequence[Any]) -> Any:
        written = [values[at] for at in variant.undone if at < len(values) and _is_writable(values[at])]
        size = sum(each.nbytes for each in written)
        if len(written) < len(variant.undone) or 2 * size > self.budget.memory:
            return MISFIT
        execution = Execution(self.budget)
        execution.afford(size // 2, size)
        copies = [each.copy() for each in written]
        result = execution.lend(variant.run, *values)
        if type(result) is Stop:
            _restore(written, copies)
        return result

    def _resume(self, stop: Stop, /, *arguments: Any) -> Any:
        """Finish a call that machine code gave up."""
        assert self.entry.give_up
        self._give_ups += 1
        if self._give_ups >= _MOST_GIVE_UPS and 4 * self._give_ups > self._calls and self.bytecode:
            self._switch(False, stop.reason)
        else:
            self._report(True, stop.reason)
        return self._within(stop, self.entry.give_up, *arguments)

    def _with_misfit(self, arguments: Sequence[Any], values: Sequence[Any] | None) -> Any:
        """Run a call that no variant takes."""
        assert self.entry.give_up
        if self.bytecode:
            began = perf_counter()
            result = self._as_bytecode(arguments)
            self._spent += perf_counter() - began
            self._request(arguments, self._spent)
            return result
        if values is None or not fits(self.entry, values):
            return self.entry.otherwise(*arguments)
        if self._add_variant(values):
            return self.call(*arguments)
        return self.entry.give_up(*arguments)

    def _within(self, left: Stop | _Restart, function: Callable[..., Any], *arguments: Any) -> Any:
        execution = Execution(self.budget)
        execution.lower(left.deadline, left.fuel)
        return execution.lend(function, *arguments)

    # Bytecode

    def _as_bytecode(self, arguments: Sequence[Any]) -> Any:
        assert self.bytecode
        written = [each for each in arguments if _is_writable(each)] if self.may_write else ()
        if written and sum(each.size for each in written) > _MOST_COPIED_ITEMS:
            return self._with_large_arrays(arguments)
        copies, self._latest = [each.copy() for each in written] if written else (), arguments
        try:
            return self.bytecode(*arguments)
        except _Restart as restart:
            left = restart.with_traceback(None)
        finally:
            self._latest = None
        _restore(written, copies)
        return self._within(left, self.call, *arguments)

    def _with_large_arrays(self, arguments: Sequence[Any]) -> Any:
        assert self.entry.give_up
        generation, seconds = self._generation, self.budget.limits.compile_seconds
        self._request(arguments, self._next_compile)
        if self._job:
            self._job.start(patience=3600 if seconds is None else seconds)
        return (self.entry.give_up if generation == self._generation else self.call)(*arguments)

    def watch(self, execution: Execution) -> None:
        """Look at a call in bytecode that has used a portion of fuel."""
        first = execution.provide(_FIRST_SEEN)
        if not first:
            first += monotonic_ns(), self._generation
            return
        running, arrays = (monotonic_ns() - first[0]) / 1e9, arrays_of(execution)
        if arrays and arrays.lent:  # It writes to an array inside a container, of which there is no copy.
            return
        if first[1] != self._generation or (self._variants and not self._is_native and running > HOT_SECONDS):
            self._is_native = True
            raise _Restart(execution)
        if self._latest is not None:
            self._request(self._latest, self._spent + running)

    # Choosing

    def _request(self, arguments: Sequence[Any], spent: float) -> None:
        """Have machine code compiled for some arguments, if bytecode has by now taken long enough."""
        if spent < self._next_compile or self._compiles >= _MOST_COMPILES or (self._job and not self._job.is_done):
            return
        if (values := self._values(arguments)) is not None and fits(self.entry, values):
            self._compiles += 1
            self._next_compile = spent + HOT_SECONDS * 2**self._compiles
            self._job = Job(partial(self._add_variant, values))
            self._job.start()

    def _add_variant(self, values: Sequence[Any]) -> Any:
        variant = self._compile(values, self._variants)
        if variant:
            kept = [each for each in self._variants if not _covers(variant.shapes, each.shapes)]
            self._variants = [variant, *kept[: _MOST_VARIANTS - 1]]
            self._generation += 1
            self._switch(True, None)
        return variant

    def _switch(self, is_native: bool, reason: Diagnostic | None) -> None:
        self._is_native, self._calls, self._give_ups = is_native, 0, 0
        self._gate.passes[0] = 0
        self._between_races = _LEAST_BETWEEN_RACES
        self._report(is_native, reason)

    def _reconsider(self, arguments: Sequence[Any], took: float) -> None:
        """After a call that took that long, ask for machine code, or run the same call on the other tier."""
        if not self._variants:
            self._request(arguments, self._spent)
            self._next_race = self._next_compile if self._compiles < _MOST_COMPILES else float("inf")
            return
        if self._is_native and self._calls < 2:  # The first call has paid for fresh pages.
            return
        began, values = perf_counter(), self._values(arguments)
        has_effects = (
            self.may_write and any(map(_is_writable, arguments)) and any(each.writes for each in self._variants)
        )
        if self.bytecode and values is not None and not has_effects and 8e9 * took < self.budget.nanoseconds:
            was_native = self._is_native
            if self._is_beaten(arguments, values, took):
                self._switch(not was_native, _SLOWER if was_native else None)
            else:
                self._between_races = min(2 * self._between_races, _MOST_BETWEEN_RACES)
        self._next_race = self._spent + self._between_races * max(perf_counter() - began, took)

    def _is_beaten(self, arguments: Sequence[Any], values: Sequence[Any], took: float) -> bool:
        """Whether the tier that is not in use runs a call sooner than that.

        If it takes only a moment, both are timed again, since noise and the limits' own cost would otherwise decide.
        """
        assert self.bytecode
        own, other = partial(self._natively, values), partial(self.bytecode, *arguments)
        if not self._is_native:
            own, other = other, own
        execution = Execution(self.budget)
        execution.deadline = min(execution.deadline, monotonic_ns() + int(max(took, _BRIEF_SECONDS) * 1e9))
        with suppress(Error, _Restart):
            began, outcome = perf_counter(), execution.lend(other)
            seconds = perf_counter() - began
            if not self._is_native and (outcome[0] is MISFIT or type(outcome[0]) is Stop):
                if outcome[0] is MISFIT:
                    self._request(arguments, self._spent)
                return False
            if seconds > _BRIEF_SECONDS:
                return seconds < took
            seconds = min(_seconds_of(other) for _ in range(_TRIES)) + _MARGIN_SECONDS * self._is_native
            return all(seconds < _seconds_of(own) for _ in range(_TRIES))
        return False


def _seconds_of(call: Callable[[], Any]) -> float:
    began = perf_counter()
    call()
    return perf_counter() - began


def fits(entry: Entry, values: Sequence[Any]) -> bool:
    """Whether an entry takes the values as they are."""
    return all(
        isinstance(form, Scalar)
        and (form.takes_anything or type(value) in form.classes or (value is None and form.optional))
        for form, value in zip(entry.parameters, values, strict=True)
    )


def _is_writable(value: Any) -> bool:
    return is_array(value) and not is_series_class(type(value)) and bool(value.flags.writeable)


def _restore(arrays: Sequence[Any], copies: Sequence[Any]) -> None:
    for written, copy in zip(arrays, copies, strict=True):
        written[...] = copy


def _covers(wider: Sequence[Shape], narrower: Sequence[Shape]) -> bool:
    return all(shapes.join(one, other) == one for one, other in zip(wider, narrower, strict=True))


def unbox_for(
    unbox: Callable[[Sequence[Shape], bool], UnboxedCall],
    keys: frozenset[str],
    values: Sequence[Any],
    known: Sequence[Variant],
    may_be_partial: bool,
) -> UnboxedCall | None:
    """Code for the shapes of some values, or None if one of the variants has those, and so refused them for a value.

    Where there are as many variants as may be, the new one also takes what the oldest takes. With
    `may_be_partial`, code that has no machine code on only some of its paths gives up on those.
    """
    if _HAS_NO_GIL:
        raise CompileError.single(
            "native.platform", "without the GIL, another thread could change a value as it is read"
        )

    def attempt(found: Sequence[Shape], is_partial: bool = False) -> UnboxedCall | None:
        if any(_covers(each.shapes, found) for each in known):
            return None
        joined = list(map(shapes.join, found, known[-1].shapes)) if len(known) >= _MOST_VARIANTS else [None]
        return unbox(found if None in joined else joined, is_partial)  # type: ignore[arg-type]

    with_records = [shapes.shape_of(each, keys) for each in values]
    try:
        return attempt(with_records)
    except CompileError as refusal:
        if refusal.diagnostics[0].code == GAVE_UP:
            return None
        with suppress(CompileError):
            if (with_dicts := [shapes.shape_of(each, frozenset()) for each in values]) != with_records:
                return attempt(with_dicts)
        with suppress(CompileError):
            if may_be_partial:
                return attempt(with_records, is_partial=True)
        raise
