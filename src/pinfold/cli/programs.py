"""`pinfold run`, `pinfold check` and `pinfold build`."""

from __future__ import annotations

import ast
import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from pinfold import CompileError, Diagnostic, InputError, Program, build, check, load, run, signature
from pinfold.cli.flags import UsageError, options_of, replacing, value_of


def _argument(text: str, name: str, form: Any) -> Any:
    if not form.is_buffer:
        word = text.strip()
        return int(word) if word.lstrip("-").isdecimal() and len(word) < 100 else value_of(text)
    if form.dtype in (None, "u1", "w1"):
        return bytearray(os.fsencode(text))
    import numpy

    try:
        items = json.loads(text)
        if not isinstance(form.dtype, str):
            raise TypeError
        array = numpy.array(items, form.numpy_dtype)
        if array.dtype.kind != "f" and array.tolist() != items:
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise UsageError(f"`{name}` must be a list that fits {form.text}, such as [1,2,3]") from None
    return array


def _python_argument(text: str) -> Any:
    """A literal of Python's, or else the text itself."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _run_python(program: Program, entry: str | None, given: list[str]) -> None:
    try:
        if entry is None:
            result = run(program, *map(_python_argument, given))
        else:
            result = program[entry](*map(_python_argument, given))
    except InputError as error:
        raise UsageError(str(error)) from None
    if result is not None:
        print(result)


def run_command(arguments: Namespace) -> None:
    program = load(arguments.file, **options_of(arguments))
    if Path(arguments.file).suffix.lower() == ".py":
        _run_python(program, arguments.entry, arguments.arguments)
        return
    arguments.entry = arguments.entry or "main"
    described = signature(program, arguments.entry)
    if len(arguments.arguments) != len(described.parameters):
        usage = f": {described.usage}" if described.parameters else ""
        raise UsageError(f"`{arguments.entry}` takes {len(described.parameters)} argument(s){usage}")
    given = [_argument(text, *each) for text, each in zip(arguments.arguments, described.parameters, strict=True)]
    try:
        result = program[arguments.entry](*given)
    except InputError as error:
        raise UsageError(str(error)) from None
    if described.results or result is not None:
        print(described.show(result))


def check_command(arguments: Namespace) -> int:
    found: list[tuple[str, Diagnostic]] = []
    for path in arguments.files:
        try:
            found += [(path, each) for each in check(path, **options_of(arguments))]
        except CompileError as error:  # The dialect is refused.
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
    if Path(arguments.output).resolve() == Path(arguments.file).resolve():
        raise UsageError("the output would replace the program's own source")
    if arguments.emit == "obj" and Path(arguments.output).suffix == ".h":
        raise UsageError("the header would replace the object file; give the output another suffix, such as .o")
    options = options_of(arguments)
    allowed = options["dialect"].backends if "dialect" in options else ["native"]
    if arguments.backend not in (None, "auto", "native") or arguments.ssa == "off" or "native" not in allowed:
        raise UsageError("a build is native code, which the options or the dialect rule out")
    built = build(arguments.file, arguments.target, arguments.emit, arguments.entry, **options)
    with replacing(arguments.output) as draft:
        draft.touch(0o777 if arguments.emit == "exe" else 0o666)
        draft.write_bytes(built.content)
        if built.header is not None:
            with replacing(str(Path(arguments.output).with_suffix(".h"))) as header:
                header.write_text(built.header)
