"""Entries in bytecode: the guards on a function's arguments, fused with its body if it calls no other."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any

from pinfold.backends.python import nodes
from pinfold.backends.python.layouts import build_body
from pinfold.backends.python.module import PythonModule
from pinfold.backends.python.nodes import NOWHERE
from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import Form, Scalar
from pinfold.boundary.storage import ABSENT
from pinfold.packs.values.arrays import is_array
from pinfold.packs.values.types import READY, as_scalar, needs_copy
from pinfold.packs.words import SMALL, W64
from pinfold.support.locks import parse_python
from pinfold.support.pacing import without_collector

_ON_DEMAND = parse_python("x or (x := Execution(budget))", "eval")
"""Most formulas need their execution only on a slow path."""
_GUARD_NODES = 40
"""What reading and guarding one argument adds to a tree's weight. Its text is parsed as well as compiled."""


def compile_entry(
    module: PythonModule, entry: Entry, period: int = 0, when_hot: Callable[[], None] | None = None
) -> Callable[..., Any]:
    """The entry as a Python function, which calls `when_hot` once in each `period` of calls."""
    size = len(module.module.functions[entry.function].code) + _GUARD_NODES * len(entry.parameters)
    return without_collector(size, partial(_compile_entry, module, entry, period, when_hot))


def _compile_entry(
    module: PythonModule, entry: Entry, period: int, when_hot: Callable[[], None] | None
) -> Callable[..., Any]:
    labels, named = entry.labels, module.named

    def finish(results: list[ast.expr]) -> list[ast.stmt]:
        keys: list[ast.expr | None] = [nodes.constant(label) for label in labels or ()]
        return [ast.Return(nodes.pack(results) if labels is None else ast.Dict(keys, results, **NOWHERE), **NOWHERE)]

    variables = [f"v{index}" for index in range(len(entry.parameters))]
    literals = [f"v{len(variables) + index}" for index in range(entry.holes or 0)]
    own = "" if entry.holes is None else "own, "
    if len(module.module.functions) == 1 and not (module.counts_live_memory and module.callers):
        body, statements = build_body(module, module.module.functions[entry.function], finish, _ON_DEMAND)
        loops, uses_execution = body.loops or module.counts_live_memory, body.uses_execution
    else:
        results = [f"r{index}" for index in range(len(entry.results))]
        called = f"{named(module.function(entry.function))}({', '.join(['x', *variables, *literals])})"
        statements = nodes.snippet(f"{', '.join(results)} = {called}") + finish(list(map(nodes.name, results)))
        loops = uses_execution = True
    misfits = [_misfit(module, variable, form) for variable, form in zip(variables, entry.parameters, strict=True)]
    misfits += [f"type({each}) is {named(Decimal)}" for each in variables if entry.without_decimals]
    module.weight += _GUARD_NODES * len(variables)
    absent = named(ABSENT)
    if entry.fields is None:
        positional = "".join(f"{variable}={absent}, " for variable in variables) + ("/, " if variables or own else "")
        lines = [f"def call({own}{positional}*more, **named):"]
        misfits.append("more or named")
        leave = f"return {named(entry.otherwise)}({own}*{named(_present)}([{', '.join(variables)}]), *more, **named)"
    else:
        leave = f"return {named(entry.otherwise)}({own}record)"
        default = "" if entry.absent_is_none else f", {absent}"
        reads = (
            f"{each} = record.get({named(key)}{default})" for each, key in zip(variables, entry.fields, strict=True)
        )
        lines = [f"def row({own}record):", f" if type(record) is dict: {'; '.join(reads) or 'pass'}"]
        if entry.record_class:
            pairs = zip(variables, entry.fields, strict=True)
            reads = (f"{each} = getattr(record, {named(key)}, {absent})" for each, key in pairs)
            lines.append(f" elif type(record) is {named(entry.record_class)}: {'; '.join(reads) or 'pass'}")
        lines.append(f" else: {leave}")
        misfits += [f"{named(key)} in record" for key in entry.without]
    if misfits:
        lines.append(f" if {' or '.join(misfits)}: {leave}")
    if own:
        lines += [" budget = own.budget"] * (loops or uses_execution)
        lines += [" own.calls += 1", f" if own.calls >= {period}: own.graduate()"]
        lines += [f" {', '.join(literals)}, = own.literals"] * bool(literals)
    elif when_hot:
        lines.append(f" if not next({named(count(1))}) % {period}: {named(when_hot)}()")
    if loops or uses_execution:
        lines.append(" x = Execution(budget)" if loops else " x = None")
    lines += [" try: pass", f" except Exception as error: {'own.fail(sites, error)' if own else 'sites.fail(error)'}"]
    return module.define("\n".join(lines), statements)  # type: ignore[no-any-return]


def _misfit(module: PythonModule, variable: str, form: Form) -> str:
    """The guard on one argument: an expression that holds if it does not fit as it is."""
    assert isinstance(form, Scalar)
    if form.takes_anything:
        return f"type({variable}) not in {module.named(READY)} and {module.named(_needs_converting)}({variable})"
    if form.subclasses:
        test = f"not isinstance({variable}, {module.named(form.classes)})"
    else:
        test = " and ".join(f"type({variable}) is not {module.named(cls)}" for cls in form.classes)
    if form.classes == (int,):  # CPython compares small integers much sooner.
        test += f" or not ({-SMALL} <= {variable} <= {SMALL} or {form.low} <= {variable} <= {form.high})"
    elif int in form.classes:
        test += f" or type({variable}) is int and not {form.low} <= {variable} <= {form.high}"
    return f"({test}) and {variable} is not None" if form.optional else test


def _needs_converting(value: Any) -> bool:
    if type(value) is int:
        return not W64.low <= value <= W64.high
    return value is ABSENT or (needs_copy(value) and not is_array(value)) or as_scalar(value) is not value


def _present(arguments: Sequence[Any]) -> list[Any]:
    return [argument for argument in arguments if argument is not ABSENT]
