"""The machines that a program can be built for."""

from __future__ import annotations

import re
from typing import NamedTuple

from pinfold.backends.native.llvm.client import HOST, Machine
from pinfold.backends.native.runtime import os
from pinfold.errors import InputError


class Target(NamedTuple):
    machine: Machine
    linker: str
    package: str
    """Debian's, which has the linker."""


TARGETS = {
    "host": Target(HOST, "cc", "gcc"),
    "aarch64-linux-gnu": Target(
        Machine("aarch64-unknown-linux-gnu", "generic", "+neon"), "aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"
    ),
    # Linux makes unaligned accesses work on every RISC-V processor.
    "riscv64-linux-gnu": Target(
        Machine("riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c,+unaligned-scalar-mem", "lp64d"),
        "riscv64-linux-gnu-gcc",
        "gcc-riscv64-linux-gnu",
    ),
}


def target_named(triple: str) -> Target:
    name = re.sub("-(unknown|pc)-", "-", triple)
    found = TARGETS.get("host" if name == f"{os.machine()}-linux-gnu" else name)
    if found is None or not os.machine():
        raise InputError.of(
            ValueError, f"cannot build for `{triple}`; on 64-bit Linux the targets are {', '.join(TARGETS)}"
        )
    return found
