"""Calls of functions and methods, and the few that are more than an overload."""

from __future__ import annotations

import ast
import importlib.util
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pinfold.diagnostics import Span, suggestion
from pinfold.frontends.formula import collections, pieces
from pinfold.frontends.formula.operations import Operations
from pinfold.frontends.formula.pieces import (
    NOT_LITERAL,
    NOTHING,
    Code,
    Piece,
    after,
    as_decimal,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.packs.bools import BOOL
from pinfold.packs.values.containers import HOLDS_NONE
from pinfold.packs.values.times import PARTS, UNCHANGED
from pinfold.packs.values.types import DECIMAL, OBJECT, STR, TUPLE
from pinfold.packs.words import W64

if TYPE_CHECKING:
    from pinfold.frontends.formula.walker import Steps, Walker

_REQUIRED = NOT_LITERAL
_CLOCK = dict.fromkeys(("hour", "minute", "second", "microsecond"), 0)
_DAY = dict.fromkeys(("year", "month", "day"), _REQUIRED)
# The parameters of whatever takes keywords, with their defaults. A digit names one that is only positional.
_PARAMETERS: dict[str, Mapping[str, Any]] = {
    "round": {"number": _REQUIRED, "ndigits": _REQUIRED},
    "isclose": {"a": _REQUIRED, "b": _REQUIRED, "rel_tol": 1e-9, "abs_tol": 0.0},
    "sorted": {"0": _REQUIRED, "reverse": False},
    "sum": {"0": _REQUIRED, "start": 0},
    "prod": {"0": _REQUIRED, "start": 1},
    "min": {"0": _REQUIRED, "default": _REQUIRED},
    "max": {"0": _REQUIRED, "default": _REQUIRED},
    "date": _DAY,
    "datetime": _DAY | _CLOCK,
    "timedelta": dict.fromkeys(("days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"), 0),
    ".quantize": {"0": _REQUIRED, "exp": _REQUIRED, "rounding": _REQUIRED},
    **{name: {"0": _REQUIRED, "sep": None, "maxsplit": -1} for name in (".split", ".rsplit")},
    ".replace": {"0": _REQUIRED} | dict.fromkeys(PARTS, UNCHANGED),
}
_FEATURES = {
    **dict.fromkeys(dir(math), "math"),
    **dict.fromkeys(("abs", "min", "max", "round", "int", "float", "bool", "clamp", "pow"), "arithmetic"),
    **dict.fromkeys(("len", "sum", "any", "all", "sorted", ".get", ".keys", ".values", ".items"), "collections"),
    **dict.fromkeys(("date", "datetime", "timedelta", "date.fromisoformat", "datetime.fromisoformat"), "dates"),
    **dict.fromkeys(("str", "matches"), "strings"),
    "Decimal": "decimals",
    "where": "conditionals",
}
_RECEIVERS = {"str": "strings", "Decimal": "decimals", "date": "dates", "datetime": "dates", "timedelta": "dates"}
_COMPOSED = {"clamp": (3,), "where": (3,), "bool": (1,), "isclose": (2, 3, 4)}
_VARIADIC = ("min", "max", "gcd", "lcm")


def feature_of(walker: Walker, spelling: str) -> str:
    vocabulary = walker.operations.vocabulary
    first = next(iter(vocabulary.spellings.get(spelling, ())), None)
    if first and first.feature == "host":
        return "host"
    receiver = first.signature.parameters[0].name if first and first.signature and spelling[0] in ".@" else ""
    return _FEATURES.get(spelling) or _RECEIVERS.get(receiver, "arithmetic")


def call(walker: Walker, node: ast.Call) -> Steps:
    operations, span, function = walker.operations, walker.span(node), node.func
    spellings, own = operations.vocabulary.spellings, operations.vocabulary.own
    operands: list[Piece] = []
    if isinstance(function, ast.Name):
        spelling = function.id
    elif not isinstance(function, ast.Attribute):
        yield function
        return operations.refuse("syntax", "only a listed function or method can be called", walker.span(function))
    elif isinstance(function.value, ast.Name) and f"{function.value.id}.{function.attr}" in spellings:
        spelling = f"{function.value.id}.{function.attr}"
    elif isinstance(function.value, ast.Name) and function.value.id in ("math", "np") and function.attr in spellings:
        return operations.refuse("function", f"write `{function.attr}` by its bare name", walker.span(function))
    else:
        spelling = f".{function.attr}"
        operands.append((yield function.value))
    if spelling == "col" and spelling not in own:
        (only,) = node.args if len(node.args) == 1 and not node.keywords else [node]
        if isinstance(only, ast.Constant) and isinstance(only.value, str):
            return walker.field(only.value, span)
        return operations.refuse("call", 'col() takes one name in quotes, as in col("Rate (%)")', span)
    known = spelling in spellings or spelling in _COMPOSED
    if known:
        operations.require(feature_of(walker, spelling), span, spelling.lstrip("."))
    generator = node.args[0] if len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp) else None
    if generator and spelling in ("any", "all") and spelling not in own and not node.keywords:
        return (yield from collections.search(walker, generator, decisive=spelling == "any"))
    for argument in node.args:
        if isinstance(argument, ast.GeneratorExp):
            operands.append((yield from collections.comprehension(walker, argument)))
        else:
            operands.append((yield argument))
    named = {}
    for keyword in node.keywords:
        named[keyword.arg or "**"] = yield keyword.value
    if not known:
        return _unknown(operations, spelling, walker.span(function))
    if spelling == "matches" and spelling not in own and not importlib.util.find_spec("re2"):
        return operations.refuse("function", "matches() needs the extra pinfold[regex]", span)
    setup: Code = []
    if named:
        operands, named = [kept(each, setup) for each in operands], {key: kept(named[key], setup) for key in named}
        if problem := _place_keywords(walker, spelling, operands, named):
            return operations.refuse("call", problem, span)
    return after(setup, _apply(walker, spelling, operands, bool(node.keywords), span))


