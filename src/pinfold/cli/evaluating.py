"""`pinfold eval`."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from pinfold.cli.flags import UsageError, options_of, values_of
from pinfold.embed.formulas import Formula
from pinfold.errors import CompileError, InputError, Trap


def eval_command(arguments: Namespace) -> None:
    options, values = options_of(arguments), values_of(arguments)
    formula = Formula(arguments.formula, **options)
    if arguments.file is None and arguments.output is None:
        absent = [name for name in formula.inputs if name not in values]
        if absent and arguments.missing != "none":
            _refuse_unknown(formula, list(values), options)
        print(formula.row(values, arguments.on_error))
        return
    try:
        from pinfold.cli import files
    except ImportError:
        raise InputError.of(ImportError, "reading and writing files needs the extra pinfold[files]") from None
    if arguments.threads is not None and arguments.threads < 1:
        raise UsageError("--threads must be at least 1")
    if arguments.file is None:
        files.write(iter([formula.columns(files.single_row(), values, arguments.on_error)]), arguments.output)
        return
    wanted = [name for name in formula._engine.names if name not in values]
    with files.reading(arguments, wanted, lambda name: _is_used_as_number(formula, name)) as source:
        if arguments.missing != "none":
            _refuse_unknown(formula, [*source.names, *values], options)
        results = _results(formula, source.batches(), values, arguments)
        if arguments.output:
            files.write(results, arguments.output)
        else:
            for result in results:
                sys.stdout.write(_lines(files.python_values(result)))


def _refuse_unknown(formula: Formula, known: list[str], options: dict[str, Any]) -> None:
    """Compiling with the known names declared reports each other one, with its place and the nearest match."""
    if not set(formula.inputs) <= set(known):
        Formula(formula.source, dict.fromkeys(known, object), **options)


def _is_used_as_number(formula: Formula, name: str) -> bool:
    """Whether the formula does with this name what a number allows, and not just what any value does."""

    def compiles(cls: type) -> bool:
        try:
            Formula(formula.source, dict.fromkeys(formula._engine.names, object) | {name: cls})
        except CompileError:
            return False
        return True

    return (compiles(int) or compiles(float)) and not compiles(set)


def _results(formula: Formula, batches: Iterator[Any], values: dict[str, Any], arguments: Namespace) -> Iterator[Any]:
    done = 0
    for batch in batches:
        try:
            yield formula.columns(batch, values, arguments.on_error, arguments.threads)
        except Trap as trap:
            trap.row = None if trap.row is None else trap.row + done
            raise
        done += len(batch)


def _lines(values: list[Any]) -> str:
    """One line a row. A null is an empty line, and text that would break its line is quoted."""
    if not set(map(type, values)) <= {bool, int, float}:
        values = [
            ""
            if value is None
            else json.dumps(value, ensure_ascii=False)
            if isinstance(value, str) and not value.isprintable()
            else value
            for value in values
        ]
    return "\n".join([*map(str, values), ""])
