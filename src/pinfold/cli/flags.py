"""The library's options as flags, and values as the command line spells them."""

from __future__ import annotations

import argparse
import ast
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin

from pinfold import Dialect, Error, FormulaOptions, InputError, Limits

CHOICES = {
    name: get_args(member)
    for name, annotation in FormulaOptions.__annotations__.items()
    for member in get_args(annotation)
    if get_origin(member) is Literal
}
TYPES = ("str", "int", "float", "decimal", "bool", "date", "datetime")
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_WORDS = {"true": True, "false": False, "none": None, "nil": None}


class UsageError(Error):
    """The flags or arguments are wrong."""


def _amount(text: str) -> float | None:
    if text.lower() == "none":
        return None
    match = re.fullmatch(r"(\d[\d_]*(?:\.\d+)?(?:e-?\d{1,2})?|\.\d+)\s*([kmg]?)(?:i?b)?", text.lower())
    if match is None:
        raise argparse.ArgumentTypeError(f"expected a number such as 0.5, 1000 or 64M, or `none`, not `{text.strip()}`")
    return float(match[1]) * _UNITS[match[2]]


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no text encoding `{name}`") from None
    return name


class _Types(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, given: Any, flag: str | None = None) -> None:
        name, _, type = given.rpartition("=")
        if not name.strip() or type.strip() not in TYPES:
            raise argparse.ArgumentError(self, f"expected NAME={'|'.join(TYPES)}, not `{given.strip()}`")
        namespace.type = namespace.type | {name.strip(): type.strip()}


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--on-error", choices=("raise", "null"), default="raise", help="what a row that fails gives")
    parser.add_argument("--threads", type=int, metavar="N")
    group = parser.add_argument_group("how the file is read")
    group.add_argument(
        "--type", action=_Types, default={}, metavar="NAME=TYPE", help=f"a column's type: {', '.join(TYPES)}"
    )
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--date-format", metavar="FORMAT", help="how dates are spelt, such as %%d/%%m/%%Y, or `serial`")
    group.add_argument("--encoding", type=encoding, metavar="NAME", help="if it is not UTF-8")
    group.add_argument("--null", action="append", default=[], metavar="TEXT", help="a cell that counts as empty")


def require_files() -> None:
    if not (find_spec("duckdb") and find_spec("pyarrow")):
        raise InputError.of(ImportError, "reading and writing files needs the extra pinfold[files]")


def add_options(parser: argparse.ArgumentParser, formulas: bool) -> None:
    group = parser.add_argument_group("how it is compiled")
    for name in CHOICES if formulas else ("backend", "ssa"):
        group.add_argument(f"--{name}", choices=CHOICES[name])
    group.add_argument("--no-optimize", dest="optimize", action="store_const", const=False, help="run no passes")
    group.add_argument("--dialect", metavar="FILE")
    group.add_argument("--allow-unsafe", action="store_const", const=True, help="let integers become pointers")
    if formulas:
        parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="give a name one value")
    limits = parser.add_argument_group("limits, each a number or `none`")
    for field in fields(Limits):
        flag, note = (
            "--max-output" if field.name == "output" else f"--{field.name.replace('_', '-')}",
            f"default {field.default}",
        )
        limits.add_argument(
            flag, dest=f"most_{field.name}", type=_amount, default=argparse.SUPPRESS, metavar="N", help=note
        )


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    given = vars(arguments)
    amounts = {key.removeprefix("most_"): value for key, value in given.items() if key.startswith("most_")}
    options = {name: given[name] for name in (*CHOICES, "optimize", "allow_unsafe") if given.get(name) is not None}
    options["limits"] = Limits(
        **{name: n if n is None or name.endswith("seconds") else int(n) for name, n in amounts.items()}
    )
    if arguments.dialect:
        options["dialect"] = Dialect.load(arguments.dialect)
    return options


def value_of(text: str) -> Any:
    """A Python literal or an ISO date, or else the text itself."""
    word = text.strip()
    if word.lower() in _WORDS:
        return _WORDS[word.lower()]
    if re.fullmatch(r"\d{4}-\d\d-\d\d([ T].*)?", word):
        with suppress(ValueError):
            return (date if len(word) == len("2000-01-01") else datetime).fromisoformat(word)
    if re.fullmatch(r"0\d+", word):  # A code, although Python would read 00 as a number.
        return text
    if re.fullmatch(r"[-+]?(inf|nan)", word):
        return float(word)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = ast.literal_eval(word)
        return value if not isinstance(value, tuple) or word.startswith("(") else text
    return text


def values_of(arguments: argparse.Namespace) -> dict[str, Any]:
    pairs = [each.partition("=") for each in arguments.set]
    for name, equals, _ in pairs:
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not `{name}`")
    return {name.strip(): value_of(text) for name, _, text in pairs}


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if nothing fails."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError.of(OSError, f"cannot write {path}: it is not a regular file")
    target = target.resolve()
    try:
        folder = TemporaryDirectory(prefix=".pinfold-", dir=target.parent)
    except OSError as error:
        raise InputError.of(OSError, f"cannot write {path}: {error.strerror}") from None
    with folder:
        draft = Path(folder.name, f"draft{target.suffix}")
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode | draft.stat().st_mode & 0o111)
        os.replace(draft, target)
