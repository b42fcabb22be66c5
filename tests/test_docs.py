"""The examples in the README and the manual run, and give what they say."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pinfold
from pinfold.embed.translate import translate
from pinfold.options import Options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def each_block(*languages):
    return [
        pytest.param(language, text, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, (language, text) in enumerate(blocks(page, *languages))
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_examples(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(text for _, text in blocks(page, "python")))
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("language", "text"), each_block("rad", "ril", "air"))
def test_programs_verify_and_run(language, text):
    translation = translate(text, language, "<page>", Options(allow_unsafe=True), lenient=True).translation
    if not translation.module.externs and any(
        each.name == "main" and not each.parameters for each in translation.exports
    ):
        results = [
            repr(pinfold.program(text, language, allow_unsafe=True, backend=each).main())
            for each in ("interpreter", "native")
        ]
        assert results[0] == results[1]


@pytest.mark.parametrize(("language", "text"), each_block("dialect"))
def test_dialects_parse(language, text):
    assert pinfold.Dialect.parse(text).words


@pytest.mark.parametrize(("language", "text"), each_block("console"))
def test_commands_print_what_is_shown(language, text):
    for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.stdout == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
