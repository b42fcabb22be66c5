"""The way from a route to machine code, and the one answer to whether there is one.

`prepare` runs the stages below, and raises `CompileError` with the reason if a module cannot be native. It needs no
LLVM. The other functions then write entries or a kernel around the module, and have the worker compile them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.backends.native.columns import texts
from pinfold.backends.native.columns.driver import write_driver
from pinfold.backends.native.columns.kernel import KernelWriter
from pinfold.backends.native.columns.unboxed import UnboxedWriter, write_packer
from pinfold.backends.native.cpython import arrays, builtins, gates, tapes
from pinfold.backends.native.cpython.callbacks import call_python, can_call
from pinfold.backends.native.cpython.entries import write_entry
from pinfold.backends.native.llvm import client
from pinfold.backends.native.lower import text
from pinfold.backends.native.lower.module import TABLE, ModuleWriter
from pinfold.backends.native.lower.prepared import Linked, Prepared
from pinfold.backends.native.lower.shapes import shape_of
from pinfold.backends.native.passes import callables, inline, meter, unrolling, versioning
from pinfold.backends.native.runtime import os
from pinfold.backends.native.runtime.unit import Site, Unit
from pinfold.boundary.entries import Entry, Gate
from pinfold.boundary.storage import Schema
from pinfold.boundary.unboxed import Parts, UnboxedCall, UnboxedKernel
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError, InternalError
from pinfold.execution import Budget
from pinfold.lowering.planner import CODE, Capabilities, Planner
from pinfold.lowering.routes import Route
from pinfold.packs.control import CALL
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.callables import functions_that_free
from pinfold.packs.memory.types import Slice
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.types import STR
from pinfold.semantics import Descriptor, Managed, Module, Opcode, Semantics, Target, Trust
from pinfold.ssa.loops import find_loops
from pinfold.support.deadline import check_deadline

_MOST_VALUES = 2048
"""Parameters or results of a function. LLVM's time grows with the square of a call's arguments."""
_MOST_OPTIMIZED = 60_000
_MOST_OPTIMIZED_FUNCTION = 12_000
"""Past these weights LLVM's optimiser would take seconds, and its time grows faster than a function does."""
_CALLBACK_COST = 16
"""Handing a call's limits from machine code to Python takes about as long as this many operations of bytecode."""


def _runs(callee: Descriptor, target: Target) -> bool:
    if isinstance(target, Opcode):
        return target.backend == "native" and (isinstance(target.operation, Linked) or target.operation in TABLE)
    return isinstance(target, Managed) and can_call(callee, target)


_HOSTED = Capabilities("native", _runs, lambda type: shape_of(type) is not None)
_STANDALONE = _HOSTED._replace(runs=lambda callee, target: isinstance(target, Opcode) and _runs(callee, target))


def _check_signatures(prepared: Prepared) -> None:
    for function in prepared.route.source.functions.values():
        if max(map(len, function.signature)) > _MOST_VALUES:
            message = f"native code may not pass the limit of {_MOST_VALUES:,} inputs or results"
            raise CompileError.single("limit.native", message)


def _legalize(prepared: Prepared) -> None:
    prepared.module = prepared.route.as_ssa(prepared.planner)
    for function in prepared.module.functions.values():
        if STR in map(payload_of, function.signature.results):
            message = f"the native back end cannot give a value of type {STR}"
            raise CompileError.single(f"{CODE}.call-lowering.unsupported-target", message)


def _link(prepared: Prepared) -> None:
    for operation in map(prepared.operation, prepared.calls()):
        if isinstance(operation, Linked) and operation.route not in prepared.linked:
            prepared.linked[operation.route] = _run_stages(operation.route, prepared.hosted, is_linked=True)


def _inline(prepared: Prepared) -> None:
    if prepared.route.options.optimize and any(call.callee is CALL for call in prepared.calls()):
        inline.inline_calls(prepared.module, prepared.is_simple)


def _unroll(prepared: Prepared) -> None:
    if prepared.versions_loops:
        unrolling.unroll_loops(prepared.module)


def _version(prepared: Prepared) -> None:
    if prepared.versions_loops:
        prepared.resumable = versioning.version_loops(prepared.module, prepared.is_simple)


def _survey(prepared: Prepared) -> None:
    functions, calls = prepared.module.functions, prepared.calls()
    callbacks = [call.callee for call in calls if prepared.operation(call) is None]
    prepared.checking = {name for name, function in functions.items() if any(map(prepared.enters, function.calls()))}
    prepared.has_calls = bool(prepared.checking)
    prepared.freeing = set(functions_that_free(prepared.module))
    prepared.straight = all(map(prepared.is_simple, calls))
    prepared.text_scans = sum(text.count_scans(prepared, function) for function in functions.values())
    operations = [each for each in map(prepared.operation, calls) if isinstance(each, str)]
    prepared.libm_calls = [each.removeprefix("libm.") for each in operations if each.startswith("libm.")]
    prepared.calls_host = any(callee.trust is not Trust.BUILT_IN or callee.providers for callee in callbacks)
    prepared.calls_python = (
        bool(callbacks)
        or any(call.callee.capability == "output" for call in calls)
        or any(other.calls_python for other in prepared.linked.values())
    )
    prepared.may_give_up = any(getattr(call.attributes.get("fault"), "gives_up", False) for call in calls)


