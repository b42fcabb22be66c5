from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from pinfold.cli.main import main


class Ran(NamedTuple):
    status: int
    lines: list[str]
    said: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `pinfold` in an empty folder. `csv` becomes its file."""
    monkeypatch.chdir(tmp_path)

    def run(*words, csv=None):
        if csv is not None:
            Path("in.csv").write_bytes(csv if isinstance(csv, bytes) else csv.encode())
        try:
            status = main([*words, *["in.csv"] * (csv is not None)])
        except SystemExit as exit:
            status = exit.code
        out, said = capsys.readouterr()
        return Ran(status, out.split("\n")[:-1], said)

    return run


@pytest.fixture
def evaluate(command):
    return partial(command, "eval")


@pytest.fixture
def table(command):
    return partial(command, "table")
