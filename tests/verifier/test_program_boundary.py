import array
import ctypes
import json
import subprocess
import sys
from functools import cache

import numpy
import pytest
from support.outcomes import BACKENDS, codes

import pinfold

everywhere = pytest.mark.parametrize("backend", BACKENDS)
TEXT = """
fn w64 $bump(slice(w32) %xs) {
  @entry
    len %n %xs; jmp @head(0);
  @head(w64 %i)
    br.ult w64 %i %n @body @done;
  @body
    index %p %xs %i; load w32 %old %p 0; add w32 %new %old 1; store w32 %new %p 0; add w64 %j %i 1; jmp @head(%j);
  @done
    ret %n;
}
fn w64 $count(slice(ro w8) %data) { @entry len %n %data; ret %n; }
fn w64 $records(slice(ro 3) %data) { @entry len %n %data; ret %n; }
fn w64 $cell(ptr(8) %p) { @entry load w64 %v %p 0; ret %v; }
fn slice(f64) $same(slice(lasting f64) %xs) { @entry ret %xs; }
fn w8 $byte(w8 %v) { @entry ret %v; }
fn f32 $single(f32 %v) { @entry ret %v; }
fn bool $flag(bool %v) { @entry ret %v; }
fn ?w16 $maybe(?w16 %v) { @entry ret %v; }
fn w64 $names(w64 %class, w64 %class_, w64 %2) { @entry sub w64 %r %class %2; ret %r; }
"""


@cache
def program(backend):
    return pinfold.program(TEXT, "ril", backend=backend)


def read_only(values):
    values.flags.writeable = False
    return values


@everywhere
@pytest.mark.parametrize(
    "make",
    [
        lambda: numpy.zeros(6, "i4"),
        lambda: numpy.zeros(6, "u4"),
        lambda: numpy.zeros((2, 3), "i4"),
        lambda: numpy.frombuffer(bytearray(25), "i4", offset=1),
        lambda: array.array("i", [0] * 6),
        lambda: memoryview(bytearray(24)).cast("i"),
        lambda: (ctypes.c_int32 * 6)(),
    ],
)
def test_a_buffer_is_used_in_place(make, backend):
    values = make()
    assert program(backend).bump(values) == 6
    assert numpy.frombuffer(values, "i4").tolist() == [1] * 6


@everywhere
@pytest.mark.parametrize(
    ("name", "argument", "expected"),
    [
        ("count", b"abc", 3),
        ("count", b"", 0),
        ("count", bytearray(2), 2),
        ("count", memoryview(b"abcd")[1:], 3),
        ("count", read_only(numpy.zeros(5, "u1")), 5),
        ("bump", numpy.zeros((0, 3), "i4"), 0),
        ("records", b"abcdef", 2),
        ("cell", numpy.array([5, 6]), 5),
        ("byte", -128, -128),
        ("byte", numpy.int64(127), 127),
        ("single", 0.1, float(numpy.float32(0.1))),
        ("single", 3, 3.0),
        ("flag", numpy.True_, True),
        ("maybe", None, None),
        ("maybe", -5, -5),
    ],
)
def test_an_argument_crosses(name, argument, expected, backend):
    assert repr(program(backend)[name](argument)) == repr(expected)


