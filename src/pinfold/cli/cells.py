"""Gives a CSV file's columns their types. A type holds only if every cell of the column has it.

Each column's reading is guessed from a sample, and one pass over the file looks for cells that refute the guesses.
Those join the samples and the guessing starts again, so a file with no late surprise is read once. Where two readings
hold and differ, as with 01/02/2024 or 1,234, it stops and names the flag that settles the matter.
"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from pinfold import InputError

_SAMPLE_ROWS = 2048
_PADDING = " \t\u00a0"
_NULL_WORDS = ("", "na", "n/a", "#n/a", "null", "none", "-", "\\n")
_DAY_FORMATS = (
    "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y",
    "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_CLOCK_FORMATS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


class Usage(Protocol):
    """What the formula does with a name."""

    def needs_text(self, name: str) -> bool: ...

    def computes_with(self, name: str) -> bool: ...


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Reading(NamedTuple):
    """`value` is SQL over `<cell>`, for a cell that matches `pattern`. `setting` is the flag that would choose it."""

    pattern: str
    value: str
    setting: str = ""

    def of(self, word: str) -> str:
        return self.value.replace("<cell>", word)

    def checked(self, word: str) -> str:
        """NULL for a cell that is not of this kind."""
        return f"CASE WHEN regexp_full_match({word}, {literal(self.pattern)}) THEN {self.of(word)} END"


_INTEGER = Reading(r"[-+]?\d+", "TRY_CAST(<cell> AS BIGINT)")
_NOTHING = Reading("", "CAST(NULL AS DOUBLE)")
_BOOL = Reading("(?i)true|false", "TRY_CAST(<cell> AS BOOLEAN)")
_ISO_DAY, _ISO_TIME = r"\d{4}-\d\d?-\d\d?", r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?)?"
_ISO = [
    Reading(_ISO_DAY, "TRY_CAST(<cell> AS DATE)"),
    Reading(_ISO_DAY + _ISO_TIME, "TRY_CAST(<cell> AS TIMESTAMP)"),
    Reading(_ISO_DAY + _ISO_TIME + r" ?(Z|[-+]\d\d(:?\d\d)?)", "TRY_CAST(<cell> AS TIMESTAMPTZ)"),
]


def _numbers(mark: str) -> list[Reading]:
    """Whole numbers with grouping, any number without, and any number with."""
    group = "[" + ("," if mark == "." else ".") + " '\u2019\u00a0\u202f]"
    plain = rf"[-+]?((\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"
    whole = rf"[-+]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    bare = f"replace(regexp_replace(<cell>, {literal(group)}, '', 'g'), ',', '.')"
    pointed = "<cell>" if mark == "." else "replace(<cell>, ',', '.')"
    setting = f"--decimal '{mark}'"
    return [
        Reading(whole, f"TRY_CAST({bare} AS BIGINT)", setting),
        Reading(plain, f"TRY_CAST({pointed} AS DOUBLE)", setting),
        Reading(rf"{plain}|{whole}(\{mark}\d*)?", f"TRY_CAST({bare} AS DOUBLE)", setting),
    ]


def _time(format: str) -> Reading:
    parsed = f"try_strptime(<cell>, {literal(format)})"
    value = parsed if re.search("%[HI]", format) else f"CAST({parsed} AS DATE)"
    return Reading(".*", f"CASE WHEN year({parsed}) >= 1000 THEN {value} END", f"--date-format '{format}'")


@dataclass
class _Column:
    """`text` is SQL for the cell as text, and `word` for what the readings are given. No readings means text."""

    name: str
    text: str
    sample: list[str]
    word: str = ""
    readings: list[Reading] = field(default_factory=list)
    """The guess, and then its rivals."""


class Cells:
    def __init__(self, connection: Any, table: str, separator: str, arguments: Namespace, usage: Usage) -> None:
        self.connection = connection
        self.table = table
        self.separator = separator
        self.arguments = arguments
        self.usage = usage
        self.numbers = [_INTEGER, *(reading for mark in arguments.decimal or ".," for reading in _numbers(mark))]
        self.kinds = [self.numbers, [_BOOL], _ISO]
        if arguments.date_format:
            self.kinds.insert(0, [_time(arguments.date_format)])
        else:
            self.kinds += [[_time(day + clock) for day in _DAY_FORMATS] for clock in ("", *_CLOCK_FORMATS)]
        self.count = 0

    def typed(self, cells: dict[str, str]) -> dict[str, str]:
        """SQL for each column's values. This also counts the rows."""
        columns = []
        if cells:
            head = self.connection.sql(f"SELECT {', '.join(cells.values())} FROM {self.table} LIMIT {_SAMPLE_ROWS}")
            for (name, cell), sample in zip(cells.items(), head.to_arrow_table().columns, strict=True):
                nulls = self.arguments.null
                text = f"CASE WHEN trim({cell}) NOT IN ({', '.join(map(literal, nulls))}) THEN {cell} END"
                filled = [each for each in sample.to_pylist() if each is not None and each.strip(" ") not in nulls]
                columns.append(_Column(name, text if nulls else cell, filled))
        unsettled = self.refuted([column for column in columns if self.guess(column)])
        while guessed := [column for column in unsettled if self.guess(column)]:
            unsettled = self.refuted(guessed)
        return {column.name: self.values(column) for column in columns}

    def values(self, column: _Column) -> str:
        if not column.readings or (column.readings == [_NOTHING] and not self.usage.computes_with(column.name)):
            return column.text
        return column.readings[0].of(column.word)

    def ask(self, expressions: list[str], source: str) -> Any:
        return self.connection.execute(f"SELECT {', '.join(expressions)} FROM {source}").fetchall()[0]

    def refuted(self, columns: list[_Column]) -> list[_Column]:
        """One pass over the file. Each column that is given back has a new cell in its sample."""
        asked = ["count(*)"]
        for column in columns:
            first, *rivals = values = [reading.checked(column.word) for reading in column.readings]
            misfit = " OR ".join(f"{value} IS NULL" for value in values)
            if column.readings[0] in self.numbers:
                misfit += f" OR regexp_matches({column.word}, '^0[0-9]')" * (not self.may_be_padded(column))
            differs = " OR ".join(f"{first} <> {rival}" for rival in rivals) or "false"
            tests = f"{column.word} IS NOT NULL AND ({misfit})", differs
            asked += [f"any_value(CASE WHEN {test} THEN {column.text} END)" for test in tests]
        self.count, *found = self.ask(asked, self.table)
        refuted = []
        for column, misfit, differing in zip(columns, found[::2], found[1::2], strict=True):
            if misfit is not None:
                column.sample.append(misfit)
                refuted.append(column)
            elif differing is not None:
                choice = " or ".join(reading.setting for reading in column.readings)
                message = f"`{differing}` in the column `{column.name}` can be read two ways; pass {choice}"
                raise InputError.of(ValueError, message)
        return refuted

    def may_be_padded(self, column: _Column) -> bool:
        """A leading zero makes a code, such as 01234, unless the formula computes with it."""
        padded = any(re.match(r"0[0-9]", cell.strip(_PADDING)) for cell in column.sample)
        return padded and self.usage.computes_with(column.name)

    def guess(self, column: _Column) -> bool:
        """Choose the readings that the sample allows. False if the column is text, which nothing can refute."""
        column.readings = []
        if self.usage.needs_text(column.name):
            return False
        words = [word for cell in column.sample if (word := cell.strip(_PADDING)).lower() not in _NULL_WORDS]
        column.word = column.text
        if words != column.sample:  # Tidying is slow, so it is done only where it is needed.
            trimmed = f"trim({column.text}, {literal(_PADDING)})"
            column.word = (
                f"CASE WHEN lower({trimmed}) NOT IN ({', '.join(map(literal, _NULL_WORDS))}) THEN {trimmed} END"
            )
        column.readings = self.fitting(words) if words else [_NOTHING]
        if column.readings and column.readings[0] in self.numbers:
            if any(re.match(r"0[0-9]", word) for word in words) and not self.may_be_padded(column):
                column.readings = []
        elif not column.readings and self.is_dirty(column, words):
            self.clean(column, words)
        return bool(column.readings)

    def counts(self, words: list[str]) -> Iterator[dict[Reading, int]]:
        """For each kind, how many of the words each of its readings takes."""
        listed = ", ".join(map(literal, words))  # Handing them over as an array would import pandas.
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE sample AS SELECT unnest([{listed}]) AS word")
        all_whole = all(re.fullmatch(_INTEGER.pattern, word) for word in words)
        for kind in self.kinds:
            # A float would round whole numbers that are past 64 bits.
            readings = [_INTEGER] if all_whole and kind is self.numbers else kind
            found = self.ask([f"count({reading.checked('word')})" for reading in readings], "sample")
            yield dict(zip(readings, found, strict=True))

    def fitting(self, words: list[str]) -> list[Reading]:
        """The first reading that takes every word, and the first that does for each other setting of its flag."""
        for counts in self.counts(words):
            if fits := [reading for reading, count in counts.items() if count == len(words)]:
                if not fits[0].setting or (self.separator == "," and fits[0] == _numbers(".")[1]):
                    return fits[:1]
                settings = dict.fromkeys(reading.setting for reading in fits)
                return [next(reading for reading in fits if reading.setting == setting) for setting in settings]
        return []

    def is_dirty(self, column: _Column, words: list[str]) -> bool:
        """It is meant to hold numbers or dates. As text, `*` would repeat its cells and `<` would sort 10 before 9."""
        with_digits = sum(bool(re.match(r"(\W*|[A-Za-z]+ )\d", word)) for word in words)
        return 2 * with_digits >= len(words) and self.usage.computes_with(column.name)

    def clean(self, column: _Column, words: list[str]) -> None:
        """Under --on-error null, a minority of cells of the wrong kind count as empty. Else the first one is named."""
        counts = max(self.counts(words), key=lambda counts: max(counts.values()))
        best = max(counts, key=counts.__getitem__)
        kind = "a 64-bit number" if best in self.numbers else "a date"
        kind = kind if counts[best] else "a number or a date"
        forgivable = 2 * counts[best] >= len(words)
        if forgivable and self.arguments.on_error == "null":

            def kept(word: str) -> str:
                taken = " OR ".join(f"{reading.checked(word)} IS NOT NULL" for reading in counts)
                return f"CASE WHEN {taken} THEN {word} END"

            (clean,) = self.ask([f"list(word) FILTER ({kept('word')} IS NOT NULL)"], "sample")
            if fits := self.fitting(clean):
                column.word, column.readings = kept(column.word), fits
                return
        numbered = f"(SELECT row_number() OVER () - 1 AS row, {column.word} AS word FROM {self.table})"
        misfit = f"word IS NOT NULL AND {best.checked('word')} IS NULL"
        row, word = self.ask(["row", "word[:80]"], f"{numbered} WHERE {misfit} LIMIT 1")
        advice = f"correct it, or pass --null {literal(word)}" + " or --on-error null" * (
            forgivable and self.arguments.on_error != "null"
        )
        raise InputError.of(ValueError, f"`{word}` in the column `{column.name}` (row {row}) is not {kind}; {advice}")
