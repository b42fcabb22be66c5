"""The AIR verifier. In a module that passes:

- the stack never underflows, and every path to a label brings values that fit those of the first path;
- a local is assigned on every path to a read, and only with what fits its type;
- a return leaves exactly the results, and no path runs off the end;
- constants, branches and calls pass the same checks and hooks as in SSA.
"""

from __future__ import annotations

from pinfold.air.assignment import unassigned_at_starts
from pinfold.air.flow import Block, LabelRefusal, blocks_of
from pinfold.air.function import Function
from pinfold.air.ir import Branch, Call, Drop, Instruction, Load, Local, Push, Return, Store, Switch
from pinfold.diagnostics import Diagnostic, Span
from pinfold.semantics import Module, Refusal, Semantics, Type
from pinfold.semantics.control import check_constant, check_predicate, check_results, check_switch
from pinfold.semantics.descriptors import check_arguments
from pinfold.support.pacing import paced

MOST_CARRIED = 2048
"""Values left on the stack across a jump. Each is checked at every edge, so this keeps verification linear."""
MOST_BITS = 1 << 30
"""Blocks times the locals that cross between blocks, which is what the check of assignments keeps."""

_CHUNK_SIZE = 128
_Chunk = tuple[Type, ...]


def verify(module: Module[Function], semantics: Semantics) -> list[Diagnostic]:
    """Every problem in the module. If there is none, the invariants above hold."""
    problems: list[Diagnostic] = []
    for function in module.functions.values():
        _Verifier(module, semantics, function, problems).run()
    return problems


class _Underflow(Refusal):
    """A refusal that leaves the stack unknown, so that the rest of the block is skipped."""


def _pop(stack: list[Type], count: int) -> tuple[Type, ...]:
    if not 0 <= count <= len(stack):
        raise _Underflow("stack.underflow", f"it takes {count} value(s), and the stack has {len(stack)}")
    popped = tuple(stack[len(stack) - count :])
    del stack[len(stack) - count :]
    return popped


def _joined(chunks: list[_Chunk]) -> list[Type]:
    stack: list[Type] = []
    for chunk in chunks:
        stack += chunk
    return stack


class _Verifier:
    """The checks of one function, which add to `problems`."""

    def __init__(
        self, module: Module[Function], semantics: Semantics, function: Function, problems: list[Diagnostic]
    ) -> None:
        self.module = module
        self.semantics = semantics
        self.function = function
        self.problems = problems
        self.stacks: dict[Block, list[_Chunk]] = {}
        self.chunks: dict[_Chunk, _Chunk] = {}

    def report(self, refusal: Refusal, block: Block | None, index: int, span: Span | None) -> None:
        place = f"function ${self.function.name:.200}"
        if block:
            place += f", block @{block.label.name if block.label else 'entry':.200}, instruction {index + 1}"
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
                self.check_block(block, _joined(self.stacks[block]))
        self.check_assignment(blocks)

    def check_block(self, block: Block, stack: list[Type]) -> None:
        for index, step in enumerate(paced(block.steps)):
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
        chunks = self.chunked(stack) if block.successors else []
        for successor in paced(block.successors):
            expected = self.stacks.setdefault(successor, chunks)
            if expected != chunks:
                check_arguments(_joined(expected), stack, "stack value")

    def chunked(self, stack: list[Type]) -> list[_Chunk]:
        """The stack in interned pieces, so that many blocks over one tall stack share its memory."""
        pieces = [tuple(stack[start : start + _CHUNK_SIZE]) for start in range(0, len(stack), _CHUNK_SIZE)]
        return [self.chunks.setdefault(piece, piece) for piece in pieces]

    def check_assignment(self, blocks: list[Block]) -> None:
        """Report each read of a local that some path has left unassigned."""
        bits: dict[Local, int] = {}
        early_reads: dict[Block, list[tuple[int, Load]]] = {}
        stored: dict[Block, set[Local]] = {}
        parameters = set(self.function.parameters)
        for block in blocks:
            assigned = stored[block] = set()
            for index, step in enumerate(paced(block.steps)):
                if type(step) is Store:
                    assigned.add(step.local)
                elif type(step) is Load and step.local not in assigned and step.local not in parameters:
                    bits.setdefault(step.local, len(bits))
                    early_reads.setdefault(block, []).append((index, step))
        if not early_reads:
            return
        if len(bits) * len(blocks) > MOST_BITS:
            message = f"{len(bits):,} locals across {len(blocks):,} blocks pass the size limit of a function"
            self.report(Refusal("local.limit", message), None, 0, None)
            return
        unassigned = unassigned_at_starts(blocks, stored, bits)
        for block, reads in paced(early_reads.items()):
            missing = unassigned[block].to_bytes(len(bits) // 8 + 1, "little")  # A shift would copy the whole set.
            for index, load in paced(reads):
                byte, bit = divmod(bits[load.local], 8)
                if missing[byte] & (1 << bit):
                    message = f"some path reads %{load.local.name:.200} before assigning it"
                    self.report(Refusal("local.unassigned", message), block, index, load.span)
