"""DuckDB as the command uses it, and the wording of its errors and of Arrow's."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Any, Self
from weakref import WeakSet

import pyarrow as pa

from pinfold import Error, InputError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
ENCODING = "it is not text in the expected encoding; pass one such as --encoding cp1252 or --encoding utf-16"


def literal(text: str) -> str:
    """A text as SQL."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


class Database:
    """DuckDB, which starts on first need: a Parquet file may have none. Any thread may use it."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._cursors = WeakSet[Any]()
        self._lock = Lock()

    def _cursor(self) -> Any:
        with self._lock:
            if self._connection is None:
                import duckdb

                self._connection = duckdb.connect(config=_SETTINGS)
                self._connection.execute("SET enable_progress_bar = false; SET GLOBAL TimeZone = 'UTC'")
            self._cursors.add(cursor := self._connection.cursor())
            return cursor

    def query(self, sql: str, batch: Mapping[str, Any] | None = None) -> Any:
        """The relation that a query gives. It may read some Arrow arrays, as `batch`."""
        cursor = self._cursor()
        if batch:
            cursor.register("batch", pa.record_batch(batch).__arrow_c_stream__())
        return cursor.sql(sql)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        is_interrupted = isinstance(error, RuntimeError) and str(error) == "Query interrupted"
        for cursor in list(self._cursors):
            cursor.interrupt()  # Ctrl-C ends only the wait, and closing would let the query finish.
        if self._connection is not None:
            self._connection.close()
        if is_interrupted:
            raise KeyboardInterrupt from None


@contextmanager
def failing_to(doing: str) -> Iterator[None]:
    """Word an error of a file or of a library as the command's own."""
    try:
        yield
    except (
        getattr(sys.modules.get("duckdb"), "Error", OSError),
        pa.ArrowException,
        OSError,
        UnicodeError,
        RecursionError,
    ) as error:
        if isinstance(error, Error | BrokenPipeError):
            raise
        said = getattr(error, "strerror", None) or str(error)
        said = re.split(r"\n\s*(?:Possible|LINE|Try|file ?=)", said)[0].removeprefix("Invalid Input Error: ")
        if isinstance(error, UnicodeDecodeError) or re.search("Invalid unicode|invalid UTF-8", said):
            said = ENCODING
        said = re.sub(
            r' in file ".*?"', "", "; ".join(line.strip()[:200] for line in said.splitlines() if line.strip())
        )
        raise InputError.of(OSError, f"cannot {doing}: {said[:500]}") from None
