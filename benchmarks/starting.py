"""From text to a first result."""

import compileall
import subprocess
import sys
from itertools import count
from pathlib import Path

import numba

import pinfold
from benchmarks.calls import FORMULAS, plain_function
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

PROCESSES = {
    "pinfold": "import pinfold; print(pinfold.formula('p * q * (1 - d)')(19.5, 7, 0.1))",
    "Numba": "import numba; print(numba.njit(lambda p, q, d: p * q * (1 - d))(19.5, 7, 0.1))",
}


def first_results(text, values, options):
    """Each run compiles a text that neither side has seen. Its spacing is new too, so that it shares no template."""
    types = {name: type(value) for name, value in values.items()}
    ours, theirs = ((f"({text}){' ' * n}+ {n}" for n in count(1)) for _ in range(2))
    rivals = {
        "pinfold": lambda: pinfold.formula(next(ours), types, **options)(*values.values()),
        "Numba": lambda: numba.njit(plain_function(next(theirs), values))(*values.values()),
    }
    agree(text, {name: rival() for name, rival in rivals.items()})
    return race(rivals, rounds=5)


def run():
    for title, options, target in (
        ("native compile", {"backend": "native"}, 3),
        ("first result, default options,", {}, 30),
    ):
        results = {f"`{text}`": first_results(text, values, options) for text, values in FORMULAS.items()}
        ratios = against_best(f"A new formula: {title} in a warm process", "formula", results)
        headline(f"a new formula's {title} vs Numba", ratios, target, charted=not options)
    compileall.compile_dir(Path(pinfold.__file__).parent, quiet=1)  # As installing it does.
    rivals = {
        name: lambda code=code: subprocess.check_output([sys.executable, "-c", code])
        for name, code in PROCESSES.items()
    }
    agree("a whole process", {name: rival() for name, rival in rivals.items()})
    ratios = against_best(
        "Import and a first result, as a whole process", "", {"`p * q * (1 - d)`": race(rivals, rounds=5)}
    )
    headline("import and first result vs Numba", ratios, 5, charted=True)
