"""No text can stall, outspend or crash the host in a program's front end. These tests count work, and time none."""

import contextlib
import gc
import itertools
import os
import pickle
import random
import struct
import subprocess
import sys
import tracemalloc

import pytest
from support.outcomes import codes, refusal

import pinfold
from pinfold import diagnostics
from pinfold.diagnostics import Source, Span, suggestion
from pinfold.embed.translate import translate
from pinfold.frontends import tokens
from pinfold.frontends.rad import images, module
from pinfold.frontends.rad.scanner import tokens_of
from pinfold.frontends.text import print_module
from pinfold.options import Options
from pinfold.packs.memory.regions import Data
from pinfold.support import deadline


def numbered(template, count):
    return "".join(template.replace("#", str(i)).replace("§", str(i + 1)) for i in range(count))


def body(text):
    return f"pub fn f(a: *mut [i64], n: i64) {{ let mut x = n; {text} }}"


def block(text):
    return f"fn $f(w64 %n) {{ @entry {text} }}"


def translated(text, language="rad", **limits):
    return translate(text, language, "<input>", Options(limits=pinfold.Limits(**limits))).translation.module


@contextlib.contextmanager
def counting_lines(folder=""):
    """A list whose one item counts the lines of Python that run, in files whose path holds `folder`."""
    count, earlier = [0], sys.gettrace()

    def on_line(frame, event, argument):
        count[0] += 1
        return on_line

    sys.settrace(lambda frame, event, argument: on_line if folder in frame.f_code.co_filename else None)
    try:
        yield count
    finally:
        sys.settrace(earlier)


RAD = {
    "functions": lambda n: numbered("fn g#() { g§(); }", n) + f"fn g{n}() {{ }}",
    "locals": lambda n: body("let p0 = &x;" + numbered("let p§ = p#;", n)),
    "loops": lambda n: body("for i in 0..n { a[i] += 1; }" * n),
    "fields": lambda n: f"record R {{ {numbered('f#: i64,', n)} }}" + body(f"let r = R {{ {numbered('f#: 1,', n)} }};"),
    "arms": lambda n: f"union U {{ {numbered('V#(i64),', n)} }}"
    + body(f"match U::V0(1) {{ {numbered('case U::V#(y) => x = y,', n)} }}"),
    "nested sums": lambda n: body(f"x = {'(' * (n // 10)}1{' + 1' * n}{') + 1' * (n // 10)};"),
    "constants": lambda n: numbered("const C# = C§ + 1;", n) + f"const C{n} = 0;",
    "a table of strings": lambda n: "const A = [" + '"a",' * 4 * n + "];" + numbered(f"const C# = A[{4 * n - 1}];", n),
    "uses of a sparse constant": lambda n: f"const A: [?*u8; {n}] = [{'nil,' * n}];" + body("let y = A;" * n),
    "records": lambda n: numbered("record R# { p: *R§ }", n) + f"record R{n} {{ }}" + body("let r = @alloc(R0);"),
    "skipped text": lambda n: ") " * 10 * n,
}  # fmt: skip
IL = {
    "blocks": lambda n: block(numbered("jmp @b#(%n); @b#(w64 %v#) ", n) + "ret;"),
    "edges": lambda n: block(f"switch w64 %n [{numbered('# @b(),', n)}] @b(); @b({numbered('w64 %v#,', n)}) ret;"),
    "layouts": lambda n: "layout l0 = 8;" + numbered("layout l§ = {8, 0: ptr(l#)};", n) + block(f"alloc %p l{n}; ret;"),
}
AIR = {"labels": lambda n: f"fn $f() {{ {numbered('local w64 %v#; jmp @b#; @b# ', n)} ret; }}"}
SHAPES = [
    pytest.param(language, shape, id=name)
    for language, shapes in (("rad", RAD), ("ril", IL), ("air", AIR))
    for name, shape in shapes.items()
]


