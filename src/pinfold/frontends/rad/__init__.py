"""The program language: scanner, parser, resolver, lifetimes, and lowering to AIR."""

from __future__ import annotations

from pinfold.boundary.exports import Bind, Translation
from pinfold.diagnostics import Source
from pinfold.errors import CompileError
from pinfold.frontends.rad.lifetimes import infer_lifetimes
from pinfold.frontends.rad.lowering import lower
from pinfold.frontends.rad.parser import parse
from pinfold.frontends.rad.resolver import resolve
from pinfold.options import Options
from pinfold.support.pacing import without_collector

_CHARACTERS_PER_INSTRUCTION = 20


def compile_rad(source: Source, options: Options, bind: Bind) -> Translation:
    """Translate a program's text to AIR, or raise `CompileError`."""

    def translate() -> Translation:
        items, problems = parse(source)
        program = resolve(items, options, problems)
        return lower(program, infer_lifetimes(program), options, bind)

    try:
        return without_collector(len(source.text) // _CHARACTERS_PER_INSTRUCTION, translate)
    except RecursionError:
        # The nesting limits keep well inside Python's usual limit, but the host may be deep in its own stack.
        raise CompileError.single("limit.nesting", "the program's nesting passes Python's recursion limit") from None
