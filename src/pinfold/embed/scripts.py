"""A program in Python, and its functions as the host calls them.

A call is compiled as a formula would be: the program's top level, and then that call, whose arguments are the inputs.
So it is specialised to their types, and no state lasts from one call to the next.
"""

from __future__ import annotations

import ast
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

from pinfold import ssa
from pinfold.embed.calls import Caller
from pinfold.embed.declarations import Declarations
from pinfold.embed.explain import explain_formula
from pinfold.embed.linkable import Linkable
from pinfold.embed.specialize import Specializer
from pinfold.embed.vectorcall import call_directly, with_vectorcall
from pinfold.errors import InputError
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import Parsed, parse
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.frontends.python.names import defaults_of
from pinfold.frontends.python.parse import EntryCall
from pinfold.frontends.python.spellings import NOT_LITERAL, literal_of
from pinfold.options import Limits, Options
from pinfold.packs.system import OUTPUT
from pinfold.packs.values.arrays import ARRAYS, Array, arrays_of
from pinfold.packs.values.pytypes import UNKNOWN
from pinfold.semantics import Module
from pinfold.support.caches import remember
from pinfold.support.deadline import compiling
from pinfold.support.pacing import paced

_MOST_SHAPES = 64


class Script:
    """A program in Python whose text has been checked. `functions` are its top-level `def`s."""

    def __init__(self, text: str, name: str, options: Options, owner: Any = None) -> None:
        with compiling(options.limits.compile_seconds):
            parsed = parse(text, name, is_program=True)
            assert isinstance(parsed.tree, ast.Module)
            defined = [each for each in parsed.tree.body if isinstance(each, ast.FunctionDef)]
            names = {each.id for each in paced(ast.walk(parsed.tree)) if isinstance(each, ast.Name)}
            self.waits_for_main = any(each.name == "main" for each in defined) and "main" not in names
            self.is_pure = not (options.functions or options.packs or "print" in names)
            self.whole = Specializer.of({"": parsed}, None, None, options)
        self.source = parsed.source
        self.functions = {each.name: ScriptFunction(self, each, owner) for each in defined}

    def specializer(self, entry: EntryCall | None, holds_declared: bool = False) -> Specializer:
        """That of a call, or with None of the top level run as the main program."""
        whole, parsed = self.whole, Parsed(self.source, is_program=True, entry=entry, is_main=entry is None)
        rule_set = whole.rule_set._replace(rules={"": parsed}, holds_declared=holds_declared)
        return Specializer(rule_set, None, Declarations(), whole.environment, entry.inputs if entry else [])

    def run_main(self) -> None:
        Caller(self.specializer(None)).any_call()


class _Shape(Caller):
    """The calls of one function that have the same number of arguments by position, and the same keywords.

    With `direct`, its machine code may get all the calls of that function, and hands back those of another shape.
    """

    __slots__ = ("_direct", "call")

    def __init__(self, specializer: Specializer, direct: ScriptFunction | None) -> None:
        super().__init__(specializer, self._install)
        self._direct = direct
        self.call: Callable[..., Any] = self.any_call

    def _install(self, entry: Callable[..., Any]) -> None:
        self.call = entry
        if self._direct:
            call_directly(self._direct, entry)

    def any_call(self, /, *arguments: Any, **named: Any) -> Any:
        if self._direct and (named or len(arguments) != len(self.specializer.names)):
            return self._direct.__call__(*arguments, **named)
        return super().any_call(*arguments)


@with_vectorcall
class ScriptFunction(Linkable):
    """A top-level function of a program in Python."""

    __slots__ = ("__dict__", "__weakref__", "_direct")

    def __init__(self, script: Script, node: ast.FunctionDef, owner: Any) -> None:
        self._script, self._owner, self._direct = script, owner, None
        self._shapes: dict[Any, _Shape] = {}
        self._is_decorated = bool(node.decorator_list)
        self.__name__ = node.name
        self.__signature__ = _signature_of(node)
        self.__doc__ = ast.get_docstring(node)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        key = (len(arguments), *named) if named else len(arguments)
        shape = self._shapes.get(key) or self._new_shape(key, len(arguments), tuple(named))
        if named:
            arguments += tuple(named.values())
        return shape.call(*arguments)

    def _new_shape(self, key: Any, count: int, keywords: tuple[str, ...], outer: Execution | None = None) -> _Shape:
        try:
            _ = self._is_decorated or self.__signature__.bind(*range(count), **dict.fromkeys(keywords))
        except TypeError as error:
            raise InputError.of(TypeError, f"{self.__name__}{self.__signature__}: {error}") from None
        entry = EntryCall(self.__name__, count, keywords, is_direct=outer is None)
        specializer = self._script.specializer(entry, bool(outer and outer.declared))
        return remember(self._shapes, key, _Shape(specializer, None if keywords or outer else self), _MOST_SHAPES)

    def call_within(self, outer: Execution, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        key = ("within", len(arguments), bool(outer.declared), *named)
        paused = outer.pause()
        shape = self._shapes.get(key) or self._new_shape(key, len(arguments), tuple(named), outer)
        specializer = shape.specializer
        given = (each.exported(outer) if type(each) is Array else each for each in (*arguments, *named.values()))
        values = dict(zip(specializer.names, given, strict=True))
        function = specializer.specialization(specializer.key_of(values)).tiers.row_function(FUNCTION)
        outer.resume(paused)
        inner = outer.lend(Execution, Budget(specializer.options.limits, declared=outer.declared))
        inner.patterns = specializer.budget.patterns
        inner.provided = {OUTPUT: outer.provide(OUTPUT)}
        fuel, memory = inner.fuel, inner.memory
        try:
            return function(inner, *values.values())
        finally:
            if arrays := arrays_of(inner):
                outer.provide(ARRAYS).counted.update(arrays.counted)
            outer.memory -= memory - inner.memory
            outer.portion -= fuel - inner.fuel + _STEPS_TO_ENTER

    def is_pure(self) -> bool:
        return self._script.is_pure

    def module_for(self, limits: Limits, count: int) -> Module[ssa.Function] | None:
        options = self._script.whole.options
        is_tighter = any(
            options.limits.amount(name) < limits.amount(name) for name in ("seconds", "fuel", "memory", "stack")
        )
        if is_tighter or "native" not in options.backends or not self.is_pure():
            return None
        specializer = self._script.specializer(EntryCall(self.__name__, count, (), is_direct=False))
        return specializer.specialization((UNKNOWN,) * count).tiers.route.lifted

    def explain(self) -> str:
        return "\n".join(explain_formula(each.specializer) for each in list(self._shapes.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._owner, self.__name__)

    def __repr__(self) -> str:
        return f"<pinfold function {self.__name__}>"


_STEPS_TO_ENTER = 300


def _signature_of(node: ast.FunctionDef) -> inspect.Signature:
    """A default that is no literal shows as `...`."""
    arguments, kind = node.args, inspect.Parameter
    kinds = [
        *((each, kind.POSITIONAL_ONLY) for each in arguments.posonlyargs),
        *((each, kind.POSITIONAL_OR_KEYWORD) for each in arguments.args),
        (arguments.vararg, kind.VAR_POSITIONAL),
        *((each, kind.KEYWORD_ONLY) for each in arguments.kwonlyargs),
        (arguments.kwarg, kind.VAR_KEYWORD),
    ]
    literals = {each: literal_of(default) for each, default in defaults_of(node).items()}
    defaults = {each: ... if value is NOT_LITERAL else value for each, value in literals.items()}
    return inspect.Signature(
        [kind(each.arg, its, default=defaults.get(each, kind.empty)) for each, its in kinds if each]
    )
