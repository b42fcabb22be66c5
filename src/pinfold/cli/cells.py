"""Gives a CSV file's columns their types. A type holds only if every cell of the column has it, so nothing is rounded.

Where two readings fit and differ, as with 01/02/2024 or 1,234, it stops and names the flag that settles the matter.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from pinfold.errors import InputError

_SAMPLE_ROWS = 2048
_NULL_WORDS = ("na", "n/a", "#n/a", "null", "none", "-", "\\n")
_DAY_FORMATS = [
    *(
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%d/%m/%y",
        "%m/%d/%y",
        "%d.%m.%y",
    ),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def one_row_of(connection: Any, query: str) -> Any:
    return next(iter(connection.execute(query).fetchall()), None)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Reading(NamedTuple):
    """SQL over `{0}` that gives the value, or NULL if the cell is not of this kind."""

    kind: str
    name: str
    sql: str


def _matching(pattern: str, value: str) -> str:
    return (
        f"CASE WHEN regexp_full_match({{0}}, {literal(pattern).replace('{', '{{').replace('}', '}}')}) THEN {value} END"
    )


def _numbers(mark: str) -> list[Reading]:
    """The first is the quick one, for cells with no grouping."""
    group = r"[, '\x{a0}\x{202f}]" if mark == "." else r"[. '\x{a0}\x{202f}]"
    digits = rf"[-+]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    bare = f"replace(regexp_replace({{0}}, {literal(group).replace('{', '{{').replace('}', '}}')}, '', 'g'), ',', '.')"
    plain = "{0}" if mark == "." else "CASE WHEN NOT contains({0}, '.') THEN replace({0}, ',', '.') END"
    return [
        Reading("number", mark, f"TRY_CAST({plain} AS DOUBLE)"),
        Reading("number", mark, _matching(digits, f"TRY_CAST({bare} AS BIGINT)")),
        Reading("number", mark, _matching(rf"{digits}(\{mark}\d*)?", f"TRY_CAST({bare} AS DOUBLE)")),
    ]


def _times(formats: list[str]) -> list[Reading]:
    readings = []
    for format in formats:
        parsed = f"try_strptime({{0}}, {literal(format).replace('{', '{{').replace('}', '}}')})"
        parsed = f"CASE WHEN year({parsed}) >= 1000 THEN {parsed} END"
        readings.append(
            Reading(
                "time", format, parsed if any(code in format for code in ("%H", "%I")) else f"CAST({parsed} AS DATE)"
            )
        )
    return readings


_INTEGER = Reading("integer", "", _matching(r"[-+]?\d+", "TRY_CAST({0} AS BIGINT)"))
_ISO_DAY, _ISO_TIME = r"\d{4}-\d\d?-\d\d?", r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?)?"
_OTHERS = [
    Reading("bool", "", "CASE lower({0}) WHEN 'true' THEN true WHEN 'false' THEN false END"),
    Reading("day", "", _matching(_ISO_DAY, "TRY_CAST({0} AS DATE)")),
    Reading("stamp", "", _matching(_ISO_DAY + _ISO_TIME, "TRY_CAST({0} AS TIMESTAMP)")),
    Reading("zoned", "", _matching(_ISO_DAY + _ISO_TIME + r" ?(Z|[-+]\d\d(:?\d\d)?)", "TRY_CAST({0} AS TIMESTAMPTZ)")),
]


class Cells:
    def __init__(
        self, connection: Any, table: str, separator: str, arguments: Namespace, is_number: Callable[[str], bool]
    ) -> None:
        self.connection = connection
        self.table = table
        self.separator = separator
        self.arguments = arguments
        self.is_number = is_number
        formats = [arguments.date_format] if arguments.date_format else _DAY_FORMATS
        clocks = [""] if arguments.date_format else ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
        self.numbers = [_INTEGER, *(reading for mark in arguments.decimal or ".," for reading in _numbers(mark))]
        self.readings = self.numbers + _OTHERS + _times([format + clock for clock in clocks for format in formats])
        self.count = 0

    def ask(self, expressions: list[str], sampled: bool = False, rest: str = "") -> Any:
        source = "sample" if sampled else self.table
        return one_row_of(self.connection, f"SELECT {', '.join(expressions)} FROM {source} {rest}")

    def text(self, cell: str) -> str:
        nulls = self.arguments.null
        return f"CASE WHEN trim({cell}) NOT IN ({', '.join(map(literal, nulls))}) THEN {cell} END" if nulls else cell

    def word(self, cell: str, tidy: bool) -> str:
        """What is read as a number or a date. Tidying is slow, so it is tried only where it is needed."""
        if not tidy:
            return self.text(cell)
        nulls = ", ".join(map(literal, ["", *_NULL_WORDS]))
        return f"CASE WHEN lower(trim({cell})) NOT IN ({nulls}) THEN trim({self.text(cell)}, ' \u00a0\t') END"

    def fitting(self, tries: dict[str, tuple[str, list[Reading]]], sampled: bool) -> dict[str, list[Reading]]:
        """For each column, the readings that take all of its cells."""
        asked = [
            f"count({sql})"
            for word, readings in tries.values()
            for sql in (word, *(each.sql.format(word) for each in readings))
        ]
        self.count, *found = self.ask(["count(*)", *asked], sampled)
        counts, fits = iter(found), {}
        for name, (_, readings) in tries.items():
            filled = next(counts)
            fits[name] = [reading for reading in readings if next(counts) == filled and (filled or sampled)]
        return fits

    def typed(self, cells: dict[str, str]) -> dict[str, str]:
        """SQL for each column. A clean file is read once for this, with only the likeliest reading of each column."""
        self.connection.execute(
            f"CREATE TEMP TABLE sample AS SELECT {', '.join(cells.values()) or 'true'} FROM "
            f"{self.table} LIMIT {_SAMPLE_ROWS}"
        )
        plain = {name: self.word(cell, tidy=False) for name, cell in cells.items()}
        likely = self.fitting(
            {name: (word, [_INTEGER, *self.numbers[1:2]]) for name, word in plain.items()}, sampled=True
        )
        usual = {name: readings[:1] for name, readings in likely.items() if readings and not self.doubtful(plain[name])}
        held = self.fitting({name: (plain[name], readings) for name, readings in usual.items()}, sampled=False)
        return {
            name: held[name][0].sql.format(plain[name])
            if held.get(name) and not self.too_long(held[name][0], plain[name], True)
            else self.unusual(name, cell)
            for name, cell in cells.items()
        }

    def doubtful(self, word: str) -> bool:
        """Codes with leading zeros, or dots that may all be grouping."""
        zeros, grouped = self.ask(
            [
                rf"bool_or(regexp_full_match({word}, '0\d+'))",
                rf"bool_and(regexp_full_match({word}, '-?[1-9]\d{{0,2}}\.\d{{3}}')) FILTER (contains({word}, '.'))",
            ],
            True,
        )
        return bool(zeros or grouped)

    def too_long(self, reading: Reading, word: str, sampled: bool = False) -> bool:
        """Whole numbers past 64 bits, which a float would round."""
        return reading.kind == "number" and bool(
            self.ask([rf"bool_and(regexp_full_match({word}, '[-+]?\d+'))"], sampled)[0]
        )

    def unusual(self, name: str, cell: str) -> str:
        word = self.word(cell, tidy=True)
        readings = self.fitting({name: (word, self.readings)}, sampled=True)[name]
        readings = readings and self.fitting({name: (word, readings)}, sampled=False)[name]
        if not readings or self.too_long(readings[0], word):
            return self.as_text(name, cell, word)
        first = readings[0]
        if (
            first is _INTEGER
            and not self.is_number(name)
            and self.ask([rf"bool_or(regexp_full_match({word}, '0\d+'))"])[0]
        ):
            return self.text(cell)
        for other in readings:
            if other.kind != first.kind or other.name == first.name or (first.name == "." and self.separator == ","):
                continue
            if differing := self.ask(
                [word], rest=f"WHERE {first.sql.format(word)} <> {other.sql.format(word)} LIMIT 1"
            ):
                flag = "--decimal" if first.kind == "number" else "--date-format"
                choice = f"{flag} '{first.name}' or {flag} '{other.name}'"
                raise InputError.of(
                    ValueError, f"`{differing[0]}` in the column `{name}` can be read two ways; pass {choice}"
                )
        return first.sql.format(word)

    def as_text(self, name: str, cell: str, word: str) -> str:
        """Text, unless the formula computes with a column that mostly has digits: `*` would repeat its cells."""
        filled, with_digits = self.ask(
            [f"count({word})", rf"count(*) FILTER (regexp_matches({word}, '^\W*\d'))"], sampled=True
        )
        if not self.is_number(name) or 2 * with_digits < filled:
            return self.text(cell)
        if not filled and not self.ask([f"count({word})"])[0]:
            return "CAST(NULL AS DOUBLE)"
        counts = self.ask([f"count({reading.sql.format(word)})" for reading in self.numbers])
        best = self.numbers[counts.index(max(counts))]
        value = (_INTEGER if self.too_long(best, word) else best).sql.format(word)
        if self.arguments.on_error == "null":
            return value
        numbered = f"(SELECT row_number() OVER () - 1 AS row, {word} AS word, {value} AS value FROM {self.table})"
        row, text = one_row_of(
            self.connection, f"SELECT row, word FROM {numbered} WHERE word IS NOT NULL AND value IS NULL LIMIT 1"
        )
        message = (
            f"`{text[:80]}` in the column `{name}` (row {row}) is not a 64-bit number; correct it, or pass "
            f"--null {literal(text[:80])} or --on-error null"
        )
        raise InputError.of(ValueError, message)
