"""Writes batches as CSV, TSV, JSON Lines or Parquet, by the name of the file. DuckDB words those that are text."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pinfold import InputError
from pinfold.cli.database import Database, failing_to, literal
from pinfold.cli.flags import UsageError, replacing
from pinfold.cli.formulas import Spelt
from pinfold.cli.sources import Form, Reread

_FORMATS = {"parquet": "parquet", "pq": "parquet", "tsv": "tsv", "tab": "tsv", "jsonl": "jsonl", "ndjson": "jsonl"}
_COMPRESSIONS = {"gz": "gzip", "zst": "zstd"}
_OTHER_FORMATS = re.compile("xls[xm]?|ods|json|xml|html|feather|arrow|orc|avro|zip|bz2|xz|db")
_SEQUENCES = (list, tuple, set, frozenset, deque)
_WAITING_BATCHES = 2
_MOST_DICTIONARY_BYTES = 1 << 17
_PLAIN_NUMBER = r"[-+]?[0-9.][0-9.,]*([eE][-+]?[0-9]+)?%?"


class Column(NamedTuple):
    name: str
    is_computed: bool
    is_json: bool = False
    """It holds the text of JSON values, and a null where a line had no such key."""


class Output:
    """Where a table goes. A file is replaced only once every row is done."""

    def __init__(self, path: str) -> None:
        self.path, self.is_file, self.doing = path, path != "-", f"write {path}"
        *_, ending = endings = Path(path).name.lower().split(".")[1:] or [""]
        self.compression = _COMPRESSIONS.get(ending)
        ending = ["", *endings][-2] if self.compression else ending
        self.format = _FORMATS.get(ending, "csv")
        if _OTHER_FORMATS.fullmatch(ending) or (self.compression and self.format == "parquet"):
            raise UsageError(
                f"cannot write {path}: it would be no .{endings[-1]} file; name it .csv, .tsv, .jsonl or .parquet"
            )
        self.form: Form = {"parquet": "values", "jsonl": "json"}.get(self.format, "cells")  # type: ignore[assignment]
        self.takes = "arrow" if self.format == "parquet" else "text"
        self._schema: Any = None

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        if not self.is_file:
            sys.stdout.flush()
            yield sys.stdout.buffer
            return
        with replacing(self.path) as draft, draft.open("wb") as file:
            if not self.compression:
                yield file
                return
            with pa.CompressedOutputStream(file, self.compression) as packed:
                yield packed

    def write(self, database: Database, columns: Sequence[Column], batches: Iterator[Sequence[Any]]) -> None:
        """Raises `Reread` if a batch needs wider types than Parquet has been given. They are known the next time."""
        names = [each.name for each in columns]
        for name, count in Counter(names).items() if self.form != "cells" else ():
            if count > 1:
                raise InputError.of(ValueError, f"cannot {self.doing}: it would have {count} columns named `{name}`")
        arrays = ([self._as_arrow(each) for each in batch] for batch in batches)
        with failing_to(self.doing), self._opened() as file:
            if self.format == "parquet":
                self._write_parquet(file, (pa.record_batch(each, names) for each in arrays))
            else:
                self._write_text(database, file, columns, arrays)

    def _as_arrow(self, column: Any) -> Any:
        """In a file of text, values of several types are each as Python prints it."""
        if isinstance(column, Spelt):
            return Spelt(self._as_arrow(column.texts))
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if isinstance(column, pa.Array) and self.format == "parquet":
            return column
        if isinstance(column, pa.Array) and not pa.types.is_duration(column.type):
            return _for_duckdb(column)
        values = column if isinstance(column, list) else column.tolist()
        classes = set(map(type, values)) - {type(None)}
        if self.format == "parquet" or (len(classes) < 2 and classes <= {bool, int, float, str}):
            return pa.array(values)
        is_json = self.format == "jsonl"
        spelt = _as_json if is_json else _as_text
        texts = pa.array([None if each is None else spelt(each) for each in values], pa.string())
        return Spelt(texts) if is_json else texts

    def _write_parquet(self, file: Any, batches: Iterator[Any]) -> None:
        import pyarrow.parquet

        first = next(batches)
        self._schema = self._schema or first.schema
        opened = pyarrow.parquet.ParquetWriter(file, self._schema, dictionary_pagesize_limit=_MOST_DICTIONARY_BYTES)
        with opened as writer, _in_order(1, lambda done: None) as submit:
            for batch in chain([first], batches):
                wider = _common_schema(self._schema, batch.schema)
                if wider != self._schema:
                    self._schema = wider
                    raise Reread
                submit(writer.write, batch.cast(wider) if batch.schema != wider else batch)

    def _write_text(
        self, database: Database, file: Any, columns: Sequence[Column], batches: Iterator[list[Any]]
    ) -> None:
        separator = "\t" if self.format == "tsv" else ","
        with TemporaryDirectory() as folder:

            def append(part: Path) -> None:
                with part.open("rb") as text:
                    shutil.copyfileobj(text, file, 1 << 20)
                part.unlink()

            def worded(batch: list[Any], part: Path) -> Path:
                arrays = {f"c{at}": getattr(each, "texts", each) for at, each in enumerate(batch)}
                given = [
                    (name, column._replace(is_json=column.is_json or isinstance(each, Spelt)), arrays[name].type)
                    for name, column, each in zip(arrays, columns, batch, strict=True)
                ]
                if self.format == "jsonl":
                    selected, options = _json_line(given), "DELIMITER e'\\x01', QUOTE '', ESCAPE ''"
                else:
                    selected, options = ", ".join(_cell(*each) for each in given), f"DELIMITER {literal(separator)}"
                target = f"{literal(str(part))} (FORMAT csv, HEADER false, {options})"
                database.query(f"COPY (SELECT {selected} FROM batch) TO {target}", arrays)
                return part

            with _in_order(_WAITING_BATCHES, append) as submit:
                for at, batch in enumerate(batches):
                    if not at and self.format != "jsonl":
                        csv.writer(header := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(
                            each.name for each in columns
                        )
                        file.write(header.getvalue().encode())
                    submit(worded, batch, Path(folder, str(at)))


def _for_duckdb(column: Any) -> Any:
    """It would give zoned times in UTC, and it lacks two of Arrow's types."""
    if getattr(column.type, "tz", None):
        return pc.replace_substring_regex(pc.strftime(column, "%Y-%m-%d %H:%M:%S%Ez"), r"\.0+([-+])", r"\1")
    if pa.types.is_decimal256(column.type):
        return Spelt(column.cast(pa.string()))
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{_as_json(_as_text(key))}:{_as_json(each)}" for key, each in value.items())
        return f"{{{','.join(members)}}}"
    if isinstance(value, _SEQUENCES):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, float | Decimal):
        return str(value) if Decimal(value).is_finite() else "null"
    return json.dumps(value, ensure_ascii=False, default=str)


