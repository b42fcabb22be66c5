"""From a program's text to a verified route."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple, cast, get_args

from pinfold import air, ssa
from pinfold.boundary.exports import Translation
from pinfold.diagnostics import Diagnostic, Source
from pinfold.embed.externs import Binder
from pinfold.embed.functions import admitted_packs, pack_warnings
from pinfold.errors import CompileError, InputError, InternalError
from pinfold.execution import Budget
from pinfold.lowering.routes import Route
from pinfold.options import Dialect, Options
from pinfold.options.choices import require_choice
from pinfold.options.reading import clean_text, read_text
from pinfold.packs import system
from pinfold.packs.builtins import BUILTINS
from pinfold.packs.generals import library
from pinfold.packs.memory import callables as memory
from pinfold.packs.vocabulary import SCALAR_PACKS
from pinfold.semantics import Module, Semantics
from pinfold.support.deadline import check_deadline, compiling
from pinfold.support.locks import importing

Language = Literal["rad", "py", "ril", "air"]
LANGUAGES = get_args(Language)
_MOST_STATIC = 1 << 30
"""An object file reaches its data by 32-bit offsets."""


class Translated(NamedTuple):
    """A verified program."""

    translation: Translation
    route: Route
    budget: Budget
    warnings: list[Diagnostic]


@cache
def _standard() -> Semantics:
    return Semantics([*SCALAR_PACKS, memory.PACK, system.PACK])


def language_of(path: str | os.PathLike[str]) -> Language:
    suffix = os.path.splitext(path)[1][1:].lower()
    if suffix not in LANGUAGES:
        message = f"cannot tell the language of {os.fspath(path)}: its name must end in .py, .rad, .ril or .air"
        raise InputError.of(ValueError, message)
    return cast(Language, suffix)


def translate_file(path: str | os.PathLike[str], options: Options) -> Translated:
    """A file's program with its externs left unbound, which suits checking, showing or building it."""
    language = language_of(path)
    if language == "py":
        message = "a program in Python is compiled for the arguments of each call, so it cannot be shown or built"
        raise InputError.of(ValueError, message)
    return translate(read_text(path), language, os.fspath(path), options, lenient=True)


def _front_end(source: Source, language: str, semantics: Semantics, options: Options, binder: Binder) -> Translation:
    if language == "rad":
        with importing():
            from pinfold.frontends.rad import compile_rad
        return compile_rad(source, options, binder)
    with importing():
        from pinfold.frontends.text import parse_air, parse_il
    return (parse_il if language == "ril" else parse_air)(source, semantics, binder)


def translate(text: str, language: str, name: str, options: Options, lenient: bool = False) -> Translated:
    require_choice("language", language, LANGUAGES)
    source, binder = Source(clean_text(text, "a program"), name), Binder(options, lenient)
    capabilities = ["output", "unsafe"] if options.allow_unsafe else ["output"]
    semantics = Semantics(admitted_packs(options), _standard(), capabilities)
    with compiling(options.limits.compile_seconds):
        module, exports, _ = translation = _front_end(source, language, semantics, options, binder)
        route = Route(module, semantics, options)
        if options.dialect.words and language != "rad" and (refusals := list(_refusals(module, options.dialect))):
            raise CompileError(refusals)
        if options.dialect.words and (slips := options.dialect.misspellings(_names(translation, options))):
            raise CompileError(slips)
    if any(export.signature != module.functions[export.function].signature for export in exports):
        raise InternalError("the front end describes a function with types that it does not have")
    static_bytes, limit = (
        sum(data.size for data in module.data.values()),
        min(options.limits.amount("memory"), _MOST_STATIC),
    )
    if static_bytes > limit:
        message = f"{static_bytes:,} bytes of data and statics pass the memory limit of {limit:,}"
        raise CompileError.single("limit.memory", message)
    return Translated(
        translation, route, Budget(options.limits, static_bytes), binder.warnings + pack_warnings(options)
    )


def _names(translation: Translation, options: Options) -> Iterator[str]:
    """All that `forbid` could mean. A dialect may serve formulas too, so their names count."""
    yield from filter(None, (row.name for row in (*BUILTINS.values(), *library().rows.values())))
    yield from ("alloc", "print", *options.functions, *translation.module.functions)
    standard = _standard()
    yield from (each.spelling or each.id.partition(".")[0] for each in map(standard.get, standard.ids()) if each)


def _refusals(module: Module[Any], dialect: Dialect) -> Iterator[Diagnostic]:
    """What a dialect refuses in an IR, where descriptors say which feature each call belongs to."""
    for function in module.functions.values():
        found: list[Diagnostic | None] = []
        for call in function.calls():
            check_deadline()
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
