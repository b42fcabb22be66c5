"""A function of a program in Python as a callable of other code, which runs under its caller's limits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from pinfold.errors import InputError, Trap
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.generals import General
from pinfold.packs.values.types import OBJECT, admit, objects_to
from pinfold.semantics import Descriptor, Effect, Trust


class Linkable(ABC):
    """A function that can be called in the middle of another call."""

    @abstractmethod
    def call_within(self, outer: Execution, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """Call it on admitted values. What it uses is taken from `outer`."""

    def as_general(self, name: str) -> General:
        def call(execution: Execution, /, *arguments: Any, **named: Any) -> Any:
            try:
                result = self.call_within(execution, arguments, named)
            except InputError as error:
                raise Trap.of(error.python_class, str(error)) from None
            execution.charge(0)
            return admit(result, execution)

        descriptor = Descriptor(
            f"program.{name}", None, Effect.UNKNOWN, trust=Trust.BUILT_IN, evaluator=call, hook=objects_to(OBJECT),
            providers=(EXECUTION,), feature="host", spelling=name,
        )  # fmt: skip
        return General(descriptor, call, OBJECT, frozenset(), 0)
