"""A module's functions as LLVM functions: legalised, metered, verified once more, and only then written."""

from __future__ import annotations

from itertools import accumulate
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.backends.native import (
    boxing,
    memory_rows,
    metering,
    output_rows,
    runtime,
    scalar_rows,
    text_rows,
    toolchain,
)
from pinfold.backends.native.functions import MOST_FRAME_BYTES, FunctionWriter, invoke
from pinfold.backends.native.inlining import inline_calls
from pinfold.backends.native.shapes import Parts, parts_of, shape_of, split
from pinfold.backends.native.text import USUALLY, Body, Val, Variable
from pinfold.backends.native.unit import Context, Unit
from pinfold.errors import CompileError, InternalError
from pinfold.execution import Budget
from pinfold.lowering.planner import Capabilities, Planner
from pinfold.lowering.routes import Route
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import BLIT, CALL_INDIRECT, CLEAR, functions_that_free
from pinfold.packs.memory.types import Slice
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Semantics, Signature, Target

TABLE = scalar_rows.ROWS | memory_rows.ROWS | output_rows.ROWS | text_rows.ROWS

_MANY_PARAMETERS, _MOST_PARAMETERS = 100, 2048
"""LLVM's time grows with the square of a call's arguments."""

_MOST_OPTIMIZED = 60_000
_MOST_OPTIMIZED_FUNCTION = 12_000
"""Past these weights LLVM's optimiser would take seconds, and its time grows faster than a function does."""


class Linked(NamedTuple):
    """As a native opcode: a function of another module, compiled into this one."""

    route: Route
    function: str


def _runs(callee: Descriptor, target: Target) -> bool:
    if isinstance(target, Opcode):
        return target.backend == "native" and (isinstance(target.operation, Linked) or target.operation in TABLE)
    if not isinstance(target, Managed) or callee.signature is None or callee.required or callee.allowed:
        return False
    parameters, results = callee.signature
    return all(map(boxing.can_box, parameters + results)) and not any(isinstance(type, Slice) for type in results)


HOSTED = Capabilities("native", _runs, lambda type: shape_of(type) is not None)
STANDALONE = HOSTED._replace(runs=lambda callee, target: isinstance(target, Opcode) and _runs(callee, target))


