"""The entries of one specialization: the callable that takes each of its calls or records, as that gets hot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from datetime import date
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any

from pinfold.backends.python.entries import compile_entry
from pinfold.boundary.entries import Entry, Gate
from pinfold.boundary.forms import Scalar
from pinfold.boundary.shapes import ARGUMENT
from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.embed.speculation import Speculation, Variant, unbox_for
from pinfold.embed.tiers import Tiers, native, unboxing
from pinfold.errors import CompileError

HOT_CALLS = 20_000
VERY_HOT_CALLS = 200_000
"""So many more repay the longer compile of code that has Python's objects in it, but no loop."""

_CALLS_WITH_LOOPS = 1_000
"""After these, code with loops leaves its template, and is timed."""
_MOST_GIVE_UPS = 50
"""An entry goes back to bytecode, until it is hot again, after this many calls that it could not finish."""
_SECONDS_TO_IMPORT = 0.04
_SOON_COPIED = frozenset({bool, int, float, str, Decimal, date, NoneType})


def _import_native_aside() -> None:
    """Import it on another thread, and stand back briefly: behind a busy thread, each file would wait for the GIL."""

    def work() -> None:
        with suppress(Exception):  # The compile meets it again, and keeps it as its reason.
            native()

    Job(work).start(patience=_SECONDS_TO_IMPORT)


