"""Runs a set of rules one by one, so that under on_error="null" a rule that fails does not stop the others."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from time import monotonic
from typing import Any

from pinfold.embed.specialize import Key, Specializer
from pinfold.embed.tiers import RowFunction
from pinfold.errors import Error, InputError, LimitExceeded, Trap
from pinfold.execution import RESULTS, Execution, Provider
from pinfold.frontends.python import Inferrer
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.values.pytypes import PyType, of
from pinfold.packs.values.types import OBJECT
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling


class _Compiled:
    """How long one call, or one batch of rows, has spent on compiling single rules."""

    def __init__(self, execution: Execution) -> None:
        self.seconds = 0.0


_COMPILED = Provider("compiled", _Compiled)
_MOST_INFERRED = 64


def _refined(found: PyType | None, known: PyType | None) -> PyType | None:
    """The type of a value, with all that was known of it, if it bears that out."""
    if found is None or known is None:
        return found
    return known if known.type is OBJECT or found.members <= known.members else found


class Salvage:
    """The rules of a set, each compiled alone when it is first needed."""

    def __init__(self, whole: Specializer) -> None:
        self.whole = whole
        self.singles: dict[str, Specializer] = {}
        self._inferred: dict[Key, Mapping[str, PyType]] = {}

    def run(
        self, record: Any, execution: Execution, failures: list[Error], types: Mapping[str, PyType] | None = None
    ) -> dict[str, Any]:
        """Each rule's value. One that fails gives None, as do the rules that read it. `types` are those of columns.

        `failures` gets the error of each rule that fails by itself, or by an input that it reads.
        """
        whole, values, failed, unusable = self.whole, {}, set[str](), {}
        fields = whole.fields(record)
        for name in whole.names:
            try:
                if name in fields:
                    values[name] = whole.convert(name, fields[name], execution)
            except InputError as error:
                unusable[name] = error.with_traceback(None)
        types = types or whole.declared or {name: of(whole.type_of(value)) for name, value in values.items()}
        results = execution.provide(RESULTS)[Salvage] = {}
        known, inferred = dict(types), self._infer(types, execution)
        for name in whole.rules:
            single = self.singles.get(name)
            if single is None:
                with self._off_the_clock(execution):
                    single = self.singles[name] = whole.alone(name)
            try:
                if unusable and (refusal := next(filter(None, map(unusable.get, single.names)), None)):
                    failures.append(copy(refusal))
                    failures[-1].rule = name
                elif failed.isdisjoint(single.names):
                    arguments = single.read(values, execution)
                    function = self._function(single, arguments, known, execution)
                    values[name] = results[name] = function(execution, *arguments.values())
                    known[name] = inferred[name]
                    unusable.pop(name, None)
                    continue
            except LimitExceeded:
                raise
            except Trap as trap:
                trap.rule = name
                failures.append(trap.with_traceback(None))
                execution.look_at_clock()
            failed.add(name)
        return {name: None if name in failed else values[name] for name in whole.outputs}

    def _infer(self, types: Mapping[str, PyType], execution: Execution) -> Mapping[str, PyType]:
        """The type of each rule, so that one which runs alone reads money and categories as it does among the rest."""
        key = tuple(map(types.get, self.whole.names))
        found = self._inferred.get(key)
        if found is None:
            with self._off_the_clock(execution):
                inferrer = Inferrer(self.whole.rule_set, types)
                for name, parsed in self.whole.rules.items():
                    inferrer.infer(name)
                    parsed.forget_tree()
            found = remember(self._inferred, key, inferrer.results, _MOST_INFERRED)
        return found

    def _function(
        self, single: Specializer, arguments: dict[str, Any], known: Mapping[str, PyType], execution: Execution
    ) -> RowFunction:
        key = tuple(map(_refined, single.key_of(arguments), map(known.get, single.names)))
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
