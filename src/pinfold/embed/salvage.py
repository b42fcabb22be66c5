"""Runs a set of rules one by one, so that under on_error="null" a rule that fails does not stop the others."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from pinfold.embed.specialize import Specializer
from pinfold.embed.tiers import RowFunction
from pinfold.errors import InputError, LimitExceeded, Trap
from pinfold.execution import Execution, Provider
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.support.deadline import compiling


class _Compiled:
    """How long one call, or one batch of rows, has spent on compiling single rules."""

    def __init__(self, execution: Execution) -> None:
        self.seconds = 0.0


_COMPILED = Provider("compiled", _Compiled)


class Salvage:
    """The rules of a set, each compiled alone when it is first needed."""

    def __init__(self, whole: Specializer) -> None:
        self.whole = whole
        self.singles: dict[str, Specializer] = {}

    def run(self, record: Any, execution: Execution) -> dict[str, Any]:
        """Each rule's value. One that fails gives None, as do the rules that read it."""
        whole, values, failed = self.whole, {}, set()
        fields = whole.fields(record)
        for name in whole.names:
            try:
                if name in fields:
                    values[name] = whole.convert(name, fields[name], execution)
            except InputError:
                failed.add(name)
        for name, parsed in whole.rules.items():
            single = self.singles.get(name)
            if single is None:
                with self._off_the_clock(execution):
                    single = self.singles[name] = Specializer({name: parsed}, None, None, whole.options)
            try:
                if failed.isdisjoint(single.names):
                    arguments = single.read(values, execution)
                    values[name] = self._function(single, arguments, execution)(execution, *arguments.values())
                    continue
            except LimitExceeded:
                raise
            except Trap:
                execution.look_at_clock()
            failed.add(name)
        return {name: values.get(name) for name in whole.outputs}

    def _function(self, single: Specializer, arguments: dict[str, Any], execution: Execution) -> RowFunction:
        key = single.key_of(arguments)
        if key not in single.specializations:
            with self._off_the_clock(execution):
                single.specialization(key).tiers.row_function(FUNCTION)
        return single.specialization(key).tiers.row_function(FUNCTION)

    @contextmanager
    def _off_the_clock(self, execution: Execution) -> Iterator[None]:
        """Stop the execution's clock. All that it compiles meanwhile counts, together, as one compile."""
        compiled, paused = execution.provide(_COMPILED), execution.pause()
        start = monotonic() - compiled.seconds
        with compiling(self.whole.options.limits.compile_seconds, start):
            yield
        compiled.seconds = monotonic() - start
        execution.resume(paused)
