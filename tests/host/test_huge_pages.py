"""A call with little time faults in no huge pages. They are counted, so nothing here is timed."""

import ctypes
import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pinfold
from pinfold.boundary import huge_pages
from pinfold.cli.main import main

if sys.platform != "linux":
    pytest.skip("it reads /proc", allow_module_level=True)

HUGE, SIZE = 2 << 20, 512 << 20
TIGHT = pinfold.Limits(seconds=1)
TOUCH = "pub fn f(a: *mut [u8]) { for i in 1..17 { a[i * 2097152] += 1; } }"


def buffer_of(was_read=False):
    pages = mmap.mmap(-1, SIZE, access=mmap.ACCESS_COPY)
    pages.madvise(mmap.MADV_HUGEPAGE)
    buffer = np.frombuffer(pages, "u1")
    if was_read:
        buffer[::HUGE].any()
    return buffer


def huge_pages_made(function, buffer):
    def count():
        return int(Path("/proc/self/smaps_rollup").read_text().partition("AnonHugePages:")[2].split()[0]) // 2048

    before = count()
    function(buffer)
    return count() - before


def are_off():
    return ctypes.CDLL(None).prctl(huge_pages.GET_THP_DISABLE, *[ctypes.c_ulong(0)] * 4) != 0


@pytest.fixture(autouse=True)
def _require_huge_pages():
    if huge_pages_made(lambda buffer: buffer[: 16 * HUGE : HUGE].fill(1), buffer_of()) < 8:
        pytest.skip("this system gives no huge pages")


@pytest.fixture(params=["native", "python", "interpreter"])
def backend(request):
    return request.param


@pytest.mark.parametrize("was_read", [False, True])
def test_a_call_with_little_time_makes_no_huge_pages(backend, was_read):
    buffer = buffer_of(was_read)
    assert huge_pages_made(pinfold.program(TOUCH, backend=backend, limits=TIGHT).f, buffer) < 2
    assert buffer[::HUGE].sum() == 16
    assert not are_off()


def test_a_call_with_time_enough_keeps_them(backend):
    assert huge_pages_made(pinfold.program(TOUCH, backend=backend).f, buffer_of()) > 8


def calling(function, backend):
    def host() -> None:
        function()

    text = "extern fn host(); pub fn f(a: *[u8]) { host(); }"
    return pinfold.program(text, backend=backend, limits=TIGHT, functions={"host": host}).f


def test_the_time_of_an_outer_call_counts(backend):
    inner, buffer = pinfold.program(TOUCH, backend=backend).f, buffer_of()
    assert huge_pages_made(calling(lambda: inner(buffer), backend), b"") < 2


def test_they_come_back_after_the_last_call_even_if_it_traps(backend):
    inner, seen = pinfold.program(TOUCH, backend=backend, limits=TIGHT).f, []

    def host():
        inner(buffer_of())
        seen.append(are_off())
        raise ValueError

    with pytest.raises(pinfold.Trap) as kept:
        calling(host, backend)(buffer_of())
    assert kept.value
    assert seen == [True]
    assert not are_off()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_they_come_back_in_a_forked_child():
    statuses = []

    def host():
        if (child := os.fork()) == 0:
            os._exit(are_off())
        statuses.append(os.waitpid(child, 0)[1])

    calling(host, "python")(buffer_of())
    assert statuses == [0]


@pytest.mark.skipif(not shutil.which("cc"), reason="cc is not installed")
@pytest.mark.parametrize("was_read", [False, True])
def test_an_object_file_makes_none(tmp_path, was_read):
    source, built, library = (str(tmp_path / name) for name in ("touch.rad", "touch.o", "touch.so"))
    Path(source).write_text(TOUCH)
    assert main(["build", source, "-o", built, "--emit", "obj", "--seconds", "1"]) == 0
    subprocess.run(["cc", "-shared", built, "-o", library, "-lm"], check=True)
    function, buffer = ctypes.CDLL(library).f, buffer_of(was_read)
    assert huge_pages_made(lambda a: function(ctypes.c_void_p(a.ctypes.data), ctypes.c_int64(SIZE)), buffer) < 2
    assert buffer[::HUGE].sum() == 16
    assert not are_off()
