"""The count of a call's live memory, which runs when its charges reach the limit.

It follows the variables of the call's frames through containers, iterators and pinfold's own objects, and stops at the
call's inputs. A small value counts in proportion to the references that are found, so the host's cost little.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, compress, islice, repeat, zip_longest
from operator import is_, sub, truediv
from time import monotonic_ns
from types import CellType, FrameType, FunctionType, GeneratorType, MethodType
from typing import Any

from pinfold.execution import RESULTS, Execution, Traced
from pinfold.packs.values.arrays import live_bytes
from pinfold.packs.values.internals import DEQUES, TABLES, VIEWS, DefaultDict
from pinfold.packs.values.types import ATOMS, PAYING, objects_to, plumbing
from pinfold.packs.values.walks import classes_in
from pinfold.semantics import Effect
from pinfold.support.trashcan import fit_trashcan

_CHUNK, _STRIDE = 512, 16
_NUMBERS = frozenset({bool, int, float, type(None)})
_SMALL_BYTES = 1024
_COLLECTIONS = frozenset({list, tuple, set, frozenset, *DEQUES})
_WRAPPERS = frozenset({*VIEWS, partial, CellType, MethodType, GeneratorType})
_HEADER_BYTES = 16
_UNTOLD_BYTES: dict[type, int] = {range: 112, Counter: 320, OrderedDict: 48}
"""What an instance takes beyond its `__sizeof__`, where that is more than the collector's header."""
_NANOSECONDS_PER_BLOCK = 60
"""What a full collection of cycles takes, for each object of the process."""
_OUR_MODULES = ("pinfold.packs.", "pinfold.backends.")


class Heap:
    """The `Census` of one call. `copies` are its own copies of the host's containers, by the `id` of each original.

    With `lends_arrays`, the code may write the arrays among the `inputs`.
    """

    __slots__ = ("copies", "free", "inputs", "lends_arrays", "survivors")

    def __init__(self, inputs: Sequence[Any], free: int, lends_arrays: bool) -> None:
        self.inputs = inputs
        self.lends_arrays = lends_arrays
        self.free = free
        self.survivors = 0
        """The bytes that were live at each count since the last full collection of cycles."""
        self.copies: dict[int, tuple[Any, Any]] = {}

    def reclaim(self, execution: Execution, size: int) -> None:
        if size > execution.room:
            return
        held = [*self.copies.values(), *(execution.copies or {}).values()]
        roots = [*_variables(execution), *(copy for _, copy in held), *execution.provide(RESULTS).values()]
        hosts = [*self.inputs, *(original for original, _ in held)]
        live = _measure(execution, roots, set(map(id, hosts)))
        if live + live_bytes(execution) + size > execution.room:  # The variables may hold parts of the inputs.
            seen: set[int] = set()
            _measure(execution, hosts, seen, remembers_all=True)
            live = _measure(execution, roots, seen)
        self.survivors = _collect_cycles(execution, self.survivors) + live
        self.free = free = execution.room - live - live_bytes(execution)
        # Near the limit, a little is lent, so that the next count does not follow at once.
        execution.memory = max(free, size + execution.room // 8) if free >= size else free


def _variables(execution: Execution) -> Iterator[Any]:
    """The values in the frames that run the call's code."""
    found: list[Any] = []
    frame: FrameType | None = sys._getframe(2)
    while frame:
        if "sites" in frame.f_globals or str(frame.f_globals.get("__name__")).startswith(_OUR_MODULES):
            variables = frame.f_locals
            found += [value for name, value in variables.items() if name != "record"]
            if any(map(is_, variables.values(), repeat(execution))):
                yield from found
                found.clear()
            if type(variables) is dict:  # Before Python 3.13 it is a snapshot, which would keep its values alive.
                variables.clear()
        frame = frame.f_back


def _references(chunk: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, chunk))


@cache
def _own_references() -> int:
    """What `_references` counts beyond those that hold a value."""
    holder: list[Any] = [[]]
    return _references(list(holder))[0] - 1


def _holders(chunk: list[Any]) -> list[int]:
    return list(map(sub, _references(chunk), repeat(_own_references())))


def _sizes(cls: Any, values: list[Any]) -> list[int]:
    return list(map(cls.__sizeof__, values))


def _shares(sizes: Iterable[int], references: Iterable[int]) -> int:
    """The bytes of some small values, each divided among all that hold it."""
    return int(sum(map(truediv, sizes, map(max, references, repeat(1)))))


def _unseen(values: list[Any], references: Iterable[int], seen: set[int]) -> list[Any]:
    """The values that are met for the first time. One that has a single holder cannot be met again."""
    found = []
    for value, count in zip(values, references, strict=False):
        if id(value) not in seen:
            found.append(value)
            if count > 1:
                seen.add(id(value))
    return found


