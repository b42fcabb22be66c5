"""`pinfold run`, `pinfold check` and `pinfold build`."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from pinfold.cli.flags import UsageError, options_of, replacing, value_of
from pinfold.diagnostics import Diagnostic
from pinfold.embed.programs import language_of, load
from pinfold.embed.translation import Translated, translate
from pinfold.errors import CompileError, InputError
from pinfold.frontends.boundary import Crossing
from pinfold.options import Options
from pinfold.options.reading import read_text
from pinfold.packs.floats import F32
from pinfold.packs.memory.types import Reference
from pinfold.packs.optionals import payload_of
from pinfold.packs.system import float_text
from pinfold.semantics import Type


def translated(path: str, arguments: Namespace) -> Translated:
    """With its externs left unbound, since the command has no functions to give."""
    language = language_of(path)
    return translate(read_text(path), language, path, Options.of(options_of(arguments)), lenient=True)


def _argument(text: str, type: Type, described: Crossing) -> Any:
    if not isinstance(type, Reference):
        word = text.strip()
        return int(word) if word.lstrip("-").isdecimal() and len(word) < 100 else value_of(text)
    if described.dtype in (None, "u1", "w1"):
        return bytearray(os.fsencode(text))
    import numpy

    try:
        items = json.loads(text)
        array = numpy.array(items, described.dtype.replace("w", "i"))
        if array.dtype.kind != "f" and array.tolist() != items:
            raise ValueError
    except (ValueError, TypeError, OverflowError, AttributeError):
        raise UsageError(f"`{described.name}` must be a list that fits {described.text}, such as [1,2,3]") from None
    return array


def _shown(value: Any, type: Type) -> str:
    """As the program's own `print` would."""
    if value is None or isinstance(value, bool):
        return {None: "nil", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return float_text(value, single=payload_of(type) is F32)
    return (
        value.decode(errors="replace")
        if isinstance(value, bytes)
        else str(value.tolist() if hasattr(value, "tolist") else value)
    )


def run_command(arguments: Namespace) -> None:
    program = load(arguments.file, **options_of(arguments))
    function, exported = program[arguments.entry], program._exports[arguments.entry]
    parameters, results = exported.types
    if len(arguments.arguments) != len(parameters):
        usage = " ".join(f"<{each.name}: {each.text}>" for each in exported.export.parameters)
        raise UsageError(f"`{arguments.entry}` takes {len(parameters)} argument(s){': ' * bool(usage)}{usage}")
    try:
        result = function(*map(_argument, arguments.arguments, parameters, exported.export.parameters))
    except InputError as error:
        raise UsageError(str(error)) from None
    if results or result is not None:
        print(_shown(result, results[0]) if results else result)


def check_command(arguments: Namespace) -> int:
    found: list[tuple[str, Diagnostic]] = []
    for path in arguments.files:
        try:
            translated(path, arguments)
        except CompileError as error:
            found += [(path, each) for each in error.diagnostics]
        except InputError as error:
            found.append((path, Diagnostic("file.unreadable", str(error))))
    if arguments.json:
        keys = ("code", "severity", "message", "line", "column")
        print(
            json.dumps([{"file": path} | {key: getattr(each, key) for key in keys} for path, each in found], indent=1)
        )
    elif not found:
        print("verify: ok")
    for path, each in () if arguments.json else found:
        print(each if each.span else f"{path}: {each}", file=sys.stderr)
    return int(bool(found))


def build_command(arguments: Namespace) -> None:
    from pinfold.embed.building import Build

    if Path(arguments.output).resolve() == Path(arguments.file).resolve():
        raise UsageError("the output would replace the program's own source")
    if arguments.emit == "obj" and Path(arguments.output).suffix == ".h":
        raise UsageError("the header would replace the object file; give the output another suffix, such as .o")
    if Options.of(options_of(arguments)).backends[0] != "native":
        raise UsageError("a build is native code, which the options or the dialect rule out")
    build = Build(translated(arguments.file, arguments), arguments.target)
    if arguments.emit == "exe" or (
        arguments.emit == "asm" and any(each.name == arguments.entry for each in build.exports)
    ):
        build.add_main(arguments.entry)
    if arguments.emit != "exe":
        build.add_exports()
    with replacing(arguments.output) as draft:
        if arguments.emit == "exe":
            build.link(draft)
        elif arguments.emit == "asm":
            draft.write_text(build.assembly())
        else:
            draft.write_bytes(build.object_code())
            with replacing(str(Path(arguments.output).with_suffix(".h"))) as header:
                header.write_text(build.header())
