"""Reads the command line, runs a command, and turns each kind of failure into a message and an exit status."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pinfold import CompileError, Error, Trap, __version__
from pinfold.cli.flags import UsageError, add_file_options, add_options

DONE, REFUSED, USAGE, TRAPPED, INTERRUPTED = 0, 1, 2, 3, 130
STAGES = ("air", "ssa", "opt", "llvm", "asm", "dot")
_PATHS = ("file", "files", "output", "rules", "dialect")
_AS_FLAGS = {'nulls="propagate"': "--nulls propagate", 'missing="none"': "--missing none"}


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of the whole command line, and that of each command."""
    parser = argparse.ArgumentParser(
        "pinfold",
        description="Run formulas and small programs that you do not trust.",
        epilog="Exit status: 0 done, 1 refused, 2 usage, 3 trapped.",
    )
    parser.add_argument("--version", action="version", version=f"pinfold {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, formulas: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_options(added, formulas)
        return added

    evaluate = command("eval", "evaluate a formula once, or for each row of a file", formulas=True)
    evaluate.add_argument("formula", metavar="FORMULA")
    evaluate.add_argument("file", metavar="FILE", nargs="?")
    evaluate.add_argument("-o", "--output", metavar="OUT", help="write a column `result` to this file, or to -")
    add_file_options(evaluate)

    table = command("table", "add columns to a CSV, JSON Lines or Parquet file, filter it or convert it", formulas=True)
    table.add_argument("file", metavar="FILE")
    table.add_argument("--add", action="append", default=[], metavar="NAME=FORMULA", help="add or replace a column")
    table.add_argument("--rules", action="append", default=[], metavar="RULES.toml", help="add a column for each rule")
    table.add_argument("--where", action="append", metavar="FORMULA", help="keep the rows for which this is true")
    chosen = table.add_mutually_exclusive_group()
    chosen.add_argument("--keep", action="append", default=[], metavar="A,B", help="write only these columns")
    chosen.add_argument("--drop", action="append", default=[], metavar="A,B", help="write all columns but these")
    table.add_argument("-o", "--output", metavar="OUT", help="a .csv, .tsv, .jsonl or .parquet file")
    add_file_options(table)

    run = command("run", "compile a program, verify it, run it and print its result")
    run.add_argument("file", metavar="FILE")
    run.add_argument("arguments", metavar="ARG", nargs="*", help="numbers, true or false, text, or lists such as [1,2]")
    run.add_argument("--entry", metavar="NAME", help="the function to call, if not `main`")

    check = command("check", "report every problem in programs, without running them")
    check.add_argument("files", metavar="FILE", nargs="+")
    check.add_argument("--json", action="store_true", help="print the diagnostics as a JSON list")

    show = command("show", "print a program or a formula at one stage of compiling", formulas=True)
    show.add_argument("file", metavar="FILE", help="a program or a formula's file, or a formula itself")
    show.add_argument("--stage", choices=STAGES, default="opt")

    build = command("build", "compile a program ahead of time")
    build.add_argument("file", metavar="FILE")
    build.add_argument("-o", "--output", metavar="OUT", required=True)
    build.add_argument(
        "--target", default="host", metavar="TRIPLE", help="host, aarch64-linux-gnu or riscv64-linux-gnu"
    )
    build.add_argument("--emit", choices=("exe", "obj", "asm"), default="exe")
    build.add_argument("--entry", default="main", metavar="NAME")
    return parser, commands.choices


def _parse(words: Sequence[str]) -> argparse.Namespace:
    """Read the words. A formula or a number may start with a minus, and flags may stand between the others."""
    parser, commands = _parsers()
    if not words or words[0] not in commands:
        return parser.parse_args(words)
    flags = ("-o", "-h")
    shielded = [
        f" {word}" if word[:1] == "-" and word[1:2] not in ("-", "") and word not in flags else word
        for word in words[1:]
    ]
    arguments: argparse.Namespace = commands[words[0]].parse_intermixed_args(shielded)
    originals = dict(zip(shielded, words[1:], strict=True))

    def restored(name: str, word: str) -> str:
        """A word as it was typed. Unless it names a file, what the locale could not decode is taken for UTF-8."""
        word = originals.get(word, word)
        return word if name in _PATHS else word.encode(errors="surrogateescape").decode(errors="replace")

    for name, value in vars(arguments).items():
        if isinstance(value, str):
            setattr(arguments, name, restored(name, value))
        elif isinstance(value, list):
            value[:] = [restored(name, each) for each in value]
    if "type" in arguments:
        arguments.type = {restored("type", name): type for name, type in arguments.type.items()}
    arguments.command = words[0]
    return arguments


def _own_the_process() -> None:
    """Settings that only a command may make, and a library may not."""
    if sys.stdout.encoding.lower() in ("ascii", "ansi_x3.4-1968"):  # It stands for no locale at all.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would spin, and have no work.
    gc.set_threshold(50_000)  # Imports make many objects, and no garbage.
    atexit.register(gc.freeze)


def main(words: Sequence[str] | None = None) -> int:
    if words is None:
        _own_the_process()
    arguments = _parse(sys.argv[1:] if words is None else words)
    module = arguments.command if arguments.command in ("eval", "show", "table") else "programs"
    try:
        status: int | None = getattr(import_module(f"pinfold.cli.{module}"), f"{arguments.command}_command")(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
    except (Error, OSError, UnicodeError) as error:
        sys.stdout.flush()
        said = str(error) if isinstance(error, Trap | CompileError) else f"pinfold: {error}"
        if isinstance(error, UnicodeEncodeError):
            said = (
                f"pinfold: {error.object[error.start]!a} cannot be written as {error.encoding}; write to a file with -o"
            )
        for option, flag in _AS_FLAGS.items():
            said = said.replace(f"pass {option}", f"pass {flag}")
        print(said, file=sys.stderr)
        return TRAPPED if isinstance(error, Trap) else USAGE if isinstance(error, UsageError) else REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    return status or DONE
