"""File tests. Each file in `cases` holds programs, divided by `# ---`, that must print what they print on CPython."""

import re
from pathlib import Path

import pytest
from support.cpython import assert_agrees

CASES = [
    pytest.param(text, id=f"{path.stem}: {title}")
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt"))
    for title, text in re.findall(r"^# --- (.*)\n((?:(?!# ---).*\n)*)", path.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("text", CASES)
def test_a_program_agrees_with_cpython(text):
    assert "print(" in text
    assert_agrees(text)
