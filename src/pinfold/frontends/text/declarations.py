"""The parser of what IL and AIR text share: types, attributes, and everything outside a function's body."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple

from pinfold.boundary.exports import Bind, Export, Parameter, Translation
from pinfold.boundary.forms import Form, program_form
from pinfold.diagnostics import Source, Span, suggestion
from pinfold.errors import CompileError, Fault
from pinfold.frontends.text.forms import FAULT_CLASSES
from pinfold.frontends.tokens import END, MOST_PARAMETERS, Abandon, Cursor, Token, scan
from pinfold.packs.floats import F32, Float, narrow
from pinfold.packs.memory.layouts import Layout, Named, Slot, SlotBudget, Target, compose, plain
from pinfold.packs.memory.regions import CODES, Data
from pinfold.packs.memory.types import ELEMENTS, SIZES, WILD, Reference, function_pointer, pointer, slice_of
from pinfold.packs.optionals import optional, payload_of
from pinfold.packs.words import Word
from pinfold.semantics import Descriptor, Module, Refusal, Semantics, Signature, Type, TypeTrait
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced

_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<comment>//[^\n]*) | (?P<register>%[\w.]+) | (?P<label>@[\w.]+) | (?P<global>\$[\w.]+)
      | (?P<number>-?\d[\w.]*(?:(?<=[eE])[-+]\d+)?|-?(?:inf|nan)\b) | (?P<word>[A-Za-z_][\w.]*)
      | (?P<string>"(?:[^"\\\n]|\\.)*+") | (?P<symbol>"[^\n]*|->|.) | \Z)""",
    re.VERBOSE | re.ASCII,
)
_WORDS = {"true": True, "false": False, "nil": None}
_ITEMS = ("fn", "extern", "layout", "data", "static")
MOST_PARTS_IN_ALL = 250_000
BRACES = {"{": 1, "}": -1}
"""What each brace adds to the depth."""


class Header(NamedTuple):
    """A function whose body, from token `body` up to the brace at `end`, is still to be parsed."""

    name: str
    parameters: list[tuple[Type, Token | None]]
    signature: Signature
    span: Span
    body: int
    end: int = 0


