"""The module `bisect`."""

from __future__ import annotations

import bisect
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general, synonym
from pinfold.packs.library.numbers import operate
from pinfold.packs.library.ordering import less
from pinfold.packs.optionals import NONE
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.iterators import index_of
from pinfold.packs.values.types import REALS, SHORT
from pinfold.packs.values.walks import is_flat
from pinfold.packs.words import W64

_PROBE_STEPS = 6


def _is_light(x: Any) -> bool:
    """Whether comparing it with any value of a listed class is little work."""
    cls = type(x)
    return cls in REALS or (cls is str and len(x) < SHORT) or (cls is tuple and is_flat(x))


def _search(
    is_right: bool, execution: Execution, a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None
) -> int:
    is_direct = type(a) is list or type(a) is tuple
    if type(lo) is not int or lo < 0:
        lo = index_of(lo)
        if lo < 0:
            raise ValueError("lo must be non-negative")
    if hi is None or (hi := index_of(hi)) == -1:
        hi = len(a) if is_direct else operate("len", execution, a)
    execution.charge(12 + _PROBE_STEPS * hi.bit_length())
    if is_direct and key is None and execution.is_plain and _is_light(x):
        found = (bisect.bisect_right if is_right else bisect.bisect_left)(a, x, lo, hi)
        if type(x) is not float or Decimal not in map(type, a[max(found - 1, 0) : found + 1]):
            return found  # A float that meets a `Decimal` must be read as one.
    is_real = type(x) in REALS
    while lo < hi:
        middle = (lo + hi) >> 1
        probe = a[middle] if is_direct else operate("[]", execution, a, middle)
        if key is not None:
            probe = as_function(key)(execution, probe)
        if is_real and type(probe) in REALS:
            is_before = x < probe if is_right else not probe < x
        else:
            is_before = less(execution, x, probe) if is_right else not less(execution, probe, x)
        if is_before:
            hi = middle
        else:
            lo = middle + 1
    return lo  # type: ignore[no-any-return]


def _insert(
    is_right: bool, execution: Execution, a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None
) -> None:
    at = _search(is_right, execution, a, x if key is None else as_function(key)(execution, x), lo, hi, key=key)
    if type(a) is list:
        execution.afford(100 + len(a) - min(at, len(a)), 48)
        a.insert(at, x)
    else:
        operate(".insert", execution, a, at, x)


for _side, _is_right in {"left": False, "right": True}.items():
    general(f"bisect.bisect_{_side}", gives=W64, takes_functions=("key",))(partial(_search, _is_right))
    general(f"bisect.insort_{_side}", gives=NONE, traits=Trait.CHANGES, takes_functions=("key",))(
        partial(_insert, _is_right)
    )
for _name in ("bisect", "insort"):
    synonym(f"bisect.{_name}", f"bisect.{_name}_right")
