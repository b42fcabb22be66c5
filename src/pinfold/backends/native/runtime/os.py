"""All that the native back end knows of Linux and of the GNU C library, for the host and for generated code."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from contextlib import suppress
from functools import cache

from pinfold.backends.native.llvm.builder import Body, Record, Val, Variable
from pinfold.boundary.huge_pages import GET_THP_DISABLE, HUGE_ZEROS, PAGEMAP_SCAN, SET_THP_DISABLE, Scan
from pinfold.errors import CompileError

PAGE_SIZE = mmap.PAGESIZE
MATH_PREFIX = "pinfold.libm."
"""LLVM would fold or rewrite a function that it knows, so in this process the C library's go by this and their name."""

_READ, _WRITE, _EXECUTE = 0x1, 0x2, 0x4
_PRIVATE_ANONYMOUS_UNRESERVED = 0x4022
_DISCARD, _HUGE_PAGES, _NO_HUGE_PAGES = 4, 14, 15
_NORMAL, _RANDOM = 0, 1
_READ_ONLY_UNINHERITED = 0x80000
_CLOCK_MONOTONIC, _CLOCK_MONOTONIC_COARSE = 1, 6
COARSE_NANOSECONDS = 20_000_000
"""Two ticks of the slowest Linux. The coarse clock lags by less."""


def machine() -> str:
    """The processor, if this is a Linux that machine code can be made for. Otherwise it is empty."""
    is_supported = sys.platform == "linux" and sys.maxsize > 2**32 and os.uname().machine in ("x86_64", "aarch64")
    return os.uname().machine if is_supported else ""


@cache
def _math_library() -> ctypes.CDLL:
    with suppress(ValueError, OSError):
        if os.confstr("CS_GNU_LIBC_VERSION"):
            return ctypes.CDLL("libm.so.6", use_errno=True)
    raise CompileError.single("native.platform", "the C library is unknown: the native back end needs glibc")


def require_support() -> None:
    """Raise `CompileError` unless this process can run generated code."""
    if not machine():
        raise CompileError.single("native.platform", "the native back end needs 64-bit Linux on x86 or Arm")
    _math_library()
    with allocate(PAGE_SIZE) as probe:
        protect(address_of(probe), PAGE_SIZE, executable=True)


@cache
def symbol(name: str) -> int:
    """The address of a function of CPython or of the C library."""
    libraries = [_math_library()] if name.startswith(MATH_PREFIX) else [ctypes.pythonapi, _math_library()]
    for library in libraries:
        with suppress(AttributeError):
            return ctypes.cast(library[name.removeprefix(MATH_PREFIX)], ctypes.c_void_p).value or 0
    raise CompileError.single("native.platform", f"this process has no function `{name}`")


def c_library_has(name: str) -> bool:
    return hasattr(_math_library(), name)


def processors() -> int:
    return len(os.sched_getaffinity(0))


def allocate(size: int) -> mmap.mmap:
    """Zeroed pages, which exist only once they are touched, and go with the object."""
    try:
        pages = mmap.mmap(-1, size, _PRIVATE_ANONYMOUS_UNRESERVED, _READ | _WRITE)
    except (OSError, MemoryError) as error:
        raise CompileError.single("native.memory", f"{size:,} bytes cannot be mapped: {error}") from None
    with suppress(OSError):  # One step of a program must not cost the zeroing of a huge page.
        pages.madvise(_NO_HUGE_PAGES)
    return pages


def address_of(pages: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(pages))


def protect(address: int, size: int, executable: bool) -> None:
    """Make pages read-only. On Arm, Linux brings the instruction cache up to date when they first become executable."""
    rights = _READ | _EXECUTE if executable else _READ
    if _math_library().mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), rights):
        message = f"this process cannot have executable memory: {os.strerror(ctypes.get_errno())}"
        raise CompileError.single("native.memory", message)


# What follows emits calls into generated code.


def _int(body: Body, value: int) -> Val:
    return body.constant("i32", value)


def now(body: Body, coarse: bool = False) -> Val:
    """Nanoseconds on the clock of Python's `time.monotonic_ns`. A `coarse` reading is far quicker, and may lag."""
    time = body.alloca("[2 x i64]")
    body.external("i32", "clock_gettime", _int(body, _CLOCK_MONOTONIC_COARSE if coarse else _CLOCK_MONOTONIC), time)
    return time.load("i64") * 10**9 + (time + 8).load("i64")


def map_pages(size: Val) -> Val:
    """The address of zeroed pages, or 0 if the process can have no more."""
    body = size.body
    flags = (_int(body, each) for each in (_READ | _WRITE, _PRIVATE_ANONYMOUS_UNRESERVED, -1))
    pages = body.external("ptr", "mmap", body.constant("ptr", 0), size, *flags, 0)
    address = pages.cast("ptrtoint", "i64")
    with body.when(address.ne(-1) & (size > 2 << 20)):
        body.external("i32", "madvise", pages, size, _int(body, _HUGE_PAGES))
    return address.eq(-1).select(0, address)


