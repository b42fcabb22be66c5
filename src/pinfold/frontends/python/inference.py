"""Inference: the type of each node of a formula. It emits nothing, and the walk that emits reads what it found.

It also keeps the path by which each value was read from the inputs, and where each number's value goes.
"""

from __future__ import annotations

import ast
import enum
import math
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Sequence
from functools import cache
from typing import Any

from pinfold.boundary.forms import describe
from pinfold.diagnostics import Diagnostic, suggestion
from pinfold.frontends.python import mistakes, results
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.spellings import NOT_LITERAL, OPERATORS, Hole, literal_of, when_true
from pinfold.frontends.python.variable_types import VariableTypes
from pinfold.options import Options
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Builtin, Form, Trait, Yields
from pinfold.packs.floats import F64
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.pytypes import (
    CONTAINERS,
    INSTANCE,
    INTEGERS,
    UNKNOWN,
    PyType,
    Record,
    container,
    join,
    join_all,
    of,
)
from pinfold.packs.values.types import DECIMAL, DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.vocabulary import STANDARD, describe_mismatch
from pinfold.semantics import Type
from pinfold.support.deadline import check_deadline

Steps = Generator[ast.expr, PyType, PyType]
Reader = Callable[[str, bool], tuple[PyType, bool]]
"""From a name, and whether it was quoted, to its type and whether it is an input."""

_BUILT = {ast.Dict: DICT, ast.DictComp: DICT, ast.Set: SET, ast.SetComp: SET, ast.Tuple: TUPLE}
_CARRYING = frozenset({*results.NUMBERS, *CONTAINERS, OBJECT}) - {BOOL}
"""The types of result that an operand's value may be said to go into."""
_MOST_PATH = 500
_MOST_NAMED = 32
"""The keys of a dict display whose values keep their own types."""
_MOST_EXPLAINED = 20


