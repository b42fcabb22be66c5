"""Loops with offset indices give the same values, writes and traps as machine code that they do on the interpreter."""

import random
import re

import numpy as np
import pytest

import pinfold
from pinfold.backends.native.passes import versioning

LOOPS = {
    "rad": [
        "for i in first..last {{ {} }}",
        "let mut i = first; while i + 1 <= last {{ {} i += 1; }}",
        "let mut i = last; while i >= first {{ {} i -= 1; }}",
        "let mut i = last; while first < i {{ {} i -= 1; }}",
        "let mut i = first; while i < last {{ {} i += 3; }}",
        "let mut i = first; while i != last {{ {} i += 1; }}",
        "let mut i = last; while first != i {{ {} i -= 1; }}",
        "let mut i = first; let mut j = last; while i <= j {{ {} total += j; i += 1; j -= 2; }}",
        "let step = (gap & 7) + 1; let mut i = first; while i < last {{ {} i += step; }}",
    ],
    "py": [
        "for i in range(first, last):\n        {}",
        "for i in range(last, first, -1):\n        {}",
        "for i in range(first, last, 2):\n        {}",
        "i = first\n    while i < last:\n        {}\n        i += 1",
    ],
}
BODIES = [
    "a[i] = max(a[i], a[i + gap] + 1);",
    "a[i + gap] = a[i] + b[i - 1] & 1023;",
    "total += a[gap - i] - b[i + 1]; b[i] = total & 255;",
    "b[i] = a[3 * i - gap] + a[last - 2 * i] & 1023;",
    "total += a[i * gap + first] - b[i + i];",
]
HEADS = {
    "rad": "pub fn f{}(a: *mut [i64], b: *mut [i64], first: i64, last: i64, gap: i64) -> i64 "
    "{{ let mut total = 0; {} return total; }}\n",
    "py": "def f{}(a, b, first, last, gap):\n    total = 0\n    {}\n    return total\n",
}
EXTREMES = [-(2**63), -(2**61) - 1, 2**61, 2**63 - 9, 2**63 - 1]


def outcome(function, size, is_aliased, *numbers):
    a = np.arange(size) * 7 % 19
    b = a[3:] if is_aliased else a[::-1].copy()
    try:
        result = function(a, b, *numbers)
    except pinfold.Trap as trap:
        result = type(trap), re.findall(r"\d+", trap.message)[-1:], trap.line, trap.column
    return result, a.tolist(), b.tolist()


def cases(draw):
    for _ in range(120):
        size = draw.choice([4, 40, 200])
        last = draw.choice([draw.randint(size // 2 - 4, size + 2), size // 4])
        numbers = [draw.randint(-2, 9), last, draw.choice([draw.randint(-size // 2, size), draw.randint(-3, 3)])]
        if draw.random() < 0.2:
            numbers[draw.randrange(3)] = draw.choice(EXTREMES)
        yield size, draw.random() < 0.3, *numbers


@pytest.fixture
def copies(monkeypatch):
    made, enter = [], versioning._Version.enter
    monkeypatch.setattr(versioning._Version, "enter", lambda self, rounds: made.append(self) or enter(self, rounds))
    return made


@pytest.mark.parametrize(("language", "loop"), [(each, loop) for each, loops in LOOPS.items() for loop in loops])
def test_the_copy_changes_nothing(language, loop, copies):
    text = "".join(HEADS[language].format(at, loop.format(body)) for at, body in enumerate(BODIES))
    ours, reference = (pinfold.program(text, language, backend=each) for each in ("native", "python"))
    draw = random.Random(0)
    for name in (f"f{at}" for at in range(len(BODIES))):
        for given in cases(draw):
            assert outcome(ours[name], *given) == outcome(reference[name], *given), (name, given)
    assert len(copies) >= len(BODIES)


def test_a_long_copy_spends_fuel(copies):
    text = HEADS["rad"].format("", LOOPS["rad"][0].format(BODIES[0]))
    function, cells = pinfold.program(text, limits=pinfold.Limits(fuel=200_000)).f, np.zeros(400_000, "i8")
    function(cells, cells, 0, 5000, 1)
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        function(cells, cells, 0, 399_000, 1)
    assert copies and 5000 < np.count_nonzero(cells) < 50_000


NESTS = [
    "for i in first..last { for d in -1..2 { for e in 0..2 { total += a[i + d * gap + e]; } } b[i] = total & 255; }",
    "for i in first..last { let mut d = 0; while d < 3 { if a[i] > 9 { b[i + d] = d; } d += 1; } total += d; }",
    "for i in first..last { if a[i] & 1 == 1 { b[i + gap] += 1; } else { total += b[i - 1]; } }",
    "for i in first..last { if i > 3 { total += a[i - 4]; } total += b[i]; }",
]


@pytest.mark.parametrize("nest", NESTS)
def test_short_inner_loops_and_branches_change_nothing(nest, copies):
    ours, reference = (pinfold.program(HEADS["rad"].format("", nest), backend=each).f for each in ("native", "python"))
    for given in cases(random.Random(1)):
        assert outcome(ours, *given) == outcome(reference, *given), given
    assert len(copies) == 1


def test_a_stride_checks_every_round_by_itself(monkeypatch):
    """Safety does not rest on the count of rounds that versioning makes."""
    monkeypatch.setattr(versioning._Version, "keep_below", lambda *_: None)
    function = pinfold.program(HEADS["rad"].format("", "for i in first..last { a[i * gap] = 1; }")).f
    whole = np.zeros(300, "i8")
    function(whole[100:200], whole, 0, 34, 3)
    assert np.flatnonzero(whole).tolist() == list(range(100, 200, 3))
    for numbers in [(0, 35, 3), (-1, 9, 1), (0, 9, -1), (0, 5, 2**62), (0, 9, 2**61), (1, 9, -(2**63))]:
        whole[:] = 0
        with pytest.raises(pinfold.Trap):
            function(whole[100:200], whole, *numbers)
        assert not whole.any()
