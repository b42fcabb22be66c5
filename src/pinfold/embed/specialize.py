"""Specialization: compiling a formula, or a set of rules, for each combination of types that its inputs come in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any

from pinfold import air
from pinfold.boundary.convert import MISFITS, convert
from pinfold.boundary.forms import Scalar, declared_form, value_form
from pinfold.boundary.storage import ABSENT
from pinfold.diagnostics import Span, suggestion
from pinfold.embed.declarations import Declarations, read_declarations
from pinfold.embed.functions import Environment, environment_for
from pinfold.embed.tiers import Tiers
from pinfold.errors import CompileError, InputError, Trap
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import Compiled, Parsed, RuleSet, compile_rules
from pinfold.frontends.python.names import first_reads
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs.generals import library
from pinfold.packs.values.arrays import is_array
from pinfold.packs.values.pytypes import UNKNOWN, PyType, of
from pinfold.packs.values.types import READY
from pinfold.semantics import Type
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling
from pinfold.support.locks import cached_property

_MOST_SPECIALIZATIONS = 256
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


class Specializer:
    """Parsed rules with their options, and their specializations so far. `labels` is None for a single formula.

    `arguments` are the inputs of a call into a program, whose text has already been checked.
    """

    shadowable: tuple[str, ...] = ()
    foreign: Mapping[str, str] = MappingProxyType({})

    def __init__(
        self,
        rule_set: RuleSet,
        labels: Sequence[str] | None,
        declarations: Declarations,
        environment: Environment,
        arguments: Sequence[str] | None = None,
    ) -> None:
        self.rule_set = rule_set
        self.rules, self.outputs, _, self.vocabulary, self.options, _ = rule_set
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
        if self.declared is not None:
            self.key: Key = tuple(self.declared[name] for name in self.names)
            read = {name: self.declared[name] for name in self.names}
            self.specializations[self.key] = self.whole = self._specialize(read, compiled)
            """The specialization that calls use, which has a parameter for each declared name, read or not."""
            if len(read) < len(self.declared):
                self.whole = self._specialize(self.declared, compiled)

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
            return Specialization(types, compiled, tiers)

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

    def key_of(self, values: Mapping[str, Any]) -> Key:
        return tuple([of(self.type_of(values[name])) if name in values else None for name in self.names])

    def fields(self, record: Any) -> Mapping[str, Any]:
        """A dict with those of a record's fields that may be read. A record has keys, or is of the declared class."""
        if type(record) is dict:
            return record
        if (cls := self.declarations.record) and isinstance(record, cls):
            return {name: value for name in self.names if (value := getattr(record, name, ABSENT)) is not ABSENT}
        if not hasattr(record, "keys"):
            wanted = f"a {cls.__name__} or a mapping" if cls else "a mapping"
            raise InputError.of(TypeError, f"a record must be {wanted}, not a {type(record).__name__}")
        keys = record if isinstance(record, Mapping) else set(record.keys())
        return {name: record[name] for name in self.names if name in keys}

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
        return trap

    @cached_property
    def _first_reads(self) -> dict[str, Span]:
        """Where each name is first read. It is found once, since every record that lacks one asks."""
        return {name: span for rule in reversed(list(self.rules.values())) for name, span in first_reads(rule).items()}
