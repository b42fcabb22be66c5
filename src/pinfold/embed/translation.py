"""From a program's text to a verified route."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from pinfold import air, ssa
from pinfold.diagnostics import Diagnostic, Source
from pinfold.embed.externs import Binder
from pinfold.embed.settings import admitted_packs, pack_warnings
from pinfold.errors import CompileError
from pinfold.execution import Budget
from pinfold.frontends.boundary import Translation
from pinfold.lowering.routes import Route
from pinfold.options import Dialect, Options
from pinfold.options.choices import require_choice
from pinfold.options.reading import clean_text
from pinfold.packs import system
from pinfold.packs.memory import callables as memory
from pinfold.packs.vocabulary import SCALAR_PACKS
from pinfold.semantics import Module, Semantics
from pinfold.support.deadline import compiling

LANGUAGES = ("rad", "ril", "air")


class Translated(NamedTuple):
    translation: Translation
    route: Route
    budget: Budget
    warnings: list[Diagnostic]


@cache
def _standard() -> Semantics:
    return Semantics([*SCALAR_PACKS, memory.PACK, system.PACK])


def translate(text: str, language: str, name: str, options: Options, lenient: bool = False) -> Translated:
    with compiling(options.limits.compile_seconds):
        return _translate(text, language, name, options, lenient)


def _translate(text: str, language: str, name: str, options: Options, lenient: bool) -> Translated:
    require_choice("language", language, LANGUAGES)
    source, binder = Source(clean_text(text, "a program"), name), Binder(options, lenient)
    semantics = Semantics(admitted_packs(options), _standard(), ["output", *["unsafe"] * options.allow_unsafe])
    if language == "rad":
        from pinfold.frontends.rad import compile_rad

        translation = compile_rad(source, options, binder)
    else:
        from pinfold.frontends.text import parse_air, parse_il

        translation = (parse_il if language == "ril" else parse_air)(source, semantics, binder)
    route = Route(translation.module, semantics, options)
    if (
        options.dialect.words
        and language != "rad"
        and (refusals := list(_refusals(translation.module, options.dialect)))
    ):
        raise CompileError(refusals)
    static_bytes = sum(data.size for data in translation.module.data.values())
    if static_bytes > min(options.limits.amount("memory"), _MOST_STATIC):
        limit = min(options.limits.amount("memory"), _MOST_STATIC)
        raise CompileError.single(
            "limit.memory", f"{static_bytes:,} bytes of data and statics pass the memory limit of {limit:,}"
        )
    return Translated(
        translation, route, Budget(options.limits, static_bytes), binder.warnings + pack_warnings(options)
    )


_MOST_STATIC = 1 << 30
"""Code reaches its data by 32-bit offsets."""


def _refusals(module: Module[Any], dialect: Dialect) -> Iterator[Diagnostic]:
    """A dialect applied to an IR, where descriptors say which feature each call belongs to."""
    for function in module.functions.values():
        found: list[Diagnostic | None] = []
        for call in function.calls():
            callee = call.callee
            name = callee.spelling or call.attributes.get("function") or callee.id.partition(".")[0]
            found.append(dialect.refuse(callee.feature, call.span, name))
        if isinstance(function, ssa.Function):
            flow: list[tuple[Any, Any, Any]] = [
                (each, each.successors(), each.terminator) for each in function.reachable()
            ]
        else:
            flow = [(each, each.successors, each.ending) for each in air.blocks_of(function.code)]
        seen = set()
        for block, successors, ending in flow:
            seen.add(block)
            if len(successors) > 1:
                found.append(dialect.refuse("conditionals", ending.span))
            if seen.intersection(successors):
                found.append(dialect.refuse("loops", ending.span))
        yield from filter(None, found)
