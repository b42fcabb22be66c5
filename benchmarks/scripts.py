"""Ordinary functions as bytecode with the default limits on, against Monty and against CPython, which has none.

Every rival is handed the arguments and gives back the result. Monty's session is already open, with the functions
defined, and has limits on time and memory too.
"""

import random
from pathlib import Path

import pydantic_monty

import pinfold
from benchmarks.report import duration, headline, table, times
from benchmarks.timing import agree, race

SOURCE = Path(__file__).parent / "programs" / "python" / "everyday.py"


def arguments():
    generator = random.Random(5)
    words = ["".join(generator.choices("abcdefgh", k=generator.randint(2, 4))).title() for _ in range(2000)]
    orders = [
        {
            "customer": generator.choice(words[:300]),
            "status": generator.choice(["paid", "paid", "void"]),
            "qty": generator.randint(1, 9),
            "price": generator.randint(100, 9999) / 100,
        }
        for _ in range(10_000)
    ]
    return {
        "word_counts": [
            " ".join(word + generator.choice(["", "", ","]) for word in generator.choices(words, k=30_000))
        ],
        "totals_by_customer": [orders],
        "run_lengths": ["".join(generator.choices("aaab", k=60_000))],
        "log_lines": [
            [f"{generator.choice(['WARN', 'INFO'])} /{word} {generator.randint(1, 999)}" for word in words * 8]
        ],
        "merge_sort": [[generator.randint(0, 10**6) for _ in range(5000)]],
        "top_records": [orders],
        "shortest_path": [100],
        "edit_distance": ["".join(generator.choices("acgt", k=180)) for _ in range(2)],
        "matrix_product": [45],
        "fibonacci": [23],
        "queens": [7],
        "primes": [100_000],
        "drawdown": [[100 + generator.random() * 50 for _ in range(40_000)]],
        "valid_numbers": [[generator.choice(["1.5", "2", "7e3"] * 6 + ["n/a", None]) for _ in range(20_000)]],
    }


def run():
    text, cpython, results = SOURCE.read_text(), {}, {}
    exec(text, cpython)
    ours = pinfold.program(text, language="py", backend="python")
    with pydantic_monty.Monty() as pool:
        for name, given in arguments().items():
            with pool.checkout(limits={"max_feed_duration_secs": 10, "max_memory": 256 << 20}) as session:
                session.feed_run(text)
                inputs = {f"a{index}": each for index, each in enumerate(given)}
                rivals = {
                    "pinfold": lambda name=name, given=given: ours[name](*given),
                    "Monty": lambda name=name, inputs=inputs: session.feed_run(
                        f"{name}({', '.join(inputs)})", inputs=inputs
                    ),
                    "CPython": lambda name=name, given=given: cpython[name](*given),
                }
                agree(name, {rival: function() for rival, function in rivals.items()})
                results[name] = race(rivals, rounds=5)
    ratios = {rival: [timed[rival] / timed["pinfold"] for timed in results.values()] for rival in ("Monty", "CPython")}
    rows = [
        [f"`{name}`", *map(duration, timed.values()), times(ratios["Monty"][index]), times(ratios["CPython"][index])]
        for index, (name, timed) in enumerate(results.items())
    ]
    table(
        "Ordinary functions, as bytecode", ["function", "pinfold", "Monty", "CPython", "vs Monty", "vs CPython"], rows
    )
    headline("ordinary functions as bytecode vs Monty", ratios["Monty"], 1, charted=True)
    headline("ordinary functions as bytecode vs CPython", ratios["CPython"], 0)
