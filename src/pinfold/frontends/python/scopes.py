"""The scopes of a text, and each place where a name is read or assigned in them, by Python's own rules.

It also finds the mistakes that CPython reports only after parsing, such as `break` outside a loop.
"""

from __future__ import annotations

import ast
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinfold.diagnostics import Diagnostic
from pinfold.frontends.python.flow import Block, Flow, Reaching
from pinfold.frontends.python.parse import Parsed
from pinfold.frontends.python.trampoline import walk

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Function = ast.FunctionDef | ast.Lambda
Region = tuple[int, ...]
"""The bodies of `try` that are around a place, from the outermost. Each becomes a function of its own."""
Steps = Generator[ast.AST, Any, None]

REFUSED: dict[type, str] = {
    ast.ClassDef: "`class`", ast.Yield: "`yield`", ast.YieldFrom: "`yield`", ast.Await: "`await`",
    ast.AsyncFunctionDef: "`async`", ast.AsyncFor: "`async`", ast.AsyncWith: "`async`", ast.With: "`with`",
    ast.Match: "`match`", ast.TryStar: "`except*`",
}  # fmt: skip
_NOTABLE = (ast.Call, ast.Compare, ast.Raise, ast.ExceptHandler, ast.FunctionDef, ast.Subscript, ast.Try, ast.AugAssign)


@dataclass(slots=True, eq=False)
class Scope:
    """The module, a function or a comprehension. A comprehension shares the flow of the function around it."""

    node: ast.AST
    parent: Scope | None
    flow: Flow
    created: Block | None = None
    """Of a function: the block of its parent from which it may be called."""
    names: set[str] = field(default_factory=set)
    declared: dict[str, ast.stmt] = field(default_factory=dict)
    """The names in its `global` and `nonlocal` statements."""
    falls_off: bool = False
    """Whether its end can be reached."""

    @property
    def is_comprehension(self) -> bool:
        return isinstance(self.node, Comprehension)


class Use(NamedTuple):
    """A read or an assignment. `reaching` is the assignment itself, or for a read the last one in the same block."""

    name: str
    node: ast.AST
    scope: Scope
    block: Block
    region: Region
    reaching: Reaching | None
    is_read: bool
    bound_so_far: bool = False
    """For a read of a comprehension's variable: whether its clause comes earlier."""


class _Loop(NamedTuple):
    header: Block
    breaks: list[Block]
    continues: list[Block]


