"""`pinfold eval`."""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from pinfold import CompileError, Formula, InputError, Trap
from pinfold.cli.flags import UsageError, options_of, values_of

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
    wanted = {
        name: name in formula.inputs for name in (*formula.inputs, *formula.optional_inputs) if name not in values
    }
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
    """Report each name that is not known, with its place and the nearest match, by compiling with those that are."""
    if not set(formula.inputs) <= set(known):
        Formula(formula.source, dict.fromkeys(known, object), **options)


class _Usage:
    """What a formula does with each name, learnt from the types for it that are refused and the literals it meets."""

    def __init__(self, formula: Formula) -> None:
        self.source = formula.source
        self.names = (*formula.inputs, *formula.optional_inputs)
        # `==` and `in` are never refused, but are never true between a number and its text.
        self.compared = formula.compared_with
        self.is_numeric = self.compiles(dict.fromkeys(self.names, float))

    def compiles(self, types: dict[str, type]) -> bool:
        try:
            Formula(self.source, dict.fromkeys(self.names, object) | types)
        except CompileError:
            return False
        return True

    def takes_quantity(self, name: str) -> bool:
        return self.is_numeric or any(self.compiles({name: cls}) for cls in (int, float, date, datetime))

    def needs_text(self, name: str) -> bool:
        if self.takes_quantity(name):
            return self.compared[name] == {str} and not self.computes_with(name)
        return self.compiles({name: str})

    def computes_with(self, name: str) -> bool:
        """Whether it does what a number or a date allows, and not just what any value does."""
        if not self.takes_quantity(name):
            return False
        if self.compared[name] in ({int}, {float}, {int, float}):
            return True
        return not all(self.compiles({name: cls}) for cls in (dict, tuple))  # No operator of numbers takes both.


def _results(formula: Formula, batches: Iterator[Any], values: dict[str, Any], arguments: Namespace) -> Iterator[Any]:
    """The results of each batch: Arrow arrays for a file, and else NumPy's, which can hold mixed types."""
    done = 0
    for batch in batches:
        try:
            yield formula.columns(
                batch, values, arguments.on_error, arguments.threads, None if arguments.output else "numpy"
            )
        except Trap as trap:
            trap.row = None if trap.row is None else trap.row + done
            raise
        done += len(batch)


def _line(value: Any) -> str:
    """One line of output. A null is empty, and text that would break its line, or steer a terminal, is quoted."""
    if isinstance(value, str) and _CONTROL.search(value):
        return json.dumps(value)
    return "" if value is None else str(value)


def _lines(values: list[Any]) -> str:
    is_plain = set(map(type, values)) <= {bool, int, float}
    return "\n".join([*map(str if is_plain else _line, values), ""])
