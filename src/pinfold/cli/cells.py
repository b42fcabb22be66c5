"""Reads a column of text as the numbers, truths or times that a formula computes with. A reading must fit every cell.

It is guessed from the first cells, and each batch is checked as it is converted. A cell that refutes the guess joins
the sample and the work starts again, so a file with no late surprise is read once. Where two readings hold and differ,
as with 01/02/2024 or 1,234, it stops and names the flag that settles the matter.
"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pinfold import InputError
from pinfold.cli import readings
from pinfold.cli.database import Database, literal
from pinfold.cli.readings import BOOL, FLOAT, INTEGER, ISO, ISO_DAY, NOTHING, YES_OR_NO, ZONED, Reading
from pinfold.cli.sources import Reread

_SAMPLE_ROWS, _MOST_REFUTING = 2048, 64
_PADDING = " \t\u00a0"
_NULL_WORDS = ("", "na", "n/a", "#n/a", "null", "none", "-", "\\n")
_CODE = r"^(0[0-9]|\+[0-9])"
"""The start of a whole number that is more likely a code, as 01234 and +15550100 are."""
_PLAIN = {INTEGER: (pa.int64(), b"-"), FLOAT: (pa.float64(), b"-."), ISO_DAY: (pa.date32(), b"-")}
"""The readings that Arrow's cast agrees with, on cells of digits and those other characters."""
_DECORATED = re.compile(r"(\W{0,3}|[A-Z]{3} ?)\d[\d.,' ]*(\W{0,3}| ?[A-Z]{3})")
COMPUTING = frozenset({"ordered", "value", "number", "time"})
"""The uses that surely want no text, if the cells look like anything else."""


