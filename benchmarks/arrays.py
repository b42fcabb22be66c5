"""Functions on arrays against Numba with `boundscheck=True`: their runs, their compiles, and one on each row."""

import time
from functools import partial
from pathlib import Path

import numba
import numpy as np

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

SOURCE = Path(__file__).parent / "programs" / "python" / "on_arrays.py"


def arguments():
    random = np.random.default_rng(3)
    walk, image = random.normal(size=10**6).cumsum(), random.random((1000, 1000))
    return {
        "largest_fall": [walk],
        "smooth": [walk, np.zeros(len(walk)), 0.1],
        "histogram": [random.integers(0, 10**6, 10**6), np.zeros(1000, "i8")],
        "blur": [image, np.zeros_like(image)],
        "matrix_product": [random.random((150, 150)), random.random((150, 150)), np.zeros((150, 150))],
        "closest_pair": [random.random((2000, 2))],
        "pairs_that_sum": [np.sort(random.integers(0, 10**7, 10**6)), 10**7],
    }


def first_call(function, given):
    began = time.perf_counter()
    function(*given)
    return time.perf_counter() - began


def run():
    text, plain, runs, compiles = SOURCE.read_text(), {}, {}, {}
    exec(text, plain)
    ours, eager = (pinfold.program(text, language="py", backend=each) for each in ("auto", "native"))
    for function in (numba.njit(plain["months_to_repay"]), eager["months_to_repay"]):
        function(1.0, 1.0, 1.0)  # Each has now loaded its compiler.
    for name, given in arguments().items():
        theirs = numba.njit(plain[name], boundscheck=True)
        compiles[f"`{name}`"] = {"pinfold": first_call(eager[name], given), "Numba": first_call(theirs, given)}
        rivals = {"pinfold": partial(ours[name], *given), "Numba": partial(theirs, *given)}
        agree(name, {rival: function() for rival, function in rivals.items()})
        runs[f"`{name}`"] = race(rivals)
    headline("functions on arrays vs Numba", against_best("Functions on arrays", "function", runs), 1, charted=True)
    headline("their native compile vs Numba", against_best("Their first calls", "function", compiles), 5)

    random = np.random.default_rng(4)
    table = {"b": random.uniform(1e3, 1e4, 10**5), "r": random.uniform(0, 0.2, 10**5), "p": np.full(10**5, 150.0)}
    formula = pinfold.formula("months_to_repay(b, r, p)", functions={"months_to_repay": ours["months_to_repay"]})
    vectorized = numba.vectorize(["int64(float64, float64, float64)"])(plain["months_to_repay"])
    rivals = {"pinfold": partial(formula.columns, table), "numba.vectorize": partial(vectorized, *table.values())}
    agree("rows", {rival: function() for rival, function in rivals.items()})
    ratios = against_best("A function on each of 100,000 rows", "function", {"`months_to_repay`": race(rivals)})
    headline("a function on each row vs numba.vectorize", ratios, 1)
