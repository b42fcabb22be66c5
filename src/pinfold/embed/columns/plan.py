"""Plans: what is decided once for all tables of one schema, and the cache that finds a table's plan.

A kernel checks the columns that it is given against its schema. So the last plan is an inline cache: its kernel is
simply tried on the next table, and the table is looked at in Python only if that does not finish the job.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from time import monotonic
from typing import Any, NamedTuple

from pinfold.boundary.convert import convert
from pinfold.boundary.storage import ABSENT, Schema
from pinfold.diagnostics import Diagnostic
from pinfold.embed.columns.column import Column, Converted, ListColumn, SharedValue
from pinfold.embed.columns.families import FAMILIES, NUMPY, PLAIN, Family
from pinfold.embed.columns.results import Output
from pinfold.embed.columns.run import Run, raise_interruption
from pinfold.embed.columns.tables import Lookup, Table
from pinfold.embed.salvage import Salvage
from pinfold.embed.specialize import Specializer
from pinfold.errors import CompileError, InputError
from pinfold.execution import Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.options.choices import require_choice
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.types import DATETIME, OBJECT, admit, as_scalar
from pinfold.packs.vocabulary import promotion
from pinfold.semantics import Type
from pinfold.support.caches import remember

_MOST_PLANS = 64


class Plan:
    """The specialization, the kernel's schema and the form of the results, for tables of one schema."""

    def __init__(
        self,
        specializer: Specializer,
        found: Mapping[str, Column | None],
        absent: Sequence[str],
        family: Family,
        lenient: bool,
    ) -> None:
        self.family = family
        self.lenient = lenient
        self.labels = specializer.labels
        self.specialization = specializer.specialization(tuple(each.type if each else None for each in found.values()))
        self.types = results = self.specialization.results
        self.nullable = [lenient or payload_of(type) is not type for type in results]
        self.storages = tuple(map(family.storage, map(payload_of, results), self.nullable))
        # Under on_error="null" a rule that fails does not stop the others, so a row that fails is run rule by rule.
        self.salvages = lenient and len(results) > 1
        # A host function must not be called twice, so with one every row is run that way from the start.
        self.rule_by_rule = self.salvages and self.specialization.tiers.route.has_effects
        self.is_plain = all(payload_of(type) in PLAIN for type in results)
        """Each result's buffers are its column."""
        self.schema = self._schema({name: each for name, each in found.items() if each}, absent)

    def _schema(self, columns: Mapping[str, Column], absent: Sequence[str]) -> Schema | Diagnostic:
        """The schema of the kernel, or why there should be none."""
        has_choice, inputs = self.specialization.tiers.managed is not None, []
        for name, column in columns.items():
            if column.storage is None:
                refusal = Diagnostic("native.column", f"the native back end cannot read the column `{name}`")
                if has_choice:
                    return refusal
                raise CompileError([refusal])
            if column.in_python and has_choice:
                return Diagnostic("native.unprofitable", f"the column `{name}` holds Python objects")
            inputs.append((name, column.storage))
        if self.rule_by_rule:
            return Diagnostic("native.effects", 'under on_error="null", rules with effects must run one by one')
        finished = self.family is NUMPY and self.is_plain and not any(self.nullable)
        labels = None if self.labels is None else tuple(self.labels)
        return Schema(tuple(inputs), tuple(absent), self.storages, self.lenient and not self.salvages, labels, finished)

    def outputs(self, rows: int, is_native: bool) -> list[Output]:
        """Empty results. Python may give a time with a zone, or a pack's own object, which no array holds."""
        outputs = []
        for type, storage, nullable in zip(self.types, self.storages, self.nullable, strict=True):
            has_array = is_native or (payload_of(type) in PLAIN and payload_of(type) is not DATETIME)
            outputs.append(Output(type, storage if has_array else None, rows, nullable))
        return outputs

    def finisher(self, source_class: type) -> Callable[[Any, Any], Any] | None:
        """What makes the result of the buffers that a kernel gives for a whole table, unless it is that already."""
        if isinstance(self.schema, Schema) and self.schema.finished:
            return None
        starts = accumulate((len(storage.buffers) for storage in self.storages if storage), initial=0)
        wrappers = list(map(self.family.wrapper, map(payload_of, self.types), self.nullable, starts))
        assemble, extent = self.family.assembler(source_class, self.labels), self.family.extent

        def finish(outcome: tuple[Any, ...], source: Any) -> Any:
            columns = []
            for wrap in wrappers:
                columns.append(wrap(outcome))
            return assemble(columns, extent and extent(source))

        return finish


class _Recent(NamedTuple):
    """The inline cache: a kernel, with the kind of call that it is tried for."""

    table_class: type | None
    on_error: str
    into: str | None
    kernel: Callable[..., Any]
    lookup: Lookup | None
    finish: Callable[[Any, Any], Any] | None


_NO_RECENT = tuple(_Recent(None, "", None, list, None, None))


