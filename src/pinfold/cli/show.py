"""`pinfold show`."""

from __future__ import annotations

import os
from argparse import Namespace

from pinfold import Formula, InputError, show
from pinfold.cli.flags import options_of, values_of

_MOST_READ = 1 << 20
"""Characters. That is more than a formula may have."""


def _formula_text(given: str) -> str:
    if not os.path.isfile(given):
        return given
    try:
        with open(given, encoding="utf-8") as file:
            return file.read(_MOST_READ)
    except UnicodeDecodeError:
        raise InputError.of(ValueError, f"cannot read {given}: it is not UTF-8 text") from None


def show_command(arguments: Namespace) -> None:
    """Print a program or a formula. A formula's names are floats, but each one in --set has its value's type."""
    options = options_of(arguments)
    if arguments.file.lower().endswith((".rad", ".ril", ".air")):
        print(show(arguments.file, arguments.stage, **options), end="")
        return
    text, given = _formula_text(arguments.file), {name: type(value) for name, value in values_of(arguments).items()}
    types = dict.fromkeys(Formula(text, **options).inputs, float) | given
    print(show(Formula(text, types, **options), arguments.stage), end="")
