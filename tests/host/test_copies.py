"""Copies of a program's memory for the host: results, the arguments of externs, and output. Nothing here is timed."""

import io
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import pinfold
from pinfold import Limits

MIB = 1 << 20
EXTERNS = "extern fn take(a: *[u8]); extern fn both(a: *[u8], b: *[u8]); extern fn text(a: *[u8]);"
COPIES = {
    "bytes": ("pub fn f(a: *[u8]) -> *[u8] { return a; }", "u1"),
    "array": ("pub fn f(a: *[i64]) -> *[i64] { return a; }", "i8"),
    "pointer": (f"pub fn f(a: *[u8; {32 * MIB}]) -> *[u8; {32 * MIB}] {{ return a; }}", "u1"),
    "argument": ("pub fn f(a: *[u8]) { take(a); }", "u1"),
    "text": ("pub fn f(a: *[u8]) { text(a); }", "u1"),
}


@pytest.fixture(params=["native", "python", "interpreter"])
def build(request):
    def build(source, on_take=lambda value: None, **limits):
        def take(a: bytes) -> None:
            on_take(a)

        def both(a: bytes, b: bytes) -> None:
            on_take(a)

        def text(a: str) -> None:
            on_take(a)

        functions = {"take": take, "both": both, "text": text}
        return pinfold.program(EXTERNS + source, backend=request.param, functions=functions, limits=Limits(**limits)).f

    return build


def peak_of(function, *arguments, raises=None):
    """The most that Python allocates during a call."""
    tracemalloc.start()
    try:
        if raises:
            with pytest.raises(pinfold.LimitExceeded, match=raises):
                function(*arguments)
        else:
            function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_growth(function, *arguments):
    def peak():
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) << 10

    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    return function(*arguments), peak() - before


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_past_the_memory_limit_is_not_made(build, name):
    source, dtype = COPIES[name]
    buffer = np.zeros(32 * MIB, "u1").view(dtype)
    assert peak_of(build(source, memory=16 * MIB), buffer, raises="memory limit") < MIB


@pytest.mark.parametrize("limits", [{"seconds": 0}, {"fuel": 100_000}], ids=str)
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_spends_fuel_and_meets_the_clock(build, name, limits):
    (source, dtype), taken = COPIES[name], []
    with pytest.raises(pinfold.LimitExceeded, match=r"time limit|fuel limit"):
        build(source, taken.append, **limits)(np.zeros(32 * MIB, "u1").view(dtype))
    assert not taken


@pytest.mark.parametrize("name", ["bytes", "array", "pointer", "argument"])
def test_memory_is_copied_once(build, name):
    source, dtype = COPIES[name]
    assert peak_of(build(source), np.zeros(32 * MIB, "u1").view(dtype)) < 34 * MIB


@pytest.mark.parametrize("size", [0, 4096, 4104, 3 * MIB + 8])
def test_copies_are_whole(build, size):
    data, taken = np.random.default_rng(0).bytes(size), []
    assert build(COPIES["bytes"][0])(data) == data
    array = build(COPIES["array"][0])(np.frombuffer(data, "i8"))
    assert array.tobytes() == data
    assert array.flags.writeable
    build("pub fn f(a: *[u8]) { take(a); text(a); }", taken.append)(data)
    assert taken == [data, data.decode(errors="replace")]


def test_arguments_count_together_and_only_while_they_last(build):
    data = bytes(4 * MIB)
    build("pub fn f(a: *[u8]) { for i in 0..8 { take(a); } }", memory=4 * MIB)(data)
    with pytest.raises(pinfold.LimitExceeded, match="memory limit"):
        build("pub fn f(a: *[u8]) { both(a, a); }", memory=4 * MIB)(data)


def test_text_that_widens_is_paid_for(build):
    function = build(COPIES["text"][0], memory=4 * MIB)
    function(b"a" * 2 * MIB)
    with pytest.raises(pinfold.LimitExceeded, match="memory limit"):
        function(b"a" * 2 * MIB + "\N{SNAKE}".encode())


def test_an_inner_call_has_the_margin_of_the_outer(build):
    inner, data = build(COPIES["bytes"][0]), bytes(8 * MIB)
    with pytest.raises(pinfold.LimitExceeded, match="memory limit of 4,194,304"):
        build(COPIES["argument"][0], lambda _: inner(data), memory=4 * MIB)(b"")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("element", ["u8", "i8"])
def test_a_result_that_fills_the_memory_limit_is_not_held_twice(build, element):
    source = f"""pub fn f(n: i64) -> *[{element}] {{
        let p = @alloc({element}, n); for i in 0..n / 4096 {{ p[i * 4096 + 5] = 7; }} return &p[5..]; }}"""
    result, growth = resident_growth(build(source, memory=64 * MIB), 63 * MIB)
    values = np.frombuffer(result, "u1")
    assert (values[::4096] == 7).all()
    assert np.count_nonzero(values) == 63 * MIB // 4096
    assert growth < 80 * MIB


def test_what_a_call_allocated_makes_way_for_its_result(build):
    source = "pub fn f(a: *[u8]) -> *[u8] { let p = @alloc(u8, a.len); take(&p[0..1]); return a; }"
    data = b"x" * 15 * MIB
    assert build(source, memory=16 * MIB)(data) == data


def test_output_is_written_in_strips(build, monkeypatch):
    sizes = []

    class Stream(io.StringIO):
        def write(self, text):
            sizes.append(len(text))
            return super().write(text)

    monkeypatch.setattr(sys, "stdout", stream := Stream())
    data = "a\N{EURO SIGN}\N{SNAKE}b".encode() * 100_000 + b"\xff\xe2\x82"
    build("pub fn f(a: *[u8]) { print(a); }")(data)
    assert stream.getvalue() == data.decode(errors="replace") + "\n"
    assert max(sizes) < 100_000


def test_a_buffer_that_is_too_long_to_print_is_not_copied(build):
    function = build("pub fn f(a: *[u8]) { print(a); }", output=100)
    assert peak_of(function, np.zeros(32 * MIB, "u1"), raises="output limit") < MIB