def _meter(prepared: Prepared) -> None:
    prepared.checking -= set(meter.meter(prepared.module, prepared.is_simple, prepared.is_linked, prepared.resumable))
    charges = any(call.callee is callables.CHARGE or call.callee.providers for call in prepared.calls())
    callbacks = [call for call in prepared.calls() if prepared.operation(call) is None]
    copies = any(isinstance(value.type, Slice) for call in callbacks for value in call.arguments)
    prepared.metered = charges or copies or prepared.has_calls


def _verify(prepared: Prepared) -> None:
    if problems := ssa.verify(prepared.module, prepared.planner.semantics):
        raise InternalError(f"the code for LLVM does not verify:\n{CompileError(problems)}")


def _choose_optimized(prepared: Prepared) -> None:
    """The lightest functions first, while the optimiser's allowance lasts."""
    work = {name: _optimizer_work(prepared, function) for name, function in prepared.module.functions.items()}
    order = sorted(work, key=work.__getitem__)
    totals = zip(order, accumulate(map(work.__getitem__, order)), strict=True)
    prepared.optimized = {
        name for name, total in totals if total <= _MOST_OPTIMIZED and work[name] <= _MOST_OPTIMIZED_FUNCTION
    }


def _optimizer_work(prepared: Prepared, function: ssa.Function) -> int:
    """A function's weight, with more for calls into the runtime, and for what LLVM is quadratic in."""
    check_deadline()
    calls_out = sum(not prepared.is_simple(call) and not prepared.enters(call) for call in function.calls())
    widths = [*map(len, function.signature), *(len(block.terminator.edges) for block in function.blocks)]
    squares = sum(width * width for width in widths) // 100 + 4 * len(find_loops(function)) ** 2
    return meter.weight(function) + 10 * calls_out + squares


class Stage(NamedTuple):
    name: str
    run: Callable[[Prepared], None]


STAGES = [
    Stage("signatures", _check_signatures),  # First, since it needs none of the work below.
    Stage("legalize", _legalize),
    Stage("link", _link),  # After legalizing, which expands a program's function into the call that enters it.
    Stage("inline", _inline),  # Before metering: a call would keep its loop from running in strips.
    Stage("unroll", _unroll),
    Stage("version", _version),  # After inlining and unrolling, which leave a loop without calls or inner loops.
    Stage("survey", _survey),  # After inlining, which removes calls, and before metering, which adds its own.
    Stage("meter", _meter),
    Stage("verify", _verify),  # After every change, so that it sees exactly what LLVM will.
    Stage("choose", _choose_optimized),
]


def _run_stages(
    route: Route, hosted: bool, is_linked: bool, speculates: bool = False, source: Route | None = None
) -> Prepared:
    """`source` is the route that this one was unboxed from."""
    semantics = Semantics([callables.PACK], route.semantics, route.semantics.capabilities)
    planner = Planner(semantics, _HOSTED if hosted else _STANDALONE)
    prepared = Prepared(route, planner, hosted, is_linked, speculates, (source or route).options.optimize)
    for stage in STAGES:
        check_deadline()
        stage.run(prepared)
    return prepared


def prepare(route: Route, hosted: bool = True) -> Prepared:
    """The module as LLVM is to get it, for this process or for a file. Raises `CompileError` if it cannot be native."""
    if hosted:
        os.require_support()
    client.worker_command()
    return _run_stages(route, hosted, is_linked=False)


def _prepare_unboxed(route: Route, module: Module[ssa.Function], speculates: bool) -> Prepared:
    """What unboxing has made of a route's module. It has had all the passes that it needs."""
    options = replace(route.options, optimize=False, ssa="require")
    unboxed = Route(module, Semantics([memory.PACK], route.semantics), options)
    return _run_stages(unboxed, hosted=True, is_linked=False, speculates=speculates, source=route)


def require_worker() -> None:
    """Raise `CompileError` unless this process can have machine code."""
    os.require_support()
    client.worker_command()


def compile_unboxed(route: Route, budget: Budget, unboxed: UnboxedCall) -> Callable[..., Any]:
    """The entry of a function on Python's values. `cpython.tapes` says what it gives."""
    prepared = _prepare_unboxed(route, unboxed.module, speculates=not unboxed.is_exact)
    writer = write(prepared)
    tapes.write_entry(writer, "entry", unboxed, budget)
    arrays.recognise_arrays()
    return builtins.builtin(writer.unit, writer.unit.load(level_of(prepared)), "entry", "formula")  # type: ignore[no-any-return]


def compile_gate(entry: Entry, gate: Gate) -> Callable[..., Any]:
    unit = Unit(hosted=True)
    gates.write_gate(unit, "gate", entry, gate)
    return builtins.builtin(unit, unit.load(level=1), "gate", entry.name)  # type: ignore[no-any-return]


