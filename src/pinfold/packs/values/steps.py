"""The steps of a trace: the value that each part of a formula had."""

from __future__ import annotations

from typing import Any

from pinfold.diagnostics import Span
from pinfold.execution import Execution, Provider
from pinfold.packs.values.host_values import exported
from pinfold.packs.values.internals import Internal
from pinfold.packs.values.types import CONTAINERS, OBJECT, PAYING, plumbing
from pinfold.packs.values.walks import survey
from pinfold.semantics import Effect

MOST_STEPS = 10_000
_MOST_ITEMS, _MOST_CHARACTERS = 100_000, 1 << 24


class Steps(list[tuple[Span, Any]]):
    """Those noted so far. `size` counts what they hold, so that noting never takes much time or memory."""

    size = 0


STEPS = Provider("steps", lambda execution: Steps())


def _note(execution: Execution, value: Any, place: Span, copies: bool) -> None:
    """A function or an iterator has no step, since it cannot be handed over without being changed."""
    steps, cls = execution.provide(STEPS), type(value)
    size = len(value) * (_MOST_CHARACTERS // _MOST_ITEMS) if cls in CONTAINERS else len(value) if cls is str else 0
    if len(steps) >= MOST_STEPS or steps.size + size > _MOST_CHARACTERS or issubclass(cls, Internal):
        return
    steps.size += size
    if copies and cls in CONTAINERS:
        if not survey(execution, [value]):
            return
        value = exported(execution, value, copies=True)
    steps.append((place, value))


NOTE = plumbing("note", [OBJECT], None, _note, Effect.EXTERNAL, required={"place": Span, "copies": bool}, **PAYING)
