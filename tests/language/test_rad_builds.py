"""`pinfold build`, for the host, and for AArch64 and RV64 under qemu."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from support.processes import emulator

import pinfold
from pinfold.aot.targets import TARGETS
from pinfold.cli.main import main


class Target(NamedTuple):
    name: str
    folder: Path

    def build(self, text, output, *flags):
        source = self.folder / "program.rad"
        source.write_text(text, encoding="utf-8")
        return main(["build", str(source), "-o", str(self.folder / output), "--target", self.name, *flags])

    def compile(self, *arguments):
        static = ["-static"] * (self.name != "host")
        command = [TARGETS[self.name].linker, *arguments, "-o", "program", "-lm", *static]
        subprocess.run(command, cwd=self.folder, check=True)

    def run(self, *arguments):
        command = [*emulator(self.name), str(self.folder / "program"), *arguments]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60)
        return done.returncode, done.stdout, done.stderr


@pytest.fixture(params=TARGETS)
def target(request, tmp_path):
    for tool in [TARGETS[request.param].linker, *emulator(request.param)]:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    return Target(request.param, tmp_path)


@pytest.fixture
def host(tmp_path):
    return Target("host", tmp_path)


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("programs/*.rad")), ids=lambda path: path.stem)
def test_executables_print_and_trap_as_the_interpreter_does(target, path, capsys):
    text = path.read_text(encoding="utf-8")
    names = re.findall(r"^pub fn (\w+)", text, re.M)
    text += f"fn main(n: i64) {{ match n {{ {''.join(f'case {i} => {name}(),' for i, name in enumerate(names))} }} }}"
    assert target.build(text, "program", "--allow-unsafe") == 0
    for i, name in enumerate(names):
        status, complaint = 0, ""
        try:
            pinfold.load(target.folder / "program.rad", backend="interpreter", ssa="off", allow_unsafe=True).main(i)
        except pinfold.Trap as trap:
            status, complaint = 3, f"{trap}\n"
        assert target.run(str(i)) == (status, capsys.readouterr().out, complaint), name


def test_arguments_and_results(target):
    text = "fn main(a: i8, b: u64, c: f32, d: bool, e: *[u8]) -> ?f32 { print(a, b, d, e); return c if d else nil; }"
    assert target.build(text, "program") == 0
    good = ["-128", str(2**64 - 1), "0.1", "true", "é"]
    assert target.run(*good) == (0, f"-128 {2**64 - 1} true é\n0.1\n", "")
    assert target.run("1", "2", "3", "false", "") == (0, "1 2 false \nnil\n", "")
    for at, bad in [(0, "128"), (0, "1.5"), (0, ""), (1, "-1"), (1, " -1"), (1, str(2**64)), (2, "x"), (3, "1")]:
        assert target.run(*good[:at], bad, *good[at + 1 :])[:2] == (2, ""), bad
    assert "<a: i8> <b: u64>" in target.run()[2]


def test_another_entry_and_a_result_with_a_zero_byte(target):
    assert target.build(r'pub fn text() -> *[u8] { return "a\0b"; }', "program", "--entry", "text") == 0
    assert target.run() == (0, "a\0b\n", "")


def test_floats_print_as_python_does(target):
    values = [0.1, 1e15, 1e16, 1e-4, 1e-5, 123456789012345.67, 5e-324, 1.7976931348623157e308, -1e22, 1e23, 100.0]
    assert target.build(f"fn main() {{ for x in {values} {{ print(x); }} }}", "program") == 0
    assert target.run()[1].split() == list(map(repr, values))


def test_limits_are_kept(target):
    text = """static DEPTH = 0;
    fn deep() { deep(); DEPTH += 1; }
    fn main(n: i64) { match n { case 0 => loop { }, case 1 => deep(), else => { let s = @alloc(u8, n); } } }"""
    assert target.build(text, "program", "--seconds", "0.3") == 0
    for argument, word in [("0", "time"), ("1", "stack"), ("1000000000", "memory")]:
        status, _, complaint = target.run(argument)
        assert status == 3 and word in complaint.split("\n")[0]


LIBRARY = """
record Segment { ends: [Point; 2], int: bool }
record Point { x: f32, y: f64 }
static CALLS: u8 = 254;
pub fn dot(xs: *[f64], xs_count: *[f64]) -> f64 { let mut t = 0.0; for x, i in xs { t += x * xs_count[i]; } return t; }
pub fn calls() -> u8 { CALLS += 1; return CALLS; }
pub fn narrow(a: i8, b: u16, c: u32, unix: bool, _: f32, _: f32) -> i64 { return a as i64 + b as i64 + c as i64; }
pub fn large(Point: u32, p: Point) -> u32 { return ~Point; }
pub fn half(n: ?i32) -> ?i32 { let value = n else { return nil; }; return value / 2; }
pub fn swapped(s: Segment) -> Segment { return Segment { ends: [s.ends[1], s.ends[0]], int: not s.int }; }
pub fn evens(n: i64) -> *[i16] { let s = @alloc(i16, n); for i in 0..n { s[i] = 2 * i as i16; } return s; }
pub fn memset(rows: *mut [[u8; 2]]) { for i in 0..rows.len { rows[i] = [7, 8]; } }
pub fn main() { print("main"); }
"""
CALLER = """
#include <assert.h>
#include <stdlib.h>
#include "library.h"
int main(void) {
    double xs[] = {1, 2, 3};
    int32_t number = 0;
    int64_t count = 0;
    uint8_t rows[4] = {0};
    Segment given = {{{1, 2}, {3, 4}}, false}, got;
    assert(dot(xs, 3, xs, 3) == 14);
    assert(calls() == 255 && calls() == 0);
    assert(narrow(-1, 65535, 4000000000u, true, 0, 0) == 4000065534 && large(0, given.ends) == UINT32_MAX);
    assert(half(true, -8, &number) && number == -4 && !half(false, 0, &number));
    swapped(&given, &got);
    assert(got.ends[0].y == 4 && got.ends[1].x == 1 && got.pinfold_int);
    int16_t *copy = evens(3, &count);
    assert(count == 3 && copy[2] == 4);
    free(copy);
    pinfold_memset(rows, 2);
    assert(rows[2] == 7 && rows[3] == 8);
    pinfold_main();
    return dot(xs, 3, xs, 2);
}
"""


def test_an_object_file_is_called_from_c(target):
    assert target.build(LIBRARY, "library.o", "--emit", "obj") == 0
    (target.folder / "caller.c").write_text(CALLER)
    target.compile("-O2", "-Wall", "-Wextra", "-Werror", "caller.c", "library.o")
    status, output, complaint = target.run()
    assert (status, output) == (3, "main\n") and "index 2, length 2" in complaint


def test_a_result_for_c_counts_against_the_memory_limit(target):
    text = """pub fn own(n: i64) -> *[u8] { let p = @alloc(u8, n); p[n - 1] = 7; return p; }
    pub fn same(a: *[u8]) -> *[u8] { return a; }"""
    assert target.build(text, "copies.o", "--emit", "obj", "--memory", "8000000") == 0
    (target.folder / "main.c").write_text("""#include <stdio.h>
    #include <stdlib.h>
    #include "copies.h"
    int main(void) {
        int64_t count;
        printf("%d", own(7900000, &count)[7899999]);
        same(calloc(20000000, 1), 20000000, &count);
    }""")
    target.compile("main.c", "copies.o")
    status, printed, complaint = target.run()
    assert (status, printed) == (3, "7")
    assert "memory limit" in complaint


def test_the_upper_bits_of_a_narrow_argument_are_ignored(target):
    """On AArch64 a caller may leave anything there. The other two ABIs have the caller clear them."""
    if "aarch64" not in target.name:
        pytest.skip("its callers must extend their arguments")
    text = (
        "static T = [7 as u8; 256]; pub fn at(b: u8, flag: bool) -> i64 { T[1] = 9; return T[b] as i64 + flag as i64; }"
    )
    assert target.build(text, "library.o", "--emit", "obj") == 0
    caller = "long at(long, long); int main(void) { return at(0x7fff00007fffff01, 0x7fffff00); }"
    (target.folder / "caller.c").write_text(caller)
    target.compile("caller.c", "library.o")
    assert target.run() == (9, "", "")


@pytest.mark.parametrize("emit", ["obj", "asm"])
def test_large_data_is_built_whole(target, emit):
    text = """const SAME = [3 as u8; 3000000]; static ROWS = [[1 as i16, 2, 3]; 400000];
    pub fn main(i: i64) -> i64 { ROWS[i][0] += 4; return SAME[7 * i] as i64 + (ROWS[i][0] * ROWS[i - 1][2]) as i64; }"""
    output = {"obj": "data.o", "asm": "data.s"}[emit]
    assert target.build(text, output, "--emit", emit) == 0
    if emit == "obj":
        (target.folder / "caller.c").write_text('#include "data.h"\nint main(void) { return pinfold_main(399999); }')
    target.compile(output, *["caller.c"] * (emit == "obj"))
    assert target.run("399999")[:2] == ((18, "") if emit == "obj" else (0, "18\n"))


def test_assembly_assembles(target):
    assert target.build(LIBRARY, "program.s", "--emit", "asm") == 0
    target.compile("program.s")
    assert target.run() == (0, "main\n", "")


def test_only_an_executable_needs_the_linker(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    target = Target("riscv64-linux-gnu", tmp_path)
    assert target.build("fn main() { }", "program.o", "--emit", "obj") == 0
    assert target.build("fn main() { }", "program") != 0
    assert "install the package gcc-riscv64-linux-gnu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("fn main() { x; }", [], "rad.name"),
        ("pub fn other() { }", [], "--entry"),
        ("pub fn main(xs: *[f64]) { }", [], "only scalars"),
        ("extern fn log(); fn main() { log(); }", [], "bound only from Python"),
        ("pub fn int() { } pub fn pinfold_int() { }", ["--emit", "obj"], "same name in C"),
        ("fn main() { }", ["--target", "wasm32"], "riscv64-linux-gnu"),
        ("fn main() { }", ["--backend", "python"], "native"),
        ("fn main() { }", ["--emit", "obj"], "header"),
        ("fn main() { }", [], "out of order"),
    ],
)
def test_a_failed_build_leaves_the_output_as_it_was(host, text, flags, message, monkeypatch, capsys):
    linker, output = host.folder / "cc", host.folder / ("kept.h" if message == "header" else "kept")
    linker.write_text('#!/bin/sh\necho partial > "$3"\necho out of order >&2\nexit 1\n')
    linker.chmod(0o755)
    monkeypatch.setenv("PATH", str(host.folder))
    output.write_text("as it was")
    assert host.build(text, output.name, *flags)
    assert message in capsys.readouterr().err
    assert output.read_text() == "as it was" and len(list(host.folder.iterdir())) == 3


def test_the_source_is_never_the_output(host):
    assert host.build("fn main() { }", "program.rad") == 2
    assert (host.folder / "program.rad").read_text() == "fn main() { }"
