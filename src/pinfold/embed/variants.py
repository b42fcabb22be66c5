"""A formula compiled for one set of input types, and the back end that runs each way of calling it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pinfold import air
from pinfold.backends.entries import Entry
from pinfold.backends.python import CAPABILITIES, PythonModule
from pinfold.backends.storage import Storage
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError
from pinfold.execution import Budget, Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs.vocabulary import Vocabulary
from pinfold.semantics import Effect, Module
from pinfold.support.locks import cached_property

if TYPE_CHECKING:
    from pinfold.backends.native.kernels import Kernel
    from pinfold.backends.native.shortcuts import Shortcut

HOT_CALLS = 20_000
HOT_ROWS = 20_000
"""With backend="auto", how much Python runs before the time of a native compile is well spent."""

_ROWS_PER_CALL = 2_000
_MOST_KERNELS = 16
_OUTSIDE = Effect.EXTERNAL | Effect.UNKNOWN


class Variant:
    """`compile` gives the function again, so that one that seldom runs need not keep its IR."""

    def __init__(
        self,
        compile: Callable[[], Module[air.Function]],
        vocabulary: Vocabulary,
        options: Options,
        module: Module[air.Function],
    ) -> None:
        self.options = options
        self.vocabulary = vocabulary
        self.compile = compile
        self._route: Route | None = Route(module, vocabulary.semantics, options)
        self.results = module.functions[FUNCTION].results
        self.budget = Budget(options.limits)
        self.backends = options.backends
        self.entries: dict[str, Callable[..., Any]] = {}
        self.tiers: dict[str, str] = {}
        self.kernels: dict[tuple[Storage, ...], Kernel] = {}
        self.rows_seen = 0
        self.haste = 100 if options.math == "fast" else 1
        """Python is that much slower at the fast functions, so a compile repays itself that much sooner."""
        # The passes may change how often a host function is called, so a formula with one never skips them.
        self.calls_host = vocabulary.calls_host and any(
            call.callee.feature == "host" for call in self.route.source.functions[FUNCTION].calls()
        )
        if options.packs and "python" in self.backends and len(self.backends) > 1:
            try:  # Only a pack's callable can lack a route to Python.
                self.route.as_air(CAPABILITIES, at_once=True)
            except CompileError:
                self.backends = tuple(name for name in self.backends if name != "python")
        if self.backends == ("native",) and self.native_refusal:
            raise CompileError([self.native_refusal])

    @property
    def route(self) -> Route:
        route = self._route = self._route or Route(self.compile(), self.vocabulary.semantics, self.options)
        return route

    @cached_property
    def has_effects(self) -> bool:
        return any(call.callee.effects & _OUTSIDE for call in self.route.source.functions[FUNCTION].calls())

    @cached_property
    def native_refusal(self) -> Diagnostic | None:
        """Why machine code cannot run this, if it cannot. LLVM is not needed to say."""
        from pinfold.backends.native import kernels, module, unit

        try:
            module.ModuleWriter(unit.Unit(hosted=True), self.route)
            kernels.require_outputs(self.results)
        except CompileError as error:
            return error.diagnostics[0]
        return None

    def _python(self, at_once: bool) -> PythonModule:
        return PythonModule(*self.route.as_air(CAPABILITIES, at_once), self.budget)

    @cached_property
    def row_function(self) -> tuple[Callable[..., Any], Callable[[Exception], None] | None]:
        """A function of an execution and one row, and what turns its exceptions into traps if it does not."""
        if "interpreter" not in self.backends or "python" in self.backends:
            module = self._python(at_once=False)
            return module.function(FUNCTION), module.sites.fail
        from pinfold.backends import interpreter

        return interpreter.Interpreter(*self.route.as_air(interpreter.CAPABILITIES)).runner(FUNCTION), None

    def run_row(self, execution: Execution, values: Iterable[Any]) -> Any:
        function, explain = self.row_function
        try:
            return function(execution, *values)
        except Exception as error:
            if explain:
                explain(error)
            raise

    def first_entry(self, kind: str, entry: Entry, promoted: Callable[[], None]) -> Callable[..., Any] | None:
        """None if only the interpreter, or a kernel of one row, can take the call."""
        if "python" not in self.backends:
            return self._native_entry(kind, entry) if "native" in self.backends else None
        at_once = self.options.backend == "auto" and not self.calls_host
        if at_once or "native" in self.backends:
            hot = partial(self._promote, kind, entry, promoted)
            self.entries[kind] = self._python(at_once).entry(entry, HOT_CALLS // self.haste, hot)
        else:
            self.entries[kind] = self._python(at_once).entry(entry)
        self.tiers[kind] = "python"
        if at_once:
            self._route = None
        return self.entries[kind]

    def _native_entry(self, kind: str, entry: Entry) -> Callable[..., Any] | None:
        from pinfold.backends.native.calls import can_enter, compile_entries

        if not can_enter(self.route.source.functions[FUNCTION].signature):
            return None
        try:
            (self.entries[kind],) = compile_entries(self.route, self.budget, [entry])
        except CompileError:
            if self.backends == ("native",):
                raise
            return None
        self.tiers[kind] = "native"
        return self.entries[kind]

    def _promote(self, kind: str, entry: Entry, promoted: Callable[[], None]) -> None:
        if not ("native" in self.backends and self._native_entry(kind, entry)):
            self.entries[kind] = self._python(at_once=False).entry(entry)
        promoted()

    def kernel(self, storages: tuple[Storage, ...], rows: int, shortcut: Shortcut | None) -> Kernel | None:
        """None while, or where, Python should run the rows."""
        if kernel := self.kernels.get(storages):
            return kernel
        self.rows_seen += rows + _ROWS_PER_CALL
        if (
            "native" not in self.backends
            or ("python" in self.backends and self.rows_seen < HOT_ROWS // self.haste)
            or self.native_refusal
        ):
            return None
        from pinfold.backends.native.kernels import compile_kernel

        try:
            kernel = compile_kernel(self.route, self.budget, FUNCTION, storages, shortcut)
        except CompileError:
            if self.backends == ("native",):
                raise
            return None
        remember(self.kernels, storages, kernel, _MOST_KERNELS)
        return kernel


def remember(cache: dict[Any, Any], key: Any, value: Any, most: int) -> None:
    """Add to a bounded cache, which forgets its oldest entry. Threads may race, and at worst compile twice."""
    if len(cache) >= most:
        cache.pop(next(iter(cache.copy()), None), None)
    cache[key] = value
