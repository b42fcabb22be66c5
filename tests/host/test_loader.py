"""Loading machine code, and the memory that it runs on: at any distance, under `RLIMIT_AS`, and without leaks."""

import mmap
import shutil
import subprocess

import pytest
from support.outcomes import codes
from support.processes import output_of

import pinfold
from pinfold.backends.native.llvm import client
from pinfold.backends.native.llvm.linker import Linker
from pinfold.backends.native.runtime import loader

CAPPED = """
import resource, pinfold
def leave_only(megabytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))
"""


def test_modules_work_with_gigabytes_mapped_between_them():
    text = "static S: [u8; 200000000] = undefined; pub fn f(i: i64) -> f64 {{ S[i] += 1; return S[i] as f64 * {}.25; }}"
    gaps, programs = [], []
    for index in range(4):
        programs.append(pinfold.program(text.format(index), backend="native"))
        gaps.append(mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, 0))
    assert [(each.f(199_999_999), each.f(199_999_999)) for each in programs] == [
        (index + 0.25, 2 * index + 0.5) for index in range(4)
    ]


def test_large_data_does_not_pass_through_llvm(monkeypatch):
    sizes, ask = [], client._ask
    monkeypatch.setattr(
        client, "_ask", lambda text, *rest, **named: sizes.append(len(text)) or ask(text, *rest, **named)
    )
    text = """const C = [[5 as u8, 6]; 4000000]; static S = [7; 900000];
    pub fn f(i: i64) -> i64 { return C[i][1] as i64 + S[i]; }"""
    assert pinfold.program(text, backend="native").f(899_999) == 13
    assert 0 < max(sizes) < 100_000


@pytest.mark.parametrize("backend", ["native", "python", "auto"])
@pytest.mark.parametrize("value", ["undefined", "[1; 200000000]"])
def test_a_mapping_that_fails_is_a_clean_error(backend, value):
    script = f"""{CAPPED}
pinfold.program("pub fn f() {{}}", backend="native")
leave_only(50)
try:
    text = "static S: [u8; 200000000] = {value}; pub fn f(i: i64) {{ S[i] += 1; }}"
    pinfold.program(text, backend="{backend}").f(1)
except (pinfold.CompileError, pinfold.LimitExceeded) as error:
    print("memory" in str(error))
print(pinfold.formula("x + 1", {{"x": int}}, backend="native")(1))
"""
    assert output_of(script).split() == ["True", "2"]


def test_too_many_live_modules_are_refused(monkeypatch):
    monkeypatch.setattr(loader, "MOST_LOADED", 0)
    assert codes(pinfold.program, "pub fn f() {}", backend="native") == ["limit.native"]
    assert "[limit.native]" in pinfold.program("pub fn f() {}").explain()


def test_an_arena_maps_what_it_needs_and_no_more():
    script = f"""{CAPPED}
text = "pub fn f(n: i64) -> u8 {{ let s = @alloc(u8, n); s[n - 1] = 3; return s[n - 1] + s[n / 2]; }}"
program = pinfold.program(text, backend="native", limits=pinfold.Limits(memory=1 << 40))
leave_only(64)
print(program.f(20_000_000))
try:
    program.f(200_000_000)
except pinfold.LimitExceeded as error:
    print("out of memory" in str(error), program.f(1000))
"""
    assert output_of(script).split() == ["3", "True", "3"]


@pytest.mark.parametrize("backend", ["native", "python"])
def test_allocations_of_all_sizes_stay_apart_and_start_as_zeros(backend):
    text = """
    fn fill(depth: i64, size: i64) -> i64 {
        let s = @alloc(i64, size);
        let before = s[0] + s[size / 2] + s[size - 1];
        s[0] = depth; s[size / 2] = depth; s[size - 1] = depth;
        let inner = fill(depth - 1, size * 3 + 1) if depth > 0 else 0;
        return before * 1000000 + inner + s[0] + s[size / 2] + s[size - 1];
    }
    pub fn f() -> i64 { return fill(11, 3) + fill(11, 4); }"""
    program = pinfold.program(text, backend=backend, limits=pinfold.Limits(seconds=60))
    assert [program.f(), program.f()] == [2 * 3 * sum(range(12))] * 2


ARM_MODULE = """
@bytes = internal global [3 x i8] c"\\01\\02\\03"
@half = internal global i16 20
@word = internal global i32 300
@long = internal global i64 4000
@pair = internal global <2 x i64> <i64 1, i64 50000>
@pointer = internal global ptr @long
@theirs = external global i64
declare i64 @twice(i64)
define internal i64 @last(i64 %x) noinline {
  %y = tail call i64 @twice(i64 %x)
  ret i64 %y
}
define i64 @entry(i64 %i) {
  %at = getelementptr i8, ptr @bytes, i64 %i
  %a8 = load volatile i8, ptr %at
  %b16 = load volatile i16, ptr @half
  %c32 = load volatile i32, ptr @word
  %p = load volatile ptr, ptr @pointer
  %d = load volatile i64, ptr %p
  %v = load volatile <2 x i64>, ptr @pair
  %e = extractelement <2 x i64> %v, i64 1
  %f = load volatile i64, ptr @theirs
  %a = zext i8 %a8 to i64
  %b = zext i16 %b16 to i64
  %c = zext i32 %c32 to i64
  %s1 = add i64 %a, %b
  %s2 = add i64 %s1, %c
  %s3 = add i64 %s2, %d
  %s4 = add i64 %s3, %e
  %s5 = add i64 %s4, %f
  %r = call i64 @last(i64 %s5)
  %n = add i64 %r, 1
  ret i64 %n
}
"""
ARM_HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
long theirs = 600000;
long twice(long x) { return 2 * x; }
int main(int count, char **words) {
    if (count == 1) return printf("%ld %ld", (long)&theirs, (long)twice) < 0;
    void *base = mmap((void *)atol(words[1]), 1 << 20, 7, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!fread(base, 1, 1 << 20, stdin)) return 1;
    return printf("%ld", ((long (*)(long))atol(words[2]))(2)) < 0;
}
"""


@pytest.mark.skipif(not all(map(shutil.which, ["aarch64-linux-gnu-gcc", "qemu-aarch64"])), reason="no Arm tools")
def test_code_that_is_linked_for_arm_runs_far_from_what_it_calls(tmp_path):
    (tmp_path / "host.c").write_text(ARM_HOST)
    subprocess.run(["aarch64-linux-gnu-gcc", "-static", "host.c", "-o", "host"], cwd=tmp_path, check=True)

    def run(*words, given=b""):
        command = ["qemu-aarch64", tmp_path / "host", *map(str, words)]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    outside, base = dict(zip(["theirs", "twice"], map(int, run().split()), strict=True)), 0x37_1234_0000
    linker = Linker(client.object_code(ARM_MODULE, 2, client.Machine("aarch64-unknown-linux-gnu", "generic")), 4096)
    memory = bytearray(linker.size)
    entry = linker.link(memoryview(memory), base, outside.__getitem__)["entry"]
    assert int(run(base, entry, given=memory)) == 2 * 654_323 + 1
