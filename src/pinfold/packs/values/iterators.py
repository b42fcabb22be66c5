"""Iteration: over containers, ranges and lazy iterators.

CPython's own iterators do the work, under three rules that keep them within the limits:

- a step of any iterator is little work, or pays for itself. One that can skip without end reads through `metered`;
- whoever takes many steps pays for them, a chunk at a time;
- whoever steps an iterator that may run the code's own functions first takes its share of the C stack.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, islice, repeat
from typing import Any

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.values.internals import Function, Internal, Lazy, Listed, kind_of
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.types import (
    CONTAINERS,
    LIST,
    OBJECT,
    PACK,
    PAYING,
    STATEFUL,
    TUPLE,
    Done,
    as_table,
    plumbing,
    wrong_type,
)
from pinfold.packs.words import W64, W, overflow
from pinfold.semantics import Effect, Inline

DONE = Done()
SIZED = CONTAINERS | {str}
"""The classes whose length is at most the memory that they take."""
_WALKED = SIZED | {range}
CHUNK = 4096
_SMALL_CHUNK = 128
ITEM_BYTES = 128
"""An item's place in a container, and a small value of its own."""
STEPS_TO_CALL = 4
_MOST_DEPTH = 64
_MOST_STEPS = 6
"""An iterator whose step is more work pays for itself."""


def _container(execution: Execution, value: Any) -> Any:
    """A value that is not of a listed class as one that is, or as an `Internal`."""
    value = as_table(value, execution)
    if type(value) in SIZED or issubclass(type(value), Internal | range):
        return value
    if record_of(execution, value) and isinstance(value, tuple):
        return tuple(tuple.__iter__(value))
    raise wrong_type(value, f"'{kind_of(value)}' object is not iterable")


def as_lazy(execution: Execution, value: Any) -> Lazy:
    """What `iter` gives."""
    if type(value) in _WALKED:
        return Lazy(iter(value))
    value = value if type(value) is Lazy else _container(execution, value)
    if type(value) is Lazy:
        return value
    return Lazy(value.items(execution) if issubclass(type(value), Internal) else iter(value))


def metered(execution: Execution, items: Iterable[Any], steps: int = 2, size: int = 0) -> Iterator[Any]:
    """The items, each of which costs that many steps and bytes. No Python frame runs but for a batch of them."""
    batch = max(_SMALL_CHUNK // steps, 1)

    def ticks() -> Iterator[bool]:
        execution.afford(batch * steps << 5, batch * size)
        return repeat(True, batch)

    return compress(items, chain.from_iterable(iter(ticks, None)))


def stage(
    execution: Execution, inner: Iterator[Any], sources: Sequence[Lazy], steps: int = 1, calls_back: bool = False
) -> Lazy:
    """An iterator that reads others. A step of `inner` is `steps` of work, and one step of each source."""
    execution.afford(600 + 100 * len(sources), 512 + 64 * len(sources))
    depth = 0
    for each in sources:
        depth = each.depth if each.depth > depth else depth
        steps += each.steps
        calls_back |= each.calls_back
    depth += 2
    if depth > _MOST_DEPTH:
        raise LimitExceeded(f"iterators pass the nesting limit of {_MOST_DEPTH // 2}")
    if steps > _MOST_STEPS:
        inner, steps = metered(execution, inner, steps, 32 * steps), 1
    return Lazy(inner, depth, steps, calls_back)


def skippable(execution: Execution, value: Any) -> Lazy:
    """An iterator for a stage that may read any number of its items in one step."""
    source = as_lazy(execution, value)
    return Lazy(metered(execution, source.inner, 1 + source.steps), source.depth + 1, 1, source.calls_back)


def rows(sources: Sequence[Lazy], strict: bool = False) -> Iterator[tuple[Any, ...]]:
    """What `zip` gives. While the code's own functions run, the row so far is where a count of memory can find it."""
    inners = [each.inner for each in sources]
    if not any(each.calls_back for each in sources[1:]):
        return zip(*inners, strict=strict)
    latest: list[Any] = [None] * len(inners)

    def keep(index: int, item: Any) -> Any:
        latest[index] = item
        return item

    return zip(*(map(partial(keep, index), each) for index, each in enumerate(inners)), strict=strict)


def on_each(execution: Execution, function: Function, arguments: Iterable[Any]) -> Iterator[Any]:
    """A function's result for each tuple of arguments. Whoever steps this has taken the C stack for it."""
    return map(partial(function.code, execution, function), arguments)


def on_items(execution: Execution, function: Function, items: Iterable[Any]) -> Iterator[Any]:
    """The same for a function of one argument. Each step counts as `STEPS_TO_CALL`."""
    if type(function) is Listed and function.unary:
        return map(function.unary, repeat(execution), items)
    return on_each(execution, function, zip(items))


def stepping(execution: Execution, source: Lazy, action: Callable[..., Any], *arguments: Any) -> Any:
    """Do something that steps an iterator."""
    depth = source.depth + 3
    execution.descend(depth)
    try:
        return action(*arguments)
    finally:
        execution.nesting -= depth


def guarded(execution: Execution, inner: Iterator[Any], depth: int) -> Iterator[Any]:
    """The items of an iterator, each step of which takes that much of the C stack."""
    while True:
        execution.descend(depth)
        try:
            item = next(inner, DONE)
        finally:
            execution.nesting -= depth
        if item is DONE:
            return
        yield item
        del item


def iterate(execution: Execution, value: Any) -> Iterator[Any]:
    """An iterator for a loop that pays for each of its own turns."""
    if type(value) in _WALKED:
        return iter(value)  # type: ignore[no-any-return]
    source = value if type(value) is Lazy else as_lazy(execution, value)
    return guarded(execution, source.inner, source.depth + 3) if source.calls_back else source.inner


def extend(execution: Execution, items: Any, value: Any) -> Any:
    """Add the items of any iterable to a list or an unbounded deque, and give that."""
    if type(value) in SIZED:
        size = len(value)
        execution.afford(size * 20, size * (96 if type(value) not in (list, tuple) else 9))
        items.extend(value)
        return items
    source = as_lazy(execution, value)
    count = _SMALL_CHUNK
    while True:
        before = len(items)
        stepping(execution, source, items.extend, islice(source.inner, count))
        added = len(items) - before
        execution.afford(added * source.steps * 30, added * (16 + 40 * source.steps))
        if added < count:
            return items
        count = min(2 * count, CHUNK)


def chunks(execution: Execution, value: Any) -> Iterator[Sequence[Any]]:
    """The items of any iterable, a few at a time and paid for. A slice is the quickest way through a sequence."""
    if type(value) in (list, tuple):
        for start in range(0, len(value), CHUNK):
            execution.charge(min(len(value), CHUNK))
            yield value[start : start + CHUNK] if len(value) > CHUNK else value
        return
    source = as_lazy(execution, value)
    count = _SMALL_CHUNK if source.calls_back else CHUNK
    while True:
        chunk: list[Any] = []
        stepping(execution, source, chunk.extend, islice(source.inner, count))
        execution.charge(4 + len(chunk) * source.steps)
        if chunk:
            yield chunk
        if len(chunk) < count:
            return


def as_iterable(execution: Execution, value: Any) -> Any:
    """The items of any iterable, in one of the `SIZED` containers. That is the value itself if it is one."""
    if type(value) in SIZED:
        return value
    value = _container(execution, value)
    return value if type(value) in SIZED else extend(execution, [], value)


def _unpack(execution: Execution, value: Any, count: int) -> tuple[Any, ...]:
    is_counted = type(value) in (list, tuple, dict) and sys.version_info >= (3, 14)
    if type(value) not in SIZED:
        try:
            source = as_lazy(execution, value)
        except TypeError:
            raise wrong_type(value, f"cannot unpack non-iterable {kind_of(value)} object") from None
        value = []
        stepping(execution, source, value.extend, islice(source.inner, count + 1))
    if len(value) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(value)})")
    if len(value) > count:
        raise ValueError(f"too many values to unpack (expected {count}{f', got {len(value)}' * is_counted})")
    return tuple(value)


