"""Specialization: compiling a formula, or a set of rules, for each combination of types that its inputs come in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from types import MappingProxyType
from typing import Any

from pinfold import air
from pinfold.boundary.convert import MISFITS, convert
from pinfold.boundary.forms import Scalar, declared_form, value_form
from pinfold.boundary.storage import ABSENT
from pinfold.diagnostics import Span, suggestion
from pinfold.embed.declarations import Declarations, read_declarations
from pinfold.embed.entries import Entries
from pinfold.embed.functions import Environment, environment_for
from pinfold.embed.kernels import Kernels
from pinfold.embed.tiers import Tiers
from pinfold.errors import CompileError, InputError, Trap, rule_at
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import Compiled, Parsed, RuleSet, compile_rules
from pinfold.frontends.python.names import first_reads
from pinfold.frontends.python.templates import Template
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs.generals import library
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import is_array
from pinfold.packs.values.pytypes import UNKNOWN, PyType, container, join_all, of
from pinfold.packs.values.types import DECIMAL, READY
from pinfold.semantics import Effect, Type
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling
from pinfold.support.locks import cached_property

_MOST_SPECIALIZATIONS, _MOST_BEFORE_GENERAL = 256, 6
_MOST_KEPT, _MOST_SKETCHED = 500, 100
_SEEN_BY_HOST = Effect.EXTERNAL | Effect.UNKNOWN
_PLAIN = READY | {int}
INEXACT = re.compile(r"/|\d[.eE]|\.\d")
_MOST_SUGGESTED = 2000
_MOST_FORMS = 256

Key = tuple[PyType | None, ...]
"""The type of each name that may be read, or None where the data lacks a name that also means a constant."""


class Specialization:
    """The function for one combination of types, with its tiers."""

    def __init__(self, types: Mapping[str, PyType], compiled: Compiled, tiers: Tiers) -> None:
        self.types = types
        self.tiers = tiers
        self.results, self.inferred, self.mistakes = compiled.results, compiled.inferred, compiled.mistakes
        self.entries = Entries(tiers)
        self.kernels = Kernels(tiers)

    def settle(self) -> None:
        """Finish the compiles that are under way."""
        self.entries.settle()
        self.kernels.settle()


class Specializer:
    """Parsed rules with their options, and their specializations so far. `labels` is None for a single formula.

    `arguments` are the inputs of a call into a program, whose text has already been checked.
    """

    shadowable: tuple[str, ...] = ()
    foreign: Mapping[str, str] = MappingProxyType({})
    calls_before = 0
    """Those that ran on a template."""
    holes: int | None = None
    """For a template, how many literals follow the inputs."""
    _checked: Compiled | None = None
    """The code that checking an untyped text gave, until the first calls are over."""

    def __init__(
        self,
        rule_set: RuleSet,
        labels: Sequence[str] | None,
        declarations: Declarations,
        environment: Environment,
        arguments: Sequence[str] | None = None,
    ) -> None:
        self.rule_set = rule_set
        self.rules, self.outputs, _, self.vocabulary, self.options, *_ = rule_set
        self.labels = labels
        self.environment = environment
        self.declarations = declarations
        self.declared = declarations.types
        self.budget = Budget(self.options.limits, declared=declarations.classes)
        self.specializations: dict[Key, Specialization] = {}
        self._forms: dict[PyType, Scalar] = {}
        if arguments is not None:
            self.names = self.inputs = tuple(arguments)
            return
        compiled = compile_rules(rule_set, self.declared)
        self.names = tuple(compiled.inputs)
        self.shadowable, self.foreign = compiled.shadowable, compiled.foreign
        self.inputs = tuple(name for name in self.names if name not in self.shadowable)
        self.results = compiled.results
        code = chain(compiled.code, *(each.code for each in compiled.functions.values()))
        self.has_effects = bool(self.vocabulary.calls_host or self.options.packs) and any(
            type(each) is air.Call and each.callee.feature != "calls" and each.callee.effects & _SEEN_BY_HOST
            for each in code
        )
        self.may_loop = bool(compiled.functions) or air.has_loop(compiled.code)
        if isinstance(next(iter(self.rules.values()), None), Template):
            self.holes = len(compiled.holes)
            self.checks = [(spelling, values, compiled.holes) for spelling, values in compiled.checks]
        if self.declared is not None:
            self.key: Key = tuple(self.declared[name] for name in self.names)
            read = {name: self.declared[name] for name in self.names}
            self.specializations[self.key] = self._specialize(read, compiled)
        elif not (self.shadowable or rule_set.returns) and len(compiled.code) < _MOST_KEPT:
            self._checked = compiled

    @cached_property
    def whole(self) -> Specialization:
        """The specialization that calls use, which has a parameter for each declared name, read or not."""
        assert self.declared is not None
        return (
            self._specialize(self.declared) if len(self.names) < len(self.declared) else self.specialization(self.key)
        )

    @cached_property
    def may_be_money(self) -> bool:
        """Whether a `Decimal` among the inputs may change what a float literal or a division means."""
        return any(INEXACT.search(each.source.text) for each in self.rules.values())

    def first_function(self, values: Mapping[str, Any]) -> Callable[..., Any] | None:
        """A function of an execution and these values that needs no compiling, if there is one."""
        if self.declared is not None:
            return self._interpreted if self.key_for(values) is self.key and len(values) == len(self.names) else None
        classes = set(map(type, values.values()))
        return self._interpreted if classes <= _PLAIN and not (Decimal in classes and self.may_be_money) else None

    @cached_property
    def _interpreted(self) -> Callable[..., Any] | None:
        options, checked = self.options, self._checked
        self._checked = None
        if (
            options.backend != "auto"
            or options.ssa != "prefer"
            or options.packs
            or options.trusted  # The passes may change how often such a function is called.
            or "interpreter" not in options.backends
        ):
            return None
        with compiling(options.limits.compile_seconds):
            if self.declared is not None:
                return self.specialization(self.key).tiers.interpreted()
            route = self._route(dict.fromkeys(self.names, UNKNOWN), checked) if checked else None
            return Tiers(route, self.budget).interpreted() if route else None

    def forget_first_function(self) -> None:
        self._checked = self._interpreted = None

    @staticmethod
    def of(rules: Mapping[str, Parsed], labels: Sequence[str] | None, types: Any, options: Options) -> Specializer:
        environment = environment_for(options)
        vocabulary, outputs = environment.vocabulary, list(rules) if labels is None else labels
        if options.dialect.words:
            rows = [*vocabulary.rows.values(), *vocabulary.host_methods.values(), *library().rows.values()]
            if slips := options.dialect.misspellings(row.name for row in rows if row.name):
                raise CompileError(slips)
        declarations = read_declarations(types, options.returns, labels, vocabulary)
        rule_set = RuleSet(rules, outputs, declarations.returns, vocabulary, options, declarations.classes is not None)
        return Specializer(rule_set, labels, declarations, environment)

    def alone(self, name: str) -> Specializer:
        """One of the rules, which takes the others as inputs."""
        rule_set = self.rule_set._replace(rules={name: self.rules[name]}, outputs=[name])
        return Specializer(rule_set, None, self.declarations._replace(types=None, record=None), self.environment)

    def tracing(self) -> Specializer:
        """The same rules, compiled to note each step."""
        options = replace(self.options, backend="interpreter" if self.options.backend == "interpreter" else "python")
        rule_set = self.rule_set._replace(options=options, traces=True)
        return Specializer(rule_set, self.labels, self.declarations, self.environment)

    def _route(self, types: Mapping[str, PyType], compiled: Compiled | None = None) -> Route:
        compiled = compiled or compile_rules(self.rule_set, types, declared=False)
        parameters = [compiled.inputs.get(name) or air.Local(type.type) for name, type in types.items()]
        return Route(compiled.module(parameters), self.vocabulary.semantics, self.options)

    def _specialize(self, types: Mapping[str, PyType], compiled: Compiled | None = None) -> Specialization:
        with compiling(self.options.limits.compile_seconds):
            compiled = compiled or compile_rules(self.rule_set, types, declared=False)
            tiers = Tiers(self._route(types, compiled), self.budget, partial(self._route, types))
            if tiers.managed is None:
                tiers.require_native()
            made = Specialization(types, compiled, tiers)
            made.entries.calls_before = self.calls_before
            return made

    def specialization(self, key: Key) -> Specialization:
        found = self.specializations.get(key)
        if found is None:
            types = {name: type for name, type in zip(self.names, key, strict=True) if type}
            found = remember(self.specializations, key, self._specialize(types), _MOST_SPECIALIZATIONS)
        return found

    def form_of(self, type: PyType) -> Scalar:
        form = self._forms.get(type)
        if form is None:
            vocabulary = self.vocabulary
            form = (
                value_form(type.type, vocabulary, False) if self.declared is None else declared_form(type, vocabulary)
            )
            remember(self._forms, type, form, _MOST_FORMS)
        return form

    def convert(self, name: str, value: Any, execution: Execution) -> Any:
        """An input's value as the formula takes it. Raises `InputError` if it does not fit the declared type."""
        if (value is None and self.options.nulls == "propagate") or (self.declared is None and type(value) in READY):
            return value
        form = self.form_of(self.declared[name] if self.declared else UNKNOWN)
        if form.takes_anything and is_array(value):
            return value  # The code wraps it, under the execution that runs it.
        try:
            return convert(form, value, execution)
        except MISFITS as error:
            raise InputError.of(type(error), f"`{name}`: {error}") from None

    def type_of(self, value: Any) -> Type:
        """The type of a converted value."""
        return self.vocabulary.type_of(type(value))

    def sketch(self, value: Any) -> PyType:
        """The type of a value, with those of its first few keys and items."""

        def of_some(values: Iterable[Any]) -> PyType:
            return join_all([of(self.type_of(each)) for each in islice(values, _MOST_SKETCHED)])

        if type(value) is dict and value:
            return container(self.type_of(value), of_some(value.values()), of_some(value))
        is_container = type(value) in (list, tuple, set, frozenset) and value
        return container(self.type_of(value), of_some(value)) if is_container else of(self.type_of(value))

    def key_of(self, values: Mapping[str, Any]) -> Key:
        return tuple([of(self.type_of(values[name])) if name in values else None for name in self.names])

    def key_for(self, values: Mapping[str, Any]) -> Key:
        """The key of the code that is to run some converted values.

        Data whose types keep changing settles on code that takes anything. Only money may need to be known.
        """
        declared = self.declared
        if declared is not None:
            if all(value is not None or declared[name].may_be_none for name, value in values.items()):
                return self.key
            return tuple(of(NONE) if values[name] is None else declared[name] for name in self.names)
        key = self.key_of(values)
        if len(self.specializations) < _MOST_BEFORE_GENERAL or self.options.backends[-1] == "native":
            return key
        if self.may_be_money and any(
            each and each.mentions(DECIMAL) for each in (*key, *self.rule_set.returns.values())
        ):
            return key
        return tuple(each and UNKNOWN for each in key)

    def fields(self, record: Any, names: Iterable[str] | None = None) -> Mapping[str, Any]:
        """A dict with those of a record's fields that may be read. A record has keys, or is of the declared class."""
        if type(record) is dict:
            return record
        names = self.names if names is None else names
        if (cls := self.declarations.record) and isinstance(record, cls):
            return {name: value for name in names if (value := getattr(record, name, ABSENT)) is not ABSENT}
        if not hasattr(record, "keys"):
            wanted = f"a {cls.__name__} or a mapping" if cls else "a mapping"
            raise InputError.of(TypeError, f"a record must be {wanted}, not a {type(record).__name__}")
        keys = record if isinstance(record, Mapping) else set(record.keys())
        return {name: record[name] for name in names if name in keys}

    def must_have(self, name: str) -> bool:
        """Whether an input that the data lacks is an error. An absent `true` was never meant as a field."""
        return self.options.missing == "error" or (name in self.foreign and self.declared is None)

    def read(self, record: Any, execution: Execution) -> dict[str, Any]:
        """The converted values of a record's fields, in the order of `names`."""
        fields, values = self.fields(record), {}
        for name in self.names:
            value = fields.get(name, ABSENT)
            if value is not ABSENT:
                values[name] = self.convert(name, value, execution)
            elif name not in self.shadowable:
                if self.must_have(name):
                    raise self.no_such("the record has no field", name, getattr(record, "keys", tuple)())
                values[name] = None
        return values

    def no_such(self, what: str, name: str, known: Iterable[Any]) -> Trap:
        hint = suggestion(name, [each for each in islice(known, _MOST_SUGGESTED) if isinstance(each, str)])
        if name in self.foreign:
            hint = f"; for the constant, write `{self.foreign[name]}`"
        trap = Trap.of(NameError, f"{what} `{name}`" + (hint or '; to read it as None, pass missing="none"'))
        trap.span = self._first_reads.get(name)
        trap.rule = rule_at(trap.span)
        return trap

    @cached_property
    def _first_reads(self) -> dict[str, Span]:
        """Where each name is first read. It is found once, since every record that lacks one asks."""
        return {name: span for rule in reversed(list(self.rules.values())) for name, span in first_reads(rule).items()}