def _unknown(operations: Operations, spelling: str, span: Span) -> Piece:
    spellings = [*operations.vocabulary.spellings, *_COMPOSED, "col"]
    if spelling[0] == ".":
        methods = [each[1:] for each in spellings if each[0] == "."]
        return operations.refuse(
            "function", f"there is no method `{spelling[1:]}`{suggestion(spelling[1:], methods)}", span
        )
    names = [each for each in spellings if each.isidentifier() and each != "in"]
    return operations.refuse("function", f"there is no function `{spelling}`{suggestion(spelling, names)}", span)


def _place_keywords(walker: Walker, spelling: str, operands: list[Piece], named: dict[str, Piece]) -> str | None:
    """Move keyword arguments to their positions, and say what is wrong if that cannot be done."""
    parameters = _PARAMETERS.get(spelling, {}) if spelling not in walker.operations.vocabulary.own else {}
    if host := walker.setting.host_functions.get(spelling):
        parameters = {name: host.defaults.get(name, _REQUIRED) for name in host.parameters}
    rest = list(parameters)[len(operands) :]
    for key in named:
        if key not in rest:
            return f"`{spelling.lstrip('.')}` takes no argument `{key}` here{suggestion(key, rest)}"
    for key in rest:
        if not named:
            break
        default = parameters[key]
        if key not in named and not OBJECT.holds(default):
            return f"`{spelling.lstrip('.')}` needs the argument `{key}`"
        operands.append(named.pop(key) if key in named else walker.literal(default))
    return None


