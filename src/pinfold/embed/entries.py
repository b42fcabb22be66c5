"""The entries of one specialization: the callable that takes each of its calls or records, as that gets hot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from datetime import date
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import TYPE_CHECKING, Any

from pinfold.backends.python.entries import compile_entry
from pinfold.boundary.entries import Entry, Gate
from pinfold.boundary.forms import Scalar
from pinfold.boundary.shapes import ARGUMENT
from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.embed.speculation import Speculation, Variant, unbox_for
from pinfold.embed.tiers import Tiers, native, unboxing
from pinfold.errors import CompileError

if TYPE_CHECKING:
    from pinfold.backends.native.lower.prepared import Prepared

HOT_CALLS = 20_000
VERY_HOT_CALLS = 200_000
"""So many more repay the longer compile of code that has Python's objects in it, but no loop."""

_CALLS_WITH_LOOPS = 1_000
"""After these, code with loops leaves its template, and is timed."""
_MOST_GIVE_UPS = 50
"""An entry goes back to bytecode, until it is hot again, after this many calls that it could not finish."""
_SECONDS_TO_IMPORT = 0.04
_SOON_COPIED = frozenset({bool, int, float, str, Decimal, date, NoneType})
_NO_LOOP = Diagnostic("native.unprofitable", "it has no loop, so copying its values would cost more than it saves")


def _import_native_aside() -> None:
    """Import it on another thread, and stand back briefly: behind a busy thread, each file would wait for the GIL."""

    def work() -> None:
        with suppress(Exception):  # The compile meets it again, and keeps it as its reason.
            native()

    Job(work).start(patience=_SECONDS_TO_IMPORT)


