"""The text of `explain()`. It waits for any compile that is under way, and so reports what the next use will run."""

from __future__ import annotations

from collections.abc import Iterator

from pinfold.boundary.forms import describe
from pinfold.diagnostics import Diagnostic
from pinfold.embed.entries import HOT_CALLS, VERY_HOT_CALLS
from pinfold.embed.kernels import HOT_ROWS
from pinfold.embed.specialize import Specialization, Specializer
from pinfold.embed.speculation import HOT_SECONDS
from pinfold.embed.tiers import PROGRAM, Tiers
from pinfold.errors import CompileError
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.values.pytypes import of


def _because(refusal: Diagnostic) -> str:
    place = f"at line {refusal.span.line} " if refusal.span and refusal.span.end > refusal.span.start else ""
    return f"because {place}{refusal.message} [{refusal.code}]"


def _route_lines(tiers: Tiers, backend: str) -> Iterator[str]:
    route, options = tiers.route, tiers.options
    if options.ssa == "off" or route.fallback:
        yield f"route: AIR -> {backend} (ssa={options.ssa})"
        if route.fallback:
            yield f"fallback: the SSA route was left, {_because(route.fallback)}"
        return
    with tiers.compiling():
        _ = route.optimized
    stages = ["SSA"] if route.from_ssa else ["AIR", "SSA"]
    if options.optimize:
        stages.append("passes")
    yield f"route: {' -> '.join([*stages, 'LLVM' if backend == 'native' else 'AIR', backend])} (ssa={options.ssa})"
    sizes = {name: sum(each.size() for each in module.functions.values()) for name, module in route.trace}
    for name, count in route.changes.items():
        yield f"pass {name}: {count} change(s)" + (f", verified, {sizes[name]} instructions left" if sizes else "")


def explain_program(tiers: Tiers) -> Iterator[str]:
    yield f"back end: {tiers.in_use[PROGRAM]}"
    if PROGRAM in tiers.refusals:
        yield f"fallback: not native, {_because(tiers.refusals[PROGRAM])}"
    yield from _route_lines(tiers, tiers.in_use[PROGRAM])


def _specialization_lines(specializer: Specializer, specialization: Specialization) -> Iterator[str]:
    tiers = specialization.tiers
    specialization.settle()
    refusal = tiers.native_refusal() if tiers.may_be_native and "native" not in tiers.in_use.values() else None
    refusals = dict(tiers.refusals)
    parameters = list(map(specializer.form_of, specialization.types.values()))
    results = [specializer.form_of(of(each)) for each in specialization.results]
    when_hot = specialization.entries.when_hot(parameters, results) if tiers.may_be_native and not refusal else None
    for_entries = when_hot if isinstance(when_hot, Diagnostic) else None
    is_refused = refusals and refusals.keys() >= tiers.in_use.keys() and "native" not in tiers.in_use.values()
    is_native = tiers.may_be_native and not refusal and not is_refused
    if tiers.managed is None or not is_native:
        yield f"back end: {tiers.managed or 'native'}"
    else:
        count = HOT_CALLS // tiers.haste + (0 if when_hot else VERY_HOT_CALLS)
        hot = f"{HOT_SECONDS:g} seconds of" if tiers.may_be_long() else f"{count:,}"
        calls = "" if for_entries else f"{hot} calls or "
        yield f"back end: {tiers.managed} at first, native after {calls}{HOT_ROWS // tiers.haste:,} rows"
    if refusal:
        yield f"fallback: not native, {_because(refusal)}"
    refusals = {use: each for use, each in refusals.items() if each not in (refusal, for_entries)}
    for use, each in (refusals | ({"calls and records": for_entries} if for_entries else {})).items():
        is_in_use = tiers.in_use.get(use) == "native"
        yield f"fallback: {'bytecode finished some of' if is_in_use else 'not native for'} {use}, {_because(each)}"
    if tiers.in_use:
        yield "in use: " + ", ".join(f"{tier} for {use}" for use, tier in tiers.in_use.items())
    backend = "native" if is_native or tiers.managed is None else tiers.managed
    try:
        if backend != "native":
            tiers.row_function(FUNCTION)  # That shows whether the SSA route can be taken.
        yield from _route_lines(tiers, backend)
    except CompileError as error:
        yield f"fallback: the SSA route was left, {_because(error.diagnostics[0])}"


def explain_formula(specializer: Specializer) -> str:
    name_of, options = specializer.vocabulary.name_of, specializer.options
    lines = [f"inputs: {', '.join(specializer.inputs) or 'none'}", *map(str, specializer.environment.warnings)]
    specializations = list(specializer.specializations.values())
    if not specializations:
        lines.append(f"back end: {' or '.join(options.backends)}, once the data gives the types (ssa={options.ssa})")
    if (whole := vars(specializer).get("whole")) and whole not in specializations and whole.tiers.in_use:
        specializations.append(whole)
    for each in specializations:
        types = ", ".join(f"{name}: {describe(type, specializer.vocabulary)}" for name, type in each.types.items())
        lines.append(f"({types}) -> {', '.join(map(name_of, each.results))}")
        lines += [f"  {line}" for line in _specialization_lines(specializer, each)]
    return "\n".join(lines)
