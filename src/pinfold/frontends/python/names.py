"""What each name of a text means: a variable, an input, or a row of the table of built-ins.

In a formula, a name such as `max` or `string` is the built-in or the module only where it is called, imported, passed
as a function or class, or followed by a member. Anywhere else it is an input. A program has Python's rules.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pinfold.diagnostics import Span
from pinfold.frontends.python.bindings import Bindings, Variable, Web
from pinfold.frontends.python.parse import Parsed
from pinfold.frontends.python.scopes import Function, Scopes, parameters_of
from pinfold.frontends.python.spellings import NOT_LITERAL, literal_of
from pinfold.packs.builtins import Builtin, Form, Trait
from pinfold.packs.generals import MODULES, PREFIXES, library
from pinfold.packs.values.functions import Parameters
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced

_BINDS = re.compile(r"for\b|lambda|:=")
_LONGEST_PATH = 3
_ALWAYS_FRESH = (
    ast.Constant, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.BinOp,
    ast.UnaryOp, ast.Compare, ast.JoinedStr, ast.AugAssign,
)  # fmt: skip


class Callee(NamedTuple):
    """The spelling of a built-in or a host function that is called, with its receiver if it is a method."""

    spelling: str
    receiver: ast.expr | None = None


class Names:
    """The meanings of one tree's names. `bindings` is None for an expression that assigns nothing."""

    def __init__(self, parsed: Parsed, vocabulary: Vocabulary) -> None:
        self.parsed, self.tree, self.vocabulary = parsed, parsed.tree, vocabulary
        self.is_script = isinstance(self.tree, ast.Module)
        self.bindings: Bindings | None = None
        self.passed: set[ast.AST] = set()
        """The nodes that stand where a function or a class does."""
        self.inline: set[ast.AST] = set()
        """The generator expressions that need not be lazy."""
        self.changed: list[ast.expr | None] = []
        """What is mutated, apart from by an augmented assignment. None stands for anything."""
        self.has_try = False
        self._callees: dict[ast.Call, Callee | None] = {}
        self._starred: list[str] = []
        self.operations: dict[ast.AST, ast.BinOp] = {}
        """For each augmented assignment, the operation that gives its new value."""
        self._imports: dict[Variable, str | None] = {}
        self._fresh: dict[Web, bool] = {}
        if self.is_script or _BINDS.search(parsed.source.text):
            self.bindings = Bindings(Scopes(parsed, self.tree))
            self._resolve(self.bindings)

    def _resolve(self, bindings: Bindings) -> None:
        scopes = bindings.scopes
        self._starred = [each.module or "" for each in scopes.notable if isinstance(each, ast.ImportFrom)]
        for node in paced(scopes.notable):
            self.note(node)
        calls = {node.func: node for node in scopes.notable if isinstance(node, ast.Call)}
        for variable in paced(bindings.variables.values()):
            self._find_function(variable, calls)
        bindings.connect({node for node in scopes.scopes if isinstance(node, ast.GeneratorExp)} - self.inline)
        prefixes = {
            each.value for each in paced(ast.walk(self.tree)) if type(each) is ast.Attribute and self.spelling_of(each)
        }
        for variable in paced(bindings.variables.values()):
            if variable.scope is scopes.module:
                is_assigned_here = any(each.reaching for each in variable.assignments)
                variable.is_input = any(
                    bindings.may_see_start(use)
                    and (use.scope.flow is scopes.module.flow or not is_assigned_here)
                    and not (use.node in self.passed or use.node in calls or use.node in prefixes)
                    and not self.spelling_of(use.node)  # type: ignore[arg-type]
                    and (not self.parsed.is_program or not use.name.isidentifier())
                    for use in variable.reads
                )

    def _find_function(self, variable: Variable, calls: dict[ast.expr, ast.Call]) -> None:
        """Note a function whose every call can go straight to it, and the arguments that it takes for functions."""
        assert self.bindings
        function = variable.assignments[0].node if len(variable.assignments) == 1 else None
        if not isinstance(function, ast.FunctionDef) or function.decorator_list:
            return
        is_direct = not (function.args.vararg or function.args.kwarg) and bool(variable.assignments[0].reaching)
        is_direct &= all(literal_of(each) is not NOT_LITERAL for each in defaults_of(function).values())
        parameters = [self.bindings.variable_of[each] for each in parameters_of(function)]
        is_called = [any(use.node in calls or use.node in self.passed for use in each.reads) for each in parameters]
        for use in paced(variable.reads):
            arguments = bound_arguments(function, calls[use.node]) if use.node in calls else None
            is_direct &= arguments is not None
            self.passed.update(each for each, wanted in zip(arguments or (), is_called, strict=False) if wanted)
        variable.function = function if is_direct else None

    # Built-ins

    def row(self, spelling: str | None) -> Builtin | None:
        return self.vocabulary.row(spelling) if spelling else None

    def variable(self, node: ast.AST) -> Variable | None:
        """The variable that a name refers to, unless it means what it would if the text never assigned it."""
        bindings = self.bindings
        variable = bindings.variable_of.get(node) if bindings else None
        if bindings and variable and node in bindings.unassigned and variable.scope is bindings.scopes.module:
            is_unbound = self.parsed.is_program and variable.assignments and not self._global(variable.name, True)
            return variable if is_unbound else None
        return variable

    def imported(self, variable: Variable) -> str | None:
        """The spelling of what a variable always is, if only imports assign it."""
        assert self.bindings
        if not variable.assignments or not isinstance(variable.assignments[0].node, ast.alias):
            return None
        if variable not in self._imports:
            found = {self.spelling_of_import(each.node) for each in variable.assignments}
            self._imports[variable] = found.pop() if len(found) == 1 else None
        return self._imports[variable]

    def spelling_of_import(self, alias: ast.AST) -> str | None:
        assert self.bindings
        if not isinstance(alias, ast.alias):
            return None
        statement = self.bindings.scopes.values[alias]
        return (
            self._canonical(f"{statement.module}.{alias.name}") if isinstance(statement, ast.ImportFrom) else alias.name
        )

    def _canonical(self, spelling: str) -> str:
        return spelling if spelling in self.vocabulary.rows else library().synonyms.get(spelling, spelling)

    def _global(self, name: str, is_function: bool) -> str | None:
        """What a name that no variable has means, if it is no input."""
        for module in reversed(self._starred):
            if self.row(spelling := self._canonical(f"{module}.{name}")):
                return spelling
        if not self.parsed.is_program:
            return self._canonical(name) if is_function else None
        row = self.vocabulary.rows.get(name)
        return name if hasattr(builtins, name) or (row and row.feature == "host") else None

    def spelling_of(self, node: ast.expr, is_called: bool = False) -> str | None:
        """The spelling of the built-in, module or member that a name or a dotted name means. It may have no row."""
        path, root = list[str](), node
        while type(root) is ast.Attribute and len(path) < _LONGEST_PATH:
            path.append(root.attr)
            root = root.value
        if type(root) is not ast.Name:
            return None
        variable, is_function = self.variable(root), is_called or node in self.passed
        spelling = self.imported(variable) if variable else self._global(root.id, is_function and not path)
        is_certain = spelling is not None
        if path and not (variable or spelling or self.parsed.is_program) and (is_function or root.id in PREFIXES):
            spelling = root.id
        for name in reversed(path):
            if spelling is None:
                break
            spelling = self._member(spelling, name, is_certain, is_certain or not is_called)
        return spelling

    def _member(self, holder: str, name: str, is_certain: bool, may_be_method: bool) -> str | None:
        if f"{holder}.{name}" in self.vocabulary.rows:
            return f"{holder}.{name}"
        row = self.row(holder) if hasattr(builtins, holder) else self.vocabulary.rows.get(holder)
        if not (is_certain or holder in PREFIXES or "." in holder or (row and row.cls)):
            return None
        holder = holder if holder in MODULES else self._canonical(holder)
        if self.row(spelling := self._canonical(f"{holder}.{name}")):
            return spelling
        row = self.row(holder)
        if may_be_method and row and row.cls and callable(getattr(row.cls, name, None)) and self.row(f".{name}"):
            return f".{name}"
        is_value = row is not None and (row.form is Form.CONSTANT or name == "__name__")
        return spelling if is_certain and not is_value else None

    def callee(self, node: ast.Call) -> Callee | None:
        """What a call names, or None if it calls a value. This also notes what its arguments are used as."""
        if node not in self._callees:
            self._callees[node] = callee = self._callee(node)
            if callee and (row := self.row(callee.spelling)):
                self._note_arguments(node, callee, row)
        return self._callees[node]

    def _callee(self, node: ast.Call) -> Callee | None:
        function = node.func
        spelling = self.spelling_of(function, is_called=True)
        if isinstance(function, ast.Attribute):
            # With no arguments, `datetime.date()` is a method of an input.
            row = None if node.args or node.keywords or self.is_script else self.row(spelling)
            if spelling is None or (row and row.cls and self.row(f".{function.attr}")):
                return Callee(f".{function.attr}", function.value)
        elif spelling is None and isinstance(function, ast.Name) and not self.variable(function):
            return Callee(function.id)
        return Callee(spelling) if spelling else None

    def _note_arguments(self, node: ast.Call, callee: Callee, row: Builtin) -> None:
        operands: dict[int | str | None, ast.expr] = dict(enumerate(filter(None, [callee.receiver, *node.args])))
        operands |= {keyword.arg: keyword.value for keyword in node.keywords}
        for place in row.takes_functions:
            self._pass(operands.get(place))
        if Trait.CHANGES in row.traits:
            self.changed.append(operands.get(0))
        takes_lists = row.feature == "host" or (not self.is_script and row.spelling in self.vocabulary.rows)
        drains = Trait.DRAINS in row.traits or (row.form is Form.SEARCH and len(operands) == 1)
        self.inline.update(node.args if takes_lists else node.args[:1] if drains else ())

    def _pass(self, node: ast.expr | None) -> None:
        pending = [node] if node else []
        while pending:
            check_deadline()
            match pending.pop():
                case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
                    pending += parts
                case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
                    pending += first, second
                case other:
                    self.passed.add(other)

    def note(self, node: ast.AST) -> None:
        """Note what a node says of the names in it, before any of them is looked up."""
        match node:
            case ast.Call():
                self.callee(node)
            case ast.Compare(left=left, comparators=[right]):
                for side, other in ((left, right), (right, left)):
                    if type(side) is ast.Call and (called := self.callee(side)):
                        row = self.row(called.spelling)
                        self._pass(other if row and row.cls is type else None)
            case ast.Raise(exc=named) | ast.ExceptHandler(type=named):
                self._pass(named)
            case ast.FunctionDef():
                self.passed.update(node.decorator_list)
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                self.changed.append(node.value)
            case ast.Try():
                self.has_try = True
            case ast.AugAssign(target=target, op=operator, value=value):
                self.operations[node] = ast.copy_location(ast.BinOp(target, operator, value), node)

    def is_fresh(self, node: ast.AST | None, follows_names: bool = True) -> bool:
        """Whether an expression surely gives no container of the host's."""
        if isinstance(node, ast.Call):
            called = self.callee(node)
            row = self.row(called.spelling) if called and called.spelling not in self.vocabulary.host_methods else None
            return row is not None and Trait.FRESH in row.traits
        if isinstance(node, ast.Name) and follows_names and self.bindings and self.variable(node):
            web, values = self.bindings.webs[node], self.bindings.scopes.values
            if web not in self._fresh:
                is_given = web.may_be_unbound and web.variable.is_input
                self._fresh[web] = not is_given and all(
                    self.is_fresh(values.get(each.node), False) for each in web.assignments
                )
            return self._fresh[web]
        return isinstance(node, _ALWAYS_FRESH) or (
            isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)
        )

    # Inputs

    def reads(self) -> Iterator[tuple[str, ast.expr]]:
        """Each name that may be read as an input, and where."""
        pending: list[ast.AST] = [self.tree]
        while pending:
            check_deadline()
            node = pending.pop()
            if self.bindings is None:
                self.note(node)
            match node:
                case ast.Constant():
                    pass
                case ast.Name() | ast.Attribute() if self.spelling_of(node):
                    pass
                case ast.Name(id=name):
                    variable = self.bindings.variable_of.get(node) if self.bindings else None
                    if self.bindings is None or (variable and variable.is_input):
                        yield self.parsed.as_written(name, node), node
                case ast.Call() if callee := self.callee(node):
                    row = self.row(callee.spelling)
                    if (
                        row
                        and row.form is Form.INPUT
                        and node.args
                        and isinstance(name := literal_of(node.args[0]), str)
                    ):
                        yield name, node
                    pending += reversed([*filter(None, [callee.receiver]), *node.args, *node.keywords])
                case _:
                    pending += reversed(list(ast.iter_child_nodes(node)))


