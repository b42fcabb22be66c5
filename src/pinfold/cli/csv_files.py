"""CSV files, with any of the usual separators."""

from __future__ import annotations

import csv
import io
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from pinfold import InputError
from pinfold.cli.database import literal
from pinfold.cli.headers import Wanted, find_header
from pinfold.cli.sources import MOST_LINE_BYTES, Form, Reread, TextFile

_NO_SEPARATOR = "\x1f"


class CsvFile(TextFile):
    """DuckDB's reader is strict. A file that it refuses is read a row at a time, to mend it or to say why not."""

    def open(self, head: list[str], wanted: Wanted) -> None:
        header = find_header(head, wanted)
        if header is None:
            raise InputError.of(ValueError, f"cannot {self.doing}: it has no header line")
        self.layout, self.header = header, header.names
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

    def _make_sure(self) -> Exception:
        """Copy the rows with one kind of line end, and none that is only spaces."""
        csv.field_size_limit(MOST_LINE_BYTES)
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
        self.is_copied = self.is_sure = True
        return Reread()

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
        } | ({"max_line_size": MOST_LINE_BYTES, "new_line": "'\\r\\n'"} if self.is_sure else {})
        listed = ", ".join(f"{name} = {value}" for name, value in options.items())
        source = f"read_csv({self.arguments(self.is_copied)}, {listed})"
        if len(cells) > 1:
            source += f" WHERE coalesce({', '.join(cells)}) IS NOT NULL"
        cell = "nullif(trim(c{}), '')" if self.layout.is_padded else "c{}"
        return self.stream([cell.format(at) for at, _ in columns], source, rows)
