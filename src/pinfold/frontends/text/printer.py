"""The printer of both IRs. Registers, labels and locals are numbered afresh, so the text is canonical."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, assert_never

from pinfold import air, ssa
from pinfold.errors import Fault
from pinfold.frontends.text.forms import FORMS
from pinfold.packs.bools import BOOL
from pinfold.packs.control import CALL
from pinfold.packs.floats import F64
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.layouts import Layout, Named, Target
from pinfold.packs.memory.regions import Data
from pinfold.packs.memory.types import ELEMENTS, FunctionPointer, Reference
from pinfold.packs.optionals import NONE
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Module, Type

_WORD = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_TYPED = re.compile(r"(\w+)\.(w8|w16|w32|w64|f32|f64|bool)")
_SPELT_BYTES = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\x{byte:02x}" for byte in range(256)]
_MOST_IN_LINE = 160  # Short enough that what is spelt in line stays within the nesting that the parser takes.


def _quoted(content: bytes | str) -> str:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return '"' + data.decode("latin-1").translate(_SPELT_BYTES) + '"'


def _spaced(*words: str) -> str:
    """The words that are not empty, with spaces between."""
    return " ".join(filter(None, words))


def _literal(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "nil", True: "true", False: "false"}[value]
    return _quoted(value) if isinstance(value, str) else repr(value)


def _layouts_in(item: Type | Target) -> Iterator[Layout]:
    if isinstance(item, Layout):
        yield item
    elif isinstance(item, Reference):
        yield from _layouts_in(item.target)
    elif isinstance(item, FunctionPointer):
        for type in (*item.signature.parameters, *item.signature.results):
            yield from _layouts_in(type)


class Spelling:
    """The printer of types and attributes, which collects the named layouts that they mention."""

    def __init__(self, module: Module[Any]) -> None:
        self.module = module
        self.named: set[Named] = set(ELEMENTS.values())
        self.undefined: deque[Named] = deque()
        self.spelt: dict[Layout, str] = {}
        self.shared: dict[str, str] = {}
        """The definition of each long layout, by name. Written in line, shared parts would grow exponentially."""

    def type(self, type: Type, lasting: bool = False) -> str:
        """The text of a type. `lasting` is what a reference would be in this place if it did not say."""
        if isinstance(type, Reference):
            words = [] if type.writable else ["ro"]
            if type.lasting:
                words.append("lasting")
            elif lasting:
                words.append("frame")
            return f"{type.keyword}({_spaced(*words, self.target(type.target))})"
        if isinstance(type, FunctionPointer):
            parameters = ", ".join(map(self.type, type.signature.parameters))
            results = ", ".join(self.type(result, lasting=True) for result in type.signature.results)
            return f"fn({parameters}){f' -> {results}' if results else ''}"
        return type.name

    def target(self, target: Target) -> str:
        if isinstance(target, Named):
            if target not in self.named:
                self.named.add(target)
                self.undefined.append(target)
            return target.name
        waiting = [target.layout]  # Pointers can chain layouts deeper than Python recurses.
        while waiting:
            layout = waiting.pop()
            if layout in self.spelt:
                continue
            inner = [each for part in layout.parts for each in _layouts_in(part.item) if each not in self.spelt]
            if inner:
                waiting += [layout, *reversed(inner)]
                continue
            text = self.in_line(layout)
            if len(text) > _MOST_IN_LINE:
                name = f"shared.{sha256(text.encode()).hexdigest()[:16]}"
                self.shared[name], text = text, f"{{{layout.size}, 0: [{name}; 1]}}"
            self.spelt[layout] = text
        return self.spelt[target.layout]

    def in_line(self, layout: Layout) -> str:
        parts = [
            f"{offset}: [{self.target(item)}; {repeats}]"
            if isinstance(item, Layout)
            else f"{offset}: {self.type(item)}"
            for offset, repeats, item in layout.parts
        ]
        return f"{{{layout.size}, {', '.join(parts)}}}" if parts else str(layout.size)

    def attribute(self, value: Any) -> str:
        match value:
            case Type():
                return self.type(value, lasting=True)
            case Target():
                return self.target(value)
            case Data():
                return f"${value.name}"
            case Fault(cls, message):
                return f"{f'{cls.__name__} ' if cls else ''}{_quoted(message)}"
            case frozenset():
                return f"[{', '.join(sorted(map(_literal, value)))}]"
        return _literal(value)

    def attributes(self, attributes: Mapping[str, Any]) -> str:
        return "".join(f" {name}={self.attribute(value)}" for name, value in attributes.items())

    def symbol(self, callee: Descriptor, attributes: Mapping[str, Any]) -> str | None:
        """The `$name` that a call goes to, if it has one."""
        if callee is CALL and "function" in attributes:
            return f"${attributes['function']}"
        return f"${callee.spelling}" if self.module.externs.get(callee.spelling or "") is callee else None

    def header(self, name: str, parameters: Sequence[Type], results: Sequence[Type]) -> str:
        listed = ", ".join(f"{self.type(type)} %{index}" for index, type in enumerate(parameters))
        return _spaced("fn", ", ".join(map(self.type, results)), f"${name}({listed})")

    def declarations(self) -> Iterator[str]:
        """The lines that define every layout that has been mentioned."""
        lines = []
        while self.undefined:
            named = self.undefined.popleft()
            lines.append(f"layout {named.name} = {self.target(named.layout)};")
        yield from (f"layout {name} = {text};" for name, text in self.shared.items())
        yield from sorted(lines)


def _id(callee: Descriptor) -> str:
    return callee.id if _WORD.fullmatch(callee.id) else _quoted(callee.id)


def _data_line(name: str, data: Data) -> str:
    content = _quoted(data.content) if data.content else ""
    return _spaced("static" if data.writable else "data", f"${name}", str(data.size), content) + ";"


def print_module(module: Module[Any]) -> str:
    """The text of a module of either IR, which parses back to the same module."""
    spelling = Spelling(module)
    head = [_data_line(name, data) for name, data in module.data.items()]
    head += [
        f"extern {spelling.header(name, *callee.signature)};"
        for name, callee in module.externs.items()
        if callee.signature
    ]
    bodies = []
    for name, function in module.functions.items():
        if isinstance(function, ssa.Function):
            lines = [
                f"{'    ' if index else '  '}{line}"
                for block in IlLines(spelling, function).blocks()
                for index, line in enumerate(block)
            ]
        else:
            lines = [f"{'  ' if line[0] == '@' else '    '}{line}" for line in _air_lines(spelling, function)]
        bodies.append("\n".join([f"{spelling.header(name, *function.signature)} {{", *lines, "}"]))
    return "\n\n".join(filter(None, ["\n".join([*spelling.declarations(), *head]), *bodies])) + "\n"


class IlLines:
    """The printer of one SSA function's blocks."""

    def __init__(self, spelling: Spelling, function: ssa.Function) -> None:
        self.spelling = spelling
        self.order = function.reachable()
        self.constants = function.constants()
        self.labels = {block: f"@b{index}" if index else "@entry" for index, block in enumerate(self.order)}
        defined = (
            value
            for block in self.order
            for value in (*block.parameters, *(each.result for each in block.instructions))
        )
        self.names = {
            value: f"%{index}" for index, value in enumerate(v for v in defined if v and v not in self.constants)
        }

    def blocks(self) -> Iterator[list[str]]:
        for block in self.order:
            parameters = ", ".join(
                f"{self.spelling.type(value.type)} {self.names[value]}" for value in block.parameters
            )
            label = self.labels[block] + (f"({parameters})" if parameters and block is not self.order[0] else "")
            calls = [f"{self.call(each)};" for each in block.instructions if isinstance(each, ssa.Call)]
            yield [label, *calls, f"{self.terminator(block.terminator)};"]

    def operand(self, value: ssa.Value, typed: bool = True) -> str:
        """The text of an operand. Where the place does not give a constant's type, it carries its own."""
        if value not in self.constants:
            return self.names[value]
        bare = typed or value.type in (W64, F64, BOOL, NONE)
        return _literal(self.constants[value].value) + ("" if bare else f":{value.type}")

    def listed(self, values: Sequence[ssa.Value], typed: bool = True) -> str:
        return ", ".join(self.operand(value, typed) for value in values)

    def call(self, call: ssa.Call) -> str:
        spelling, callee, attributes = self.spelling, call.callee, call.attributes
        result = self.names[call.result] if call.result else ""
        if (symbol := spelling.symbol(callee, attributes)) or callee is memory.CALL_INDIRECT:
            typed = f"{spelling.type(call.result.type, lasting=True)} {result} " if call.result else ""
            if symbol:
                return f"call {typed}{symbol}({self.listed(call.arguments)})"
            return f"call {typed}{self.operand(call.arguments[0])}({self.listed(call.arguments[1:])})"
        if callee in (memory.DATA_ADDRESS, memory.FUNCTION_ADDRESS):
            return f"copy {result} ${attributes['data'].name if 'data' in attributes else attributes['function']}"
        if form := FORMS.get(memory.HIDDEN_ADDRESS if callee is memory.ADDRESS else callee):
            operands, words = iter(call.arguments), [form[0]]
            for part in form[1]:
                if part == "%" or part in attributes:
                    words.append(result if part == "%" else spelling.attribute(attributes[part]))
                else:
                    words.append(self.operand(next(operands), typed=callee is memory.STORE))
            return " ".join(words)
        if callee.signature and result and (typed_id := _TYPED.fullmatch(callee.id)):
            return " ".join([*typed_id.groups(), result, *map(self.operand, call.arguments)]) + spelling.attributes(
                attributes
            )
        arguments = self.listed(call.arguments, typed=callee.signature is not None)
        return _spaced("apply", result, f"{_id(callee)}({arguments}){spelling.attributes(attributes)}")

    def edge(self, edge: ssa.Edge) -> str:
        return self.labels[edge.target] + (f"({self.listed(edge.arguments)})" if edge.arguments else "")

    def terminator(self, end: ssa.Terminator) -> str:
        operands, edges = self.listed(end.arguments), [self.edge(edge) for edge in end.edges]
        if isinstance(end, ssa.Switch):
            arms = ", ".join(f"{case} {edge}" for case, edge in zip(end.cases, edges, strict=False))
            return f"switch {end.arguments[0].type} {operands} [{arms}] {edges[-1]}"
        word = {ssa.Jump: "jmp", ssa.Branch: "br", ssa.Return: "ret", ssa.Unreachable: "unreachable"}[type(end)]
        return _spaced(word, operands, *edges)


