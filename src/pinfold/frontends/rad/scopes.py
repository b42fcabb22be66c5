"""The state that resolving shares: names in scope, where we are, and what has been refused."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pinfold.diagnostics import Span
from pinfold.frontends.rad import core, syntax, types
from pinfold.frontends.rad.types import ERROR, Type
from pinfold.frontends.tokens import Problems
from pinfold.options import Options
from pinfold.support.deadline import check_deadline


class Scopes:
    """The base layer of the resolver: the variables in scope, temporaries, and the reporting of problems."""

    def __init__(self, options: Options, problems: Problems) -> None:
        self.options = options
        self.problems = problems
        self.variables: dict[str, core.Variable] = {}
        self._shadowed: list[tuple[str, core.Variable | None]] = []
        self.loops = 0
        self.is_unsafe = False
        self.unknown_names: set[str] = set()
        self.loose_types: dict[syntax.Node, Type | None] = {}

    def refuse(self, code: str, message: str, span: Span) -> core.Expression:
        """Report a problem, and give a value of the type `ERROR` to go on with."""
        self.problems.report(code if "." in code else f"rad.{code}", message, span)
        return core.Value(ERROR, span, 0)

    def require(self, feature: str, span: Span, function: str | None = None) -> None:
        """Report a problem if the dialect lacks the feature."""
        if refusal := self.options.dialect.refuse(feature, span, function):
            self.problems.report(refusal.code, refusal.message, span)

    def declare(self, name: syntax.Name, type: Type, mutable: bool | None = None) -> core.Variable:
        """Bring a new variable into scope. `mutable` is None where `mut` cannot be written."""
        variable = core.Variable(name.text, type, bool(mutable), self.loops, type.aggregate, mutable is None)
        if name.text != "_":
            self._shadowed.append((name.text, self.variables.get(name.text)))
            self.variables[name.text] = variable
        return variable

    @contextmanager
    def scope(self) -> Iterator[None]:
        mark = len(self._shadowed)
        yield
        while len(self._shadowed) > mark:
            name, earlier = self._shadowed.pop()
            if earlier:
                self.variables[name] = earlier
            else:
                del self.variables[name]

    def keep(self, value: core.Expression, statements: list[core.Statement], mutable: bool = False) -> core.Expression:
        """Evaluate into a temporary, and give that."""
        check_deadline()
        variable = core.Variable("", value.type, mutable, self.loops, value.type.aggregate)
        statements.append(core.Let(variable, value))
        return core.Named(value.type, value.span, variable)

    def settled(self, value: core.Expression, statements: list[core.Statement]) -> core.Expression:
        """A place for the same thing, which can be used many times and does no work."""
        if isinstance(value, core.Named):
            return value
        if not core.is_place(value):
            return self.keep(value, statements, mutable=True)
        address = core.Address(types.pointer(value.type, self.why_read_only(value) is None), value.span, value)
        return core.Pointee(value.type, value.span, self.keep(address, statements))

    def why_read_only(self, place: core.Expression) -> str | None:
        """The reason why a place cannot be written, or None if it can."""
        match core.root_of(place):
            case core.Named(holder=core.Variable(name=name, is_binding=True)):
                return f"`{name}` is a copy; write to what it came from, or copy it again with `let mut`"
            case core.Named(holder=core.Variable(name=name, mutable=False)):
                return f"`{name}` is not mutable; declare it as `mut {name}`"
            case core.Named(holder=core.Global(name=name, mutable=False)):
                return f"`{name}` is a constant; a `static` can change"
            case core.Pointee(pointer=through) | core.Element(base=through) if isinstance(
                through.type, types.Reference
            ):
                if through.type.mutable:
                    return None
                wanted = f"*mut {through.type.name[1:]}"
                return f"it is behind `{through.type}`, which is read-only; that must be `{wanted}`"
            case core.Named():
                return None
        return "it is a value, not a place"
