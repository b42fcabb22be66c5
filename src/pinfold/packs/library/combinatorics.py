"""The members of `itertools` that read their iterables whole, and then arrange the items."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general
from pinfold.packs.values.internals import Lazy
from pinfold.packs.values.iterators import extend, index_of, stage

_NARROW = 16
_PLACE_BYTES = 40
"""What CPython keeps for each place in a result, and for each item in a pool."""


def tuples(execution: Execution, inner: Iterator[Any], width: int, sources: Sequence[Lazy] = ()) -> Lazy:
    """An iterator of new tuples of that length. A wide one is paid for by itself, since a few could fill the memory."""

    def paid(row: tuple[Any, ...]) -> tuple[Any, ...]:
        execution.afford(200 + width * 10, 64 + width * 8)
        return row

    if width > _NARROW:
        inner = map(paid, inner)
    return stage(execution, inner, sources, 2 + min(width, _NARROW) // 2)


def _pool(execution: Execution, iterable: Any) -> tuple[Any, ...]:
    items = extend(execution, [], iterable)
    execution.afford(300 + len(items) * 10, 64 + len(items) * 16)
    return tuple(items)


@general("itertools.product", traits=Trait.FRESH)
def _product(execution: Execution, /, *iterables: Any, repeat: Any = 1) -> Lazy:
    if index_of(repeat) < 0:
        raise ValueError("repeat argument cannot be negative")
    pools = [_pool(execution, each) for each in iterables] if repeat else []
    width = len(pools) * repeat
    execution.afford(width * 30, width * _PLACE_BYTES)
    return tuples(execution, itertools.product(*pools, repeat=repeat), width)


def _chosen(arrange: Any, execution: Execution, iterable: Any, r: Any) -> Lazy:
    width, pool = index_of(r), _pool(execution, iterable)
    if not (pool and arrange is itertools.combinations_with_replacement):
        width = min(width, len(pool) + 1)  # There are none of any greater length either.
    execution.afford(max(width, 0) * 30, max(width, 0) * _PLACE_BYTES)
    return tuples(execution, arrange(pool, width), width)


@general("itertools.permutations", traits=Trait.FRESH)
def _permutations(execution: Execution, iterable: Any, r: Any = None) -> Lazy:
    pool = _pool(execution, iterable)
    if type(r) not in (int, bool, type(None)):
        raise TypeError("Expected int as r")
    return _chosen(itertools.permutations, execution, pool, len(pool) if r is None else r)


for _arrange in (itertools.combinations, itertools.combinations_with_replacement):
    general(f"itertools.{_arrange.__name__}", traits=Trait.FRESH)(partial(_chosen, _arrange))
