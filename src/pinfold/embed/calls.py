"""Calls and records: an inline cache of the entry that ran last, and the slow path that converts and specializes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import value_form
from pinfold.diagnostics import suggestion
from pinfold.embed.specialize import Key, Specialization, Specializer
from pinfold.errors import InputError, LimitExceeded, Trap
from pinfold.execution import Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.values.pytypes import UNKNOWN
from pinfold.support.deadline import compiling

CALL, ROW = "call", "row"
InstallCall = Callable[[Callable[..., Any]], None]
_INTERPRETED_CALLS = 8


class Caller:
    """The inline caches are `row` and what `install_call` was last given. They hand here what they cannot take.

    The first calls are interpreted, which takes less time than compiling for them would.
    """

    __slots__ = ("_installed", "_last_miss", "_unseen", "calls", "install_call", "row", "specializer")

    def __init__(self, specializer: Specializer, install_call: InstallCall | None = None) -> None:
        self.specializer = specializer
        self.install_call = install_call
        self.row: Callable[[Any], Any] = self.any_row
        self.calls = 0
        self._installed: dict[str, Specialization] = {}
        self._last_miss: Specialization | None = None
        self._unseen: tuple[tuple[str, Key], ...] = ()
        """The uses and the types that have run, but have no code of this formula's own."""

    def own_specializer(self) -> Specializer:
        """That of this text alone."""
        return self.specializer

    def settle(self) -> Specializer:
        """The same, once it has code for all that has run so far."""
        specializer, unseen, self._unseen = self.own_specializer(), self._unseen, ()
        for use, key in unseen:
            self._compile(specializer, use, key)
        return specializer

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
        return self._run(specializer, CALL, values, execution, is_given_up)

    def _row(self, is_given_up: bool, record: Any) -> Any:
        specializer = self.specializer
        execution = Execution(specializer.budget)
        return self._run(specializer, ROW, specializer.read(record, execution), execution, is_given_up)

    def _run(
        self, specializer: Specializer, use: str, values: dict[str, Any], execution: Execution, is_given_up: bool
    ) -> Any:
        """Run converted values. `execution` has paid for converting them. Its clock stops for compiling."""
        with_copies, key = execution.memory < specializer.budget.memory, specializer.key_for(values)
        if specializer.declared is not None and key is not specializer.key:
            use, values = ROW, {name: values[name] for name in specializer.names}
        paused = execution.pause()
        if self.calls < _INTERPRETED_CALLS and not self._installed and specializer.holes is None:
            self.calls += 1
            if first := specializer.first_function(values):
                self._note(use, key)
                execution.resume(paused)
                try:
                    return self._labelled(first(execution, *values.values()))
                except LimitExceeded:
                    raise
                except Trap:  # Code that knows the types may word it better.
                    paused = execution.pause()
        specialization, entry = self._compile(specializer, use, key, is_given_up)
        if entry is None:
            function = specialization.tiers.row_function(FUNCTION)
            execution.resume(paused)
            return self._labelled(function(execution, *values.values()))
        arguments = [values] if use == ROW else values.values()
        if not with_copies:
            return entry(*arguments)
        execution.resume(paused)
        return execution.lend(entry, *arguments)

    def _note(self, use: str, key: Key) -> None:
        if (use, key) not in self._unseen and len(self._unseen) < _INTERPRETED_CALLS:
            self._unseen += ((use, key),)

    def _compile(
        self, specializer: Specializer, use: str, key: Key, is_given_up: bool = False
    ) -> tuple[Specialization, Callable[..., Any] | None]:
        """A specialization with its entry. What is new of them is one compile."""
        is_whole = use == CALL and specializer.declared is not None
        specialization = specializer.whole if is_whole else specializer.specializations.get(key)
        if specialization and (is_given_up or use in specialization.tiers.in_use):
            return specialization, None if is_given_up else self._entry(specializer, use, specialization)
        specializer.forget_first_function()
        with compiling(specializer.options.limits.compile_seconds):
            specialization = specialization or specializer.specialization(key)
            if specializer.holes is None and self.calls <= _INTERPRETED_CALLS:
                specialization.entries.calls_before = self.calls
            entry = None if is_given_up else self._entry(specializer, use, specialization)
            if entry is None:
                specialization.tiers.row_function(FUNCTION)
        return specialization, entry

    def _labelled(self, outcome: Any) -> Any:
        labels = self.specializer.labels
        if labels is None:
            return outcome
        return dict(zip(labels, [outcome] if len(labels) == 1 else outcome, strict=True))

    def _entry(self, specializer: Specializer, use: str, specialization: Specialization) -> Callable[..., Any] | None:
        """The guarded entry, if there is one. It goes into the inline cache if it is new, or wanted twice running."""
        tiers = specialization.tiers
        is_new = use not in tiers.in_use
        if is_new:
            entry = self._describe(specializer, use, specialization)
            specialization.entries.open(use, entry, partial(self._refresh, use, specialization))
        if is_new or self._last_miss is specialization or use not in self._installed:
            self._installed[use] = specialization
            self._refresh(use, specialization)
        self._last_miss = specialization
        return self._entry_of(use, specialization)

    def _entry_of(self, use: str, specialization: Specialization) -> Callable[..., Any] | None:
        return specialization.entries.by_use.get(use)

    def _refresh(self, use: str, specialization: Specialization) -> None:
        """Put a specialization's present entry in the inline cache, if that is whose it is."""
        specializer, entry = self.specializer, self._entry_of(use, specialization)
        if entry is None or self._installed.get(use) is not specialization:
            return
        counts = (len(specializer.names), len(specializer.inputs))
        if use == ROW:
            self.row = entry
        elif self.install_call and (specializer.declared is not None or len(specialization.types) in counts):
            self.install_call(entry)

    def _describe(self, specializer: Specializer, use: str, specialization: Specialization) -> Entry:
        types = specialization.types
        parameters = list(map(specializer.form_of, types.values()))
        results = [value_form(each, specializer.vocabulary) for each in specialization.results]
        is_open = specializer.declared is None and UNKNOWN in types.values()
        entry = Entry(
            FUNCTION, parameters, results, self.any_call, partial(self._call, True), labels=specializer.labels
        )
        entry = entry._replace(without_decimals=is_open and specializer.may_be_money)
        if use == CALL:
            return entry
        without = [name for name in specializer.shadowable if name not in types]
        return entry._replace(
            otherwise=self.any_row,
            give_up=partial(self._row, True),
            fields=list(types),
            absent_is_none=not any(map(specializer.must_have, types)) and len(without) == len(specializer.shadowable),
            without=without,
            record_class=specializer.declarations.record,
        )