def _as_text(value: Any) -> str:
    return _as_json(value) if isinstance(value, (dict, *_SEQUENCES)) else str(value)


@contextmanager
def _in_order(threads: int, finish: Callable[[Any], None]) -> Iterator[Callable[..., None]]:
    """Gives a function that has work done on other threads. `finish` gets each outcome in turn."""
    waiting = deque[Future[Any]]()

    def submit(*call: Any) -> None:
        waiting.append(pool.submit(*call))
        if len(waiting) > threads:
            finish(waiting.popleft().result())

    with ThreadPoolExecutor(threads) as pool:
        yield submit
        for each in waiting:
            finish(each.result())


def _is_text(type: Any) -> bool:
    return bool(pa.types.is_string(type) or pa.types.is_large_string(type) or pa.types.is_string_view(type))


def _cell(name: str, column: Column, type: Any) -> str:
    """A spreadsheet would run computed text that starts like a formula, so that gets a mark."""
    if pa.types.is_nested(type):
        return f"to_json({name})"
    if not (column.is_computed and _is_text(type)):
        return name
    is_risky = f"ascii({name}) IN (9, 13, 43, 45, 61, 64) AND NOT regexp_full_match({name}, {literal(_PLAIN_NUMBER)})"
    return f"CASE WHEN {is_risky} THEN '''' || {name} ELSE {name} END"


def _json_line(given: Sequence[tuple[str, Column, Any]]) -> str:
    """A decimal keeps its digits, and a float that JSON cannot hold is null."""
    members = []
    for name, column, type in given:
        value = f"{name}::VARCHAR" if column.is_json or pa.types.is_decimal(type) else f"to_json({name})::VARCHAR"
        value = f"CASE WHEN isfinite({name}) THEN {value} END" if pa.types.is_floating(type) else value
        value = value if column.is_json and not column.is_computed else f"coalesce({value}, 'null')"
        members.append(f"{literal(_as_json(column.name) + ':')} || {value}")
    return f"'{{' || concat_ws(',', {', '.join(members)}) || '}}'"


def _common_schema(first: Any, second: Any) -> Any:
    if first == second:
        return first
    fields = pa.unify_schemas([first, second], promote_options="permissive")
    narrow = [
        pa.types.is_decimal256(each.type) and not pa.types.is_decimal256(first.field(each.name).type) for each in fields
    ]
    return pa.schema(
        each.with_type(pa.decimal128(38, each.type.scale)) if is_narrow else each
        for each, is_narrow in zip(fields, narrow, strict=True)
    )
