"""Every example gives a known answer, with the same bits on every back end and in executables."""

import hashlib
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
from support.example_programs import CASES, FOLDER, LARGE_CASES, blurred
from support.outcomes import BACKENDS
from support.processes import emulator

import pinfold
from pinfold.aot.targets import TARGETS
from pinfold.cli.main import main

EXAMPLES = sorted(path.stem for path in FOLDER.glob("*.rad"))
# For each target: its linker, and the command that runs its executables.


@cache
def loaded(example, backend="native"):
    return pinfold.load(FOLDER / f"{example}.rad", backend=backend)


def test_every_example_has_cases():
    assert sorted({case.example for case in CASES}) == sorted({case.example for case in LARGE_CASES}) == EXAMPLES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_back_ends_give_the_known_answer(case):
    answers = {backend: loaded(case.example, backend).main(case.argument) for backend in BACKENDS}
    assert answers == dict.fromkeys(BACKENDS, case.expected)
    assert len(set(map(repr, answers.values()))) == 1


@pytest.mark.parametrize("case", LARGE_CASES, ids=str)
def test_native_code_gives_the_known_answer_at_size(case):
    assert loaded(case.example).main(case.argument) == case.expected


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_an_executable_prints_what_the_jit_gives(example, target, tmp_path):
    if missing := [tool for tool in [TARGETS[target].linker, *emulator(target)] if not shutil.which(tool)]:
        pytest.skip(f"{' and '.join(missing)} not installed")
    executable = tmp_path / example
    assert main(["build", str(FOLDER / f"{example}.rad"), "-o", str(executable), "--target", target]) == 0
    for case in CASES + LARGE_CASES:
        if case.example == example:
            done = subprocess.run([*emulator(target), executable, str(case.argument)], capture_output=True, text=True)
            assert (done.returncode, done.stdout, done.stderr) == (0, f"{loaded(example).main(case.argument)}\n", "")


@pytest.mark.parametrize("backend", BACKENDS)
class TestKernelsOnTheHostsData:
    def test_sort(self, backend):
        for values in (np.random.default_rng(0).integers(-(2**31), 2**31, 90), [7] * 40, range(40, 0, -1)):
            xs = np.array(values, np.int32)
            loaded("quicksort", backend).sort(xs)
            assert xs.tolist() == sorted(values)

    def test_sha256(self, backend):
        digest = bytearray(32)
        loaded("sha256", backend).sha256(b"abc", digest)
        assert digest == hashlib.sha256(b"abc").digest()

    def test_blur_of_an_oblong(self, backend):
        image = np.random.default_rng(0).integers(0, 256, (4, 70), np.uint8)
        out = image.copy()
        loaded("blur", backend).blur(image.ravel(), out.ravel(), 70, 4)
        assert out.tolist() == blurred(image).tolist()

    def test_a_size_that_lies_is_a_trap(self, backend):
        with pytest.raises(IndexError, match="index 4, length 4"):
            loaded("matrix_multiply", backend).multiply(np.ones(9), np.ones(9), np.zeros(4), 3)

    def test_edit_distance(self, backend):
        assert loaded("edit_distance", backend).distance(b"kitten", b"sitting") == 3

    def test_calculator(self, backend):
        texts = {b"3 * (x + 41) - 7": 122, b" 8-2-x ": 4, b"": None, b"(1": None, b"1 +": None, b"1 2": None}
        assert {text: loaded("calculator", backend).evaluate(text, 2) for text in texts} == texts

    def test_brackets_without_end_meet_the_stack_limit(self, backend):
        program = pinfold.load(FOLDER / "calculator.rad", backend=backend, limits=pinfold.Limits(stack=1 << 16))
        with pytest.raises(pinfold.LimitExceeded, match="stack limit"):
            program.evaluate(b"(" * 100_000, 0)

    def test_bodies_as_a_structured_array(self, backend):
        program = loaded("nbody", backend)
        bodies = np.array([(0, 0, 0, 0, 0, 0, 4), (2, 0, 0, 0, 1, 0, 1)], program.dtypes["Body"])
        assert program.energy(bodies) == 0.5 - 4 / 2
        program.advance(bodies, 0.5)
        assert bodies["vx"].tolist() == [0.125, -0.5]