def reads_of(parsed: Parsed) -> Iterator[tuple[str, ast.expr]]:
    return Names(parsed, STANDARD).reads()


def first_reads(parsed: Parsed) -> dict[str, Span]:
    return {name: parsed.span(node) for name, node in reversed(list(reads_of(parsed)))}


def defaults_of(function: Function) -> dict[ast.arg, ast.expr]:
    arguments = function.args
    pairs = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return dict(reversed(list(pairs))) | {parameter: default for parameter, default in named if default}


def signature_of(function: Function) -> Parameters:
    arguments = function.args
    return Parameters(
        getattr(function, "name", "<lambda>"),
        tuple(each.arg for each in parameters_of(function)),
        len(arguments.posonlyargs),
        len(arguments.posonlyargs) + len(arguments.args),
        len(arguments.kwonlyargs),
        arguments.vararg is not None,
        arguments.kwarg is not None,
    )


def binder_of(function: Function) -> Any:
    """A Python function with the same parameters, whose defaults are their expressions."""
    named = {each.arg: default for each, default in defaults_of(function).items() if each in function.args.kwonlyargs}
    return signature_of(function).binder(tuple(function.args.defaults), named)


def bound_arguments(function: Function, call: ast.Call) -> tuple[ast.expr, ...] | None:
    """The expression for each parameter, or None if the call has a star or does not fit."""
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if len(named) < len(call.keywords) or ast.Starred in map(type, call.args):
        return None
    try:
        found: tuple[ast.expr, ...] = binder_of(function)(*call.args, **named)
    except TypeError:
        return None
    return found[: len(found) - bool(function.args.vararg) - bool(function.args.kwarg)]
