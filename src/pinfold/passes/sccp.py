"""Sparse conditional constant propagation (Wegman and Zadeck, 1991), folding through descriptors' evaluators.

mul w64 %1 6 7
br.eq w64 %1 42 @a @b    =>    jmp @a
"""

from __future__ import annotations

from collections import defaultdict

from pinfold.passes.arguments import drop_parameters
from pinfold.passes.fold import Folder
from pinfold.semantics import Constant
from pinfold.ssa import Block, Branch, Call, Const, Edge, Function, Instruction, Jump, Switch, Terminator, Value
from pinfold.ssa.facts import Fact, Unknown, meet
from pinfold.support.pacing import paced

_VARIES = Unknown.VARIES


def propagate_constants(function: Function) -> int:
    """Replace the values and branches that are constant, drop unreachable blocks, and count the changes."""
    facts = _Solver(function).solve()
    changes = 0
    for block in paced(function.blocks):
        end = block.terminator
        if isinstance(end, Branch | Switch) and isinstance(selector := facts.get(end.arguments[0]), Constant):
            block.terminator = Jump([], [_taken(end, selector)], end.span)
            changes += 1
    function.drop_unreachable()
    settled = set()
    for block in paced(function.blocks):
        known: list[Instruction] = []
        for parameter in block.parameters:
            if isinstance(fact := facts[parameter], Constant) and parameter.type.holds(fact.value):
                known.append(Const(parameter, fact.value))
                settled.add(parameter)
        for index, each in enumerate(paced(block.instructions)):
            if type(each) is Call and each.result and isinstance(fact := facts[each.result], Constant):
                block.instructions[index] = Const(each.result, fact.value, each.span)
                changes += 1
        block.instructions[:0] = known
    if settled:
        drop_parameters(function, settled)
    return changes + len(settled)


def _taken(end: Branch | Switch, selector: Constant) -> Edge:
    if isinstance(end, Branch):
        return end.edges[0 if selector.value else 1]
    return end.edges[end.cases.index(selector.value) if selector.value in end.cases else -1]


class _Solver:
    """The worklist that finds a fact for each value that an execution can reach."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.folder = Folder()
        self.facts: dict[Value, Fact] = dict.fromkeys(function.blocks[0].parameters, _VARIES)
        self.reached: set[Block] = set()
        self.followed: set[Edge] = set()
        # Those that read a value while it was a constant, and must look again if it comes to vary.
        self.watchers: dict[Value, list[Call | Terminator | Value]] = defaultdict(list)
        self.blocks = [function.blocks[0]]
        self.fallen: list[Value] = []

    def solve(self) -> dict[Value, Fact]:
        while self.blocks or self.fallen:
            if self.fallen:
                for watcher in paced(self.watchers.pop(self.fallen.pop(), ())):
                    if isinstance(watcher, Terminator):
                        self.visit_terminator(watcher)
                    elif value := watcher.result if isinstance(watcher, Call) else watcher:
                        self.learn(value, _VARIES)
                continue
            block = self.blocks.pop()
            for instruction in paced(block.instructions):
                if isinstance(instruction, Const):
                    self.facts[instruction.result] = instruction.constant
                elif instruction.result:
                    self.facts[instruction.result] = self.evaluate(instruction)
            self.visit_terminator(block.terminator)
        return self.facts

    def learn(self, value: Value, found: Fact) -> None:
        known = self.facts.get(value)
        self.facts[value] = fact = meet(known, found)
        if known is not None and fact is not known:
            self.fallen.append(value)

    def evaluate(self, call: Call) -> Fact:
        operands = []
        for argument in call.arguments:
            if not isinstance(fact := self.facts[argument], Constant):
                return _VARIES
            operands.append(fact.value)
        for argument in call.arguments:
            self.watchers[argument].append(call)
        return self.folder.fold(call, operands) or _VARIES

    def visit_terminator(self, end: Terminator) -> None:
        edges = end.edges
        if isinstance(end, Branch | Switch) and isinstance(selector := self.facts[end.arguments[0]], Constant):
            self.watchers[end.arguments[0]].append(end)
            edges = [_taken(end, selector)]
        for edge in paced(edges):
            if edge in self.followed:
                continue
            self.followed.add(edge)
            for parameter, argument in zip(paced(edge.target.parameters), edge.arguments, strict=True):
                self.watchers[argument].append(parameter)
                self.learn(parameter, self.facts[argument])
            if edge.target not in self.reached:
                self.reached.add(edge.target)
                self.blocks.append(edge.target)
