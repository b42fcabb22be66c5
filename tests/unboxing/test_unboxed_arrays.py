"""Functions on arrays as machine code, against bytecode: the result, the error, and what was written."""

import numpy as np
import pytest
from support.tiers import counting_bytecode

import pinfold

TEXT = """
import numpy as np

def blur(image, out):
    for i in range(1, image.shape[0] - 1):
        for j in range(1, image.shape[1] - 1):
            out[i, j] = image[i - 1, j] + image[i, j + 1] - image[-i][j - 2]
    return out[1, 1]

def scatter(places, out):
    for at in places:
        out[at] += 1

def labelled(values, out):
    for at, value in enumerate(values[::-1]):
        out[at] += value
    return float(str(values[0]) + "_0")

def squares(values):
    made = np.zeros((2, len(values)))
    for at, value in enumerate(values):
        made[1, at] = value * value
    return made, values
"""
NATIVE, BYTECODE = (pinfold.program(TEXT, language="py", backend=each) for each in ("native", "python"))


def outcome(function, make):
    given = make()
    try:
        result = repr(function(*given))
    except pinfold.Trap as trap:
        result = type(trap), trap.line
    return result, [each.tolist() for each in given]


def grid(dtype):
    return np.arange(42).reshape(6, 7).astype(dtype)


@pytest.mark.parametrize(
    ("name", "make", "is_native"),
    [
        ("blur", lambda: (grid("f8"), grid("f8")), True),
        ("blur", lambda: (grid("i2").T[::-1], grid("f4").T), True),
        ("blur", lambda: (same := grid("f8"), same), True),
        ("blur", lambda: (grid("f8"), grid("f8")[:3]), None),
        ("blur", lambda: (grid("f8"), np.zeros((6, 4))), None),
        ("scatter", lambda: (np.array([0, -1, 2, 2]), np.zeros(3, "i8")), True),
        ("scatter", lambda: (np.array([0, -4, 2]), np.zeros(3, "i8")), None),
        ("scatter", lambda: (np.array([1, 0, 0, 1]), np.full(2, 254, "u1")), None),
        ("labelled", lambda: (np.arange(4), np.ones(4)), False),
        ("squares", lambda: (np.arange(5.0)[::2],), True),
    ],
)
def test_machine_code_agrees_with_bytecode(name, make, is_native):
    with counting_bytecode() as calls:
        found = outcome(NATIVE[name], make)
    assert found == outcome(BYTECODE[name], make)
    assert isinstance(found[0], tuple) if is_native is None else bool(calls) != is_native


def test_a_read_only_array_is_not_written():
    out = np.zeros(3, "i8")
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        NATIVE.scatter(np.array([1]), out)
    assert not out.any()
