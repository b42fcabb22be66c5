"""The module `numpy`: making arrays, the dtypes, and maths on single numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.arrays import data_of, fill
from pinfold.packs.library.numbers import operate
from pinfold.packs.values.arrays import Array, made, pay_for_items, refuse_whole
from pinfold.packs.values.internals import Internal, Listed, kind_of
from pinfold.packs.values.iterators import index_of
from pinfold.packs.values.types import OBJECT, REALS, STR, admit
from pinfold.semantics import Type
from pinfold.support.locks import importing

_MOST_AXES = 64
_SIZED = {
    f"{name}{8 * size}": f"{name[0]}{size}"
    for name, sizes in {"int": (1, 2, 4, 8), "uint": (1, 2, 4, 8), "float": (2, 4, 8)}.items()
    for size in sizes
}
_DTYPES = {name: name for name in (*_SIZED, "bool")} | {"bool_": "bool", "int_": "int64", "double": "float64"}
"""The members that are dtypes, each with NumPy's name for it."""
_CODES = _DTYPES | {code: name for name, code in _SIZED.items()} | {"int": "int64", "float": "float64", "?": "bool"}
"""The strings that stand for dtypes."""


@cache
def _numpy() -> Any:
    with importing():
        import numpy
    return numpy


class DType(Internal):
    """The dtype of an array, or with `is_class` a member such as `numpy.int32`. `code` is what NumPy prints for it."""

    __slots__ = ("code", "is_class")
    kind = "dtype"

    def __init__(self, code: str, is_class: bool = False) -> None:
        self.code, self.is_class = code, is_class

    def equals(self, other: Any) -> bool:
        if self.is_class and (type(other) is not DType or other.is_class):
            return self is other
        return self.code == _code_of(other)

    def exported(self, execution: Execution) -> Any:
        dtype = _numpy().dtype(self.code)
        return dtype.type if self.is_class else dtype

    def __hash__(self) -> int:
        if not self.is_class:
            raise uncatchable(TypeError("a dtype cannot be a key; use its name"))
        return id(self)

    def __str__(self) -> str:
        return repr(self) if self.is_class else self.code

    def __repr__(self) -> str:
        return f"<class 'numpy.{self.code}'>" if self.is_class else f"dtype('{self.code}')"


def _code_of(dtype: Any) -> str:
    if type(dtype) is DType:
        return dtype.code
    if type(dtype) is Listed and dtype.cls in REALS:
        return _CODES[dtype.name]
    if type(dtype) is str and len(dtype) < 10 and dtype in _CODES:
        return _CODES[dtype]
    raise uncatchable(TypeError("a dtype must be int, float, bool, or one of NumPy's for those, such as numpy.int32"))


def dtype_named(dtype: Any) -> str | None:
    """The short name, such as `i4`, for a value that stands for a dtype."""
    with suppress(TypeError):
        return _SIZED.get(_code_of(dtype), "?")
    return None


def dtype_value(name: str) -> DType:
    return _dtype_value(_numpy().dtype(name))


@cache
def _dtype_value(dtype: Any) -> DType:
    return DType(str(dtype))


general("@dtype", on=[Array])(lambda execution, array, /: _dtype_value(array.data.dtype))
general("@name", gives=STR, on=[DType])(lambda execution, dtype, /: _numpy().dtype(dtype.code).name)


def _scalar_of(code: str, execution: Execution, value: Any, /) -> Any:
    """A call of a dtype. Only those that Python's own numbers have can be called."""
    spelling = {"float64": "float", "int64": "int", "bool": "bool"}.get(code)
    if spelling is None:
        raise uncatchable(TypeError(f"numpy.{code} serves only as a dtype; numbers are Python's int and float"))
    return operate(spelling, execution, _number(value))


for _name, _code in _DTYPES.items():
    if _name == _code:
        constant(f"numpy.{_name}", DType(_code, is_class=True), "collections")
        general(f"numpy.{_name}")(partial(_scalar_of, _code))
    else:
        synonym(f"numpy.{_name}", f"numpy.{_code}")
synonym("np", "numpy")


@general("numpy.ndarray", cls=Array)
def _ndarray(*_: Any, **__: Any) -> NoReturn:
    raise uncatchable(TypeError("numpy.ndarray can be named, but not called; write numpy.zeros(shape)"))


def _zeros(execution: Execution, shape: Any, dtype: Any = None) -> Array:
    """It serves for `empty` too, which must not show what the process once held."""
    sizes = shape if type(shape) in (list, tuple) else [shape]
    if not 0 < len(sizes) <= _MOST_AXES:
        raise uncatchable(ValueError(f"an array must have from 1 to {_MOST_AXES} axes"))
    sizes = [admit(each, execution) for each in sizes]
    if bool in map(type, sizes):
        raise TypeError("an integer is required")
    if min(map(index_of, sizes)) < 0:
        raise ValueError("negative dimensions are not allowed")
    found = _numpy().dtype("float64" if dtype is None else _code_of(dtype))
    execution.charge(16 * len(sizes))
    pay_for_items(execution, math.prod(sizes), found.itemsize)
    return made(execution, _numpy().zeros(sizes, found))


