"""Calls and records: an inline cache of the entry that ran last, and the slow path that converts and specializes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import value_form
from pinfold.diagnostics import suggestion
from pinfold.embed.specialize import Key, Specialization, Specializer
from pinfold.errors import InputError
from pinfold.execution import Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.optionals import NONE
from pinfold.packs.values.pytypes import of
from pinfold.support.deadline import compiling

CALL, ROW = "call", "row"


class Caller:
    """The inline caches are `row` and what `install_call` was last given. They hand here what they cannot take."""

    def __init__(
        self, specializer: Specializer, install_call: Callable[[Callable[..., Any]], None] | None = None
    ) -> None:
        self.specializer = specializer
        self.install_call = install_call
        self.row: Callable[[Any], Any] = self.any_row
        self._installed: dict[str, Specialization] = {}
        self._last_miss: Specialization | None = None

    def any_call(self, /, *arguments: Any, **named: Any) -> Any:
        return self._call(False, *arguments, **named)

    def any_row(self, record: Any) -> Any:
        return self._row(False, record)

    def _call(self, is_given_up: bool, /, *arguments: Any, **named: Any) -> Any:
        specializer = self.specializer
        names = specializer.names if specializer.declared is None else tuple(specializer.declared)
        takes_all = len(arguments) > len(specializer.inputs) or specializer.declared is not None
        order = names if takes_all else specializer.inputs
        if len(arguments) > len(order):
            message = f"the formula takes {len(order)} argument(s) ({', '.join(order)}), not {len(arguments)}"
            raise InputError.of(TypeError, message)
        given = dict(zip(order, arguments, strict=False))
        known = set(names) if named else ()
        for name in named:
            if name in given:
                raise InputError.of(TypeError, f"`{name}` is given twice")
            if name not in known:
                raise InputError.of(TypeError, f"`{name}` is not an input of the formula{suggestion(name, names)}")
        given |= named
        absent = [name for name in names if name not in given and name not in specializer.shadowable]
        if any(map(specializer.must_have, absent)):
            if foreign := next((name for name in absent if name in specializer.foreign), None):
                raise specializer.no_such("the call has no argument", foreign, ())
            raise InputError.of(TypeError, f"the formula needs a value for {', '.join(f'`{name}`' for name in absent)}")
        given |= dict.fromkeys(absent)
        execution = Execution(specializer.budget)
        values = {name: specializer.convert(name, given[name], execution) for name in names if name in given}
        return self._run(CALL, values, execution, is_given_up)

    def _row(self, is_given_up: bool, record: Any) -> Any:
        execution = Execution(self.specializer.budget)
        return self._run(ROW, self.specializer.read(record, execution), execution, is_given_up)

    def _run(self, use: str, values: dict[str, Any], execution: Execution, is_given_up: bool) -> Any:
        """Run converted values. `execution` has paid for converting them. Its clock stops for compiling."""
        specializer, declared = self.specializer, self.specializer.declared
        with_copies = execution.memory < specializer.budget.memory
        paused = execution.pause()
        if declared is None:
            key = specializer.key_of(values)
            specialization = specializer.specializations.get(key) or self._compile(use, key)
        elif any(value is None and not declared[name].may_be_none for name, value in values.items()):
            use, values = ROW, {name: values[name] for name in specializer.names}
            specialization = specializer.specialization(
                tuple(of(NONE) if values[name] is None else declared[name] for name in values)
            )
        else:
            specialization = specializer.whole if use == CALL else specializer.specialization(specializer.key)
        entry = None if is_given_up else self._entry(use, specialization)
        if entry is None:
            function = specialization.tiers.row_function(FUNCTION)
            execution.resume(paused)
            return self._labelled(function(execution, *values.values()))
        arguments = [values] if use == ROW else values.values()
        if not with_copies:
            return entry(*arguments)
        execution.resume(paused)
        return execution.lend(entry, *arguments)

    def _compile(self, use: str, key: Key) -> Specialization:
        """A new specialization with its first entry, as one compile."""
        with compiling(self.specializer.options.limits.compile_seconds):
            specialization = self.specializer.specialization(key)
            if self._entry(use, specialization) is None:
                specialization.tiers.row_function(FUNCTION)
        return specialization

    def _labelled(self, outcome: Any) -> Any:
        labels = self.specializer.labels
        if labels is None:
            return outcome
        return dict(zip(labels, [outcome] if len(labels) == 1 else outcome, strict=True))

    def _entry(self, use: str, specialization: Specialization) -> Callable[..., Any] | None:
        """The guarded entry, if there is one. It goes into the inline cache if it is new, or wanted twice running."""
        tiers = specialization.tiers
        is_new = use not in tiers.in_use
        if is_new:
            tiers.open_entry(use, self._describe(use, specialization), partial(self._refresh, use, specialization))
        if is_new or self._last_miss is specialization:
            self._installed[use] = specialization
            self._refresh(use, specialization)
        self._last_miss = specialization
        return tiers.entries.get(use)

    def _refresh(self, use: str, specialization: Specialization) -> None:
        """Put a specialization's present entry in the inline cache, if that is whose it is."""
        specializer, entry = self.specializer, specialization.tiers.entries.get(use)
        if entry is None or self._installed.get(use) is not specialization:
            return
        counts = (len(specializer.names), len(specializer.inputs))
        if use == ROW:
            self.row = entry
        elif self.install_call and (specializer.declared is not None or len(specialization.types) in counts):
            self.install_call(entry)

    def _describe(self, use: str, specialization: Specialization) -> Entry:
        specializer, names = self.specializer, list(specialization.types)
        parameters = list(map(specializer.form_of, specialization.types.values()))
        results = [value_form(each, specializer.vocabulary) for each in specialization.results]
        if use == CALL:
            return Entry(
                FUNCTION, parameters, results, self.any_call, partial(self._call, True), labels=specializer.labels
            )
        without = [name for name in specializer.shadowable if name not in specialization.types]
        absent_is_none = not any(map(specializer.must_have, names)) and len(without) == len(specializer.shadowable)
        give_up = partial(self._row, True)
        return Entry(
            FUNCTION,
            parameters,
            results,
            self.any_row,
            give_up,
            names,
            absent_is_none,
            without,
            specializer.labels,
            specializer.declarations.record,
        )
