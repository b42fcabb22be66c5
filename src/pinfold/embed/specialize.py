"""Specialization: compiling a formula, or a set of rules, for each combination of types that its inputs come in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

from pinfold import air
from pinfold.boundary.convert import MISFITS, convert
from pinfold.boundary.forms import Scalar, value_form
from pinfold.boundary.storage import ABSENT
from pinfold.diagnostics import Span, suggestion
from pinfold.embed.functions import environment_for
from pinfold.embed.tiers import Tiers
from pinfold.errors import InputError, Trap
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import Compiled, Parsed, compile_rules
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs.values.types import OBJECT, READY
from pinfold.semantics import Type
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling
from pinfold.support.locks import cached_property

_MOST_SPECIALIZATIONS = 256
_MOST_SUGGESTED = 2000

Key = tuple[Type | None, ...]
"""The type of each name that may be read, or None where the data lacks a name that also means a constant."""


class Specialization:
    """The function for one combination of types, with its tiers."""

    def __init__(self, types: Mapping[str, Type], tiers: Tiers) -> None:
        self.types = types
        self.tiers = tiers
        self.results: tuple[Type, ...] = tiers.route.source.functions[FUNCTION].results


class Specializer:
    """Parsed rules with their options, and their specializations so far. `labels` is None for a single formula."""

    def __init__(self, rules: Mapping[str, Parsed], labels: Sequence[str] | None, types: Any, options: Options) -> None:
        self.rules = rules
        self.labels = labels
        self.options = options
        self.budget = Budget(options.limits)
        self.environment = environment_for(options)
        self.vocabulary = vocabulary = self.environment.vocabulary
        self.declared: dict[str, Type] | None = None
        if types is not None:
            if not isinstance(types, Mapping) or not all(isinstance(name, str) for name in types):
                raise InputError.of(TypeError, 'the types must be a dict from names to classes, as in {"price": float}')
            self.declared = {name: vocabulary.type_of(cls, f"`{name}`") for name, cls in types.items()}
        compiled = compile_rules(rules, self.outputs, self.declared, vocabulary, options)
        self.names = tuple(compiled.inputs)
        self.shadowable = compiled.shadowable
        self.inputs = tuple(name for name in self.names if name not in self.shadowable)
        self.results = compiled.results
        self.specializations: dict[Key, Specialization] = {}
        self._forms: dict[Type, Scalar] = {}
        if self.declared is not None:
            self.key: Key = tuple(self.declared[name] for name in self.names)
            read = {name: self.declared[name] for name in self.names}
            self.specializations[self.key] = self.whole = self._specialize(read, compiled)
            """The specialization that calls use, which has a parameter for each declared name, read or not."""
            if len(read) < len(self.declared):
                self.whole = self._specialize(self.declared, compiled)

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.rules) if self.labels is None else self.labels

    def _route(self, types: Mapping[str, Type], compiled: Compiled | None = None) -> Route:
        vocabulary, options = self.vocabulary, self.options
        compiled = compiled or compile_rules(self.rules, self.outputs, types, vocabulary, options, declared=False)
        parameters = [compiled.inputs.get(name) or air.Local(type) for name, type in types.items()]
        return Route(compiled.module(parameters), vocabulary.semantics, options)

    def _specialize(self, types: Mapping[str, Type], compiled: Compiled | None = None) -> Specialization:
        with compiling(self.options.limits.compile_seconds):
            tiers = Tiers(self._route(types, compiled), self.budget, partial(self._route, types))
            if tiers.managed is None:
                tiers.prepare_formula()
            return Specialization(types, tiers)

    def specialization(self, key: Key) -> Specialization:
        found = self.specializations.get(key)
        if found is None:
            types = {name: type for name, type in zip(self.names, key, strict=True) if type}
            found = remember(self.specializations, key, self._specialize(types), _MOST_SPECIALIZATIONS)
        return found

    def form_of(self, type: Type) -> Scalar:
        if type not in self._forms:
            self._forms[type] = value_form(type, self.vocabulary, self.declared is not None)
        return self._forms[type]

    def convert(self, name: str, value: Any, execution: Execution) -> Any:
        """An input's value as the formula takes it. Raises `InputError` if it does not fit the declared type."""
        if (value is None and self.options.nulls == "propagate") or (self.declared is None and type(value) in READY):
            return value
        try:
            return convert(self.form_of(self.declared[name] if self.declared else OBJECT), value, execution)
        except MISFITS as error:
            raise InputError.of(type(error), f"`{name}`: {error}") from None

    def type_of(self, value: Any) -> Type:
        """The type of a converted value."""
        classes = self.vocabulary.classes
        return classes.get(type(value)) or next((classes[cls] for cls in type(value).__mro__ if cls in classes), OBJECT)

    def key_of(self, values: Mapping[str, Any]) -> Key:
        return tuple([self.type_of(values[name]) if name in values else None for name in self.names])

    def fields(self, record: Any) -> Mapping[str, Any]:
        """A dict with those of a record's fields that may be read. A record is anything with keys."""
        if type(record) is dict:
            return record
        if not hasattr(record, "keys"):
            raise InputError.of(TypeError, f"a record must be a mapping, not a {type(record).__name__}")
        keys = record if isinstance(record, Mapping) else set(record.keys())
        return {name: record[name] for name in self.names if name in keys}

    def read(self, record: Any, execution: Execution) -> dict[str, Any]:
        """The converted values of a record's fields, in the order of `names`."""
        fields, values = self.fields(record), {}
        for name in self.names:
            value = fields.get(name, ABSENT)
            if value is not ABSENT:
                values[name] = self.convert(name, value, execution)
            elif name not in self.shadowable:
                if self.options.missing == "error":
                    raise self.no_such("the record has no field", name, record.keys())
                values[name] = None
        return values

    def no_such(self, what: str, name: str, known: Iterable[Any]) -> Trap:
        hint = suggestion(name, [each for each in islice(known, _MOST_SUGGESTED) if isinstance(each, str)])
        trap = Trap.of(NameError, f"{what} `{name}`" + (hint or '; to read it as None, pass missing="none"'))
        if name not in self._first_reads:
            spans = (rule.first_read(name) for rule in self.rules.values())
            self._first_reads[name] = next(filter(None, spans), None)
        trap.span = self._first_reads[name]
        return trap

    @cached_property
    def _first_reads(self) -> dict[str, Span | None]:
        return {}
