"""CSV, JSON Lines and Parquet files, a batch at a time.

DuckDB reads text. Arrow reads Parquet, where DuckDB would lose durations, zones and wide decimals.
"""

from __future__ import annotations

import csv
import io
import json
import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pyarrow as pa

from pinfold import InputError
from pinfold.cli.database import failing_to, literal
from pinfold.cli.headers import Wanted, find_header

_BATCH_ROWS, _BATCH_CELLS = 1 << 17, 1 << 21
_HEAD_LINES = 40
_MOST_LINE_BYTES = 32 << 20
_MOST_KEYS = 10_000
_NO_SEPARATOR = "\x1f"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Holds = Literal["cells", "text", "scalars", "values"]
"""What a column has: a CSV file's cells, strings, the text of JSON's numbers or booleans, or typed values."""
Form = Literal["cells", "json", "values"]
"""How a column is wanted: as it is typed, as JSON if it was that, or with its own type if it has one."""


class Reread(Exception):
    """Something was learnt of the file, so the work must start again."""


class Source:
    """A table that can be read any number of times. `rows` may be an estimate."""

    header: list[str]
    doing: str
    """What a message says cannot be done."""
    separator, is_json = ",", False
    rows: int | None = None

    def holds(self, column: int) -> Holds:
        return "cells"

    def batches(self, columns: Sequence[tuple[int, Form]]) -> Iterator[Any]:
        """Record batches with those columns first. There is at least one, so that even an empty file has types."""
        with failing_to(self.doing):
            reader, is_empty = (
                self._reader(columns, max(min(_BATCH_ROWS, _BATCH_CELLS // (len(columns) + 1)), 1024)),
                True,
            )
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


class _Parquet(Source):
    def __init__(self, file: Any) -> None:
        self.file, self.schema = file, file.schema_arrow
        self.header, self.rows = self.schema.names, file.metadata.num_rows

    def holds(self, column: int) -> Holds:
        kind = self.schema.types[column]
        return "text" if pa.types.is_string(kind) or pa.types.is_large_string(kind) else "values"

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        names = [self.header[at] for at, _ in columns]
        for name in (each for each in names if self.header.count(each) > 1):
            raise InputError.of(ValueError, f"the file has {self.header.count(name)} columns named `{name}`")
        batches = (batch.select(names) for batch in self.file.iter_batches(rows, columns=list(dict.fromkeys(names))))
        return pa.RecordBatchReader.from_batches(pa.schema(map(self.schema.field, names)), batches)


class _Text(Source):
    """A file of text, which DuckDB gets as UTF-8 with no mark before it."""

    def __init__(
        self, connection: Any, path: Path, folder: Path, compression: str | None, encoding: str | None
    ) -> None:
        self.connection, self.path, self.compression, self.encoding = connection, path, compression, encoding
        self.copy = folder / "plain"

    def opened(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self.path, self.compression), self.encoding or "utf-8-sig", newline="")

    def estimate_rows(self, head: Sequence[str]) -> None:
        self.rows = None if self.compression else self.path.stat().st_size * len(head) // sum(map(len, head))

    def arguments(self, is_copied: bool) -> str:
        path, compression = (self.copy, None) if is_copied else (self.path, self.compression)
        return f"{literal(path.as_posix())}, hive_partitioning = false, compression = {literal(compression or 'none')}"

    def stream(self, selected: Sequence[str], source: str, rows: int) -> Any:
        listed = ", ".join(f"{each} AS v{at}" for at, each in enumerate(selected or ["true"]))
        return self.connection.cursor().execute(f"SELECT {listed} FROM {source}").to_arrow_reader(rows)


class _Csv(_Text):
    """DuckDB's reader is strict. A file that it refuses is read a row at a time, to mend it or to say why not."""

    def open(self, head: list[str], wanted: Wanted) -> None:
        header = find_header(head, wanted)
        if header is None:
            raise InputError.of(ValueError, f"cannot {self.doing}: it has no header line")
        self.layout, self.header, self.is_mended = header, header.names, False
        self.separator = header.separator if len(header.names) > 1 else _NO_SEPARATOR
        self.is_copied = bool(self.encoding) or any('"' in line for line in head[: header.lines_before + 1])
        self.estimate_rows(head)
        if self.is_copied:
            with self._below_header() as (rest, _), self.copy.open("w", encoding="utf-8", newline="") as copy:
                shutil.copyfileobj(rest, copy)

    @contextmanager
    def _below_header(self) -> Iterator[tuple[io.TextIOWrapper, int]]:
        """The text that follows the header, and how many lines come before that."""
        with self.opened() as text:
            list(islice(text, self.layout.lines_before))
            next(reader := csv.reader(text, delimiter=self.separator, skipinitialspace=True))
            yield text, self.layout.lines_before + reader.line_num

    def _mend(self) -> None:
        """Copy the rows with one kind of line end, and none that is only spaces."""
        csv.field_size_limit(_MOST_LINE_BYTES)
        with self._below_header() as (text, before), self.copy.open("w", encoding="utf-8", newline="") as copy:
            reader = csv.reader(text, delimiter=self.separator, skipinitialspace=self.layout.is_padded, strict=True)
            writer, line, width = csv.writer(copy, delimiter=self.separator), before + 1, len(self.header)
            try:
                for row in reader:
                    if len(row) == width:
                        writer.writerow(row)
                    elif any(map(str.strip, row)):
                        raise csv.Error(f"it has {len(row)} cell(s), and the header has {width}")
                    elif width == 1:
                        writer.writerow([""])
                    line = before + reader.line_num + 1
            except csv.Error as error:
                cause = error if re.search("cell|limit", str(error)) else "a quote is not closed, or text follows it"
                raise InputError.of(ValueError, f"cannot {self.doing}: line {line}: {cause}") from None
        self.is_copied = self.is_mended = True

    def batches(self, columns: Sequence[tuple[int, Form]]) -> Iterator[Any]:
        try:
            yield from super().batches(columns)
        except InputError:
            if self.is_mended:
                raise
            with failing_to(self.doing):
                self._mend()
            raise Reread from None

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        cells = [f"c{at}" for at in range(len(self.header))]
        options = {
            "auto_detect": "false",
            "skip": 0 if self.is_copied else self.layout.lines_before,
            "header": not self.is_copied,
            "delim": literal(self.separator),
            "quote": literal('"'),
            "escape": literal('"'),
            "columns": "{" + ", ".join(f"{cell}: 'VARCHAR'" for cell in cells) + "}",
        } | ({"max_line_size": _MOST_LINE_BYTES, "new_line": "'\\r\\n'"} if self.is_mended else {})
        listed = ", ".join(f"{name} = {value}" for name, value in options.items())
        source = f"read_csv({self.arguments(self.is_copied)}, {listed})"
        if len(cells) > 1:
            source += f" WHERE coalesce({', '.join(cells)}) IS NOT NULL"
        cell = "nullif(trim(c{}), '')" if self.layout.is_padded else "c{}"
        return self.stream([cell.format(at) for at, _ in columns], source, rows)


class _JsonLines(_Text):
    is_json = True

    def open(self, head: list[str], is_marked: bool) -> None:
        if is_copied := is_marked or bool(self.encoding):
            with self.opened() as text, self.copy.open("w", encoding="utf-8", newline="") as copy:
                shutil.copyfileobj(text, copy)
        self.source = f"read_ndjson_objects({self.arguments(is_copied)}, maximum_object_size = {_MOST_LINE_BYTES})"
        found = self.connection.execute(f"SELECT json_group_structure(json) FROM {self.source}").fetchone()[0]
        self.structure = json.loads(re.sub(r'(?<=[:\[])"(?:UBIGINT|HUGEINT)"', '"BIGINT"', found or "{}"))
        if not isinstance(self.structure, dict) or len(self.structure) > _MOST_KEYS:
            raise InputError.of(
                ValueError,
                f"cannot {self.doing}: each line must be one JSON object, with at most {_MOST_KEYS:,} keys in all",
            )
        self.header = list(self.structure)
        self.estimate_rows(head or ["\n"])

    def holds(self, column: int) -> Holds:
        kind = self.structure[self.header[column]]
        return "values" if not isinstance(kind, str) else {"VARCHAR": "text", "JSON": "cells"}.get(kind, "scalars")  # type: ignore[return-value]

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        pointers = [literal("/" + self.header[at].replace("~", "~0").replace("/", "~1")) for at, _ in columns]
        selected = []
        for place, (at, form) in enumerate(columns, 1):
            value, holds = f"nullif(parts[{place}], 'null')", self.holds(at)
            if form == "values" and holds in ("values", "scalars"):
                kind = re.sub(r'(?<![^:\[ ])"NULL"', '"VARCHAR"', json.dumps(self.structure[self.header[at]]))
                selected.append(f"json_transform_strict({value}, {literal(kind)})")
            else:
                selected.append(
                    f"{value}::VARCHAR"
                    if form == "json" or (holds != "text" and holds != "cells")
                    else f"({value} ->> '$')"
                )
        parts = f"json_extract(json, [{', '.join(pointers)}])" if pointers else "0"
        return self.stream(selected, f"(SELECT {parts} AS parts FROM {self.source})", rows)


def _is_object(line: str) -> bool:
    return bool(re.match(r'\s*\{\s*(?:\}\s*$|"(?:[^"\\]|\\.)*"\s*:)', line))


@contextmanager
def reading(connection: Any, arguments: Namespace, wanted: Wanted) -> Iterator[Source]:
    """The file that the arguments name. What it is follows from its content."""
    given, doing = arguments.file, f"read {arguments.file}"
    with TemporaryDirectory() as folder:
        with failing_to(doing):
            source = _opened(connection, given, Path(folder), arguments.encoding, wanted)
        try:
            yield source
        finally:
            if isinstance(source, _Parquet):
                source.file.close()


def _opened(connection: Any, given: str, folder: Path, encoding: str | None, wanted: Wanted) -> Source:
    path, doing = Path(given).absolute(), f"read {given}"
    with open(sys.stdin.fileno() if given == "-" else given, "rb", closefd=given != "-") as file:
        # A pipe cannot be read twice, and DuckDB finds meanings in names.
        if given == "-" or not os.path.isfile(given) or re.search(r"[*?\[\]{}\\\ud800-\udfff]", path.as_posix()):
            with (path := folder / "input").open("wb") as copy:
                shutil.copyfileobj(file, copy)
    with path.open("rb") as file:
        start = file.read(5)
    is_parquet = start == b"PAR1\x15"  # The last byte begins any of its structures, and is no text.
    if start.startswith(_WORKBOOKS):
        raise InputError.of(ValueError, f"cannot {doing}: it is a workbook or an archive; save it as CSV")
    source: Source
    if is_parquet or given.lower().endswith(".parquet"):
        import pyarrow.parquet

        source = _Parquet(pyarrow.parquet.ParquetFile(path, pre_buffer=False))
        source.doing = doing
        return source
    compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
    text = _Csv(connection, path, folder, compression, encoding)
    with text.opened() as lines:
        head = list(islice(lines, _HEAD_LINES))
    if any("\0" in line for line in head):
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "")
    first = next((line for line in head if line.strip()), "")
    if _is_object(first) or re.search(r"\.(jsonl|ndjson)(\.\w+)?$", given.lower()):
        source = _JsonLines(connection, path, folder, compression, encoding)
        source.doing = doing
        with pa.input_stream(path, compression) as raw:
            source.open(head, is_marked=raw.read(3) == b"\xef\xbb\xbf")
        return source
    if re.match(r"\s*(\[\s*(\{|$)|\{\s*$)", first):
        raise InputError.of(
            ValueError, f"cannot {doing}: it is one JSON value, and JSON Lines has an object on each line"
        )
    text.doing = doing
    text.open(head, wanted)
    return text
