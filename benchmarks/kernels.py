"""The example programs, against the same in C, as Wasm and under Numba."""

from benchmarks.programs import workloads
from benchmarks.report import duration, headline, table, times
from benchmarks.timing import agree, race

PEERS = {"gcc": ("C (gcc -O3)", 1 / 1.15), "wasmtime": ("Wasmtime", 2), "numba": ("Numba with bounds checks", 1)}


def run():
    results = {}
    for name, rivals in workloads():
        agree(name, {rival: function() for rival, function in rivals.items()})
        results[name] = race(rivals, rounds=5)
    rows = [
        [name, duration(timed["pinfold"]), *(times(timed[peer] / timed["pinfold"]) for peer in PEERS)]
        for name, timed in results.items()
    ]
    table(
        "Programs: each peer's time over pinfold's",
        ["program", "pinfold", *(title for title, _ in PEERS.values())],
        rows,
    )
    for peer, (title, target) in PEERS.items():
        headline(
            f"programs vs {title}", [timed[peer] / timed["pinfold"] for timed in results.values()], target, charted=True
        )
