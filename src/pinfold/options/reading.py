"""Source text, from a caller or from a file."""

from __future__ import annotations

import os

from pinfold.errors import CompileError, InputError

MOST_CHARACTERS = 32_000_000


def clean_text(text: object, what: str, most: int = MOST_CHARACTERS) -> str:
    """The text without a byte-order mark, and with one kind of line end."""
    if not isinstance(text, str):
        raise InputError.of(TypeError, f"{what} must be a str, not {type(text).__name__}")
    if len(text) > most:
        raise CompileError.single("limit.source", f"{what} may not pass the size limit of {most:,} characters")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            return file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise InputError.of(type(error), f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError.of(ValueError, f"cannot read {os.fspath(path)}: it is not UTF-8 text") from None
