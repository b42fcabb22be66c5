"""The variable that each name refers to, and the web of assignments that each read of it can see."""

from __future__ import annotations

import ast
import sys
from collections.abc import Container
from dataclasses import dataclass, field

from pinfold.diagnostics import Diagnostic
from pinfold.frontends.python.flow import Reaching
from pinfold.frontends.python.scopes import Region, Scope, Scopes, Use
from pinfold.support.pacing import paced


@dataclass(slots=True, eq=False)
class Variable:
    """A name of one scope. A name that nothing assigns is the module's."""

    name: str
    scope: Scope
    assignments: list[Use] = field(default_factory=list)
    reads: list[Use] = field(default_factory=list)
    is_read_first: bool = False
    may_be_unbound: bool = False
    is_irregular: bool = False
    """Whether `del`, `except`, `:=` or another function changes it."""
    is_input: bool = False
    """Whether it starts out as the input of its name, if there is one."""
    function: ast.FunctionDef | None = None
    """The one function that it ever holds, if that is only called, and so needs no value."""


@dataclass(slots=True, eq=False)
class Web:
    """Assignments of one variable that some read can see together."""

    variable: Variable
    assignments: list[Use] = field(default_factory=list)
    may_be_unbound: bool = False
    is_shared: bool = False
    """Whether code in several functions of the IR may use it, so that it must live in an environment."""

    @property
    def region(self) -> Region:
        return self.assignments[0].region if self.assignments else ()


_INLINED = (ast.ListComp, ast.SetComp, ast.DictComp) if sys.version_info >= (3, 12) else ()


def _crosses_function(inner: Scope, outer: Scope) -> bool:
    while inner is not outer and inner.parent and isinstance(inner.node, _INLINED):
        inner = inner.parent
    return inner is not outer


class Bindings:
    """The variables of a text. `webs` is filled in by `connect`, once it is known which generators are lazy."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.variables: dict[tuple[Scope, str], Variable] = {}
        self.variable_of: dict[ast.AST, Variable] = {}
        self.unsure: set[ast.AST] = set()
        """The reads at which the variable may have no value."""
        self.unassigned: set[ast.AST] = set()
        """The reads at which it surely has none from an assignment."""
        self.free: set[ast.AST] = set()
        """The uses that CPython makes from within another function than the variable's."""
        self.webs: dict[ast.AST, Web] = {}
        self._reaching: dict[ast.AST, Reaching] = {}
        for scope in scopes.scopes.values():
            for name, statement in scope.declared.items():
                if isinstance(statement, ast.Nonlocal) and self._owner(scope, name) is scopes.module:
                    message = f"no function around this one has a variable `{name}`"
                    scopes.problems.append(Diagnostic("formula.syntax", message, scopes.parsed.span(statement)))
        for use in paced(scopes.uses):
            key = self._owner(use.scope, use.name), use.name
            variable = self.variables.get(key) or self.variables.setdefault(key, Variable(use.name, key[0]))
            self.variable_of[use.node] = variable
            if _crosses_function(use.scope, variable.scope):
                self.free.add(use.node)
            if use.is_read and not variable.assignments and use.scope.flow is variable.scope.flow:
                variable.is_read_first = True
            (variable.reads if use.is_read else variable.assignments).append(use)
        self._trace_reads()

    def _owner(self, scope: Scope, name: str) -> Scope:
        while scope.parent and name not in scope.names:
            scope = self.scopes.module if isinstance(scope.declared.get(name), ast.Global) else scope.parent
        return scope

    def _trace_reads(self) -> None:
        for variable in paced(self.variables.values()):
            if variable.assignments and not variable.scope.is_comprehension:
                for use in variable.reads:
                    self._reaching[use.node] = self._reaching_at(use, variable.scope)
        for flow in {scope.flow for scope in self.scopes.scopes.values()}:
            flow.solve()
        for variable in paced(self.variables.values()):
            is_irregular = any(each.node in self.scopes.needs_slot for each in variable.assignments)
            variable.is_irregular = is_irregular or not all(each.reaching for each in variable.assignments)
            for use in variable.reads:
                reaching = self._reaching.get(use.node)
                if is_irregular or (reaching.may_be_unbound if reaching else not use.bound_so_far):
                    self.unsure.add(use.node)
                    variable.may_be_unbound = True
                is_direct = use.scope.flow is variable.scope.flow and not isinstance(use.scope.node, ast.GeneratorExp)
                never = reaching and reaching.may_be_unbound and not reaching.is_assigned and is_direct
                is_augmented = use.node in self.scopes.values
                if not variable.assignments or (never and not (variable.is_irregular or is_augmented)):
                    self.unassigned.add(use.node)

    @staticmethod
    def _reaching_at(use: Use, owner: Scope) -> Reaching:
        """What reaches a read. For one in a closure, that is what reaches the place from which it may be called."""
        scope, block, reaching = use.scope, use.block, use.reaching
        while scope.flow is not owner.flow:
            assert scope.parent
            scope, block, reaching = scope.parent, scope.created or block, None
        return reaching or owner.flow.at_start(block, use.name)

    def may_see_start(self, use: Use) -> bool:
        """Whether some path reaches a read with no assignment on the way."""
        reaching = self._reaching.get(use.node)
        return reaching is None or reaching.may_be_unbound

    def connect(self, lazy: Container[ast.AST]) -> None:
        """Make the webs. `lazy` are the generator expressions that become functions."""
        for variable in paced(self.variables.values()):
            uses = [*variable.assignments, *variable.reads]
            is_captured = any(_is_apart(each.scope, variable.scope, lazy) for each in uses)
            is_shared = is_captured or any(each.node in self.scopes.needs_slot for each in variable.assignments)
            if is_shared or variable.scope.is_comprehension or not variable.assignments:
                whole = Web(variable, variable.assignments, variable.may_be_unbound, is_shared)
                self.webs.update(dict.fromkeys((each.node for each in uses), whole))
            else:
                self._split(variable)

    def _split(self, variable: Variable) -> None:
        for use in variable.assignments:
            assert use.reaching
            if use.node in self._reaching:  # An augmented assignment stays in the web that it reads.
                read, written = self._reaching[use.node].root(), use.reaching.root()
                written.leader = None if read is written else read
        webs: dict[Reaching, Web] = {}
        for use in paced([*variable.assignments, *variable.reads]):
            point = self._reaching[use.node] if use.is_read else use.reaching
            assert point
            web = self.webs[use.node] = webs.get(point.root()) or webs.setdefault(point.root(), Web(variable))
            if use.is_read:
                web.may_be_unbound |= point.may_be_unbound
                web.is_shared |= use.region[: len(web.region)] != web.region
            else:
                web.assignments.append(use)
                web.is_shared |= use.region != web.region
        for web in webs.values():  # An input is given to its web outside any region.
            web.is_shared |= web.may_be_unbound and bool(web.region)


def _is_apart(scope: Scope, owner: Scope, lazy: Container[ast.AST]) -> bool:
    """Whether code in a scope runs in another function of the IR than the variables of a scope around it."""
    while scope is not owner and scope.parent:
        if not scope.is_comprehension or scope.node in lazy:
            return True
        scope = scope.parent
    return False
