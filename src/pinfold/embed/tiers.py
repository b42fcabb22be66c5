"""The tier chooser: which back end runs each use of a module, when that changes, and why.

A *use* is a way in: a call, a record, a table of one schema, or a program's functions. Each starts on the best
*managed* back end, which is bytecode or else the interpreter, and moves to machine code once that is likely to pay:

| use | machine code is compiled | the caller waits |
| --- | --- | --- |
| a call or a record | after `HOT_CALLS` of them | never |
| a table | after `HOT_ROWS` rows | about as long as the table would take as bytecode |
| a program | at once, because one call of it may be long | up to the limit on compiling |

Where machine code cannot be had, the use stays where it is and the reason is kept. Where no managed back end is
allowed, every use waits for machine code, and a refusal is raised.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pinfold.backends import interpreter, python
from pinfold.backends.python.entries import compile_entry
from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import Scalar
from pinfold.boundary.storage import Schema
from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.errors import CompileError
from pinfold.execution import Budget
from pinfold.lowering.routes import Route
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
_FAST_MATH_HASTE = 100
"""Bytecode is this much slower at the functions of math="fast", so a compile repays itself this much sooner."""
_SECONDS_PER_ROW, _SECONDS_PER_INSTRUCTION = 2e-7, 6e-8
"""About twice what bytecode takes."""
_MOST_GIVE_UPS = 50
"""An entry goes back to bytecode, until it is hot again, after this many calls that it could not finish."""
_MOST_KERNELS = 16
_SECONDS_TO_IMPORT = 0.04
_GRACE = 0.25
"""The share of the limit on compiling that bytecode has at least, however long its caller waited for machine code."""
_SHARE_BEFORE_LLVM = 0.2
"""The front end and the passes take no more than this of a native compile, and bytecode about as long again."""
_MANAGED = {"python": python.CAPABILITIES, "interpreter": interpreter.CAPABILITIES}

_T = TypeVar("_T")


@cache
def _native() -> ModuleType:
    """The native pipeline, which a process imports only once something is hot."""
    with importing():
        from pinfold.backends.native import pipeline
    return pipeline


@cache
def _import_native_aside() -> None:
    """Import it on another thread, and stand back briefly: behind a busy thread, each file would wait for the GIL."""

    def work() -> None:
        with suppress(Exception):  # The compile meets it again, and keeps it as its reason.
            _native()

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
        self._rows_seen = self._give_ups = 0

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
        prepared: Prepared = _native().prepare(self.route)
        if self.managed:
            _native().require_exact(prepared)
        return prepared

    def prepare_formula(self) -> Prepared:
        """A formula's module, ready for LLVM. Raises `CompileError` if it cannot be native, or had better not be."""
        with self.compiling():
            prepared = self._prepare()
            if self.managed == "python":
                _native().require_gain(prepared)
        return prepared

    def native_refusal(self) -> Diagnostic | None:
        """Why the module cannot be machine code in this process, if it cannot. LLVM is not needed to say."""
        try:
            self.prepare_formula()
        except CompileError as error:
            return error.diagnostics[0]
        return None

    def entry_refusal(self, forms: Sequence[Any], record_class: type | None = None) -> Diagnostic | None:
        """Why single calls with those parameters and results are left on bytecode, although they could be native."""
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
        for job in list(self._jobs.values()):
            job.finish()

    # The managed back ends

    def _bytecode(self, at_once: bool) -> python.PythonModule:
        return python.PythonModule(*self.route.as_air(python.CAPABILITIES, at_once), self.budget)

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

    # Programs

    def program_entries(self, entries: Sequence[Entry]) -> list[Callable[..., Any]] | None:
        """Native entries for a program's functions, or None if they are to go through `runner`."""
        compiled: list[Callable[..., Any]] | None = None
        if self.may_be_native:

            def build() -> Any:
                if self.managed:
                    self._require_time_for_llvm()
                return _native().compile_entries(self._prepare(), self.budget, entries)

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
        _native().arrays.recognise_arrays()

    # Calls and records

    def open_entry(self, use: str, entry: Entry, changed: Callable[[], None]) -> None:
        """Put a use's first callable in `entries`, unless the interpreter has it. `changed` hears of later ones."""
        entry = entry._replace(give_up=partial(self._give_up, use, entry, changed))
        promote = partial(self._promote, use, entry, changed)
        with self.compiling():
            if self.managed is None:
                self._install(use, "native", self._native_entry(entry))
            elif self.managed == "interpreter":
                self.in_use[use] = self.managed
                if self.may_be_native:
                    promote()
            else:
                # The passes may change how often a host function is called, so a formula with one never skips them.
                at_once = self.options.backend == "auto" and not self._calls_host()
                when_hot = promote if at_once or self.may_be_native else None
                first = self._compiled[use, "cold"] = compile_entry(
                    self._bytecode(at_once), entry, HOT_CALLS // self.haste, when_hot
                )
                self._install(use, "python", first)
                if at_once and self._translate:
                    self._route = None

    def _calls_host(self) -> bool:
        functions = self.route.source.functions.values() if self.options.functions else ()
        return any(call.callee.feature == "host" for function in functions for call in function.calls())

    def _install(self, use: str, tier: str, callable: Callable[..., Any]) -> None:
        self.entries[use], self.in_use[use] = callable, tier

    def _native_entry(self, entry: Entry) -> Callable[..., Any]:
        (compiled,) = _native().compile_entries(self.prepare_formula(), self.budget, [entry])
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
        if self.may_be_native and (
            refusal := self.entry_refusal([*entry.parameters, *entry.results], entry.record_class)
        ):
            self.refusals[use] = refusal
        elif self.may_be_native:
            compiled = self._try_native(use, partial(self._native_entry, entry))
        if compiled:
            self._compiled[use, "native"] = compiled
            self._install(use, "native", compiled)
        elif self.managed == "python":
            with suppress(Exception), self.compiling():  # The first entry still gives the same answers.
                self._install(use, "python", compile_entry(self._bytecode(at_once=False), entry))
        changed()

    def _give_up(self, use: str, entry: Entry, changed: Callable[[], None], /, *arguments: Any) -> Any:
        assert entry.give_up
        self._give_ups += 1
        if self._give_ups % _MOST_GIVE_UPS == 0 and (use, "cold") in self._compiled:
            self._install(use, "python", self._compiled[use, "cold"])
            changed()
        return entry.give_up(*arguments)

    # Tables

    def kernel(self, function: str, schema: Schema | Diagnostic, rows: int, since: float) -> Kernel | None:
        """The kernel for a table, or None while, or where, a managed back end should run its rows.

        A diagnostic stands for a schema that gets no kernel, and says why. The caller has been compiling `since`.
        """
        self._rows_seen += rows + _ROWS_PER_TABLE
        kernel: Kernel | None = None
        if isinstance(schema, Diagnostic):
            if self.may_be_native:
                self.refusals[COLUMNS] = schema
        elif self.may_be_native and not (kernel := self._kernels.get(schema)):
            with deadline.compiling(self.options.limits.compile_seconds, since):
                kernel = self._new_kernel(function, schema, rows)
        self.in_use[COLUMNS] = "native" if kernel else self.managed or "python"
        if kernel:
            self.refusals.pop(COLUMNS, None)
        return kernel

    @cached_property
    def _kernels(self) -> dict[Schema, Kernel]:
        return {}

    def _new_kernel(self, function: str, schema: Schema, rows: int) -> Kernel | None:
        if self.managed and self._rows_seen < HOT_ROWS // self.haste:
            return None
        compile_kernel = _native().compile_kernel

        def build() -> Kernel:
            kernel: Kernel = compile_kernel(self.prepare_formula(), self.budget, function, schema)
            return remember(self._kernels, schema, kernel, _MOST_KERNELS)

        def work() -> None:
            if self._try_native(COLUMNS, build):
                self.in_use[COLUMNS] = "native"
                self._jobs.pop(schema, None)  # Should the kernel be forgotten, it can be compiled again.

        if self.managed is None:
            return build()
        job = self._jobs.get(schema) or remember(self._jobs, schema, Job(work), 4 * _MOST_KERNELS)
        as_bytecode = rows * self.haste * (_SECONDS_PER_ROW + _SECONDS_PER_INSTRUCTION * self.size)
        job.start(patience=max(min(as_bytecode, deadline.seconds_left()), 0))
        return self._kernels.get(schema)
