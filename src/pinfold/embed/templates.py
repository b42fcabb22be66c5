"""Shared code for texts that differ only in their literals, and the bounded cache that finds it.

A text gets a template once a few like it have been compiled. The template is compiled from a text with blanks, so it
holds no tenant's literals but those that all its texts share. It serves calls and records. For anything else, or once
it is hot, a formula *graduates* to code of its own.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import itemgetter
from types import FunctionType, MethodType
from typing import Any, NoReturn

from pinfold import air
from pinfold.backends.python.stack import Sites
from pinfold.boundary.entries import Entry
from pinfold.diagnostics import Source, Span
from pinfold.embed.calls import CALL, ROW, Caller
from pinfold.embed.specialize import Specialization, Specializer
from pinfold.errors import CompileError, Trap, as_trap, rule_at
from pinfold.execution import Execution
from pinfold.frontends.python import Parsed, parse
from pinfold.frontends.python.templates import (
    BLANKS,
    CLASSES,
    MOST_CHARACTERS,
    MOST_LITERALS,
    Template,
    cut_at_literals,
    find_holes,
)
from pinfold.options import Dialect, Options
from pinfold.packs.values.pytypes import PyType
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling

SIGHTINGS = 3
"""The text that is this far down the line of its kind is the last to be compiled alone."""
_MOST_TEMPLATES, _MOST_SIGHTINGS = 512, 2048
_LEAST_SECONDS = 0.5
"""With less time than this, or with a limit on fuel, a call could not afford to start again."""

Parts = Sequence[Any]
_READERS: dict[tuple[Any, bool], Callable[[str], Any]] = {
    (str, False): itemgetter(slice(1, -1)),
    (int, False): int,
    (float, False): float,
    (int, True): lambda text: -int(text),
    (float, True): lambda text: -float(text),
}


class _Shared:
    """A template with its code. `recent` has, for each use, the specialization that a new text should try first."""

    def __init__(self, template: Template, specializer: Specializer, holes: Mapping[int, bool], given: Any) -> None:
        self.template, self.specializer, self.given = template, specializer, given
        self.readers = [(at, _READERS[CLASSES[at % 4], is_negated]) for at, is_negated in holes.items()]
        self.checks = [
            (
                specializer.vocabulary.dispatcher(spelling),
                values,
                [(at, locals.index(each)) for at, each in enumerate(values) if isinstance(each, air.Local)],
            )
            for spelling, values, locals in specializer.checks
        ]
        """Each call that is tried while compiling, with its operands, and which literal goes in which of them."""
        self.recent: dict[str, Specialization] = {}


_holes: dict[Hashable, tuple[Mapping[int, bool], Callable[[Parts], Any]]] = {}
"""For the pieces of a text between its literals, with its types and options: its holes, and what else it has."""
_templates: dict[Hashable, _Shared | None] = {}
_sightings: dict[int, int] = {}


def _key_of(value: Any) -> Any:
    """That of some types or options. A template keeps them alive, so an `id` stays theirs."""
    cls = type(value)
    if cls in (str, type, FunctionType, MethodType) or value is None:
        return value
    if cls is dict:
        return dict, *value, *map(_key_of, value.values())
    if cls in (list, tuple, set, frozenset):
        return cls, *map(_key_of, value)
    if cls is Dialect:
        return cls, value.text
    if isinstance(value, Collection) and not isinstance(value, type):
        raise TypeError("it may change")
    is_ours = cls.__module__ in ("builtins", "types", "typing") or cls.__module__.startswith("pinfold.options")
    return (cls, repr(value), value) if cls.__module__ == "typing" else (cls, value) if is_ours else id(value)


def caller_for(text: str, name: str, types: Any, options: Mapping[str, Any]) -> Caller:
    """The caller of a formula, which shares its template's code if that is known. Raises `CompileError`."""
    kind, parts = _kind_of(text, types, options)
    holes = _holes.get(kind)
    shared = holes and _templates.get((kind, holes[1](parts)))
    if shared and (instance := _Instance(shared, text, name, parts)).passes_checks():
        return instance
    return own_caller(text, name, types, options)


def options_for(options: Mapping[str, Any], rule: str | None) -> Mapping[str, Any]:
    """Those of a set of rules, for one rule as a formula."""
    returns = options.get("returns")
    return options if returns is None else {**options, "returns": returns.get(rule)}