def discard_pages(start: Val, size: Val) -> None:
    """Give back the memory of mapped pages, which then read as zeros."""
    start.body.external("i32", "madvise", start, size, _int(start.body, _DISCARD))


def thp_setting(body: Body) -> Val:
    """The process's setting that denies it transparent huge pages, or -1 if it has none."""
    return body.external("i32", "prctl", _int(body, GET_THP_DISABLE), 0, 0, 0, 0, fixed=1).cast("sext", "i64")


def set_thp(setting: Val) -> None:
    body = setting.body
    body.external("i32", "prctl", _int(body, SET_THP_DISABLE), setting & 1, setting & -2, 0, 0, fixed=1)


def split_huge_zeros(pagemap_path: Val, address: Val, size: Val) -> None:
    """Map as small pages each huge page in a range that is the shared page of zeros, as `boundary.huge_pages` does."""
    body = address.body
    page = body.external("i32", "getpagesize").cast("sext", "i64")
    huge, request = (page * page) >> 3, body.alloca(f"[{ctypes.sizeof(Scan)} x i8]", 8)
    start, end = Variable((address + huge - 1) & ~(huge - 1)), (address + size) & ~(huge - 1)
    pagemap = body.external("i32", "open", pagemap_path, _int(body, _READ_ONLY_UNINHERITED), fixed=2)
    found, again = Record(body.alloca("[3 x i64]")), body.fresh("again")
    body.place(again)
    with body.when((pagemap > -1) & end.above(start.get())):
        body.zero(request, ctypes.sizeof(Scan))
        fields: dict[str, Val | int] = {"size": ctypes.sizeof(Scan), "start": start.get(), "end": end}
        fields.update(vec=found.address, vec_len=1, mask=HUGE_ZEROS)
        for name, value in fields.items():
            Record(request)[getattr(Scan, name).offset // 8] = value
        with body.when(body.external("i32", "ioctl", pagemap, PAGEMAP_SCAN, request, fixed=2) > 0):
            with body.count(0, (found[1] - found[0]).binary("udiv", huge)) as index:
                for advice in (_RANDOM, _NORMAL):
                    first = (found[0] + index * huge).cast("inttoptr", "ptr")
                    body.external("i32", "madvise", first, page, _int(body, advice))
            start.set(found[1])
            body.jump(again)
    with body.when(pagemap > -1):
        body.external("i32", "close", pagemap)


def unmap_pages(address: Val, size: Val) -> None:
    address.body.external("i32", "munmap", address.cast("inttoptr", "ptr"), size)


def stack_bottom(body: Body, key_cell: Val, fallback: Val) -> None:
    """Return the lowest address of this thread's stack. The C library is slow to say, so each thread asks once."""
    made = body.alloca("i32")
    with body.when(key_cell.load_atomic().eq(0)):
        with body.when(body.external("i32", "pthread_key_create", made, body.constant("ptr", 0)).ne(0)):
            body.ret(fallback)
        key_cell.compare_exchange(0, made.load("i32").cast("zext", "i64") + 1)
    key = (key_cell.load_atomic() - 1).cast("trunc", "i32")
    known = body.external("ptr", "pthread_getspecific", key).cast("ptrtoint", "i64")
    with body.when(known.ne(0)):
        body.ret(known)
    attributes, bottom, size = body.alloca("[128 x i8]"), body.alloca("ptr"), body.alloca("i64")
    with body.when(body.external("i32", "pthread_getattr_np", body.external("i64", "pthread_self"), attributes).ne(0)):
        body.ret(fallback)
    body.external("i32", "pthread_attr_getstack", attributes, bottom, size)
    body.external("i32", "pthread_attr_destroy", attributes)
    body.external("i32", "pthread_setspecific", key, bottom.load("ptr"))
    body.ret(bottom.load("i64"))


def random_word(body: Body) -> Val:
    drawn = body.alloca("i64")
    body.external("i32", "getentropy", drawn, 8)
    return drawn.load("i64")


def reset_semaphore(address: int) -> None:
    _math_library().sem_init(ctypes.c_void_p(address), 0, 0)


def wait(semaphore: Val) -> None:
    semaphore.body.external("i32", "sem_wait", semaphore)


def wake(semaphore: Val) -> None:
    semaphore.body.external("i32", "sem_post", semaphore)


def pause(body: Body, is_brief: Val) -> None:
    """Let other threads run."""
    with body.when(is_brief):
        body.external("i32", "sched_yield")
    with body.when(~is_brief):
        body.external("i32", "usleep", _int(body, 100))


def search(data: Val, size: Val, wanted: Val, count: Val) -> Val:
    """Whether the `count` bytes at `wanted` occur among those at `data`."""
    reads = "memory(argmem: read) willreturn"
    return data.body.external("ptr", "memmem", data, size, wanted, count, attributes=reads).ne(0)


def standard_output(body: Body) -> Val:
    body.declarations["stdout"] = "@stdout = external global ptr"
    return Val(body, "ptr", "@stdout").load("ptr")


def error_number(body: Body) -> Val:
    """The address of `errno`."""
    return body.external("ptr", "__errno_location")
