"""JSON Lines files. Keys and their types are guessed from the first lines, and checked as the rest are read."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from pinfold import InputError
from pinfold.cli.database import failing_to, literal
from pinfold.cli.headers import Wanted, positions
from pinfold.cli.sources import MOST_LINE_BYTES, Form, HeaderChanged, Holds, TextFile

_SAMPLE_LINES, _MOST_KEYS = 2048, 10_000
_HOLDS: dict[str, Holds] = {"VARCHAR": "text", "DOUBLE": "floats", "JSON": "mixed"}
_STARTS = {"VARCHAR": '"', "BOOLEAN": "tf", "BIGINT": "-0123456789", "DOUBLE": "-0123456789"}
_MAY_BE_RESPELT = r"\.\d+0[^\d]|\d[eE][-+]?\d|[\d.]{17}|0\.00000"
_HUGE = r"[:,\[](\d{20}|9\d{18})"
_UP_TO_A_NUMBER = r'((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)(-?\d[\d.eE+-]*)'
_NUMBERS_QUOTED = rf"""regexp_replace(json || ' 0', {literal(_UP_TO_A_NUMBER)}, '\1"\2"', 'g')[:-5]"""
"""SQL for a line with each number as a string. The added 0 keeps the search from starting again inside a string."""


def is_object(line: str) -> bool:
    return bool(re.match(r'\s*\{\s*(?:\}\s*$|"(?:[^"\\]|\\.)*"\s*:)', line))


class JsonLines(TextFile):
    is_json = True

    def open(self, head: list[str], is_marked: bool, wanted: Wanted) -> None:
        if is_copied := is_marked or bool(self.encoding) or any(line.endswith("\r") for line in head):
            with self.opened() as text, self.copy.open("w", encoding="utf-8", newline="") as copy:
                copy.writelines(line.rstrip("\r\n") + "\n" for line in text)
        self.lines = f"read_ndjson_objects({self.arguments(is_copied)}, maximum_object_size = {MOST_LINE_BYTES})"
        self.estimate_rows(head or ["\n"])
        self.structure: dict[str, Any] = {}
        self._survey(is_whole=False)
        found = positions(wanted, self.header)
        if any(is_needed and name not in found for name, is_needed in wanted.items()):
            self._survey(is_whole=True)

    def _survey(self, is_whole: bool) -> None:
        """Learn each key's type, from one line of each shape."""
        lines = self.lines if is_whole else f"(FROM {self.lines} LIMIT {_SAMPLE_LINES})"
        if is_whole:
            lines = f"(SELECT any_value(json) AS json FROM {lines} GROUP BY json_structure(json) ORDER BY json)"
        try:
            with failing_to(self.doing):
                ((text,),) = self.database.query(f"SELECT json_group_structure(json) FROM {lines}").fetchall()
        except InputError:
            self._refuse_malformed()
            raise
        found = json.loads(re.sub(r'(?<=[:\[])"UBIGINT"', '"BIGINT"', text or "{}"))
        if not isinstance(found, dict) or len(found) > _MOST_KEYS:
            rule = f"each line must be one JSON object, with at most {_MOST_KEYS:,} keys in all"
            raise InputError.of(ValueError, f"cannot {self.doing}: {rule}")
        self.structure |= found
        self.header, self.is_sure = list(self.structure), is_whole

    def _refuse_malformed(self) -> None:
        """Name the first line that is not JSON. DuckDB's count of lines is not exact."""
        with self.opened() as lines:
            for number, line in enumerate(lines, 1):
                try:
                    json.loads(line.strip() or "{}", parse_int=str)
                except (json.JSONDecodeError, RecursionError) as error:
                    cause = getattr(error, "msg", "it is nested too deeply").removesuffix(" at")
                    raise InputError.of(
                        ValueError, f"cannot {self.doing}: line {number} is not JSON: {cause}"
                    ) from None

    def holds(self, column: int) -> Holds:
        kind = self.structure[self.header[column]]
        if not isinstance(kind, str):
            return "nested"
        return _HOLDS.get(kind, "scalars")

    def _make_sure(self) -> Exception:
        self._survey(is_whole=True)
        return HeaderChanged()

    def _pointers(self, columns: Sequence[int]) -> str:
        pointers = (literal("/" + self.header[at].replace("~", "~0").replace("/", "~1")) for at in columns)
        return f"[{', '.join(pointers)}]"

    def _reader(self, columns: Sequence[tuple[int, Form]], rows: int) -> Any:
        if not self.is_sure and any(form == "values" and self.holds(at) == "nested" for at, form in columns):
            raise self._make_sure()
        kinds = {at: self.structure[self.header[at]] for at, _ in columns}
        parts = {at: f"parts[{place}]::VARCHAR" for place, at in enumerate(kinds, 1)}
        # DuckDB makes a float of a number, so that 1.50 would come back as 1.5.
        inexact = list(dict.fromkeys(at for at, form in columns if kinds[at] in ("DOUBLE", "JSON")))
        extracted = ["json", f"json_extract(json, {self._pointers(list(kinds))}) AS parts"][: 1 + bool(kinds)]
        texts = dict(parts)
        if inexact:
            typed = f"json_extract_string({_NUMBERS_QUOTED}, {self._pointers(inexact)})"
            extracted.append(f"CASE WHEN regexp_matches(json, {literal(_MAY_BE_RESPELT)}) THEN {typed} END AS typed")
            for place, at in enumerate(inexact, 1):
                is_respelt = f"typed IS NOT NULL AND {_starts(parts[at], _STARTS['DOUBLE'])}"
                texts[at] = f"CASE WHEN {is_respelt} THEN typed[{place}] ELSE {parts[at]} END"
        selected = [self._selected(texts[at], at, form) for at, form in columns]
        if not self.is_sure:
            known = f"[{', '.join(map(literal, self.header))}]::VARCHAR[]"
            keys = f"CASE WHEN json_keys(json) = {known} THEN true ELSE list_has_all({known}, json_keys(json)) END"
            guesses = " AND ".join([_starts("json", "{"), keys, *(_fits(parts[at], kinds[at]) for at in kinds)])
            selected.append(f"CASE WHEN {guesses} THEN true ELSE error('') END")
        return self.stream(selected, f"(SELECT {', '.join(extracted)} FROM {self.lines})", rows)

    def _selected(self, text: str, column: int, form: Form) -> str:
        """SQL for a column. As JSON, only a key that a line lacks is NULL."""
        if form == "json":
            return text
        value, holds = f"nullif({text}, 'null')", self.holds(column)
        if holds in ("text", "mixed"):
            return f"CASE WHEN starts_with({text}, '\"') THEN {text} ->> '$' ELSE {value} END"
        if form == "cells":
            return value
        kind = self.structure[self.header[column]]
        if holds in ("scalars", "floats"):
            return f"CAST({value} AS {'VARCHAR' if kind == 'NULL' else kind})"
        spelt = re.sub(r'(?<![^:\[ ])"NULL"', '"VARCHAR"', json.dumps(kind))
        given = f"({value}, {literal(spelt)})"  # Only the strict one minds an overflow, but it minds an absent key too.
        is_huge = f"regexp_matches({value}, {literal(_HUGE)})"
        return f"CASE WHEN {is_huge} THEN json_transform_strict{given} ELSE json_transform{given} END"


def _starts(text: str, characters: str) -> str:
    return f"ascii({text}) IN ({', '.join(str(ord(each)) for each in characters)})"


def _fits(text: str, kind: Any) -> str:
    """SQL for whether a value is null or of that type."""
    if kind == "JSON" or not isinstance(kind, str):
        return "true"
    is_whole = f" AND NOT contains({text}, '.') AND NOT contains({text}, 'e')" * (kind == "BIGINT")
    return f"coalesce({text} = 'null' OR ({_starts(text, _STARTS.get(kind, 'n'))}{is_whole}), true)"