def _apply(walker: Walker, spelling: str, operands: list[Piece], has_keywords: bool, span: Span) -> Piece:
    operations, count = walker.operations, len(operands)
    vocabulary = operations.vocabulary
    composed = spelling not in vocabulary.own
    if composed and spelling in _VARIADIC and not has_keywords and (count > 1 or spelling in ("gcd", "lcm")):
        if spelling in ("min", "max"):
            return operations.without_none(operands, span, lambda values: _extreme(operations, spelling, values, span))
        return _fold(
            operands, constant(W64, int(spelling == "lcm")), lambda *pair: operations.apply(spelling, pair, span)
        )
    arities = _COMPOSED.get(spelling) if composed else None
    arities = arities or tuple(
        sorted({len(each.signature.parameters) for each in vocabulary.spellings[spelling] if each.signature})
    )
    if count not in arities:
        shown = " or ".join(str(arity - (spelling[0] == ".")) for arity in arities)
        return operations.refuse(
            "call", f"`{spelling.lstrip('.')}` takes {shown} argument(s), not {count - (spelling[0] == '.')}", span
        )
    match spelling if composed else None:
        case "where":
            return walker.conditional(*operands, span=span)
        case "bool":
            return (
                operations.truth(operands[0], span)
                if walker.options.nulls == "error"
                else _truth_or_none(operations, operands, span)
            )
        case "clamp":
            return operations.without_none(operands, span, lambda values: _clamp(operations, values, span))
        case "isclose":
            operands = operands + [walker.literal(default) for default in list(_PARAMETERS[spelling].values())[count:]]
        case "round" if count == 2 and operands[1].literal is None:
            operands = operands[:1]
        case "round" if count == 2 and operands[1].nullable and walker.options.nulls == "error":
            return _round(operations, operands, span)
        case "sum" | "prod" | "fsum" | "min" | "max" | "sorted" if walker.options.nulls == "propagate":
            return _reduce_or_none(operations, spelling, operands, span)
        case ".startswith" | ".endswith" if operands[1].type is TUPLE and operands[1].literal is not NOT_LITERAL:
            return _any_end(walker, spelling, operands, span)
        case ".get" if walker.options.missing == "none" and operands[0].nullable:
            return walker.unless_absent(
                operands[0], lambda table: operations.apply(spelling, [table, *operands[1:]], span)
            )
        case ".get":
            return collections.taken_from(operands[0], operands[2:], operations.apply(spelling, operands, span))
    return operations.apply(spelling, operands, span)


def _round(operations: Operations, operands: list[Piece], span: Span) -> Piece:
    """None for the digits means a whole number."""
    setup: Code = []
    value, digits = [kept(each, setup) for each in operands]
    whole, partly = operations.apply("round", [value], span), operations.apply("round", [value, present(digits)], span)
    return after(setup, either(is_none(digits), converted(whole, OBJECT), converted(partly, OBJECT)))


def _reduce_or_none(operations: Operations, spelling: str, operands: list[Piece], span: Span) -> Piece:
    """One None among the items gives None, as it would between operators."""
    setup: Code = []
    operands = [kept(each, setup) for each in operands]
    test = pieces.call(HOLDS_NONE, [converted(operands[0], OBJECT)], span)
    return after(setup, either(test, NOTHING, operations.apply(spelling, operands, span)))


def _truth_or_none(operations: Operations, operands: list[Piece], span: Span) -> Piece:
    return operations.without_none(operands, span, lambda values: operations.truth(values[0], span))


def _fold(operands: list[Piece], start: Piece, combine: Callable[[Piece, Piece], Piece]) -> Piece:
    setup: Code = []
    total, *others = [start] * (2 - len(operands)) + [kept(each, setup) for each in operands]
    for other in others:
        total = kept(combine(total, other), setup)
    return after(setup, total)


def _extreme(operations: Operations, which: str, operands: list[Piece], span: Span) -> Piece:
    """A later operand wins only if it is strictly better, as in Python."""
    if any(each.type is DECIMAL for each in operands):
        operands = [as_decimal(each) for each in operands]
    setup: Code = []
    best, *others = [kept(each, setup) for each in operands]
    for other in others:
        best, other = operations.meeting(best, other, setup)
        better = operations.resolve("<" if which == "min" else ">", [other, best], span)
        best = kept(either(better, other, best), setup)
    return after(setup, best)


def _clamp(operations: Operations, operands: list[Piece], span: Span) -> Piece:
    setup: Code = []
    value, low, high = [kept(each, setup) for each in operands]
    return after(setup, _extreme(operations, "min", [_extreme(operations, "max", [value, low], span), high], span))


def _any_end(walker: Walker, spelling: str, operands: list[Piece], span: Span) -> Piece:
    """A literal tuple of prefixes or suffixes as one test for each, which machine code can make."""
    operations, ends = walker.operations, operands[1].literal
    if not 0 < len(ends) <= 32 or not all(map(STR.holds, ends)):
        return operations.apply(spelling, operands, span)

    def test(values: list[Piece]) -> Piece:
        setup: Code = []
        text, found = kept(values[0], setup), constant(BOOL, False)
        for end in reversed(ends):
            found = either(operations.resolve(spelling, [text, constant(STR, end)], span), constant(BOOL, True), found)
        return after(setup, found)

    return operations.without_none(operands[:1], span, test)