class Cells:
    """One column. `kinds` are the formula's uses of it, and `type` is what --type says. No `readings` means text."""

    def __init__(
        self,
        database: Database,
        name: str,
        kinds: Collection[str],
        type: str | None,
        separator: str,
        arguments: Namespace,
    ) -> None:
        self.database, self.name, self.kinds, self.type = database, name, kinds, type
        self.separator, self.arguments = separator, arguments
        self.marks = arguments.decimal or ".,"
        self.computes = bool(type) or not COMPUTING.isdisjoint(kinds)
        self.sample: list[tuple[int, str]] | None = None
        self.readings: list[Reading] = []
        """The guess, and then its rivals."""
        self.word = "cell"
        """SQL for what the readings are given."""
        self.ambiguous: tuple[int, str] | None = None

    def refusal(self, row: int, cell: str, problem: str) -> InputError:
        return InputError.of(ValueError, f"`{cell:.80}` in the column `{self.name}` (row {row}) {problem}")

    # Guessing

    def start(self, cells: Any) -> None:
        """Make the first guess from the file's first cells."""
        self.sample = [(row, cell) for row, cell in enumerate(cells[:_SAMPLE_ROWS].to_pylist()) if cell is not None]
        self._guess()

    def _families(self, words: Sequence[str]) -> Iterator[list[Reading]]:
        """The kinds of value that it may be, each with its readings."""
        type, kinds, format = self.type, self.kinds, self.arguments.date_format
        is_time = type in ("date", "datetime") or (not type and "time" in kinds)
        if format and (is_time or (not type and format != readings.SERIAL)):
            yield readings.times(format)[0]
        if type == "decimal":
            places = {mark: max((len(word.partition(mark)[2]) for word in words), default=0) for mark in self.marks}
            yield [each for mark in self.marks for each in readings.decimals(mark, min(places[mark], 30))]
        elif not is_time and type != "bool":
            found = [INTEGER, *(each for mark in self.marks for each in readings.numbers(mark))]
            found = [each for each in found if {"int": "BIGINT", "float": "DOUBLE"}.get(type or "", "") in each.value]
            # A float would round whole numbers that are past 64 bits.
            are_whole = (
                type != "float"
                and "numeral" not in kinds
                and all(re.fullmatch(INTEGER.pattern, each) for each in words)
            )
            yield [INTEGER] if are_whole else found
        if type == "bool" or not (type or is_time):
            yield [BOOL, YES_OR_NO] if type or "truth" in kinds else [BOOL]
        if is_time or not type:
            for family in readings.times(format)[bool(format) :]:
                yield [each for each in family if type != "date" or each not in ISO[1:]]

    def _counts(self, words: list[str]) -> Iterator[dict[Reading, int]]:
        """For each family, how many of the words each of its readings takes."""
        listed = f"(SELECT unnest([{', '.join(map(literal, words))}]) AS word)"
        for family in self._families(words):
            if family[0] in (INTEGER, FLOAT) and (plain := self._plainly(words, family)):
                yield {plain: len(words)}
                return
            asked = ", ".join(f"count({each.checked('word')})" for each in family)
            yield dict(zip(family, self.database.query(f"SELECT {asked} FROM {listed}").fetchall()[0], strict=True))

    def _plainly(self, words: list[str], family: list[Reading]) -> Reading | None:
        """The reading of the commonest columns, which is plain without a query."""
        if INTEGER in family and all(re.fullmatch(r"-?[0-9]{1,18}", each) for each in words):
            return INTEGER
        is_sure = FLOAT in family and self.separator == "," and any("." in each for each in words)
        return FLOAT if is_sure and all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", each) for each in words) else None

    def _fitting(self, words: list[str]) -> list[Reading]:
        """The first reading that takes every word, and the first that does for each other setting of its flag."""
        for counts in self._counts(words):
            if fits := [reading for reading, count in counts.items() if count == len(words)]:
                if not fits[0].setting or (
                    self.separator == "," and fits[0].setting == FLOAT.setting and "," not in "".join(words)
                ):
                    return fits[:1]
                settings = dict.fromkeys(reading.setting for reading in fits)
                return [next(reading for reading in fits if reading.setting == setting) for setting in settings]
        return []

    def _guess(self) -> None:
        assert self.sample is not None
        tidied = [(row, cell.strip(_PADDING)) for row, cell in self.sample]
        placed = [(row, word) for row, word in tidied if word.lower() not in _NULL_WORDS]
        words, self.word, self.ambiguous = [word for _, word in placed], "cell", None
        if placed != self.sample:  # Tidying is slow, so it is done only where it is needed.
            trimmed = f"trim(cell, {literal(_PADDING)})"
            self.word = f"CASE WHEN lower({trimmed}) NOT IN ({', '.join(map(literal, _NULL_WORDS))}) THEN {trimmed} END"
        self.readings = self._fitting(words) if words else [NOTHING] * (self.computes or not self.sample)
        if not self.readings and words and self._is_dirty(words):
            self._clean(placed)
        code = next((each for each in placed if re.match(_CODE, each[1])), None)
        if code and self._minds_codes():
            if "added" in self.kinds:
                advice = f"pass --type {self.name}=str or --type {self.name}=int"
                raise self.refusal(*code, f"may be a code to join or a number to add; {advice}")
            self.readings = []

    def _minds_codes(self) -> bool:
        return bool(self.readings and self.readings[0].numeral) and not (self.computes or "numeral" in self.kinds)

    def _is_dirty(self, words: list[str]) -> bool:
        """Whether it is meant to be no text. As text, `*` would repeat its cells and `<` would sort 10 before 9."""
        if self.type or not (COMPUTING - {"ordered"}).isdisjoint(self.kinds):
            return True
        if "ordered" in self.kinds:
            return 2 * sum(bool(re.match(r"(\W*|[A-Za-z]+ )\d", word)) for word in words) >= len(words)
        if "truth" in self.kinds and 2 * sum(bool(re.fullmatch(YES_OR_NO.pattern, each)) for each in words) >= len(
            words
        ):
            return True
        may_compute = "added" in self.kinds or "equal" in self.kinds
        return may_compute and 2 * sum(bool(_DECORATED.fullmatch(word)) for word in words) >= len(words)

    def _clean(self, placed: list[tuple[int, str]]) -> None:
        """Under --on-error null, a minority of cells of the wrong kind count as empty. Else the first one is named."""
        words = [word for _, word in placed]
        counts = max(self._counts(words), key=lambda counts: max(counts.values()))
        best = max(counts, key=counts.__getitem__)
        is_forgivable = 2 * counts[best] >= len(words)
        listed = f"(SELECT unnest([{', '.join(map(literal, words))}]) AS word)"

        def kept(word: str, among: Collection[Reading]) -> str:
            return f"CASE WHEN {' OR '.join(f'{each.checked(word)} IS NOT NULL' for each in among)} THEN {word} END"

        def those(among: Collection[Reading]) -> list[str | None]:
            return [word for (word,) in self.database.query(f"SELECT {kept('word', among)} FROM {listed}").fetchall()]

        if (
            is_forgivable
            and self.arguments.on_error == "null"
            and (fits := self._fitting(list(filter(None, those(counts)))))
        ):
            self.word, self.readings = kept(self.word, counts), fits
            return
        row, word = placed[those([best]).index(None)]
        raise self.refusal(row, word, self._problem(word, best if counts[best] else None, is_forgivable))

    def _problem(self, word: str, best: Reading | None, is_forgivable: bool) -> str:
        is_time = "time" in self.kinds or self.type in ("date", "datetime")
        if is_time and re.fullmatch(r"\d{5}([.,]\d+)?", word):
            return f"is no date, but may be a spreadsheet's count of days; if so, pass --date-format {readings.SERIAL}"
        if not best and not is_time and _DECORATED.fullmatch(word):
            sign = re.sub(r"[\d.,' ]", "", word)
            method = "lstrip" if word.startswith(sign) else "rstrip"
            may_be_negative = re.search("[-(\u2212\u2013]|CR|DR", sign)
            example = "minding its sign" if may_be_negative else f"as in float({self.name}.{method}({sign!r}))"
            return f"is not a plain number; convert it in the formula, {example}"
        kind = "a number or a date" if not (best or is_time) else "a date"
        if best and (best.numeral or best in (BOOL, YES_OR_NO)):
            kind = "a 64-bit number" if best.numeral else "true or false"
        advice = f"--null {literal(word):.90}" + " or --on-error null" * (
            is_forgivable and self.arguments.on_error != "null"
        )
        advice += ", or say how dates are spelt with --date-format" * (kind == "a date")
        return f"is not {kind}; correct it, or pass {advice}" + f". If it is text, pass --type {self.name}=str" * (
            not self.type
        )

    # Converting

    def values(self, cells: Any, first_row: int, as_numerals: bool = False) -> Any:
        """A batch's values, or their text as Python would spell it. Raises `Reread` if the guess was wrong."""
        if not self.readings:
            return cells
        first, *rivals = self.readings
        minds_codes = self._minds_codes()
        if not (rivals or minds_codes) and (plain := _cast(cells, first)) is not None:
            return cells if as_numerals else plain
        word = self.word
        value, *others = (each.checked(word) for each in self.readings)
        misfit = " OR ".join(
            [*(f"{each} IS NULL" for each in (value, *others)), *[f"regexp_matches({word}, '{_CODE}')"] * minds_codes]
        )
        doubt = " OR ".join([*(f"{value} <> {each}" for each in others), self._century_doubt(value)])
        given = (
            f"CASE WHEN {value} IS NOT NULL THEN {first.numeral.replace('<cell>', word)} END"
            if as_numerals and first.numeral
            else value
        )
        query = f"SELECT {given}, {word} IS NOT NULL AND ({misfit}), {doubt} FROM batch"
        found, misfits, doubts = self.database.query(query, {"cell": cells}).to_arrow_table().columns
        assert self.sample is not None
        if refuting := _flagged(misfits):
            self.sample += [(first_row + at, cells[at].as_py()) for at in refuting]
            self._guess()
            raise Reread
        for at in _flagged(doubts)[:1] if self.ambiguous is None else ():
            self.ambiguous = first_row + at, cells[at].as_py()
        if as_numerals and not first.numeral:
            return cells
        return _with_offsets(found.combine_chunks(), cells) if first is ZONED else found.combine_chunks()

    def _century_doubt(self, value: str) -> str:
        """A year of two digits from 40 to 68 is as likely past as to come."""
        is_short = "%y" in self.readings[0].setting and not self.arguments.date_format
        return f"year({value}) BETWEEN 2040 AND 2068" if is_short else "false"

    def finish(self) -> None:
        """Raise if, with all cells seen, more than one reading is left."""
        if self.ambiguous:
            problem = f"can be read two ways; pass {' or '.join(each.setting for each in self.readings)}"
            if len(self.readings) == 1:
                advice = f"write four digits, or pass {self.readings[0].setting} to read 00 to 68 as 2000 to 2068"
                problem = f"has a year that may be in either century; {advice}"
            raise self.refusal(*self.ambiguous, problem)


