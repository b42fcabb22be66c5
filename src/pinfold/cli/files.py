"""CSV and Parquet files, read and written by DuckDB a batch at a time."""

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

from pinfold.cli.cells import Cells, Usage, literal
from pinfold.cli.flags import replacing
from pinfold.errors import InputError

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
            yield connection
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, InputError | BrokenPipeError):
            raise
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        said = getattr(error, "strerror", None) or str(error)
        said = re.split(r"\n\s*(?:Possible|LINE|file ?=)", said)[0].removeprefix("Invalid Input Error: ")
        if isinstance(error, UnicodeDecodeError) or "Invalid unicode" in said:
            said = "it is not text in the expected encoding; pass one such as --encoding cp1252 or --encoding utf-16"
        said = "; ".join(line.strip()[:200] for line in said.splitlines() if line.strip())
        raise InputError.of(OSError, f"cannot {doing}: {said[:500]}") from None


def _path(path: str | Path) -> str:
    """As SQL, naming just that file: DuckDB would take `*` and `[` as patterns, and `s3://` as an address."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", os.path.abspath(path)))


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


def _cells(wanted: dict[str, bool], names: list[str]) -> dict[str, str]:
    places = _places(wanted, names)
    for name, found in places.items():
        if len(found) > 1:
            raise InputError.of(ValueError, f"the file has {len(found)} columns named `{name}`")
    return {name: f"c{index}" for name, (index,) in places.items()}


class Source:
    """`columns` are SQL expressions over `rows`, by the name that the formula uses."""

    def __init__(self, connection: Any, rows: str, columns: dict[str, str], names: list[str], count: int) -> None:
        self.connection = connection
        self.rows = rows
        self.columns = columns
        self.names = [*columns, *names]
        self.count = count

    def batches(self) -> Iterator[Any]:
        """At least one, so that even an empty file gives a typed result."""
        selected = ", ".join(f"{sql} AS c{index}" for index, sql in enumerate(self.columns.values())) or "true"
        stream = self.connection.sql(f"SELECT {selected} FROM {self.rows}").to_arrow_reader(_BATCH_ROWS)
        empty = [] if self.count else [pa.RecordBatch.from_pylist([], stream.schema)]
        with tqdm(
            total=self.count, unit=" rows", unit_scale=True, delay=_PROGRESS_AFTER_SECONDS, leave=False, disable=None
        ) as progress:
            for batch in chain(stream, empty):
                yield batch.rename_columns(list(self.columns) or [""])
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
            yield _parquet(connection, path, wanted)
        else:
            compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
            yield _csv(connection, path, compression, wanted, usage, arguments)


def _parquet(connection: Any, path: Path, wanted: dict[str, bool]) -> Source:
    with pyarrow.parquet.ParquetFile(path) as file:
        names, count = file.schema_arrow.names, file.metadata.num_rows
    cells = ", ".join(f"c{index}" for index in range(len(names)))
    rows = f"read_parquet({_path(path)}, hive_partitioning = false) AS file({cells})"
    return Source(connection, rows, _cells(wanted, names), names, count)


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
    rows = f"read_csv({_path(path)}, {', '.join(f'{name} = {value}' for name, value in options.items())})"
    if len(cells) > 1:
        rows = f"(FROM {rows} WHERE coalesce({', '.join(cells)}) IS NOT NULL)"
    typing = Cells(connection, rows, header.separator, arguments, usage)
    found = _cells(wanted, header.names)
    columns = typing.typed(
        {name: f"nullif(trim({cell}), '')" for name, cell in found.items()} if header.is_padded else found
    )
    return Source(connection, rows, columns, header.names, typing.count)


def single_row() -> Any:
    return pa.record_batch({"": [True]})


def write(results: Iterator[Any], path: str) -> None:
    """Batches go to parts first, so that DuckDB can find one type for results whose type only the data decides."""
    as_parquet = path.lower().endswith((".parquet", ".pq"))
    with replacing(path) as draft, _database(f"write {path}") as connection:
        parts = []
        for index, result in enumerate(results):
            if pa.types.is_decimal256(result.type):
                raise InputError.of(ValueError, f"cannot write {path}: the results need over 38 digits; round them")
            if pa.types.is_decimal(result.type):  # DuckDB would drop places to join two types of the full 38 digits.
                result = pa.array(result.to_pylist())
            parts.append(draft.with_name(f"part{index}"))
            pyarrow.parquet.write_table(
                pa.table({"result": result}),
                parts[-1],
                compression="none",
                use_dictionary=False,
                write_statistics=False,
            )
        rows = f"read_parquet([{', '.join(map(_path, parts))}], union_by_name = true, hive_partitioning = false)"
        column = "result"
        if not as_parquet and str(connection.sql(f"FROM {rows}").types[0]) == "VARCHAR":
            # A spreadsheet would run a cell that starts like a formula.
            column = r"CASE WHEN regexp_matches(result, '^[-=+@\t\r]') THEN '''' || result ELSE result END AS result"
        form = "parquet" if as_parquet else "csv, HEADER"
        connection.execute(f"COPY (SELECT {column} FROM {rows}) TO {literal(str(draft))} (FORMAT {form})")
