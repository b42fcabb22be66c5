"""The lowering table's rows for tests on text. UTF-8 bytes compare as their code points do.

A text is its bytes, their number, its first eight bytes as one word padded with zeros, and a word that is the same if
there are at most eight, which a layout may have closer at hand. Most tests are settled by one of those words.
"""

from __future__ import annotations

from collections.abc import Callable

from pinfold.backends.native.scalar_rows import Row
from pinfold.backends.native.shapes import Parts
from pinfold.backends.native.text import Body, Val, Variable

_READS = "memory(argmem: read) willreturn"


def low_bytes(count: Val) -> Val:
    """A mask of the first `count` bytes of a word."""
    return (count > 7).select(-1, (count.like(1) << (count & 7) * 8) - 1)


def _and_equal(body: Body, so_far: Val, first: Val, second: Val, size: Val) -> Val:
    equal = Variable(so_far)
    with body.when(so_far & (size > 0)):
        equal.set(body.external("i32", "memcmp", first, second, size).eq(0))
    return equal.get()


def _starts_with(body: Body, text: Parts, prefix: Parts, exactly: bool = False) -> Val:
    fits = text[1].eq(prefix[1]) if exactly else ~(text[1] < prefix[1])
    short = any(size.name[0] != "%" and int(size.name) <= 8 for size in (text[1], prefix[1]))
    if exactly and short:
        return fits & text[3].eq(prefix[3])
    head = text[2] if exactly else text[2] & low_bytes(prefix[1])
    return _and_equal(body, fits & head.eq(prefix[2]), text[0] + 8, prefix[0] + 8, prefix[1] - 8)


def _ends_with(body: Body, text: Parts, suffix: Parts) -> Val:
    start = text[1] - suffix[1]
    return _and_equal(body, start > -1, text[0] + start, suffix[0], suffix[1])


_LANES = 16
_MOST_SCANNED = 32


def _contains(body: Body, text: Parts, part: Parts) -> Val:
    """A short constant is sought by its first and last bytes, sixteen places at a time. `memmem` takes the rest."""
    (data, size, *_), (wanted, count, *_) = text, part
    if count.name[0] == "%" or not 0 < int(count.name) <= _MOST_SCANNED:
        return count.eq(0) | body.external("ptr", "memmem", data, size, wanted, count, attributes=_READS).ne(0)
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
    "text.equal": lambda body, a, b: _starts_with(body, a, b, exactly=True),
    "text.starts_with": _starts_with,
    "text.ends_with": _ends_with,
    "text.contains": _contains,
    "text.nonempty": lambda body, text: text[1].ne(0),
}


def _row(test: Callable[..., Val]) -> Row:
    return lambda writer, *texts: test(writer.body, *texts)


ROWS = {name: _row(test) for name, test in TESTS.items()}