def _flagged(flags: Any) -> list[int]:
    return pc.indices_nonzero(flags.combine_chunks())[:_MOST_REFUTING].to_pylist()  # type: ignore[no-any-return]


def _cast(cells: Any, reading: Reading) -> Any:
    """The values, if all cells are plain."""
    if reading not in _PLAIN or (data := cells.buffers()[2]) is None:
        return None
    type, others = _PLAIN[reading]
    try:
        return None if data.to_pybytes().translate(None, b"0123456789" + others) else cells.cast(type)
    except pa.ArrowInvalid:
        return None


def _with_offsets(instants: Any, cells: Any) -> Any:
    """Times on the clocks that their cells show. A column of Arrow's has one zone, so several make a list."""
    found = pc.extract_regex(cells, rf"(?P<offset>{readings.OFFSET.replace('(', '(?:')})\s*$").flatten()[0]
    zones = {
        each: datetime.strptime(each.ljust(5, "0") if each != "Z" else each, "%z").tzinfo
        for each in found.drop_null().unique().to_pylist()
    }
    if len(set(zones.values())) > 1:
        pairs = zip(instants.cast(pa.timestamp("us")).to_pylist(), found.to_pylist(), strict=True)
        return [time and time.replace(tzinfo=UTC).astimezone(zones[offset]) for time, offset in pairs]
    name = next((str(each).removeprefix("UTC") or "UTC" for each in zones.values()), "UTC")
    return instants.cast(pa.timestamp("us", name))
