"""The parser of IL text, which gives SSA.

Most results' types are not written, so blocks are read in an order that puts definitions first, and each call's
descriptor is asked. The parser judges nothing: a call that its descriptor refuses is kept for the verifier to report,
and only what depends on its result is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from pinfold import ssa
from pinfold.boundary.exports import Bind, Translation
from pinfold.diagnostics import Source, suggestion
from pinfold.frontends.text.declarations import BRACES, Header, TextParser
from pinfold.frontends.text.forms import BY_HEAD
from pinfold.frontends.tokens import Token
from pinfold.packs import control, words
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.layouts import plain, slot_at
from pinfold.packs.memory.types import WILD, FunctionPointer, Pointer, Slice, pointer
from pinfold.packs.optionals import NONE
from pinfold.packs.words import SIGN_EXTEND, TRUNCATE, W64, ZERO_EXTEND, Word
from pinfold.semantics import Constant, Descriptor, Refusal, Semantics, Trait, Type
from pinfold.support.deadline import check_deadline
from pinfold.support.graph import reverse_postorder
from pinfold.support.pacing import paced

_DEFAULT_TYPES = {int: W64, float: F64, bool: BOOL, type(None): NONE}
_NUMBERED = re.compile(r"%(0|[1-9][0-9]{0,15})")
_BARE = pointer(plain(0), lasting=True)
_ENDINGS = ("jmp", "br", "switch", "ret", "unreachable")


def parse_il(source: Source, semantics: Semantics, bind: Bind) -> Translation:
    parser = TextParser(source, "il", semantics, bind)
    return parser.translate(
        lambda header: ssa.Function(header.name, header.signature, span=header.span),
        lambda header: _Body(parser, header).read(),
    )


class _Unknowable(Exception):
    """The signal that an operand comes from an instruction that was refused."""


class _Body:
    """The parser of one function's body."""

    def __init__(self, parser: TextParser, header: Header) -> None:
        self.parser = parser
        self.header = header
        self.function: ssa.Function = parser.module.functions[header.name]
        self.blocks: dict[str, ssa.Block] = {}
        self.statements: dict[ssa.Block, list[int]] = {}
        self.targets: dict[ssa.Block, list[str]] = {}
        self.ids: dict[str, int] = {}
        self.values: dict[str, ssa.Value] = {}
        self.early: dict[str, ssa.Value] = {}
        self.refused: set[str] = set()

    def read(self) -> None:
        parser, function = self.parser, self.function
        self.outline()
        if not function.blocks:
            return
        order = reverse_postorder(function.blocks[0], self.successors)
        for block in dict.fromkeys([*order, *function.blocks]):
            self.builder = ssa.Builder(parser.module, function, block)
            starts = self.statements[block]
            for start in starts:
                parser.seek(start)
                self.result: Token | None = None
                ends = parser.token.text.partition(".")[0] in _ENDINGS
                if ends != (start == starts[-1]):
                    what = (
                        "nothing may follow this in its block"
                        if ends
                        else f"{block} must end with `jmp`, `br`, `switch`, `ret` or `unreachable`"
                    )
                    parser.abandon(what, code="terminator")
                try:
                    if parser.attempt(self.statement):
                        continue
                except _Unknowable:
                    pass
                self.abandon_statement(start)

    def successors(self, block: ssa.Block) -> list[ssa.Block]:
        check_deadline()
        return [self.blocks[label] for label in self.targets[block] if label in self.blocks]

    def abandon_statement(self, start: int) -> None:
        """Mark the registers that a failed statement would have defined, so that their uses are not reported too."""
        self.parser.seek(start)
        while self.parser.token.text not in (";", "}", ""):
            token = self.parser.advance()
            if token.kind == "<register>" and token.text not in self.values:
                self.refused.add(token.text)

    def outline(self) -> None:
        """Find the blocks, their parameters and where their statements start."""
        parser, function = self.parser, self.function
        end, depth = self.header.end, 0
        parameters = (token for _, token in self.header.parameters if token)
        for token in paced(chain(parameters, parser.tokens[parser.index : end])):
            if token.kind == "<register>" and _NUMBERED.fullmatch(token.text):
                self.ids[token.text] = int(token.text[1:])
        function.next_id = max(self.ids.values(), default=-1) + 1
        while parser.index < end:
            if parser.token.kind == "<label>":
                parser.attempt(self.block_header)
            elif function.blocks:
                self.statements[function.blocks[-1]].append(parser.index)
                while parser.index < end and (depth or parser.token.text != ";"):
                    token = parser.advance()
                    depth += BRACES.get(token.kind, 0)
                    if token.kind == "<label>":
                        self.targets[function.blocks[-1]].append(token.text)
                parser.accept(";")
            else:
                parser.unexpected("a label such as `@entry`")
                return
        for block in function.blocks:
            if not self.statements[block]:
                parser.abandon(f"{block} of ${function.name} is empty", self.header.span, "terminator")

    def block_header(self) -> None:
        parser, token = self.parser, self.parser.advance()
        block = ssa.Block(token.text[1:])
        if token.text in self.blocks:
            parser.abandon(f"{token.text} is defined twice", parser.span_of(token), "verify.block.duplicate")
        self.blocks[token.text], self.statements[block], self.targets[block] = block, [], []
        if not self.function.blocks:
            block.parameters = [self.define(name, type) for type, name in self.header.parameters]
        self.function.blocks.append(block)
        if parser.accept("("):
            declared = parser.listed(lambda: (parser.type(), parser.take("<register>", "a register")), ")")
            block.parameters += [self.define(name, type) for type, name in declared]

    def new_value(self, name: str, type: Type) -> ssa.Value:
        value = self.function.new_value(type)
        value.id, value.name = self.ids.setdefault(name, value.id), name
        return value

    def define(self, token: Token | None, type: Type) -> ssa.Value:
        if token is None:
            return self.function.new_value(type)
        value = self.early.pop(token.text) if token.text in self.early else self.new_value(token.text, type)
        self.values[token.text] = value
        value.type = type
        return value

    def destination(self) -> None:
        self.result = self.parser.take("<register>", "a register for the result")

    def emit(
        self, callee: Descriptor, operands: list[ssa.Value], attributes: dict[str, Any], declared: Type | None = None
    ) -> None:
        """Append a call, and define its result with the type that is `declared` or that its descriptor gives."""
        builder = self.builder
        call = ssa.Call(None, callee, operands, attributes, builder.span)
        builder.block.instructions.append(call)
        try:
            entry = builder.block is self.function.blocks[0]
            inferred = callee.result_of(tuple(value.type for value in operands), attributes, builder.module, entry)
        except Refusal:
            inferred = callee.signature.results[0] if callee.signature and callee.signature.results else None
            if self.result and not (declared or inferred):
                self.refused.add(self.result.text)
                return
        if isinstance(inferred, Pointer):
            self.parser.count_parts(inferred.layout)
        if self.result or inferred:
            call.result = self.define(self.result, declared or inferred or W64)

    def operand(self, wanted: Type | None = None) -> ssa.Value:
        """Parse a register, a constant or an address, converted to `wanted` where IL does that implicitly."""
        parser, token = self.parser, self.parser.token
        if parser.at_literal():
            value = parser.literal()
            suits = (
                wanted is not None and not isinstance(wanted, Pointer | Slice | FunctionPointer) and wanted is not WILD
            )
            if parser.accept(":"):
                type = parser.type()
            else:
                type = wanted if suits and wanted else _DEFAULT_TYPES[value.__class__]
            return self.read_as(self.builder.constant(Constant(type, parser.fitted(value, type, token))), wanted)
        if token.kind == "<global>":
            callee, attributes = self.address(parser.advance())
            return self.read_as(self.builder.call(callee, **attributes), wanted)
        name = parser.take("<register>", "a register or a constant").text
        if name not in self.values:
            if name in self.refused:
                raise _Unknowable
            return self.early.setdefault(name, self.new_value(name, wanted or W64))
        return self.read_as(self.values[name], wanted)

    def address(self, token: Token) -> tuple[Descriptor, dict[str, Any]]:
        module, name = self.parser.module, token.text[1:]
        if name in module.data:
            return memory.DATA_ADDRESS, {"data": module.data[name]}
        if name not in module.functions:
            problem = "is an extern, which has no address" if name in module.externs else "is not defined"
            raise self.parser.abandon(f"{token.text} {problem}", self.parser.span_of(token), "name")
        return memory.FUNCTION_ADDRESS, {"function": name}

    def read_as(self, value: ssa.Value, wanted: Type | None) -> ssa.Value:
        """A value converted implicitly to `wanted`. A word may be read at another width, and a pointer as a word."""
        call = self.builder.call
        if value.type is wanted or not (isinstance(wanted, Word) or wanted is BOOL):
            return value
        if isinstance(value.type, Pointer) or value.type is WILD:
            value = call(self.to_integer(), value)
        if value.type in ZERO_EXTEND:
            value = call(ZERO_EXTEND[value.type], value)
        if value.type is not W64 or wanted is W64:
            return value
        return (
            call(words.W.ne, value, self.builder.constant(Constant(W64, 0)))
            if wanted is BOOL
            else call(TRUNCATE[wanted], value)
        )

    def to_integer(self) -> Descriptor:
        return memory.ADDRESS if "unsafe" in self.parser.semantics.capabilities else memory.HIDDEN_ADDRESS

    def arguments(self, types: Iterable[Type]) -> list[ssa.Value]:
        wanted = iter(types)
        return self.parser.listed(lambda: self.operand(next(wanted, None)), ")")

    def statement(self) -> None:
        parser, start = self.parser, self.parser.index
        while parser.token.text not in (";", "") and parser.index < start + 200:
            parser.advance()
        self.builder.span = parser.since(parser.tokens[start].start)
        parser.seek(start)
        token = parser.take("<word>", "an instruction")
        head = token.text
        if f"{head} {parser.token.text}" in BY_HEAD:
            head += f" {parser.advance().text}"
        if head.partition(".")[0] in _ENDINGS:
            self.builder.block.terminator = self.terminator(token)
        elif head == "call":
            self.call()
        elif head == "apply":
            self.apply()
        elif head == "copy" and parser.peek().kind == "<global>":
            self.destination()
            callee, attributes = self.address(parser.advance())
            self.emit(callee, [], attributes)
        elif head in ("load", "sload", "store"):
            self.access(head)
        elif head in ("zext", "sext") and parser.accept("w64"):
            self.destination()
            self.emit(control.COPY, [self.operand(W64)], {})
        elif head in BY_HEAD:
            self.formed(*BY_HEAD[head])
        else:
            callee = self.typed_callable(head, token)
            assert callee.signature
            self.destination()
            operands = [self.operand(type) for type in callee.signature.parameters]
            self.emit(callee, operands, parser.attributes(callee))
        parser.expect(";")

    def typed_callable(self, opcode: str, token: Token) -> Descriptor:
        """Parse the type after an opcode, and give the callable that the two name."""
        parser = self.parser
        written = parser.advance().text if parser.token.kind == "<word>" else ""
        compares_addresses = written == "ptr" and opcode in ("eq", "ne", "ult")
        callee = parser.semantics.get(f"{opcode}.{'w64' if compares_addresses else written}")
        if callee is None or callee.signature is None:
            known = (
                {id.partition(".")[0] for id in parser.semantics.ids()} | BY_HEAD.keys() | {"call", "sload", *_ENDINGS}
            )
            if forms := [f"`{head}`" for head in BY_HEAD if head.startswith(f"{opcode} ")]:
                message = f"expected {' or '.join(forms)}"
            elif opcode in known:
                message = f"`{opcode}` cannot be used on `{written}`"
            else:
                message = f"there is no instruction `{opcode}`{suggestion(opcode, sorted(known))}"
            raise parser.abandon(message, parser.span_of(token), "verify.call.unknown")
        return callee

    def formed(self, callee: Descriptor, form: list[str]) -> None:
        """Parse the operands and attributes of a callable by its row of `FORMS`."""
        parser, operands, attributes = self.parser, [], {}
        for part in form:
            if part == "%":
                self.destination()
            elif part in callee.required:
                if parser.token.kind == "<register>":
                    raise parser.abandon(
                        f"the {part if part != 'layout' else 'size'} must be a constant; index with `elem` or a slice",
                        code="verify.memory.constant",
                    )
                attributes[part] = parser.attribute(callee, part)
            else:
                operands.append(self.operand(parser.semantics.types.get(part)))
        if "stride" in callee.required and "stride" not in attributes:
            attributes["stride"] = operands[0].type.layout.size if isinstance(operands[0].type, Slice) else 1
        self.emit(self.to_integer() if callee is memory.HIDDEN_ADDRESS else callee, operands, attributes)

    def access(self, head: str) -> None:
        """Parse a load or a store. A bare `ptr` or `slice` means whichever the slot holds."""
        parser = self.parser
        bare = parser.token.text in ("ptr", "slice") and parser.peek().text != "("
        if bare:
            parser.advance()
        type = None if bare else parser.type(lasting=True)
        operands = [self.operand(type)] if head == "store" else []
        if head != "store":
            self.destination()
        base = self.operand()
        if parser.token.kind == "<register>":
            raise parser.abandon(
                "the offset must be a constant; index with `elem` or a slice", code="verify.memory.constant"
            )
        offset = parser.integer()
        type = type or (slot_at(base.type.layout, offset) if isinstance(base.type, Pointer) else None) or _BARE
        callee, attributes = memory.STORE if head == "store" else memory.LOAD, {"type": type, "offset": offset}
        if head == "sload" and type in SIGN_EXTEND:
            result, self.result = self.result, None
            self.emit(callee, [base], attributes)
            loaded, self.result = self.builder.block.instructions[-1].result, result
            if loaded is None:
                raise _Unknowable
            callee, base, attributes = SIGN_EXTEND[type], loaded, {}
        self.emit(callee, [*operands, base], attributes, None if head == "store" or not attributes else type)

    def call(self) -> None:
        parser, declared = self.parser, None
        if parser.token.kind not in ("<global>", "<register>"):
            declared = parser.type(lasting=True)
            self.destination()
        operands, attributes = [], {}
        parameters: Sequence[Type]
        if parser.token.kind == "<global>":
            name = parser.advance().text[1:]
            callee = parser.module.externs.get(name, control.CALL)
            known = parser.module.functions.get(name, callee).signature
            attributes, parameters = (
                {"function": name} if callee is control.CALL else {},
                known.parameters if known else (),
            )
        else:
            callee, operands = memory.CALL_INDIRECT, [self.operand()]
            parameters = operands[0].type.signature.parameters if isinstance(operands[0].type, FunctionPointer) else ()
        parser.expect("(")
        self.emit(callee, operands + self.arguments(parameters), attributes, declared)

    def apply(self) -> None:
        parser = self.parser
        if parser.token.kind == "<register>":
            self.destination()
        callee = parser.callable()
        parser.expect("(")
        operands = self.arguments(callee.signature.parameters if callee.signature else ())
        self.emit(callee, operands, parser.attributes(callee))

    def edge(self) -> ssa.Edge:
        parser, token = self.parser, self.parser.take("<label>", "a label")
        if token.text not in self.blocks:
            message = f"${self.function.name} has no block {token.text}{suggestion(token.text, self.blocks)}"
            raise parser.abandon(message, parser.span_of(token), "name")
        target = self.blocks[token.text]
        return ssa.Edge(target, self.arguments(value.type for value in target.parameters) if parser.accept("(") else [])

    def terminator(self, token: Token) -> ssa.Terminator:
        parser, span = self.parser, self.builder.span
        match token.text.split(".", 1):
            case ["jmp"]:
                return ssa.Jump([], [self.edge()], span)
            case ["br"]:
                return ssa.Branch([self.operand(BOOL)], [self.edge(), self.edge()], span)
            case ["br", comparison]:
                callee = self.typed_callable(comparison, token)
                if Trait.COMPARISON not in callee.traits or not callee.signature:
                    raise parser.abandon(f"`{comparison}` is not a comparison", parser.span_of(token))
                self.emit(callee, [self.operand(type) for type in callee.signature.parameters], {})
                test = self.builder.block.instructions[-1].result
                assert test
                return ssa.Branch([test], [self.edge(), self.edge()], span)
            case ["switch"]:
                return self.switch()
            case ["ret"]:
                wanted, values = iter(self.function.signature.results), list[ssa.Value]()
                while parser.token.text != ";" and (not values or parser.accept(",")):
                    values.append(self.operand(next(wanted, None)))
                return ssa.Return(values, [], span)
            case ["unreachable"]:
                return ssa.Unreachable([], [], span)
        raise parser.abandon(f"there is no instruction `{token.text}`", parser.span_of(token), "verify.call.unknown")

    def switch(self) -> ssa.Switch:
        parser = self.parser
        type = parser.type()
        selector = self.operand(type)
        parser.expect("[")
        arms = parser.listed(partial(self.arm, type), "]")
        edges = [edge for _, edge in arms] + [self.edge()]
        return ssa.Switch([selector], edges, self.builder.span, [case for case, _ in arms])

    def arm(self, type: Type) -> tuple[Any, ssa.Edge]:
        token = self.parser.token
        return self.parser.fitted(self.parser.literal(), type, token), self.edge()
