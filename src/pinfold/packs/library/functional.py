"""The modules `functools` and `operator`."""

from __future__ import annotations

import operator
from collections import OrderedDict
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import BUILTINS, Form, Trait
from pinfold.packs.generals import general, row, synonym
from pinfold.packs.library.numbers import operate
from pinfold.packs.optionals import NONE
from pinfold.packs.values.containers import identical, occurrences, truth
from pinfold.packs.values.functions import as_function, spread
from pinfold.packs.values.internals import DEQUES, TABLES, Arguments, Function, Internal, kind_of
from pinfold.packs.values.iterators import DONE, extend, index_of, iterate
from pinfold.packs.values.types import admit, wrong_type
from pinfold.packs.values.walks import NOT_THERE, as_key
from pinfold.packs.words import W64

_TAKES_FUNCTION: dict[str, Any] = {"feature": "statements", "takes_functions": (0,), "traits": Trait.TAKES_NONE}
_FUNCTION_BYTES = 512


@general("functools.reduce", takes_functions=(0,))
def _reduce(execution: Execution, function: Any, iterable: Any, initial: Any = DONE, /) -> Any:
    items, code = iterate(execution, iterable), as_function(function).code
    result = next(items, DONE) if initial is DONE else initial
    if result is DONE:
        raise TypeError("reduce() of empty iterable with no initial value")
    execution.descend(2)
    try:
        for item in items:
            result = code(execution, function, (result, item), 0)
    finally:
        execution.nesting -= 2
    return admit(result, execution)


class _Cache(Function):
    """A function that remembers results. `environment` is the function that computes them."""

    __slots__ = ("is_typed", "most", "results")

    def __init__(self, function: Function, most: int | None, is_typed: bool) -> None:
        super().__init__(function.name, _call_cached, function)
        self.results: OrderedDict[Any, Any] = OrderedDict()
        self.most, self.is_typed = most, is_typed


def _call_cached(execution: Execution, cache: _Cache, arguments: Any, depth: int = 0) -> Any:
    execution.charge(24)
    results, function, key = cache.results, cache.environment, arguments
    if type(arguments) is Arguments:
        key = (arguments.positional, tuple(arguments.named.items()), None)
    # CPython takes 1 and 1.0 for one key, unless they are the only argument.
    if len(key) == 1 and type(key[0]) in (int, str):
        key = as_key(execution, key[0], len(results))
    else:
        key = as_key(execution, key, len(results))
        key = (key, *map(type, key)) if cache.is_typed else key
    result = results.get(key, NOT_THERE)
    if result is NOT_THERE:
        result = results[key] = function.code(execution, function, arguments, depth + 200)
        execution.allocate(192)
        if cache.most is not None and len(results) > cache.most:
            results.popitem(last=False)
    elif cache.most is not None:
        results.move_to_end(key)
    return result


@general("functools.cache", **_TAKES_FUNCTION)
def _cache(execution: Execution, function: Any, /) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return _Cache(as_function(function), None, False)


@general("functools.lru_cache", **_TAKES_FUNCTION)
def _lru_cache(execution: Execution, maxsize: Any = 128, typed: Any = False) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    if issubclass(type(maxsize), Function):
        return _Cache(maxsize, 128, False)
    return Function(
        "decorating_function", _decorate, (None if maxsize is None else index_of(maxsize), truth(execution, typed))
    )


def _only(execution: Execution, arguments: Any) -> Any:
    positional, named = spread(execution, arguments)
    if len(positional) != 1 or named:
        raise TypeError(f"expected 1 argument, got {len(positional) + len(named)}")
    return admit(positional[0], execution)


def _decorate(execution: Execution, decorator: Function, arguments: Any, depth: int = 0) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return _Cache(as_function(_only(execution, arguments)), *decorator.environment)


general(".cache_clear", "statements", NONE, on=[_Cache])(lambda execution, cache, /: cache.results.clear())
general("@__name__", on=[_Cache])(lambda execution, cache, /: cache.name)


@general("functools.wraps", **_TAKES_FUNCTION)
def _wraps(execution: Execution, wrapped: Any, /) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return Function("update_wrapper", _rename, as_function(wrapped).name)


def _rename(execution: Execution, decorator: Function, arguments: Any, depth: int = 0) -> Function:
    wrapper = as_function(_only(execution, arguments))
    if type(wrapper) in (Function, _Cache):
        wrapper.name = decorator.environment
    return wrapper


@general("functools.partial", **_TAKES_FUNCTION)
def _partial(execution: Execution, function: Any, /, *positional: Any, **named: Any) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return Function("partial", _call_partial, (as_function(function), positional, named))