def _kind_of(text: Any, types: Any, options: Mapping[str, Any]) -> tuple[Hashable, Parts]:
    """What a text has in common with others of its template, or None if it can have none, and its parts."""
    if type(text) is not str or len(text) > MOST_CHARACTERS or not text.replace("\n", "").isprintable():
        return None, ()
    parts = cut_at_literals(text)
    try:
        classes = *map(bool, parts[1::4]), *map(bool, parts[2::4])
        kind = *parts[::4], classes, types and _key_of(types), types is None, _key_of(options) if options else None
        hash(kind)
    except (TypeError, RecursionError):
        return None, ()
    return (kind, parts) if len(parts) <= 4 * MOST_LITERALS else (None, ())


def own_caller(text: str, name: str, types: Any, options: Mapping[str, Any]) -> Caller:
    """The caller of a text that is compiled alone."""
    chosen = Options.of(options)
    with compiling(chosen.limits.compile_seconds):
        parsed = parse(text, name)
        specializer = Specializer.of({"": parsed}, None, types, chosen)
        note_text(parsed, specializer, types, options)
    return Caller(specializer)


def note_text(parsed: Parsed, like: Specializer, types: Any, options: Mapping[str, Any]) -> None:
    """Count a text that has been compiled, and make its template if it is time to. `like` has the same options."""
    kind, parts = _kind_of(parsed.source.text, types, options)
    if kind is None or like.options.backend != "auto" or "python" not in like.options.backends or like.options.packs:
        return
    known = _holes.get(kind)
    key = kind if known is None else (kind, known[1](parts))
    if (
        key in _templates
        or remember(_sightings, hash(key), _sightings.pop(hash(key), 0) + 1, _MOST_SIGHTINGS) < SIGHTINGS
    ):
        return
    declared = [*(like.declared or {}).values(), *like.rule_set.returns.values()]
    holes = find_holes(parsed, parts, like.vocabulary, BLANKS.keys() - _checked_classes(declared))
    parsed.forget_tree()
    if known is None:
        others = [at for at, each in enumerate(parts) if at % 4 and each and at not in holes]
        known = holes, itemgetter(0, *others)
        remember(_holes, kind, known, _MOST_TEMPLATES)
    shared = _compiled(parts, holes, types, options) if holes == known[0] else None
    remember(_templates, (kind, known[1](parts)), shared, _MOST_TEMPLATES)


def _checked_classes(declared: Iterable[PyType]) -> set[type]:
    """The classes of the literals that are checked against an `Enum`, a `Literal` or a `UUID` among some types."""
    found: set[type] = set()
    pending, records = list(declared), set()
    while pending:
        known = pending.pop()
        if known.choices is not None or known.encodes:
            are_texts = all(isinstance(each, str) for each in known.choices or ())
            found |= {str} if are_texts else BLANKS.keys()
        pending += filter(None, [known.item, known.key, *(known.parts or ())])
        if known.record and known.record not in records:
            records.add(known.record)
            pending += known.record.fields.values()
    return found


def _compiled(parts: Parts, holes: Mapping[int, bool], types: Any, options: Mapping[str, Any]) -> _Shared | None:
    template, chosen = Template(parts, holes), Options.of(options)
    try:
        specializer = Specializer.of({"": template}, None, types, replace(chosen, backend="python"))
    except CompileError:
        return None
    if specializer.may_loop and not specializer.has_effects:
        if chosen.limits.fuel is not None or chosen.limits.amount("seconds") < _LEAST_SECONDS * 1e9:
            return None
        specializer.budget.watch = _end_long_call
    return _Shared(template, specializer, holes, (types, chosen, _held(types), _held(options)))


def _held(value: Any) -> Any:
    """All that is in some types or options now, whatever becomes of their dicts."""
    return list(map(_held, value.values() if type(value) is dict else value)) if type(value) in (dict, list) else value


class _TooLong(BaseException):
    """Ends a call that may be worth machine code, which only code of its own can have."""


def _end_long_call(execution: Execution) -> None:
    raise _TooLong


