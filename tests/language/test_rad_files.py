"""File tests, with each expectation in a comment on its line.

In programs/, every `pub fn` is run. It must write what its `// prints:` comments say, in order, and end normally or at
the line with `// traps:`. In refused/, a line of dashes separates programs, and each must give exactly the diagnostics
of its `// error[code]: part of the message` comments.
"""

import re
from functools import cache
from pathlib import Path

import pytest
from support.outcomes import BACKENDS, refusal

import pinfold

HERE = Path(__file__).parent
ROUTES = [("interpreter", "off"), *((backend, "debug") for backend in BACKENDS)]


def functions():
    for path in sorted(HERE.glob("programs/*.rad")):
        text = path.read_text(encoding="utf-8")
        for match in re.finditer(r"^pub fn (\w+).*?(?=^pub fn|\Z)", text, re.M | re.S):
            lines = enumerate(match[0].split("\n"), text.count("\n", 0, match.start()) + 1)
            yield pytest.param(path, match[1], list(lines), id=f"{path.stem}.{match[1]}")


def refused():
    for path in sorted(HERE.glob("refused/*.rad")):
        line = 1
        for text in path.read_text(encoding="utf-8").split("// ---\n"):
            yield pytest.param("\n" * (line - 1) + text, id=f"{path.stem}:{line}")
            line += text.count("\n") + 1


@cache
def loaded(path, backend, ssa):
    return pinfold.load(path, backend=backend, ssa=ssa, allow_unsafe=path.stem == "unsafe")


@pytest.mark.parametrize(("path", "name", "lines"), list(functions()))
def test_program(path, name, lines, capsys):
    prints = [line.partition("// prints: ")[2] for _, line in lines if "// prints: " in line]
    traps = [(number, line.partition("// traps: ")[2]) for number, line in lines if "// traps: " in line]
    for route in ROUTES:
        if traps:
            with pytest.raises(pinfold.Trap, match=re.escape(traps[0][1])) as caught:
                loaded(path, *route)[name]()
            assert caught.value.line == traps[0][0], route
            assert traps[0][1] in str(caught.value).split("\n")[0], route
        else:
            loaded(path, *route)[name]()
        assert capsys.readouterr().out.splitlines() == prints, route


@pytest.mark.parametrize("text", list(refused()))
def test_refusal(text):
    expected = [
        (number, code, part)
        for number, line in enumerate(text.split("\n"), 1)
        for code, part in re.findall(r"// error\[([\w.-]+)\]: (.*?)(?= // error|$)", line)
    ]
    found = refusal(pinfold.program, text, backend="interpreter")
    shown = "\n".join(map(str, found))
    assert [(each.line, each.code) for each in found] == [each[:2] for each in expected], shown
    for each, (_, _, part) in zip(found, expected, strict=True):
        assert part in each.message
