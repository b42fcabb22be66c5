"""Control flow: branches, joins and loops, with the block parameters that carry the state across them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from pinfold import ssa
from pinfold.errors import GIVE_UP
from pinfold.packs.bools import BOOL
from pinfold.packs.control import FAIL
from pinfold.packs.words import W64, W
from pinfold.unboxing.emitter import Emitter, State, Unreached
from pinfold.unboxing.kinds import Cell, Gap, Kind, constant_key
from pinfold.unboxing.values import Compound, Either, Known, Value, Virtual

_RESULT = None, "result"

Join = list[tuple[ssa.Block, State]]
"""The paths that lead to one place: the block in which each ends, and its state."""


def is_same(first: Value, second: Value) -> bool:
    if first is second:
        return True
    if not (isinstance(first, Known) and isinstance(second, Known)):
        return False
    one, other = first.value, second.value
    is_plain = type(one) in (bool, int, str)  # Equal floats, decimals and tuples can still be told apart.
    return one is other or (is_plain and constant_key(one) == constant_key(other))


def giving_up(reason: str) -> Any:
    """The fault of a path that is left to bytecode."""
    return GIVE_UP._replace(message=reason)


class Flow(Emitter):
    """An emitter that can branch."""

    def arrive(self, join: Join, result: Value | None = None) -> None:
        """End this path at a join, perhaps with a result."""
        join.append((self.block, self.state if result is None else self.state | {_RESULT: result}))

    def land(self, join: Join) -> Any:
        """Go on from a join, and give the paths' result if they have one."""
        if not join:
            raise Unreached
        self.block, self.state = join[0]
        if len(join) > 1:
            target, edges = self.new_block(), []
            for block, _ in join:
                block.terminator = ssa.Jump([], [ssa.Edge(target)])
                edges.append((block, block.terminator.edges[0]))
            merged = {}
            for key in join[0][1]:
                values = [state.get(key) for _, state in join]
                if None not in values:
                    merged[key] = self._merge(values, edges, target)
            self.block, self.state = target, merged
        return self.state.pop(_RESULT, None)

    def _merge(self, values: list[Any], edges: list[tuple[ssa.Block, ssa.Edge]], target: ssa.Block) -> Value:
        first: Value = values[0]
        if all(is_same(first, each) for each in values):
            return first
        if isinstance(first, Compound) and all(_is_like(first, each) for each in values):
            columns = zip(*(each.fields for each in values), strict=True)
            return Compound(first.cls, [self._merge(list(column), edges, target) for column in columns])
        kind: Any = None
        for (self.block, _), value in zip(edges, values, strict=True):
            kind = self.kinds.join(kind, self.kind_of(value))
        for (self.block, edge), value in zip(edges, values, strict=True):
            edge.arguments += self.flatten(value, kind)
        return _with_constants(self.parameter(target, kind), values)

    def fork(self, test: Value, yes: Join, no: Join) -> None:
        """End this path at one of two joins."""
        if isinstance(test, Known):
            self.arrive(yes if test.value else no)
            return
        targets = self.new_block(), self.new_block()
        self.block.terminator = ssa.Branch([self.scalar(test)], list(map(ssa.Edge, targets)), self.span)
        yes.append((targets[0], self.state))
        no.append((targets[1], dict(self.state)))

    def either(self, test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        yes: Join = []
        no: Join = []
        self.fork(test, yes, no)
        return self.arms([(yes, then), (no, otherwise)])  # type: ignore[no-any-return]

    def arms(self, arms: Iterable[tuple[Join, Callable[[], Value | None]]], done: Join | None = None) -> Any:
        """Run each arm from its join, and go on from where they meet, which other paths may lead to as well."""
        done = [] if done is None else done
        for start, arm in arms:
            with suppress(Unreached):
                self.land(start)
                self.arrive(done, arm())
        return self.land(done)

    def has_tag(self, value: Either, tag: int) -> ssa.Value:
        return self.emit(W.eq, BOOL, value.tag, self.constant(W64, tag))

    def split(self, value: Value, use: Callable[[Value], Value]) -> Value:
        """What `use` makes of a value, for each class that it may have. One that it has no code for gives up."""
        if not isinstance(value, Either):
            return use(value)
        context, gaps, done = self.context, list[Gap](), Join()
        for index, (tag, member) in enumerate(value.members.items(), 1):
            here, onward = Join(), Join()
            self.fork(self.has_tag(value, tag) if index < len(value.members) else Known(True), here, onward)
            self.land(here)
            self.context = context[tag]
            try:
                result = use(member)
                self.arrive(done, result)
            except Unreached:
                pass
            except Gap as gap:
                gaps.append(gap)
                self.abandon(here[0][0], str(gap))
            finally:
                self.context = context
            if onward:
                self.land(onward)
        if gaps and not done:
            raise gaps[0]
        return self.land(done)  # type: ignore[no-any-return]

    def abandon(self, block: ssa.Block, reason: str) -> None:
        """Make the code that was begun in a block give up, whatever became of it."""
        block.instructions.append(ssa.Call(None, FAIL, [], {"fault": giving_up(reason)}, self.span))

    def without(self, value: Value, constant: Any) -> Value:
        """A value that is known not to be the constant."""
        if isinstance(value, Known) and value.value is constant:
            raise Unreached
        if not isinstance(value, Either):
            return value
        rest = {tag: each for tag, each in value.members.items() if not _is_constant(each, constant)}
        return Either(value.tag, rest) if len(rest) > 1 else next(iter(rest.values()))

    def is_constant(self, value: Value, constant: Any) -> Value:
        """The test `value is constant`, for one that is neither a number nor text."""
        if not isinstance(value, Either):
            return Known(_is_constant(value, constant))
        tag = next((tag for tag, each in value.members.items() if _is_constant(each, constant)), None)
        return Known(False) if tag is None else self.has_tag(value, tag)


def _is_constant(value: Value, constant: Any) -> bool:
    return isinstance(value, Known) and value.value is constant


def _is_like(first: Compound, other: Value) -> bool:
    if not (isinstance(other, Compound) and other.cls is first.cls and len(other.fields) == len(first.fields)):
        return False
    return first.cls is tuple or not first.cls.is_keyed or is_same(first.fields[0], other.fields[0])


def _with_constants(merged: Value, values: Sequence[Value]) -> Value:
    """A value that is one of several, with the fields on which all those of a class agree as constants."""
    if isinstance(merged, Either):
        return Either(merged.tag, {tag: _with_constants(each, values) for tag, each in merged.members.items()})
    if not isinstance(merged, Compound):
        return merged
    members = [one for each in values for one in (each.members.values() if isinstance(each, Either) else [each])]
    sources: list[Any] = [each for each in members if not _is_constant(each, None)]
    if not all(_is_like(merged, each) for each in sources):
        return merged
    columns = zip(merged.fields, *(each.fields for each in sources), strict=True)
    return Compound(
        merged.cls,
        [
            first if isinstance(first, Known) and all(is_same(first, each) for each in others) else own
            for own, first, *others in columns
        ],
    )


class Loop:
    """The header of a loop, which the present path enters. `changing` are the variables that it surely assigns.

    Anything else in the state is taken to stay the same, until a round shows that it does not.
    """

    def __init__(self, flow: Flow, cells: dict[Hashable, Cell], changing: Sequence[tuple[Any, Hashable]]) -> None:
        self.flow, self.cells = flow, cells
        self.header = flow.new_block()
        self.kinds: dict[tuple[Any, Hashable], Kind] = {}
        edge, state = ssa.Edge(self.header), flow.state
        for key, value in list(state.items()):
            holder, field = key
            is_moving = isinstance(holder, Virtual) and field in holder.site.cls.moving  # type: ignore[attr-defined]
            if is_moving or key in changing or _lasting(key) in cells:
                self.kinds[key] = kind = self._widen(key, value)
                edge.arguments += flow.flatten(value, kind)
                state[key] = flow.parameter(self.header, kind)
        flow.block.terminator = ssa.Jump([], [edge])
        flow.block, self.state = self.header, dict(state)

    def _widen(self, key: tuple[Any, Hashable], value: Value) -> Kind:
        return self.flow.kinds.widen(self.cells.setdefault(_lasting(key), Cell()), self.flow.kind_of(value))

    def repeat(self) -> None:
        """End the present path at the header."""
        flow, edge = self.flow, ssa.Edge(self.header)
        for key, before in self.state.items():
            value = flow.state.get(key, before)
            if key in self.kinds:
                edge.arguments += flow.flatten(value, self._widen(key, value))
            elif not is_same(before, value):
                self._widen(key, value)
                flow.kinds.is_stale = True
        flow.block.terminator = ssa.Jump([], [edge], flow.span)


def _lasting(key: tuple[Any, Hashable]) -> Hashable:
    """A key of the state in a form that is the same in the next round."""
    holder, field = key
    return (holder.site, field) if isinstance(holder, Virtual) else key