def _call_partial(execution: Execution, whole: Function, arguments: Any, depth: int = 0) -> Any:
    function, first, preset = whole.environment
    spread(execution, Arguments(first, preset))
    positional, named = spread(execution, arguments)
    arguments = Arguments((*first, *positional), preset | named) if preset or named else (*first, *positional)
    execution.descend(2)
    try:
        return function.code(execution, function, arguments, depth)
    finally:
        execution.nesting -= 2


class _Rank(Internal):
    """A key that a function of two values orders."""

    __slots__ = ("compare", "execution", "value")
    kind = "KeyWrapper"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, execution: Execution, compare: Function, value: Any) -> None:
        self.execution, self.compare, self.value = execution, compare, value

    def _sign(self, spelling: str, other: object) -> Any:
        if type(other) is not _Rank:
            raise TypeError("other argument must be K instance")
        execution = self.execution
        execution.descend(_SORTING_STACK)
        try:
            outcome = self.compare.code(execution, self.compare, (self.value, other.value), 0)
        finally:
            execution.nesting -= _SORTING_STACK
        return _SIGNS[spelling](outcome, 0) if type(outcome) is int else operate(spelling, execution, outcome, 0)

    def __lt__(self, other: object) -> Any:
        return self._sign("<", other)

    def __gt__(self, other: object) -> Any:
        return self._sign(">", other)

    def __eq__(self, other: object) -> Any:
        return self._sign("==", other)


_SIGNS = {"<": operator.lt, ">": operator.gt, "==": operator.eq}
_SORTING_STACK = 40


@general("functools.cmp_to_key", takes_functions=(0,))
def _cmp_to_key(execution: Execution, compare: Any, /) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return Function("KeyWrapper", _ranked, as_function(compare))


def _ranked(execution: Execution, key: Function, arguments: Any, depth: int = 0) -> _Rank:
    return _Rank(execution, key.environment, _only(execution, arguments))


for _name in ("reduce", "cache", "lru_cache", "cmp_to_key"):
    synonym(_name, f"functools.{_name}")

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^", "neg": "-x", "pos": "+x", "invert": "~x",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "getitem": "[]",
    "inv": "~x", "abs": "abs", "truth": "bool",
}  # fmt: skip
for _name, _spelling in _OPERATORS.items():
    _meant = BUILTINS[_spelling]
    _arity = 1 if _spelling[-1].isalpha() else 2
    row(f"operator.{_name}", _meant.feature, form=Form.ALIAS, arities=(_arity,), detail=_spelling, alias=_meant.name)

_TESTS: dict[str, Any] = {"feature": "comparison", "gives": BOOL, "traits": Trait.TAKES_NONE}
general("operator.not_", **_TESTS)(lambda execution, value, /: not truth(execution, value))
general("operator.is_", **_TESTS)(identical)
general("operator.is_not", **_TESTS)(lambda execution, first, second, /: not identical(execution, first, second))


# Two special methods are listed, since they are commonly passed as functions, as in `key=scores.__getitem__`.
_INDEXED = (str, list, tuple, range, *TABLES)
general(".__getitem__", on=_INDEXED)(lambda execution, items, key, /: operate("[]", execution, items, key))


@general(".__contains__", "comparison", BOOL, on=(*_INDEXED, set, frozenset))
@general("operator.contains", **_TESTS)
def _contains(execution: Execution, items: Any, item: Any, /) -> Any:
    return operate("in", execution, item, items)


@general("operator.countOf", gives=W64)
def _count_of(execution: Execution, items: Any, item: Any, /) -> Any:
    return occurrences(execution, extend(execution, [], items), item)


@general("operator.iadd", BUILTINS["+"].feature, traits=Trait.CHANGES, alias=BUILTINS["+"].name)
def _add_in_place(execution: Execution, first: Any, second: Any, /) -> Any:
    return operate("+=", execution, first, second)


def _concatenate(spelling: str, execution: Execution, first: Any, second: Any, /) -> Any:
    if type(first) not in (str, list, tuple, *DEQUES):
        raise wrong_type(first, f"'{kind_of(first)}' object can't be concatenated")
    return operate(spelling, execution, first, second)


general("operator.concat", BUILTINS["+"].feature, alias=BUILTINS["+"].name)(partial(_concatenate, "+"))
general("operator.iconcat", BUILTINS["+"].feature, traits=Trait.CHANGES, alias=BUILTINS["+"].name)(
    partial(_concatenate, "+=")
)


@general("operator.itemgetter")
def _item_getter(execution: Execution, first: Any, /, *others: Any) -> Function:
    execution.allocate(_FUNCTION_BYTES)
    return Function("itemgetter", _get_items, (first, *others))


def _get_items(execution: Execution, getter: Function, arguments: Any, depth: int = 0) -> Any:
    holder = _only(execution, arguments)
    items = [operate("[]", execution, holder, key) for key in getter.environment]
    return items[0] if len(items) == 1 else tuple(items)


synonym("itemgetter", "operator.itemgetter")
