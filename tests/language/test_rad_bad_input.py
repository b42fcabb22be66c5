"""Any text gives a program or located diagnostics."""

import gc
import os
import random
import runpy
from pathlib import Path

import pytest
from support.outcomes import BACKENDS, codes, on_a_small_stack, refusal, trapped
from support.rad_mutations import compiled_or_located, mutated, seeds

import pinfold

ROUNDS = int(os.environ.get("PINFOLD_FUZZ_ROUNDS", "1"))
LIMITS = pinfold.Limits(fuel=200_000, memory=1 << 24)


def behaviour(program, capsys):
    results = []
    for name in program:
        try:
            results.append(program[name]())
        except pinfold.Error as error:
            assert not isinstance(error, pinfold.InternalError)
            results.append((type(error).__name__, str(error)))
    return repr(results), capsys.readouterr().out


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_mutations_are_refused_or_agree_on_every_back_end(seed, capsys):
    generator, texts, accepted = random.Random(seed), list(seeds()), 0
    for _ in range(1500):
        text = generator.choice(texts)
        for _ in range(generator.choice([1, 1, 1, 2, 5])):
            text = mutated(text, generator)
        if program := compiled_or_located(text, backend="interpreter", ssa="off", limits=LIMITS):
            accepted += 1
            expected = behaviour(program, capsys)
            if accepted % 3 == 0 and "LimitExceeded" not in str(expected):
                backend = BACKENDS[accepted // 3 % 3]
                assert behaviour(pinfold.program(text, backend=backend, ssa="debug"), capsys) == expected, text
    assert 50 < accepted < 1000


def body(text):
    return f"pub fn main() {{ let a = [0]; let n = 1; {text} }}"


def numbered(template, count):
    return "".join(template.replace("#", str(i)).replace("$", str(i + 1)) for i in range(count))


NESTINGS = {
    "brackets": lambda n: body(f"print({'(' * n}1{')' * n});"),
    "blocks": lambda n: body("{" * n + "}" * n),
    "ifs": lambda n: body("if n > 0 {" * n + "}" * n),
    "loops": lambda n: body("for i in a {" * n + "}" * n),
    "matches": lambda n: body("match n { else => " * n + "{}" + "}" * n),
    "negations": lambda n: body(f"print({'- ' * n}n);"),
    "addresses": lambda n: body(f"let p = {'& ' * n}n;"),
    "casts": lambda n: body(f"print(1.5{' as u8 as f32' * n});"),
    "indexes": lambda n: body(f"print({'a[' * n}0{']' * n});"),
    "calls": lambda n: body(f"print({'min(n, ' * n}0{')' * n});"),
    "choices": lambda n: body(f"print({'1 if n > 0 else ' * n}2);"),
    "arrays": lambda n: body(f"let b = {'[' * n}1{'; 1]' * n};"),
    "optionals": lambda n: body(f"let b: {'?' * n}i8 = 1; print(b == 1);"),
    "function types": lambda n: body(f"let b: ?{'fn() -> ' * n}i8 = nil;"),
    "records": lambda n: numbered("record R# { x: R$ }", n) + f"record R{n} {{ }}" + body("let r: R0 = undefined;"),
    "unclosed": lambda n: body("f([{" * n),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_nesting_works_or_names_its_limit(name):
    for depth in (20, 31, 48, 97):
        compiled_or_located(NESTINGS[name](depth), backend="python")
    found = codes(pinfold.program, NESTINGS[name](3000))
    assert found[0] in ("limit.nesting", "limit.type", "rad.syntax") and len(found) < 4


LONG = {
    "sum": "pub fn main() -> i64 { let n = 1; return 0" + " + n" * 2000 + "; }",
    "else if": "pub fn main() -> i64 {" + numbered("if 1999 == # { return $; } else ", 2000) + "{ panic; } }",
    "arms": "pub fn main() -> i64 { match 1999 {" + numbered("case # => return $,", 2000) + "else => panic } }",
    "constants": numbered("const C# = C$ + 1;", 2000) + "const C2000 = 0; pub fn main() -> i64 { return C0; }",
    "variants": "union U {" + numbered("V$,", 2000) + "} pub fn main() -> i64 { return U::V2000 as i64 + 1; }",
    "high tags": "union U {" + numbered("V#,", 200) + "} pub fn main() -> i64 { match U::V199 {"
    + numbered("case U::V# => return U::V# as i64 * 10 + 10,", 200) + "} }",
    "fields": numbered("record R# { x: u8 }", 2000) + "record All {" + numbered("f#: R#,", 2000) + "}"
    "pub fn main() -> i64 { return @sizeOf(All); }",
    "pointers": numbered("record R# { x: ?*R$ }", 2000) + "record R2000 { }"
    "pub fn main() -> i64 { let r = @alloc(R0); return 2000 if r.x == nil else 0; }",
    "name": f"record {'N' * 2000} {{ x: [u8; 2000] }} pub fn main() -> i64 {{ return @sizeOf({'N' * 2000}); }}",
}  # fmt: skip


@pytest.mark.parametrize("name", LONG)
def test_long_runs_need_no_depth(name):
    assert pinfold.program(LONG[name], backend="interpreter", ssa="off").main() == 2000


DOUBLING = numbered("record R# { a: R$, b: R$ }", 29)
HUGE = {
    "local": body("let b = [1; 1 << 36];"),
    "type": body("let b: [[u8; 1 << 40]; 1 << 40] = undefined;"),
    "static": "static S = [1; 1 << 32];",
    "zeroed static": "static S = [0; 1 << 32];" + body("S[0] = 1;"),
    "statics": numbered("static S# = [1; 1 << 24];", 100),
    "references": 'const S = [""; 1 << 20];',
    "slots": body("let b: [?*i8; 1 << 36] = undefined;"),
    "doubling slots": DOUBLING + "record R29 { p: *u8 }" + body("let r = @alloc(R0);"),
    "doubling fields": DOUBLING + "record R29 { p: u8 } pub fn main(r: *R0) { }",
    "number": body(f"print({'9' * 5000});"),
    "parameters": f"pub fn main({numbered('p#: i64,', 300)}) {{ }}",
    "quotes": '\\"' * 100_000,
    "mistakes": body(numbered("print(x#);", 5000)),
}


@pytest.mark.parametrize("name", HUGE)
def test_huge_things_are_refused_or_stopped(name):
    if program := compiled_or_located(HUGE[name]):
        assert trapped(program.main) == "LimitExceeded"


def test_windows_text_and_other_scripts_are_ordinary(tmp_path):
    path = tmp_path / "größe.rad"
    text = "\ufeff// 面積 🙂\r\nrecord Größe { é: i64 }\r\nstatic Σ = 1;\r\npub fn größe(π: i64) -> i64 {\r\n"
    path.write_bytes(f"{text}\treturn Größe {{ é: Σ }}.é + π;\r\n}}// no line end".encode())
    for backend in BACKENDS:
        assert pinfold.load(path, backend=backend, ssa="debug").größe(π=2) == 3
    (found,) = refusal(pinfold.program, f"{text}\treturn π + ß;\r\n}}")
    assert (found.line, found.column) == (5, 13)


@pytest.mark.parametrize("text", ["", "// only this", "\n\n"])
def test_an_empty_program_has_no_functions(text):
    assert list(pinfold.program(text)) == []


def test_a_diagnostic_shows_its_line_and_a_caret():
    with pytest.raises(pinfold.CompileError) as caught:
        pinfold.program("fn f(n: i32) -> i64 {\n    return n + n;\n}", name="f.rad")
    assert str(caught.value).split("\n") == [
        "f.rad:2:12: error[rad.type]: expected `i64`, found `i32`; convert it with `as i64`",
        " 2 |     return n + n;",
        "   |            ^^^^^",
    ]


def test_the_benchmark_generates_valid_programs():
    rad_source = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/large_programs.py"))["rad_source"]
    assert len({pinfold.program(rad_source(200), backend=backend).step3(9) for backend in BACKENDS}) == 1
    assert codes(pinfold.program, rad_source(5000) + "fn f() { g(); }") == ["rad.name"]
    assert gc.isenabled()


@pytest.mark.parametrize("around", ["{}", "while a < 9999 {{ {} }}", "if false {{ {} }}"])
def test_a_long_chain_of_blocks_is_freed_on_a_small_stack(around):
    chain = around.format("".join(f"if a == {k} {{ return 1; }} else " for k in range(1500)) + "{ return 2; }")

    def run():
        result = pinfold.program(f"pub fn f(a: i64) -> i64 {{ {chain} return 1; }}", backend="python").f(7)
        gc.collect()
        return result

    assert on_a_small_stack(run) == 1
