"""Opens the file that a command reads. What it is follows from its content."""

from __future__ import annotations

import os
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from pinfold import InputError
from pinfold.cli.csv_files import CsvFile
from pinfold.cli.database import Database, failing_to
from pinfold.cli.headers import Wanted
from pinfold.cli.json_lines import JsonLines, is_object
from pinfold.cli.sources import HeaderChanged, OneRow, Source

_HEAD_LINES = 40
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def work_on_file(arguments: Namespace, wanted: Wanted, work: Callable[[Database, Source], None]) -> None:
    """Call `work` with the database and the file, and again if its header turns out otherwise."""
    given = arguments.file
    with Database() as database, TemporaryDirectory() as folder:
        with failing_to(f"read {given}"):
            source = _opened(database, given, Path(folder), arguments.encoding, wanted) if given else OneRow()
        with closing(source):
            with suppress(HeaderChanged):
                return work(database, source)
            return work(database, source)


def _opened(database: Database, given: str, folder: Path, encoding: str | None, wanted: Wanted) -> Source:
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
        from pinfold.cli.parquet_files import ParquetFile

        source = ParquetFile(path)
        source.doing = doing
        return source
    compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
    text = CsvFile(database, path, folder, compression, encoding)
    with text.opened() as lines:
        head = list(islice(lines, _HEAD_LINES))
    if any("\0" in line for line in head):
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "")
    first = next((line for line in head if line.strip()), "")
    if re.match(r"\s*(\[\s*(\{|$)|\{\s*$)", first):
        raise InputError.of(
            ValueError, f"cannot {doing}: it is one JSON value, and JSON Lines has an object on each line"
        )
    if is_object(first) or re.search(r"\.(jsonl|ndjson)(\.\w+)?$", given.lower()):
        source = JsonLines(database, path, folder, compression, encoding)
        source.doing = doing
        with pa.input_stream(path, compression) as raw:
            source.open(head, raw.read(3) == b"\xef\xbb\xbf", wanted)
        return source
    text.doing = doing
    text.open(head, wanted)
    return text