class ModuleWriter:
    """Raises `CompileError` if some callable or type has no native form."""

    table = TABLE

    def __init__(self, unit: Unit, route: Route, is_linked: bool = False) -> None:
        if unit.hosted and not toolchain.SUPPORTED:
            raise CompileError.single("native.platform", "the native back end needs 64-bit Linux on x86 or Arm")
        self.unit = unit
        semantics = Semantics([metering.PACK], route.semantics, route.semantics.capabilities)
        for function in route.source.functions.values():
            if len(function.signature.parameters) > _MOST_PARAMETERS:
                raise CompileError.single(
                    "limit.native", f"native code may not pass the limit of {_MOST_PARAMETERS:,} inputs"
                )
        self.planner = Planner(semantics, HOSTED if unit.hosted else STANDALONE)
        self.module: Module[ssa.Function] = route.as_ssa(self.planner)
        functions = self.module.functions
        if any(call.callee is CALL for each in functions.values() for call in each.calls()) and route.options.optimize:
            inline_calls(self.module, self._is_simple)
        calls = {name: list(function.calls()) for name, function in functions.items()}
        everywhere = [call for name in calls for call in calls[name]]
        self.callers = {name for name in calls if any(map(self._enters, calls[name]))}
        self.freeing = functions_that_free(self.module)
        self.straight = all(map(self._is_simple, everywhere))
        """It calls nothing that takes an unknown time."""
        self.calls_python = any(
            isinstance(self.planner.plan(call.callee), Managed) or call.callee.capability == "output"
            for call in everywhere
        )
        self.checking = self.callers - set(metering.meter(self.module, self._is_simple, is_linked))
        charges = any(call.callee is metering.CHARGE for function in functions.values() for call in function.calls())
        self.metered = charges or bool(self.callers) or any(call.callee.providers for call in everywhere)
        if problems := ssa.verify(self.module, semantics):
            raise InternalError(f"the code for LLVM does not verify:\n{CompileError(problems)}")
        weights = {name: metering.weight(function) for name, function in functions.items()}
        self.optimized = self._worth_optimizing(weights)
        self.level = 3 if self.optimized else 0
        sizes = list(weights.values())
        # Each value may be spilled, the inliner adds a few thousand at most, and prepaid functions lie below unchecked.
        self.frame_bytes = 16 * max(sizes, default=0) + min(16 * sum(sizes), (32 << 10) + 16 * metering.MOST_PREPAID)
        prefix = unit.new_prefix()
        self.symbols = {name: f"{prefix}.{index}" for index, name in enumerate(functions)}
        self._linked: dict[Route, ModuleWriter] = {}
        self._reserved = 0

    def _worth_optimizing(self, weights: dict[str, int]) -> set[str]:
        """The lightest functions first, while the optimiser's allowance lasts."""
        work = {name: weights[name] + self._extra_work(function) for name, function in self.module.functions.items()}
        order = sorted(work, key=work.__getitem__)
        totals = zip(order, accumulate(map(work.__getitem__, order)), strict=True)
        return {name for name, total in totals if total <= _MOST_OPTIMIZED and work[name] <= _MOST_OPTIMIZED_FUNCTION}

    def _extra_work(self, function: ssa.Function) -> int:
        """Calls into the runtime are long, and LLVM is quadratic in parameters and in the cases of a switch."""
        calls_out = sum(not self._is_simple(call) and not self._enters(call) for call in function.calls())
        widths = [len(function.signature.parameters), *(len(block.terminator.edges) for block in function.blocks)]
        return 10 * calls_out + sum(width * width for width in widths) // 100

    def _enters(self, call: ssa.Call) -> bool:
        target = self.planner.plan(call.callee)
        return call.callee in (CALL, CALL_INDIRECT) or (
            isinstance(target, Opcode) and isinstance(target.operation, Linked)
        )

    def _is_simple(self, call: ssa.Call) -> bool:
        """Whether it takes a short, known time."""
        if call.callee in (BLIT, CLEAR):
            return bool(call.attributes["size"] <= memory_rows.SMALL_BYTES)
        return not (self._enters(call) or call.callee.providers or isinstance(self.planner.plan(call.callee), Managed))

    def has_many_inputs(self, name: str) -> bool:
        """So many that allocating registers for them, across branches and calls, takes seconds."""
        return len(self.module.functions[name].signature.parameters) > _MANY_PARAMETERS

    def write(self) -> None:
        for name, function in self.module.functions.items():
            writer = FunctionWriter(self, function, self.symbols[name])
            writer.write()
            self._reserved += writer.frame_bytes
        self.frame_bytes += min(8 * self._reserved, 3 * MOST_FRAME_BYTES)

    def link(self, linked: Any) -> tuple[str, Signature]:
        if linked.route not in self._linked:
            other = self._linked[linked.route] = ModuleWriter(self.unit, linked.route, is_linked=True)
            other.write()
            self.frame_bytes += other.frame_bytes
            self.calls_python |= other.calls_python
        other = self._linked[linked.route]
        return other.symbols[linked.function], other.module.functions[linked.function].signature

    def new_context(self, body: Body, budget: Budget) -> tuple[Context, Val]:
        """A context and its fuel. The fuel is -1 if the stack has no room for the first frame."""
        checked = bool(self.callers) or self.frame_bytes > runtime.STACK_MARGIN // 2
        return runtime.new_context(self.unit, body, budget, self.metered, self.frame_bytes if checked else None)

    def invoke(self, name: str, context: Context, fuel: Val, operands: list[Parts]) -> tuple[Val, list[Parts]]:
        """Call a function from outside the module, unless `fuel` is already negative."""
        body, signature = fuel.body, self.module.functions[name].signature
        cells = [Variable(fuel), *(Variable(body.constant(type, 0)) for type in parts_of(*signature.results))]
        with body.when(fuel > -1, USUALLY):
            left, results = invoke(self.symbols[name], signature, context, fuel, operands)
            for cell, value in zip(cells, [left, *(part for parts in results for part in parts)], strict=True):
                cell.set(value)
        return cells[0].get(), split(signature.results, [cell.get() for cell in cells[1:]])
