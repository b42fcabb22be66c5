"""Functions as values, and the environments that hold the variables which they close over.

A function that is a value takes itself and its arguments, and gives an object. An environment is a list of slots, the
first of which holds the environment around it.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from pinfold.errors import Fault, uncatchable
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.control import check_call, signature_of, transfer
from pinfold.packs.declare import TRAPS, fail
from pinfold.packs.values.internals import Arguments, Function, kind_of
from pinfold.packs.values.types import ALLOCATING, OBJECT, PACK, STATEFUL, TUPLE, gives, plumbing
from pinfold.semantics import Effect, Inline, Refusal, Signature, Site, Type, TypeTrait

ENVIRONMENT = Type("environment", TypeTrait.MANAGED | TypeTrait.MUTABLE)
PACK.types.append(ENVIRONMENT)
AS_VALUE = Signature((OBJECT, OBJECT), (OBJECT,))
"""The signature of a function that is a value."""


class Unbound:
    """The marker in a slot whose variable has no value."""


UNBOUND = Unbound()


class Parameters(NamedTuple):
    """A function's parameters. `names` has the positional ones, the keyword-only ones, and those of `*` and `**`."""

    function: str
    names: tuple[str, ...]
    positional_only: int
    positional: int
    keyword_only: int
    takes_rest: bool
    takes_keywords: bool

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(self.names)})"

    def binder(self, defaults: tuple[Any, ...] = (), keyword_defaults: dict[str, Any] | None = None) -> Any:
        """A function with these parameters that gives their values, so that CPython does the binding."""
        function = FunctionType(_binding_code(self), {}, None, defaults)
        function.__kwdefaults__ = keyword_defaults
        return function


@lru_cache(maxsize=256)
def _binding_code(parameters: Parameters) -> CodeType:
    """The code is compiled with numbered names, and gets the user's only afterwards."""
    names = [f"p{index}" for index in range(len(parameters.names))]
    plain = parameters.positional + parameters.keyword_only
    written = names[: parameters.positional]
    if parameters.positional_only:
        written.insert(parameters.positional_only, "/")
    if parameters.takes_rest or parameters.keyword_only:
        written.append(f"*{names[plain] if parameters.takes_rest else ''}")
    written += names[parameters.positional : plain]
    if parameters.takes_keywords:
        written.append(f"**{names[-1]}")
    code: CodeType = eval(f"lambda {', '.join(written)}: ({''.join(f'{name}, ' for name in names)})").__code__
    return code.replace(co_varnames=parameters.names, co_name=parameters.function, co_qualname=parameters.function)


