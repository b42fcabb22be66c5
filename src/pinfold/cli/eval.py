"""`pinfold eval`."""

from __future__ import annotations

import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pinfold.cli.flags import UsageError, require_files
from pinfold.cli.formulas import Formulas

if TYPE_CHECKING:
    from pinfold.cli.database import Database
    from pinfold.cli.passes import Rows
    from pinfold.cli.sources import Source

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def eval_command(arguments: Namespace) -> None:
    formulas, file, out = Formulas({"": arguments.formula}, arguments), arguments.file, arguments.output
    if file is None and out is None:
        assert formulas.whole
        formulas.refuse_unknown([])
        print(formulas.whole.row(formulas.values, arguments.on_error))
        return
    if file and out and os.path.isfile(file) and os.path.isfile(out) and os.path.samefile(file, out):
        raise UsageError(
            f"the results would replace their own input, {file}; to add a column to it, use `pinfold table`"
        )
    require_files()
    from pinfold.cli.opening import work_on_file
    from pinfold.cli.passes import Passes
    from pinfold.cli.writers import Column, Output

    output = Output(out) if out else None

    def work(database: Database, source: Source) -> None:
        passes = Passes(database, source, formulas, [], False, arguments)
        if output is None:
            passes.run(_print, "numpy", may_start_again=False)
            return

        def write(batches: Iterator[Rows]) -> None:
            output.write(database, [Column("result", is_computed=True)], ([each.results[""]] for each in batches))

        passes.run(write, output.takes, output.is_file)

    work_on_file(arguments, formulas.wanted, work)


def _print(batches: Iterator[Rows]) -> None:
    for each in batches:
        sys.stdout.write(_lines(each.results[""].tolist()))


def _line(value: Any) -> str:
    """One line of output. A null is empty, and text that would break its line, or steer a terminal, is quoted."""
    if isinstance(value, str) and _CONTROL.search(value):
        return json.dumps(value)
    return "" if value is None else str(value)


def _lines(values: list[Any]) -> str:
    is_plain = set(map(type, values)) <= {bool, int, float}
    return "\n".join([*map(str if is_plain else _line, values), ""])
