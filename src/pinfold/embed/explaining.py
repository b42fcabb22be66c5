"""The text of `explain()`."""

from __future__ import annotations

from collections.abc import Iterator

from pinfold.diagnostics import Diagnostic
from pinfold.embed.engine import Engine
from pinfold.embed.variants import HOT_CALLS, HOT_ROWS, Variant
from pinfold.lowering.routes import Route


def route_lines(route: Route, backend: str) -> Iterator[str]:
    options = route.options
    if options.ssa == "off" or route.fallback:
        yield f"route: AIR -> {backend} (ssa={options.ssa})"
        if route.fallback:
            yield f"fallback: the SSA route was left, because {_because(route.fallback)}"
        return
    _ = route.optimized
    stages = ["AIR"] * (not route.from_ssa) + ["SSA"] + ["passes"] * options.optimize
    yield f"route: {' -> '.join([*stages, 'LLVM' if backend == 'native' else 'AIR', backend])} (ssa={options.ssa})"
    sizes = {name: sum(each.size() for each in module.functions.values()) for name, module in route.trace}
    for name, count in route.changes.items():
        yield f"pass {name}: {count} change(s)" + (f", verified, {sizes[name]} instructions left" if sizes else "")


def _because(refusal: Diagnostic) -> str:
    return f"{refusal.message} [{refusal.code}]"


def fallback_line(refusal: Diagnostic) -> str:
    return f"fallback: not native, because {_because(refusal)}"


def _variant_lines(variant: Variant) -> Iterator[str]:
    refusal = variant.native_refusal if "native" in variant.backends else None
    best = variant.backends[1 if refusal else 0]
    if best != "native":
        _ = variant.row_function
    if best == "native" and "python" in variant.backends:
        yield (
            f"back end: python at first, native after {HOT_CALLS // variant.haste:,} calls or "
            f"{HOT_ROWS // variant.haste:,} rows"
        )
    else:
        yield f"back end: {best}"
    if refusal:
        yield fallback_line(refusal)
    if variant.tiers:
        yield "in use: " + ", ".join(f"{tier} for {kind}" for kind, tier in variant.tiers.items())
    yield from route_lines(variant.route, best)


def explain(engine: Engine) -> str:
    name_of = engine.vocabulary.name_of
    lines = [f"inputs: {', '.join(engine.inputs) or 'none'}"]
    lines += [str(warning) for warning in engine.words.warnings]
    if not engine.variants:
        lines.append(
            f"back end: {' or '.join(engine.options.backends)}, once the data gives the types "
            f"(ssa={engine.options.ssa})"
        )
    for key, variant in list(engine.variants.items()):
        types = ", ".join(f"{name}: {name_of(type)}" for name, type in zip(engine.names, key, strict=True) if type)
        lines.append(f"({types}) -> {', '.join(map(name_of, variant.results))}")
        lines += [f"  {line}" for line in _variant_lines(variant)]
    return "\n".join(lines)