def _full(execution: Execution, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    array = _zeros(execution, shape, type(_number(fill_value)).__name__ if dtype is None else dtype)
    fill(execution, array.data, fill_value)
    return array


def _ones(execution: Execution, shape: Any, dtype: Any = None) -> Array:
    return _full(execution, shape, 1.0, dtype)


def _like(execution: Execution, model: Any, dtype: Any) -> tuple[Any, Any]:
    """The shape and the dtype of an array like another."""
    _numpy()
    data = data_of(execution, model)
    return data.shape, _dtype_value(data.dtype) if dtype is None else dtype


def _zeros_like(execution: Execution, a: Any, dtype: Any = None) -> Array:
    return _zeros(execution, *_like(execution, a, dtype))


def _full_like(execution: Execution, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    shape, dtype = _like(execution, a, dtype)
    return _full(execution, shape, fill_value, dtype)


def _ones_like(execution: Execution, a: Any, dtype: Any = None) -> Array:
    return _full_like(execution, a, 1, dtype)


_MAKES: dict[str, Any] = {"traits": Trait.FRESH, "takes_functions": (1, "dtype")}
_FILLS: dict[str, Any] = {"traits": Trait.FRESH, "takes_functions": (2, "dtype")}
general("numpy.zeros numpy.empty", **_MAKES)(_zeros)
general("numpy.ones", **_MAKES)(_ones)
general("numpy.full", **_FILLS)(_full)
general("numpy.zeros_like numpy.empty_like", **_MAKES)(_zeros_like)
general("numpy.ones_like", **_MAKES)(_ones_like)
general("numpy.full_like", **_FILLS)(_full_like)


def _number(value: Any) -> Any:
    if type(value) in (Array, list, tuple, range):
        refuse_whole()
    if type(value) not in REALS:
        raise uncatchable(TypeError(f"NumPy's functions take int, float and bool, not {kind_of(value)}"))
    return value


@cache
def _ufunc(name: str) -> Callable[..., Any]:
    """NumPy's own function, whose last bit may differ from that of `math`, made silent."""
    return _numpy().errstate(all="ignore")(getattr(_numpy(), name))  # type: ignore[no-any-return]


_EXACT: dict[str, Callable[[float], Any]] = {
    "isnan": math.isnan, "isinf": math.isinf, "isfinite": math.isfinite, "abs": abs, "absolute": abs, "fabs": abs,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
}  # fmt: skip
"""The functions of a float for which Python has the same answer sooner."""
_TAME = dict.fromkeys(["exp", "sin", "cos", "tan", "tanh", "arctan"], 700.0) | dict.fromkeys(
    ["log", "log2", "log10"], 1e300
)
"""For the usual functions, the magnitude below which NumPy has nothing to warn of, and need not be silenced."""


def _unary(name: str, execution: Execution, x: Any, /) -> Any:
    if type(x) is float and name in _EXACT:
        execution.charge(6)
        return _EXACT[name](x)
    execution.charge(40)
    if type(x) is float and name in _TAME and 1e-30 < (x if name.startswith("log") else abs(x)) < _TAME[name]:
        return float(getattr(_numpy(), name)(x))
    return _ufunc(name)(_number(x)).item()


def _binary(name: str, execution: Execution, x1: Any, x2: Any, /) -> Any:
    execution.charge(80)
    return _ufunc(name)(_number(x1), _number(x2)).item()


_REAL = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh degrees radians deg2rad rad2deg fabs rint
"""
_FUNCTIONS: list[tuple[str, Callable[..., Any], Type]] = [
    (_REAL, _unary, F64),
    ("isnan isinf isfinite", _unary, BOOL),
    ("floor ceil trunc abs absolute sign square", _unary, OBJECT),
    ("arctan2 hypot copysign", _binary, F64),
    ("power minimum maximum fmod", _binary, OBJECT),
]
_BANNED_AS = {
    "absolute": "abs", "power": "pow", "square": "pow", "minimum": "min", "maximum": "max", "deg2rad": "radians",
    "rad2deg": "degrees", "rint": "round",
}  # fmt: skip
for _names, _function, _gives in _FUNCTIONS:
    for _name in _names.split():
        _alias = _BANNED_AS.get(_name, _name.replace("arc", "a"))
        general(f"numpy.{_name}", "math", _gives, alias=_alias)(partial(_function, _name))
for _name in ("pi", "e", "inf", "nan"):
    constant(f"numpy.{_name}", getattr(math, _name))