class Planner:
    """Runs one formula, or one set of rules, on tables."""

    def __init__(self, specializer: Specializer) -> None:
        self.specializer = specializer
        self.salvage = Salvage(specializer)
        self.plans: dict[Any, Plan] = {}
        self.recent: tuple[Any, ...] = _NO_RECENT
        """The fields of a `_Recent`. CPython unpacks a plain tuple much sooner."""

    def run(self, source: Any, params: Any, on_error: str, threads: int | None, into: str | None) -> Any:
        table_class, its_on_error, its_into, kernel, lookup, finish = self.recent
        if type(source) is table_class and on_error == its_on_error and into == its_into:
            outcome = kernel(source, params, lookup, threads, None)
            if type(outcome) is not list:
                return outcome if finish is None else finish(outcome, source)
            raise_interruption(outcome)
        return self._plan_and_run(source, params, on_error, threads, into)

    def _plan_and_run(self, source: Any, params: Any, on_error: str, threads: int | None, into: str | None) -> Any:
        require_choice("on_error", on_error, ("raise", "null"))
        if into is not None:
            require_choice("into", into, ("numpy",))
        if threads is not None and (type(threads) is not int or threads < 1):
            raise InputError.of(ValueError, f"`threads` must be None or a whole number from 1, not {threads!r}")
        if params is not None and not isinstance(params, Mapping):
            raise InputError.of(TypeError, f"`params` must be a dict, not a {type(params).__name__}")
        specializer, table, absent = self.specializer, Table(source), list[str]()
        execution = Execution(specializer.budget)
        found = {name: self._find(table, params or {}, name, absent, execution) for name in specializer.names}
        family, rows = NUMPY if into else FAMILIES[table.family], table.rows()
        key = (
            family,
            on_error,
            *absent,
            *[each and (each.type, each.storage, each.in_python) for each in found.values()],
        )
        began = monotonic()
        plan = self.plans.get(key) or remember(
            self.plans, key, Plan(specializer, found, absent, family, on_error == "null"), _MOST_PLANS
        )
        tiers, columns = plan.specialization.tiers, {name: each for name, each in found.items() if each}
        kernel = tiers.kernel(FUNCTION, plan.schema, rows, began)
        self.recent = _NO_RECENT  # So that the tier in use is always that of the last table.
        if kernel is None and rows and not (plan.rule_by_rule or tiers.has_row_function(FUNCTION)):
            with tiers.after_waiting(began):
                tiers.row_function(FUNCTION)
        outputs = plan.outputs(rows, kernel is not None)
        salvage = self.salvage if plan.salvages else None
        run = Run(tiers, columns, outputs, family, plan.lenient, salvage, plan.rule_by_rule)
        run.all_rows(rows, kernel, absent, threads)
        is_repeatable = kernel and kernel.is_quick and plan.is_plain and not run.was_stopped
        if kernel and is_repeatable and table.source is source and all(each.is_operand for each in columns.values()):
            self._remember(plan, table, kernel.run, on_error, into)
        extent = table.index if family is FAMILIES["pandas"] else table.shape
        return family.assembler(type(table.source), plan.labels)([output.column(family) for output in outputs], extent)

    def _remember(self, plan: Plan, table: Table, kernel: Callable[..., Any], on_error: str, into: str | None) -> None:
        if lookup := table.lookup():
            cls = type(table.source)
            self.recent = tuple(_Recent(cls, on_error, into, kernel, lookup, plan.finisher(cls)))

    def _find(
        self, table: Table, params: Mapping[str, Any], name: str, absent: list[str], execution: Execution
    ) -> Column | None:
        """A name's column, or None if it is left to mean a constant. One that the data lacks joins `absent`."""
        specializer = self.specializer
        given = params[name] if name in params else table.get(name)
        if given is ABSENT:
            absent.append(name)
            if name in specializer.shadowable:
                return None
            if specializer.options.missing == "error":
                raise specializer.no_such("the table has no column", name, [*table.names(), *params])
        declared, column = specializer.declared and specializer.declared[name], None
        if name not in params and given is not ABSENT:
            column = table.column(name, given, lambda value: specializer.type_of(admit(value, execution)))
        if column is None:
            value = None if given is ABSENT else specializer.convert(name, given, execution)
            column = SharedValue(value, declared or specializer.type_of(value))
        elif declared:
            column = self._as_declared(name, column, declared)
        if isinstance(column, SharedValue) and column.suits_kernels:
            column.storage = specializer.form_of(column.type)
        return column

    def _as_declared(self, name: str, column: Column, declared: Type) -> Column:
        """A column under its declared type. It may hold nulls all the same, which fail only where they are used."""
        specializer, wanted, found = self.specializer, payload_of(declared), payload_of(column.type)
        type = wanted if found is column.type and found is not OBJECT else optional(wanted)
        if found is wanted or found is NONE:
            return column
        to_declared = partial(_convert_item, specializer.form_of(declared))
        if isinstance(column, ListColumn):
            return ListColumn(column.items, type, to_declared)
        is_dynamic = OBJECT in (wanted, found)
        if not is_dynamic and promotion(found, wanted) is None:
            names = [specializer.vocabulary.name_of(each) for each in (wanted, found)]
            raise InputError.of(TypeError, f"`{name}` is declared as {names[0]}, but its column holds {names[1]}")
        return Converted(column, type, to_declared, is_widened=not is_dynamic)


def _convert_item(form: Any, value: Any, execution: Execution) -> Any:
    return None if as_scalar(value) is None else convert(form, value, execution)
