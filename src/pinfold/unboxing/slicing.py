"""Splits a pure function in two, so that a call with no machine code does not take the rest with it.

    f(s, x):  a = slow(s)                 bytecode(s):            ret slow(s)
              ret a * x, x + 1     =>     native(s, x, a, bad):   if bad: give up
                                                                  ret a * x, x + 1

Both are slices (Weiser, 1981). A node is *slow* if it is one of the calls, or if it needs from a slow node what a
column cannot hold: an object, a value from the same turn of a loop, or a branch on either. The native slice has all
other nodes. The bytecode slice has the slow ones and what they need, so a row runs one only if it reaches it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pinfold import ssa
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import PAYLOAD, SOME, payload_of
from pinfold.packs.values.census import BEGIN
from pinfold.packs.values.containers import BOX, FIELD
from pinfold.packs.values.objects import CHECKED, DECLARED_FIELD
from pinfold.packs.values.types import ADMIT, ASSUME, DATE, STR
from pinfold.packs.words import W64
from pinfold.semantics import Signature, TypeTrait
from pinfold.ssa.ir import resolve
from pinfold.ssa.loops import find_loops
from pinfold.support.deadline import check_deadline
from pinfold.support.graph import Dominators, reverse_postorder

_IN_COLUMNS = frozenset({BOOL, W64, F64, STR, DATE})
_PASSING_ON = frozenset({BOX, FIELD, DECLARED_FIELD, CHECKED, ADMIT, ASSUME, PAYLOAD, SOME})
"""These give their operand or a part of it, so what they give of the host's values never changes either."""

Node = ssa.Call | ssa.Const | ssa.Value | ssa.Block
"""An instruction, a parameter, or a block, which stands for its terminator."""


class Slices(NamedTuple):
    """`native` takes the function's inputs, the values that were given, and then those that `bytecode` finds for it.

    `bytecode` takes the inputs at the positions `reads`. It gives those values, and then the function's results at the
    positions `results`, which `native` leaves out. Beside it, `native` takes last whether it has failed for the row.
    """

    native: ssa.Function
    bytecode: ssa.Function | None
    reads: Sequence[int]
    results: Sequence[int]


def with_one_return(function: ssa.Function) -> ssa.Function:
    """A copy whose last block alone returns, and does nothing else."""
    copy = function.copy()
    copy.drop_unreachable()
    last = copy.new_block()
    last.parameters = list(map(copy.new_value, copy.signature.results))
    last.terminator = ssa.Return(list(last.parameters), [])
    for block in copy.blocks:
        if isinstance(end := block.terminator, ssa.Return):
            block.terminator = ssa.Jump([], [ssa.Edge(last, end.arguments)], end.span)
    copy.blocks.append(last)
    return copy


