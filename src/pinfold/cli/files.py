"""CSV and Parquet files, read and written by DuckDB a batch at a time."""

from __future__ import annotations

import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet
from tqdm import tqdm

from pinfold.cli.cells import Cells, identifier, literal, one_row_of
from pinfold.cli.flags import replacing
from pinfold.embed.columns.arrow import python_values as python_values
from pinfold.errors import InputError

_BATCH_ROWS = 1 << 18
_MOST_TITLE_LINES = 12


@contextmanager
def _database(doing: str) -> Iterator[Any]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if isinstance(error, InputError | BrokenPipeError):
            raise
        said = re.split(r"\n\s*(?:Possible|The search space|LINE|file ?=)", str(error))[0].strip()
        raise InputError.of(OSError, f"cannot {doing}: {' '.join(said.split())[:500]}") from None


def _path(path: str | Path) -> str:
    """As SQL, naming just that file: DuckDB would take `*` and `[` as patterns, and `s3://` as an address."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", os.path.abspath(path)))


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def _matched(wanted: list[str], names: list[str]) -> dict[str, int]:
    """The position of each wanted name. One that is not there exactly may differ in case and spacing."""
    positions = {}
    for name in wanted:
        found = [i for i, each in enumerate(names) if each == name] or [
            i for i, each in enumerate(names) if _loosely(each) == _loosely(name)
        ]
        if len(found) > 1:
            raise InputError.of(ValueError, f"the file has {len(found)} columns named `{name}`")
        if found:
            positions[name] = found[0]
    return positions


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
        with tqdm(total=self.count, unit=" rows", unit_scale=True, delay=0.5, leave=False, disable=None) as progress:
            for batch in chain(stream, empty):
                yield batch.rename_columns(list(self.columns) or [""])
                progress.update(len(batch))


@contextmanager
def reading(arguments: Namespace, wanted: list[str], is_number: Callable[[str], bool]) -> Iterator[Source]:
    path = arguments.file
    with _database(f"read {path}") as connection, TemporaryDirectory() as folder:
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)):
            with (
                open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as pipe,
                open(Path(folder, "input"), "wb") as copy,
            ):
                shutil.copyfileobj(pipe, copy)  # It is read more than once.
            path = copy.name
        try:
            with open(path, "rb") as file:
                start = file.read(4)
        except OSError as error:
            raise InputError.of(OSError, f"cannot read {path}: {error.strerror}") from None
        if not start or start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError.of(
                ValueError,
                (
                    f"cannot read {arguments.file}: it is "
                    f"{'a workbook or an archive; save it as CSV' if start else 'empty'}"
                ),
            )
        if start == b"PAR1" or path.lower().endswith(".parquet"):
            yield _parquet(connection, path, wanted)
        else:
            yield _csv(connection, path, wanted, is_number, arguments)


def _parquet(connection: Any, path: str, wanted: list[str]) -> Source:
    rows = f"read_parquet({_path(path)}, hive_partitioning = false)"
    names, actual = pyarrow.parquet.read_schema(path).names, connection.sql(f"FROM {rows}").columns
    columns = {name: identifier(actual[index]) for name, index in _matched(wanted, names).items()}
    return Source(connection, rows, columns, names, one_row_of(connection, f"SELECT count(*) FROM {rows}")[0])


def _csv(
    connection: Any, path: str, wanted: list[str], is_number: Callable[[str], bool], arguments: Namespace
) -> Source:
    """DuckDB finds the dialect. The header is the first line that has the most of the wanted names."""
    best: tuple[str, list[str], dict[str, int]] | None = None
    for skip in (None, *range(_MOST_TITLE_LINES)):
        options = f"{_path(path)}, all_varchar = true, hive_partitioning = false, comment = '', sample_size = 2048"
        options += "" if skip is None else f", skip = {skip}"
        try:
            first = one_row_of(connection, f"FROM read_csv({options}, header = false) LIMIT 1")
        except duckdb.Error:
            if skip == _MOST_TITLE_LINES - 1 and best is None:
                one_row_of(connection, f"FROM read_csv({_path(path)}, all_varchar = true) LIMIT 1")
            continue
        names = [name or "" for name in first or ()]
        positions = _matched(wanted, names)
        if best is None or len(positions) > len(best[2]):
            best = options, names, positions
        if len(positions) >= len([name for name in wanted if name not in ("pi", "e", "tau", "inf", "nan")]):
            break
    if best is None or not best[1]:
        raise InputError.of(ValueError, f"cannot read {arguments.file}: it has no header line")
    options, names, positions = best
    cells = [f"c{index}" for index in range(len(names))]
    filled = f" WHERE coalesce({', '.join(cells)}) IS NOT NULL" if len(cells) > 1 else ""
    table = (
        f"(FROM read_csv({options}, header = true, quote = '\"', escape = '\"', names = "
        f"[{', '.join(map(literal, cells))}]){filled})"
    )
    (separator,) = one_row_of(connection, f"SELECT Delimiter FROM sniff_csv({options})")
    typing = Cells(connection, table, separator, arguments, is_number)
    columns = typing.typed({name: cells[index] for name, index in positions.items()})
    return Source(connection, table, columns, names, typing.count)


def single_row() -> Any:
    return pa.record_batch({"": [True]})


def write(results: Iterator[Any], path: str) -> None:
    """Batches go to parts first, so that DuckDB can find one type for results whose type only the data decides."""
    as_parquet = path.lower().endswith((".parquet", ".pq"))
    with replacing(path) as draft, _database(f"write {path}") as connection:
        parts = []
        for index, result in enumerate(results):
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
