"""DuckDB as the command uses it, and the wording of its errors and of Arrow's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from pinfold import Error, InputError

ENCODING = "it is not text in the expected encoding; pass one such as --encoding cp1252 or --encoding utf-16"


def literal(text: str) -> str:
    """A text as SQL."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


@contextmanager
def connected() -> Iterator[Any]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("SET enable_progress_bar = false; SET GLOBAL TimeZone = 'UTC'")
        try:
            yield connection
        except RuntimeError as error:
            if str(error) != "Query interrupted":
                raise
            connection.interrupt()  # Ctrl-C ends only the wait, and closing would let the query finish.
            raise KeyboardInterrupt from None


def query_on(connection: Any, columns: dict[str, Any], query: str) -> Any:
    """Run a query on some Arrow arrays, which it calls `batch`. Any thread may."""
    cursor = connection.cursor()
    cursor.register("batch", pa.record_batch(columns).__arrow_c_stream__())
    return cursor.execute(query)


@contextmanager
def failing_to(doing: str) -> Iterator[None]:
    """Word an error of a file or of a library as the command's own."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeDecodeError) as error:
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
