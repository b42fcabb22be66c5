"""Ordinary functions with the default options and limits, against CPython, which has no limits."""

from functools import partial

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.scripts import SOURCE, arguments
from benchmarks.timing import agree, race


def run():
    text, cpython, results = SOURCE.read_text(), {}, {}
    exec(text, cpython)
    ours = pinfold.program(text, language="py")
    for name, given in arguments().items():
        rivals = {"pinfold": partial(ours[name], *given), "CPython": partial(cpython[name], *given)}
        for _ in range(30):
            rivals["pinfold"]()
        ours.explain()  # It waits for the compile.
        agree(name, {rival: function() for rival, function in rivals.items()})
        results[f"`{name}`"] = race(rivals, rounds=5)
    ratios = against_best("Ordinary functions", "function", results)
    headline("ordinary functions vs CPython", ratios, 5, charted=True)