@pytest.mark.parametrize(("language", "shape"), SHAPES)
def test_work_grows_in_proportion_to_the_text(language, shape):
    def work(size):
        with counting_lines("frontends") as count, contextlib.suppress(pinfold.CompileError):
            print_module(translated(shape(size), language, compile_seconds=None))
        return count[0]

    work(1)
    assert work(400) < 12 * work(40)


@pytest.mark.parametrize(("language", "shape"), SHAPES)
def test_the_clock_is_read_all_the_way_through(language, shape, monkeypatch):
    monkeypatch.setattr(tokens, "MOST_TOKEN", 100)
    readings = []
    with counting_lines("frontends") as count, contextlib.suppress(pinfold.CompileError):
        monkeypatch.setattr(deadline, "monotonic", lambda: readings.append(count[0]) or 0.0)
        translated(shape(400), language)
    assert max(after - before for before, after in itertools.pairwise([*readings, count[0]])) < count[0] / 20


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("rad", "const A = [1, 2]; fn g(p: *[i64]) { print(p[0]); }" + body("g(&A);")),
        ("rad", body("let = ; y; x = (;") * 20),
        ("ril", "layout l = {8, 0: [w64; 1]};" + block("add %a; load w64 %b 1 2; ret;")),
        ("air", "fn $f() { push; drop; ret; }"),
    ],
)
def test_error_recovery_never_swallows_the_deadline(language, text, monkeypatch):
    """Time runs out at one reading only, so a compile that went on from there would end in some other way."""

    def compile_with(clock):
        monkeypatch.setattr(deadline, "monotonic", clock)
        try:
            translated(text, language)
        except pinfold.CompileError as error:
            return [each.code for each in error.diagnostics]

    readings = itertools.count()
    compile_with(lambda: 0.0)
    compile_with(lambda: next(readings) * 0.0)
    for late in range(1, next(readings)):
        clock = itertools.chain([0.0] * late, [99.0], itertools.repeat(0.0))
        assert compile_with(clock.__next__) == ["limit.compile_seconds"]


@pytest.mark.parametrize("text", [" " * 10**6, "//\n" * 10**6, ";" * 10**6, '"' + "\\n" * 10**6], ids=range(4))
@pytest.mark.parametrize("language", ["rad", "ril"])
def test_no_match_runs_over_the_whole_text(text, language, monkeypatch):
    monkeypatch.setattr(deadline, "monotonic", itertools.count().__next__)
    assert codes(translated, text, language, compile_seconds=5) == ["limit.compile_seconds"]


@pytest.mark.parametrize("language", ["rad", "ril", "air"])
def test_scanning_stops_at_the_limit_on_tokens(language, monkeypatch):
    monkeypatch.setattr(tokens, "MOST_TOKENS", 1000)
    assert "limit.tokens" not in codes(translated, ";" * 1000, language)
    assert codes(translated, ";" * 1001, language) == ["limit.tokens"]
    with counting_lines("tokens") as count:
        assert codes(translated, ";" * 10**6, language) == ["limit.tokens"]
    assert count[0] < 10**6


def test_tokens_do_not_depend_on_where_a_window_ends(monkeypatch):
    generator = random.Random(0)
    words = ["abc", "1.5e+3", "1..2", "<<=", "'\\x41'", '"a\\"b"', '"' + "a\\\\" * 9 + '"', '"open' * 7, "\n", " " * 30]
    words += ["/", '// a long comment, with a " in it\n']
    source = Source(" ".join(generator.choices(words, k=3000)).replace('open"', "open "))

    def scanned():
        return [(token.kind[:1] == '"' or token.kind, token.start, token.end) for token in tokens_of(source)]

    expected = scanned()
    for window in range(9, 24):
        monkeypatch.setattr(tokens, "MOST_TOKEN", window)
        assert scanned() == expected