class TextParser(Cursor):
    """The parser of a module's items and types. Each language supplies the parser of function bodies."""

    def __init__(self, source: Source, language: str, semantics: Semantics, bind: Bind) -> None:
        super().__init__(source, scan(source, _TOKEN), language, most_depth=32)
        self.semantics = semantics
        self.bind = bind
        self.module: Module[Any] = Module()
        self.headers: dict[str, Header] = {}
        self.layouts = {named.name: named for named in ELEMENTS.values()}
        self.defined = set(self.layouts)
        self.slots = SlotBudget(MOST_PARTS_IN_ALL)

    def translate(self, declare: Callable[[Header], Any], define: Callable[[Header], None]) -> Translation:
        """Parse the module in two passes: all items, with `declare` for each function; then `define` for each body."""
        for first, second in paced(pairwise(self.tokens)):
            if first.text == "layout" and second.kind == "<word>":
                self.layouts.setdefault(second.text, Named(second.text))
        while self.token.kind is not END:
            start = self.index
            if not self.attempt(self.item):
                self.seek(max(self.index, start + 1))
                while self.token.kind is not END and not (
                    self.token.text in _ITEMS and self.tokens[self.index - 1].text in ";}"
                ):
                    self.advance()
        self.module.functions = {name: declare(header) for name, header in paced(self.headers.items())}
        for header in self.headers.values():
            check_deadline()
            self.seek(header.body)
            define(header)
        self.problems.raise_any()
        return Translation(self.module, [_export(header) for header in paced(self.headers.values())], {})

    def attempt(self, parse: Callable[[], object]) -> bool:
        """Run `parse`, and say whether it succeeded. A failure is reported, and a `CompileError` ends the compile."""
        check_deadline()
        self.depth, start = 0, self.token.start
        try:
            parse()
        except Abandon:
            return False
        except Refusal as refusal:
            self.problems.report(f"verify.{refusal.code}", refusal.message, self.since(start))
            return False
        return True

    def item(self) -> None:
        if self.token.text not in _ITEMS:
            raise self.unexpected("`fn`, `extern`, `layout`, `data` or `static`")
        start, keyword = self.token.start, self.advance().text
        if keyword == "layout":
            self.layout_item()
        elif keyword in ("data", "static"):
            self.data_item(writable=keyword == "static")
        else:
            if keyword == "extern":
                self.expect("fn")
            self.function_item(start, is_extern=keyword == "extern")

    def new_name(self) -> str:
        token = self.take("<global>", "a name such as `$f`")
        name = token.text[1:]
        if name in self.headers or name in self.module.externs or name in self.module.data:
            raise self.abandon(f"{token.text} is defined twice", self.span_of(token), "duplicate")
        return name

    def layout_item(self) -> None:
        token = self.take("<word>", "the layout's name")
        if token.text in self.defined or token.text in ("ro", "lasting", "frame", "any"):
            raise self.abandon(f"the name `{token.text}` is taken", self.span_of(token), "duplicate")
        self.expect("=")
        self.layouts[token.text].layout = self.by_value()
        self.defined.add(token.text)
        self.expect(";")

    def data_item(self, writable: bool) -> None:
        name, start = self.new_name(), self.token.start
        size = self.integer() if self.token.kind == "<number>" else None
        content = self.quoted(self.advance()) if self.token.kind == "<string>" else b""
        size = plain(len(content) if size is None else size).size
        if len(content) > size:
            raise self.abandon(f"{len(content)} bytes do not fit in {size}", self.since(start))
        self.module.data[name] = Data(name, size, content, writable)
        self.expect(";")

    def function_item(self, start: int, is_extern: bool) -> None:
        results = []
        while self.token.kind != "<global>":
            results.append(self.type(lasting=True))
            self.accept(",")
        name = self.new_name()
        self.expect("(")
        parameters = self.listed(
            lambda: (self.type(), self.advance() if self.token.kind == "<register>" else None), ")"
        )
        signature = self.signature([type for type, _ in parameters], results, start)
        header = Header(name, parameters, signature, self.since(start), self.index + 1)
        if is_extern:
            self.expect(";")
            try:
                self.module.externs[name] = self.bind(_export(header), signature, header.span)
            except CompileError as error:
                self.problems.include(error.diagnostics)
                self.module.externs[name] = Descriptor(name, signature, spelling=name)
            return
        self.expect("{")
        depth = 1
        while depth:
            if self.token.kind is END:
                raise self.abandon(f"the body of ${name} is never closed", header.span)
            depth += BRACES.get(self.advance().kind, 0)
        self.headers[name] = header._replace(end=self.index - 1)

    def signature(self, parameters: list[Type], results: list[Type], start: int) -> Signature:
        if max(len(parameters), len(results)) > MOST_PARAMETERS:
            message = f"a function may not pass the limit of {MOST_PARAMETERS} parameters or results"
            raise self.abandon(message, self.since(start), "limit.parameters")
        return Signature(tuple(parameters), tuple(results))

    def integer(self) -> int:
        token = self.take("<number>", "a constant")
        number = self.number(token)
        if not isinstance(number, int):
            raise self.abandon("expected a whole number", self.span_of(token))
        return number

    def type(self, lasting: bool = False) -> Type:
        """Parse a type. A reference that does not say is lasting if `lasting` is."""
        self.deeper()
        type = self._type(lasting)
        self.depth -= 1
        return type

    def _type(self, lasting: bool) -> Type:
        if self.accept("?"):
            start, payload = self.token.start, self.type()
            if TypeTrait.REFERENCE in payload.traits:
                raise self.abandon(
                    "a reference cannot be optional; keep it in a slot and use `isset`", self.since(start)
                )
            return optional(payload)
        token = self.take("<word>", "a type")
        if token.text == "fn":
            self.expect("(")
            parameters = self.listed(self.type, ")")
            results = [self.type(lasting=True)] if self.accept("->") else []
            return function_pointer(self.signature(parameters, results, token.start))
        if token.text in ("ptr", "slice"):
            return self._reference(token.text, lasting)
        if token.text not in self.semantics.types:
            hint = suggestion(token.text, chain(self.semantics.types, ["ptr", "slice"]))
            raise self.abandon(f"there is no type `{token.text}`{hint}", self.span_of(token), "type")
        return self.semantics.types[token.text]

    def _reference(self, keyword: str, lasting: bool) -> Type:
        if keyword == "ptr" and self.token.text != "(":
            return pointer(plain(0), lasting=lasting)
        self.expect("(")
        if keyword == "ptr" and self.accept("any"):
            self.expect(")")
            return WILD
        writable = not self.accept("ro")
        lasting = self.accept("lasting") or (not self.accept("frame") and lasting)
        target = self.target()
        self.expect(")")
        return pointer(target, writable, lasting) if keyword == "ptr" else slice_of(target, writable, lasting)

    def target(self) -> Target:
        """Parse a layout: a name, a size, or a size and parts in braces."""
        if self.token.kind == "<word>":
            token = self.advance()
            if token.text not in self.layouts:
                raise self.abandon(
                    f"there is no layout `{token.text}`{suggestion(token.text, self.layouts)}",
                    self.span_of(token),
                    "type",
                )
            return self.layouts[token.text]
        if not self.accept("{"):
            return plain(self.integer())
        self.deeper()
        size = self.integer()
        self.accept(",")
        layout = compose(size, self.listed(self._part, "}"))
        self.depth -= 1
        self.count_parts(layout)
        return layout

    def count_parts(self, layout: Layout) -> None:
        self.slots.charge(layout, self.span_of(self.token))

    def by_value(self) -> Layout:
        """Parse a layout that another holds by value, which must be defined by now."""
        token = self.token
        target = self.target()
        if isinstance(target, Named) and target.name not in self.defined:
            raise self.abandon(
                f"`{target}` must be defined before a layout holds it by value", self.span_of(token), "type"
            )
        return target.layout

    def _part(self) -> tuple[int, int, Slot | Layout]:
        offset = self.integer()
        self.expect(":")
        if self.accept("["):
            element = self.by_value()
            self.expect(";")
            count = self.integer()
            self.expect("]")
            return offset, count, element
        start, type = self.token.start, self.type(lasting=True)
        if not isinstance(type, Slot):
            raise self.abandon(
                f"a slot holds a pointer, a slice or a function pointer, not {type}", self.since(start), "type"
            )
        return offset, 1, type

    def at_literal(self) -> bool:
        return self.token.kind == "<number>" or self.token.text in _WORDS

    def literal(self) -> Any:
        if self.token.text in _WORDS:
            return _WORDS[self.advance().text]
        return self.number(self.take("<number>", "a constant"))

    def key(self) -> Any:
        """A literal that will be hashed. Whole numbers of any size could all be given one hash."""
        token, value = self.token, self.literal()
        if isinstance(value, int) and value.bit_length() > 64:
            raise self.abandon(f"`{token.text[:40]}` does not fit in a word", self.span_of(token), "constant")
        return value

    def fitted(self, value: Any, type: Type, token: Token) -> Any:
        """A literal as a constant of the type. A word may be written signed or unsigned."""
        payload = payload_of(type)
        if isinstance(payload, Word) and isinstance(value, int) and payload.low <= value <= 2 * payload.high + 1:
            value = payload.wrap(value)
        elif (
            isinstance(payload, Float)
            and value is not None
            and not isinstance(value, bool)
            and (isinstance(value, float) or abs(value) < 1e308)
        ):
            value = narrow(value) if payload is F32 else float(value)
        elif payload.predicate and value in (0, 1):
            value = bool(value)
        if not type.holds(value):
            raise self.abandon(f"`{token.text[:40]}` is not a constant of type {type}", self.span_of(token), "constant")
        return value

    def attribute(self, callee: Descriptor, name: str) -> Any:
        """Parse an attribute's value, in the form of the class that the callable declares for it."""
        wanted = callee.required.get(name) or callee.allowed.get(name)
        if wanted is Type:
            return self.type(lasting=True)
        if wanted is Target:
            return self.target()
        if wanted is int:
            return self.integer()
        if wanted is frozenset:
            self.expect("[")
            return frozenset(paced(self.listed(self.key, "]")))
        if wanted is Data:
            token = self.take("<global>", "a name such as `$table`")
            return self.module.data.get(token.text[1:]) or Data(token.text[1:], 0, b"", False)
        if wanted is Fault:
            cls = FAULT_CLASSES[self.advance().text] if self.token.text in FAULT_CLASSES else None
            return Fault(cls, self.quoted(self.take("<string>", "a message")).decode(errors="replace"))
        if wanted is str:
            return self.quoted(self.take("<string>", "a string")).decode(errors="replace")
        raise self.abandon(f"`{callee}` has no attribute `{name}` that text can give", code="verify.call.attribute")

    def attributes(self, callee: Descriptor) -> dict[str, Any]:
        found = {}
        while self.token.kind == "<word>":
            name = self.advance().text
            self.expect("=")
            found[name] = self.attribute(callee, name)
        return found

    def callable(self) -> Descriptor:
        token = self.advance() if self.token.kind == "<string>" else self.take("<word>", "a callable")
        id = self.quoted(token).decode(errors="replace") if token.kind == "<string>" else token.text
        callee = self.semantics.get(id)
        if callee is None:
            message = f"the callable `{id[:80]}` is not described{suggestion(id, self.semantics.ids())}"
            raise self.abandon(message, self.span_of(token), "verify.call.unknown")
        return callee


def _form(type: Type) -> Form:
    element = payload_of(type)
    if isinstance(type, Reference):
        element = next((each for each, named in ELEMENTS.items() if named is type.target), type)
    if element not in SIZES:
        return program_form(type, str(type), None)
    # A word has no sign of its own, so `w` takes buffers of either.
    kind = "f" if CODES[element] in "fd" else "w"
    return program_form(type, str(type), "?" if element.predicate else f"{kind}{SIZES[element]}")


def _export(header: Header) -> Export:
    names = [token.text[1:] if token else "" for _, token in header.parameters]
    parameters = [
        Parameter(name if name.isidentifier() else f"arg{index}", _form(type))
        for index, (name, type) in enumerate(zip(names, header.signature.parameters, strict=True))
    ]
    return Export(header.name, header.name, parameters, [_form(type) for type in header.signature.results])