def require_exact(prepared: Prepared) -> None:
    """Raise `CompileError` for a module whose machine code would trap on a rare value that bytecode can handle."""
    if prepared.route.has_effects and prepared.may_give_up:
        message = "it has effects, which would happen twice where machine code gave up on a rare value"
        raise CompileError.single("native.effects", message)


def loss_in_python(prepared: Prepared, for_rows: bool) -> Diagnostic | None:
    """Why a formula would spend longer in calling Python than it takes as bytecode, if it would.

    A direct call is dear only the first time, so rows gain by it, and single calls do not.
    """
    first = [each for function in prepared.module.functions.values() for each in function.blocks[0].instructions]
    metered = [each for each in first if isinstance(each, ssa.Call) and each.callee.providers]
    targets = [(call, prepared.planner.plan(call.callee)) for call in metered]
    certain = [call for call, target in targets if isinstance(target, Managed) and not (for_rows and target.direct)]
    if not prepared.linked and _CALLBACK_COST * len(certain) > len(prepared.calls()):
        name = certain[0].callee.spelling or certain[0].callee.id
        message = f"`{name}` runs in Python, and calling it would cost more than the rest would save"
        return Diagnostic("native.unprofitable", message)
    return None


def write(prepared: Prepared) -> ModuleWriter:
    """A new unit with the module's functions in it."""
    return ModuleWriter(Unit(prepared.hosted), prepared, call_python)


def level_of(prepared: Prepared, without_loops: int = 3) -> int:
    """LLVM's optimisation level for a module, given what suits code that is not metered."""
    if not prepared.optimized:
        return 0
    return 3 if prepared.metered else without_loops


def compile_entries(prepared: Prepared, budget: Budget, entries: Sequence[Entry]) -> list[Callable[..., Any]]:
    writer = write(prepared)
    symbols = {f"entry{index}": entry for index, entry in enumerate(entries)}
    for symbol, entry in symbols.items():
        check_deadline()
        write_entry(writer, symbol, entry, budget)
    arrays.recognise_arrays()
    is_broad = any(prepared.is_broad(entry.function) for entry in entries)
    code = writer.unit.load(level_of(prepared, 0 if is_broad else 1))
    return [
        builtins.builtin(writer.unit, code, symbol, entry.name, entry.doc, entry.owner)
        for symbol, entry in symbols.items()
    ]


class Kernel(NamedTuple):
    """A compiled kernel. `columns.driver` says how `run` is called."""

    run: Callable[..., Any]
    is_quick: bool
    """Its rows take a short, known time and have no effects, so a run that stops may as well start again."""
    unboxed: UnboxedKernel | None = None
    pack: Callable[..., Any] | None = None
    """Gives the tape of an unboxed kernel's shared values."""
    sites: Sequence[Site] = ()
    flatten: Callable[..., int] | None = None
    bytecode: Any = None
    """The function of a row that computes its parts."""

    @property
    def parts(self) -> Parts | None:
        return self.unboxed.parts if self.unboxed else None


def _require_arrays() -> None:
    if not arrays.recognise_arrays():
        raise CompileError.single("native.platform", "this NumPy lays out its arrays in a way that is not known")


def compile_unboxed_kernel(route: Route, budget: Budget, unboxed: UnboxedKernel, schema: Schema) -> Kernel:
    _require_arrays()
    prepared = _prepare_unboxed(route, unboxed.module, speculates=True)
    prepared.metered = True
    writer = write(prepared)
    write_driver(UnboxedWriter(writer, budget, schema), "kernel")
    write_packer(writer, "pack", unboxed.shapes, budget)
    unit, code = writer.unit, writer.unit.load(level_of(prepared))
    run, pack = (builtins.builtin(unit, code, name, name) for name in ("kernel", "pack"))
    flatten = texts.flattener() if texts.flatten_views in unit.routines else None
    return Kernel(run, False, unboxed._replace(module=Module()), pack, unit.sites, flatten)


def compile_kernel(prepared: Prepared, budget: Budget, function: str, schema: Schema) -> Kernel:
    _require_arrays()
    writer = write(prepared)
    kernel = KernelWriter(writer, budget, function, schema)
    write_driver(kernel, "kernel")
    code = writer.unit.load(level_of(prepared, 2))
    return Kernel(builtins.builtin(writer.unit, code, "kernel", "kernel"), kernel.wide)


def listing(route: Route, as_assembly: bool) -> str:
    """The module's functions as LLVM IR or as assembly for this machine, under a key to their symbols."""
    writer = write(prepare(route))
    code = writer.unit.text().replace("define internal fastcc", "define fastcc")  # LLVM drops what nothing calls.
    prefix = "# " if as_assembly else "; @"
    key = "".join(f"{prefix}{symbol} is ${name}\n" for name, symbol in writer.symbols.items())
    return key + (client.assembly(code, level_of(writer.prepared)) if as_assembly else code)
