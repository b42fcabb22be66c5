"""What inference knows of each web and of each function's result. It goes round until none of that changes."""

from __future__ import annotations

from collections.abc import Hashable

from pinfold.packs.values.pytypes import EMPTY, UNKNOWN, PyType, join

_MOST_EXACT_ROUNDS, _MOST_ROUNDS = 3, 7


class VariableTypes:
    """The types so far, which only ever grow."""

    def __init__(self) -> None:
        self.is_stale = False
        self._types: dict[Hashable, PyType] = {}
        self._relied_on: set[Hashable] = set()
        self._rounds = 0

    def start_round(self) -> None:
        self._rounds += 1
        self.is_stale = False
        self._relied_on.clear()

    def type_of(self, key: Hashable) -> PyType:
        if self._rounds > _MOST_ROUNDS:
            return UNKNOWN
        self._relied_on.add(key)
        return self._types.get(key, EMPTY)

    def widen(self, key: Hashable, type: PyType) -> None:
        old = self._types.get(key)
        new = type if old is None or not old.members else join(old, type)
        if new != old:
            # A product in a loop has more decimal places each time.
            self._types[key] = new._replace(scale=None) if self._rounds > _MOST_EXACT_ROUNDS and old else new
            self.is_stale |= key in self._relied_on and self._types[key] != old
