"""The SSA verifier. In a module that passes:

- value ids and block labels are unique in their function;
- the entry block takes the function's parameters and has no predecessor;
- every use comes after its definition in the block, or in a block that the definition dominates;
- each terminator has its shape, and each edge and return fits the declared types;
- each constant belongs to its type;
- each call is described, granted, and accepted by its descriptor.

Everything else, pointer provenance included, lives in descriptors' hooks. Each instruction is looked at once.
"""

from __future__ import annotations

from pinfold.diagnostics import Diagnostic, Span
from pinfold.semantics import Module, Refusal, Semantics
from pinfold.semantics.control import check_constant, check_predicate, check_results, check_switch
from pinfold.semantics.descriptors import check_arguments
from pinfold.ssa.ir import Block, Branch, Call, Const, Function, Jump, Return, Switch, Terminator, Unreachable, Value
from pinfold.support.pacing import paced


def verify(module: Module[Function], semantics: Semantics) -> list[Diagnostic]:
    """Every problem in the module. If there is none, the invariants above hold."""
    problems: list[Diagnostic] = []
    for function in module.functions.values():
        _Verifier(module, semantics, function, problems).run()
    return problems


class _Verifier:
    """The checks of one function, which add to `problems`."""

    def __init__(
        self, module: Module[Function], semantics: Semantics, function: Function, problems: list[Diagnostic]
    ) -> None:
        self.module = module
        self.semantics = semantics
        self.function = function
        self.problems = problems
        self.blocks = set(function.blocks)
        self.definitions: dict[Value, tuple[Block, int]] = {}

    def report(self, refusal: Refusal, block: Block | None, what: str, span: Span | None) -> None:
        place = f"function ${self.function.name:.200}" + (f", block {block!r:.200}, {what}" if block else "")
        self.problems.append(Diagnostic(f"verify.{refusal.code}", f"{place}: {refusal.message}", span))

    def run(self) -> None:
        function = self.function
        try:
            check_results(function.signature.results)
            self.check_graph()
        except Refusal as refusal:
            self.report(refusal, None, "", function.span)
            return
        self.find_definitions()
        self.dominators = function.dominators()
        for block in function.blocks:
            written = 0  # The text form has constants in line, so they are not counted.
            for index, instruction in enumerate(paced([*block.instructions, block.terminator])):
                if type(instruction) is not Const:
                    written += 1
                try:
                    if type(instruction) is Call:
                        self.check_call(instruction, block, index)
                    elif isinstance(instruction, Const):
                        check_constant(instruction.result.type, instruction.value)
                    else:
                        self.check_terminator(block.terminator, block, index)
                except Refusal as refusal:
                    name = (
                        instruction.callee.id if isinstance(instruction, Call) else type(instruction).__name__.lower()
                    )
                    self.report(refusal, block, f"instruction {written or 1} ({name})", instruction.span)

    def check_graph(self) -> None:
        blocks = self.function.blocks
        if not blocks:
            raise Refusal("block.none", "a function needs a block")
        if len({block.label for block in blocks}) != len(blocks):
            raise Refusal("block.duplicate", "two blocks have one label")
        if tuple(value.type for value in blocks[0].parameters) != self.function.signature.parameters:
            raise Refusal("block.entry", "the entry block must take exactly the function's parameters")
        if any(edge.target not in self.blocks for block in paced(blocks) for edge in block.terminator.edges):
            raise Refusal("edge.foreign", "an edge leaves the function")

    def find_definitions(self) -> None:
        ids = set()
        for block in self.function.blocks:
            defined: list[tuple[Value | None, int]] = [(value, -1) for value in block.parameters]
            defined += [(instruction.result, index) for index, instruction in enumerate(paced(block.instructions))]
            for value, index in paced(defined):
                if value is None:
                    continue
                if value.id in ids:
                    span = block.instructions[index].span if index >= 0 else self.function.span
                    self.report(Refusal("value.duplicate", f"{value} is defined twice"), block, "definitions", span)
                ids.add(value.id)
                self.definitions[value] = (block, index)

    def check_uses(self, values: list[Value], block: Block, index: int) -> None:
        for value in values:
            definition = self.definitions.get(value)
            if definition is None:
                raise Refusal("value.undefined", f"{value} is never defined")
            home, position = definition
            if home is block:
                if position >= index:
                    raise Refusal("value.order", f"{value} is used before its definition")
            elif block in self.dominators.children and not self.dominators.dominates(home, block):
                raise Refusal("value.dominance", f"{value} is defined in {home}, which some path here avoids")

    def check_call(self, call: Call, block: Block, index: int) -> None:
        self.check_uses(call.arguments, block, index)
        types = tuple([value.type for value in call.arguments])
        entry = block is self.function.blocks[0]
        result = self.semantics.check_call(call.callee, types, call.attributes, self.module, entry)
        if result is None or call.result is None:
            if result or call.result:
                raise Refusal("call.result", "the call has no result" if call.result else "its result needs a value")
        elif call.result.type is not result and (reason := call.result.type.refuses(result)):
            raise Refusal("call.result", f"its result: {reason}")

    def check_terminator(self, end: Terminator, block: Block, index: int) -> None:
        self.check_uses(end.arguments, block, index)
        types = [value.type for value in end.arguments]
        shapes = {Jump: (0, 1), Branch: (1, 2), Unreachable: (0, 0), Return: (len(types), 0)}
        shape = (1, len(end.cases) + 1) if isinstance(end, Switch) else shapes.get(type(end))
        if (len(types), len(end.edges)) != shape:
            raise Refusal("terminator.shape", "it has the wrong number of operands or edges")
        match end:
            case Branch():
                check_predicate(types[0])
            case Switch():
                check_switch(types[0], end.cases)
            case Return():
                check_arguments(self.function.signature.results, types, "result")
        for edge in paced(end.edges):
            if edge.target is self.function.blocks[0]:
                raise Refusal("edge.entry", "the entry block may have no predecessor")
            self.check_uses(edge.arguments, block, index)
            if edge.arguments or edge.target.parameters:
                declared = [value.type for value in edge.target.parameters]
                check_arguments(declared, [value.type for value in edge.arguments], f"{edge.target} argument")