class _Instance(Caller):
    """The caller of one text of a template."""

    __slots__ = ("_name", "_shared", "_text", "budget", "literals")

    def __init__(self, shared: _Shared, text: str, name: str, parts: Parts) -> None:
        super().__init__(shared.specializer)
        self._shared, self._text, self._name = shared, text, name
        self.literals = tuple([read(parts[at]) for at, read in shared.readers])
        self.budget = shared.specializer.budget.with_own_patterns()
        if recent := shared.recent.get(ROW):
            self._installed[ROW] = recent
            self._refresh(ROW, recent)

    def passes_checks(self) -> bool:
        """Whether its dates and patterns are sound. If not, compiling it alone says why."""
        for table, values, places in self._shared.checks:
            operands = list(values)
            for at, index in places:
                operands[at] = self.literals[index]
            try:
                table.run(Execution(self.budget), *operands)
            except (Exception, _TooLong):
                return False
        return True

    def own_specializer(self) -> Specializer:
        shared = self._shared
        if self.specializer is shared.specializer:
            rule_set = shared.specializer.rule_set
            with compiling(rule_set.options.limits.compile_seconds):
                rule_set = rule_set._replace(rules={"": parse(self._text, self._name)}, options=shared.given[1])
                own = Specializer(rule_set, None, shared.specializer.declarations, shared.specializer.environment)
            for use, specialization in self._installed.items() if self.calls else ():
                self._note(
                    use, own.key if own.declared is not None else tuple(map(specialization.types.get, own.names))
                )
            own.calls_before = self.calls
            for each in own.specializations.values():
                each.entries.calls_before = self.calls
            self.specializer, self.row, self._installed = own, self.any_row, {}
            if self.install_call:
                self.install_call(self.any_call)
        return self.specializer

    def graduate(self) -> None:
        try:
            self.own_specializer()
        except CompileError:
            self.calls = 0

    def _describe(self, specializer: Specializer, use: str, specialization: Specialization) -> Entry:
        entry = super()._describe(specializer, use, specialization)
        if specializer.holes is None:
            return entry
        otherwise = _Instance.any_call if use == CALL else _Instance.any_row
        return entry._replace(otherwise=otherwise, give_up=None, holes=specializer.holes)

    def _entry_of(self, use: str, specialization: Specialization) -> Callable[..., Any] | None:
        entry, budget = specialization.entries.by_use.get(use), self._shared.specializer.budget
        if entry is None or specialization.tiers.budget is not budget:
            return entry
        self._shared.recent[use] = specialization
        return MethodType(partial(_watched, use, entry) if budget.watch else entry, self)

    # A template's places are those of its blanks.

    def _call(self, is_given_up: bool, /, *arguments: Any, **named: Any) -> Any:
        try:
            return super()._call(is_given_up, *arguments, **named)
        except Trap as trap:
            self._relocate(trap)
            raise
        except _TooLong:
            self.own_specializer()
        return super()._call(is_given_up, *arguments, **named)

    def _row(self, is_given_up: bool, record: Any) -> Any:
        try:
            return super()._row(is_given_up, record)
        except Trap as trap:
            self._relocate(trap)
            raise
        except _TooLong:
            self.own_specializer()
        return super()._row(is_given_up, record)

    def fail(self, sites: Sites, error: Exception) -> NoReturn:
        trap = as_trap(sites.note(error), None)
        if isinstance(trap, Trap):
            self._relocate(trap)
        raise trap from trap.__cause__

    def _relocate(self, trap: Trap) -> None:
        template, parts = self._shared.template, cut_at_literals(self._text)
        longer = (
            len(parts[at]) - len(BLANKS[cls]) for (at, _), cls in zip(self._shared.readers, template.holes, strict=True)
        )
        shifts, source = list(accumulate(longer, initial=0)), Source(self._text, self._name)
        source.lists_calls = True

        def moved(span: Span) -> Span:
            if span.source is not template.source:
                return span
            return Span(source, *(at + shifts[bisect_right(template.blanks, at)] for at in span[1:]))

        trap.span, trap.calls = trap.span and moved(trap.span), tuple(map(moved, trap.calls))
        trap.rule = trap.rule or rule_at(Span(source, 0, 0))


def _watched(use: str, entry: Callable[..., Any], instance: _Instance, /, *arguments: Any, **named: Any) -> Any:
    """Run an entry of a template that has loops. A call that proves long starts again."""
    try:
        return entry(instance, *arguments, **named)
    except _TooLong:
        instance.own_specializer()
    return (instance.any_call if use == CALL else instance.any_row)(*arguments, **named)
