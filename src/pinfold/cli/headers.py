"""Finds the header of a CSV file, and names in a header."""

from __future__ import annotations

import csv
import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pinfold import InputError

_SEPARATORS = ",;\t|"

Wanted = Mapping[str, bool]
"""Names, each with whether it may differ in case and spacing from its column's."""


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def _places(wanted: Wanted, names: Sequence[str]) -> dict[str, list[int]]:
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        exact.setdefault(name, []).append(index)
        loose.setdefault(_loosely(name), []).append(index)
    places = {name: exact.get(name) or (lax and loose.get(_loosely(name))) for name, lax in wanted.items()}
    return {name: found for name, found in places.items() if found}


def positions(wanted: Wanted, names: Sequence[str]) -> dict[str, int]:
    """Where each of the wanted names is, if it is there."""
    places = _places(wanted, names)
    for name, found in places.items():
        if len(found) > 1:
            raise InputError.of(ValueError, f"the file has {len(found)} columns named `{name}`")
    return {name: index for name, (index,) in places.items()}


def required(flag: str, wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each name that a flag gives is."""
    found = positions(dict.fromkeys(wanted, True), names)
    for name in (each for each in wanted if each not in found):
        near = "".join(f"; did you mean `{each}`?" for each in difflib.get_close_matches(name, names, 1))
        raise InputError.of(ValueError, f"{flag} names `{name}`, which is no column{near}")
    return [found[name] for name in wanted]


class Header(NamedTuple):
    lines_before: int
    separator: str
    names: list[str]
    is_padded: bool
    """Spaces stand beside its separators, so those round the cells below are layout too."""
    fits_rows: bool
    """It is as wide as most rows, and is mostly filled, which a title is not."""


def find_header(lines: list[str], wanted: Wanted) -> Header | None:
    """The line and the separator that show the most of the wanted names, or else that suit the rows.

    DuckDB's own sniffer is not asked: one ragged row makes it take a wrong separator, or a later line for the header.
    """
    headers = []
    for separator in _SEPARATORS:
        rows: list[tuple[int, list[str], list[str]]] = []
        with suppress(csv.Error):
            tight, as_typed = (csv.reader(lines, delimiter=separator, skipinitialspace=skip) for skip in (True, False))
            before = 0
            for names, typed in zip(tight, as_typed, strict=False):
                rows += [(before, names, typed)] * any(map(str.strip, names))
                before = tight.line_num
        widths = Counter(len(names) for _, names, _ in reversed(rows))
        for before, names, typed in rows:
            padded = len(typed) > 1 and all(name != name.strip(" ") for name in typed[1:-1] or typed[-1:])
            fits = len(names) == widths.most_common(1)[0][0] > 1 and 2 * sum(map(bool, names)) > len(names)
            headers.append(
                Header(before, separator, [each.strip(" ") for each in names] if padded else names, padded, fits)
            )

    def merit(header: Header) -> tuple[int, ...]:
        found = len(_places(wanted, header.names))
        return found, len(header.names) > 1 if found else header.fits_rows, -header.lines_before, len(header.names)

    return max(headers, key=merit, default=None)
