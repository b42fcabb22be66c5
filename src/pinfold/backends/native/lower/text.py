"""The lowering table's rows for tests on text. UTF-8 bytes compare as their code points do.

A text is its bytes, their number, its first eight bytes as one word padded with zeros, and a word that is the same if
there are at most eight, which a layout may have closer at hand. Most tests are settled by one of those words.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pinfold import ssa
from pinfold.backends.native.llvm.builder import RARELY, Body, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter, Row
from pinfold.backends.native.lower.prepared import Prepared
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import meters, os
from pinfold.backends.native.runtime.unit import Routine

_SHORT_CHARACTERS, _SHORT_BYTES = 64, 256
"""A constant of this size bounds the time of a comparison."""
_UNPAID_BYTES, _LEAST_UNPAID_BYTES = 2048, 16
"""What all the tests of a module may scan in one run without paying."""


class Scanner(NamedTuple):
    """How tests are written in one function. `long` stands in for a routine of `meters`, where a text is long."""

    body: Body
    prepared: Prepared
    long: Callable[..., Val]

    def scan(self, size: Val, short: Callable[[], Val], routine: Routine, *operands: Val) -> Val:
        body, unpaid = self.body, max(_UNPAID_BYTES // self.prepared.text_scans, _LEAST_UNPAID_BYTES)
        outcome, is_long = Variable(body.constant("i1", False)), size > unpaid
        with body.when(is_long, RARELY):
            outcome.set(self.long(routine, *operands))
        with body.when(~is_long):
            outcome.set(short())
        return outcome.get()


def count_scans(prepared: Prepared, function: ssa.Function) -> int:
    """How many of a function's tests take longer the longer their texts are."""
    constants = function.constants()

    def is_short(value: ssa.Value) -> bool:
        return value in constants and len(constants[value].value) <= _SHORT_CHARACTERS

    tests = [(TESTS.get(str(prepared.operation(call))), call) for call in function.calls()]
    return sum(
        test is _contains or (test is not None and len(call.arguments) == 2 and not any(map(is_short, call.arguments)))
        for test, call in tests
    )


def low_bytes(count: Val) -> Val:
    """A mask of the first `count` bytes of a word."""
    return (count > 7).select(-1, (count.like(1) << (count & 7) * 8) - 1)


def _is_at_most(most: int, *texts: Parts) -> bool:
    """Whether one of the texts is a constant of at most that many bytes."""
    return any(size.name[0] != "%" and int(size.name) <= most for _, size, *_ in texts)


def _and_equal(scanner: Scanner, so_far: Val, first: Val, second: Val, size: Val, is_short: bool) -> Val:
    body, equal = scanner.body, Variable(so_far)

    def compare() -> Val:
        return body.external("i32", "memcmp", first, second, size).eq(0)

    with body.when(so_far & (size > 0)):
        equal.set(compare() if is_short else scanner.scan(size, compare, meters.compare, first, second, size))
    return equal.get()


def _starts_with(scanner: Scanner, text: Parts, prefix: Parts, exactly: bool = False) -> Val:
    fits = text[1].eq(prefix[1]) if exactly else ~(text[1] < prefix[1])
    if exactly and _is_at_most(8, text, prefix):
        return fits & text[3].eq(prefix[3])
    head, is_short = text[2] if exactly else text[2] & low_bytes(prefix[1]), _is_at_most(_SHORT_BYTES, text, prefix)
    return _and_equal(scanner, fits & head.eq(prefix[2]), text[0] + 8, prefix[0] + 8, prefix[1] - 8, is_short)


def _ends_with(scanner: Scanner, text: Parts, suffix: Parts) -> Val:
    start, is_short = text[1] - suffix[1], _is_at_most(_SHORT_BYTES, text, suffix)
    return _and_equal(scanner, start > -1, text[0] + start, suffix[0], suffix[1], is_short)


_LANES = 16
_MOST_SCANNED = 32


def _contains(scanner: Scanner, text: Parts, part: Parts) -> Val:
    return scanner.scan(text[1], lambda: _search(scanner.body, text, part), meters.search, *text[:2], *part[:2])


def _search(body: Body, text: Parts, part: Parts) -> Val:
    """Search a short text. A short constant is sought by its first and last bytes, sixteen places at a time."""
    (data, size, *_), (wanted, count, *_) = text, part
    if count.name[0] == "%" or not 0 < int(count.name) <= _MOST_SCANNED:
        return count.eq(0) | os.search(data, size, wanted, count)
    last, vector, flags = int(count.name) - 1, f"<{_LANES} x i8>", f"<{_LANES} x i1>"
    found, done, places = Variable(body.constant("i1", False)), body.fresh("sought"), size - last
    with body.count(0, places, _LANES) as start:
        live = ((start.like(1) << (places - start).min(_LANES)) - 1).cast("trunc", f"i{_LANES}")
        hits = Variable(live)
        for offset in {0, last}:
            loaded = body.external(
                vector, f"llvm.masked.load.v{_LANES}i8.p0", data + start + offset, live.cast("bitcast", flags),
                Val(body, vector, "zeroinitializer"),
            )  # fmt: skip
            one = body.value(vector, f"insertelement {vector} zeroinitializer, {(wanted + offset).load('i8')}, i32 0")
            each = body.value(vector, f"shufflevector {one}, {one}, <{_LANES} x i32> zeroinitializer")
            hits.set(hits.get() & loaded.binary("icmp eq", each, flags).cast("bitcast", f"i{_LANES}"))
        with body.each_bit(hits.get()) as lane:
            found.set(body.external("i32", "memcmp", data + start + lane, wanted, count).eq(0))
            body.leave_if(found.get(), done, "")
    body.place(done)
    return found.get()


TESTS: dict[str, Callable[..., Val]] = {
    "text.equal": lambda scanner, a, b: _starts_with(scanner, a, b, exactly=True),
    "text.starts_with": _starts_with,
    "text.ends_with": _ends_with,
    "text.contains": _contains,
    "text.nonempty": lambda scanner, text: text[1].ne(0),
}


def _scanner(writer: FunctionWriter) -> Scanner:
    """In exact form a long text is paid for, and in wide form it leaves the row to the exact form."""
    body = writer.body

    def long(routine: Routine, *operands: Val) -> Val:
        if writer.wide:
            writer.doubt_if(body.constant("i1", True))
            return body.constant("i1", False)
        outcome = body.alloca("i1")
        writer.spend(routine(writer.unit, body, writer.context.address, writer.fuel.get(), outcome, *operands))
        return outcome.load("i1")

    return Scanner(body, writer.prepared, long)


def _row(test: Callable[..., Val]) -> Row:
    return lambda writer, *texts: test(_scanner(writer), *texts)


ROWS = {name: _row(test) for name, test in TESTS.items()}
