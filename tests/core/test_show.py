"""`pinfold show`, at every stage and for every language."""

import pytest

import pinfold
from pinfold.cli.main import main

SOURCES = {
    "rad": "pub fn f(n: i64) -> i64 { let mut a = [0; 4]; if n > 0 { a[n] = 6 * 7; } return a[2]; }",
    "ril": """fn w64 $f(w64 %0) {
        @entry reserve %1 32 8; br.slt w64 0 %0 @set @get;
        @set elem %2 %1 %0 4 8; mul w64 %3 6 7; store w64 %3 %2 0; jmp @get;
        @get load w64 %4 %1 16; ret %4; }""",
    "air": "fn w64 $f(w64 %0) { push w64 6; push w64 7; call mul.w64; ret; }",
}


@pytest.fixture
def show(tmp_path, capsys):
    def run(language, *flags):
        path = tmp_path / f"f.{language}"
        path.write_text(SOURCES.get(language, "x * (6 * 7)"))
        assert main(["show", str(path), *flags]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize(("stage", "printed"), [("air", "air"), ("ssa", "ril"), ("opt", "ril")])
def test_an_ir_stage_can_be_run(show, language, stage, printed):
    assert pinfold.program(show(language, "--stage", stage), printed, backend="interpreter").f(2) == 42


@pytest.mark.parametrize("language", [*SOURCES, "txt"])
@pytest.mark.parametrize(
    ("stage", "mark"),
    [("air", "ret;"), ("ssa", "@entry"), ("opt", "42"), ("llvm", "define "), ("asm", ".text"), ("dot", "digraph")],
)
def test_every_stage(show, language, stage, mark):
    assert mark in show(language, "--stage", stage)


def test_the_graph_has_edges_and_bounds(show):
    text = show("ril", "--stage", "dot")
    assert text.count(" -> ") == 3
    assert all(part in text for part in ('[label="true"]', '[label="false"]', "// ptr(32)", "// ptr(8)"))


def test_debug_shows_the_code_after_each_pass(show):
    text = show("ril", "--ssa", "debug")
    assert text.count("// after the pass") == text.count("fn w64 $f") > 1


def test_a_formula_takes_its_types_from_set(capsys):
    assert main(["show", "x + y", "--set", "x=1", "--stage", "ssa"]) == 0
    assert "(w64 %0, f64 %1)" in capsys.readouterr().out
