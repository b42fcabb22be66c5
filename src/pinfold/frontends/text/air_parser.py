"""The parser of AIR text."""

from __future__ import annotations

from collections import defaultdict

from pinfold import air
from pinfold.boundary.exports import Bind, Translation
from pinfold.diagnostics import Source
from pinfold.frontends.text.declarations import Header, TextParser
from pinfold.frontends.tokens import END
from pinfold.packs.control import CALL
from pinfold.semantics import Semantics


def parse_air(source: Source, semantics: Semantics, bind: Bind) -> Translation:
    parser = TextParser(source, "air", semantics, bind)

    def declare(header: Header) -> air.Function:
        parameters = [air.Local(type, token.text[1:] if token else "") for type, token in header.parameters]
        return air.Function(header.name, parameters, header.signature.results, [], header.span)

    return parser.translate(declare, lambda header: _Body(parser, parser.module.functions[header.name]).read())


class _Body:
    """The parser of one function's body."""

    def __init__(self, parser: TextParser, function: air.Function) -> None:
        self.parser = parser
        self.function = function
        self.locals: dict[str, air.Local] = {}
        for local in function.parameters:
            if local.name and self.locals.setdefault(f"%{local.name}", local) is not local:
                parser.abandon(f"%{local.name} is declared twice", function.span, "duplicate")
        self.labels: dict[str, air.Label] = defaultdict(air.Label)

    def read(self) -> None:
        parser = self.parser
        while parser.token.kind not in ("}", END):
            if not parser.attempt(self.statement):
                while parser.token.kind not in ("}", END) and parser.advance().text != ";":
                    pass

    def label(self) -> air.Label:
        token = self.parser.take("<label>", "a label")
        label = self.labels[token.text]
        label.name, label.span = token.text[1:], self.parser.span_of(token)
        return label

    def local(self) -> air.Local:
        token = self.parser.take("<register>", "a local")
        if token.text not in self.locals:
            raise self.parser.abandon(f"{token.text} is not declared", self.parser.span_of(token), "name")
        return self.locals[token.text]

    def statement(self) -> None:
        parser, start = self.parser, self.parser.token.start
        if parser.token.kind == "<label>":
            self.function.code.append(self.label())
            return
        if parser.accept("local"):
            type, token = parser.type(), parser.take("<register>", "a local")
            if token.text in self.locals:
                raise parser.abandon(f"{token.text} is declared twice", parser.span_of(token), "duplicate")
            self.locals[token.text] = air.Local(type, token.text[1:])
        else:
            instruction = self.instruction()
            instruction.span = parser.since(start)
            self.function.code.append(instruction)
        parser.expect(";")

    def instruction(self) -> air.Instruction:
        parser = self.parser
        token = parser.take("<word>", "an instruction")
        match token.text:
            case "push":
                type, written = parser.type(), parser.token
                return air.Push(type, parser.fitted(parser.literal(), type, written))
            case "load":
                return air.Load(self.local())
            case "store":
                return air.Store(self.local())
            case "drop":
                return air.Drop()
            case "call":
                return self.call()
            case "jmp":
                return air.Jump(self.label())
            case "br":
                return air.Branch(self.label(), self.label())
            case "switch":
                parser.expect("[")
                arms = parser.listed(lambda: (parser.key(), self.label()), "]")
                return air.Switch([case for case, _ in arms], [*(label for _, label in arms), self.label()])
            case "ret":
                return air.Return()
            case "unreachable":
                return air.Unreachable()
        raise parser.abandon(f"there is no instruction `{token.text}`", parser.span_of(token))

    def call(self) -> air.Call:
        """Parse a call.

        A callable with no fixed signature is followed by its number of operands and any result type.
        """
        parser, module = self.parser, self.parser.module
        if parser.token.kind == "<global>":
            name = parser.advance().text[1:]
            callee = module.externs.get(name, CALL)
            signature, attributes = (
                module.functions.get(name, callee).signature,
                {"function": name} if callee is CALL else {},
            )
        else:
            callee = parser.callable()
            signature, attributes = callee.signature, {}
        count, result = (len(signature.parameters), next(iter(signature.results), None)) if signature else (0, None)
        if parser.token.kind == "<number>":
            count, result = parser.integer(), parser.type() if parser.accept("->") else None
        return air.Call(callee, count, result, attributes | parser.attributes(callee))
