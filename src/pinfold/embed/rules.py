"""`pinfold.rules`: formulas that may read one another, compiled as one function."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from time import monotonic_ns
from typing import TYPE_CHECKING, Any, Unpack

from pinfold.diagnostics import Diagnostic
from pinfold.embed.calls import Caller
from pinfold.embed.declarations import Types, kept
from pinfold.embed.evaluable import Evaluable
from pinfold.embed.salvage import Salvage
from pinfold.embed.specialize import Specializer
from pinfold.embed.templates import caller_for, options_for
from pinfold.errors import CompileError, Error, InputError, LimitExceeded, Trap
from pinfold.execution import Execution
from pinfold.frontends.python import Parsed, parse
from pinfold.frontends.python.names import first_reads, reads_of
from pinfold.options import FormulaOptions, Options
from pinfold.options.choices import OnError, reporter_of
from pinfold.support.deadline import check_deadline, compiling
from pinfold.support.locks import importing

if TYPE_CHECKING:
    from pinfold.embed.filters import Filters

_MANY = 64


class Rules(Evaluable):
    """Named formulas, evaluated together in dependency order.

    Many that stand alone are checked one by one, which their templates make quick, and compiled whole on first need.
    """

    __slots__ = ("_apart", "_chosen", "_filters", "_salvage", "_whole")

    def __init__(
        self, formulas: Mapping[str, str], types: Types | None = None, **options: Unpack[FormulaOptions]
    ) -> None:
        if not isinstance(formulas, Mapping) or not formulas or not all(isinstance(name, str) for name in formulas):
            raise InputError.of(TypeError, "the rules must be a dict from names to formulas, with at least one")
        self._chosen = Options.of(options)
        self._set_up((dict(formulas), kept(types)), {name: kept(each) for name, each in options.items()})
        self._whole: Caller | None = None
        self._salvage: Salvage | None = None
        self._filters: Filters | None = None
        self._apart: dict[str, Caller] = {}
        with compiling(self._chosen.limits.compile_seconds):
            if len(formulas) < _MANY or not self._check_by_templates():
                self._compile()

    def _check_by_templates(self) -> bool:
        """Whether they are all sound, and none reads another. Otherwise compiling the whole is to say."""
        formulas, types = self._arguments
        returns = self._chosen.returns or {}
        if not isinstance(returns, Mapping) or not returns.keys() <= formulas.keys():
            return False
        try:
            for name, text in formulas.items():
                caller = self._apart[name] = caller_for(text, f"<rule {name}>", types, options_for(self._options, name))
                if any(each in formulas and each != name for each in caller.specializer.names):
                    return False
        except CompileError:
            return False
        return True

    def _compile(self) -> Caller:
        formulas, types = self._arguments
        with compiling(self._chosen.limits.compile_seconds):
            self._whole = Caller(Specializer.of(_in_order(formulas), tuple(formulas), types, self._chosen))
        self._apart = {}
        return self._whole

    @property
    def _caller(self) -> Caller:  # type: ignore[override]
        return self._whole or self._compile()

    def row(self, record: Any, on_error: OnError = "raise") -> dict[str, Any]:
        """Each rule's value. With `on_error="null"`, a rule that fails gives None and does not stop the others.

        So it is with a function, which gets each failure.
        """
        caller = self._whole or self._compile()
        if on_error == "raise":
            return caller.row(record)  # type: ignore[no-any-return]
        report, began = None if on_error == "null" else reporter_of(on_error), monotonic_ns()
        if not caller.specializer.has_effects:  # A host function must not be called twice.
            try:
                return caller.row(record)  # type: ignore[no-any-return]
            except LimitExceeded:
                raise
            except (Trap, InputError):
                pass
        self._salvage = self._salvage or Salvage(caller.specializer)
        execution, failures = Execution(caller.specializer.budget), list[Error]()
        execution.deadline -= min(monotonic_ns() - began, caller.specializer.budget.nanoseconds // 2)
        values = self._salvage.run(record, execution, failures)
        for failure in failures if report else ():
            report(failure)  # type: ignore[misc]
        return values

    def which(self, record: Any, on_error: OnError = "raise") -> list[str]:
        """The names of the rules that are true, in order. `on_error` is as for `row`."""
        filters = self._filters
        if filters is None:
            with importing():
                from pinfold.embed.filters import Filters
            formulas, types = self._arguments
            with compiling(self._chosen.limits.compile_seconds):
                linked = self._linked()
                apart = {name: text for name, text in formulas.items() if not (linked and name in linked._arguments[0])}
                filters = self._filters = Filters(
                    list(formulas), apart, types, self._options, self._apart, linked.row if linked else None
                )
        return filters.which(record, on_error)

    def _linked(self) -> Rules | None:
        """Those of the rules that read another or are read, if there are any."""
        if self._whole is None:
            return None
        (formulas, types), parsed = self._arguments, self._whole.specializer.rules
        needs = _needs_of(parsed)
        for each in parsed.values():
            each.forget_tree()
        linked = {each for name, read in needs.items() if read for each in (name, *read)}
        returns = {name: each for name, each in (self._chosen.returns or {}).items() if name in linked}
        options: Any = {**self._options, "returns": returns or None}
        return (
            Rules({name: formulas[name] for name in formulas if name in linked}, types, **options) if linked else None
        )

    def explain(self) -> str:
        """What runs the rules, and why."""
        salvage, lines = self._salvage, [super().explain()]
        if salvage and salvage.singles:
            lines.append('under on_error="null", a record that fails or has effects runs rule by rule as bytecode')
        return "\n".join([*lines, *([self._filters.explain()] if self._filters else [])])

    def __repr__(self) -> str:
        return f"<pinfold.Rules {', '.join(self._arguments[0]):.100}>"


def _needs_of(parsed: Mapping[str, Parsed]) -> dict[str, list[str]]:
    """For each rule, the others that it reads."""
    return {
        name: [read for read, _ in reads_of(rule) if read in parsed and read != name] for name, rule in parsed.items()
    }


def _in_order(formulas: Mapping[str, str]) -> dict[str, Parsed]:
    parsed: dict[str, Parsed] = {}
    problems: list[Diagnostic] = []
    for name, text in formulas.items():
        try:
            parsed[name] = parse(text, f"<rule {name}>")
        except CompileError as error:
            problems += error.diagnostics
        check_deadline()
    try:
        order = list(TopologicalSorter(_needs_of(parsed)).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the rules form a cycle: {' -> '.join(cycle)}"
        problems.append(Diagnostic("rules.cycle", message, first_reads(parsed[cycle[0]]).get(cycle[1])))
    if problems:
        raise CompileError(problems)
    return {name: parsed[name] for name in order}


def rules(formulas: Mapping[str, str], types: Types | None = None, **options: Unpack[FormulaOptions]) -> Rules:
    """Compile named formulas that may read one another, in any order. The options are those of `formula`."""
    return Rules(formulas, types, **options)