class Entries:
    """The callable of each use, and what they share."""

    def __init__(self, tiers: Tiers) -> None:
        self.tiers = tiers
        self.by_use: dict[str, Callable[..., Any]] = {}
        self.calls_before = self.give_ups = 0
        self._uses: list[_Use] = []

    def settle(self) -> None:
        """Finish the compiles that are under way."""
        for each in list(self._uses):
            each.settle()

    def open(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """Put a use's first callable in `by_use`, unless the interpreter has it. `changed` hears of later ones."""
        tiers = self.tiers
        with tiers.compiling():
            if entry.holes is None:
                self._uses.append(made := _Use(self, use, entry, changed))
                made.open()
            else:
                period = _CALLS_WITH_LOOPS if tiers.may_be_long() else HOT_CALLS // tiers.haste
                self.install(use, "python", compile_entry(tiers.bytecode(at_once=False), entry, period))

    def install(self, use: str, tier: str, callable: Callable[..., Any]) -> None:
        self.by_use[use], self.tiers.in_use[use] = callable, tier

    def when_hot(self, parameters: Sequence[Any], results: Sequence[Any]) -> Prepared | Diagnostic | None:
        """The module that hot calls with those forms are compiled from, or why they are left on bytecode.

        It is None where they are native at once, or timed, or unboxed only when very hot.
        """
        tiers, forms = self.tiers, [*parameters, *results]
        is_bytecode = tiers.managed == "python"
        if tiers.managed is None or (is_bytecode and tiers.may_be_long()):
            return None
        prepared = tiers.prepare_unless_boxed()
        if prepared is None:
            is_soon_copied = all(_SOON_COPIED.issuperset(form.classes) for form in parameters)
            return None if is_bytecode and is_soon_copied and not tiers.calls_host() else _NO_LOOP
        if is_bytecode and (loss := native().loss_in_python(prepared, for_rows=False)):
            return loss  # type: ignore[no-any-return]
        if carried := next((form for form in forms if isinstance(form, Scalar) and form.payload.carrier), None):
            return Diagnostic(
                "native.unprofitable", f"converting a {carried.text} costs a call more than it would save"
            )
        return prepared


class _Use:
    """One use on its way from bytecode to machine code, and back where that does not pay."""

    def __init__(self, entries: Entries, name: str, entry: Entry, changed: Callable[[], None]) -> None:
        self.entries, self.tiers, self.name, self.changed = entries, entries.tiers, name, changed
        self.plain, self.entry = entry, entry._replace(give_up=self._give_up)
        """The second counts the calls that give up. A speculation does that for itself."""
        self._cold: Callable[..., Any] | None = None
        self._counting: Callable[..., Any] | None = None
        """Bytecode that has been through the passes, and waits to be very hot."""
        self._native: Callable[..., Any] | None = None
        self._gate: Callable[..., Any] | None = None
        self._job: Job | None = None
        self._speculation: Speculation | None = None

    def settle(self) -> None:
        if self._job:
            self._job.finish()
        if self._speculation:
            self._speculation.finish()

    def open(self) -> None:
        tiers, install = self.tiers, partial(self.entries.install, self.name)
        if tiers.managed is None:
            prepared = tiers.prepare_unless_boxed()
            install("native", self._native_entry(prepared) if prepared else self._speculate().call)
        elif tiers.managed == "python" and tiers.may_be_native and tiers.may_be_long():
            speculation, budget = self._speculate(), copy(tiers.budget)
            budget.watch = speculation.watch
            speculation.bytecode = compile_entry(tiers.bytecode(tiers.options.backend == "auto", budget), self.entry)
            install("python", speculation.call)
        elif tiers.managed == "interpreter":
            tiers.in_use[self.name] = tiers.managed
            if tiers.may_be_native:
                self._promote()
        else:
            # The passes may change how often a host function is called, so a formula with one never skips them.
            at_once = tiers.options.backend == "auto" and not tiers.calls_host()
            when_hot = self._promote if at_once or tiers.may_be_native else None
            period = HOT_CALLS // tiers.haste
            left = period - self.entries.calls_before
            self._cold = compile_entry(tiers.bytecode(at_once), self.entry, left if left > 0 else period, when_hot)
            install("python", self._cold)
            if when_hot and left <= 0:
                when_hot()
            elif at_once:
                tiers.drop_route()

    def _replace(self, callable: Callable[..., Any], tier: str | None = None) -> None:
        """Give the calls to another callable. With no `tier`, the one in use stays."""
        self.entries.by_use[self.name] = callable
        if tier:
            self.tiers.in_use[self.name] = tier
        self.changed()

    # Counted calls

    def _native_entry(self, prepared: Prepared) -> Callable[..., Any]:
        (compiled,) = native().compile_entries(prepared, self.tiers.budget, [self.entry])
        return compiled  # type: ignore[no-any-return]

    def _promote(self) -> None:
        """What a hot entry calls. It only asks for the compile, which happens in the background."""
        if self._native:
            self._replace(self._native, "native")
            return
        if self.tiers.may_be_native:
            _import_native_aside()
        self._job = self._job or Job(self._upgrade)
        self._job.start()

    def _upgrade(self) -> None:
        """Give a hot use machine code, or else bytecode that has been through the passes."""
        if self.tiers.may_be_native:
            self.tiers.try_native(self.name, self._compile_hot)
        if self._native:
            self._replace(self._native, "native")
        elif self._counting:
            self._replace(self._counting)
        elif self.tiers.managed == "python":
            self._upgrade_bytecode()

    def _compile_hot(self) -> None:
        found = self.entries.when_hot(self.entry.parameters, self.entry.results)
        if isinstance(found, Diagnostic):
            raise CompileError([found])
        if found:
            self._native = self._native_entry(found)
        else:
            self._counting = compile_entry(self.tiers.bytecode(at_once=False), self.entry, VERY_HOT_CALLS, self._unbox)

    def _upgrade_bytecode(self) -> None:
        with suppress(Exception), self.tiers.compiling():  # The first entry still gives the same answers.
            self._replace(compile_entry(self.tiers.bytecode(at_once=False), self.entry), "python")

    def _give_up(self, /, *arguments: Any) -> Any:
        assert self.plain.give_up
        self.entries.give_ups += 1
        if self.entries.give_ups % _MOST_GIVE_UPS == 0 and self._cold:
            self._replace(self._cold, "python")
        return self.plain.give_up(*arguments)

    # Timed calls

    def _unbox(self) -> None:
        """What a very hot entry calls. Its calls are then timed, until machine code has them or has lost them."""
        speculation = self._speculation or self._speculate()
        speculation.bytecode = self._counting
        speculation.retry()
        self._replace(self._gate or speculation.call)

    def _speculate(self) -> Speculation:
        tiers = self.tiers
        calls = (call for function in tiers.route.source.functions.values() for call in function.calls())
        may_write = any(call.attributes.get("lends_arrays") for call in calls)
        made = Speculation(self.plain, tiers.budget, self._compile_variant, self._report, self._open_gate, may_write)
        self._speculation = made
        return made

    def _report(self, is_native: bool, reason: Diagnostic | None) -> None:
        self.tiers.in_use[self.name] = "native" if is_native else "python"
        if reason:
            self.tiers.refusals[self.name] = reason
        else:
            self.tiers.refusals.pop(self.name, None)
        if not is_native and self._counting:
            self._replace(self._counting)

    def _build_variant(self, values: Sequence[Any], known: list[Variant]) -> Variant | None:
        tiers = self.tiers
        native().require_worker()
        unbox = partial(unboxing().unbox_call, tiers.route.lifted, self.entry.function)
        unboxed = unbox_for(unbox, tiers.keys, values, known, may_be_partial=tiers.managed is not None)
        if unboxed is None:
            return None
        run = native().compile_unboxed(tiers.route, tiers.budget, unboxed)
        undone = frozenset() if unboxed.is_exact else unboxed.written
        return Variant(run, unboxed.shapes, undone, bool(unboxed.written))

    def _compile_variant(self, values: Sequence[Any], known: list[Variant]) -> Variant | None:
        tiers, use = self.tiers, self.name
        if tiers.managed is None:
            with tiers.compiling():
                return self._build_variant(values, known)
        before = tiers.refusals.get(use)
        variant = tiers.try_native(use, partial(self._build_variant, values, known))
        if before and not variant:
            tiers.refusals.setdefault(use, before)
        is_refused = use in tiers.refusals and tiers.refusals[use].code != ARGUMENT
        if not (variant or known) and (is_refused or self._counting):
            self._upgrade_bytecode()
        return variant

    def _open_gate(self, gate: Gate) -> None:
        with suppress(Exception), self.tiers.compiling():  # Without it, calls only take longer.
            self._gate = opened = native().compile_gate(self.plain, gate)
            self._replace(opened)
