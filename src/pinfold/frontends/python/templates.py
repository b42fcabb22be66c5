"""Templates: a text with holes where its literals were, so that one compile serves all texts that differ only in those.

A text is cut at what look like simple literals, with no parser. One text of each kind is then parsed, to see which of
them really are literals, and stand where their value decides nothing while compiling. Those become holes. The others,
such as a key, an exponent or the places of `round`, stay part of the template.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate

from pinfold.diagnostics import Source
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.parse import Parsed, Tree
from pinfold.frontends.python.spellings import Hole, literal_of
from pinfold.packs.builtins import Form, Yields
from pinfold.packs.vocabulary import Vocabulary

MOST_CHARACTERS, MOST_LITERALS = 2000, 64

cut_at_literals = re.compile(
    r"""(?=['"\d])(?:(?<![\w'"])('[^'\\\n]{0,200}'|"[^"\\\n]{0,200}")(?!['"])"""
    r"|(?<![\w.])(?:([1-9]\d{0,17}|0)|(\d{1,15}\.\d{1,17}))(?![\w.]))",
    re.ASCII,
).split
"""Gives a piece of text, then a string, an integer and a float of which two are None, and so on to the last piece."""

CLASSES = (None, str, int, float)
"""By its position among the parts, modulo four."""
BLANKS = {str: "''", int: "0", float: "0.0"}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_PLAIN_FORMS = (Form.EXTREME, Form.CLAMP, Form.CHOICE, Form.FIRST_PRESENT, Form.AFFIX_TEST)
_PLAIN_YIELDS = (Yields.NOTHING, Yields.PARSED, Yields.NAIVE_TIME)


def _is_checked(names: Names, node: ast.AST) -> bool:
    callee = names.callee(node) if isinstance(node, ast.Call) else None
    row = names.row(callee.spelling) if callee else None
    return row is not None and row.stand_ins is not None


def _plain_operands(names: Names, node: ast.AST) -> Sequence[ast.expr | None]:
    """The children of a node that may as well be variables."""
    match node:
        case ast.Compare(ops=operators) if not any(isinstance(each, ast.Is | ast.IsNot) for each in operators):
            return [node.left, *node.comparators]
        case ast.BinOp(op=operator) if isinstance(operator, _ARITHMETIC):
            is_format = isinstance(operator, ast.Mod) and isinstance(literal_of(node.left), str)
            return [node.right] if is_format else [node.left, node.right]
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.BoolOp(values=parts) | ast.Dict(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            return parts
        case ast.Set():
            return node.elts
        case ast.AugAssign() | ast.Return():
            return [node.value]
        case ast.Assign(targets=[ast.Name()]):  # A check follows a literal through a variable, but not a hole.
            return [] if any(map(partial(_is_checked, names), ast.walk(names.tree))) else [node.value]
        case ast.Call() if (callee := names.callee(node)) and (row := names.row(callee.spelling)):
            if row.form in _PLAIN_FORMS or (row.form is Form.OVERLOADED and row.yields in _PLAIN_YIELDS):
                return [*node.args, *(each.value for each in node.keywords if each.arg)]
            return node.args[1:] if row.form is Form.LOOKUP else []
    return []


def _open_literals(names: Names) -> Iterator[ast.expr]:
    """The literals that may be holes, each with its minus sign."""
    pending: list[tuple[ast.AST, bool]] = [(names.tree, True)]
    while pending:
        node, is_plain = pending.pop()
        if isinstance(node, ast.expr) and type(literal_of(node)) in BLANKS:
            yield from [node] * is_plain
            continue
        operands = _plain_operands(names, node)
        is_apart = isinstance(node, ast.GeneratorExp) and node not in names.inline
        if not (is_apart or isinstance(node, ast.FunctionDef | ast.Lambda | ast.JoinedStr | ast.AnnAssign)):
            children = [each.value if isinstance(each, ast.keyword) else each for each in ast.iter_child_nodes(node)]
            pending += [(each, each in operands) for each in children if each is not getattr(node, "slice", None)]


def find_holes(
    parsed: Parsed, parts: Sequence[str | None], vocabulary: Vocabulary, classes: Collection[type]
) -> dict[int, bool]:
    """The positions of the parts that may be holes of those classes, each with whether a minus goes with it."""
    ends = list(accumulate((len(each or "") for each in parts), initial=0))
    places = {(ends[at], ends[at + 1]): at for at, each in enumerate(parts) if each and CLASSES[at % 4] in classes}
    found = {}
    for node in _open_literals(Names(parsed, vocabulary)):
        at = places.get(parsed.span(getattr(node, "operand", node))[1:])
        if at is not None:
            found[at] = isinstance(node, ast.UnaryOp)
    return dict(sorted(found.items()))


class Template(Parsed):
    """A text that has a blank literal at each hole. `blanks` says where each of those ends."""

    __slots__ = ("blanks",)

    def __init__(self, parts: Sequence[str | None], holes: Collection[int]) -> None:
        classes = {at: cls for at in holes if (cls := CLASSES[at % 4])}
        pieces = [BLANKS[classes[at]] if at in classes else each or "" for at, each in enumerate(parts)]
        super().__init__(Source("".join(pieces), "<template>"))
        self.source.lists_calls, ends = True, list(accumulate(map(len, pieces)))
        self.holes, self.blanks = list(classes.values()), [ends[at] for at in classes]

    def _parse(self) -> Tree:
        tree: Tree = _Puncher(self).visit(super()._parse())
        return tree


class _Puncher(ast.NodeTransformer):
    def __init__(self, template: Template) -> None:
        self.template = template

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        end, template = self.template.span(node).end, self.template
        if end not in template.blanks:
            return node
        hole = ast.copy_location(Hole(), node)
        hole.index = template.blanks.index(end)
        hole.cls = template.holes[hole.index]
        return hole

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        is_signed = isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant)
        self.generic_visit(node)
        return ast.copy_location(node.operand, node) if is_signed and isinstance(node.operand, Hole) else node
