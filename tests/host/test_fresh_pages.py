"""How much machine code does between two looks at the clock, where one step may be the first touch of a page.

With no time at all, a call ends at its first look. What it has written by then is counted, so nothing here is timed.
"""

import mmap

import numpy as np
import pytest

import pinfold

PAGE, PAGES = 4096, 8192
MOST_PAGES = 2100
NO_TIME = pinfold.Limits(seconds=0)


def fresh(pages=PAGES):
    return np.frombuffer(mmap.mmap(-1, pages * PAGE, access=mmap.ACCESS_COPY), "u1")


def written(buffer):
    return np.count_nonzero(buffer.reshape(-1, PAGE).any(axis=1))


def run_to_first_look(text, *arguments, **options):
    program = pinfold.program(text, backend="native", limits=NO_TIME, **options)
    with pytest.raises(pinfold.LimitExceeded, match="time limit"):
        program.f(*arguments)
    return program


def each_page(statement, count):
    return "".join(statement.replace("#", str(page * PAGE)) for page in range(count))


SWEEPS = {
    "constant stride": "for i in 0..8192 { a[i * 4096] = 1; }",
    "given stride": "for i in 0..8192 { a[i * step] = 1; }",
    "shift": "for i in 0..8192 { a[i << 12] = 1; }",
    "part of a page": "for i in 0..a.len / 1024 { a[i * 1024] = 1; }",
    "downward": "let mut i = a.len - 1; while i > 0 { a[i] = 1; i -= 4096; }",
    "second counter": "let mut at = 0; for i in 0..8192 { a[at] = 1; at += step; }",
    "subslice": "for i in 0..8192 { let row = &mut a[i * 4096..]; row[0] = 1; }",
    "address in memory": "let mut at = [0; 2]; for i in 0..8192 { a[at[step & 1]] = 1; at[step & 1] += 4096; }",
    "slice in memory": "let mut s = [a; 2]; for i in 0..8191 { s[step & 1][0] = 1; s[0] = &mut s[0][4096..]; }",
    "not counted": "let mut at = 0; loop { a[at * 4096] = 1; at = (at * 5 + 1) & 8191; }",
    "wide round": f"for i in 0..128 {{ {each_page('a[i * 262144 + #] = 1;', 64)} }}",
    "short strips": f"for i in 0..256 {{ for j in 0..step >> 12 {{ {each_page('a[i * 65536 + j + #] = 1;', 16)} }} }}",
}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", SWEEPS)
def test_a_loop_meets_the_clock_after_few_pages_of_a_buffer(name, optimize):
    buffer = fresh()
    run_to_first_look(f"pub fn f(a: *mut [u8], step: i64) {{ {SWEEPS[name]} }}", buffer, PAGE, optimize=optimize)
    assert 0 < written(buffer) < MOST_PAGES


def test_reads_count_as_writes_do():
    text = "pub fn f(a: *[u8], done: *mut [i64]) { for i in 0..8192 { done[0] += 1 + a[i * 4096] as i64; } }"
    done = np.zeros(1, "i8")
    run_to_first_look(text, fresh(), done)
    assert 0 < done[0] < MOST_PAGES


@pytest.mark.parametrize("size", [4096, 8192])
def test_copies_count(size):
    text = f"pub fn f(a: *mut [[u8; {size}]], row: *[u8; {size}]) {{ for i in 0..a.len {{ a[i] = *row; }} }}"
    buffer = fresh()
    run_to_first_look(text, buffer, np.ones(size, "u1"))
    assert 0 < written(buffer) < MOST_PAGES


def test_buffers_count_together():
    names, buffers = [f"a{index}" for index in range(8)], [fresh(1000) for _ in range(8)]
    loops = "".join(f"for i in 0..{name}.len / 4096 {{ {name}[i * 4096] = 1; }}" for name in names)
    run_to_first_look(f"pub fn f({', '.join(f'{name}: *mut [u8]' for name in names)}) {{ {loops} }}", *buffers)
    assert 0 < sum(map(written, buffers)) < MOST_PAGES


def test_code_without_loops_meets_the_clock():
    buffer = fresh()
    run_to_first_look(f"pub fn f(a: *mut [u8; {PAGES * PAGE}]) {{ {each_page('a[#] = 1;', 3000)} }}", buffer.data)
    assert 0 < written(buffer) < MOST_PAGES


def test_a_loop_meets_the_clock_after_few_pages_of_a_static():
    text = """static PAGES: [u8; 200000000] = undefined; static DONE = 0;
    pub fn f() { for i in 0..48000 { PAGES[i * 4096] = 1; DONE += 1; } }
    pub fn done() -> i64 { return DONE; }"""
    assert 0 < run_to_first_look(text).done() < 2000


def test_a_recursion_pays_on_its_way_up():
    text = """pub fn f(a: *mut [u8], depth: i64) { if depth > 0 { f(a, depth - 1); a[depth * 4096] = 1; } }"""
    stopped_on_the_way_up = 0
    for fuel in (200_000, 300_000, 400_000, 500_000):
        buffer = fresh()
        try:
            pinfold.program(text, backend="native", limits=pinfold.Limits(fuel=fuel)).f(buffer, 6000)
        except pinfold.LimitExceeded:
            stopped_on_the_way_up += written(buffer) > 0
    assert stopped_on_the_way_up


@pytest.mark.parametrize("target", ["a[i]", "a[n + i * 2]", "held[n & 1][i]"])
def test_a_short_stride_keeps_its_long_strips(target):
    text = f"pub fn f(a: *mut [u8], n: i64) {{ let held = [a; 2]; for i in 0..a.len / 4 {{ {target} = 1; }} }}"
    buffer = fresh()
    run_to_first_look(text, buffer, 0)
    assert np.count_nonzero(buffer) > 5000


def test_a_small_buffer_keeps_the_long_portion():
    text = "pub fn f(a: *mut [i64]) { loop { a[0] += 1; } }"
    small, large = np.zeros(1, "i8"), fresh().view("i8")
    for buffer in (small, large):
        run_to_first_look(text, buffer)
    assert small[0] > 3 * large[0] > 0


@pytest.mark.parametrize("loop", ["loop", "for i in 0..1000000"])
def test_an_access_to_a_small_buffer_is_one_step_of_fuel(loop):
    text = f"pub fn f(a: *mut [i64]) {{ {loop} {{ a[a[0] & 1 | 2] += 1; a[0] += 1; }} }}"
    buffer = np.zeros(4, "i8")
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        pinfold.program(text, backend="native", limits=pinfold.Limits(fuel=1_000_000)).f(buffer)
    assert buffer[0] > 1_000_000 // 30