class Scopes:
    """What one walk over a tree finds."""

    def __init__(self, parsed: Parsed, tree: ast.AST) -> None:
        self.parsed = parsed
        self.module = self.scope = Scope(tree, None, Flow())
        self.scopes: dict[ast.AST, Scope] = {tree: self.module}
        self.uses: list[Use] = []
        self.values: dict[ast.AST, ast.AST] = {}
        """For an assignment to a name, the expression or the statement that gives all of its value."""
        self.notable: list[ast.AST] = []
        """The calls, comparisons and other nodes that say what a name in them is used as."""
        self.needs_slot: set[ast.AST] = set()
        """The nodes that assign or unbind a name in a way that the flow does not follow."""
        self.iterated: set[ast.AST] = set()
        """The expressions that follow the `in` of a `for`."""
        self.problems: list[Diagnostic] = []
        self.region: Region = ()
        self._loops: list[_Loop] = []
        self._waiting: list[Scope] = []
        walk(parsed, tree, self._visit)
        self._start_waiting()
        self.module.falls_off = self.module.flow.is_reachable

    @property
    def flow(self) -> Flow:
        return self.scope.flow

    def _refuse(self, message: str, node: Any) -> None:
        self.problems.append(Diagnostic("formula.syntax", message, self.parsed.span(node)))

    def _visit(self, node: ast.AST) -> Steps | None:
        if type(node) is ast.Constant:
            return None
        if type(node) in REFUSED:
            if isinstance(node, ast.ClassDef | ast.AsyncFunctionDef):
                self._assign(node.name, node)
            return None
        if isinstance(node, _NOTABLE):
            self.notable.append(node)
        if isinstance(node, ast.For | Comprehension):
            self.iterated.update(each.iter for each in ([node] if isinstance(node, ast.For) else node.generators))
        handler = getattr(self, f"_on_{type(node).__name__}", None)
        return handler(node) if handler else _each(ast.iter_child_nodes(node))

    # Names

    def _read(self, node: ast.Name) -> None:
        scope, block = self.scope, self.flow.block
        owner: Scope | None = scope
        while owner and node.id not in owner.names:
            owner = owner.parent
        is_bound = owner is not None and owner.is_comprehension
        self.uses.append(Use(node.id, node, scope, block, self.region, block.assigned.get(node.id), True, is_bound))

    def _assign(self, name: str, node: ast.AST, scope: Scope | None = None) -> None:
        scope, flow, reaching = scope or self.scope, self.flow, None
        if name not in scope.declared:
            scope.names.add(name)
            if not scope.is_comprehension:
                if self.region:  # An exception may come between any two assignments.
                    flow.start(flow.block)
                reaching = flow.assign(name, node)
        self.uses.append(Use(name, node, scope, flow.block, self.region, reaching, False))

    def _on_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Store):
            self._read(node)
        if isinstance(node.ctx, ast.Del):
            self.needs_slot.add(node)
        if not isinstance(node.ctx, ast.Load):
            self._assign(node.id, node)

    def _on_NamedExpr(self, node: ast.NamedExpr) -> Steps:
        yield node.value
        scope = self.scope
        while scope.is_comprehension and scope.parent:
            if node.target.id in scope.names:
                self._refuse("`:=` cannot assign to the variable of a comprehension", node)
            scope = scope.parent
        self.needs_slot.add(node.target)
        self.values[node.target] = node.value
        self._assign(node.target.id, node.target, scope)

    def _on_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        for name in node.names if self.scope.parent or isinstance(node, ast.Nonlocal) else ():
            if name in self.scope.names:
                self._refuse(f"`{name}` is assigned before this statement, or is a parameter", node)
            self.scope.declared[name] = node

    _on_Nonlocal = _on_Global

    def _on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            self.values[alias] = node
            if alias.name == "*":
                self.notable.append(node)
            else:
                self._assign(alias.asname or alias.name.partition(".")[0], alias)

    _on_ImportFrom = _on_Import

    def _pair(self, target: ast.expr, value: ast.expr) -> None:
        self.values[target] = value
        if is_parallel(target, value):
            self.values.update(zip(target.elts, value.elts, strict=True))  # type: ignore[attr-defined]

    def _on_Assign(self, node: ast.Assign) -> Steps:
        yield node.value
        for target in node.targets:
            self._pair(target, node.value)
            yield target

    def _on_AnnAssign(self, node: ast.AnnAssign) -> Steps:
        if node.value:
            self._pair(node.target, node.value)
            yield from _each([node.value, node.target])

    def _on_AugAssign(self, node: ast.AugAssign) -> Steps:
        if isinstance(node.target, ast.Name):
            self._read(node.target)
        self.values[node.target] = node
        yield from _each([node.value, node.target])

    # Functions and comprehensions

    def _on_FunctionDef(self, node: Function) -> Steps:
        outside = [*getattr(node, "decorator_list", ()), *node.args.defaults, *filter(None, node.args.kw_defaults)]
        yield from _each(outside)
        outer = self.scope, self.region, self._loops, self._waiting
        self.scope = self.scopes[node] = inner = Scope(node, self.scope, Flow())
        self.region, self._loops, self._waiting = (), [], []
        for parameter in parameters_of(node):
            if parameter.arg in inner.names:
                self._refuse(f"there are two parameters named `{parameter.arg}`", parameter)
            self._assign(parameter.arg, parameter)
        yield from self._body(node.body) if isinstance(node, ast.FunctionDef) else _each([node.body])
        self._start_waiting()
        inner.falls_off = inner.flow.is_reachable
        self.scope, self.region, self._loops, self._waiting = outer
        if isinstance(node, ast.Lambda) or node.decorator_list:
            inner.created = self.flow.start(self.flow.block)
        else:
            self._waiting.append(inner)
        if isinstance(node, ast.FunctionDef):
            self._assign(node.name, node)

    _on_Lambda = _on_FunctionDef

    def _start_waiting(self) -> None:
        """Note that the functions which were just defined may be called from here on."""
        if self._waiting:
            block = self.flow.start(self.flow.block)
            for scope in self._waiting:
                scope.created = block
            self._waiting.clear()

    def _body(self, statements: Sequence[ast.stmt]) -> Steps:
        for statement in statements:
            if not _is_inert(statement):
                self._start_waiting()
            yield statement
        self._start_waiting()

    def _on_Module(self, node: ast.Module) -> Steps:
        return self._body(node.body)

    def _on_ListComp(self, node: Comprehension) -> Steps:
        yield node.generators[0].iter
        outer = self.scope
        self.scope = self.scopes[node] = Scope(node, outer, outer.flow)
        for index, clause in enumerate(node.generators):
            yield from _each([clause.iter] if index else [])
            yield from _each([clause.target, *clause.ifs])
        yield from _each([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.scope = outer

    _on_SetComp = _on_DictComp = _on_GeneratorExp = _on_ListComp

    # Control

    def _on_If(self, node: ast.If) -> Steps:
        flow, ends = self.flow, []
        for test, body in arms_of(node):
            yield from _each([test] if test else [])
            fork = flow.block
            flow.start(fork)
            yield from self._body(body)
            ends.append(flow.block)
            flow.start(fork)
        flow.start(*ends)

    def _on_While(self, node: ast.While | ast.For) -> Steps:
        flow = self.flow
        yield from _each([node.iter] if isinstance(node, ast.For) else [])
        loop = _Loop(flow.start(flow.block), [], [])
        yield from _each([node.test] if isinstance(node, ast.While) else [])
        fork = flow.block
        flow.start(fork)
        yield from _each([node.target] if isinstance(node, ast.For) else [])
        self._loops.append(loop)
        yield from self._body(node.body)
        self._loops.pop()
        flow.link([flow.block, *loop.continues], loop.header)
        flow.start(*[] if is_endless(node) else [fork])
        yield from self._body(node.orelse)
        flow.start(flow.block, *loop.breaks)

    _on_For = _on_While

    def _on_Break(self, node: ast.Break | ast.Continue) -> None:
        if not self._loops:
            self._refuse(f"`{type(node).__name__.lower()}` is outside a loop", node)
        else:
            loop = self._loops[-1]
            (loop.breaks if isinstance(node, ast.Break) else loop.continues).append(self.flow.block)
        self.flow.start()

    _on_Continue = _on_Break

    def _on_Return(self, node: ast.Return | ast.Raise) -> Steps:
        yield from _each(ast.iter_child_nodes(node))
        self.flow.start()

    _on_Raise = _on_Return

    def _on_Try(self, node: ast.Try) -> Steps:
        if not node.finalbody:
            yield from self._handled(node)
            return
        flow, loop = self.flow, self._loops[-1] if self._loops else _Loop(self.flow.block, [], [])
        jumps = len(loop.breaks), len(loop.continues)
        flow.start(*(yield from self._in_region(self._handled(node))))
        yield from self._body(node.finalbody)
        for targets, before in zip((loop.breaks, loop.continues), jumps, strict=True):
            targets += [flow.block] if len(targets) > before else []
        flow.start(flow.block)

    def _in_region(self, steps: Steps) -> Generator[ast.AST, Any, list[Block]]:
        """Take some steps inside a new region, and give the blocks from which an exception may leave it."""
        flow, outer = self.flow, self.region
        first = flow.start(flow.block).number
        self.region = (*outer, first)
        yield from steps
        self.region = outer
        return flow.blocks[first:]

    def _handled(self, node: ast.Try) -> Steps:
        if not node.handlers:
            yield from self._body(node.body)
            return
        flow = self.flow
        raising = yield from self._in_region(self._body(node.body))
        flow.start(flow.block)
        yield from self._body(node.orelse)
        ends, fork = [flow.block], flow.start(*raising)
        for handler in node.handlers:
            flow.start(fork)
            yield handler
            ends.append(flow.block)
        flow.start(*ends)

    def _on_ExceptHandler(self, node: ast.ExceptHandler) -> Steps:
        yield from _each([node.type] if node.type else [])
        if node.name:
            self.needs_slot.add(node)
            self._assign(node.name, node)
        yield from self._body(node.body)


def _each(nodes: Iterable[ast.AST]) -> Steps:
    for node in nodes:
        if isinstance(node, ast.keyword):
            yield node.value
        elif isinstance(node, ast.expr | ast.stmt):
            yield node


def _is_inert(statement: ast.stmt) -> bool:
    """Whether a statement can neither fail nor call a function, so that no closure runs during it."""
    match statement:
        case ast.FunctionDef(args=arguments, decorator_list=[]):
            return all(isinstance(each, ast.Constant | None) for each in (*arguments.defaults, *arguments.kw_defaults))
        case ast.Assign(targets=[ast.Name()], value=ast.Constant()) | ast.Expr(value=ast.Constant()):
            return True
    return isinstance(statement, ast.Import | ast.ImportFrom)


def parameters_of(function: Function) -> list[ast.arg]:
    """In the order that CPython keeps them in: positional, keyword-only, `*` and `**`."""
    arguments = function.args
    return [
        *arguments.posonlyargs,
        *arguments.args,
        *arguments.kwonlyargs,
        *filter(None, [arguments.vararg, arguments.kwarg]),
    ]


def arms_of(node: ast.If) -> list[tuple[ast.expr | None, list[ast.stmt]]]:
    """The test and the body of `if` and of each `elif`, and last those of `else`, which has no test."""
    arms: list[tuple[ast.expr | None, list[ast.stmt]]] = [(node.test, node.body)]
    while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
        node = node.orelse[0]
        arms.append((node.test, node.body))
    return [*arms, (None, node.orelse)]


def is_endless(loop: ast.While | ast.For) -> bool:
    return isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant) and bool(loop.test.value)


def is_parallel(target: ast.expr, value: ast.expr) -> bool:
    """Whether an assignment pairs each of some targets with an expression, as `a, b = b, a` does."""
    if not (isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List)):
        return False
    return len(target.elts) == len(value.elts) and ast.Starred not in map(type, (*target.elts, *value.elts))
