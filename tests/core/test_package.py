"""The package as users and their tools meet it: its version, and the types of its options."""

from importlib.metadata import version

import pytest
from mypy import api

import pinfold
from pinfold.cli.main import main


def test_the_command_and_the_package_have_one_version(capsys):
    with pytest.raises(SystemExit) as exit:
        main(["--version"])
    assert exit.value.code == 0
    assert capsys.readouterr().out.split() == ["pinfold", pinfold.__version__] == ["pinfold", version("pinfold")]


def test_a_type_checker_knows_the_options(tmp_path):
    lines = {
        'pinfold.formula("x", backend="native", math="fast", limits=pinfold.Limits(compile_seconds=1))': False,
        'pinfold.formula("x", backend="nativ")': True,
        'pinfold.rules({"a": "x"}, nuls="propagate")': True,
        'pinfold.program("", ssa="on")': True,
        'pinfold.formula("x").columns({}, on_error="nul")': True,
    }
    (tmp_path / "user.py").write_text("\n".join(["import pinfold", *lines]))
    flags = ["--config-file=", f"--cache-dir={tmp_path}", "--follow-imports=silent"]
    report = api.run([*flags, str(tmp_path / "user.py")])[0]
    assert [f"user.py:{number}: error" in report for number in range(2, len(lines) + 2)] == list(lines.values()), report
