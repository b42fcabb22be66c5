"""The example programs and some textbook kernels, against the same in C, as Wasm and under Numba."""

from benchmarks.programs import JOBS, TEXTBOOK, rivals_for
from benchmarks.report import duration, headline, table, times
from benchmarks.timing import agree, race

PEERS = {"gcc": ("C", 1 / 1.05, 0.5), "wasmtime": ("Wasmtime", 2, 1), "numba": ("Numba", 1, 0)}
"""Each one's title, and the targets for the mean and for the worst case."""


def compare(what, jobs, peers, charted):
    results = {}
    for job in jobs:
        rivals = rivals_for(job, ["pinfold", *peers])
        agree(job.name, {rival: function() for rival, function in rivals.items()})
        results[f"`{job.name}`"] = race(rivals, rounds=5)
    rows = [
        [name, duration(timed["pinfold"]), *(times(timed[peer] / timed["pinfold"]) for peer in peers)]
        for name, timed in results.items()
    ]
    table(what.capitalize(), ["program", "pinfold", *(PEERS[peer][0] for peer in peers)], rows)
    for peer in peers:
        title, target, floor = PEERS[peer]
        ratios = [timed[peer] / timed["pinfold"] for timed in results.values()]
        headline(f"{what} vs {title}", ratios, target, floor, charted)


def run():
    compare("example programs", JOBS, list(PEERS), charted=False)
    compare("textbook kernels", TEXTBOOK, ["gcc", "wasmtime"], charted=True)
