"""What a formula and a set of rules share: checking the host's values, and finding the variant that takes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pinfold import air
from pinfold.backends.entries import Entry, Scalar
from pinfold.diagnostics import suggestion
from pinfold.embed.settings import words_for
from pinfold.embed.variants import Variant, remember
from pinfold.errors import InputError, Trap
from pinfold.execution import Execution
from pinfold.frontends.python import Compiled, Parsed, compile_rules
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.options import Options
from pinfold.packs.floats import F64
from pinfold.packs.host import acceptor
from pinfold.packs.optionals import Optional, payload_of
from pinfold.packs.values.types import OBJECT, READY, SET, admit
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Module, Type
from pinfold.support.locks import cached_property

_MOST_VARIANTS = 256

Key = tuple[Type | None, ...]
"""The type of each name that may be read, or None where the data lacks a name that also means a constant."""


class Absent:
    """Stands for a name that the data lacks."""


class Engine:
    """`row` and `columns` hold the quickest entries so far, which hand unusual cases to `any_row` and `any_columns`."""

    def __init__(self, rules: Mapping[str, Parsed], labels: Sequence[str] | None, types: Any, options: Options) -> None:
        self.rules = rules
        self.labels = labels
        self.options = options
        self.words = words = words_for(options)
        self.vocabulary = vocabulary = words.vocabulary
        self.declared: dict[str, Type] | None = None
        if types is not None:
            if not isinstance(types, Mapping) or not all(isinstance(name, str) for name in types):
                raise InputError.of(TypeError, 'the types must be a dict from names to classes, as in {"price": float}')
            self.declared = {name: vocabulary.type_of(cls, f"`{name}`") for name, cls in types.items()}
        compiled = compile_rules(rules, self.outputs, self.declared, self.vocabulary, self.options)
        self.names = tuple(compiled.inputs)
        self.shadowable = compiled.shadowable
        self.inputs = tuple(name for name in self.names if name not in self.shadowable)
        self.results = compiled.results
        self.variants: dict[Key, Variant] = {}
        self.row: Callable[[Any], Any] = self.any_row
        self.columns: Callable[[Any, Any, Any], Any] = self.any_columns
        self.install_call: Callable[[Callable[..., Any]], None] = lambda entry: None
        self._last_miss: Variant | None = None
        if self.declared is not None:
            self.key: Key = tuple(self.declared[name] for name in self.names)
            self.variants[self.key] = self.whole = self._new_variant(
                {name: self.declared[name] for name in self.names}, compiled
            )
            if len(self.names) < len(self.declared):
                self.whole = self._new_variant(self.declared, compiled)

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.rules) if self.labels is None else self.labels

    def _module(self, types: Mapping[str, Type], compiled: Compiled | None = None) -> Module[air.Function]:
        """With a parameter for each of the types, read or not."""
        compiled = compiled or compile_rules(
            self.rules, self.outputs, types, self.vocabulary, self.options, declared=False
        )
        return compiled.module([compiled.inputs.get(name) or air.Local(type) for name, type in types.items()])

    def _new_variant(self, types: Mapping[str, Type], compiled: Compiled | None = None) -> Variant:
        return Variant(partial(self._module, types), self.vocabulary, self.options, self._module(types, compiled))

    def variant(self, key: Key) -> Variant:
        variant = self.variants.get(key)
        if variant is None:
            variant = self._new_variant({name: type for name, type in zip(self.names, key, strict=True) if type})
            remember(self.variants, key, variant, _MOST_VARIANTS)
        return variant

    @cached_property
    def acceptors(self) -> dict[str, Callable[[Any], Any]]:
        return {name: acceptor(self.vocabulary, type) for name, type in (self.declared or {}).items()}

    def accept(self, name: str, value: Any) -> Any:
        if value is None and self.options.nulls == "propagate":
            return None
        try:
            return self.acceptors.get(name, admit)(value)
        except (TypeError, OverflowError) as error:
            raise InputError.of(type(error), f"`{name}`: {error}") from None

    def type_of(self, value: Any) -> Type | None:
        classes = self.vocabulary.classes
        if value is Absent:
            return None
        return classes.get(type(value)) or next(
            (classes[base] for base in type(value).__mro__ if base in classes), OBJECT
        )

    def key_of(self, values: Mapping[str, Any]) -> Key:
        return tuple([self.type_of(values.get(name, Absent)) for name in self.names])

    def any_call(self, /, *arguments: Any, **named: Any) -> Any:
        names = self.names if self.declared is None else tuple(self.declared)
        order = names if len(arguments) > len(self.inputs) or self.declared is not None else self.inputs
        if len(arguments) > len(order):
            raise InputError.of(
                TypeError, f"the formula takes {len(order)} argument(s) ({', '.join(order)}), not {len(arguments)}"
            )
        given = dict(zip(order, arguments, strict=False))
        for name in named:
            if name in given or name not in names:
                problem = (
                    "is given twice" if name in given else f"is not an input of the formula{suggestion(name, names)}"
                )
                raise InputError.of(TypeError, f"`{name}` {problem}")
        given |= named
        absent = [name for name in names if name not in given and name not in self.shadowable]
        if absent and self.options.missing == "error":
            raise InputError.of(TypeError, f"the formula needs a value for {', '.join(f'`{name}`' for name in absent)}")
        given |= dict.fromkeys(absent)
        return self._run("call", {name: self.accept(name, given[name]) for name in names if name in given})

    def any_row(self, record: Any) -> Any:
        return self._run("row", self.read(record))

    def read(self, record: Any) -> dict[str, Any]:
        if type(record) is not dict:
            record = as_dict(record, self.names)
        values = {}
        for name in self.names:
            value = record.get(name, Absent)
            if value is not Absent:
                values[name] = value if self.declared is None and type(value) in READY else self.accept(name, value)
            elif name not in self.shadowable:
                if self.options.missing == "error":
                    raise self.no_such("the record has no field", name, record)
                values[name] = None
        return values

    def no_such(self, what: str, name: str, known: Any) -> Trap:
        hint = suggestion(name, [each for each in list(known)[:2000] if isinstance(each, str)])
        trap = Trap.of(NameError, f"{what} `{name}`" + (hint or '; to read it as None, pass missing="none"'))
        trap.span = next((span for rule in self.rules.values() if (span := rule.first_read(name))), None)
        return trap

    def _run(self, kind: str, values: dict[str, Any]) -> Any:
        if self.declared is None:
            key = self.key_of(values)
            variant = self.variant(key)
        elif any(value is None and not self.declared[name].holds(None) for name, value in values.items()):
            key = tuple(self.type_of(None) if values[name] is None else self.declared[name] for name in self.names)
            kind, variant, values = "row", self.variant(key), {name: values[name] for name in self.names}
        else:
            key, variant = self.key, self.whole if kind == "call" else self.variant(self.key)
        entry = variant.entries.get(kind)
        if entry is None and variant.backends != ("interpreter",):
            types = (
                [type for type in key if type]
                if self.declared is None or kind == "row"
                else list(self.declared.values())
            )
            entry = variant.first_entry(
                kind, self._entry(kind, list(values), types), partial(self._install, kind, variant, len(values))
            )
            self._last_miss = variant
        if entry is None:
            return self._run_slowly(variant, values)
        if self._last_miss is variant:
            self._install(kind, variant, len(values))
        self._last_miss = variant
        return entry(values) if kind == "row" else entry(*values.values())

    def _install(self, kind: str, variant: Variant, count: int) -> None:
        """With types from the data, the variant that was wanted twice running becomes the one that is tried first."""
        if kind == "row":
            self.row = variant.entries[kind]
        elif self.declared is not None or count in (len(self.names), len(self.inputs)):
            self.install_call(variant.entries[kind])

    def _entry(self, kind: str, names: list[str], types: list[Type]) -> Entry:
        parameters = [self._form(type) for type in types]
        if kind == "call":
            return Entry(FUNCTION, parameters, self.any_call, labels=self.labels)
        without = [name for name in self.shadowable if name not in names]
        lenient = self.options.missing == "none" and not any(name in names for name in self.shadowable)
        return Entry(FUNCTION, parameters, self.any_row, names, lenient, without, self.labels)

    def _form(self, type: Type) -> Scalar:
        payload = payload_of(type)
        cls = (set, frozenset) if payload is SET else self.vocabulary.class_of(payload)
        exact = payload is not SET and payload in STANDARD.classes.values()
        return Scalar(
            cls, isinstance(type, Optional), payload is F64 and self.declared is not None, subclasses=not exact
        )

    def _run_slowly(self, variant: Variant, values: dict[str, Any]) -> Any:
        if "interpreter" in variant.backends:
            variant.tiers["call"] = "interpreter"
            outcome = variant.run_row(Execution(variant.budget), values.values())
        else:
            from pinfold.embed.columns.evaluation import run_one_row

            outcome = run_one_row(self, variant, list(values.values()))
        if self.labels is None:
            return outcome
        return dict(zip(self.labels, outcome if len(self.labels) != 1 else [outcome], strict=True))

    def any_columns(self, table: Any, params: Any, threads: Any) -> Any:
        from pinfold.embed.columns.evaluation import evaluate

        return evaluate(self, table, params, "raise", threads)


def as_dict(record: Any, names: Sequence[str]) -> dict[str, Any]:
    """A mapping, a pandas row or a database row: anything with keys."""
    if not hasattr(record, "keys"):
        raise InputError.of(TypeError, f"a record must be a mapping, not a {type(record).__name__}")
    keys = set(record.keys())
    return {key: record[key] if key in names else None for key in keys}
