"""The python back end against the interpreter and plain Python, and what each pass gains."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

import pinfold
from benchmarks.calls import plain_function, timed_calls
from benchmarks.report import against_best, duration, headline, table, times
from benchmarks.timing import agree, race
from pinfold.passes import pipeline

PROGRAMS = Path(__file__).parent.parent / "examples" / "programs"
EXAMPLES = {
    "mandelbrot": 12, "queens": 6, "spectral_norm": 6, "nbody": 10, "fannkuch": 5, "sieve": 2000, "sha256": 200,
    "binary_trees": 4,
}  # fmt: skip
FLOAT_FORMULAS = {
    "price * qty * (1 - discount)": {"price": 19.5, "qty": 7.0, "discount": 0.1},
    "sqrt((x - 1.5) * (x - 1.5) + y * y) / 2": {"x": 3.5, "y": -1.25},
    "p * r / (1 - (1 + r) ** -n) if r > 0 else p / n": {"p": 12_000.0, "r": 0.005, "n": 24.0},
}
# Code of the kind that each pass is there for.
FOR_PASSES = """
extern fn rate(tier: i64) -> f64;
const DEBUG: bool = false;
const WIDTH: i64 = 8;
pub fn main(n: i64, tier: i64) -> f64 {
    let mut total = 0.0;
    let mut level = tier;
    for i in 0..n {
        let mut step = 1;
        if DEBUG { step = i; level = i; }
        let unused = (i * i + 3) ^ (i << 2);
        let cell = (i * step + 1 + 2 + 3) * 1 + WIDTH * WIDTH - 0;
        if cell % 3 == 0 { } else { }
        total += rate(level) * cell as f64 + rate(i & 3) + rate(i & 3);
    }
    return total;
}
"""


@pinfold.host(pure=True, deterministic=True)
def rate(tier: int) -> float:
    return 0.5 * tier


def passes():
    def compiled(backend, without):
        with patch.object(pipeline, "PIPELINE", [each for each in pipeline.PIPELINE if each.name != without]):
            return partial(
                pinfold.program(FOR_PASSES, backend=backend, functions={"rate": rate}, trusted={"rate"}).main, 300, 2
            )

    names, backends, results = (
        list(dict.fromkeys(each.name for each in pipeline.PIPELINE)),
        ("interpreter", "python", "native"),
        [],
    )
    for backend in backends:
        rivals = {name: compiled(backend, name) for name in (None, *names)}
        agree("passes", {name: rival() for name, rival in rivals.items()})
        results.append(race(rivals, rounds=15))
    rows = [[name, *(times(timed[name] / timed[None]) for timed in results)] for name in names]
    table(
        "How much longer one loop takes without each pass",
        ["pass", *backends],
        [*rows, ["time with all", *(duration(timed[None]) for timed in results)]],
    )


def run():
    results = {}
    for name, size in EXAMPLES.items():
        backends = {"pinfold": "python", "interpreter": "interpreter"}
        rivals = {
            rival: partial(pinfold.load(PROGRAMS / f"{name}.rad", backend=backend).main, size)
            for rival, backend in backends.items()
        }
        agree(name, {rival: function() for rival, function in rivals.items()})
        results[name] = race(rivals, rounds=2)
    headline(
        "programs as bytecode vs the interpreter",
        against_best("The python back end on the examples", "program", results),
        10,
    )
    results = {}
    for text, values in FLOAT_FORMULAS.items():
        formula = pinfold.formula(text, dict.fromkeys(values, float), backend="python")
        results[f"`{text}`"] = timed_calls(text, {"pinfold": formula, "lambda": plain_function(text, values)}, values)
    headline(
        "a formula call as bytecode vs a lambda",
        against_best("A float formula on the python back end", "formula", results),
        0.5,
    )
    passes()
