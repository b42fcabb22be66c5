"""The builder of LLVM IR. It writes text, which is several times quicker than building `llvmlite.ir` objects.

Every symbol is numbered by us. No name or string that a program chose is ever written as anything but hex bytes.

These are the only flags, attributes and metadata that the back end emits:

- `nounwind`: traps unwind by return value, and no table for exceptions is wanted.
- `noalias` on the call's context and on a kernel's outputs: each is fresh, and no program can point into it.
- `inbounds` on a checked element's address, and `nsw` on its multiple of a stride: the check stands just before it.
- `align 1` on every access to a program's or a host's memory: buffers may be unaligned.
- `!tbaa` with two classes, slots and plain bytes: the verifier keeps them apart. Left out under `unsafe`.
- `memory(...)` and `willreturn` on the C library's mathematics and the runtime: we ignore `errno`.
- `cold`, `noinline`, `optnone`, `alwaysinline`, `!prof`, `fastcc`, `prefer-vector-width`, `!llvm.loop`: hints for
  layout and speed.
- `llvm.assume` that fuel is not negative at a return: every charge has just tested that.
- `preserve_mostcc` on the runtime's cold routines, and `function-inline-threshold`: checks should not cost a hot path
  its registers, or a function its inlining.
- `nonlazybind` on what the process supplies: the loader fills the table of addresses first, so no stub is needed.
- `inline-max-stacksize`: keeps the inliner from building a frame that the stack check does not expect.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

RARELY, USUALLY = ", !prof !0", ", !prof !1"
PLAIN_BYTES, SLOT_BYTES = ", !tbaa !4", ", !tbaa !6"
INTERLEAVED, AS_WRITTEN = ", !llvm.loop !7", ", !llvm.loop !9"
METADATA = """
!0 = !{!"branch_weights", i32 1, i32 4000}
!1 = !{!"branch_weights", i32 4000, i32 1}
!2 = !{!"memory"}
!3 = !{!"plain", !2}
!4 = !{!3, !3, i64 0}
!5 = !{!"slot", !2}
!6 = !{!5, !5, i64 0}
!7 = distinct !{!7, !8}
!8 = !{!"llvm.loop.interleave.count", i32 2}
!9 = distinct !{!9, !10}
!10 = !{!"llvm.loop.disable_nonforced"}
"""


class Val:
    """A typed LLVM operand. Operators emit instructions; comparisons are signed, and `>>` is logical."""

    __slots__ = ("body", "name", "type")

    def __init__(self, body: Body, type: str, name: str) -> None:
        self.body = body
        self.type = type
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Val | float) -> Val:
        return other if isinstance(other, Val) else self.body.constant(self.type, other)

    def binary(self, opcode: str, other: Val | float, result: str | None = None) -> Val:
        return self.body.value(result or self.type, f"{opcode} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Val | float) -> Val:
        return self.binary(f"{'fcmp' if self.type in ('float', 'double') else 'icmp'} {predicate}", other, "i1")

    def __add__(self, other: Val | int) -> Val:
        if self.type == "ptr":
            return self.body.value("ptr", f"getelementptr i8, {self}, {self.body.word(other)}")
        return self.binary("add", other)

    def __sub__(self, other: Val | int) -> Val:
        return self.binary("sub", other)

    def __mul__(self, other: Val | int) -> Val:
        return self.binary("mul", other)

    def __and__(self, other: Val | int) -> Val:
        return self.binary("and", other)

    def __or__(self, other: Val | int) -> Val:
        return self.binary("or", other)

    def __xor__(self, other: Val | int) -> Val:
        return self.binary("xor", other)

    def __lshift__(self, other: Val | int) -> Val:
        return self.binary("shl", other)

    def __rshift__(self, other: Val | int) -> Val:
        return self.binary("lshr", other)

    def __invert__(self) -> Val:
        return self ^ -1

    def __lt__(self, other: Val | int) -> Val:
        return self.compare("slt", other)

    def __gt__(self, other: Val | int) -> Val:
        return self.compare("sgt", other)

    def eq(self, other: Val | int) -> Val:
        return self.compare("eq", other)

    def ne(self, other: Val | int) -> Val:
        return self.compare("ne", other)

    def above(self, other: Val | int) -> Val:
        return self.compare("ugt", other)

    def min(self, other: Val | int) -> Val:
        return (self < other).select(self, other)

    def max(self, other: Val | int) -> Val:
        return (self > other).select(self, other)

    def select(self, then: Val | float, otherwise: Val | float) -> Val:
        typed = then if isinstance(then, Val) else otherwise if isinstance(otherwise, Val) else self.body.word(0)
        return self.body.value(typed.type, f"select {self}, {typed.like(then)}, {typed.like(otherwise)}")

    def cast(self, opcode: str, type: str) -> Val:
        return self if type == self.type else self.body.value(type, f"{opcode} {self} to {type}")

    def frozen(self) -> Val:
        return self.body.value(self.type, f"freeze {self}")

    def load(self, type: str, metadata: str = "") -> Val:
        return self.body.value(type, f"load {type}, {self}, align 1{metadata}")

    def store(self, value: Val, metadata: str = "") -> None:
        self.body.emit(f"store {value}, {self}, align 1{metadata}")

    def load_atomic(self) -> Val:
        return self.body.value("i64", f"load atomic i64, {self} acquire, align 8")

    def atomic(self, operation: str, operand: Val | int) -> Val:
        """Change the word at this address in one step, and give what it was."""
        return self.body.value("i64", f"atomicrmw {operation} {self}, {self.body.word(operand)} acq_rel")

    def compare_exchange(self, expected: Val | int, new: Val | int) -> Val:
        """Replace the word at this address if it is `expected`, and say whether it was."""
        body = self.body
        pair = body.value("{i64, i1}", f"cmpxchg {self}, {body.word(expected)}, {body.word(new)} acq_rel acquire")
        return body.field(pair, 1, "i1")


class Record:
    """Consecutive 64-bit words in memory, reached by their index. An address is stored as a word."""

    def __init__(self, address: Val) -> None:
        self.address = address

    def place(self, index: int) -> Val:
        return self.address + 8 * index

    def __getitem__(self, index: int) -> Val:
        return self.place(index).load("i64")

    def __setitem__(self, index: int, value: Val | int) -> None:
        self.place(index).store(self.address.body.word(value).cast("ptrtoint", "i64"))

    def pointer(self, index: int) -> Val:
        return self[index].cast("inttoptr", "ptr")


class Variable:
    """A mutable value, which LLVM will keep in a register."""

    def __init__(self, initial: Val) -> None:
        self._zero = initial
        self._address = initial.body.alloca(initial.type)
        self.set(initial)

    def get(self) -> Val:
        return self._address.load(self._zero.type)

    def set(self, value: Val | int) -> None:
        self._address.store(self._zero.like(value))


class Body:
    """One function under construction. Code that follows a terminator lands in a block that nothing reaches."""

    def __init__(
        self,
        declarations: dict[str, str],
        name: str,
        result: str,
        parameters: Sequence[str],
        prefix: str = "",
        suffix: str = "",
    ) -> None:
        """Start a definition. Each of `parameters` is a type, followed by any attributes."""
        self.declarations = declarations
        self.result = result
        self.parameters = [Val(self, each.split()[0], f"%p{index}") for index, each in enumerate(parameters)]
        listed = ", ".join(f"{each} %p{index}" for index, each in enumerate(parameters))
        self._head = [f"define {prefix} {result} @{name}({listed}) nounwind {suffix} {{", "entry:"]
        self.lines: list[str] = []
        self.current = "entry"
        self._count = 0
        self._open = True

    def text(self) -> str:
        return "\n".join([*self._head, *self.lines, "  unreachable\n}" if self._open else "}"])

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, instruction: str) -> None:
        if not self._open:
            self.place(self.fresh("dead"))
        self.lines.append(f"  {instruction}")

    def value(self, type: str, instruction: str) -> Val:
        name = self.fresh("%v")
        self.emit(f"{name} = {instruction}")
        return Val(self, type, name)

    def constant(self, type: str, value: Any) -> Val:
        if type in ("float", "double"):
            return Val(self, type, f"0x{struct.pack('>d', value if value == value else float('nan')).hex()}")
        if type == "ptr":
            return Val(self, type, f"inttoptr (i64 {value} to ptr)" if value else "null")
        return Val(self, type, ("true" if value else "false") if type == "i1" else str(int(value)))

    def word(self, value: Val | int) -> Val:
        return value if isinstance(value, Val) else self.constant("i64", value)

    def alloca(self, type: str, alignment: int = 16) -> Val:
        name = self.fresh("%v")
        self._head.append(f"  {name} = alloca {type}, align {alignment}")
        return Val(self, "ptr", name)

    def call(self, result: str, callee: str | Val, *arguments: Val | int, convention: str = "") -> Val:
        """Call a function that is defined or declared. A plain integer is an `i64`."""
        target = callee.name if isinstance(callee, Val) else f"@{callee}"
        text = f"call {convention} {result} {target}({', '.join(str(self.word(each)) for each in arguments)})"
        if result.startswith("void"):
            self.emit(text)
            return self.word(0)
        return self.value(result.partition(" (")[0], text)

    def external(
        self,
        result: str,
        name: str,
        *arguments: Val | int,
        fixed: int | None = None,
        attributes: str = "",
        convention: str = "",
    ) -> Val:
        """Declare and call. `fixed` is how many parameters a variadic function names."""
        types = ", ".join(self.word(each).type for each in arguments[:fixed]) + ("" if fixed is None else ", ...")
        binding = "" if name.startswith("llvm.") else "nonlazybind"
        self.declarations[name] = f"declare {convention} {result} @{name}({types}) nounwind {binding} {attributes}"
        return self.call(result if fixed is None else f"{result} ({types})", name, *arguments, convention=convention)

    def intrinsic(self, name: str, *arguments: Val) -> Val:
        """Call an intrinsic whose result has the type of its first operand."""
        type = arguments[0].type
        return self.external(type, f"llvm.{name}.{ {'double': 'f64', 'float': 'f32'}.get(type, type) }", *arguments)

    def zero(self, address: Val, size: int) -> None:
        self.external("void", "llvm.memset.p0.i64", address, self.constant("i8", 0), size, self.constant("i1", False))

    def field(self, aggregate: Val, index: int, type: str) -> Val:
        return self.value(type, f"extractvalue {aggregate}, {index}")

    def end(self, terminator: str) -> None:
        self.emit(terminator)
        self._open = False

    def place(self, label: str) -> None:
        if self._open:
            self.jump(label)
        self.lines.append(f"{label}:")
        self.current, self._open = label, True

    def jump(self, label: str, hints: str = "") -> None:
        self.end(f"br label %{label}{hints}")

    def branch(self, test: Val, then: str, otherwise: str, weights: str = "") -> None:
        self.end(f"br {test}, label %{then}, label %{otherwise}{weights}")

    def leave_if(self, test: Val, label: str, weights: str = RARELY) -> None:
        onward = self.fresh("on")
        self.branch(test, label, onward, weights)
        self.place(onward)

    def ret(self, *values: Val | int) -> None:
        """Return. A structure is given as its fields."""
        if not self.result.startswith("{"):
            given = [each if isinstance(each, Val) else self.constant(self.result, each) for each in values]
            self.end(f"ret {given[0] if given else 'void'}")
            return
        aggregate = Val(self, self.result, "zeroinitializer")
        for index, each in enumerate(values):
            aggregate = self.value(self.result, f"insertvalue {aggregate}, {self.word(each)}, {index}")
        self.end(f"ret {aggregate}")

    @contextmanager
    def when(self, test: Val, weights: str = "") -> Iterator[None]:
        then, after = self.fresh("then"), self.fresh("after")
        self.branch(test, then, after, weights)
        self.place(then)
        yield
        self.place(after)

    @contextmanager
    def count(self, start: Val | int, stop: Val | int, step: int = 1, hints: str = "") -> Iterator[Val]:
        counter, top, done = Variable(self.word(start)), self.fresh("loop"), self.fresh("done")
        self.place(top)
        index = counter.get()
        self.leave_if(~(index < stop), done, "")
        yield index
        counter.set(index + step)
        self.end(f"br label %{top}{hints}")
        self.place(done)

    @contextmanager
    def each_bit(self, mask: Val) -> Iterator[Val]:
        """The positions of the set bits, from the lowest."""
        left, top, done = Variable(mask), self.fresh("loop"), self.fresh("done")
        self.place(top)
        bits = left.get()
        self.leave_if(bits.eq(0), done, "")
        left.set(bits & (bits - 1))
        yield self.intrinsic("cttz", bits, self.constant("i1", False)).cast("zext", "i64")
        self.jump(top)
        self.place(done)
