"""Plans: what is decided once for all tables of one schema, and the cache that finds a table's plan.

A kernel checks the columns that it is given against its schema. So the last plan is an inline cache: its kernel is
simply tried on the next table, and the table is looked at in Python only if that does not finish the job.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, repeat
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

from pinfold.boundary.convert import convert
from pinfold.boundary.forms import Scalar
from pinfold.boundary.storage import ABSENT, BATCH_ROWS, Schema, Storage
from pinfold.boundary.unboxed import Input
from pinfold.diagnostics import Diagnostic
from pinfold.embed.columns import unboxed
from pinfold.embed.columns.arrow_import import arrow_module, has_arrow
from pinfold.embed.columns.column import Column, Converted, ListColumn, SharedValue
from pinfold.embed.columns.families import FAMILIES, NUMPY, Family
from pinfold.embed.columns.result_types import PLAIN, as_structs
from pinfold.embed.columns.results import Output, known_of, stored_as
from pinfold.embed.columns.run import HostError, Overtaken, Run, raise_interruption
from pinfold.embed.columns.tables import Lookup, Table
from pinfold.embed.salvage import Salvage
from pinfold.embed.specialize import Key, Specializer
from pinfold.embed.tiers import native, unboxing
from pinfold.errors import CompileError, InputError
from pinfold.execution import Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.options.choices import OnError, reporter_of, require_choice
from pinfold.packs.numbers.mixed import USUALLY_INT
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.patterns import MATCHES
from pinfold.packs.values.pytypes import PyType, of
from pinfold.packs.values.times import COMPARISONS
from pinfold.packs.values.types import DATETIME, DICT, LIST, OBJECT, TIMEDELTA, admit_as_list, as_scalar
from pinfold.packs.vocabulary import promotion
from pinfold.semantics import Type
from pinfold.support.caches import remember

if TYPE_CHECKING:
    from pinfold.backends.native.pipeline import Kernel

_MOST_PLANS = 64
REPORT = "\0report"
"""Stands for any function as `on_error`."""
Inputs = Mapping[str, Input | None]


def _exact(storage: Storage) -> Storage:
    return storage._replace(exact=storage.ticks[1] > 1, values=storage.values and _exact(storage.values))


def _exact_times(storage: Storage | Scalar) -> Storage | Scalar:
    return storage if isinstance(storage, Scalar) else _exact(storage)


class Plan:
    """The specialization, the kernel's schema and the form of the results, for tables of one schema."""

    def __init__(
        self,
        specializer: Specializer,
        found: Mapping[str, Column | None],
        key: Key,
        absent: Sequence[str],
        family: Family,
        on_error: str,
    ) -> None:
        """`on_error` is "raise", "null" or `REPORT`."""
        self.family = family
        self.on_error = on_error
        self.lenient = lenient = on_error != "raise"
        self.labels = specializer.labels
        self.specialization = specializer.specialization(key)
        if self.specialization.mistakes:
            raise CompileError(self.specialization.mistakes)
        self.types = results = self.specialization.results
        self.inferred = list(map(as_structs, map(known_of, results, self.specialization.inferred)))
        for index, known in enumerate(self.inferred):
            family.require_column_for(known, f"`{self.labels[index]}`" if self.labels else "the result")
        self.nullable = [lenient or payload_of(type) is not type for type in results]
        self.storages = tuple(map(family.storage, map(stored_as, results), self.nullable))
        # Under on_error="null" a rule that fails does not stop the others, so a row that fails is run rule by rule.
        self.salvages = lenient and len(results) > 1
        # A host function must not be called twice, so with one every row is run that way from the start.
        self.rule_by_rule = self.salvages and self.specialization.tiers.route.has_effects
        self.is_plain = all(stored_as(type) in PLAIN for type in results)
        """Each result's buffers are its column."""
        self.absent = absent
        self.calls_programs = bool(specializer.vocabulary.host_generals)
        self.read: dict[str, Storage | Scalar] = {}
        """The columns that the kernel's own readers can read."""
        self.schema = self._schema({name: each for name, each in found.items() if each}, absent)

    def _schema(self, columns: Mapping[str, Column], absent: Sequence[str]) -> Schema | Diagnostic | None:
        """The schema of the kernel, or why there should be none, or None if only an unboxed one can read the table."""
        for name, column in columns.items():
            if column.in_python and column.storage is None and self.specialization.tiers.managed:
                return Diagnostic("native.column", f"the column `{name}` holds Python objects")
            if column.storage is not None:
                self.read[name] = self._as_read(column.storage, payload_of(column.type))
        if USUALLY_INT in map(payload_of, self.types) and self.specialization.tiers.route.has_effects:
            return Diagnostic("native.effects", "a power of integers may be a float, and its row would then run twice")
        if self.rule_by_rule:
            return Diagnostic("native.effects", 'under on_error="null", rules with effects must run one by one')
        if len(self.read) < len(columns):
            return None
        finished = self.family is NUMPY and self.is_plain and not any(self.nullable)
        labels = None if self.labels is None else tuple(self.labels)
        return Schema(
            tuple(self.read.items()),
            tuple(absent),
            self.storages,
            self.on_error == "null" and not self.salvages,
            labels,
            finished,
        )

    def kernel(self, columns: Mapping[str, Column], rows: int, since: float) -> tuple[Kernel | None, Inputs]:
        """The kernel for a table, if there is one by now, and how it gets each column should it be unboxed."""
        tiers, kernels, schema = self.specialization.tiers, self.specialization.kernels, self.schema
        if isinstance(schema, Diagnostic) or not (tiers.may_be_native and kernels.is_hot_for(rows)):
            return kernels.find(schema, partial(self._build, {}), rows, since), {}
        inputs = {name: unboxed.input_of(column, tiers.keys, self.calls_programs) for name, column in columns.items()}
        key = schema or (self.family, self.lenient, *self.read.items()), self.family, *inputs.values()
        return kernels.find(key, partial(self._build, inputs), rows, since), inputs

    def _build(self, inputs: Inputs) -> Kernel:
        tiers = self.specialization.tiers
        may_split = tiers.managed == "python" and not tiers.route.has_effects
        has_search = may_split and any(
            call.callee is MATCHES for call in tiers.route.source.functions[FUNCTION].calls()
        )
        if self.schema and not has_search and not tiers.needs_unboxing():
            return native().compile_kernel(tiers.prepare_formula(), tiers.budget, FUNCTION, self.schema)  # type: ignore[no-any-return]
        native().require_worker()
        for name in (name for name, each in inputs.items() if each is None):
            raise CompileError.single("native.column", f"the native back end cannot read the column `{name}`")
        wanted = list(map(unboxed.wanted_of, self.types, self.inferred, repeat(self.family)))
        given = tiers.route.lifted, FUNCTION, list(inputs.values()), wanted
        code = (
            unboxing("parts").unbox_in_parts(*given)
            if may_split and has_arrow()
            else unboxing("kernels").unbox_kernel(*given)
        )
        plain = [(name, _exact_times(self.read[name])) for name, each in inputs.items() if isinstance(each, Type)]
        parts = code.parts
        storages = [each for at, each in enumerate(self.storages) if not parts or at not in parts.results]
        schema = unboxed.schema_for(code, plain, inputs.values(), self.absent, storages, self.family)
        kernel: Kernel = native().compile_unboxed_kernel(tiers.route, tiers.budget, code, schema)
        return kernel._replace(bytecode=tiers.bytecode_for(parts.bytecode)) if parts and parts.bytecode else kernel

    def _as_read(self, storage: Storage | Scalar, type: Type) -> Storage | Scalar:
        """A column as a kernel reads it. If the formula compares times, those with nanoseconds are left to Python."""
        if type not in (DATETIME, TIMEDELTA) or isinstance(storage, Scalar):
            return storage
        calls = self.specialization.tiers.route.source.functions[FUNCTION].calls()
        return storage if COMPARISONS[type].isdisjoint(call.callee for call in calls) else _exact(storage)

    def outputs(self, rows: int, kernel: Kernel | None) -> list[Output]:
        """Empty results. Python may give a time with a zone, or a pack's own object, which no array holds."""
        outputs = []
        forms = iter(kernel.unboxed.results) if kernel and kernel.unboxed else repeat(None)
        elsewhere = kernel.parts.results if kernel and kernel.parts else ()
        results = zip(self.types, self.inferred, self.storages, self.nullable, strict=True)
        for at, (type, inferred, storage, nullable) in enumerate(results):
            form = None if at in elsewhere else next(forms)
            if kernel and form:
                make = arrow_module("unboxed_results").output_for
                outputs.append(make(type, inferred, rows, nullable, self.family, form, flatten=kernel.flatten))
                continue
            is_written = kernel is not None and at not in elsewhere
            has_array = is_written or (stored_as(type) in PLAIN and stored_as(type) is not DATETIME)
            outputs.append(Output(type, inferred, storage if has_array else None, rows, nullable, self.family))
        for output, label in zip(outputs, self.labels or (), strict=False):
            output.label = label
        return outputs

    def finisher(self, source_class: type) -> Callable[[Any, Any], Any] | None:
        """What makes the result of the buffers that a kernel gives for a whole table, unless it is that already."""
        if isinstance(self.schema, Schema) and self.schema.finished:
            return None
        starts = accumulate((len(storage.buffers) for storage in self.storages if storage), initial=0)
        wrappers = list(map(self.family.wrapper, map(stored_as, self.types), self.nullable, starts))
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

    def run(self, source: Any, params: Any, on_error: OnError, threads: int | None, into: str | None) -> Any:
        table_class, its_on_error, its_into, kernel, lookup, finish = self.recent
        if (
            type(source) is table_class
            and (on_error == its_on_error or (its_on_error is REPORT and callable(on_error)))
            and into == its_into
        ):
            outcome = kernel(source, params, lookup, threads, None)
            if type(outcome) is not list:
                return outcome if finish is None else finish(outcome, source)
            raise_interruption(outcome)
        return self._plan_and_run(source, params, on_error, threads, into)

    def _plan_and_run(self, source: Any, params: Any, on_error: OnError, threads: int | None, into: str | None) -> Any:
        report = reporter_of(on_error)
        mode = REPORT if report else str(on_error)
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
        types = tuple([self._type_of(name, each) if each else None for name, each in found.items()])
        key = (family, mode, types, *absent, *[each and (each.storage, each.in_python) for each in found.values()])
        began = monotonic()
        plan = self.plans.get(key) or remember(
            self.plans, key, Plan(specializer, found, types, absent, family, mode), _MOST_PLANS
        )
        columns = {name: each for name, each in found.items() if each}
        self.recent = _NO_RECENT  # So that the tier in use is always that of the last table.
        try:
            try:
                kernel, run = self._run(plan, columns, rows, threads, report, began, may_restart=True)
            except Overtaken:
                kernel, run = self._run(plan, columns, rows, threads, report, began, may_restart=False)
        except HostError as error:
            raise error.__cause__ from None  # type: ignore[misc]
        is_repeatable = kernel and kernel.is_quick and plan.is_plain and not run.was_stopped
        if kernel and is_repeatable and table.source is source and all(each.is_operand for each in columns.values()):
            self._remember(plan, table, kernel.run, mode, into)
        extent = table.index if family is FAMILIES["pandas"] else table.shape
        return family.assembler(type(table.source), plan.labels)([output.column() for output in run.outputs], extent)

    def _run(
        self,
        plan: Plan,
        columns: Mapping[str, Column],
        rows: int,
        threads: int | None,
        report: Any,
        began: float,
        may_restart: bool,
    ) -> tuple[Kernel | None, Run]:
        tiers, kernels = plan.specialization.tiers, plan.specialization.kernels
        made = kernels.made
        kernel, inputs = plan.kernel(columns, rows, began)
        may_restart = may_restart and kernel is None and rows > BATCH_ROWS and not tiers.route.has_effects
        operands = unboxed.Operands(kernel, inputs, columns) if kernel and kernel.unboxed else None
        if operands and (operands.tape is None or not rows):
            kernel = operands = None
        if kernel is None and rows and not (plan.rule_by_rule or tiers.has_row_function(FUNCTION)):
            with tiers.after_waiting(began):
                tiers.row_function(FUNCTION)
        outputs, salvage = plan.outputs(rows, kernel), self.salvage if plan.salvages else None
        run = Run(
            tiers,
            columns,
            outputs,
            plan.family,
            plan.lenient,
            salvage,
            plan.rule_by_rule,
            plan.specialization.types,
            report,
        )
        run.all_rows(
            rows, kernel, plan.absent, threads, operands, (lambda: kernels.made > made) if may_restart else None
        )
        return kernel, run

    def _type_of(self, name: str, column: Column) -> PyType:
        """A column's type: what the host declared of it, with what its dtype adds."""
        found, declared = column.pytype, self.specializer.declared
        if not declared or not found.present:
            return found
        known = _with_details(declared[name], found)
        return known.or_none() if found.may_be_none else known.without_none()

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
            if specializer.must_have(name):
                raise specializer.no_such("the table has no column", name, [*table.names(), *params])
        declared, column = specializer.declared[name] if specializer.declared else None, None
        if name not in params and given is not ABSENT:
            column = table.column(name, given, lambda value: specializer.type_of(admit_as_list(value, execution)))
        if column is None:
            value = None if given is ABSENT else specializer.convert(name, given, execution)
            column = SharedValue(value, declared.type if declared else specializer.type_of(value))
        elif declared:
            column = self._as_declared(name, column, declared)
        if isinstance(column, SharedValue) and column.suits_kernels:
            column.storage = specializer.form_of(of(column.type))
        return column

    def _as_declared(self, name: str, column: Column, declared: PyType) -> Column:
        """A column under its declared type. It may hold nulls all the same, which fail only where they are used."""
        specializer, wanted, found = self.specializer, payload_of(declared.type), payload_of(column.type)
        may_be_none = found is not column.type or (found is OBJECT and column.length != 0)
        type = optional(wanted) if may_be_none else wanted
        if found is NONE and not declared.is_unknown:
            column.type = optional(wanted)
        if (found is wanted and (wanted is not OBJECT or declared.is_unknown)) or found is NONE:
            return column
        to_declared = partial(_convert_item, specializer.form_of(declared))
        if isinstance(column, ListColumn):
            return ListColumn(column.items, type, to_declared)
        is_dynamic = OBJECT in (wanted, found)
        if not is_dynamic and promotion(found, wanted) is None:
            names = [specializer.vocabulary.name_of(each) for each in (wanted, found)]
            raise InputError.of(TypeError, f"`{name}` is declared as {names[0]}, but its column holds {names[1]}")
        return Converted(column, type, to_declared, is_widened=not is_dynamic)


def _with_details(declared: PyType, found: PyType) -> PyType:
    """A declared type, with what a column's dtype adds to it."""
    is_bare = found.present == declared.present <= {LIST, DICT} and not (declared.item or declared.record)
    if declared.is_unknown or is_bare:
        return found
    return declared._replace(
        item=_with_details(declared.item, found.item) if declared.item and found.item else declared.item,
        scale=declared.scale if found.scale is None else found.scale,
        zone=found.zone,
        order=found.order,
        has_gaps=found.has_gaps,
    )


def _convert_item(form: Any, value: Any, execution: Execution) -> Any:
    return None if as_scalar(value) is None else convert(form, value, execution)
