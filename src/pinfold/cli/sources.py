"""A table that is read a batch at a time, and what the kinds of file have in common."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from pinfold import InputError
from pinfold.cli.database import Database, failing_to, literal

_BATCH_ROWS, _BATCH_CELLS = 1 << 17, 1 << 21
MOST_LINE_BYTES = 32 << 20

Holds = Literal["cells", "text", "scalars", "floats", "mixed", "nested", "values"]
"""What a column has: a CSV file's cells, strings, or typed values.

In JSON it may also be integers or booleans, numbers that are not all integers, values of several types, or lists or
objects.
"""
Form = Literal["cells", "json", "values"]
"""How a column is wanted: as it is typed, as JSON if it was that, or with its own type if it has one."""


class Reread(Exception):
    """Something was learnt of the file, so the work must start again."""


class HeaderChanged(Exception):
    """The file has other columns than its first rows showed, so all that was made of its header must be made again."""


class Source:
    """A table that can be read any number of times. `rows` may be an estimate."""

    header: list[str]
    doing: str
    """What a message says cannot be done."""
    separator, is_json = ",", False
    rows: int | None = None

    def holds(self, column: int) -> Holds:
        return "cells"

    def close(self) -> None:
        pass

    def batches(self, columns: Sequence[tuple[int, Form]]) -> Iterator[Any]:
        """Record batches with those columns first. There is at least one, so that even an empty file has types."""
        with failing_to(self.doing):
            rows = max(min(_BATCH_ROWS, _BATCH_CELLS // (len(columns) + 1)), 1024)
            reader, is_empty = self._reader(columns, rows), True
            for batch in reader:
                is_empty = False
                yield batch
            if is_empty:
                yield pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], reader.schema.names)

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        raise NotImplementedError


class OneRow(Source):
    """Stands in where there is no file."""

    doing = "evaluate"

    def __init__(self) -> None:
        self.header = []

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        return pa.table({"": pa.nulls(1)}).to_reader()


class TextFile(Source):
    """A file of text, which DuckDB gets as UTF-8 with no mark before it."""

    is_sure = False
    """All of it has been gone through, so a read that fails now is no wrong guess."""

    def __init__(
        self, database: Database, path: Path, folder: Path, compression: str | None, encoding: str | None
    ) -> None:
        self.database, self.path, self.compression, self.encoding = database, path, compression, encoding
        self.copy = folder / "plain"

    def batches(self, columns: Sequence[tuple[int, Form]]) -> Iterator[Any]:
        try:
            yield from super().batches(columns)
        except InputError:
            if self.is_sure:
                raise
            with failing_to(self.doing):
                restart = self._make_sure()
            raise restart from None

    def _make_sure(self) -> Exception:
        """Go through the whole file, after a read has failed. Gives what says how much work must start again."""
        raise NotImplementedError

    def opened(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self.path, self.compression), self.encoding or "utf-8-sig", newline="")

    def estimate_rows(self, head: Sequence[str]) -> None:
        self.rows = None if self.compression else self.path.stat().st_size * len(head) // sum(map(len, head))

    def arguments(self, is_copied: bool) -> str:
        path, compression = (self.copy, None) if is_copied else (self.path, self.compression)
        return f"{literal(path.as_posix())}, hive_partitioning = false, compression = {literal(compression or 'none')}"

    def stream(self, selected: Sequence[str], source: str, rows: int) -> Any:
        listed = ", ".join(f"{each} AS v{at}" for at, each in enumerate(selected or ["true"]))
        return self.database.query(f"SELECT {listed} FROM {source}").to_arrow_reader(rows)
