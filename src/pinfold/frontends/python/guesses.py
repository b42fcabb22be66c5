"""What emission assumes of a text's variables and functions.

A local of the IR has one type, which must hold all that is ever stored in it. So emission starts from the narrowest
types, widens one when a value does not fit, and starts again if code that relied on it has already been emitted.
"""

from __future__ import annotations

from collections.abc import Hashable

from pinfold.frontends.python.fragments import NEVER, common_type
from pinfold.frontends.python.scopes import Scope
from pinfold.packs.values.types import OBJECT
from pinfold.semantics import Type

_MOST_TYPED_ROUNDS = 8


class Guesses:
    """The assumptions, which only ever grow. A key is a web, or a function for its result."""

    def __init__(self, is_typed: bool = True) -> None:
        self.types: dict[Hashable, Type] = {}
        self.slots: dict[Scope, dict[Hashable, int]] = {}
        """For each scope that has an environment, where each value is in it."""
        self.pinned: set[Hashable] = set()
        """The webs that live in an environment although no closure needs them there."""
        self.owns = False
        """Whether the code may mutate a container of the host's, and so works on copies."""
        self.is_stale = False
        self.holders: frozenset[Scope] = frozenset()
        """The scopes that have an environment in this round."""
        self._rounds = 0 if is_typed else _MOST_TYPED_ROUNDS
        self._relied_on: set[Hashable] = set()

    def start_round(self) -> None:
        self._rounds += 1
        self.is_stale, self.holders = False, frozenset(self.slots)
        self._relied_on.clear()

    def type_of(self, key: Hashable) -> Type:
        """The type so far, which is `NEVER` until a value is given."""
        if self._rounds > _MOST_TYPED_ROUNDS:
            return OBJECT
        self._relied_on.add(key)
        return self.types.get(key, NEVER)

    def widen(self, key: Hashable, type: Type) -> Type:
        """Make room for a value of that type, and give the type that it must be converted to."""
        old = self.types.get(key, NEVER)
        self.types[key] = new = common_type(old, type)
        self.is_stale |= new is not old and key in self._relied_on
        return self.type_of(key)

    def slot(self, scope: Scope, key: Hashable) -> int:
        self.is_stale |= scope not in self.holders
        slots = self.slots.setdefault(scope, {})
        return slots.setdefault(key, len(slots) + 1)

    def pin(self, key: Hashable) -> None:
        self.is_stale |= key not in self.pinned
        self.pinned.add(key)

    def own(self) -> None:
        self.is_stale |= not self.owns
        self.owns = True

    def holder(self, scope: Scope | None) -> Scope | None:
        """The nearest scope, from this one outward, that has an environment."""
        while scope and scope not in self.holders:
            scope = scope.parent
        return scope
