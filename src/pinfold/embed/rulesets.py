"""`pinfold.rules`: formulas that may read one another, compiled as one function."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pinfold.diagnostics import Diagnostic
from pinfold.embed.engine import Engine, as_dict
from pinfold.embed.formulas import ON_ERROR, Evaluable
from pinfold.errors import CompileError, InputError, LimitExceeded, Trap
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import Parsed, parse
from pinfold.options import Options
from pinfold.options.choices import require_choice
from pinfold.support.locks import cached_property


class RulesEngine(Engine):
    @cached_property
    def _singles(self) -> dict[str, Engine]:
        return {name: Engine({name: parsed}, None, None, self.options) for name, parsed in self.rules.items()}

    def each_alone(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A rule that fails gives None, as do the rules that read it. The others still run."""
        record, values, failed = record if type(record) is dict else as_dict(record, self.names), {}, set()
        execution = Execution(Budget(self.options.limits))
        for name in self.names:
            try:
                if name in record:
                    values[name] = self.accept(name, record[name])
            except InputError:
                failed.add(name)
        for name, single in self._singles.items():
            try:
                if failed.isdisjoint(single.names):
                    read = single.read(values)
                    values[name] = single.variant(single.key_of(read)).run_row(execution, read.values())
                    continue
            except LimitExceeded:
                raise
            except Trap:
                pass
            failed.add(name)
        return {name: values.get(name) for name in self.outputs}


class Rules(Evaluable):
    """Named formulas, evaluated together in dependency order."""

    __slots__ = ()
    _engine: RulesEngine

    def __init__(self, formulas: Mapping[str, str], types: Mapping[str, Any] | None = None, **options: Any) -> None:
        if not isinstance(formulas, Mapping) or not formulas or not all(isinstance(name, str) for name in formulas):
            raise InputError.of(TypeError, "the rules must be a dict from names to formulas, with at least one")
        self._engine = RulesEngine(_in_order(formulas), list(formulas), types, Options.of(options))
        self._arguments, self._options = (dict(formulas), None if types is None else dict(types)), options

    def row(self, record: Mapping[str, Any], on_error: str = "raise") -> dict[str, Any]:
        """Each rule's value. With `on_error="null"`, a rule that fails gives None and does not stop the others."""
        if on_error == "raise":
            return self._engine.row(record)  # type: ignore[no-any-return]
        require_choice("on_error", on_error, ON_ERROR)
        return self._engine.each_alone(record)

    def __repr__(self) -> str:
        return f"<pinfold.Rules {', '.join(self._engine.outputs):.100}>"


def _in_order(formulas: Mapping[str, str]) -> dict[str, Parsed]:
    parsed: dict[str, Parsed] = {}
    problems: list[Diagnostic] = []
    for name, text in formulas.items():
        try:
            parsed[name] = parse(text, f"<rule {name}>")
        except CompileError as error:
            problems += error.diagnostics
    needs = {name: [read for read, _ in rule.reads() if read in parsed] for name, rule in parsed.items()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"the rules form a cycle: {' -> '.join(cycle)}"
        problems.append(Diagnostic("rules.cycle", message, parsed[cycle[0]].first_read(cycle[1])))
    if problems:
        raise CompileError(problems)
    return {name: parsed[name] for name in order}


def rules(formulas: Mapping[str, str], types: Mapping[str, Any] | None = None, **options: Any) -> Rules:
    """Compile named formulas that may read one another, in any order. The options are those of `formula`."""
    return Rules(formulas, types, **options)
