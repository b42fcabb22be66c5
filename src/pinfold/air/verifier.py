"""The AIR verifier. In a module that passes:

- the stack never underflows, and every path to a label brings values that fit those of the first path;
- a local is assigned on every path to a read, and only with what fits its type;
- a return leaves exactly the results, and no path runs off the end;
- constants, branches and calls pass the same checks and hooks as in SSA.
"""

from __future__ import annotations

from heapq import heappop, heappush

from pinfold.air.flow import Block, LabelRefusal, blocks_of
from pinfold.air.function import Function
from pinfold.air.ir import Branch, Call, Drop, Instruction, Load, Local, Push, Return, Store, Switch
from pinfold.diagnostics import Diagnostic, Span
from pinfold.semantics import Module, Refusal, Semantics, Type
from pinfold.semantics.control import check_constant, check_predicate, check_results, check_switch
from pinfold.semantics.descriptors import check_arguments

MOST_CARRIED = 2048
"""Values left on the stack across a jump. Each is checked at every edge, so this keeps verification linear."""
MOST_BITS = 1 << 30
"""Blocks times the locals that cross between blocks, which is what the check of assignments keeps."""


def verify(module: Module[Function], semantics: Semantics) -> list[Diagnostic]:
    problems: list[Diagnostic] = []
    for function in module.functions.values():
        _Verifier(module, semantics, function, problems).run()
    return problems


class _Underflow(Refusal):
    """After this nothing is known of the stack, so the rest of the block is skipped."""


def _pop(stack: list[Type], count: int) -> tuple[Type, ...]:
    if not 0 <= count <= len(stack):
        raise _Underflow("stack.underflow", f"it takes {count} value(s), and the stack has {len(stack)}")
    popped = tuple(stack[len(stack) - count :])
    del stack[len(stack) - count :]
    return popped


class _Verifier:
    def __init__(
        self, module: Module[Function], semantics: Semantics, function: Function, problems: list[Diagnostic]
    ) -> None:
        self.module = module
        self.semantics = semantics
        self.function = function
        self.problems = problems
        self.stacks: dict[Block, list[Type]] = {}

    def report(self, refusal: Refusal, block: Block | None, index: int, span: Span | None) -> None:
        place = f"function ${self.function.name}"
        if block:
            place += f", block @{block.label.name if block.label else 'entry'}, instruction {index + 1}"
            if index < len(block.steps) and isinstance(step := block.steps[index], Call):
                place += f" ({step.callee.id})"
        self.problems.append(
            Diagnostic(f"verify.{refusal.code}", f"{place}: {refusal.message}", span or self.function.span)
        )

    def run(self) -> None:
        try:
            check_results(self.function.results)
            blocks = blocks_of(self.function.code)
        except Refusal as refusal:
            self.report(refusal, None, 0, refusal.span if isinstance(refusal, LabelRefusal) else None)
            return
        self.stacks[blocks[0]] = []
        for block in blocks:
            if block in self.stacks:
                self.check_block(block, list(self.stacks[block]))
        self.check_assignment(blocks)

    def check_block(self, block: Block, stack: list[Type]) -> None:
        for index, step in enumerate(block.steps):
            try:
                self.check_step(step, stack, block.label is None)
            except Refusal as refusal:
                self.report(refusal, block, index, step.span)
                if isinstance(refusal, _Underflow):
                    return
        try:
            self.check_ending(block, stack)
        except Refusal as refusal:
            self.report(refusal, block, len(block.steps), block.ending.span if block.ending else None)

    def check_step(self, step: Instruction, stack: list[Type], in_entry_block: bool) -> None:
        if type(step) is Load:
            stack.append(step.local.type)
        elif type(step) is Call:
            arguments = _pop(stack, step.count)
            if step.result:
                stack.append(step.result)
            result = self.semantics.check_call(step.callee, arguments, step.attributes, self.module, in_entry_block)
            if result is not step.result:
                check_arguments([step.result] if step.result else [], [result] if result else [], "result")
        elif type(step) is Push:
            stack.append(step.type)
            check_constant(step.type, step.value)
        elif type(step) is Store:
            check_arguments((step.local.type,), _pop(stack, 1), "stored value")
        else:
            assert type(step) is Drop
            _pop(stack, 1)

    def check_ending(self, block: Block, stack: list[Type]) -> None:
        match block.ending:
            case None:
                raise Refusal("function.end", "the code runs off the end of the function")
            case Return():
                check_arguments(self.function.results, stack, "result")
            case Branch():
                check_predicate(*_pop(stack, 1))
            case Switch(cases=cases, targets=targets):
                check_switch(_pop(stack, 1)[0], cases)
                if len(targets) != len(cases) + 1:
                    raise Refusal("terminator.shape", "a switch needs a label for each case, and a default")
        if block.successors and len(stack) > MOST_CARRIED:
            raise Refusal("stack.size", f"the stack passes the limit of {MOST_CARRIED} values across a jump")
        for successor in block.successors:
            expected = self.stacks.setdefault(successor, stack)
            if expected != stack:
                check_arguments(expected, stack, "stack value")

    def check_assignment(self, blocks: list[Block]) -> None:
        """Find, as bit sets, the locals that some path leaves unassigned at each block's start."""
        bits: dict[Local, int] = {}
        early_reads: list[tuple[Block, int, Load]] = []
        stored: dict[Block, set[Local]] = {}
        parameters = set(self.function.parameters)
        for block in blocks:
            assigned = stored[block] = set()
            for index, step in enumerate(block.steps):
                if type(step) is Store:
                    assigned.add(step.local)
                elif type(step) is Load and step.local not in assigned and step.local not in parameters:
                    bits.setdefault(step.local, len(bits))
                    early_reads.append((block, index, step))
        if not early_reads:
            return
        if len(bits) * len(blocks) > MOST_BITS:
            message = f"{len(bits):,} locals across {len(blocks):,} blocks pass the size limit of a function"
            self.report(Refusal("local.limit", message), None, 0, None)
            return
        unassigned = dict.fromkeys(blocks, 0)
        unassigned[blocks[0]] = (1 << len(bits)) - 1
        position = {block: index for index, block in enumerate(blocks)}
        queue, queued = list(range(len(blocks))), set(blocks)
        while queue:
            block = blocks[heappop(queue)]
            queued.remove(block)
            leaving = unassigned[block]
            for local in stored[block]:
                if local in bits:
                    leaving &= ~(1 << bits[local])
            for successor in block.successors:
                if leaving & ~unassigned[successor]:
                    unassigned[successor] |= leaving
                    if successor not in queued:
                        queued.add(successor)
                        heappush(queue, position[successor])
        for block, index, load in early_reads:
            if unassigned[block] >> bits[load.local] & 1:
                refusal = Refusal("local.unassigned", f"some path reads %{load.local.name} before assigning it")
                self.report(refusal, block, index, load.span)