def _unpack_rest(execution: Execution, value: Any, count: int, at: int) -> tuple[Any, ...]:
    """The same where the target at `at`, among `count`, has a star."""
    items = extend(execution, [], value)
    end = len(items) - (count - 1 - at)
    if end < at:
        raise ValueError(f"not enough values to unpack (expected at least {count - 1}, got {len(items)})")
    execution.allocate(len(items) * 8)
    return (*items[:at], items[at:end], *items[end:])


def _generated(execution: Execution, step: Function) -> Iterator[Any]:
    code = step.code
    while (item := code(execution, step, (), 0)) is not DONE:
        yield item
        del item


def _generator(execution: Execution, step: Function) -> Lazy:
    execution.allocate(512)
    return Lazy(_generated(execution, step), 3, 1, True)


def index_of(value: Any) -> int:
    """An operand that must be an integer. CPython would ask any other object for its `__index__`."""
    if type(value) not in (int, bool):
        raise wrong_type(value, f"'{kind_of(value)}' object cannot be interpreted as an integer")
    return int(value)


def checked_range(*bounds: Any) -> range:
    """A range. Its length must fit in an `int`."""
    made = range(*bounds)
    return made if abs(made.stop - made.start) <= W64.high else overflow()


_ITERATOR = Inline("iter(b) if type(b) in walked else iterate(a, b)", walked=_WALKED, iterate=iterate)
ITERATE = plumbing("iterate", [OBJECT], OBJECT, _ITERATOR, Effect.ALLOCATES | TRAPS, **PAYING)
NEXT = plumbing("next", [OBJECT], OBJECT, Inline("next(a, done)", done=DONE), Effect.WRITES_STATE | TRAPS)
IS_ITEM = plumbing("is_item", [OBJECT], BOOL, Inline("a is not done", done=DONE), Effect.PURE)
_UNPACK = Inline(
    "b if type(b) is tuple and len(b) == count else tuple(b) if type(b) is list and len(b) == count "
    "else unpack(a, b, count)",
    unpack=_unpack,
)
UNPACK = plumbing("unpack", [OBJECT], TUPLE, _UNPACK, TRAPS, required={"count": int}, **PAYING)
UNPACK_REST = plumbing(
    "unpack_rest", [OBJECT], TUPLE, _unpack_rest, STATEFUL, required={"count": int, "at": int}, **PAYING
)
PART = plumbing("part", [TUPLE], OBJECT, "a[index]", TRAPS, required={"index": int})
"""An item of a tuple that has been unpacked."""
EXTEND = plumbing("extend", [LIST, OBJECT], LIST, extend, Effect.WRITES_STATE | TRAPS, **PAYING)
GENERATOR = plumbing("generator", [OBJECT], OBJECT, _generator, STATEFUL, **PAYING)
"""The iterator whose items a function gives, one for each call, until it gives `DONE`."""
INDEX = plumbing("index", [OBJECT], W64, Inline("a if type(a) is int else index(a)", index=index_of), TRAPS)
ADVANCE = builtin(PACK, "py.advance", [W64, W64], W64, "a + b", W.add)
"""The next value of a counter that has not reached its bound, and so cannot overflow."""
