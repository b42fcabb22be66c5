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
    ],
    "py": [
        "for i in range(first, last):\n        {}",
        "for i in range(last, first, -1):\n        {}",
        "i = first\n    while i < last:\n        {}\n        i += 1",
    ],
}
BODIES = [
    "a[i] = max(a[i], a[i + gap] + 1);",
    "a[i + gap] = a[i] + b[i - 1] & 1023;",
    "total += a[gap - i] - b[i + 1]; b[i] = total & 255;",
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
        result = type(trap), re.findall(r"\d+", trap.message)[-1], trap.line, trap.column
    return result, a.tolist(), b.tolist()


@pytest.fixture
def copies(monkeypatch):
    made, enter = [], versioning._Version.enter
    monkeypatch.setattr(versioning._Version, "enter", lambda self: made.append(self) or enter(self))
    return made


@pytest.mark.parametrize(("language", "loop"), [(each, loop) for each, loops in LOOPS.items() for loop in loops])
def test_the_copy_changes_nothing(language, loop, copies):
    text = "".join(HEADS[language].format(at, loop.format(body)) for at, body in enumerate(BODIES))
    ours, reference = (pinfold.program(text, language, backend=each) for each in ("native", "python"))
    draw = random.Random(0)
    for name in (f"f{at}" for at in range(len(BODIES))):
        for _ in range(120):
            size = draw.choice([4, 40, 200])
            numbers = [draw.randint(-2, 9), draw.randint(size // 2 - 4, size + 2), draw.randint(-size // 2, size)]
            if draw.random() < 0.2:
                numbers[draw.randrange(3)] = draw.choice(EXTREMES)
            given = size, draw.random() < 0.3, *numbers
            assert outcome(ours[name], *given) == outcome(reference[name], *given), (name, given)
    assert len(copies) >= len(BODIES)


def test_a_long_copy_spends_fuel(copies):
    text = HEADS["rad"].format("", LOOPS["rad"][0].format(BODIES[0]))
    function, cells = pinfold.program(text, limits=pinfold.Limits(fuel=200_000)).f, np.zeros(400_000, "i8")
    function(cells, cells, 0, 5000, 1)
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        function(cells, cells, 0, 399_000, 1)
    assert copies and 5000 < np.count_nonzero(cells) < 50_000


def test_a_loop_that_llvm_can_settle_by_itself_is_not_copied(copies):
    pinfold.program(HEADS["rad"].format("", "for i in 0..last { a[i] = b[i]; }"))
    assert not copies
