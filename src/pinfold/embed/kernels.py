"""The kernels of one specialization: when a table gets one, and how long its caller waits for it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from pinfold.diagnostics import Diagnostic
from pinfold.embed.jobs import Job
from pinfold.embed.tiers import COLUMNS, Tiers, native
from pinfold.support import deadline
from pinfold.support.caches import remember

if TYPE_CHECKING:
    from pinfold.backends.native.pipeline import Kernel

HOT_ROWS = 20_000

_ROWS_PER_TABLE = 2_000
_SECONDS_PER_ROW, _SECONDS_PER_INSTRUCTION = 2e-7, 6e-8
"""About twice what bytecode takes."""
_LOOP_TURNS = 10
"""A guess at how often the code of a row with a loop runs."""
_MOST_KERNELS = 16


class Kernels:
    """A cache of kernels by the schema of their tables."""

    def __init__(self, tiers: Tiers) -> None:
        self.tiers = tiers
        self.made = self._rows_seen = 0
        self._kernels: dict[Hashable, Kernel] = {}
        self._jobs: dict[Hashable, Job] = {}

    def settle(self) -> None:
        """Finish the compiles that are under way."""
        for job in list(self._jobs.values()):
            job.finish()

    def is_hot_for(self, rows: int) -> bool:
        """Whether a table of that many rows is to have a kernel."""
        return self.tiers.managed is None or self._rows_seen + rows + _ROWS_PER_TABLE >= HOT_ROWS // self.tiers.haste

    def find(self, key: Hashable, build: Callable[[], Kernel], rows: int, since: float) -> Kernel | None:
        """The kernel for a table, or None while, or where, a managed back end should run its rows.

        A diagnostic as the key stands for a table that gets no kernel, and says why. The caller has been compiling
        `since`.
        """
        tiers = self.tiers
        self._rows_seen += rows + _ROWS_PER_TABLE
        kernel: Kernel | None = None
        if isinstance(key, Diagnostic):
            if tiers.may_be_native:
                tiers.refusals[COLUMNS] = key
        elif tiers.may_be_native and not (kernel := self._kernels.get(key)):
            with deadline.compiling(tiers.options.limits.compile_seconds, since):
                kernel = self._new_kernel(key, build, rows)
        tiers.in_use[COLUMNS] = "native" if kernel else tiers.managed or "python"
        if kernel:
            self._note_parts(kernel)
        return kernel

    def _note_parts(self, kernel: Kernel) -> None:
        if kernel.parts and kernel.parts.reason:
            self.tiers.refusals[COLUMNS] = kernel.parts.reason
        else:
            self.tiers.refusals.pop(COLUMNS, None)

    def _new_kernel(self, key: Hashable, build: Callable[[], Kernel], rows: int) -> Kernel | None:
        tiers = self.tiers
        if tiers.managed and self._rows_seen < HOT_ROWS // tiers.haste:
            return None
        native()

        def keep() -> Kernel:
            return remember(self._kernels, key, build(), _MOST_KERNELS)

        def work() -> None:
            if tiers.try_native(COLUMNS, keep):
                tiers.in_use[COLUMNS] = "native"
                self.made += 1
                if kernel := self._kernels.get(key):
                    self._note_parts(kernel)
                self._jobs.pop(key, None)  # Should the kernel be forgotten, it can be compiled again.

        if tiers.managed is None:
            with tiers.compiling():
                return keep()
        job = self._jobs.get(key) or remember(self._jobs, key, Job(work), 4 * _MOST_KERNELS)
        per_instruction = _SECONDS_PER_INSTRUCTION * (_LOOP_TURNS if tiers.may_be_long() else 1)
        as_bytecode = rows * tiers.haste * (_SECONDS_PER_ROW + per_instruction * tiers.size)
        job.start(patience=max(min(as_bytecode, deadline.seconds_left()), 0))
        return self._kernels.get(key)