def test_only_strings_and_comments_may_be_of_any_length():
    written = "é\\x41\\\\x41\\n" * 10_000
    (data,) = translated(f'// {"c" * 50_000}\nfn f() {{ let s = "{written}"; }}').data.values()
    assert data.content == "éA\\x41\n".encode() * 10_000
    assert translated(f"fn {'f' * 20_000}() {{ }}").functions
    assert codes(translated, f"fn {'f' * 20_001}() {{ }}") == ["limit.token"]


@pytest.mark.parametrize("length", [1, 3, 10, 190, 10_000])
def test_a_suggestion_costs_little_whatever_the_names(length):
    names = [f"{'a' * length}{index}" for index in range(3000)]
    with counting_lines() as count:
        suggestion("a" * (length + 1) + "b", names)
    assert count[0] < 25_000


def test_a_typo_is_found_among_many_names():
    names = [f"column_{index}" for index in range(1000)] + ["quantity"]
    for typo in ("qauntity", "quantiyt", "Quantity", "quanity"):
        assert suggestion(typo, names) == "; did you mean `quantity`?"
    assert suggestion("price", names) == ""


@pytest.mark.parametrize(("language", "item"), [("rad", "extern fn g#();"), ("ril", "extern fn $g#();")])
def test_mistakes_are_bounded_in_number(language, item):
    assert len(refusal(translated, numbered(item, 1000), language)) == tokens.MOST_PROBLEMS


def test_mistakes_are_bounded_in_length():
    (found,) = refusal(translated, f"record R {{ {numbered('field#: u8,', 2000)} }} const A = R {{ }};")
    assert len(found.message) < 2100


def test_places_are_found_without_reading_the_text_again():
    class Counted(str):
        read = 0

        def count(self, part, start, end):
            Counted.read += end - start
            return super().count(part, start, end)

    text = "a\n" * 50_000 + "b" * 20_000 + "\n\nc"
    source = Source(Counted(text))
    starts = [*range(0, len(text), 1021), diagnostics._BLOCK, len(text)]
    for start in starts:
        span, before = Span(source, start, start + 1), text[:start]
        assert (span.line, span.column) == (before.count("\n") + 1, start - before.rfind("\n"))
    assert Counted.read < len(text) + 2 * len(starts) * diagnostics._BLOCK


def test_a_pickled_source_leaves_its_line_index_behind():
    source = Source("a\n" * 10_000)
    before = pickle.dumps(source)
    assert Span(source, 19_998, 19_999).line == 10_000
    assert pickle.dumps(source) == before and pickle.loads(before) == source


@pytest.mark.parametrize("backend", ["interpreter", "python"])
@pytest.mark.parametrize(
    "value", ["[1 as u8; 32_000_000]", "[[1 as u8, 0]; 16_000_000]", "R { a: [1; 32_000_000], b: 0 }"]
)
def test_a_large_constant_is_held_once(backend, value):
    text = f"record R {{ a: [u8; 32_000_000], b: u8 }} const A = {value}; "
    text += "pub fn g() -> u64 { return &A as u64; }"
    pinfold.program("const A = [1]; pub fn g() -> u64 { return &A as u64; }", backend=backend).g()
    tracemalloc.start()
    try:
        pinfold.program(text, backend=backend).g()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 32_000_000 < peak < 48_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_static_leaves_its_zero_pages_untouched():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    gc.collect()
    before, region = resident(), Data("s", 200 << 20, b"a", True).region
    assert bytes(region.data[:2]) == b"a\0" and resident() - before < 100 << 20


@pytest.mark.parametrize(
    "text",
    [
        numbered("const A# = [1 as u8; 600_000];", 2),
        numbered("const A# = &[1 as u8; 600_000];", 2),
        "const A = [1 as u8; 600_000]; const B = A; pub fn f(i: i64) -> u8 { return A[i] + B[i]; }",
        "const A0 = [1 as u8];" + numbered("const A§ = [A#, A#];", 30),
    ],
    ids=["unused", "addresses", "aliases", "doubling"],
)
def test_constants_are_refused_before_any_is_built(text, monkeypatch):
    monkeypatch.delattr(images.Images, "of")
    assert codes(translated, text, memory=1_000_000) == ["limit.memory"]


