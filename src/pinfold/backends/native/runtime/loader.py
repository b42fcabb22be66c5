"""Loads object code into this process. A failure is a `CompileError`, and the memory goes with its last reference."""

from __future__ import annotations

import mmap
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakSet

from pinfold.backends.native.llvm.linker import Linker
from pinfold.backends.native.runtime import os
from pinfold.errors import CompileError

MOST_LOADED = 12_000
"""Each module takes up to three memory mappings, and the host needs its share of the 65,530 that Linux allows."""

loaded: WeakSet[mmap.mmap] = WeakSet()


class Code(NamedTuple):
    """Machine code in this process, which lives as long as `pages`. The cycle collector never closes those early."""

    pages: mmap.mmap
    addresses: dict[str, int]


def require_room() -> None:
    if len(loaded) >= MOST_LOADED:
        raise CompileError.single("limit.native", f"the limit of {MOST_LOADED:,} live native modules was reached")


def load(image: bytes, resolve: Callable[[str], int]) -> Code:
    """`resolve` gives the address of each symbol that the code needs. No page is ever both writable and executable."""
    linker = Linker(image, os.PAGE_SIZE)
    pages = os.allocate(max(linker.size, os.PAGE_SIZE))
    base = os.address_of(pages)
    addresses = linker.link(memoryview(pages), base, resolve)
    os.protect(base, linker.code_end, executable=True)
    os.protect(base + linker.code_end, linker.constants_end - linker.code_end, executable=False)
    loaded.add(pages)
    return Code(pages, addresses)
