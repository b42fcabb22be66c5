"""CSV and Parquet files, a batch at a time.

DuckDB reads and writes CSV. Arrow does Parquet, where DuckDB would lose durations, zones and wide decimals.
"""

from __future__ import annotations

import csv
import io
import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet
from tqdm import tqdm

from pinfold import InputError
from pinfold.cli.cells import Cells, Usage, literal
from pinfold.cli.flags import replacing

_BATCH_ROWS = 1 << 18
_PROGRESS_AFTER_SECONDS = 0.5
_HEAD_LINES = 40
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def _database(doing: str) -> Iterator[Any]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            try:
                yield connection
            except RuntimeError as error:
                if str(error) != "Query interrupted":
                    raise
                connection.interrupt()  # Ctrl-C ends only the wait, and closing would let the query finish.
                raise KeyboardInterrupt from None
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, InputError | BrokenPipeError):
            raise
        said = getattr(error, "strerror", None) or str(error)
        said = re.split(r"\n\s*(?:Possible|LINE|file ?=)", said)[0].removeprefix("Invalid Input Error: ")
        if isinstance(error, UnicodeDecodeError) or "Invalid unicode" in said:
            said = "it is not text in the expected encoding; pass one such as --encoding cp1252 or --encoding utf-16"
        said = "; ".join(line.strip()[:200] for line in said.splitlines() if line.strip())
        raise InputError.of(OSError, f"cannot {doing}: {said[:500]}") from None


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def _places(wanted: dict[str, bool], names: list[str]) -> dict[str, list[int]]:
    """Where each wanted name is. One that is marked true, and is not there exactly, may differ in case and spacing."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        exact.setdefault(name, []).append(index)
        loose.setdefault(_loosely(name), []).append(index)
    places = {name: exact.get(name) or (lax and loose.get(_loosely(name))) for name, lax in wanted.items()}
    return {name: found for name, found in places.items() if found}


def _positions(wanted: dict[str, bool], names: list[str]) -> dict[str, int]:
    places = _places(wanted, names)
    for name, found in places.items():
        if len(found) > 1:
            raise InputError.of(ValueError, f"the file has {len(found)} columns named `{name}`")
    return {name: index for name, (index,) in places.items()}


class Source(NamedTuple):
    """The columns of `stream` are those that the formula calls `found`."""

    stream: Any
    found: list[str]
    header: list[str]
    rows: int

    def batches(self) -> Iterator[Any]:
        """At least one, so that even an empty file gives a typed result."""
        empty = [] if self.rows else [pa.RecordBatch.from_pylist([], self.stream.schema)]
        with tqdm(
            total=self.rows, unit=" rows", unit_scale=True, delay=_PROGRESS_AFTER_SECONDS, leave=False, disable=None
        ) as progress:
            for batch in chain(self.stream, empty):
                yield batch.rename_columns(self.found) if self.found else batch.select([])
                progress.update(len(batch))


@contextmanager
def reading(arguments: Namespace, wanted: dict[str, bool], usage: Usage) -> Iterator[Source]:
    given = arguments.file
    with _database(f"read {given}") as connection, TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with open(sys.stdin.fileno() if given == "-" else given, "rb", closefd=given != "-") as file:
            if given != "-" and os.path.isfile(given):
                path.symlink_to(os.path.realpath(given))  # DuckDB finds meanings in names, and refuses some.
            else:
                with path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)  # A pipe cannot be read twice.
        with path.open("rb") as file:
            start = file.read(4)
        if start.startswith(_WORKBOOKS):
            raise InputError.of(ValueError, f"cannot read {given}: it is a workbook or an archive; save it as CSV")
        if start == b"PAR1" or given.lower().endswith(".parquet"):
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as table:
                yield _parquet(table, wanted)
        else:
            compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
            yield _csv(connection, path, compression, wanted, usage, arguments)


def _parquet(file: Any, wanted: dict[str, bool]) -> Source:
    schema = file.schema_arrow
    positions = _positions(wanted, schema.names)
    names = [schema.names[index] for index in positions.values()]
    batches = (batch.select(names) for batch in file.iter_batches(_BATCH_ROWS, columns=names))
    stream = pa.RecordBatchReader.from_batches(pa.schema(map(schema.field, names)), batches)
    return Source(stream, list(positions), schema.names, file.metadata.num_rows)


class _Header(NamedTuple):
    row: int
    separator: str
    names: list[str]
    is_padded: bool
    """Spaces stand beside its separators, so those round the cells below are layout too."""


def _header(lines: list[str], wanted: dict[str, bool]) -> _Header | None:
    """The line and the separator that show the most of the wanted names.

    DuckDB's own sniffer is not asked: one ragged row makes it take a wrong separator, or a later line for the header.
    """
    headers = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            tight, as_typed = (csv.reader(lines, delimiter=separator, skipinitialspace=skip) for skip in (True, False))
            for row, (names, typed) in enumerate(zip(tight, as_typed, strict=False)):
                if any(names):
                    padded = all(name != name.strip(" ") for name in typed[1:-1] or typed[-1:])
                    headers.append(_Header(row, separator, names, padded))

    def merit(header: _Header) -> tuple[int, ...]:
        found = len(_places(wanted, header.names))
        return found, found and len(header.names) > 1, -header.row, len(header.names)

    return max(headers, key=merit, default=None)


def _csv(
    connection: Any, path: Path, compression: str | None, wanted: dict[str, bool], usage: Usage, arguments: Namespace
) -> Source:
    with io.TextIOWrapper(pa.input_stream(path, compression), arguments.encoding or "utf-8-sig") as text:
        lines = list(islice(text, _HEAD_LINES))
        if arguments.encoding or isinstance(text.newlines, tuple):  # DuckDB wants UTF-8, and one kind of line end.
            path, compression = path.with_name("recoded"), None
            with path.open("w", encoding="utf-8") as copy:
                copy.writelines(chain(lines, text))
    header = _header(lines, wanted)
    if header is None:
        raise InputError.of(ValueError, f"cannot read {arguments.file}: it has no header line")
    cells = [f"c{index}" for index in range(len(header.names))]
    options = {
        "auto_detect": "false",
        "hive_partitioning": "false",
        "compression": literal(compression or "none"),
        "skip": header.row,
        "header": "true",
        "delim": literal(header.separator if len(cells) > 1 else _NO_SEPARATOR),
        "quote": literal('"'),
        "escape": literal('"'),
        "columns": "{" + ", ".join(f"{cell}: 'VARCHAR'" for cell in cells) + "}",
    }
    rows = f"read_csv({literal(str(path))}, {', '.join(f'{name} = {value}' for name, value in options.items())})"
    if len(cells) > 1:
        rows = f"(FROM {rows} WHERE coalesce({', '.join(cells)}) IS NOT NULL)"
    typing = Cells(connection, rows, header.separator, arguments, usage)
    cell = "nullif(trim(c{}), '')" if header.is_padded else "c{}"
    columns = typing.typed({name: cell.format(index) for name, index in _positions(wanted, header.names).items()})
    selected = ", ".join(f"{sql} AS v{index}" for index, sql in enumerate(columns.values())) or "true"
    stream = connection.sql(f"SELECT {selected} FROM {rows}").to_arrow_reader(_BATCH_ROWS)
    return Source(stream, list(columns), header.names, typing.count)


def single_row() -> Any:
    return pa.record_batch({"": [True]})


def _common_schema(schemas: list[Any]) -> Any:
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    if pa.types.is_decimal256(schema.types[0]) and not any(pa.types.is_decimal256(each.types[0]) for each in schemas):
        return pa.schema({"result": pa.decimal128(38, schema.types[0].scale)})
    return schema


def write(results: Iterator[Any], path: str) -> None:
    """Batches go to parts first, because the data may decide their type, and the file needs one type for them all."""
    with replacing(path) as draft, _database(f"write {path}") as connection:
        parts = {}
        for index, result in enumerate(results):
            batch, part = pa.record_batch({"result": result}), draft.with_name(f"part{index}")
            with part.open("wb") as file, pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write(batch)
            parts[part] = batch.schema
        schema = _common_schema(list(parts.values()))
        batches = (pa.ipc.open_stream(part.read_bytes()).read_next_batch().cast(schema) for part in parts)
        if path.lower().endswith((".parquet", ".pq")):
            with draft.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
                for batch in batches:
                    writer.write(batch)
            return
        column = "result"
        if pa.types.is_large_string(schema.types[0]):
            # A spreadsheet would run a cell that starts like a formula.
            column = r"CASE WHEN regexp_matches(result, '^[-=+@\t\r]') THEN '''' || result ELSE result END AS result"
        connection.register("results", pa.RecordBatchReader.from_batches(schema, batches))
        connection.execute(f"COPY (SELECT {column} FROM results) TO {literal(str(draft))} (FORMAT csv, HEADER)")
