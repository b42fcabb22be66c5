"""A filter as alternatives, each a sequence of tests, so that many filters can be matched by an index.

    (a == 1 or b > 2) and f(c, d) == g(e)   =>   [a == 1, f(c, d) == g(e)], [b > 2, f(c, d) == g(e)]

Running the filter reaches a test only if all those before it in some clause hold. It is true if a whole clause holds.
"""

from __future__ import annotations

import ast
from itertools import pairwise
from typing import Any, NamedTuple

from pinfold.frontends.python.names import Names
from pinfold.frontends.python.spellings import OPERATORS, literal_of
from pinfold.packs.builtins import Form
from pinfold.packs.words import W64

TRUTH, AMONG, HAS = "truth", "among", "has"
_MOST_CLAUSES, _MOST_TESTS, _MOST_DEPTH = 8, 8, 6
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Test(NamedTuple):
    """A test of the value of an expression, whose text is `subject`, against literals that are all texts or numbers.

    `kind` is `TRUTH`, `AMONG`, `HAS` for `literal in subject`, an ordering, or the spelling of a test for an affix.
    `pattern` is its text for the value `v` and a literal of the same class.
    """

    subject: str
    kind: str
    pattern: str
    literals: tuple[Any, ...] = ()
    is_negated: bool = False


def clauses_of(names: Names) -> list[list[Test]] | None:
    """None for a text that assigns to a name, which one test might hand to another."""
    if not isinstance(names.tree, ast.expr) or ":=" in names.parsed.source.text:
        return None
    return _clauses(names, names.tree, 0)


def _clauses(names: Names, node: ast.expr, depth: int) -> list[list[Test]]:
    if isinstance(node, ast.BoolOp) and depth < _MOST_DEPTH and len(node.values) <= _MOST_TESTS:
        parts = [_clauses(names, each, depth + 1) for each in node.values]
        found = [clause for part in parts for clause in part] if isinstance(node.op, ast.Or) else parts[0]
        for part in parts[1:] if isinstance(node.op, ast.And) else ():
            found = [first + second for first in found[: _MOST_CLAUSES + 1] for second in part]
        if len(found) <= _MOST_CLAUSES and max(map(len, found)) <= _MOST_TESTS:
            return found
    return [_tests(names, node) or [Test(f"not not ({names.parsed.span(node).text})", TRUTH, "v")]]


def _tests(names: Names, node: ast.expr) -> list[Test] | None:
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=ast.Compare(ops=[_]) | ast.Call() as inner):
            found = _tests(names, inner)
            return found and [
                found[0]._replace(pattern=f"not ({found[0].pattern})", is_negated=not found[0].is_negated)
            ]
        case ast.Compare(left=left, ops=operators, comparators=others) if len(others) <= 2:
            sides = pairwise([left, *others])
            links = [_comparison(names, operator, *pair) for operator, pair in zip(operators, sides, strict=True)]
            return list(filter(None, links)) if all(links) else None
        case ast.Call(args=[affix], keywords=[]) if (callee := names.callee(node)) and callee.receiver:
            row, literals = names.row(callee.spelling), _literals([affix])
            if row and row.form is Form.AFFIX_TEST and literals and type(literals[0]) is str:
                return [Test(names.parsed.span(callee.receiver).text, row.spelling, f"v{row.spelling}('')", literals)]
    return None


def _literals(nodes: list[ast.expr]) -> tuple[Any, ...]:
    """Their values if all are texts, or all numbers, and otherwise none."""
    values = tuple(map(literal_of, nodes))
    are_numbers = all(type(each) in (bool, float) or W64.holds(each) for each in values)
    return values if are_numbers or all(type(each) is str for each in values) else ()


def _may_be_lazy(node: ast.AST) -> bool:
    """Whether it may give an iterator, which a search would not read to its end."""
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and not node.args
    return isinstance(node, ast.GeneratorExp | ast.Call) and not is_method


def _comparison(names: Names, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Test | None:
    is_negated = isinstance(operator, ast.NotEq | ast.NotIn)

    def test(subject: ast.expr, kind: str, pattern: str, literals: tuple[Any, ...]) -> Test | None:
        example = "''" if literals and type(literals[0]) is str else "0"
        return (
            Test(names.parsed.span(subject).text, kind, pattern.format(example), literals, is_negated)
            if literals
            else None
        )

    if isinstance(operator, ast.In | ast.NotIn):
        spelling = "not in" if is_negated else "in"
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            return test(left, AMONG, f"v {spelling} ({{}},)", _literals(right.elts))
        is_search = type(literal_of(left)) is str and not any(map(_may_be_lazy, ast.walk(right)))
        return test(right, HAS, f"{{}} {spelling} v", _literals([left]) if is_search else ())
    if isinstance(operator, ast.Is | ast.IsNot):
        return None
    spelling = OPERATORS[type(operator)]
    if not _literals([right]):
        left, right, spelling = right, left, _MIRRORED.get(spelling, spelling)
    return test(left, spelling if spelling in _MIRRORED else AMONG, f"v {spelling} {{}}", _literals([right]))
