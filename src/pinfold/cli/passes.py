"""Runs formulas over a file. A pass starts again when it learns that the file is not as it had guessed."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from decimal import Decimal
from functools import partial
from itertools import compress
from json import JSONDecoder
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pinfold import Trap
from pinfold.cli.database import Database, failing_to
from pinfold.cli.formulas import WHERE, Formulas
from pinfold.cli.headers import positions, required
from pinfold.cli.inputs import VALUE, Input, bound
from pinfold.cli.sources import Form, Reread, Source

_PROGRESS_AFTER_SECONDS = 0.5


class Rows(NamedTuple):
    """A batch of the output: the columns that are passed on, and each formula's results."""

    passed: list[Any]
    results: dict[str, Any]


def _ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """The same batches, each read while the one before is being worked on."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


class Passes:
    """`passed` are the columns that go on to the output. One with a --type has that type, if `are_typed`."""

    def __init__(
        self,
        database: Database,
        source: Source,
        formulas: Formulas,
        passed: Sequence[tuple[int, Form]],
        are_typed: bool,
        arguments: Namespace,
    ) -> None:
        self.source, self.formulas = source, formulas
        found = positions(formulas.wanted, source.header)
        formulas.refuse_unknown([*found, *source.header])
        types = dict(zip(required("--type", list(arguments.type), source.header), arguments.type.values(), strict=True))
        is_exact = any("Decimal" in text for text in formulas.texts.values())
        decoder = JSONDecoder(parse_float=Decimal if is_exact else float)
        new = partial(Input, database, source, arguments=arguments, decoder=decoder)
        self.inputs = {name: new(at, formulas.uses_of(name), types.get(at)) for name, at in found.items()}
        self.typed = {at: new(at, [], types[at]) for at, _ in passed if are_typed and at in types}
        self.passed = [(at, self.typed[at].form if at in self.typed else form) for at, form in passed]
        self.every = [*self.inputs.values(), *self.typed.values()]
        self.has_started = False

    def _batches(self, columns: Sequence[tuple[int, Form]]) -> Iterator[tuple[int, int, dict[tuple[int, Form], Any]]]:
        """Each batch's first row, its length, and its columns, with a progress bar on a terminal."""
        columns, done = list(dict.fromkeys([*columns, *((each.position, each.form) for each in self.every)])), 0
        with closing(_ahead(self.source.batches(columns))) as batches, _progress(self.source.rows) as progress:  # type: ignore[type-var]
            for batch in batches:
                arrays = dict(zip(columns, batch.columns, strict=False))
                for each in self.every if not self.has_started else ():
                    each.start(arrays[each.position, each.form])
                self.has_started = True
                yield done, len(batch), arrays
                done += len(batch)
                if progress is not None:
                    progress.update(len(batch))
        for each in self.every:
            if each.cells:
                each.cells.finish()

    def check(self) -> bool:
        """Go through the file until every guess holds, and say whether the first did."""
        is_first = True
        while True:
            with suppress(Reread), failing_to(self.source.doing):
                for first_row, _, arrays in self._batches(self.passed if self.source.is_json else []):
                    for each in (each for each in self.every if each.cells):
                        each.view(arrays[each.position, each.form], VALUE, first_row)
                return is_first
            is_first = False

    def run(self, write: Callable[[Iterator[Rows]], None], into: str, may_start_again: bool) -> None:
        """Hand `write` the batches. It is called again for each new start. `into` is as for `Formulas.run`."""
        is_checked = not may_start_again
        if is_checked:
            self.check()
        while True:
            try:
                with suppress(Reread), closing(self._rows(into)) as rows:  # type: ignore[type-var]
                    return write(rows)
            except Trap:  # It may come of a guess that a later cell refutes.
                if is_checked or self.check():
                    raise
                is_checked = True

    def _rows(self, into: str) -> Iterator[Rows]:
        formulas, views = self.formulas, None
        for first_row, count, arrays in self._batches(self.passed):
            if views is None:
                texts, views = bound(formulas.texts, self.inputs)
                formulas.prepare(texts)
            with failing_to(self.source.doing):
                table = {
                    name: each.view(arrays[each.position, each.form], view, first_row)
                    for name, (each, view) in views.items()
                }
                passed = [
                    self.typed[at].view(arrays[at, form], VALUE, first_row) if at in self.typed else arrays[at, form]
                    for at, form in self.passed
                ]
            chosen = None
            try:
                if WHERE in formulas.texts:
                    chosen = formulas.chosen(table, count)
                    bits = pa.py_buffer(np.packbits(chosen, bitorder="little"))
                    mask = pa.Array.from_buffers(pa.bool_(), count, [None, bits])
                    table, count = {name: _taken(each, mask) for name, each in table.items()}, mask.true_count
                    passed = [_taken(each, mask) for each in passed]
                yield Rows(passed, formulas.run(table, count, into))
            except Trap as trap:
                if trap.row is not None:
                    trap.row = first_row + (trap.row if chosen is None else int(np.flatnonzero(chosen)[trap.row]))
                raise


def _taken(column: Any, mask: Any) -> Any:
    return list(compress(column, mask.to_pylist())) if isinstance(column, list) else column.filter(mask)


def _progress(rows: int | None) -> Any:
    if not sys.stderr.isatty():
        return nullcontext()
    from tqdm import tqdm

    return tqdm(total=rows, unit=" rows", unit_scale=True, delay=_PROGRESS_AFTER_SECONDS, leave=False)