@everywhere
@pytest.mark.parametrize(
    ("name", "argument", "error", "words"),
    [
        ("bump", numpy.zeros(4, "f4"), TypeError, "found one of float32"),
        ("bump", numpy.zeros(4, "i8"), TypeError, "found one of int64"),
        ("bump", numpy.zeros(4, ">i4"), TypeError, "found one of >i4"),
        ("bump", bytearray(8), TypeError, "found one of uint8"),
        ("bump", numpy.zeros(8, "i4")[::2], ValueError, "not contiguous"),
        ("bump", numpy.zeros(8, "i4")[::-1], ValueError, "not contiguous"),
        ("bump", numpy.zeros((2, 3), "i4").T, ValueError, "not contiguous"),
        ("bump", read_only(numpy.zeros(4, "i4")), TypeError, "read-only"),
        ("bump", numpy.ma.zeros(4, "i4"), TypeError, "masked"),
        ("bump", [1, 2], TypeError, "found list"),
        ("bump", None, TypeError, "found NoneType"),
        ("count", "text", TypeError, "found str"),
        ("records", b"abcd", ValueError, "whole number"),
        ("cell", bytes(8), TypeError, "read-only"),
        ("cell", bytearray(7), ValueError, "needs 8"),
        ("cell", numpy.zeros(1, [("a", "i8")])[0], TypeError, "read-only"),
        ("cell", 4096, TypeError, "found int"),
        ("cell", numpy.array([None, None]), TypeError, "object"),
        ("cell", numpy.zeros(2, [("a", "i8"), ("b", "O")]), TypeError, "plain elements"),
        ("cell", (ctypes.py_object * 1)(1), TypeError, "plain elements"),
        ("cell", (ctypes.c_void_p * 1)(), TypeError, "plain elements"),
        ("byte", 128, OverflowError, "does not fit"),
        ("byte", 10**5000, OverflowError, "does not fit"),
        ("byte", 1.0, TypeError, "found float"),
        ("byte", None, TypeError, "found NoneType"),
        ("single", "1", TypeError, "str"),
        ("flag", 1, TypeError, "int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_argument_is_turned_away(name, argument, error, words, backend):
    with pytest.raises(error, match=words) as caught:
        program(backend)[name](argument)
    assert isinstance(caught.value, pinfold.Error)


@everywhere
def test_arguments_bind_as_in_python(backend):
    assert program(backend).names(arg2=1, class_=5, class__1=0) == 4
    with pytest.raises(pinfold.InputError, match="missing a required argument"):
        program(backend).byte()


@everywhere
def test_memory_leaves_as_a_copy(backend):
    given = numpy.array([1.5, 2.5])
    result = program(backend).same(given)
    assert result.tolist() == [1.5, 2.5]
    assert not numpy.shares_memory(given, result)


@everywhere
def test_a_buffer_is_pinned_for_just_the_call(backend):
    data = bytearray(4)

    def grow() -> None:
        data.extend(bytes(100_000))

    text = "extern fn $grow(); fn $main(slice(w8) %s) { @entry call $grow(); index %p %s 0; store w8 1 %p 0; ret; }"
    with pytest.raises(pinfold.Trap) as caught:
        pinfold.program(text, "ril", backend=backend, functions={"grow": grow}).main(data)
    assert isinstance(caught.value.__cause__, BufferError)
    grow()


@everywhere
def test_externs_take_scalars_and_copies_of_bytes(backend):
    seen = []

    def log(small: int, real: float, flag: bool, absent: int | None, data: bytes, text: str) -> float:
        seen.append((small, real, flag, absent, data, text))
        return 0.1

    text = """data $d "hi"; extern fn f32 $log(w8, f32, bool, ?w64, slice(ro w8), slice(ro w8));
        fn f32 $main() { @entry slice %s $d 2 w8; call f32 %r $log(255, 0.5, true, nil, %s, %s); ret %r; }"""
    assert pinfold.program(text, "ril", backend=backend, functions={"log": log}).main() == float(numpy.float32(0.1))
    assert repr(seen) == repr([(-1, 0.5, True, None, b"hi", "hi")])


ASKS = "extern fn w8 $ask(w64);\nfn w8 $main(w64 %n) { @entry\ncall w8 %r $ask(%n); ret %r; }"


@everywhere
def test_a_failing_extern_is_a_trap_at_the_call(backend):
    def ask(index: int) -> int:
        return [7, 300, "7", None][index]

    main = pinfold.program(ASKS, "ril", backend=backend, functions={"ask": ask}).main
    for index in range(1, 5):
        with pytest.raises(pinfold.Trap) as caught:
            main(index)
        assert caught.value.line == 3
        assert main(0) == 7
    assert isinstance(caught.value.__cause__, IndexError)


def wrong_parameter(value: float) -> int: ...
def wrong_result(value: int) -> None: ...
def too_many(value: int, other: int) -> int: ...
def too_few() -> int: ...


@pytest.mark.parametrize("function", [wrong_parameter, wrong_result, too_many, too_few])
def test_a_mismatched_extern_is_turned_away_at_load(function):
    (code,) = codes(pinfold.program, ASKS, "ril", functions={"ask": function})
    assert code.startswith("host.")


PEEK = "fn w32 $peek(w64 %address) { @entry mkptr %p %address; load w32 %v %p 0; ret %v; }"
ROUND_TRIP = "fn w32 $main() { @entry reserve %p 4 4; store w32 42 %p 0; call w32 %v $peek(%p); ret %v; }"


@everywhere
def test_mkptr_needs_the_grant(backend):
    cell = ctypes.c_int32(42)
    granted = pinfold.program(PEEK + ROUND_TRIP, "ril", backend=backend, allow_unsafe=True)
    assert granted.peek(ctypes.addressof(cell)) == granted.main() == 42
    assert codes(pinfold.program, PEEK, "ril", backend=backend) == ["verify.capability.unsafe"]


@everywhere
@pytest.mark.parametrize("granted", [False, True])
def test_an_address_is_real_only_under_the_grant(granted, backend):
    data = numpy.zeros(8, "u1")
    main = pinfold.program("fn w64 $main(ptr(8) %p) { @e ret %p; }", "ril", backend=backend, allow_unsafe=granted).main
    assert (main(data) == data.ctypes.data) == granted


FILES = {
    "divide.ril": "fn w64 $main(w64 %a, w64 %b) {\n  @entry\n    sdiv w64 %r %a %b;\n    ret %r;\n}\n",
    "seven.air": "fn w64 $seven() { push w64 7; ret; }",
    "peek.ril": PEEK + ROUND_TRIP,
    "spin.ril": "fn $main() { @entry jmp @spin; @spin jmp @spin; }",
    "asks.ril": ASKS,
}


@pytest.fixture
def command(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(line):
        arguments = [sys.executable, "-m", "pinfold", *line.split()]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=False)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run divide.ril 84 2", 0, "42\n"),
        ("run divide.ril 1 0", 3, "divide.ril:3:5: ZeroDivisionError"),
        ("run divide.ril 1", 2, "takes 2 argument(s)"),
        ("run seven.air --entry seven --backend interpreter", 0, "7\n"),
        ("run peek.ril", 1, "error[verify.capability.unsafe]"),
        ("run peek.ril --allow-unsafe", 0, "42\n"),
        ("run spin.ril --seconds 0.05", 3, "time limit of 0.05 seconds"),
        ("check divide.ril seven.air asks.ril", 0, "verify: ok\n"),
        ("check divide.ril peek.ril", 1, "peek.ril:1:37: error[verify.capability.unsafe]"),
    ],
)
def test_the_command(command, line, status, words):
    found, output = command(line)
    assert found == status
    assert words in output


def test_check_gives_json(command):
    status, output = command("check --json peek.ril")
    (problem,) = json.loads(output)
    assert (status, problem["file"], problem["code"], problem["line"]) == (1, "peek.ril", "verify.capability.unsafe", 1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_float_beyond_f32_is_turned_away(backend):
    same = pinfold.program("pub fn same(x: f32) -> f32 { return x; }", backend=backend).same
    largest = float(numpy.finfo("f4").max)
    assert [same(largest * (1 + 1e-9)), same(-numpy.inf)] == [largest, -numpy.inf]
    with pytest.raises(OverflowError, match="does not fit in f32"):
        same(-1e39)
