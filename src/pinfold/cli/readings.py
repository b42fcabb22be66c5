"""The ways in which a cell may spell a number, a truth or a time, as SQL."""

from __future__ import annotations

import re
from typing import NamedTuple

from pinfold.cli.database import literal

_DAY_FORMATS = (
    "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y",
    "%y/%m/%d", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_CLOCK_FORMATS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_SHORTHANDS = {"%T": "%H:%M:%S", "%R": "%H:%M", "%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%r": "%I:%M:%S %p"}
SERIAL = "serial"


class Reading(NamedTuple):
    """`value` is SQL over `<cell>`, for a cell that matches `pattern`. `setting` is the flag that would choose it."""

    pattern: str
    value: str
    setting: str = ""
    numeral: str = ""
    """For a number, SQL for its text as Python would spell it."""

    def of(self, word: str) -> str:
        return self.value.replace("<cell>", word)

    def checked(self, word: str) -> str:
        """NULL for a cell that is not of this kind."""
        return f"CASE WHEN regexp_full_match({word}, {literal(self.pattern)}) THEN {self.of(word)} END"


INTEGER = Reading(r"[-+]?\d+", "TRY_CAST(<cell> AS BIGINT)", numeral="<cell>")
NOTHING = Reading("", "CAST(NULL AS DOUBLE)")
BOOL = Reading("(?i)true|false", "TRY_CAST(<cell> AS BOOLEAN)")
YES_OR_NO = Reading("(?i)true|false|yes|no", "lower(<cell>) IN ('true', 'yes')")
_ISO_DAY, _ISO_TIME = r"\d{4}-\d\d?-\d\d?", r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?)?"
OFFSET = r"(Z|[-+]\d\d(:?\d\d)?)"
_WITH_SECONDS = r"regexp_replace(<cell>, '([ T]\d\d?:\d\d) ?([-+Z])', '\1:00\2')"
ISO_DAY, ISO_TIME, ZONED = ISO = [
    Reading(_ISO_DAY, "TRY_CAST(<cell> AS DATE)"),
    Reading(_ISO_DAY + _ISO_TIME, "TRY_CAST(<cell> AS TIMESTAMP)"),
    Reading(f"{_ISO_DAY}{_ISO_TIME} ?{OFFSET}", f"TRY_CAST({_WITH_SECONDS} AS TIMESTAMPTZ)"),
]


def numbers(mark: str) -> list[Reading]:
    """Whole numbers with grouping, any number without, and any number with."""
    group = "[" + ("," if mark == "." else ".") + " '\u2019\u00a0\u202f]"
    plain = rf"[-+]?((\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"
    whole = rf"[-+]?(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    bare = f"replace(regexp_replace(<cell>, {literal(group)}, '', 'g'), ',', '.')"
    pointed = "<cell>" if mark == "." else "replace(<cell>, ',', '.')"
    setting = f"--decimal '{mark}'"
    return [
        Reading(whole, f"TRY_CAST({bare} AS BIGINT)", setting, bare),
        Reading(plain, f"TRY_CAST({pointed} AS DOUBLE)", setting, pointed),
        Reading(rf"{plain}|{whole}(\{mark}\d*)?", f"TRY_CAST({bare} AS DOUBLE)", setting, bare),
    ]


FLOAT = numbers(".")[1]


def decimals(mark: str, places: int) -> list[Reading]:
    """Numbers with no more than that many places."""
    whole = numbers(mark)[0]
    pattern = rf"({whole.pattern})(\{mark}\d{{0,{places}}})?|[-+]?\{mark}\d{{1,{max(places, 1)}}}"
    return [whole._replace(pattern=pattern, value=f"TRY_CAST({whole.numeral} AS DECIMAL(38, {places}))")]


def time(format: str) -> Reading:
    setting = f"--date-format '{format}'"
    if format == SERIAL:  # Days as a spreadsheet counts them. It takes 1900 for a leap year.
        moment = "TIMESTAMP '1899-12-30' + to_seconds(round(TRY_CAST(replace(<cell>, ',', '.') AS DOUBLE) * 86400))"
        return Reading(r"(6[1-9]|[7-9]\d|[1-9]\d{2,5})([.,]\d+)?", moment, setting)
    format = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), format)
    parsed = f"try_strptime(<cell>, {literal(format)})"
    value = parsed if re.search("%-?[HIcX]", format) else f"CAST({parsed} AS DATE)"
    return Reading(".*", f"CASE WHEN year({parsed}) >= 1000 THEN {value} END", setting)


def times(format: str | None) -> list[list[Reading]]:
    """The kinds of time, each with the readings that are its rivals."""
    if format == SERIAL:
        day = time(format)
        return [[day._replace(pattern=day.pattern.partition("([.,]")[0], value=f"CAST({day.value} AS DATE)"), day], ISO]
    if format:
        return [[time(format)], ISO]
    return [ISO, *([time(day + clock) for day in _DAY_FORMATS] for clock in ("", *_CLOCK_FORMATS))]