class Inference:
    """The facts about one formula's tree. The float literals and the divisions in `decimals` are taken for decimals."""

    def __init__(
        self,
        names: Names,
        read: Reader,
        options: Options,
        variables: VariableTypes,
        decimals: Collection[ast.expr] = (),
    ) -> None:
        self.names, self.parsed, self.read, self.vocabulary = names, names.parsed, read, names.vocabulary
        self.options, self.variables, self.decimals = options, variables, decimals
        self.types: dict[ast.expr, PyType] = {}
        self.problems: list[Diagnostic] = []
        """What cannot run: a field or an overload that does not exist."""
        self.mistakes: list[Diagnostic] = []
        """What can run, but is surely not meant."""
        self.reads: list[ast.expr] = []
        """The nodes that read an input, another rule, or a field."""
        self.inexact: list[ast.expr] = []
        """The float literals, and the divisions that may be of integers."""
        self.sources: dict[Hashable, list[Any]] = {}
        """The nodes and the webs whose values go into each node, web or function's result."""
        self.meeting: list[ast.expr] = []
        """The nodes whose values meet a `Decimal`."""
        self.paths: dict[ast.AST, str] = {}
        self.followed: set[ast.AST] = set()
        """The nodes with paths whose values are not used whole."""
        self.outcomes: list[ast.expr] = []
        """The nodes whose values the formula may give."""
        self.result = UNKNOWN
        self.mutates_inputs = not all(map(names.is_fresh, names.changed))

    def visit(self, node: ast.expr) -> PyType | Steps:
        found = _HANDLERS[type(node)](self, node) if type(node) in _HANDLERS else self._unknown(node)
        if isinstance(found, PyType):
            self.types[node] = found
            return found
        return self.noting(node, found)

    def noting(self, node: ast.expr, steps: Steps) -> Steps:
        self.types[node] = found = yield from steps
        return found

    def _unknown(self, node: ast.expr) -> Steps:
        yield from each_of(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        return UNKNOWN

    def _report(self, to: list[Diagnostic], code: str, message: str, node: ast.expr) -> PyType:
        to.append(Diagnostic(f"formula.{code}", message, self.parsed.span(node)))
        return UNKNOWN

    def follow(self, node: ast.AST, holder: ast.AST, step: str) -> None:
        """Give a node the path of a holder, one step further."""
        if holder in self.paths and len(self.paths[holder]) < _MOST_PATH:
            self.paths[node] = self.paths[holder] + step
            self.followed.add(holder)

    def _propagated(self, result: PyType, operands: Sequence[PyType]) -> PyType:
        is_absent = self.options.nulls == "propagate" and any(each.may_be_none for each in operands)
        return result.or_none() if is_absent else result

    # Leaves

    def literal(self, node: ast.expr) -> PyType:
        value = literal_of(node)
        if type(value) is float and math.isfinite(value):
            self.inexact.append(node)
            return of(DECIMAL if node in self.decimals else F64)._replace(scale=results.places_in(value))
        return _literal_type(STANDARD.classes.get(type(value), OBJECT))

    def hole(self, node: Hole) -> PyType:
        if node.cls is not float:
            return _literal_type(STANDARD.classes[node.cls])
        self.inexact.append(node)
        return of(DECIMAL if node in self.decimals else F64)

    def name(self, node: ast.Name) -> PyType:
        names = self.names
        if (names.bindings or names.passed) and (spelling := names.spelling_of(node)):
            return self._listed(spelling)
        if not (names.bindings and names.variable(node)):
            return self._input(node, self.parsed.as_written(node.id, node), quoted=False)
        web = names.bindings.webs[node]
        self.sources[node] = [web]
        self.reads.append(node)
        found = self.variables.type_of(web)
        if web.variable.is_input and web.may_be_unbound and node in names.bindings.unsure:
            if web.variable.is_read_first or not self.read(node.id, False)[0].is_unknown:
                found = join(found, self._input(node, self.parsed.as_written(node.id, node), quoted=False))
        elif len(web.assignments) == 1:
            self.follow(node, web.assignments[0].node, "")
        return found

    def _listed(self, spelling: str) -> PyType:
        row = self.names.row(spelling)
        return of(STANDARD.classes.get(type(row.detail), OBJECT)) if row and row.form is Form.CONSTANT else UNKNOWN

    def _input(self, node: ast.expr, name: str, quoted: bool) -> PyType:
        found, is_input = self.read(name, quoted)
        self.reads.append(node)
        if is_input:
            self.paths[node] = name
        return _without_items(found) if self.mutates_inputs else found

    # Operators and calls

    def _applied(self, node: ast.expr, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        """The type of a call on operands that have been visited. None stands for the constant."""
        types = [self.types[each] if each else of(NONE) for each in operands]
        result = results.overloaded(self.vocabulary, row.spelling, types)
        is_open = self.names.is_script or row.spelling[0] == "." or row.cls
        if result is None and is_open and self.vocabulary.generals(row.spelling):
            return UNKNOWN
        if result is None:
            names = [describe(each.without_none() if each.present else each, self.vocabulary) for each in types]
            return self._report(self.problems, "type", describe_mismatch(row.spelling, names), node)
        if row.feature == "host" and isinstance(row.detail, PyType):
            result = row.detail
        elif result.members and not (result.is_unknown and row.yields in _FROM_OVERLOAD):
            literals = [literal_of(each) if each else None for each in operands]
            result = results.RULES[row.yields](result, types, literals)
        self._flow(node, list(filter(None, operands)), result, row)
        return self._propagated(result if row.yields is Yields.ITEM else self._lasting(result), types)

    def _flow(self, node: ast.expr, operands: Sequence[ast.expr], result: PyType, row: Builtin | None = None) -> None:
        if row and row.feature == "host":
            for overload in self.vocabulary.overloads(row.spelling, len(operands)):
                pairs = zip(operands, overload.signature.parameters if overload.signature else (), strict=False)
                self.meeting += [operand for operand, parameter in pairs if of(parameter).present == {DECIMAL}]
            return
        if any(self.types[each].mentions(DECIMAL) for each in operands):
            self.meeting += operands
        if not result.members.isdisjoint(_CARRYING):
            self.sources[node] = list(operands)

    def unary(self, node: ast.UnaryOp) -> PyType | Steps:
        return self._unary(node) if literal_of(node) is NOT_LITERAL else self.literal(node)

    def _unary(self, node: ast.UnaryOp) -> Steps:
        yield node.operand
        if isinstance(node.op, ast.Not):
            return of(BOOL)
        return self._applied(node, self.vocabulary.rows[OPERATORS[type(node.op)]], [node.operand])

    def binary(self, node: ast.BinOp) -> Steps:
        sides = [(yield node.left), (yield node.right)]
        if type(node.op) not in OPERATORS or any(map(self._is_view, (node.left, node.right))):
            return UNKNOWN
        result = self._applied(node, self.vocabulary.rows[OPERATORS[type(node.op)]], [node.left, node.right])
        if isinstance(node.op, ast.Div) and all(each.is_unknown or each.members & INTEGERS for each in sides):
            self.inexact.append(node)
            if node in self.decimals and F64 in result.members and not any(F64 in each.members for each in sides):
                return result._replace(members=result.members - {F64} | {DECIMAL})
        return result

    def _is_view(self, node: ast.expr) -> bool:
        """Whether it may be a dict's keys or items, which an operator takes for a set."""
        called = self.names.callee(node) if isinstance(node, ast.Call) else None
        row = self.vocabulary.rows.get(called[0]) if called else None
        return row is not None and row.form is Form.VIEW

    def call(self, node: ast.Call) -> Steps:
        called = self.names.callee(node)
        spelling, receiver = called or ("", node.func)
        operands = [receiver, *node.args] if receiver else list(node.args)
        types = []
        for operand in (*operands, *(keyword.value for keyword in node.keywords)):
            types.append((yield operand))
        rows = self.vocabulary.rows_for(spelling, payload_of(types[0].type) if receiver else None)
        if len(rows) != 1 or not called or ast.Starred in map(type, node.args):
            return UNKNOWN
        (row,) = rows
        if row.form is Form.ALIAS and len(operands) in row.arities and not node.keywords:
            return self._applied(node, self.vocabulary.rows[row.detail], operands)
        if row.spelling not in self.vocabulary.rows and row.feature != "host":
            return self._general(node, row, operands)
        if (
            any(keyword.arg in row.takes_functions for keyword in node.keywords)
            and len(operands) == len(node.keywords) == 1
        ):
            self.sources[node], item = [operands[0]], types[0].iterated
            return self._propagated(item if row.form is Form.EXTREME else container(LIST, item), types[:1])
        if row.form is Form.INPUT:
            name = literal_of(operands[0]) if operands else None
            return self._input(node, name, quoted=True) if isinstance(name, str) else UNKNOWN
        placed: list[ast.expr | None] = list(operands)
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        for key in list(row.parameters)[len(operands) :]:
            if named:
                placed.append(named.pop(key, None))
        is_beyond = row.form is Form.OVERLOADED and 0 < len(row.parameters) < len(placed)  # As a zone by position is.
        if named or (is_beyond and row.feature != "host") or not (placed or row.feature == "host"):
            return UNKNOWN
        return _FORMS.get(row.form, Inference._overloaded)(self, node, row, placed)

    def _general(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr]) -> PyType:
        """A call of a row that has only general overloads."""
        types, gives = (
            [self.types[each] for each in operands],
            {each.gives for each in self.vocabulary.generals(row.spelling)},
        )
        result = results.general(row.yields, of(*gives) if len(gives) == 1 else UNKNOWN, types)
        self.sources[node] = list(operands) if result.item else []
        subjects = [each for at, each in enumerate(types) if at in (0, row.subject)]
        return result if Trait.TAKES_NONE in row.traits else self._propagated(self._lasting(result), subjects)

    def _lasting(self, built: PyType) -> PyType:
        """The type of a new container, without what would no longer hold if the code changed it."""
        may_change = self.names.changed and not built.members.isdisjoint({LIST, SET, DICT})
        return built._replace(item=None, key=None, parts=None, record=None, depth=0) if may_change else built

    def _overloaded(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        """A call by its overloads. Where they do not take that many operands, emission supplies or refuses the rest."""
        if None in operands or not self.vocabulary.overloads(row.spelling, len(operands)):
            gives = {
                each.signature.results[0] for each in self.vocabulary.spellings.get(row.spelling, ()) if each.signature
            }
            types = [self.types[each] for each in operands if each]
            if row.yields is Yields.LIKE_OPERANDS and types and types[0].present and types[0].present <= gives:
                return self._propagated(types[0].without_none()._replace(is_declared=False), types)
            if len(gives) != 1:
                return UNKNOWN
            result = of(*gives)
            if row.yields in (Yields.NAIVE_TIME, Yields.TEXTS):
                result = results.RULES[row.yields](result, types, ())
            return self._propagated(result, types)
        if row.form is Form.VIEW and operands[0]:
            self.follow(node, operands[0], "")
        return self._applied(node, row, operands)

    def _rounding(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        if len(operands) == 2 and operands[1] and self.types[operands[1]].may_be_none:
            return UNKNOWN if self.types[operands[1]].present else self._overloaded(node, row, operands[:1])
        return self._overloaded(node, row, operands)

    def _choice(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        return self._one_of(node, list(filter(None, operands[1:])))

    def _first_present(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        return self._one_of(node, list(filter(None, operands)), skips_none=True)

    def _extreme(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        given = list(filter(None, operands))
        types = [self.types[each] for each in given]
        if row.form is Form.EXTREME and (node.keywords or len(given) == 1):
            best = results.in_money([types[0].iterated.without_none()])
            result = self._propagated(join_all([best, *types[1:]]), [types[0], types[0].iterated])
        else:
            result = self._propagated(results.in_money([each.without_none() for each in types]), types)
        self._flow(node, given, result)
        return result

    def _lookup(self, node: ast.Call, row: Builtin, operands: Sequence[ast.expr | None]) -> PyType:
        result = self._overloaded(node, row, operands)
        if len(operands) not in (2, 3) or not (operands[0] and operands[1]):
            return result
        table, key = self.types[operands[0]], literal_of(operands[1])
        is_field = isinstance(key, str)
        self.follow(node, operands[0], f".{key}" if is_field else "[]")
        self._check_key(operands[0], operands[1])
        if table.present != {DICT}:
            return result
        found = self._field_of(table, key, node) if is_field and table.record else table.item or UNKNOWN
        default = self.types[operands[2]] if len(operands) == 3 and operands[2] else of(NONE)
        return join(found, default.or_none() if table.may_be_none else default)

    # Choices and comparisons

    def _one_of(self, node: ast.expr, options: Sequence[ast.expr], skips_none: bool = False) -> PyType:
        types = [self.types[each] for each in options]
        if skips_none:
            types[:-1] = [each.without_none()._replace(has_gaps=False) for each in types[:-1]]
        self.sources[node] = list(options)
        return join_all(types)

    def boolean(self, node: ast.BoolOp) -> Steps:
        yield from each_of(node.values)
        if isinstance(node.op, ast.And):
            return self._one_of(node, node.values)
        return self._one_of(node, [*map(when_true, node.values[:-1]), node.values[-1]], skips_none=True)

    def if_else(self, node: ast.IfExp) -> Steps:
        yield from each_of((node.test, node.body, node.orelse))
        return self._one_of(node, [node.body, node.orelse])

    def compare(self, node: ast.Compare) -> Steps:
        self.names.note(node)
        sides, result = [node.left, *node.comparators], of(BOOL)
        yield from each_of(sides)
        for operator, left, right in zip(node.ops, sides, node.comparators, strict=False):
            check_deadline()
            self._flow(node, [left, right], result)
            if isinstance(operator, ast.In | ast.NotIn):
                self._check_membership(node, left, right)
                result = self._propagated(result, [self.types[left], self.types[right]])
            elif self._is_view(left) or self._is_view(right):
                continue
            elif isinstance(operator, ast.Eq | ast.NotEq):
                self._check_equality(node, left, [right])
                self._check_choices(self.types[right], [left])
            elif type(operator) in OPERATORS:
                outcome = self._applied(node, self.vocabulary.rows[OPERATORS[type(operator)]], [left, right])
                result = result if outcome.is_unknown and self.options.nulls == "error" else join(result, outcome)
        return result

    def _check_membership(self, node: ast.Compare, left: ast.expr, right: ast.expr) -> None:
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            self._check_equality(node, left, right.elts)
        elif self.types[right].present == {INSTANCE}:
            self._applied(node, self.vocabulary.rows["in"], [left, right])
        else:
            self._check_choices(self.types[right].iterated, [left])

    def _check_equality(self, node: ast.Compare, left: ast.expr, others: Sequence[ast.expr]) -> None:
        """Report a value that can equal none of the others."""
        types = dict.fromkeys(self.types[each] for each in others)
        reasons = [mistakes.never_equal(self.types[left], each, self.vocabulary) for each in types]
        if reasons and reasons[0] and all(reasons):
            self._report(self.mistakes, "type", reasons[0], node)
        else:
            self._check_choices(self.types[left], others)

    def _check_key(self, table: ast.expr, key: ast.expr) -> None:
        """Report a literal, as the key or among the table's keys, that the other's `Enum` or `Literal` cannot equal."""
        self._check_choices(self.types[table].key or UNKNOWN, [key])
        if isinstance(table, ast.Dict):
            self._check_choices(self.types[key], list(filter(None, table.keys)))

    def _check_choices(self, type: PyType, others: Sequence[ast.expr]) -> None:
        for other in others if type.choices is not None else ():
            if len(self.mistakes) < _MOST_EXPLAINED and (reason := mistakes.not_a_choice(type, literal_of(other))):
                self._report(self.mistakes, "choice", reason, other)

    # Text, containers and fields

    def text(self, node: ast.JoinedStr | ast.FormattedValue) -> Steps:
        types = []
        for part in node.values if isinstance(node, ast.JoinedStr) else filter(None, [node.value, node.format_spec]):
            types.append((yield part))
        return self._propagated(of(STR), types)

    def display(self, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Steps:
        keys, values = (list(filter(None, node.keys)), node.values) if isinstance(node, ast.Dict) else ([], node.elts)
        yield from each_of((*keys, *values))
        is_spread = ast.Starred in map(type, values) or (isinstance(node, ast.Dict) and None in node.keys)
        return of(_BUILT.get(type(node), LIST)) if is_spread else self._built(node, keys, values)

    def _built(self, node: ast.expr, keys: Sequence[ast.expr], values: Sequence[ast.expr]) -> PyType:
        built, items = _BUILT.get(type(node), LIST), [self.types[each] for each in values]
        self.sources[node] = [*keys, *values]
        key = join_all(self.types[each] for each in keys) if built is DICT else None
        found = container(built, join_all(items), key, items if isinstance(node, ast.Tuple | ast.List) else None)
        if self._lasting(found) is not found and node not in self.names.inline:
            return self._lasting(found)
        names = list(map(literal_of, keys))
        has_names = isinstance(node, ast.Dict) and len(names) == len(items) and set(map(type, names)) == {str}
        if has_names and len(names) <= _MOST_NAMED and max(each.depth for each in items) < 2:
            record = Record("dict")
            record.fields = dict(zip(names, items, strict=True))
            return found._replace(record=record, depth=1 + max(each.depth for each in items))
        return found

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> Steps:
        iterables = []
        for clause in node.generators:
            iterables.append((yield from self.loop_over(clause.target, clause.iter)))
            yield from each_of(clause.ifs)
        keys, values = ([node.key], [node.value]) if isinstance(node, ast.DictComp) else ([], [node.elt])
        yield from each_of((*keys, *values))
        built = self._built(node, keys, values)
        is_lazy = isinstance(node, ast.GeneratorExp) and node not in self.names.inline
        return UNKNOWN._replace(item=built.item) if is_lazy else self._propagated(built, iterables)

    def loop_over(self, target: ast.expr, source: ast.expr) -> Steps:
        iterable = yield source
        if iterable.present == {INSTANCE}:
            message = f"a value of type {describe(iterable, self.vocabulary)} cannot be iterated"
            self._report(self.problems, "type", message, source)
        parts = results.parts_of(iterable)
        self.follow(target, source, "[]")
        yield from self.bind(target, join_all(parts) if parts else iterable.iterated, source)
        return iterable

    def bind(self, target: ast.expr, type: PyType, source: ast.expr) -> Generator[ast.expr, PyType, None]:
        """Assign a value of a type, which comes from `source`, to a target."""
        assert self.names.bindings
        pending = [(target, type)]
        while pending:
            check_deadline()
            node, type = pending.pop()
            if isinstance(node, ast.Name):
                self.types.setdefault(node, type)
                self.assign(self.names.bindings.webs[node], type, source)
            elif isinstance(node, ast.Tuple | ast.List):
                parts = results.parts_of(type) if type.present == {TUPLE} else None
                fitting = parts if parts and len(parts) == len(node.elts) else [type.iterated] * len(node.elts)
                pending += reversed(list(zip(node.elts, fitting, strict=True)))
                if self._is_view(source) and node is target and len(node.elts) == 2:
                    self.follow(node.elts[1], node, "")
            elif isinstance(node, ast.Starred):
                pending.append((node.value, of(LIST)))
            elif node not in self.types:
                yield from each_of(child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))

    def assign(self, key: Hashable, type: PyType, source: ast.expr | None) -> None:
        """Give a value to a web, or to a function as its result."""
        self.variables.widen(key, type)
        self.sources.setdefault(key, []).extend([source] if source else [])

    def attribute(self, node: ast.Attribute) -> PyType | Steps:
        if spelling := self.names.spelling_of(node):
            return self._listed(spelling)
        return self._field(node, node.value, self.parsed.as_written(node.attr, node))

    def subscript(self, node: ast.Subscript) -> Steps:
        if isinstance(key := literal_of(node.slice), str):
            found = yield from self._field(node, node.value, key)
            self._check_choices(self.types[node.value].key or UNKNOWN, [node.slice])
            return found
        index = node.slice
        operands = [node.value, *([index.lower, index.upper, index.step] if isinstance(index, ast.Slice) else [index])]
        yield from each_of(filter(None, operands))
        if not isinstance(index, ast.Slice):
            self._check_key(node.value, index)
        if STR not in self.types[node.value].members:
            self.follow(node, node.value, "" if isinstance(index, ast.Slice) else "[]")
        return self._applied(node, self.vocabulary.rows["[:]" if isinstance(index, ast.Slice) else "[]"], operands)

    def _field(self, node: ast.expr, holder_node: ast.expr, key: str) -> Steps:
        holder = yield holder_node
        is_attribute, is_lenient = isinstance(node, ast.Attribute), self.options.missing == "none"
        self.reads.append(node)
        if is_attribute and is_enum(holder) and key in ("name", "value"):
            found = of(STR) if key == "name" else holder.without_none()._replace(stands_for=None, is_declared=False)
            if key == "name" and holder.choices is not None:
                found = found._replace(choices=frozenset(getattr(holder.stands_for, "__members__", ())))
        elif holder.record or holder.is_unknown or holder.present == {DICT}:
            self.follow(node, holder_node, f".{key}")
            self.sources[node] = [holder_node]
            found = self._field_of(holder, key, node) if holder.record else holder.item or UNKNOWN
            found = _without_items(found) if self.mutates_inputs else found
            found = found.or_none() if is_lenient else found
        elif DICT in holder.members or not holder.present or (is_attribute and self._may_be_listed(node, key)):
            found = UNKNOWN
        elif is_attribute and (read := results.overloaded(self.vocabulary, f"@{key}", [holder])):
            found = read
        else:
            found = self._report(self.problems, "type", no_field(describe(holder, self.vocabulary), key), node)
        return found.or_none() if is_lenient and holder.may_be_none else self._propagated(found, [holder])

    def _may_be_listed(self, node: ast.expr, key: str) -> bool:
        """Whether an attribute may be a method as a value, or one that only a general overload gives."""
        may_be_method = self.names.is_script or node in self.names.passed
        return bool(may_be_method and (self.names.row(f".{key}") or self.vocabulary.generals(f"@{key}")))

    def _field_of(self, holder: PyType, key: str, node: ast.expr) -> PyType:
        assert holder.record
        if key in holder.record.fields or not holder.is_declared:
            return holder.record.fields.get(key, UNKNOWN)
        hint = suggestion(key, holder.record.fields) if len(self.problems) < _MOST_EXPLAINED else ""
        return self._report(self.problems, "field", f"{no_field(holder.record.name, key)}{hint}", node)


@cache
def _literal_type(type: Type) -> PyType:
    return of(type)._replace(is_literal=True)


def each_of(nodes: Iterable[ast.expr]) -> Generator[ast.expr, PyType, None]:
    """Visit some nodes. `yield from` them would send each one's type to an iterator that takes none."""
    for node in nodes:
        _ = yield node


def _without_items(type: PyType) -> PyType:
    """An input's type where the code may change its containers. It is taken to leave records among records."""
    return type if not type.item or type.item.record else type._replace(item=None, key=None, parts=None)


def no_field(type_name: str, key: str) -> str:
    return f"a value of type {type_name} has no field `{key}`"


def is_enum(type: PyType) -> bool:
    return type.stands_for is not None and issubclass(type.stands_for, enum.Enum)


_FROM_OVERLOAD = frozenset(Yields) - {Yields.ITEM, Yields.SUM_OF_ITEMS, Yields.PRODUCT_OF_ITEMS}
"""The rules that only add details to a type which the overloads have told."""
_FORMS: dict[Form, Callable[[Inference, ast.Call, Builtin, Sequence[ast.expr | None]], PyType]] = {
    Form.CHOICE: Inference._choice,
    Form.FIRST_PRESENT: Inference._first_present,
    Form.EXTREME: Inference._extreme,
    Form.CLAMP: Inference._extreme,
    Form.ROUNDING: Inference._rounding,
    Form.LOOKUP: Inference._lookup,
}
_HANDLERS: dict[type, Callable[[Inference, Any], PyType | Steps]] = {
    ast.Constant: Inference.literal,
    Hole: Inference.hole,
    ast.Name: Inference.name,
    ast.UnaryOp: Inference.unary,
    ast.BinOp: Inference.binary,
    ast.BoolOp: Inference.boolean,
    ast.IfExp: Inference.if_else,
    ast.Compare: Inference.compare,
    ast.Call: Inference.call,
    ast.Attribute: Inference.attribute,
    ast.Subscript: Inference.subscript,
    **dict.fromkeys((ast.JoinedStr, ast.FormattedValue), Inference.text),
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.Dict), Inference.display),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), Inference.comprehension),
}
