"""Gives formulas their inputs from a file's columns: as typed, or read as values, as each use calls for.

Where one column is wanted in two ways, the reads of its text get another name, such as `price_text`.
"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from json import JSONDecoder
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pinfold.cli.cells import COMPUTING, Cells
from pinfold.cli.database import Database
from pinfold.cli.readings import ISO
from pinfold.cli.sources import Form, Holds, Source

TEXT, NUMERAL, VALUE = "text", "numeral", "value"
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_SURELY_VALUES = COMPUTING - {"ordered"}


class Input:
    """A column that formulas read, or that --type names."""

    def __init__(
        self,
        database: Database,
        source: Source,
        position: int,
        uses: Sequence[Any],
        type: str | None,
        arguments: Namespace,
        decoder: JSONDecoder,
    ) -> None:
        self.position, self.uses, self.type, self.nulls = position, uses, type, arguments.null
        self.holds: Holds = source.holds(position)
        self.form: Form = "values" if self.holds == "values" else "cells"
        self.decoder = decoder
        if self.holds == "floats":  # As a float, 2 would be shown as 2.0.
            is_shown = not type and any(use.kind == "shown" for use in uses)
            self.holds, self.form = ("values", "json") if is_shown else ("scalars", "cells")
        elif self.holds in ("mixed", "nested"):
            is_computed = self.holds == "mixed" and any(use.kind in COMPUTING for use in uses)
            self.holds, self.form = ("cells", "cells") if type or is_computed else ("values", "json")
        self.is_text = {use.kind for use in uses} & {"text"} and not COMPUTING & {use.kind for use in uses}
        self.meets_day = next(
            (use for use in uses if _ISO_DAY.match(use.literal or "") and self.holds == "cells"), None
        )
        kinds = {use.kind for use in uses if self._wanted(use) != TEXT}
        is_read = (kinds or type or self.meets_day) and type != "str" and (self.holds != "values" or type)
        name = uses[0].name if uses else source.header[position]
        self.cells = Cells(database, name, kinds, type, source.separator, arguments) if is_read else None

    def _wanted(self, use: Any) -> str:
        """How a use would have the column, if its cells allow."""
        if self.type:
            return TEXT if self.type == "str" else NUMERAL if (use.kind, self.type) == ("numeral", "float") else VALUE
        if use.kind == "numeral":
            return NUMERAL
        if use.kind == "text" or (use.kind == "shown" and self.holds != "scalars"):
            return TEXT
        if self.holds == "text":  # Its file has types, so only what text cannot do says otherwise.
            return VALUE if use.kind in COMPUTING else TEXT
        return TEXT if self.is_text and self.holds == "cells" else VALUE

    @property
    def has_values(self) -> bool:
        return self.holds == "values" or bool(self.cells and self.cells.readings and (self.cells.kinds or self.type))

    def view_for(self, use: Any, others: Mapping[str, Input]) -> str:
        if self.holds == "values" and not self.type:
            return VALUE
        meets_text = use.kind not in _SURELY_VALUES and any(
            not others[each].has_values for each in use.peers if each in others
        )
        return self._wanted(use) if self.has_values and (self.type or not meets_text) else TEXT

    def as_text(self, array: Any) -> Any:
        """A batch's column, with the cells that --null names as gaps."""
        if self.holds == "values":
            return array.cast(pa.string()) if self.type else array
        if not self.nulls:
            return array
        is_gap = pc.is_in(pc.utf8_trim(array, " "), pa.array(self.nulls, array.type))
        return pc.if_else(is_gap, pa.scalar(None, array.type), array)

    def start(self, array: Any) -> None:
        cells = self.cells
        if cells is None:
            return
        cells.start(self.as_text(array))
        reading = next(iter(cells.readings), None)
        if self.meets_day and cells.sample and reading and reading not in ISO and "date-format" in reading.setting:
            year, month, day = map(int, self.meets_day.literal[:10].split("-"))
            advice = f"write date({year}, {month}, {day}) for {self.meets_day.literal!r}"
            raise cells.refusal(
                *cells.sample[0], f"is a date in another spelling than the text that it is compared with; {advice}"
            )
        if not (cells.kinds or self.type):
            self.cells = None

    def view(self, array: Any, view: str, first_row: int) -> Any:
        if self.form == "json":  # Arrow would give all objects the same keys, and all items one type.
            return self.decoder.decode(f"[{','.join(each or 'null' for each in array.to_pylist())}]")
        text = self.as_text(array)
        return text if view == TEXT or self.cells is None else self.cells.values(text, first_row, view == NUMERAL)


def bound(texts: Mapping[str, str], inputs: Mapping[str, Input]) -> tuple[dict[str, str], dict[str, tuple[Input, str]]]:
    """The formulas as they are to run, and for each name that they read, its column and its view."""
    views: dict[str, tuple[Input, str]] = {}
    edits: dict[str, list[tuple[int, int, str]]] = {name: [] for name in texts}
    for name, each in inputs.items():
        wanted = [(use, each.view_for(use, inputs)) for use in each.uses]
        main = next((view for view in (VALUE, TEXT, NUMERAL) if view in [its for _, its in wanted]), TEXT)
        views[name] = each, main
        for use, view in wanted:
            written = texts[use.rule or ""][use.start : use.end]
            if view != main and (written == name or written.endswith(")")):
                alias = re.sub(r"\W|^(?=\d)", "_", f"{name}_{view}", flags=re.ASCII)
                while any(alias in text for text in texts.values()) or views.get(alias, (each,))[0] is not each:
                    alias += "_"
                views[alias] = each, view
                edits[use.rule or ""].append((use.start, use.end, alias))
    edited = dict(texts)
    for name, places in edits.items():
        for start, end, alias in sorted(set(places), reverse=True):
            edited[name] = edited[name][:start] + alias + edited[name][end:]
    return edited, views