def test_folding_expands_nothing():
    text = "const A = [[7; 1 << 18]; 1 << 18][5][9]; pub fn f() -> i64 { return A; }"
    assert pinfold.program(text, backend="interpreter").f() == 7


def test_shared_parts_are_walked_once():
    text = "const A0 = [1 as u8, 0];" + numbered("const A§ = [A#, A#];", 20) + "fn f() { let p = &A20; }"
    with counting_lines("images") as count:
        (data,) = translated(text).data.values()
    assert data.content == b"\1\0" * 2**20 and count[0] < 10_000


def test_an_image_has_every_part_in_its_place():
    text = """
    record R { a: u8, b: ?i16, c: [u8; 3], d: i64 }
    const ONE = R { d: 2, c: [0, 3, 0], b: -1, a: 1 };
    static S = [[ONE; 3], undefined, [undefined, R { a: 0, b: nil, c: ONE.c, d: 0 }, ONE]];
    fn f() { S[0][0].a = 1; }
    """
    one, other = struct.pack("=BxBxh3B7xq", 1, 1, -1, 0, 3, 0, 2), bytes(7) + b"\3" + bytes(16)
    assert bytes(translated(text).data["S"].region.data) == one * 3 + bytes(24 * 4) + other + one


WIDE = f"record W {{ {numbered('p#: *u8,', 100)} }}"


@pytest.mark.parametrize(
    "text",
    [
        numbered("record R# { a: [i64; §], w: W } fn f#(r: *R#) { }", 30),
        "fn f(w: *W) {" + numbered("let q = &w.p#;", 100) + "}",
    ],
    ids=["records", "addresses"],
)
def test_layouts_share_one_budget(text, monkeypatch):
    monkeypatch.setattr(module, "_MOST_SLOTS", 2000)
    assert codes(translated, WIDE + text) == ["limit.layouts"]


def test_cases_that_could_share_a_hash_are_refused():
    text = f"fn $f() {{ push w64 1; switch [{(2**61 - 1) * 99} @b] @b; @b ret; }}"
    assert codes(translated, text, "air") == ["air.constant"]


CHAINS = {
    "records": ("rad", numbered("record R# { p: *R§ }", 5000) + "record R5000 { }" + body("let r = @alloc(R0);")),
    "a ring of unions": (
        "rad",
        numbered("union U# { A, B(fn(*U§)) }", 5000) + "union U5000 { A(*U0) }" + body("let r = @alloc(U0);"),
    ),
    "functions": ("rad", numbered("fn g§() { g#(); }", 5000) + "fn g0() { }"),
    "named layouts": ("ril", "layout l0 = 8;" + numbered("layout l§ = {8, 0: ptr(l#)};", 5000)),
    "nameless layouts": ("air", "layout l0 = 8;" + numbered("layout l§ = {8, 0: fn(ptr({8, 0: [l#; 1]}))};", 5000)),
}
ON_A_SMALL_STACK = """
import gc, sys, threading, pinfold
def run():
    pinfold.program(sys.stdin.read(), language=sys.argv[1], backend="interpreter", ssa="off",
                    limits=pinfold.Limits(compile_seconds=None))
    gc.collect()
    print("freed")
threading.stack_size(256 << 10)
threading.Thread(target=run).start()
"""


@pytest.mark.skipif(sys.version_info[:2] != (3, 13), reason="other versions free long chains without deep recursion")
@pytest.mark.parametrize("name", CHAINS)
def test_a_long_chain_is_freed_on_a_small_stack(name):
    language, text = CHAINS[name]
    done = subprocess.run(
        [sys.executable, "-c", ON_A_SMALL_STACK, language], input=text, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "freed\n"), done.stderr
