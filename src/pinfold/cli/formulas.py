"""The formulas of one command: what they read, and running them on a batch."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pinfold import Formula, InputError, Rules
from pinfold.cli.flags import UsageError, options_of, values_of

WHERE = "--where"
"""The name of the rule that chooses rows. That of `eval`'s one formula is empty."""


class Spelt(NamedTuple):
    """A column of values, each as its text in JSON."""

    texts: Any


class Formulas:
    def __init__(self, texts: Mapping[str, str], arguments: Namespace) -> None:
        if arguments.threads is not None and arguments.threads < 1:
            raise UsageError("--threads must be at least 1")
        self.arguments, self.options, self.values = arguments, options_of(arguments), values_of(arguments)
        self.texts = {
            name: text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff") for name, text in texts.items()
        }
        self.whole = self._compiled(self.texts) if texts else None
        self.inputs = self.whole.inputs if self.whole else ()
        optional = self.whole.optional_inputs if self.whole else ()
        # A name that is also a constant, such as `e`, is taken only by a column of exactly that name.
        self.wanted = {name: name in self.inputs for name in (*self.inputs, *optional) if name not in self.values}
        self._uses: list[Any] | None = None
        self._where: Formula | Rules | None = None
        self._others: Formula | Rules | None = None
        self._spelling: Formula | Rules | None = None

    def _compiled(self, texts: Mapping[str, str], types: Any = None) -> Formula | Rules:
        return Formula(texts[""], types, **self.options) if "" in texts else Rules(texts, types, **self.options)

    def refuse_unknown(self, known: Sequence[str]) -> None:
        """Report each name that is not known, with its place and the nearest match, by compiling with the rest."""
        absent = [name for name in self.inputs if name not in known and name not in self.values]
        for name, dotted in ((name, each) for name in absent for each in known if each.startswith(f"{name}.")):
            if any(dotted in text for text in self.texts.values()):
                raise InputError.of(
                    ValueError, f"`{dotted}` reads a field of `{name}`; for the column, write col({dotted!r})"
                )
        if absent and self.arguments.missing != "none":
            self._compiled(self.texts, dict.fromkeys([*known, *self.values], object))

    def uses_of(self, name: str) -> list[Any]:
        if self._uses is None:
            self._uses = self.whole.uses(self.values, tested=[WHERE]) if self.whole else []
        return [use for use in self._uses if use.name == name]

    def prepare(self, texts: Mapping[str, str]) -> None:
        """Get ready to run those texts in place of its own."""
        others = {name: text for name, text in texts.items() if name != WHERE}
        self._texts, self._spelling = others, None
        self._others = self.whole if others == self.texts else self._compiled(others) if others else None
        if WHERE in texts:
            needed = {WHERE: texts[WHERE]}
            while more := [each for each in self._compiled(needed).inputs if each in texts and each not in needed]:
                needed |= {name: texts[name] for name in more}
            self._where = self._compiled(needed)

    def _columns(self, code: Formula | Rules, table: Mapping[str, Any], count: int, as_objects: bool) -> dict[str, Any]:
        import pyarrow as pa

        columns = {"\0": pa.nulls(count), **table}  # The first says how many rows there are.
        has_lists = any(isinstance(each, list) for each in table.values())
        given = columns if has_lists else pa.record_batch(columns)
        arguments = self.arguments
        found = code.columns(
            given, self.values, arguments.on_error, arguments.threads, "numpy" if as_objects or has_lists else None
        )
        if isinstance(code, Formula):
            return {"": found}
        return found if isinstance(found, dict) else dict(zip(found.schema.names, found.columns, strict=True))

    def chosen(self, table: Mapping[str, Any], count: int) -> Any:
        """For each row, whether --where holds."""
        import numpy as np

        assert self._where
        found = self._columns(self._where, table, count, as_objects=True)[WHERE]
        if found.dtype == bool:
            return np.ma.filled(found, False)
        return np.fromiter(map(bool, found.tolist()), bool, count)

    def run(self, table: Mapping[str, Any], count: int, into: str) -> dict[str, Any]:
        """Each formula's results: arrays of "arrow" or of "numpy", or for "text" whatever is best to write as that."""
        if self._others is None:
            return {}
        if into != "text":
            return self._columns(self._others, table, count, as_objects=into == "numpy")
        try:
            return self._for_text(self._others, table, count)
        except (InputError, OverflowError):  # They may only fit no column of Arrow's.
            return self._columns(self._others, table, count, as_objects=True)

    def _for_text(self, code: Formula | Rules, table: Mapping[str, Any], count: int) -> dict[str, Any]:
        """Arrow gives a whole column one number of places, so further rules spell each decimal as Python does."""
        import pyarrow as pa

        names = {name: name or "<formula>" for name in self._texts}
        found = self._columns(self._spelling or code, table, count, as_objects=False)
        results = {name: found[its if self._spelling else name] for name, its in names.items()}
        decimals = [name for name, each in results.items() if pa.types.is_decimal(getattr(each, "type", pa.null()))]
        spelt = {name: f"str({names[name]!r})" for name in decimals}
        if all(each in found for each in spelt.values()):
            return results | {name: Spelt(found[each]) for name, each in spelt.items()}
        rules = {names[name]: text for name, text in self._texts.items()}
        for name, each in spelt.items():
            rules[each] = "None if col({0!r}) is None else str(col({0!r}))".format(names[name])
        self._spelling = self._compiled(rules)
        return self._for_text(code, table, count)
