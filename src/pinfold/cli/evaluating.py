"""`pinfold eval`."""

from __future__ import annotations

import ast
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from pinfold.cli.flags import UsageError, options_of, values_of
from pinfold.embed.formulas import Formula
from pinfold.errors import CompileError, InputError, Trap
from pinfold.support.locks import cached_property

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def eval_command(arguments: Namespace) -> None:
    options, values = options_of(arguments), values_of(arguments)
    if arguments.threads is not None and arguments.threads < 1:
        raise UsageError("--threads must be at least 1")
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
    if arguments.file is None:
        files.write(iter([formula.columns(files.single_row(), values, arguments.on_error)]), arguments.output)
        return
    # A name that is also a constant, such as `e`, is taken only by a column of exactly that name.
    wanted = {name: name in formula.inputs for name in formula._engine.names if name not in values}
    with files.reading(arguments, wanted, _Usage(formula)) as source:
        if arguments.missing != "none":
            _refuse_unknown(formula, [*source.found, *source.header, *values], options)
        results = _results(formula, source.batches(), values, arguments)
        if arguments.output:
            files.write(results, arguments.output)
        else:
            for result in results:
                sys.stdout.write(_lines(result.tolist()))


def _refuse_unknown(formula: Formula, known: list[str], options: dict[str, Any]) -> None:
    """Compiling with the known names declared reports each other one, with its place and the nearest match."""
    if not set(formula.inputs) <= set(known):
        Formula(formula.source, dict.fromkeys(known, object), **options)


class _Usage:
    """Learns what a formula does with a name from the types for it that are refused, and the literals that it meets."""

    def __init__(self, formula: Formula) -> None:
        self.source = formula.source
        self.names = formula._engine.names
        (parsed,) = formula._engine.rules.values()
        reads = {node: name for name, node in parsed.reads()}
        # `==` and `in` are never refused, but are never true between a number and its text.
        self.compared: dict[str, set[type]] = {name: set() for name in self.names}
        for node in ast.walk(parsed.tree):
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                items = [item for side in sides for item in getattr(side, "elts", [side])]
                classes = {type(item.value) for item in items if isinstance(item, ast.Constant)} - {type(None)}
                for name in self.compared.keys() & map(reads.get, sides):
                    self.compared[name] |= classes

    def compiles(self, types: dict[str, type]) -> bool:
        try:
            Formula(self.source, dict.fromkeys(self.names, object) | types)
        except CompileError:
            return False
        return True

    @cached_property
    def is_numeric(self) -> bool:
        return self.compiles(dict.fromkeys(self.names, float))

    def takes_quantity(self, name: str) -> bool:
        return self.is_numeric or any(self.compiles({name: cls}) for cls in (int, float, date, datetime))

    def needs_text(self, name: str) -> bool:
        if self.takes_quantity(name):
            return self.compared[name] == {str} and not self.computes_with(name)
        return self.compiles({name: str})

    def computes_with(self, name: str) -> bool:
        """It does what a number or a date allows, and not just what any value does."""
        if not self.takes_quantity(name):
            return False
        if self.compared[name] in ({int}, {float}, {int, float}):
            return True
        return not all(self.compiles({name: cls}) for cls in (dict, tuple))  # No operator of numbers takes both.


def _results(formula: Formula, batches: Iterator[Any], values: dict[str, Any], arguments: Namespace) -> Iterator[Any]:
    """Arrow arrays for a file. Else NumPy arrays, which can hold results of mixed types."""
    from pinfold.embed.columns.evaluation import evaluate

    done, engine = 0, formula._engine
    for batch in batches:
        try:
            yield evaluate(engine, batch, values, arguments.on_error, arguments.threads, as_numpy=not arguments.output)
        except Trap as trap:
            trap.row = None if trap.row is None else trap.row + done
            raise
        done += len(batch)


def _line(value: Any) -> str:
    """A null is an empty line. Text that would break its line, or steer a terminal, is quoted."""
    if isinstance(value, str) and _CONTROL.search(value):
        return json.dumps(value)
    return "" if value is None else str(value)


def _lines(values: list[Any]) -> str:
    is_plain = set(map(type, values)) <= {bool, int, float}
    return "\n".join([*map(str if is_plain else _line, values), ""])
