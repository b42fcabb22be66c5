"""What a formula and a set of rules both offer."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal

from pinfold.diagnostics import Diagnostic
from pinfold.embed.calls import Caller
from pinfold.embed.explain import explain_formula
from pinfold.embed.pickling import reduced
from pinfold.embed.specialize import Specializer
from pinfold.embed.tracing import Trace, trace
from pinfold.frontends.python.usage import paths_read
from pinfold.options.choices import OnError
from pinfold.packs.values.pytypes import UNKNOWN
from pinfold.support.deadline import compiling
from pinfold.support.locks import importing

if TYPE_CHECKING:
    from pinfold.frontends.python.demands import Use


class Evaluable:
    """The base of `Formula` and `Rules`."""

    __slots__ = ("__weakref__", "_arguments", "_columns", "_options", "_tracer")
    _caller: Caller

    def _set_up(self, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> None:
        """`arguments` and `options` are what it was made from, for a pickle."""
        self._arguments = arguments
        self._options = options
        self._columns: Callable[..., Any] | None = None
        self._tracer: Specializer | None = None

    @property
    def _specializer(self) -> Specializer:
        return self._caller.own_specializer()

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that are read: in the order of the types, or else of the text."""
        return self._caller.specializer.inputs

    @property
    def paths(self) -> tuple[str, ...]:
        """The parts of the inputs that are read, as in `order.customer.tier`, or `order.lines[].price` in a list."""
        specializer = self._specializer
        with compiling(specializer.options.limits.compile_seconds):
            return paths_read(specializer.rule_set, specializer.declared, specializer.shadowable)

    @property
    def optional_inputs(self) -> tuple[str, ...]:
        """The names that are read if the data has them, and that otherwise mean a constant, such as `pi`."""
        return self._caller.specializer.shadowable

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(self._caller.specializer.environment.warnings)

    def uses(self, params: Mapping[str, Any] | None = None, tested: Collection[str] = ()) -> list[Use]:
        """Each read of an input, with the kind of value that it calls for. That says how to read data that is all text.

        `params` are the values that are known already. Of the rules `tested`, only the truth is wanted.
        """
        with importing():
            from pinfold.frontends.python.demands import uses_of
        specializer, known = self._specializer, params or {}
        types = {name: specializer.sketch(known[name]) if name in known else UNKNOWN for name in specializer.names}
        with compiling(specializer.options.limits.compile_seconds):
            return [use for use in uses_of(specializer.rule_set, types, tested) if use.name not in known]

    def explain(self) -> str:
        """The inputs and types, the back end and the route, any fallback with its reason, and what each pass did."""
        return explain_formula(self._caller.settle())

    def trace(self, record: Any) -> Trace:
        """Evaluate one record, and give the value of each part that was reached. `str` of that prints them."""
        self._tracer = self._tracer or self._specializer.tracing()
        return trace(self._tracer, record)

    def columns(
        self,
        table: Any,
        params: Mapping[str, Any] | None = None,
        on_error: OnError = "raise",
        threads: int | None = None,
        into: Literal["numpy"] | None = None,
    ) -> Any:
        """Evaluate each row of a dict of arrays, or of a pandas, Polars or Arrow table.

        The result is of the table's family, or with `into="numpy"` NumPy's. `params` gives names one value for all
        rows. With `on_error="null"`, a row that fails gives null. So it does with a function, which gets its trap.
        """
        run = self._columns
        if run is None:
            with importing():
                from pinfold.embed.columns.plan import Planner
            run = self._columns = Planner(self._specializer).run
        return run(table, params, on_error, threads, into)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("formula" if isinstance(self._arguments[0], str) else "rules", self._arguments, self._options)
