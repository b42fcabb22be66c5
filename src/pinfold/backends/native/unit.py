"""One LLVM module under construction, and the context that a running call keeps."""

from __future__ import annotations

import ctypes
import enum
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from pinfold.backends.native import toolchain
from pinfold.backends.native.text import METADATA, Body, Val
from pinfold.diagnostics import Span
from pinfold.errors import Fault, InternalError

_SHARED_WORDS = 8


class Status(enum.IntEnum):
    """Why a call failed. A limit's name is that of its field in `Limits`."""

    FAULT = 0
    PYTHON = 1
    EXIT = 2
    SECONDS = 3
    FUEL = 4
    MEMORY = 5
    STACK = 6
    OUTPUT = 7


class Field(enum.IntEnum):
    """The words of a context."""

    STATUS = 0
    SITE = 1
    FIRST = 2
    SECOND = 3
    THIRD = 4
    ROW = 5
    THREAD = 6
    """The thread's state while the GIL is released, or -1 on a thread that may not run Python."""
    EXECUTION = 7
    """The `Execution` that host functions get, made for the first of them."""
    BUDGET = 8
    DEADLINE = 9
    NANOSECONDS = 10
    """The time limit, until the clock is first read; then -1."""
    SIGNALS = 11
    """When Ctrl-C was last looked for."""
    RESERVE = 12
    """Fuel beyond the current portion."""
    MEMORY = 13
    OUTPUT = 14
    FLOOR = 15
    """The lowest stack address that a frame may reach."""
    BASE = 16
    """The arena. The heap grows up to TOP, and large frames grow down to END. Bytes from CLEAN to DIRTY are unused."""
    TOP = 17
    END = 18
    CLEAN = 19
    DIRTY = 20


class Context:
    def __init__(self, address: Val) -> None:
        self.address = address

    def __getitem__(self, field: Field) -> Val:
        return (self.address + 8 * field).load("i64")

    def __setitem__(self, field: Field, value: Val | int) -> None:
        word = self.address.body.word(value)
        (self.address + 8 * field).store(word.cast("ptrtoint", "i64"))

    def pointer(self, field: Field) -> Val:
        return self[field].cast("inttoptr", "ptr")


class Site(NamedTuple):
    span: Span | None
    fault: Fault | None
    values: int = 0
    """How many the fault's message shows. A program's own message has none, and is never formatted."""


class Routine(NamedTuple):
    """A function of the runtime. A process compiles it once; an object file gets its own copy."""

    name: str
    result: str
    parameters: tuple[str, ...]
    attributes: str
    write: Callable[..., None]

    def __call__(self, unit: Unit, body: Body, *arguments: Val | int) -> Val:
        symbol = f"pinfold.{self.name}"
        if unit.hosted:
            with toolchain.LOCK:
                unit.imports[symbol] = _compiled(self).addresses[symbol]
            return body.external(
                self.result, symbol, *arguments, attributes=self.attributes, convention=self.convention(unit)
            )
        if self not in unit.routines:
            unit.routines.add(self)
            self.define(unit, "internal")
        return body.call(self.result, symbol, *arguments, convention=self.convention(unit))

    def convention(self, unit: Unit) -> str:
        """On RISC-V, which only object files are built for, this convention loses the result."""
        return "preserve_mostcc" if unit.hosted and "cold" in self.attributes else ""

    def define(self, unit: Unit, linkage: str) -> None:
        body = unit.function(
            f"pinfold.{self.name}", self.result, self.parameters, f"{linkage} {self.convention(unit)}", "noinline"
        )
        self.write(unit, body, *body.parameters)


def routine(result: str, *parameters: str, attributes: str = "") -> Callable[[Callable[..., None]], Routine]:
    return lambda write: Routine(write.__name__, result, parameters, attributes, write)


@cache
def _compiled(routine: Routine) -> toolchain.Code:
    unit = Unit(hosted=True)
    routine.define(unit, "")
    return unit.load([f"pinfold.{routine.name}"], level=1)


@cache
def process_words(name: str) -> Any:
    return (ctypes.c_int64 * _SHARED_WORDS)()


@cache
def _address_of(name: str) -> int:
    library = ctypes.CDLL("libm.so.6") if name.startswith("pinfold.libm.") else ctypes.pythonapi
    try:
        return ctypes.cast(library[name.rpartition(".")[2]], ctypes.c_void_p).value or 0
    except AttributeError:
        raise InternalError(f"this process has no function `{name}`") from None


class Unit:
    """`hosted` code runs inside this process and may use Python. Other code is for an object file."""

    def __init__(self, hosted: bool) -> None:
        self.hosted = hosted
        self.declarations: dict[str, str] = {}
        self.imports: dict[str, int] = {}
        self.routines: set[Routine] = set()
        self.sites = [Site(None, None)]
        self.kept: list[Any] = []
        self._modules = 0
        self._bodies: list[Body] = []
        self._globals: dict[Any, tuple[str, str]] = {}

    def function(self, name: str, result: str, parameters: Sequence[str], prefix: str = "", suffix: str = "") -> Body:
        self._bodies.append(Body(self.declarations, name, result, parameters, prefix, suffix))
        return self._bodies[-1]

    def new_prefix(self) -> str:
        """For the symbols of one module."""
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
        if key not in self._globals:
            name, rest = f"@d{len(self._globals)}", max(size, 1) - len(content)
            head, tail = f"[{len(content)} x i8]", f"[{rest} x i8]"
            escaped = "\\" + content.hex("\\") if content else ""
            value = f'<{{{head} c"{escaped}", {tail} zeroinitializer}}>' if content else "zeroinitializer"
            kind = "global" if writable else "constant"
            self._globals[key] = name, f"{name} = internal {kind} <{{{head}, {tail}}}> {value}, align 16"
        return Val(body, "ptr", self._globals[key][0])

    def string(self, body: Body, text: str) -> Val:
        content = text.encode(errors="replace")
        return self.data(body, text, content, len(content) + 1)

    def shared(self, body: Body, name: str) -> Val:
        """A few zeroed words that all code of the process, or of the object file, shares."""
        if self.hosted:
            with toolchain.LOCK:
                return body.constant("ptr", ctypes.addressof(process_words(name)))
        return self.data(body, (name,), b"", 8 * _SHARED_WORDS, writable=True)

    def text(self) -> str:
        parts = [text for _, text in self._globals.values()]
        return "\n".join([*parts, *(body.text() for body in self._bodies), *self.declarations.values(), METADATA])

    def load(self, exports: list[str], level: int) -> toolchain.Code:
        # LLVM ends the process at a symbol that it cannot find, so each is looked up first.
        outside = [name for name in self.declarations if name not in self.imports and not name.startswith("llvm.")]
        code = toolchain.Code(self.text(), level, exports, self.imports | {name: _address_of(name) for name in outside})
        self._bodies, self._globals, self.declarations = [], {}, {}
        return code
