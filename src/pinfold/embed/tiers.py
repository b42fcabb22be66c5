"""The tier chooser: which back end runs each use of a module, when that changes, and why.

A *use* is a way in: a call, a record, a table of one schema, or a program's functions. Each starts on the best
*managed* back end, which is bytecode or else the interpreter, and moves to machine code once that is likely to pay:

| use | machine code is compiled | the caller waits |
| --- | --- | --- |
| a call or a record | after `entries.HOT_CALLS` of them | never |
| the same with Python's objects inside, on single values | after `entries.VERY_HOT_CALLS` more | never |
| the same with loops or calls, and no effects | by time, as `speculation` says | never |
| a table | after `kernels.HOT_ROWS` rows | about as long as the table would take as bytecode |
| a program | at once, because one call of it may be long | up to the limit on compiling |

Where machine code cannot be had, the use stays where it is and the reason is kept. Where no managed back end is
allowed, every use waits for machine code, and a refusal is raised.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pinfold import air, ssa
from pinfold.backends import interpreter, python
from pinfold.boundary.entries import Entry
from pinfold.boundary.shapes import shapes_of_types
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError
from pinfold.execution import Budget
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.lowering.planner import CODE as _NO_ROUTE
from pinfold.lowering.routes import Route
from pinfold.semantics import Module
from pinfold.support import deadline
from pinfold.support.locks import cached_property, importing

if TYPE_CHECKING:
    from pinfold.backends.native.lower.prepared import Prepared

COLUMNS, PROGRAM = "columns", "functions"

_FAST_MATH_HASTE = 100
"""Bytecode is this much slower at the functions of math="fast", so a compile repays itself this much sooner."""
_MOST_INTERPRETED = 500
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
        self.in_use: dict[str, str] = {}
        self.refusals: dict[str, Diagnostic] = {}
        """Why a use is not native."""
        self._row_functions: dict[str, RowFunction] = {}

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

    def drop_route(self) -> None:
        """Free the IR, if it can be had again."""
        if self._translate:
            self._route = None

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
            if self.managed == "python" and (loss := native().loss_in_python(prepared, for_rows=True)):
                raise CompileError([loss])
        return prepared

    def prepare_unless_boxed(self) -> Prepared | None:
        """The same, or None if it has Python's objects in it. Any other refusal is raised."""
        try:
            return self.prepare_formula()
        except CompileError as error:
            if not error.diagnostics[0].code.startswith(_NO_ROUTE) or self.route.has_effects:
                raise
            return None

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

    def try_native(self, use: str, build: Callable[[], _T], catching: type[Exception] = Exception) -> _T | None:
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

    # The managed back ends

    def bytecode(self, at_once: bool, budget: Budget | None = None) -> python.PythonModule:
        return python.PythonModule(*self.route.as_air(python.CAPABILITIES, at_once), budget or self.budget)

    @cached_property
    def _managed_module(self) -> python.PythonModule | interpreter.Interpreter:
        """What machine code gives up to is bytecode, even where that is not otherwise allowed."""
        if self.managed == "interpreter":
            return interpreter.Interpreter(*self.route.as_air(interpreter.CAPABILITIES))
        return self.bytecode(at_once=False)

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
        return function in self._row_functions

    def row_function(self, function: str) -> RowFunction:
        """The same for a function that calls no other, with less between it and its caller."""
        found = self._row_functions.get(function)
        if found is None:
            with self.compiling():
                module = self._managed_module
                if isinstance(module, python.PythonModule):
                    found = RowFunction(module.function(function), module.sites.fail)
                else:
                    found = RowFunction(module.runner(function), None)
            self._row_functions[function] = found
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

            compiled = self.try_native(PROGRAM, build, CompileError) if self.managed else build()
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

    # What the code is like

    def may_be_long(self) -> bool:
        """Whether it has loops or calls, and no effects. Its calls are then timed, and not counted."""
        functions = list(self.route.source.functions.values())
        is_plain = len(functions) == 1 and not air.has_loop(functions[0].code)
        return not (is_plain or self.route.has_effects or self.calls_host())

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
        return self.prepare_unless_boxed() is None

    def calls_host(self) -> bool:
        functions = self.route.source.functions.values() if self.options.functions else ()
        return any(call.callee.feature == "host" for function in functions for call in function.calls())
