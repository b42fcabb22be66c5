"""The tier chooser: which back end runs each use of a module, when that changes, and why.

A *use* is a way in: a call, a record, a table of one schema, or a program's functions. Each starts on the best
*managed* back end, which is bytecode or else the interpreter, and moves to machine code once that is likely to pay:

| use | machine code is compiled | the caller waits |
| --- | --- | --- |
| a call or a record | after `HOT_CALLS` of them | never |
| the same with loops or calls, and no effects | by time, as `speculation` says | never |
| a table | after `HOT_ROWS` rows | about as long as the table would take as bytecode |
| a program | at once, because one call of it may be long | up to the limit on compiling |

Where machine code cannot be had, the use stays where it is and the reason is kept. Where no managed back end is
allowed, every use waits for machine code, and a refusal is raised.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import copy
from functools import cache, partial
from importlib import import_module
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pinfold import air, ssa
from pinfold.backends import interpreter, python
from pinfold.backends.python.entries import compile_entry
from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import Scalar
from pinfold.boundary.shapes import ARGUMENT, shapes_of_types
from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.embed.speculation import Speculation, Variant, unbox_for
from pinfold.errors import CompileError
from pinfold.execution import Budget
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.lowering.planner import CODE as _NO_ROUTE
from pinfold.lowering.routes import Route
from pinfold.semantics import Module
from pinfold.support import deadline
from pinfold.support.caches import remember
from pinfold.support.locks import cached_property, importing

if TYPE_CHECKING:
    from pinfold.backends.native.lower.prepared import Prepared
    from pinfold.backends.native.pipeline import Kernel

HOT_CALLS = 20_000
HOT_ROWS = 20_000
COLUMNS, PROGRAM = "columns", "functions"

_ROWS_PER_TABLE = 2_000
_CALLS_WITH_LOOPS = 1_000
"""After these, code with loops leaves its template, and is timed."""
_FAST_MATH_HASTE = 100
"""Bytecode is this much slower at the functions of math="fast", so a compile repays itself this much sooner."""
_SECONDS_PER_ROW, _SECONDS_PER_INSTRUCTION = 2e-7, 6e-8
"""About twice what bytecode takes."""
_MOST_GIVE_UPS = 50
"""An entry goes back to bytecode, until it is hot again, after this many calls that it could not finish."""
_LOOP_TURNS = 10
"""A guess at how often the code of a row with a loop runs."""
_MOST_KERNELS, _MOST_INTERPRETED = 16, 500
_SECONDS_TO_IMPORT = 0.04
_GRACE = 0.25
"""The share of the limit on compiling that bytecode has at least, however long its caller waited for machine code."""
_SHARE_BEFORE_LLVM = 0.2
"""The front end and the passes take no more than this of a native compile, and bytecode about as long again."""
_MANAGED = {"python": python.CAPABILITIES, "interpreter": interpreter.CAPABILITIES}

_T = TypeVar("_T")


@cache
def native() -> ModuleType:
    """The native pipeline, which a process imports only once something is hot."""
    with importing():
        from pinfold.backends.native import pipeline
    return pipeline


@cache
def unboxing(name: str = "entries") -> ModuleType:
    with importing():
        return import_module(f"pinfold.unboxing.{name}")


def _import_native_aside() -> None:
    """Import it on another thread, and stand back briefly: behind a busy thread, each file would wait for the GIL."""

    def work() -> None:
        with suppress(Exception):  # The compile meets it again, and keeps it as its reason.
            native()

    Job(work).start(patience=_SECONDS_TO_IMPORT)


class RowFunction(NamedTuple):
    """A function of an execution and one row. `explain`, if there is one, raises the trap for its exceptions."""

    run: Callable[..., Any]
    explain: Callable[[Exception], None] | None

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.run(*arguments)
        except Exception as error:
            if self.explain:
                self.explain(error)
            raise


class Tiers:
    """The compiled forms of one module. With `translate`, which gives the route again, a cold one drops its IR."""

    def __init__(self, route: Route, budget: Budget, translate: Callable[[], Route] | None = None) -> None:
        self._route: Route | None = route
        self._translate = translate
        self.options = options = route.options
        self.budget = budget
        self.size = route.size
        self.haste = _FAST_MATH_HASTE if options.math == "fast" else 1
        self.may_be_native = "native" in options.backends
        self.managed = self._best_managed(route)
        """The managed back end, or None if only machine code is allowed."""
        self.entries: dict[str, Callable[..., Any]] = {}
        self.in_use: dict[str, str] = {}
        self.refusals: dict[str, Diagnostic] = {}
        """Why a use is not native."""
        self._jobs: dict[Hashable, Job] = {}
        self._compiled: dict[Hashable, Any] = {}
        self._speculations: dict[str, Speculation] = {}
        self._rows_seen = self._give_ups = 0
        self.kernels_made = self.calls_before = 0

    def _best_managed(self, route: Route) -> str | None:
        allowed = [name for name in self.options.backends if name in _MANAGED]
        if not self.options.packs or len(self.options.backends) == 1:  # Only a pack's callable can lack a route.
            return next(iter(allowed), None)
        for name in allowed:
            try:
                route.as_air(_MANAGED[name], at_once=True)
            except CompileError:
                deadline.check_deadline()
            else:
                return name
        return None if self.may_be_native else allowed[-1]

    @property
    def route(self) -> Route:
        route = self._route
        if route is None:
            assert self._translate
            with self.compiling():
                route = self._route = self._translate()
        return route

    def compiling(self) -> AbstractContextManager[None]:
        return deadline.compiling(self.options.limits.compile_seconds)

    def after_waiting(self, since: float) -> AbstractContextManager[None]:
        """The time for a managed back end to compile in, for a caller who has waited for machine code since then."""
        limit = self.options.limits.compile_seconds
        return deadline.compiling(limit, max(since, monotonic() - (1 - _GRACE) * (limit or 0)))

    # Whether there can be machine code

    def _prepare(self) -> Prepared:
        prepared: Prepared = native().prepare(self.route)
        if self.managed:
            native().require_exact(prepared)
        return prepared

    def prepare_formula(self) -> Prepared:
        """A formula's module, ready for LLVM. Raises `CompileError` if it cannot be native, or had better not be."""
        with self.compiling():
            prepared = self._prepare()
            if self.managed == "python":
                native().require_gain(prepared)
        return prepared

    def require_native(self) -> None:
        """Raise `CompileError` if there can be no machine code, whatever the values are. LLVM is not needed to say."""
        with self.compiling():
            if self.needs_unboxing():
                shapes = shapes_of_types(self.route.source.functions[FUNCTION].signature.parameters)
                if shapes is not None:
                    unboxing().unbox_call(self.route.lifted, FUNCTION, shapes)

    def native_refusal(self) -> Diagnostic | None:
        try:
            self.require_native()
        except CompileError as error:
            return error.diagnostics[0]
        return None

    def entry_refusal(self, forms: Sequence[Any], record_class: type | None = None) -> Diagnostic | None:
        """Why single calls with those parameters and results are left on bytecode, although they could be native."""
        if self.managed == "python" and self.may_be_long():
            return None
        if self.managed and self.needs_unboxing():
            return Diagnostic(
                "native.unprofitable", "it has no loop, so copying its values would cost more than it saves"
            )
        if record_class and self.managed:
            return Diagnostic("native.unprofitable", f"bytecode reads the fields of a {record_class.__name__} sooner")
        carried = next((form for form in forms if isinstance(form, Scalar) and form.payload.carrier), None)
        if carried is None or self.managed is None:
            return None
        return Diagnostic("native.unprofitable", f"converting a {carried.text} costs a call more than it would save")

    def _try_native(self, use: str, build: Callable[[], _T], catching: type[Exception] = Exception) -> _T | None:
        """What `build` compiles, or None with the reason kept."""
        try:
            with self.compiling():
                compiled = build()
        except catching as error:
            failure = Diagnostic("native.failed", f"compiling failed with {type(error).__name__}: {error}")
            self.refusals[use] = error.diagnostics[0] if isinstance(error, CompileError) else failure
            return None
        self.refusals.pop(use, None)
        return compiled

    def settle(self) -> None:
        """Finish the compiles that are under way."""
        for job in [*self._jobs.values(), *(each.job for each in list(self._speculations.values()))]:
            if job:
                job.finish()

    # The managed back ends

    def _bytecode(self, at_once: bool, budget: Budget | None = None) -> python.PythonModule:
        return python.PythonModule(*self.route.as_air(python.CAPABILITIES, at_once), budget or self.budget)

    @cached_property
    def _managed_module(self) -> python.PythonModule | interpreter.Interpreter:
        """What machine code gives up to is bytecode, even where that is not otherwise allowed."""
        if self.managed == "interpreter":
            return interpreter.Interpreter(*self.route.as_air(interpreter.CAPABILITIES))
        return self._bytecode(at_once=False)

    def runner(self, function: str) -> Callable[..., Any]:
        """A function of an execution and of values that fit, on the managed back end."""
        with self.compiling():
            return self._managed_module.runner(function)

    def interpreted(self) -> Callable[..., Any] | None:
        """The same for a formula's first calls, at no cost in compiling, unless a call may be long or has effects."""
        functions = list(self.route.source.functions.values())
        if (
            len(functions) > 1
            or self.size > _MOST_INTERPRETED
            or air.has_loop(functions[0].code)
            or self.route.has_effects
        ):
            return None
        return interpreter.Interpreter(*self.route.as_air(interpreter.CAPABILITIES, at_once=True)).runner(FUNCTION)

    def has_row_function(self, function: str) -> bool:
        return function in self._compiled

    def row_function(self, function: str) -> RowFunction:
        """The same for a function that calls no other, with less between it and its caller."""
        found: RowFunction | None = self._compiled.get(function)
        if found is None:
            with self.compiling():
                module = self._managed_module
                if isinstance(module, python.PythonModule):
                    found = RowFunction(module.function(function), module.sites.fail)
                else:
                    found = RowFunction(module.runner(function), None)
            self._compiled[function] = found
        return found

    def bytecode_for(self, module: Module[ssa.Function]) -> RowFunction:
        """The same for a slice of the formula."""
        route = Route(module, self.route.semantics, self.options)
        return Tiers(route, self.budget).row_function(FUNCTION)

    # Programs

    def program_entries(self, entries: Sequence[Entry]) -> list[Callable[..., Any]] | None:
        """Native entries for a program's functions, or None if they are to go through `runner`."""
        compiled: list[Callable[..., Any]] | None = None
        if self.may_be_native:

            def build() -> Any:
                if self.managed:
                    self._require_time_for_llvm()
                return native().compile_entries(self._prepare(), self.budget, entries)

            compiled = self._try_native(PROGRAM, build, CompileError) if self.managed else build()
        self.in_use[PROGRAM] = "native" if compiled is not None else str(self.managed)
        return compiled

    def _require_time_for_llvm(self) -> None:
        """Raise `CompileError` for a program so large that trying LLVM would only leave bytecode too little time."""
        _, limit = self.route.optimized, self.options.limits.compile_seconds
        if limit is not None and deadline.seconds_left() < (1 - _SHARE_BEFORE_LLVM) * limit:
            message = f"compiling it to machine code would probably pass the limit of compile_seconds={limit:g}"
            raise CompileError.single(deadline.CODE, message)

    def notice_numpy(self) -> None:
        """Let native entries read arrays themselves, if NumPy has been imported since they were compiled."""
        native().arrays.recognise_arrays()

    # Calls and records

    def open_entry(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """Put a use's first callable in `entries`, unless the interpreter has it. `changed` hears of later ones."""
        if entry.holes is not None:
            with self.compiling():
                period = _CALLS_WITH_LOOPS if self.may_be_long() else HOT_CALLS // self.haste
                self._install(use, "python", compile_entry(self._bytecode(at_once=False), entry, period))
            return
        plain, entry = entry, entry._replace(give_up=partial(self._give_up, use, entry, changed))
        promote = partial(self._promote, use, entry, changed)
        with self.compiling():
            if self.managed is None and not self.needs_unboxing():
                self._install(use, "native", self._native_entry(entry))
            elif self.managed is None:
                self._install(use, "native", self._speculate(use, plain, entry, changed).call)
            elif self.managed == "python" and self.may_be_native and self.may_be_long():
                speculation, budget = self._speculate(use, plain, entry, changed), copy(self.budget)
                budget.watch = speculation.watch
                speculation.bytecode = compile_entry(self._bytecode(self.options.backend == "auto", budget), entry)
                self._install(use, "python", speculation.call)
            elif self.managed == "interpreter":
                self.in_use[use] = self.managed
                if self.may_be_native:
                    promote()
            else:
                # The passes may change how often a host function is called, so a formula with one never skips them.
                at_once = self.options.backend == "auto" and not self._calls_host()
                when_hot = promote if at_once or self.may_be_native else None
                period = HOT_CALLS // self.haste
                left = period - self.calls_before
                first = compile_entry(self._bytecode(at_once), entry, left if left > 0 else period, when_hot)
                self._compiled[use, "cold"] = first
                self._install(use, "python", first)
                if when_hot and left <= 0:
                    when_hot()
                elif at_once and self._translate:
                    self._route = None

    def may_be_long(self) -> bool:
        """Whether it has loops or calls, and no effects. Its calls are then timed, and not counted."""
        functions = list(self.route.source.functions.values())
        is_plain = len(functions) == 1 and not air.has_loop(functions[0].code)
        return not (is_plain or self.route.has_effects or self._calls_host())

    @cached_property
    def keys(self) -> frozenset[str]:
        """The strings by which the code may read a field."""
        found = set()
        for each in (each for function in self.route.source.functions.values() for each in function.code):
            if type(each) is air.Call:
                reader = getattr(each.attributes.get("otherwise"), "step", None)
                found.add(each.attributes.get("key") or getattr(reader, "key", None))
            elif type(each) is air.Push and type(each.value) is str:
                found.add(each.value)
        return frozenset(filter(None, found))

    def needs_unboxing(self) -> bool:
        """Whether it has Python's objects in it. Any other refusal is raised."""
        try:
            self.prepare_formula()
        except CompileError as error:
            if not error.diagnostics[0].code.startswith(_NO_ROUTE) or self.route.has_effects:
                raise
            return True
        return False

    def _speculate(self, use: str, plain: Entry, entry: Entry, changed: Callable[[], None]) -> Speculation:
        def report(is_native: bool, reason: Diagnostic | None) -> None:
            self.in_use[use] = "native" if is_native else "python"
            if reason:
                self.refusals[use] = reason
            else:
                self.refusals.pop(use, None)

        def build(values: Sequence[Any], known: list[Variant]) -> Variant | None:
            native().require_worker()
            unbox = partial(unboxing().unbox_call, self.route.lifted, entry.function)
            unboxed = unbox_for(unbox, self.keys, values, known, may_be_partial=self.managed is not None)
            if unboxed is None:
                return None
            run = native().compile_unboxed(self.route, self.budget, unboxed)
            undone = frozenset() if unboxed.is_exact else unboxed.written
            return Variant(run, unboxed.shapes, undone, bool(unboxed.written))

        def compile(values: Sequence[Any], known: list[Variant]) -> Variant | None:
            if self.managed is None:
                with self.compiling():
                    return build(values, known)
            before = self.refusals.get(use)
            variant = self._try_native(use, partial(build, values, known))
            if before and not variant:
                self.refusals.setdefault(use, before)
            if not (variant or known) and use in self.refusals and self.refusals[use].code != ARGUMENT:
                self._upgrade_bytecode(use, entry)
                changed()
            return variant

        calls = (call for function in self.route.source.functions.values() for call in function.calls())
        may_write = any(call.attributes.get("lends_arrays") for call in calls)
        self._speculations[use] = made = Speculation(plain, self.budget, compile, report, may_write)
        return made

    def _upgrade_bytecode(self, use: str, entry: Entry) -> None:
        with suppress(Exception), self.compiling():  # The first entry still gives the same answers.
            self._install(use, "python", compile_entry(self._bytecode(at_once=False), entry))

    def _calls_host(self) -> bool:
        functions = self.route.source.functions.values() if self.options.functions else ()
        return any(call.callee.feature == "host" for function in functions for call in function.calls())

    def _install(self, use: str, tier: str, callable: Callable[..., Any]) -> None:
        self.entries[use], self.in_use[use] = callable, tier

    def _native_entry(self, entry: Entry) -> Callable[..., Any]:
        (compiled,) = native().compile_entries(self.prepare_formula(), self.budget, [entry])
        return compiled  # type: ignore[no-any-return]

    def _promote(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """What a hot entry calls. It only asks for the compile, which happens in the background."""
        if (use, "native") in self._compiled:
            self._install(use, "native", self._compiled[use, "native"])
            changed()
            return
        if self.may_be_native:
            _import_native_aside()
        job = self._jobs.get(use) or self._jobs.setdefault(use, Job(partial(self._upgrade, use, entry, changed)))
        job.start()

    def _upgrade(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """Give a hot use machine code, or else bytecode that has been through the passes."""
        compiled = None

        def build() -> Callable[..., Any]:
            if refusal := self.entry_refusal([*entry.parameters, *entry.results], entry.record_class):
                raise CompileError([refusal])
            return self._native_entry(entry)

        if self.may_be_native:
            compiled = self._try_native(use, build)
        if compiled:
            self._compiled[use, "native"] = compiled
            self._install(use, "native", compiled)
        elif self.managed == "python":
            self._upgrade_bytecode(use, entry)
        changed()

    def _give_up(self, use: str, entry: Entry, changed: Callable[[], None], /, *arguments: Any) -> Any:
        assert entry.give_up
        self._give_ups += 1
        if self._give_ups % _MOST_GIVE_UPS == 0 and (use, "cold") in self._compiled:
            self._install(use, "python", self._compiled[use, "cold"])
            changed()
        return entry.give_up(*arguments)

    # Tables

    def is_hot_for(self, rows: int) -> bool:
        """Whether a table of that many rows is to have a kernel."""
        return self.managed is None or self._rows_seen + rows + _ROWS_PER_TABLE >= HOT_ROWS // self.haste

    def kernel(self, key: Hashable, build: Callable[[], Kernel], rows: int, since: float) -> Kernel | None:
        """The kernel for a table, or None while, or where, a managed back end should run its rows.

        A diagnostic as the key stands for a table that gets no kernel, and says why. The caller has been compiling
        `since`.
        """
        self._rows_seen += rows + _ROWS_PER_TABLE
        kernel: Kernel | None = None
        if isinstance(key, Diagnostic):
            if self.may_be_native:
                self.refusals[COLUMNS] = key
        elif self.may_be_native and not (kernel := self._kernels.get(key)):
            with deadline.compiling(self.options.limits.compile_seconds, since):
                kernel = self._new_kernel(key, build, rows)
        self.in_use[COLUMNS] = "native" if kernel else self.managed or "python"
        if kernel:
            self._note_parts(kernel)
        return kernel

    def _note_parts(self, kernel: Kernel) -> None:
        if kernel.parts and kernel.parts.reason:
            self.refusals[COLUMNS] = kernel.parts.reason
        else:
            self.refusals.pop(COLUMNS, None)

    @cached_property
    def _kernels(self) -> dict[Hashable, Kernel]:
        return {}

    def _new_kernel(self, key: Hashable, build: Callable[[], Kernel], rows: int) -> Kernel | None:
        if self.managed and self._rows_seen < HOT_ROWS // self.haste:
            return None
        native()

        def keep() -> Kernel:
            return remember(self._kernels, key, build(), _MOST_KERNELS)

        def work() -> None:
            if self._try_native(COLUMNS, keep):
                self.in_use[COLUMNS] = "native"
                self.kernels_made += 1
                if kernel := self._kernels.get(key):
                    self._note_parts(kernel)
                self._jobs.pop(key, None)  # Should the kernel be forgotten, it can be compiled again.

        if self.managed is None:
            with self.compiling():
                return keep()
        job = self._jobs.get(key) or remember(self._jobs, key, Job(work), 4 * _MOST_KERNELS)
        per_instruction = _SECONDS_PER_INSTRUCTION * (_LOOP_TURNS if self.may_be_long() else 1)
        as_bytecode = rows * self.haste * (_SECONDS_PER_ROW + per_instruction * self.size)
        job.start(patience=max(min(as_bytecode, deadline.seconds_left()), 0))
        return self._kernels.get(key)
