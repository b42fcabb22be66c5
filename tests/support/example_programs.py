"""The example programs, with arguments small enough for the interpreter and answers that owe nothing to pinfold."""

import hashlib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

FOLDER = Path(__file__).parents[2] / "examples" / "programs"


class Case(NamedTuple):
    """`main(argument)` of the example `== expected`."""

    example: str
    argument: int
    expected: object

    @property
    def path(self):
        return FOLDER / f"{self.example}.rad"

    def __str__(self):
        return f"{self.example}-{self.argument}"


def randoms(count):
    """What the examples' `random` gives from the state 1."""
    state, values = 1, []
    for _ in range(count):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        values.append(state >> 33)
    return np.array(values, np.int64)


def binary_trees(n):
    return 2 ** (n + 1) - 1 + sum(2 ** (n - depth + 4) * (2 ** (depth + 1) - 1) for depth in range(4, n + 1, 2))


def blurred(image):
    out = image.copy()
    out[1:-1, 1:-1] = ((sliding_window_view(image, (3, 3)) * np.outer([1, 2, 1], [1, 2, 1])).sum((2, 3)) + 8) // 16
    return out


def blur(n):
    image = randoms(n * n).reshape(n, n) % 256
    for _ in range(40):
        image = blurred(image)
    return int((image**2).sum())


def calculator(n):
    terms = ["1250 + ", "x * 37 - ", "(x + 4) * ", "(9 * (x - 86) + x) - "]
    text = "".join(terms[each % 4] for each in randoms(n)) + "1"
    return (sum(eval(text, {"x": x}) for x in range(20)) + 2**63) % 2**64 - 2**63


def closest_match(n):
    samples = randoms(17 * n) % 256
    return int(abs(sliding_window_view(samples[n:], n) - samples[:n]).sum(1).argmin())


def edit_distance(n):
    a, b = np.split(randoms(2 * n) % 4, 2)

    @cache
    def edits(i, j):
        if not i or not j:
            return i + j
        return min(edits(i - 1, j) + 1, edits(i, j - 1) + 1, edits(i - 1, j - 1) + int(a[i - 1] != b[j - 1]))

    return edits(n, n)


def hash_map(n):
    left, right = map(Counter, np.split(randoms(2 * n) % (n // 4 + 1), 2))
    return sum(count * right[key] for key, count in left.items())


def mandelbrot(n):
    def steps(c):
        z = 0j
        for step in range(100):
            if z.real**2 + z.imag**2 > 4:
                return step
            z = z * z + c
        return 100

    return sum(steps(complex(x * (2.5 / n) - 2, y * (2.5 / n) - 1.25)) for x in range(n) for y in range(n))


def matrix_multiply(n):
    """The entries are small multiples of a quarter, so the order of the additions does not matter."""
    index = np.arange(n * n).reshape(n, n)
    return float((((index % 17 - 8) / 4 @ ((index % 13 - 6) / 2)) ** 2).sum())


def quicksort(n):
    return int(np.sort(randoms(n) % 1000000) @ np.arange(n))


def sha256(n):
    return int.from_bytes(hashlib.sha256(bytes(i % 256 for i in range(n))).digest()[:8])


def spectral_norm(n):
    i, j = np.indices((n, n))
    return pytest.approx(np.linalg.norm(1 / ((i + j) * (i + j + 1) / 2 + i + 1), 2), abs=1e-12)


MODELS = {
    binary_trees: [0, 6],
    blur: [3, 8],
    calculator: [0, 25],
    closest_match: [1, 19],
    edit_distance: [0, 45],
    hash_map: [0, 300],
    mandelbrot: [14],
    matrix_multiply: [1, 13],
    quicksort: [0, 17, 300],
    sha256: [0, 55, 56, 64, 300],
    spectral_norm: [9],
}
CASES = [
    *(Case(model.__name__, n, model(n)) for model, sizes in MODELS.items() for n in sizes),
    Case("fannkuch", 5, 11_07),
    Case("nbody", 0, pytest.approx(-0.169075164, abs=5e-10)),
    Case("nbody", 10, pytest.approx(-0.169073022, abs=5e-10)),
    Case("queens", 3, 0),
    Case("queens", 6, 4),
    Case("sieve", 2, 0),
    Case("sieve", 1000, 168),
]
"""Each takes the interpreter a fraction of a second."""

LARGE_CASES = [
    *(
        Case(model.__name__, n, model(n))
        for model, n in [
            (binary_trees, 12),
            (blur, 101),
            (calculator, 400),
            (closest_match, 301),
            (edit_distance, 130),
            (hash_map, 20_000),
            (mandelbrot, 50),
            (matrix_multiply, 101),
            (quicksort, 20_000),
            (sha256, 100_003),
        ]
    ),
    Case("fannkuch", 7, 228_16),
    Case("nbody", 1000, pytest.approx(-0.169087605, abs=5e-10)),
    Case("queens", 8, 92),
    Case("sieve", 1_000_000, 78_498),
    Case("spectral_norm", 100, pytest.approx(1.274219991, abs=5e-10)),
]
"""For native code: long enough to fill vectors and to use up portions of fuel. The literals are published values."""
