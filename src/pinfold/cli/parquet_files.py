"""Parquet files. Arrow reads them, where DuckDB would lose durations, zones and wide decimals."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from pinfold import InputError
from pinfold.cli.sources import Form, Holds, Source


class ParquetFile(Source):
    def __init__(self, path: Path) -> None:
        self.file = pyarrow.parquet.ParquetFile(path, pre_buffer=False)
        self.schema = self.file.schema_arrow
        self.header, self.rows = self.schema.names, self.file.metadata.num_rows

    def close(self) -> None:
        self.file.close()

    def holds(self, column: int) -> Holds:
        kind = self.schema.types[column]
        return "text" if pa.types.is_string(kind) or pa.types.is_large_string(kind) else "values"

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        names = [self.header[at] for at, _ in columns]
        for name in (each for each in names if self.header.count(each) > 1):
            raise InputError.of(ValueError, f"the file has {self.header.count(name)} columns named `{name}`")
        batches = (batch.select(names) for batch in self.file.iter_batches(rows, columns=list(dict.fromkeys(names))))
        return pa.RecordBatchReader.from_batches(pa.schema(map(self.schema.field, names)), batches)
