"""The literals and displays that a formula may give, and which of them can never be what `returns=` asks for."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from pinfold.diagnostics import suggestion
from pinfold.frontends.python.inference import Inference, no_field
from pinfold.frontends.python.mistakes import not_a_choice
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.returns import can_fit, mismatch
from pinfold.frontends.python.spellings import NOT_LITERAL, literal_of, when_true
from pinfold.packs.builtins import Form
from pinfold.packs.values.objects import DeclaredRecord
from pinfold.packs.values.pytypes import UNKNOWN, PyType
from pinfold.support.deadline import check_deadline

_MOST_EXPLAINED = 20


def refuse_wrong_outcomes(facts: Inference, wanted: PyType, operations: Operations) -> None:
    """Refuse each literal that is not among the wanted choices, and each dict display with the wrong fields."""
    pending, most = [(each, wanted) for each in facts.outcomes], len(operations.problems) + _MOST_EXPLAINED
    while pending and len(operations.problems) < most:
        check_deadline()
        node, type = pending.pop()
        if type.is_unknown:
            continue
        if isinstance(node, ast.Dict) and isinstance(type.record, DeclaredRecord):
            pending += _checked_fields(node, type.record, facts, operations)
        elif reason := not_a_choice(type, literal_of(node)):
            operations.refuse("choice", reason, facts.parsed.span(node))
        else:
            pending += [(option, type) for option in _options(node, facts.names)]
            pending += _items(node, type)


def _is_true_literal(node: ast.expr) -> bool:
    return literal_of(node) is not NOT_LITERAL and bool(literal_of(node))


def _options(node: ast.expr, names: Names) -> list[ast.expr]:
    """The nodes whose value a choice may give as its own."""
    match node:
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.BoolOp(op=ast.Or()):
            return [each for each in map(when_true, node.values[:-1]) if _is_true_literal(each)] + node.values[-1:]
        case ast.BoolOp():
            return node.values[-1:]
        case ast.Call() if (called := names.callee(node)) and (row := names.row(called.spelling)):
            return node.args[1:] if row.form is Form.CHOICE else node.args if row.form is Form.FIRST_PRESENT else []
    return []


def _items(node: ast.expr, wanted: PyType) -> Iterator[tuple[ast.expr, PyType]]:
    """The nodes that a display or a comprehension holds, each with the type that it must have."""
    key, item = wanted.key or UNKNOWN, wanted.item or UNKNOWN
    match node:
        case ast.Tuple() | ast.List() if wanted.parts:
            yield from zip(node.elts, wanted.parts, strict=False)
        case ast.Tuple() | ast.List() | ast.Set():
            yield from ((each, item) for each in node.elts)
        case ast.ListComp() | ast.SetComp():
            yield node.elt, item
        case ast.Dict():
            yield from ((each, key) for each in node.keys if each)
            yield from ((each, item) for each in node.values)
        case ast.DictComp():
            yield from ((node.key, key), (node.value, item))


def _checked_fields(
    node: ast.Dict, record: DeclaredRecord, facts: Inference, operations: Operations
) -> list[tuple[ast.expr, PyType]]:
    """Refuse a display that lacks a field or has one of the wrong type. Gives the others, with their types."""
    names = [literal_of(key) if key else NOT_LITERAL for key in node.keys]
    if NOT_LITERAL in names:
        return []
    given, span, fitting = dict(zip(names, node.values, strict=True)), facts.parsed.span, []
    others = [name for name in given if isinstance(name, str) and name not in record.fields]
    for name, wanted in record.fields.items():
        if name not in given:
            if name not in record.omissible:
                slip = next((other for other in others[:_MOST_EXPLAINED] if suggestion(other, [name])), None)
                hint = f"; {no_field(record.name, slip)}" if slip else ""
                operations.refuse("field", f"the result must have the field `{name}`{hint}", span(node))
        elif can_fit(found := facts.types.get(given[name], UNKNOWN), wanted):
            fitting.append((given[name], wanted))
        else:
            message = mismatch(f"the field `{name}`", found, wanted, facts.vocabulary)
            operations.type_error(message, [], span(given[name]))
    return fitting
