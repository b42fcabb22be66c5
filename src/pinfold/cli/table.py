"""`pinfold table`."""

from __future__ import annotations

import csv
import tomllib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pinfold import InputError
from pinfold.cli.flags import UsageError, require_files
from pinfold.cli.formulas import WHERE, Formulas
from pinfold.cli.headers import required

if TYPE_CHECKING:
    from pinfold.cli.database import Database
    from pinfold.cli.passes import Rows
    from pinfold.cli.sources import Source


def table_command(arguments: Namespace) -> None:
    added = _added(arguments)
    tests = arguments.where or []
    where = tests[0] if len(tests) == 1 else " and ".join(f"({each}\n)" for each in tests)
    formulas = Formulas(added | ({WHERE: where} if tests else {}), arguments)
    require_files()
    from pinfold.cli.opening import work_on_file
    from pinfold.cli.passes import Passes
    from pinfold.cli.writers import Column, Output

    output = Output(arguments.output or "-")
    named = [name for name in (*_names(arguments.keep), *_names(arguments.drop), *arguments.type) if name not in added]

    def work(database: Database, source: Source) -> None:
        layout = _layout(source.header, list(added), arguments)
        passed = [(each, output.form) for each in layout if isinstance(each, int)]
        passes = Passes(database, source, formulas, passed, output.form != "cells", arguments)
        is_json = output.form == "json" and source.is_json
        columns = [
            Column(each, True)
            if isinstance(each, str)
            else Column(source.header[each], False, is_json and each not in passes.typed)
            for each in layout
        ]

        def arranged(rows: Rows) -> list[object]:
            own = iter(rows.passed)
            return [rows.results[each] if isinstance(each, str) else next(own) for each in layout]

        def write(batches: Iterator[Rows]) -> None:
            output.write(database, columns, map(arranged, batches))

        passes.run(write, output.takes, output.is_file)

    work_on_file(arguments, formulas.wanted | dict.fromkeys(named, True), work)


def _added(arguments: Namespace) -> dict[str, str]:
    """The formula of each new column: those of --rules, and then those of --add."""
    pairs = [pair for path in arguments.rules for pair in _rules_in(path)]
    for given in arguments.add:
        name, equals, text = given.partition("=")
        if not (equals and name.strip()) or text.startswith("=") or name.endswith(("<", ">", "!")):
            raise UsageError(f"--add takes NAME=FORMULA, not `{given}`")
        pairs.append((name.strip(), text))
    added = dict(pairs)
    for name in (name for at, (name, _) in enumerate(pairs) if name in dict(pairs[:at]) or name in ("", WHERE)):
        raise UsageError(
            f"the column `{name}` is added twice" if name and name != WHERE else f"no column can be named `{name}`"
        )
    return added


def _rules_in(path: str) -> list[tuple[str, str]]:
    """Those of a TOML file: at its top, or in its one table `rules`."""
    try:
        found = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError.of(ValueError, f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    rules = found["rules"] if list(found) == ["rules"] and isinstance(found["rules"], dict) else found
    for name in (name for name, text in rules.items() if not isinstance(text, str)):
        raise InputError.of(
            ValueError, f'cannot read {path}: `{name}` must be a formula in quotes, as in {name} = "a * b"'
        )
    return list(rules.items())


def _names(lists: Sequence[str]) -> list[str]:
    """The names in some lists with commas, in which one that has a comma is in double quotes."""
    return [name.strip() for row in csv.reader(lists, skipinitialspace=True) for name in row if name.strip()]


def _layout(header: Sequence[str], added: Sequence[str], arguments: Namespace) -> list[int | str]:
    """The columns of the output: the position of one that is passed on, or the name of a new one."""
    layout: list[int | str] = [name if name in added else at for at, name in enumerate(header)]
    layout += [name for name in added if name not in header]
    names = [each if isinstance(each, str) else header[each] for each in layout]
    if arguments.keep:
        layout = [layout[at] for at in dict.fromkeys(required("--keep", _names(arguments.keep), names))]
    elif arguments.drop:
        dropped = required("--drop", _names(arguments.drop), names)
        layout = [each for at, each in enumerate(layout) if at not in dropped]
    if not layout:
        raise InputError.of(ValueError, "the table would have no columns")
    return layout
