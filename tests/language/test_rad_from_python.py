"""A `pub fn` as Python sees it."""

import array
import inspect
import pickle
import pydoc

import numpy
import pytest
from support.outcomes import BACKENDS, trapped

import pinfold

SOURCE = """
record Point { x: f32, tag: u8, y: f64 }

// Multiplies in place.
// Gives the count.
pub fn scale(xs: *mut [f64], by: f64) -> i64 { for i in 0..xs.len { xs[i] *= by; } return xs.len; }
pub fn find(xs: *[i32], wanted: ?i32) -> ?u64 { for x, i in xs { if x == wanted { return ~i as u64; } } return nil; }
pub fn flip(flag: ?bool) -> ?bool { let value = flag else { return nil; }; return not value; }
pub fn tail(text: *[u8], from: u8) -> *[u8] { return &text[from..]; }
pub fn squares(n: i64) -> *[i16] { let s = @alloc(i16, n); for i in 0..n { s[i] = (i * i) as i16; } return s; }
pub fn total(points: *[Point]) -> f64 { let mut t = 0.0; for p in points { t += p.x as f64 * p.y; } return t; }
pub fn moved(mut p: Point) -> Point { p.y += 1; return p; }
pub fn nudge(p: *mut Point) { p.tag += 1; }
pub fn column(rows: *[[i64; 2]]) -> [i64; 2] { return [rows[0][1], rows[rows.len - 1][1]]; }
pub fn before(copy: [i64; 2], same: *mut [i64]) -> i64 { same[0] = 9; return copy[0]; }
fn private() { }
"""
COUNTER = "static CALLS = 0; pub fn count() -> i64 { CALLS += 1; assert CALLS != 2; return CALLS; }"


@pytest.fixture(scope="module", params=BACKENDS)
def program(request):
    return pinfold.program(SOURCE, backend=request.param, ssa="debug")


def test_signature_and_help(program):
    assert str(inspect.signature(program.scale)) == "(xs, by)"
    assert str(inspect.signature(program.tail)) == "(text, from_)"
    shown = pydoc.render_doc(program.scale, renderer=pydoc.plaintext)
    assert "fn scale(xs: *mut [f64], by: f64) -> i64" in shown and "Gives the count." in shown


def test_only_pub_functions_are_offered(program):
    assert "private" not in program and not hasattr(program, "private")
    with pytest.raises(KeyError, match="not a `pub fn`"):
        program["private"]


def test_buffers_are_shared_and_keywords_work(program):
    for xs in (numpy.array([1.0, 2.0]), array.array("d", [1, 2]), numpy.array([[1.0], [2.0]])):
        assert program.scale(by=3, xs=xs) == program["scale"](xs, by=numpy.float32(0.5)) == 2
        assert numpy.ravel(xs).tolist() == [1.5, 3.0]
    assert program.scale(numpy.empty(0), 1) == 0


def test_optionals(program):
    xs = numpy.array([5, 0], "i4")
    assert [program.find(xs, wanted) for wanted in (0, 7, None)] == [2**64 - 2, None, None]
    assert [program.flip(flag) for flag in (True, False, None)] == [False, True, None]


def test_results_are_copies(program):
    text = bytearray(b"hello")
    rest, squares = program.tail(text, from_=2), program.squares(4)
    text[2:] = b""
    program.squares(100)
    assert (rest, squares.tolist(), squares.dtype) == (b"llo", [0, 1, 4, 9], "i2")
    assert program.column(numpy.arange(6).reshape(3, 2)).tolist() == [1, 5]


def test_records_are_structured_arrays(program):
    dtype = program.dtypes["Point"]
    assert dtype == numpy.dtype([("x", "f4"), ("tag", "u1"), ("y", "f8")], align=True)
    points = numpy.array([(1, 0, 2), (3, 0, 4)], dtype)
    assert program.total(points) == 14
    assert program.moved(points[1]).tolist() == (3, 0, 5) and points["y"].tolist() == [2, 4]
    program.nudge(points[1:])
    assert points["tag"].tolist() == [0, 1]
    assert trapped(program.nudge, points[1]) == "TypeError"


def test_an_aggregate_argument_is_a_value(program):
    both = numpy.array([1, 2])
    assert program.before(both, both) == 1


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("scale", (numpy.ones(2, "f4"), 1), "TypeError"),
        ("scale", ([1.0], 1), "TypeError"),
        ("scale", (numpy.ones(4)[::2], 1), "ValueError"),
        ("scale", (numpy.frombuffer(bytes(8)), 1), "TypeError"),
        ("scale", (numpy.ones(2),), "TypeError"),
        ("tail", ("text", 0), "TypeError"),
        ("tail", (b"", 256), "OverflowError"),
        ("tail", (b"", 0.0), "TypeError"),
        ("tail", (b"", None), "TypeError"),
        ("tail", (b"", 1), "IndexError"),
        ("total", (numpy.zeros(2, [("x", "f4"), ("tag", "u1"), ("y", "f8")]),), "TypeError"),
        ("column", (numpy.arange(3),), "ValueError"),
    ],
)
def test_wrong_arguments_are_refused(program, name, arguments, error):
    assert trapped(program[name], *arguments) == error


def test_pickling(program):
    assert pickle.loads(pickle.dumps(program)).tail(b"ab", 1) == b"b"
    assert pickle.loads(pickle.dumps(program.tail))(b"ab", 1) == b"b"


@pytest.mark.parametrize("backend", BACKENDS)
def test_statics_last_as_long_as_their_program(backend):
    first, second = (pinfold.program(COUNTER, backend=backend) for _ in range(2))
    assert first.count() == 1
    with pytest.raises(AssertionError):
        first.count()
    assert (first.count(), second.count(), pickle.loads(pickle.dumps(first)).count()) == (3, 1, 1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_externs(backend):
    def halve(n: int) -> float:
        return n / 2

    text = "extern fn halve(n: u32) -> f64; pub fn f() -> f64 { return halve(4294967295); }"
    assert pinfold.program(text, functions={"halve": halve}, backend=backend).f() == 2**31 - 0.5


TEMPORARIES = """
record Node { value: i64, next: ?*Node }
fn rest(xs: *[i64]) -> *[i64] { return &xs[1..]; }
fn helper(i: i64, out: *mut i64) {
    let scratch = @alloc(i64, 2 + i % 3);
    scratch[1] = i;
    let list = Node { value: 0, next: &Node { value: rest(scratch)[0], next: nil } };
    if let node = list.next { *out += node.value; }
}
fn first(xs: *[i64]) -> i64 { return xs[0]; }
pub fn main(n: i64) -> i64 {
    let mut total = 0;
    for i in 0..n { let local = [i; 8]; helper(first(&local), &mut total); }
    return total;
}
"""


@pytest.mark.parametrize(("backend", "rounds"), [("native", 10_000_000), ("python", 10_000), ("interpreter", 2000)])
def test_a_helper_frees_its_temporaries(backend, rounds):
    program = pinfold.program(TEMPORARIES, backend=backend, limits=pinfold.Limits(memory=1 << 16, seconds=None))
    assert program.main(rounds) == rounds * (rounds - 1) // 2