def _closure(starts: Iterable[Node], onward: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found, pending = set[Node](), list(starts)
    while pending:
        check_deadline()
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += onward(node)
    return found


class Dependences:
    """The dependence graph of a function that has one return. A path that can only raise is no part of it."""

    def __init__(self, function: ssa.Function) -> None:
        self.function, self.incoming, self.last = function, function.incoming(), function.blocks[-1]
        self.joins = Dominators(self.last, lambda block: [source for source, _ in self.incoming[block]]).parents
        """For each block, the first that all its paths to the return go on to."""
        self.block_of: dict[Node, ssa.Block] = {}
        self.source: dict[ssa.Value, Node] = {}
        for block in function.blocks:
            if block in self.joins or block is self.last:
                self.block_of |= dict.fromkeys([*block.parameters, *block.instructions, block], block)
                self.source |= {each: each for each in block.parameters}
                self.source |= {each.result: each for each in block.instructions if each.result}
        self.loop_of: dict[ssa.Block, ssa.Block] = {}
        """The header of the outermost loop around a block."""
        for loop in reversed(find_loops(function)):
            outermost = self.loop_of.setdefault(loop.header, loop.header)
            self.loop_of |= dict.fromkeys([*loop.blocks, *(inner.header for inner in loop.inner)], outermost)
        self.controls = self._controls()
        self.aliases = self._aliases()

    def onward(self, block: ssa.Block) -> list[ssa.Edge]:
        return [edge for edge in block.terminator.edges if edge.target in self.block_of]

    def _controls(self) -> dict[ssa.Block, list[ssa.Block]]:
        """For each block, those whose branch decides whether it runs (Ferrante, Ottenstein and Warren, 1987)."""
        controls = defaultdict[ssa.Block, list[ssa.Block]](list)
        for block, join in self.joins.items():
            for edge in self.onward(block):
                below = edge.target
                while below is not join:
                    check_deadline()
                    controls[below].append(block)
                    below = self.joins[below]
        return controls

    def reads(self, node: Node) -> Iterator[tuple[ssa.Value, ssa.Block]]:
        """The values that a node reads, each with the block in which it does so."""
        block = self.block_of[node]
        if isinstance(node, ssa.Value):
            at = block.parameters.index(node)
            yield from ((edge.arguments[at], source) for source, edge in self.incoming[block])
        elif isinstance(node, ssa.Call):
            yield from ((each, block) for each in node.arguments if node.callee is not BEGIN)
        elif isinstance(node, ssa.Block) and node is not self.last:
            yield from ((each, block) for each in node.terminator.arguments)

    def deciders(self, node: Node) -> list[ssa.Block]:
        """The blocks whose branch decides whether a node runs, or which value a parameter gets."""
        block = self.block_of[node]
        if not isinstance(node, ssa.Value):
            return self.controls[block]
        sources = [source for source, _ in self.incoming[block]]
        own = [source for source in sources if len(self.onward(source)) > 1]
        return [*own, *(each for source in sources for each in self.controls[source])]

    def _aliases(self) -> dict[Node, list[Node]]:
        """For each node with an object that may change, all the nodes that may have the same object or a part of it."""
        frozen = set(self.function.blocks[0].parameters)
        parents, firsts = dict[ssa.Value, ssa.Value](), dict[Node, ssa.Value]()
        for node in self.block_of:
            if isinstance(node, ssa.Block) or self.block_of[node] is self.last:
                continue
            result = node if isinstance(node, ssa.Value) else node.result
            held = [
                each for each, _ in self.reads(node) if TypeTrait.MUTABLE in each.type.traits and each not in frozen
            ]
            is_passed_on = isinstance(node, ssa.Call) and node.callee in _PASSING_ON and not held
            if result and (is_passed_on or isinstance(node, ssa.Const)):
                frozen.add(result)
            elif result and result not in frozen and TypeTrait.MUTABLE in result.type.traits:
                held.append(result)
            for each in held:
                first, other = resolve(parents, firsts.setdefault(node, each)), resolve(parents, each)
                if other is not first:
                    parents[other] = first
        classes = defaultdict[ssa.Value, list[Node]](list)
        for node, value in firsts.items():
            classes[resolve(parents, value)].append(node)
        return {node: members for members in classes.values() for node in members}

    def _changes(self, node: Node) -> bool:
        return isinstance(node, ssa.Call) and not node.callee.repeatable

    def slow_nodes(self, starts: Iterable[Node]) -> set[Node]:
        """The nodes that can only run where these do."""
        followers, spread = defaultdict[Node, list[Node]](list), set[int]()
        for node in self.block_of:
            for decider in self.deciders(node):
                followers[decider].append(node)
            for value, block in self.reads(node):
                source = self.source[value]
                loop = self.loop_of.get(self.block_of[source])
                is_in_turn = loop is not None and loop is self.loop_of.get(block)
                if is_in_turn or payload_of(value.type) not in _IN_COLUMNS:
                    followers[source].append(node)

        def onward(node: Node) -> list[Node]:
            aliases = self.aliases.get(node, [])
            if not self._changes(node) or id(aliases) in spread:
                return followers[node]
            spread.add(id(aliases))
            return followers[node] + aliases

        return _closure(starts, onward)

    def needed_by(self, slow: Collection[Node]) -> set[Node]:
        """The nodes that these need, with each test before them that may raise, since they may rely on it."""
        places = [self.block_of[each] for each in slow if self.block_of[each] is not self.last]
        before = reverse_postorder(
            self.last, lambda at: places if at is self.last else [each for each, _ in self.incoming[at]]
        )
        guards = [block for block in before if len(self.onward(block)) < len(block.terminator.edges)]
        spread = set[int]()

        def onward(node: Node) -> list[Node]:
            found = [*(self.source[value] for value, _ in self.reads(node)), *self.deciders(node)]
            if (aliases := self.aliases.get(node)) and id(aliases) not in spread:
                spread.add(id(aliases))
                found += filter(self._changes, aliases)
            return found

        return _closure([*slow, *guards], onward)

    def keep(self, nodes: Collection[Node], inputs: list[ssa.Value], results: Sequence[int]) -> ssa.Function:
        """A function of some nodes, which gives some of the results. It goes straight past any other branch."""
        old = self.function
        twins = {block: ssa.Block(block.label) for block in old.blocks if block in self.block_of}
        twins[old.blocks[0]].parameters, failing = inputs, ssa.Block("#fail")

        def follow(edge: ssa.Edge) -> ssa.Edge:
            pairs = zip(edge.target.parameters, edge.arguments, strict=True)
            return ssa.Edge(twins.get(edge.target, failing), [value for each, value in pairs if each in nodes])

        for block, twin in twins.items():
            end, onward = block.terminator, self.onward(block)
            twin.parameters = twin.parameters or [
                each for each in block.parameters if each in nodes and block is not old.blocks[0]
            ]
            twin.instructions = [each for each in block.instructions if each in nodes]
            if block is self.last:
                twin.terminator = ssa.Return([block.parameters[at] for at in results], [])
            elif block in nodes and isinstance(end, ssa.Branch):
                twin.terminator = ssa.Branch(list(end.arguments), list(map(follow, end.edges)), end.span)
            else:
                edge = follow(onward[0]) if len(onward) == 1 else ssa.Edge(twins[self.joins[block]])
                twin.terminator = ssa.Jump([], [edge], end.span)
        signature = Signature(tuple(each.type for each in inputs), tuple(old.signature.results[at] for at in results))
        made = ssa.Function(old.name, signature, [*twins.values(), failing], old.span, old.next_id)
        made.drop_unreachable()
        return made


def split(graph: Dependences, calls: Collection[Node], given: Sequence[ssa.Call]) -> Slices:
    """`calls` may include results, as the last block's parameters. The values of `given` come from elsewhere."""
    inputs, results = graph.function.blocks[0].parameters, graph.last.parameters
    slow = graph.slow_nodes(calls)
    # A result that is just a slow node's value need not pass through the kernel.
    slow |= {each for each in results if all(graph.source[value] in slow for value, _ in graph.reads(each))}
    quick = {node for node in graph.block_of if node not in slow and getattr(node, "callee", None) is not BEGIN}
    quick -= set(given)
    crossing = [value for node in graph.block_of if node in quick for value, _ in graph.reads(node)]
    values = [each for each in dict.fromkeys(crossing) if graph.source[each] in slow]
    found = [each.result for each in given if each.result]
    values = [each for each in values if each not in found]
    own = [at for at, each in enumerate(results) if each not in slow]
    native = graph.keep(quick, [*inputs, *found, *values], own)
    if not slow:
        return Slices(native, None, (), ())
    _give_up_on_flag(native)
    needed, others = graph.needed_by(slow), [at for at, each in enumerate(results) if each in slow]
    reads = [at for at, each in enumerate(inputs) if each in needed]
    begins = [call for call in graph.function.calls() if call.callee is BEGIN]
    roots = {each for call in begins for each in call.arguments if _is_of(graph, each, needed)}
    bytecode = graph.keep(
        {*needed, *begins, *map(graph.source.__getitem__, roots)}, [inputs[at] for at in reads], others
    )
    bytecode = bytecode.copy()
    for call in bytecode.calls():
        if call.callee is BEGIN:
            call.arguments = [each for each in call.arguments if each in roots]
    _also_give(bytecode, values)
    return Slices(native, bytecode, reads, others)


def _is_of(graph: Dependences, value: ssa.Value, needed: Collection[Node]) -> bool:
    """Whether a value is one of those inputs, or one of them as an object."""
    source = graph.source[value]
    return source in needed if isinstance(source, ssa.Value) else all(each in needed for each, _ in graph.reads(source))


def _give_up_on_flag(function: ssa.Function) -> None:
    first, failing, body = function.new_block(), function.new_block(), function.blocks[0]
    first.parameters, body.parameters = [*body.parameters, function.new_value(BOOL)], []
    first.terminator = ssa.Branch([first.parameters[-1]], [ssa.Edge(failing), ssa.Edge(body)])
    function.blocks = [first, failing, *function.blocks]
    function.signature = function.signature._replace(parameters=(*function.signature.parameters, BOOL))


def _also_give(function: ssa.Function, values: Sequence[ssa.Value]) -> None:
    """Put before the results the last of each value that was computed, or its type's zero. Every block carries them."""
    entry = function.blocks[0]
    zeros = [ssa.Const(function.new_value(each.type), each.type.zero) for each in values]
    entry.instructions[:0] = zeros
    for block in function.blocks:
        check_deadline()
        defined = {*block.parameters, *(each.result for each in block.instructions)}
        before = [each.result if block is entry else function.new_value(each.result.type) for each in zeros]
        block.parameters += [] if block is entry else before
        after = [value if value in defined else earlier for value, earlier in zip(values, before, strict=True)]
        for edge in block.terminator.edges:
            edge.arguments += after
        if isinstance(block.terminator, ssa.Return):
            block.terminator.arguments[:0] = after
    results = (*(each.type for each in values), *function.signature.results)
    function.signature = function.signature._replace(results=results)