class Entries:
    """The callable of each use, and the compiles that will replace it."""

    def __init__(self, tiers: Tiers) -> None:
        self.tiers = tiers
        self.by_use: dict[str, Callable[..., Any]] = {}
        self.calls_before = self._give_ups = 0
        self._compiled: dict[tuple[str, str], Callable[..., Any]] = {}
        self._jobs: dict[str, Job] = {}
        self._speculations: dict[str, Speculation] = {}

    def settle(self) -> None:
        """Finish the compiles that are under way."""
        for job in list(self._jobs.values()):
            job.finish()
        for speculation in list(self._speculations.values()):
            speculation.finish()

    def open(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """Put a use's first callable in `by_use`, unless the interpreter has it. `changed` hears of later ones."""
        tiers = self.tiers
        if entry.holes is not None:
            with tiers.compiling():
                period = _CALLS_WITH_LOOPS if tiers.may_be_long() else HOT_CALLS // tiers.haste
                self._install(use, "python", compile_entry(tiers.bytecode(at_once=False), entry, period))
            return
        plain, entry = entry, entry._replace(give_up=partial(self._give_up, use, entry, changed))
        promote = partial(self._promote, use, plain, entry, changed)
        with tiers.compiling():
            if tiers.managed is None and not tiers.needs_unboxing():
                self._install(use, "native", self._native_entry(entry))
            elif tiers.managed is None:
                self._install(use, "native", self._speculate(use, plain, entry, changed).call)
            elif tiers.managed == "python" and tiers.may_be_native and tiers.may_be_long():
                speculation, budget = self._speculate(use, plain, entry, changed), copy(tiers.budget)
                budget.watch = speculation.watch
                speculation.bytecode = compile_entry(tiers.bytecode(tiers.options.backend == "auto", budget), entry)
                self._install(use, "python", speculation.call)
            elif tiers.managed == "interpreter":
                tiers.in_use[use] = tiers.managed
                if tiers.may_be_native:
                    promote()
            else:
                # The passes may change how often a host function is called, so a formula with one never skips them.
                at_once = tiers.options.backend == "auto" and not tiers.calls_host()
                when_hot = promote if at_once or tiers.may_be_native else None
                period = HOT_CALLS // tiers.haste
                left = period - self.calls_before
                first = compile_entry(tiers.bytecode(at_once), entry, left if left > 0 else period, when_hot)
                self._compiled[use, "cold"] = first
                self._install(use, "python", first)
                if when_hot and left <= 0:
                    when_hot()
                elif at_once:
                    tiers.drop_route()

    def unboxes_when_very_hot(self, parameters: Sequence[Any]) -> bool:
        """Whether it is code with Python's objects and no loop, whose arguments hold no others."""
        tiers = self.tiers
        if tiers.managed != "python" or not tiers.may_be_native or tiers.may_be_long() or tiers.calls_host():
            return False
        with suppress(CompileError):
            return all(_SOON_COPIED.issuperset(form.classes) for form in parameters) and tiers.needs_unboxing()
        return False

    def refusal_of(self, parameters: Sequence[Any], results: Sequence[Any]) -> Diagnostic | None:
        """Why single calls with those forms are left on bytecode, although they could be native."""
        tiers, forms = self.tiers, [*parameters, *results]
        if (tiers.managed == "python" and tiers.may_be_long()) or self.unboxes_when_very_hot(parameters):
            return None
        if tiers.managed and tiers.needs_unboxing():
            return Diagnostic(
                "native.unprofitable", "it has no loop, so copying its values would cost more than it saves"
            )
        if tiers.managed == "python" and (loss := native().loss_in_python(tiers.prepare_formula(), for_rows=False)):
            return loss  # type: ignore[no-any-return]
        carried = next((form for form in forms if isinstance(form, Scalar) and form.payload.carrier), None)
        if carried is None or tiers.managed is None:
            return None
        return Diagnostic("native.unprofitable", f"converting a {carried.text} costs a call more than it would save")

    def _speculate(self, use: str, plain: Entry, entry: Entry, changed: Callable[[], None]) -> Speculation:
        tiers = self.tiers

        def report(is_native: bool, reason: Diagnostic | None) -> None:
            tiers.in_use[use] = "native" if is_native else "python"
            if reason:
                tiers.refusals[use] = reason
            else:
                tiers.refusals.pop(use, None)
            if not is_native and (use, "counting") in self._compiled:
                self.by_use[use] = self._compiled[use, "counting"]
                changed()

        def build(values: Sequence[Any], known: list[Variant]) -> Variant | None:
            native().require_worker()
            unbox = partial(unboxing().unbox_call, tiers.route.lifted, entry.function)
            unboxed = unbox_for(unbox, tiers.keys, values, known, may_be_partial=tiers.managed is not None)
            if unboxed is None:
                return None
            run = native().compile_unboxed(tiers.route, tiers.budget, unboxed)
            undone = frozenset() if unboxed.is_exact else unboxed.written
            return Variant(run, unboxed.shapes, undone, bool(unboxed.written))

        def compile(values: Sequence[Any], known: list[Variant]) -> Variant | None:
            if tiers.managed is None:
                with tiers.compiling():
                    return build(values, known)
            before = tiers.refusals.get(use)
            variant = tiers.try_native(use, partial(build, values, known))
            if before and not variant:
                tiers.refusals.setdefault(use, before)
            is_refused = use in tiers.refusals and tiers.refusals[use].code != ARGUMENT
            if not (variant or known) and (is_refused or not tiers.may_be_long()):
                self._upgrade_bytecode(use, entry)
                changed()
            return variant

        def open_gate(gate: Gate) -> None:
            with suppress(Exception), tiers.compiling():  # Without it, calls only take longer.
                self.by_use[use] = self._compiled[use, "gate"] = native().compile_gate(plain, gate)
                changed()

        calls = (call for function in tiers.route.source.functions.values() for call in function.calls())
        may_write = any(call.attributes.get("lends_arrays") for call in calls)
        self._speculations[use] = made = Speculation(plain, tiers.budget, compile, report, open_gate, may_write)
        return made

    def _upgrade_bytecode(self, use: str, entry: Entry) -> None:
        with suppress(Exception), self.tiers.compiling():  # The first entry still gives the same answers.
            self._install(use, "python", compile_entry(self.tiers.bytecode(at_once=False), entry))

    def _install(self, use: str, tier: str, callable: Callable[..., Any]) -> None:
        self.by_use[use], self.tiers.in_use[use] = callable, tier

    def _native_entry(self, entry: Entry) -> Callable[..., Any]:
        (compiled,) = native().compile_entries(self.tiers.prepare_formula(), self.tiers.budget, [entry])
        return compiled  # type: ignore[no-any-return]

    def _promote(self, use: str, plain: Entry, entry: Entry, changed: Callable[[], None]) -> None:
        """What a hot entry calls. It only asks for the compile, which happens in the background."""
        if (use, "native") in self._compiled:
            self._install(use, "native", self._compiled[use, "native"])
            changed()
            return
        if self.tiers.may_be_native:
            _import_native_aside()
        job = self._jobs.get(use) or self._jobs.setdefault(use, Job(partial(self._upgrade, use, plain, entry, changed)))
        job.start()

    def _upgrade(self, use: str, plain: Entry, entry: Entry, changed: Callable[[], None]) -> None:
        """Give a hot use machine code, or else bytecode that has been through the passes."""
        tiers = self.tiers
        compiled = None

        def build() -> Callable[..., Any]:
            if refusal := self.refusal_of(entry.parameters, entry.results):
                raise CompileError([refusal])
            return self._native_entry(entry)

        with suppress(Exception), tiers.compiling():  # If this fails, so will what follows, which keeps the reason.
            if self.unboxes_when_very_hot(entry.parameters):
                when_hot = partial(self._unbox, use, plain, entry, changed)
                counting = compile_entry(tiers.bytecode(at_once=False), entry, VERY_HOT_CALLS, when_hot)
                self.by_use[use] = self._compiled[use, "counting"] = counting
                changed()
                return
        if tiers.may_be_native:
            compiled = tiers.try_native(use, build)
        if compiled:
            self._compiled[use, "native"] = compiled
            self._install(use, "native", compiled)
        elif tiers.managed == "python":
            self._upgrade_bytecode(use, entry)
        changed()

    def _unbox(self, use: str, plain: Entry, entry: Entry, changed: Callable[[], None]) -> None:
        """What a very hot entry calls. Its calls are then timed, until machine code has them or has lost them."""
        speculation = self._speculations.get(use) or self._speculate(use, plain, entry, changed)
        speculation.bytecode = self._compiled[use, "counting"]
        self.by_use[use] = self._compiled.get((use, "gate"), speculation.call)
        speculation.retry()
        changed()

    def _give_up(self, use: str, entry: Entry, changed: Callable[[], None], /, *arguments: Any) -> Any:
        assert entry.give_up
        self._give_ups += 1
        if self._give_ups % _MOST_GIVE_UPS == 0 and (use, "cold") in self._compiled:
            self._install(use, "python", self._compiled[use, "cold"])
            changed()
        return entry.give_up(*arguments)
