"""`trace`: why a formula gives its answer for one record."""

from __future__ import annotations

import reprlib
from typing import Any, NamedTuple

from pinfold.embed.specialize import Specializer
from pinfold.errors import Trap, rule_at
from pinfold.execution import Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.values.steps import STEPS

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_MOST_TEXT = 60


class Step(NamedTuple):
    """A part of a formula, with the value that it had. `rule` is None in a single formula."""

    text: str
    value: Any
    line: int
    column: int
    rule: str | None = None

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        text = text if len(text) <= _MOST_TEXT else f"{text[: _MOST_TEXT - 3]}..."
        return f"{f'{self.rule} ' if self.rule else ''}{self.line}:{self.column}  {text} = {_SHOWN.repr(self.value)}"


class Trace(list[Step]):
    """The steps in the order in which they ended. A part that was not reached has none."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def trace(specializer: Specializer, record: Any) -> Trace:
    """`specializer` is one that traces. A trap gets the steps before it as its `trace`."""
    execution = Execution(specializer.budget)
    values = specializer.read(record, execution)
    paused = execution.pause()
    function = specializer.specialization(specializer.key_for(values)).tiers.row_function(FUNCTION)
    execution.resume(paused)

    def steps() -> Trace:
        noted = execution.provide(STEPS)
        return Trace(Step(span.text, value, span.line, span.column, rule_at(span)) for span, value in noted)

    try:
        result = function(execution, *values.values())
    except Trap as trap:
        trap.trace = steps()
        raise
    found = steps()
    if specializer.labels is None:  # The answer comes last, also where no part has it as it is given.
        (parsed,) = specializer.rules.values()
        span = parsed.span(parsed.tree)
        is_noted = found and found[-1][::2] == (span.text, span.line, None)
        found[len(found) - bool(is_noted) :] = [Step(span.text, result, span.line, span.column)]
    return found
