"""A translation unit, which is one LLVM module under construction, and the routines of the runtime that it can call."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold.backends.native.llvm import client
from pinfold.backends.native.llvm.builder import METADATA, Body, Val
from pinfold.backends.native.runtime import loader, os
from pinfold.diagnostics import Span
from pinfold.errors import Fault

_SHARED_WORDS = 8
_MOST_INLINE_DATUM, _MOST_INLINE_DATA = 64 << 10, 512 << 10
"""Bytes of data that LLVM is shown, so that it can fold them. It takes three characters for each."""
VECTOR_HINTS = '"prefer-vector-width"="512" "min-legal-vector-width"="512"'


class Site(NamedTuple):
    """A place at which generated code can fail."""

    span: Span | None
    fault: Fault | None
    values: int = 0
    """How many the fault's message shows. A program's own message has none, and is never formatted."""


class Routine(NamedTuple):
    """A function of the runtime. A process compiles it once; an object file gets its own copy."""

    symbol: str
    result: str
    parameters: tuple[str, ...]
    attributes: str
    write: Callable[..., None]

    def __call__(self, unit: Unit, body: Body, *arguments: Val | int) -> Val:
        unit.routines[self] = None
        convention = self.convention(unit)
        return body.external(self.result, self.symbol, *arguments, attributes=self.attributes, convention=convention)

    @property
    def address(self) -> int:
        """Where it lies, once a unit that needs it has been loaded."""
        return _runtime[self.symbol]

    def convention(self, unit: Unit) -> str:
        """The calling convention. `preserve_mostcc` loses the result on RISC-V, which object files are built for."""
        return "preserve_mostcc" if unit.hosted and "cold" in self.attributes else ""


def routine(result: str, *parameters: str, attributes: str = "") -> Callable[[Callable[..., None]], Routine]:
    """A decorator for a function that takes the unit, the body and the parameters, and writes a routine."""
    return lambda write: Routine(f"pinfold.{write.__name__}", result, parameters, attributes, write)


_runtime: dict[str, int] = {}
_shared: dict[str, Any] = {}


def _immortal(value: Any) -> Any:
    """Keep an object past the end of the interpreter, where a daemon thread may still be in code that uses it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def process_words(name: str) -> Any:
    """A few zeroed words that all code of this process shares."""
    if name not in _shared:
        _shared.setdefault(name, _immortal((ctypes.c_int64 * _SHARED_WORDS)()))
    return _shared[name]


class LargeDatum(NamedTuple):
    """Data of an object file that LLVM was not shown. It has emitted one byte, in a section of its own."""

    symbol: str
    section: str
    content: bytes