def _measure(execution: Execution, roots: list[Any], seen: set[int], remembers_all: bool = False) -> int:
    """The bytes that the roots lead to, apart from what is `seen`, which gets the `id` of each shared container."""
    total, pending = 0, [iter(roots)]
    while pending:
        chunk = list(islice(pending[-1], _CHUNK))
        if len(chunk) < _CHUNK:
            pending.pop()
        execution.look_at_clock()
        found = classes_in(chunk)
        if len(chunk) == _CHUNK and found <= _NUMBERS:  # They are all of about one size, so a sample tells enough.
            chunk = chunk[monotonic_ns() % _STRIDE :: _STRIDE]
            total += _shares(repeat(32), _holders(chunk)) * _CHUNK // len(chunk)
            continue
        holders = _holders(chunk)
        for cls in filter(_is_counted, found):
            values, counts = chunk, holders
            if len(found) > 1:
                chosen = list(map(is_, map(type, chunk), repeat(cls)))
                values, counts = list(compress(chunk, chosen)), list(compress(holders, chosen))
            if cls in ATOMS and max(sizes := _sizes(cls, values)) < _SMALL_BYTES:
                total += _shares(sizes, counts) + 4 * len(values)
                continue
            if remembers_all or max(counts) > 1 or not seen.isdisjoint(map(id, values)):
                values = _unseen(values, repeat(2) if remembers_all else counts, seen)
            total += sum(_sizes(cls, values)) + _UNTOLD_BYTES.get(cls, _HEADER_BYTES) * len(values)
            if cls not in ATOMS and cls is not range:
                pending.append(iter(_held_by(cls, values)))
    return total


@lru_cache(maxsize=256)
def _is_counted(cls: type) -> bool:
    if cls in {*ATOMS, *_COLLECTIONS, *TABLES, *_WRAPPERS, FunctionType, range}:
        return True
    is_standard = cls.__module__ in ("builtins", "collections", "_collections")
    # The buffer of a `tee` has no `__next__`.
    return (
        (is_standard and hasattr(cls, "__next__"))
        or cls.__module__ == "itertools"
        or issubclass(cls, Traced | Exception)
    )


def _items_of_tuple(value: Any) -> list[Any]:
    return gc.get_referents(value) if type(value) is tuple else [value]


def _held_by(cls: type, values: list[Any]) -> Iterable[Any]:
    if cls in _COLLECTIONS:
        return chain.from_iterable(values)
    if cls in TABLES:
        factories = [each.factory for each in values] if cls is DefaultDict else []
        return chain(
            chain.from_iterable(map(dict.keys, values)), chain.from_iterable(map(dict.values, values)), factories
        )
    if cls is FunctionType:
        return [(each.__closure__, each.__defaults__, each.__kwdefaults__) for each in values]
    held = chain.from_iterable(map(gc.get_referents, values))
    if cls is zip_longest:  # Its tuple of sources has a null pointer for each that has ended, which only `gc` skips.
        return chain.from_iterable(map(_items_of_tuple, held))
    return held


_last_collection = [0, 0]
"""When the last full collection ended, and the process's peak of memory then."""


def _peak_kilobytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (10 if sys.platform == "darwin" else 0)


def _collect_cycles(execution: Execution, survivors: int) -> int:
    """Free the dead values that hold one another, which the count has just given back. Gives the new `survivors`.

    Those that were once live need a full collection, which takes as long as the host's heap is large. So that runs only
    if there may be many, if the process has grown, or if it would take a small share of the time.
    """
    gc.collect(1)
    ended, peak = _last_collection
    needed, now = sys.getallocatedblocks() * _NANOSECONDS_PER_BLOCK, monotonic_ns()
    grown = (_peak_kilobytes() - peak) << 10 if peak else 0
    is_due = max(survivors, grown) > execution.room // 4 or now - ended > 20 * needed
    if not (is_due and now + 2 * needed < execution.deadline):
        _last_collection[1] = peak or _peak_kilobytes()
        return survivors
    gc.collect()
    _last_collection[:] = monotonic_ns(), _peak_kilobytes()
    return 0


def _begin(execution: Execution, *inputs: Any, is_plain: bool, lends_arrays: bool) -> None:
    heap = execution.census
    if isinstance(heap, Heap):  # The next row of a batch.
        heap.inputs, heap.copies = inputs, {}
    else:
        fit_trashcan()
        execution.census = Heap(inputs, execution.room, lends_arrays)
    execution.is_plain = is_plain


BEGIN = plumbing(
    "begin",
    None,
    None,
    _begin,
    Effect.WRITES_STATE,
    hook=objects_to(None),
    required={"is_plain": bool, "lends_arrays": bool},
    **PAYING,
)
"""From here on the memory limit counts what is live. The operands are the inputs, which are the host's."""
