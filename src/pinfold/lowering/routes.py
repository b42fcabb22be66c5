"""Takes a front end's module along the route that the policy asks for, and records what happened."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from operator import or_
from typing import Any

from pinfold import air, ssa
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError, InternalError
from pinfold.lowering.emit import emit
from pinfold.lowering.legalize import legalize_air, legalize_ssa
from pinfold.lowering.lift import lift
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.options import Options
from pinfold.passes import pipeline
from pinfold.passes.fold import folding
from pinfold.semantics import Effect, Module, Semantics
from pinfold.support import deadline
from pinfold.support.locks import cached_property
from pinfold.support.pacing import paced, without_collector


def _is_overrun(error: Exception) -> bool:
    """Whether the compile's time is up, which is no fault of a pass and no reason to try another route."""
    return isinstance(error, CompileError) and any(each.code == deadline.CODE for each in error.diagnostics)


class Route:
    """The stages of one module, each made on first need. Making a route verifies the module, whatever the policy."""

    def __init__(self, source: Module[Any], semantics: Semantics, options: Options) -> None:
        self.source = source
        self.semantics = semantics
        self.options = options
        self.from_ssa = any(isinstance(function, ssa.Function) for function in source.functions.values())
        self.changes: dict[str, int] = {}
        self.trace: list[tuple[str, Module[ssa.Function]]] = []
        self.fallback: Diagnostic | None = None
        self.size = sum(function.size() for function in source.functions.values())
        if self.size > options.limits.amount("instructions"):
            message = f"{self.size:,} instructions pass the compile size limit of {options.limits.instructions:,}"
            raise CompileError.single("limit.instructions", message)
        if self.from_ssa and options.ssa == "off":
            raise CompileError.single("route.policy", "IL is already SSA, so ssa='off' is refused")
        verify = ssa.verify if self.from_ssa else air.verify
        if problems := without_collector(self.size, lambda: verify(source, semantics)):
            raise CompileError(problems)

    @cached_property
    def has_effects(self) -> bool:
        """Whether a call may do something that the host would see twice, were it run again."""
        return bool(self._effects & (Effect.EXTERNAL | Effect.UNKNOWN))

    @cached_property
    def _effects(self) -> Effect:
        """Those of all the module's calls. A call of one of its own functions adds none."""
        callees = {call.callee for function in self.source.functions.values() for call in function.calls()}
        return reduce(or_, (each.effects for each in callees if each.feature != "calls"), Effect.PURE)

    @cached_property
    def _lifted(self) -> Module[ssa.Function] | None:
        """The lifted module, or None if it is too large, which is remembered since each back end will ask."""
        return without_collector(self.size, self._lift)

    def _lift(self) -> Module[ssa.Function] | None:
        module = lift(self.source, self.options.limits.amount("instructions"))
        return self._verified(module, "lifting") if module else None

    @property
    def lifted(self) -> Module[ssa.Function]:
        module = self.source if self.from_ssa else self._lifted
        if module is None:
            limit = self.options.limits.instructions
            message = f"the variables that are carried from block to block pass the compile size limit of {limit:,}"
            raise CompileError.single("limit.instructions", message)
        return module

    @cached_property
    def optimized(self) -> Module[ssa.Function]:
        return without_collector(self.size, self._optimize) if self.options.optimize else self.lifted

    def _optimize(self) -> Module[ssa.Function]:
        debug = self.options.ssa == "debug"
        module = self._run_passes(checking=debug)
        if not debug and ssa.verify(module, self.semantics):
            self._run_passes(checking=True)  # Raises, naming the pass.
            raise InternalError("the passes broke the IR, and did not do so again when they were watched")
        return module

    def _run_passes(self, checking: bool) -> Module[ssa.Function]:
        """An optimised copy of the module. With `checking`, it is verified and recorded after each pass."""
        with folding(self.options.limits):
            return self._run_pipeline(checking)

    def _run_pipeline(self, checking: bool) -> Module[ssa.Function]:
        module = self.lifted.map(ssa.Function.copy)
        changes, trace = Counter[str](), []
        for function in module.functions.values():
            function.sees_mutation = Effect.MUTATES in self._effects
        for name, run in pipeline.PIPELINE:
            try:
                changes[name] += sum(run(function) for function in paced(module.functions.values()))
            except Exception as error:
                if _is_overrun(error):
                    raise
                if not checking:
                    return self._run_passes(checking=True)
                raise InternalError(f"the pass `{name}` failed: {error!r}") from error
            if checking:
                trace.append((name, self._verified(module, f"the pass `{name}`").map(ssa.Function.copy)))
        self.changes, self.trace = changes, trace
        return module

    def _verified(self, module: Module[ssa.Function], culprit: str) -> Module[ssa.Function]:
        if problems := ssa.verify(module, self.semantics):
            raise InternalError(f"{culprit} broke the IR:\n{CompileError(problems)}")
        return module

    def as_ssa(self, planner: Planner) -> Module[ssa.Function]:
        """The module as SSA that is legal for the planner's back end, which must verify it once more."""
        return without_collector(self.size, lambda: legalize_ssa(self.optimized, planner))

    def as_air(self, backend: Capabilities, at_once: bool = False) -> tuple[Module[air.Function], Planner]:
        """The module as AIR that is legal for the back end. `at_once` skips SSA, if the policy only prefers it."""
        return without_collector(self.size, lambda: self._as_air(backend, at_once))

    def _as_air(self, backend: Capabilities, at_once: bool) -> tuple[Module[air.Function], Planner]:
        direct, policy = Planner(self.semantics, backend, through_ssa=False), self.options.ssa
        if not self.from_ssa and (policy == "off" or (policy == "prefer" and at_once)):
            return legalize_air(self.source, direct), direct
        planner, optimized = Planner(self.semantics, backend), self.optimized
        try:
            module = self._verified(legalize_ssa(optimized, planner), "expansion")
        except CompileError as error:
            if self.from_ssa or policy != "prefer" or _is_overrun(error):
                raise
            as_written = legalize_air(self.source, direct)
            self.fallback = error.diagnostics[0]
            return as_written, direct
        emitted = emit(module)
        if policy == "debug" and (problems := air.verify(emitted, self.semantics)):
            raise InternalError(f"emission broke the IR:\n{CompileError(problems)}")
        return emitted, planner
