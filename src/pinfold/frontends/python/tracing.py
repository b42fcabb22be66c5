"""Code that notes the value of each part of a formula as it is computed."""

from __future__ import annotations

import ast
from types import GeneratorType
from typing import Any

from pinfold import air
from pinfold.frontends.python.fragments import NEVER, Fragment, after, boxed, effect, stored
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.values.steps import NOTE

_NOTED = (
    ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Compare, ast.Call,
    ast.JoinedStr, ast.ListComp, ast.SetComp, ast.DictComp,
)  # fmt: skip


def noted(walker: Walker, node: ast.AST, outcome: Any) -> Any:
    """A handler's outcome, with a note after it if the node is worth a step."""
    if not isinstance(node, _NOTED) or node in walker.names.passed:
        return outcome
    return _after_steps(walker, node, outcome) if type(outcome) is GeneratorType else _with_note(walker, node, outcome)


def _after_steps(walker: Walker, node: ast.expr, steps: Steps) -> Steps:
    return _with_note(walker, node, (yield from steps))


def _with_note(walker: Walker, node: ast.expr, fragment: Fragment) -> Fragment:
    if fragment.type is NEVER or fragment.view or fragment.literal is not NOT_LITERAL:
        return fragment
    setup, span = air.Builder(), walker.span(node)
    value = stored(fragment, setup)
    effect(setup, NOTE, boxed([value]), span, {"place": span, "copies": walker.names.bindings is not None})
    noted = after(setup, value)
    noted.items, noted.parts = fragment.items, fragment.parts
    return noted
