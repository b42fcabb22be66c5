"""`pinfold.rules`: formulas that may read one another, compiled as one function."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, Unpack, get_args

from pinfold.diagnostics import Diagnostic
from pinfold.embed.calls import Caller
from pinfold.embed.declarations import Types, kept
from pinfold.embed.evaluable import Evaluable, OnError
from pinfold.embed.salvage import Salvage
from pinfold.embed.specialize import Specializer
from pinfold.errors import CompileError, InputError
from pinfold.execution import Execution
from pinfold.frontends.python import Parsed, parse
from pinfold.frontends.python.names import first_reads, reads_of
from pinfold.options import FormulaOptions, Options
from pinfold.options.choices import require_choice
from pinfold.support.deadline import check_deadline, compiling


class Rules(Evaluable):
    """Named formulas, evaluated together in dependency order."""

    __slots__ = ("_salvage",)

    def __init__(
        self, formulas: Mapping[str, str], types: Types | None = None, **options: Unpack[FormulaOptions]
    ) -> None:
        if not isinstance(formulas, Mapping) or not formulas or not all(isinstance(name, str) for name in formulas):
            raise InputError.of(TypeError, "the rules must be a dict from names to formulas, with at least one")
        chosen = Options.of(options)
        with compiling(chosen.limits.compile_seconds):
            specializer = Specializer.of(_in_order(formulas), tuple(formulas), types, chosen)
        self._set_up(Caller(specializer), (dict(formulas), kept(types)), options)
        self._salvage = Salvage(specializer)

    def row(self, record: Any, on_error: OnError = "raise") -> dict[str, Any]:
        """Each rule's value. With `on_error="null"`, a rule that fails gives None and does not stop the others."""
        if on_error == "raise":
            return self._caller.row(record)  # type: ignore[no-any-return]
        require_choice("on_error", on_error, get_args(OnError))
        return self._salvage.run(record, Execution(self._specializer.budget))

    def explain(self) -> str:
        """What runs the rules, and why."""
        one_by_one = (
            '\nunder on_error="null", each record runs rule by rule as bytecode' if self._salvage.singles else ""
        )
        return super().explain() + one_by_one

    def __repr__(self) -> str:
        return f"<pinfold.Rules {', '.join(self._specializer.outputs):.100}>"


def _in_order(formulas: Mapping[str, str]) -> dict[str, Parsed]:
    parsed: dict[str, Parsed] = {}
    problems: list[Diagnostic] = []
    for name, text in formulas.items():
        try:
            parsed[name] = parse(text, f"<rule {name}>")
        except CompileError as error:
            problems += error.diagnostics
        check_deadline()
    needs = {
        name: [read for read, _ in reads_of(rule) if read in parsed and read != name] for name, rule in parsed.items()
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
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
