"""Runs the files in `files/`. Each is accepted as it stands, and its comments say what else must hold.

// run: f(1) == 2                  true on every back end
// run: f(0) raises IndexError +3  a trap of that class, placed three lines further down
CODE  // OLD => NEW: rule | ...    the near twin with OLD replaced in CODE is refused, on this line, by that rule;
                                   `rule +2` means two lines further down
"""

import re
from pathlib import Path

import pytest
from support.outcomes import BACKENDS, refusal

import pinfold
from pinfold.frontends.text import print_module

FILES = sorted(Path(__file__).with_name("files").iterdir())


def twice(value: int) -> int:
    return 2 * value


def length(data: bytes) -> int:
    return len(data)


def compiled(path, text, backend="interpreter", **options):
    functions = {"twice": twice, "length": length}
    return pinfold.program(text, path.suffix[1:], backend=backend, functions=functions, **options)


def twins():
    for path in FILES:
        lines = path.read_text().split("\n")
        for index, line in enumerate(lines):
            code, _, comment = line.partition("// ")
            for edit in comment.split(" | ") if code and comment else ():
                old, new, rule, shift = re.fullmatch(r"(.+) => (.*): ([\w.-]+)( [-+]\d+)?", edit).groups()
                assert old in code, f"{path.name}:{index + 1}"
                twin = "\n".join([*lines[:index], code.replace(old, new, 1), *lines[index + 1 :]])
                yield pytest.param(path, twin, rule, index + 1 + int(shift or 0), id=f"{path.name}:{index + 1}:{new}")


@pytest.mark.parametrize(("path", "text", "rule", "line"), list(twins()))
def test_the_twin_is_refused(path, text, rule, line):
    first = min(refusal(compiled, path, text), key=lambda diagnostic: diagnostic.line)
    assert (first.code.removeprefix("verify."), first.line) == (rule, line), str(first)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_file_runs(path, backend, optimize):
    program = compiled(path, path.read_text(), backend, optimize=optimize)
    names = {name: program[name] for name in program}
    runs = [(line, text[8:]) for line, text in enumerate(path.read_text().split("\n"), 1) if text.startswith("// run:")]
    assert runs
    for line, run in runs * 2:
        expression, _, failure = run.partition(" raises ")
        if not failure:
            assert eval(expression, names), run
            continue
        with pytest.raises(pinfold.Error) as caught:
            eval(expression, names)
        name, _, shift = failure.partition(" ")
        assert (caught.value.python_class or type(caught.value)).__name__ == name, run
        assert getattr(caught.value, "line", None) == (line + int(shift) if shift else None), run


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_file_round_trips(path):
    printed = print_module(compiled(path, path.read_text())._translation.module)
    assert print_module(compiled(path, printed)._translation.module) == printed
