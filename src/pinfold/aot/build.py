"""`pinfold.build`: a program's file, compiled ahead of time."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack, get_args

from pinfold.aot import header, link
from pinfold.aot.entries import Standalone
from pinfold.aot.targets import target_named
from pinfold.backends.native import pipeline
from pinfold.boundary.exports import Export
from pinfold.boundary.forms import Buffer
from pinfold.embed.translate import translate_file
from pinfold.errors import CompileError, InputError
from pinfold.options import Options, ProgramOptions
from pinfold.options.choices import require_choice
from pinfold.support.deadline import compiling

Emit = Literal["exe", "obj", "asm"]


class Build(NamedTuple):
    """The content of an executable, an object file or an assembly listing. An object file comes with its C header."""

    content: bytes
    header: str | None


def build(
    path: str | os.PathLike[str],
    target: str = "host",
    emit: Emit = "exe",
    entry: str = "main",
    **options: Unpack[ProgramOptions],
) -> Build:
    """Compile a program for a target. An executable runs the function `entry`."""
    require_choice("emit", emit, get_args(Emit))
    chosen = Options.of(options)
    if "native" not in chosen.backends:
        raise InputError.of(ValueError, "a build is native code, which the options or the dialect rule out")
    with compiling(chosen.limits.compile_seconds):
        (module, exports, records), route, budget, _ = translate_file(path, chosen)
        machine = target_named(target)
        if module.externs:
            message = (
                f"an extern is bound only from Python, so `{next(iter(module.externs))}` cannot be built ahead of time"
            )
            raise CompileError.single("build.extern", message)
        exports = [export for export in exports if export.can_cross and len(export.results) < 2]
        code = Standalone(pipeline.write(pipeline.prepare(route, hosted=False)), budget)
        if emit == "exe" or (emit == "asm" and any(export.name == entry for export in exports)):
            code.main(_entry_among(exports, entry))
        if emit != "exe":
            symbols = [header.symbol_for(export.name) for export in exports]
            if len(set(symbols)) < len(symbols):
                raise CompileError.single("build.symbol", "two functions have the same name in C; rename one")
            for export, symbol in zip(exports, symbols, strict=True):
                code.export(export, symbol)
        level = pipeline.level_of(code.module.prepared)
        if emit == "asm":
            return Build(link.assembly(code.unit, level, machine).encode(), None)
        image = link.object_code(code.unit, level, machine)
    if emit == "obj":
        return Build(image, header.header(exports, records))
    return Build(link.executable(image, machine), None)


def _entry_among(exports: Sequence[Export], name: str) -> Export:
    """The function that an executable runs, whose arguments must be ones that a command line can give."""
    export = next((each for each in exports if each.name == name), None)
    if export is None:
        message = f"an executable needs a function `{name}`; name another with --entry, or use --emit obj"
        raise CompileError.single("build.entry", message)
    for index, form in enumerate(export.forms):
        if isinstance(form, Buffer):
            fits = form.is_slice and form.type.layout.size == 1
        else:
            fits = not form.optional or index >= len(export.parameters)
        if not fits:
            message = f"`{name}` may take and give only scalars and slices of bytes, not {form.type}"
            raise CompileError.single("build.entry", message)
    return export