def _air_lines(spelling: Spelling, function: air.Function) -> Iterator[str]:
    used = [each.local for each in function.code if isinstance(each, air.Load | air.Store)]
    names = {local: f"%{index}" for index, local in enumerate(dict.fromkeys([*function.parameters, *used]))}
    labels: dict[air.Label, str] = {}

    def label(target: air.Label) -> str:
        return labels.setdefault(target, f"@l{len(labels)}")

    for local in list(names)[len(function.parameters) :]:
        yield f"local {spelling.type(local.type)} {names[local]};"
    for each in function.code:
        match each:
            case air.Label():
                yield label(each)
            case air.Push():
                yield f"push {each.type} {_literal(each.value)};"
            case air.Load() | air.Store():
                yield f"{type(each).__name__.lower()} {names[each.local]};"
            case air.Call() if symbol := spelling.symbol(each.callee, each.attributes):
                yield f"call {symbol};"
            case air.Call():
                result = f" -> {spelling.type(each.result)}" if each.result else ""
                shape = "" if each.callee.signature else f" {each.count}{result}"
                yield f"call {_id(each.callee)}{shape}{spelling.attributes(each.attributes)};"
            case air.Jump():
                yield f"jmp {label(each.target)};"
            case air.Branch():
                yield f"br {label(each.then)} {label(each.otherwise)};"
            case air.Switch():
                arms = ", ".join(
                    f"{case} {label(target)}" for case, target in zip(each.cases, each.targets, strict=False)
                )
                yield f"switch [{arms}] {label(each.targets[-1])};"
            case air.Drop() | air.Return() | air.Unreachable():
                yield {air.Drop: "drop;", air.Return: "ret;", air.Unreachable: "unreachable;"}[type(each)]
            case _:
                assert_never(each)