def spread(execution: Execution, arguments: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    """A call's positional and named arguments, once copying them is paid for."""
    positional, named = arguments if type(arguments) is Arguments else (arguments, {})
    execution.afford(400 + len(positional) * 20 + len(named) * 2000, len(positional) * 16 + len(named) * 128)
    return positional, named


def _bind(execution: Execution, function: Function, arguments: Any) -> Any:
    positional, named = spread(execution, arguments)
    if type(function.bind) is tuple:  # Most functions never need it.
        function.bind = Parameters.binder(*function.bind)
    return function.bind(*positional, **named)


def _closure(
    code: Any, environment: Any, defaults: Any, keyword_defaults: Any, parameters: Parameters, allocates: int
) -> Any:
    return Function(parameters.function, code, environment, (parameters, defaults, keyword_defaults))


def as_function(value: Any) -> Function:
    if not issubclass(type(value), Function):
        if callable(value):
            raise uncatchable(TypeError(f"the host's '{kind_of(value)}' object is not callable; pass it in functions="))
        raise TypeError(f"'{kind_of(value)}' object is not callable")
    return value  # type: ignore[no-any-return]


def _check_code(site: Site) -> Type:
    if signature_of(site, site.attributes["function"]) != AS_VALUE:
        raise Refusal("call.function", f"a function that is a value must be {AS_VALUE}")
    return OBJECT


def _check_catching(site: Site) -> Type:
    if check_call(site) is not OBJECT:
        raise Refusal("call.function", "a function whose exceptions are caught must give an object")
    return OBJECT


_NAMED: dict[str, Any] = {"required": {"function": str}, "is_native": False}
CODE_OF = transfer(PACK, "py.code_of", hook=_check_code, **_NAMED)
"""The `Code` of one of the module's functions."""
APPLY = transfer(PACK, "py.apply", is_native=False, signature=AS_VALUE)
"""A call of a `Function` on its arguments."""
CALL_CATCHING = transfer(PACK, "py.call_catching", hook=_check_catching, **_NAMED)
"""A call that gives the function's result, or else the exception that ended it, if that is one that code may catch."""

CLOSURE = plumbing(
    "closure",
    [OBJECT, OBJECT, TUPLE, OBJECT],
    OBJECT,
    _closure,
    STATEFUL,
    required={"parameters": Parameters},
    **ALLOCATING,
)
AS_FUNCTION = plumbing(
    "as_function", [OBJECT], OBJECT, Inline("a if type(a) is own else check(a)", own=Function, check=as_function), TRAPS
)
WITH_KEYWORDS = plumbing("with_keywords", [TUPLE, OBJECT], OBJECT, Inline("make(a, b)", make=Arguments), STATEFUL)
BIND = plumbing(
    "bind", [OBJECT, OBJECT], TUPLE, Inline("c if type(c) is tuple and len(c) == count else bind(a, b, c)", bind=_bind),
    STATEFUL, required={"count": int}, providers=(EXECUTION,),
)  # fmt: skip
"""The value of each parameter. `count` arguments need no binding; it is negative if all do."""
ENVIRONMENT_OF = plumbing("environment_of", [OBJECT], ENVIRONMENT, "a.environment", Effect.READS_STATE)
NEW_ENVIRONMENT = plumbing(
    "environment", [OBJECT], ENVIRONMENT, "[a, *slots]", STATEFUL, required={"slots": tuple}, **ALLOCATING
)

_SLOT: dict[str, Any] = {"index": int}
_typed = partial(plumbing, parameters=[ENVIRONMENT], result=None, hook=gives)
GET = _typed("get", evaluator="a[index]", effects=Effect.READS_STATE, required={"gives": Type, **_SLOT})
GET_BOUND = _typed(
    "get_bound",
    evaluator=Inline("t if (t := a[index]) is not unbound else fail(fault)", unbound=UNBOUND, fail=fail),
    effects=Effect.READS_STATE | TRAPS,
    required={"gives": Type, "fault": Fault, **_SLOT},
)
SET = plumbing("set", [OBJECT, ENVIRONMENT], None, "setitem(b, index, a)", STATEFUL, required=_SLOT)
UNBIND = plumbing(
    "unbind", [ENVIRONMENT], None, Inline("setitem(a, index, unbound)", unbound=UNBOUND), STATEFUL, required=_SLOT
)


def _grow(execution: Execution, environment: list[Any], piece: Any, index: int, table: Any) -> None:
    """Add to a string in a slot. If nothing else holds it, CPython resizes it in place, so only the piece counts."""
    text = environment[index]
    is_in_place = type(piece) is str and (piece.isascii() or not text.isascii()) and sys.getrefcount(text) <= 3
    if not is_in_place or len(piece) > len(text):
        environment[index] = table.run(execution, text, piece)
        return
    size = len(piece) * (1 if text.isascii() else 4)
    execution.allocate(size)
    if len(text) > _LONG_TEXT:  # That may take long, for it may be copied all the same.
        execution.look_at_clock()
    environment[index] = None
    text += piece
    environment[index] = text


_LONG_TEXT = 50_000
_IS_BRIEF = "type(c) is str and len(c) + len(b[index]) < 24"
_GROW = f"setitem(b, index, b[index] + c) if {_IS_BRIEF} else grow(a, b, c, index, table)"
GROW = plumbing(
    "grow", [ENVIRONMENT, OBJECT], None, Inline(_GROW, grow=_grow), STATEFUL, required={"table": object, **_SLOT},
    providers=(EXECUTION,),
)  # fmt: skip
"""The statement `s += piece` in a loop, which would otherwise take quadratic time. `table` is that of `+`."""