class Unit:
    """One LLVM module under construction. `hosted` code runs inside this process, and other code is for a file."""

    def __init__(self, hosted: bool) -> None:
        self.hosted = hosted
        self.declarations: dict[str, str] = {}
        self.routines: dict[Routine, None] = {}
        self.sites = [Site(None, None)]
        self.kept: list[Any] = []
        """What the code needs alive."""
        self.large_data: list[LargeDatum] = []
        self._imports: dict[str, int] = {}
        self._modules = self._inline_bytes = 0
        self._bodies: dict[str, Body] = {}
        self._globals: dict[Any, tuple[str, str]] = {}

    def function(self, name: str, result: str, parameters: Sequence[str], prefix: str = "", suffix: str = "") -> Body:
        body = self._bodies[name] = Body(self.declarations, name, result, parameters, prefix, suffix)
        return body

    def new_prefix(self) -> str:
        """A prefix for the symbols of one module."""
        self._modules += 1
        return f"m{self._modules}"

    def site(self, span: Span | None, fault: Fault | None = None, values: int = 0) -> int:
        self.sites.append(Site(span, fault, values))
        return len(self.sites) - 1

    def object(self, body: Body, value: Any) -> Val:
        """The address of a Python object, which lives as long as the code."""
        self.kept.append(value)
        return body.constant("ptr", id(value))

    def data(self, body: Body, key: Any, content: bytes, size: int, writable: bool = False) -> Val:
        """The address of `size` bytes that start with `content` and go on with zeros. Equal keys give one address."""
        if key not in self._globals:
            symbol, kind = f"pinfold.d{len(self._globals)}", "global" if writable else "constant"
            size = max(size, 1)
            is_small = size <= min(_MOST_INLINE_DATUM, _MOST_INLINE_DATA - self._inline_bytes) or size <= 256
            if is_small:
                self._inline_bytes += size
                text = _definition(symbol, kind, content, size)
            elif self.hosted:
                self._imports[symbol] = self._placed(content, size, writable)
                text = f"@{symbol} = external {kind} [{size} x i8]"
            elif content:
                text = self._deferred(symbol, kind, bytes(content).ljust(size, b"\0"))
            else:  # Zeros take no room in the file as long as they are not called constant.
                text = f"@{symbol} = internal externally_initialized global [{size} x i8] zeroinitializer, align 16"
            self._globals[key] = symbol, text
        return Val(body, "ptr", f"@{self._globals[key][0]}")

    def _placed(self, content: bytes, size: int, writable: bool) -> int:
        """The address of large data in this process. A whole constant is used where it lies."""
        if type(content) is bytes and len(content) == size and not writable:
            self.kept.append(content)
            return ctypes.cast(ctypes.c_char_p(content), ctypes.c_void_p).value or 0
        self.kept.append(pages := os.allocate(size))
        pages[: len(content)] = content
        return os.address_of(pages)

    def _deferred(self, symbol: str, kind: str, content: bytes) -> str:
        """Large data of an object file. LLVM sees a declaration, and under another spelling the same symbol defined."""
        section = f"{'.data' if kind == 'global' else '.rodata'}.{symbol}"
        self.large_data.append(LargeDatum(symbol, section, content))
        return (
            f"@{symbol} = external dso_local {kind} [{len(content)} x i8]\n"
            f'@"\\01{symbol}" = internal {kind} i8 1, section "{section}", align 16'
        )

    def string(self, body: Body, text: str) -> Val:
        content = text.encode(errors="replace")
        return self.data(body, text, content, len(content) + 1)

    def shared(self, body: Body, name: str) -> Val:
        """The address of a few zeroed words that all code of the process, or of the object file, shares."""
        if self.hosted:
            return body.constant("ptr", ctypes.addressof(process_words(name)))
        return self.data(body, (name,), b"", 8 * _SHARED_WORDS, writable=True)

    def _define_routines(self) -> None:
        """Define those that are called, and those that they call, unless this process already has them."""
        while missing := [
            each
            for each in self.routines
            if each.symbol not in self._bodies and not (self.hosted and each.symbol in _runtime)
        ]:
            for each in missing:
                prefix = each.convention(self) if self.hosted else "internal"
                body = self.function(each.symbol, each.result, each.parameters, prefix, f"noinline {VECTOR_HINTS}")
                each.write(self, body, *body.parameters)

    def text(self) -> str:
        if not self.hosted:
            self._define_routines()
        parts = [text for _, text in self._globals.values()]
        if self.large_data:
            anchors = ", ".join(f'ptr @"\\01{each.symbol}"' for each in self.large_data)
            used = f"[{len(self.large_data)} x ptr] [{anchors}]"
            parts.append(f'@llvm.compiler.used = appending global {used}, section "llvm.metadata"')
        parts += [body.text() for body in self._bodies.values()]
        parts += [text for name, text in self.declarations.items() if name not in self._bodies]
        return "\n".join([*parts, METADATA])

    def load(self, level: int) -> loader.Code:
        """Compile and load hosted code, after any routines that the process still lacks."""
        runtime = Unit(hosted=True)
        runtime.routines = dict(self.routines)
        runtime._define_routines()
        if runtime._bodies:
            symbols = list(runtime._bodies)
            code = _immortal((runtime._load(level=1), runtime.kept))[0]
            for symbol in symbols:  # Of two threads that race here, the first is heard.
                _runtime.setdefault(symbol, code.addresses[symbol])
        return self._load(level)

    def _load(self, level: int) -> loader.Code:
        loader.require_room()
        image = client.object_code(self.text(), level)
        self._bodies, self._globals, self.declarations = {}, {}, {}
        return loader.load(image, lambda name: self._imports.get(name) or _runtime.get(name) or os.symbol(name))


def _definition(symbol: str, kind: str, content: bytes, size: int) -> str:
    head, tail = f"[{len(content)} x i8]", f"[{size - len(content)} x i8]"
    escaped = "\\" + content.hex("\\")
    value = f'<{{{head} c"{escaped}", {tail} zeroinitializer}}>' if content else "zeroinitializer"
    return f"@{symbol} = internal {kind} <{{{head}, {tail}}}> {value}, align 16"
