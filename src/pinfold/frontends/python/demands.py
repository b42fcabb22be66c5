"""What each read of an input must be for its formula to make sense, for data that comes as text.

A demand goes down the tree, from the result to the reads. An operation passes its own on, or makes one from its
overloads and from what inference knows of its other operands.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pinfold.frontends.python.compiler import Inferrer, RuleSet
from pinfold.frontends.python.inference import Inference
from pinfold.frontends.python.results import NUMBERS
from pinfold.frontends.python.spellings import literal_of
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Builtin, Form
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.pytypes import UNKNOWN, PyType, join_all
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, DICT, OBJECT, STR, TIMEDELTA
from pinfold.semantics import Type
from pinfold.support.deadline import check_deadline

Kind = Literal["shown", "any", "truth", "equal", "added", "numeral", "ordered", "text", "value", "number", "time"]
"""From the weakest, which is the order in which a variable's reads overrule one another:

| kind | the value is |
| --- | --- |
| `shown` | only passed on, looked up or put into text |
| `any` | used in a way that says nothing of it |
| `truth` | tested |
| `equal`, `added`, `ordered` | compared, added, or ordered or multiplied, with something whose type is not known |
| `numeral` | made into a `Decimal` |
| `text`, `number`, `time` | used as only that can be. `value` is a number or a time |
"""
_STRENGTH = get_args(Kind)
_TIMES = frozenset({DATE, DATETIME})
_NUMERIC_FORMAT = re.compile(r"(?:.?[<>^])?[-+ #0=].*|.*[,_].*|.*[bcdeEfFgGnoxX%]", re.DOTALL)
_NUMERIC_FIELD = re.compile(r"\{[^{}:]*:[^{}]*[-+,_.0%a-rt-zA-Z][^{}]*\}|%[-+ #0-9.]*[diouxXeEfFgG]")
_ROUNDS = 3


class Use(NamedTuple):
    """One read of an input, in characters `start` up to `end` of a formula or of the rule `rule`."""

    name: str
    kind: Kind
    rule: str | None
    start: int
    end: int
    peers: tuple[str, ...] = ()
    """The other inputs that it is compared with or added to."""
    literal: Any = None
    """The text that it is compared with, if it is."""


def _strongest(*kinds: Kind) -> Kind:
    return max(kinds, key=_STRENGTH.index)


def _kind_of(types: Collection[Type]) -> Kind | None:
    """What a value must be to meet one of those types."""
    kinds: dict[Kind, Collection[Type]] = {
        "truth": {BOOL},
        "number": NUMBERS,
        "text": {STR},
        "time": {*_TIMES, TIMEDELTA},
    }
    return next((kind for kind, its in kinds.items() if types and all(each in its for each in types)), None)


class _Demands:
    """Those of one rule. `variables` has the demands on its variables from the round before."""

    def __init__(self, facts: Inference, variables: Mapping[str, Kind], kind: Kind) -> None:
        self.facts, self.names, self.before, self.result = facts, facts.names, variables, kind
        self.reads = {node: name for name, node in self.names.reads()}
        self.variables: dict[str, Kind] = {}
        self.found: list[tuple[ast.expr, Kind, tuple[str, ...], Any]] = []
        self.pending: list[tuple[ast.AST, Kind, Sequence[ast.expr]]] = [(self.names.tree, kind, ())]
        while self.pending:
            check_deadline()
            self.visit(*self.pending.pop())

    def want(self, kind: Kind, *nodes: ast.AST | None, beside: Sequence[ast.expr] = ()) -> None:
        self.pending += [(each, kind, beside) for each in nodes if each]

    def type_of(self, node: ast.expr) -> PyType:
        return self.facts.types.get(node, UNKNOWN)

    def is_open(self, node: ast.expr) -> bool:
        """Whether it is an input or a variable, or a choice among such, whose type is not known."""
        is_plain = node in self.reads or isinstance(node, ast.Name | ast.IfExp | ast.BoolOp)
        return is_plain and self.type_of(node).is_unknown

    def visit(self, node: ast.AST, kind: Kind, beside: Sequence[ast.expr]) -> None:
        if node in self.reads:
            assert isinstance(node, ast.expr)
            literal = next((each for each in map(literal_of, beside) if isinstance(each, str)), None)
            self.found.append((node, kind, tuple(self.reads[each] for each in beside if each in self.reads), literal))
        match node:
            case ast.Name(id=name):
                self.variables[name] = _strongest(self.variables.get(name, kind), kind)
            case ast.Module(body=[*first, last]):
                self.want("any", *first)
                self.want(kind if isinstance(last, ast.Expr) else "any", last)
            case ast.Expr(value=value) | ast.Starred(value=value):
                self.want(kind, value)
            case ast.Return(value=value):
                self.want(self.result, value)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.want(self.before.get(name, "shown"), value)
            case ast.NamedExpr(target=ast.Name(id=name), value=value):
                self.want(_strongest(kind, self.before.get(name, kind)), value)
            case ast.AugAssign():
                self.binary(self.names.operations[node], kind)
            case ast.If(test=test) | ast.While(test=test) | ast.Assert(test=test):
                self.want("truth", test)
                self.want("any", *(each for each in ast.iter_child_nodes(node) if each is not test))
            case ast.For(target=target, iter=source) | ast.comprehension(target=target, iter=source):
                self.want("text" if source in self.reads else self.before.get(getattr(target, "id", ""), "any"), source)
                self.want("truth", *getattr(node, "ifs", ()))
                self.want("any", *getattr(node, "body", ()), *getattr(node, "orelse", ()))
            case ast.ListComp(elt=item) | ast.SetComp(elt=item) | ast.GeneratorExp(elt=item):
                self.want(kind, item, *node.generators)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                self.want(kind, *items)
            case ast.Dict():
                self.want("shown", *node.keys)
                self.want(kind, *node.values)
            case ast.IfExp():
                self.want("truth", node.test)
                self.choice([node.body, node.orelse], kind)
            case ast.BoolOp(op=operator, values=[*first, last]):
                is_default = isinstance(operator, ast.Or) and self.type_of(last).present == {STR}
                self.choice(node.values, kind if is_default or kind not in ("shown", "any") else "truth")
            case ast.UnaryOp(op=operator, operand=operand):
                self.want("truth" if isinstance(operator, ast.Not) else "number", operand)
            case ast.BinOp():
                self.binary(node, kind)
            case ast.Compare():
                for sign, left, right in zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False):
                    self.comparison(sign, left, right)
            case ast.FormattedValue(value=value, format_spec=specification):
                parts = getattr(specification, "values", [ast.Constant("")])
                self.want(_for_format(literal_of(parts[0]) if len(parts) == 1 else None), value)
                self.want("any", specification)
            case ast.Subscript(value=holder, slice=index):
                self.lookup(holder, index, kind)
            case ast.Slice():
                self.want("number", node.lower, node.upper, node.step)
            case ast.Attribute(value=holder, attr=name):
                self.want(self.for_receiver(f"@{name}", False), holder)
            case ast.Call() if node not in self.reads:
                self.call(node, kind)
            case _:
                self.want("any", *ast.iter_child_nodes(node))

    def choice(self, branches: Sequence[ast.expr], kind: Kind) -> None:
        """Values of which one is given. Where another branch is no text, an input is not either."""
        others = [
            self.type_of(each) for each in branches if not self.is_open(each) and self.type_of(each).members != {NONE}
        ]
        if others and kind in ("shown", "any", "truth"):
            met = _kind_of(join_all(others).present) or "ordered"
            kind = kind if met == "text" or (kind, met) == ("truth", "truth") else met
        self.want(kind, *branches)

    def meet(self, left: ast.expr, right: ast.expr, otherwise: Kind) -> None:
        for one, other in ((left, right), (right, left)):
            is_computed = isinstance(other, ast.BinOp) and not isinstance(other.op, ast.Add)
            kind = _kind_of(self.type_of(other).present) or ("ordered" if is_computed else otherwise)
            self.want("any" if literal_of(other) is None else kind, one, beside=[other])

    def binary(self, node: ast.BinOp, kind: Kind) -> None:
        sides = node.left, node.right
        if isinstance(node.op, ast.Add):
            self.meet(*sides, kind if kind in ("text", "number") else "added" if kind != "ordered" else kind)
        elif isinstance(node.op, ast.Mod) and self.type_of(node.left).present == {STR}:
            self.want("any", node.left)
            self.want(_for_fields([node.left]), node.right)
        elif isinstance(node.op, ast.Mult):
            for one, other in (sides, sides[::-1]):
                takes_text = self.type_of(other).is_unknown or self.type_of(other).present <= NUMBERS - {DECIMAL}
                self.want("ordered" if takes_text and type(literal_of(other)) is not float else "number", one)
        else:
            self.want("value" if isinstance(node.op, ast.Sub) else "number", *sides)

    def comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> None:
        if isinstance(operator, ast.Is | ast.IsNot):
            self.want("any", left, right)
        elif not isinstance(operator, ast.In | ast.NotIn):
            self.meet(left, right, "equal" if isinstance(operator, ast.Eq | ast.NotEq) else "ordered")
        elif isinstance(right, ast.List | ast.Tuple | ast.Set):
            known = join_all([self.type_of(each) for each in right.elts if not self.is_open(each)]).present
            self.want(_kind_of(known) or "equal", left, beside=right.elts)
            self.want(_kind_of(self.type_of(left).present) or "equal", *right.elts, beside=[left])
        else:
            self.want(_kind_of(self.type_of(right).iterated.present) or "shown", left)
            self.want("text" if right in self.reads else "any", right)

    def lookup(self, holder: ast.expr, index: ast.expr, kind: Kind, default: Sequence[ast.expr] = ()) -> None:
        type = self.type_of(holder)
        is_table = type.present == {DICT} or isinstance(literal_of(index), str) or bool(default)
        is_cell = self.is_open(holder) and not is_table
        self.want("text" if is_cell and holder in self.reads else kind if not self.is_open(holder) else "any", holder)
        is_table = is_table or (type.is_unknown and holder not in self.reads)
        self.want((_kind_of(type.iterated.present) or "shown") if is_table else "number", index)
        items = _kind_of((type.item or UNKNOWN).present)
        self.want(items if items and items != "text" and kind == "shown" else kind, *default)

    def for_receiver(self, spelling: str, has_keywords: bool) -> Kind:
        if not self.names.row(spelling):
            return "any"
        table = self.names.vocabulary.dispatcher(spelling)
        takes = {each for each in (STR, *_TIMES, *NUMBERS) if table.receives(each)}
        if STR in takes:
            return "time" if has_keywords and takes & _TIMES else "text"
        return "time" if takes & _TIMES else "number" if takes else "any"

    def call(self, node: ast.Call, kind: Kind) -> None:
        callee = self.names.callee(node)
        row, given = self.names.row(callee.spelling) if callee else None, node.args
        if callee is None or row is None:
            self.want("any", node.func, *given, *node.keywords)
            return
        if row.form is Form.LOOKUP and callee.receiver and given:
            self.lookup(callee.receiver, given[0], kind, given[1:] or [ast.Constant(None)])
            return
        self.want(self.for_receiver(row.spelling, bool(node.keywords)), callee.receiver)
        operands = [*filter(None, [callee.receiver]), *given]
        for keyword in node.keywords:
            is_number = type(row.parameters.get(keyword.arg or "")) in (int, float)
            self.want(
                "number" if is_number else _for_fields(operands) if row.spelling[0] == "." else "any", keyword.value
            )
        if row.form is Form.CHOICE:
            self.want("truth", *given[:1])
            self.choice(given[1:], kind)
        elif row.form is Form.FIRST_PRESENT:
            self.choice(given, kind)
        elif row.form in _BY_FORM:
            met = _kind_of(join_all([self.type_of(each) for each in given if not self.is_open(each)]).present)
            self.want(met if met and row.form is Form.EXTREME else _BY_FORM[row.form], *given)
        else:
            for at, operand in list(enumerate(operands))[len(operands) - len(given) :]:
                self.want(self.for_operand(row, operands, at), operand)

    def for_operand(self, row: Builtin, operands: Sequence[ast.expr], at: int) -> Kind:
        vocabulary = self.names.vocabulary
        signatures = [each.signature for each in vocabulary.overloads(row.spelling, len(operands)) if each.signature]
        takes = {payload_of(each.parameters[at]) for each in signatures}
        gives = {each.results[0] for each in signatures} or {each.gives for each in vocabulary.generals(row.spelling)}
        scalars = takes & {STR, *_TIMES, *NUMBERS}
        if gives == {STR} and (OBJECT in takes or not scalars):
            return _for_fields(operands)
        if gives == {DECIMAL} and STR in takes:
            return "numeral"
        return _kind_of(scalars) or ("text" if not takes and row.feature == "strings" else "any")


_BY_FORM: dict[Form, Kind] = {
    Form.TRUTH: "truth", Form.SEARCH: "truth", Form.EXTREME: "ordered", Form.CLAMP: "ordered",
    Form.REDUCTION: "ordered",
    Form.FOLD: "number", Form.ROUNDING: "number", Form.RANGE: "number",
}  # fmt: skip


def _for_format(specification: Any) -> Kind:
    if not isinstance(specification, str) or re.fullmatch(r"(?:.?[<>^])?\d*\.\d+", specification):
        return "any"
    if re.search(r"%[-A-Za-z]", specification):
        return "time"
    return "number" if _NUMERIC_FORMAT.fullmatch(specification) else "shown"


def _for_fields(operands: Iterable[ast.expr]) -> Kind:
    """That of a value that goes into text, where one of the operands may be its format."""
    texts = [each for each in map(literal_of, operands) if isinstance(each, str)]
    is_numeric = any(
        _NUMERIC_FIELD.search(each) or re.fullmatch(r"[^%{ ]*\d[^ ]*[,defg%]|,|%[A-Za-z].*", each) for each in texts
    )
    return "ordered" if is_numeric else "shown"


def uses_of(rule_set: RuleSet, types: Mapping[str, PyType], tested: Collection[str]) -> list[Use]:
    """`types` has every name, known or not. Of the rules `tested`, only the truth is wanted."""
    inferrer = Inferrer(rule_set, types)
    facts = {name: inferrer.infer(name).facts for name in rule_set.rules}
    wanted: dict[str, Kind] = {name: "truth" if name in tested else "shown" for name in facts}
    uses = []
    for name in reversed(facts):
        parsed, variables = rule_set.rules[name], dict[str, Kind]()
        for _ in range(_ROUNDS if facts[name].names.bindings else 1):
            demands = _Demands(facts[name], variables, wanted[name])
            variables = demands.variables
        for node, kind, peers, literal in demands.found:
            read = demands.reads[node]
            if read in wanted and read != name:
                wanted[read] = _strongest(wanted[read], kind)
            else:
                uses.append(Use(read, kind, name or None, *parsed.span(node)[1:], peers, literal))
        parsed.forget_tree()
    return sorted(uses, key=lambda use: (list(facts).index(use.rule or ""), use.start))
