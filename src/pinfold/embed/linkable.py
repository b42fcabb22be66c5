"""A function of a program in Python as a callable of other code, which runs under its caller's limits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from pinfold import ssa
from pinfold.errors import InputError, Trap
from pinfold.execution import EXECUTION, Execution
from pinfold.options import Limits
from pinfold.packs.generals import General
from pinfold.packs.values.types import OBJECT, STATEFUL, admit, objects_to
from pinfold.semantics import Descriptor, Effect, Module, Trust


class Linkable:
    """A function that can be called in the middle of another call."""

    __slots__ = ()

    def call_within(self, outer: Execution, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """Call it on admitted values. What it uses is taken from `outer`."""
        raise NotImplementedError

    def is_pure(self) -> bool:
        """Whether a call does nothing that the host can see."""
        raise NotImplementedError

    def module_for(self, limits: Limits, count: int) -> Module[ssa.Function] | None:
        """The code of a call with that many arguments, if it may become part of machine code that has those limits."""
        raise NotImplementedError

    def as_general(self, name: str, limits: Limits) -> General:
        def call(execution: Execution, /, *arguments: Any, **named: Any) -> Any:
            try:
                result = self.call_within(execution, arguments, named)
            except InputError as error:
                raise Trap.of(error.python_class, str(error)) from None
            execution.charge(0)
            return admit(result, execution)

        effects = STATEFUL if self.is_pure() else Effect.UNKNOWN
        descriptor = Descriptor(
            f"program.{name}", None, effects, trust=Trust.BUILT_IN, evaluator=call, hook=objects_to(OBJECT),
            providers=(EXECUTION,), feature="host", spelling=name,
        )  # fmt: skip
        return General(descriptor, call, OBJECT, frozenset(), 0, partial(self.module_for, limits))
