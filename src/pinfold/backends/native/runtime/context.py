"""The context: the words that one running call keeps, which every generated function is passed."""

from __future__ import annotations

import enum

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val


class Status(enum.IntEnum):
    """Why a call failed. A limit's name is that of its field in `Limits`."""

    FAULT = 0
    PYTHON = 1
    EXIT = 2
    SECONDS = 3
    FUEL = 4
    MEMORY = 5
    STACK = 6
    OUTPUT = 7
    GAVE_UP = 8
    SIGNAL = 9
    """A signal's handler raised, as that of Ctrl-C does."""
    NO_MEMORY = 10


NO_MEMORY = "the process is out of memory"


class Field(enum.IntEnum):
    """The words of a context. Those up to RESERVE are reported when a call fails."""

    STATUS = 0
    SITE = 1
    FIRST = 2
    SECOND = 3
    THIRD = 4
    ROW = 5
    DEADLINE = 6
    RESERVE = 7
    """Fuel beyond the current portion. A trap puts the rest of its portion back."""
    THREAD = 8
    """The thread's state while the GIL is released."""
    EXECUTION = 9
    """The `Execution` that host functions get, made for the first of them."""
    BUDGET = 10
    NANOSECONDS = 11
    """The time limit, until the clock is first read; then -1."""
    SIGNALS = 12
    """When Ctrl-C was last looked for."""
    MEMORY = 13
    OUTPUT = 14
    FLOOR = 15
    """The lowest stack address that a frame may reach."""
    CANCEL = 16
    """Null, or the address of a word that another thread sets to end this call."""
    LARGE = 17
    """All ones if the call's data and buffers are large, so that it pays surcharges and has short portions. Else 0."""
    MARGIN = 18
    """How far a copy for the host may go past the memory limit."""
    OWN = 19
    """The address of what a thread of an unboxed kernel keeps."""
    LOAN = 20
    """Null, or what `loans` holds while host functions are called directly."""
    LENT = 21
    """The address of that loan's words."""
    HEAP = 22
    """The first of three words for each half of the arena, which `arena` describes."""
    FRAMES = 25


CONTEXT_WORDS = Field.FRAMES + 3


class Context(Record):
    """A context in generated code, indexed by `Field`."""

    def fail_if(self, test: Val, status: Status, result: int = -1) -> None:
        """Return `result` from a routine, with the reason set."""
        with test.body.when(test, RARELY):
            self[Field.STATUS] = status
            test.body.ret(result)

    def hold_gil(self) -> None:
        body: Body = self.address.body
        with body.when(self[Field.THREAD].ne(0)):
            body.external("void", "PyEval_RestoreThread", self.pointer(Field.THREAD))
            self[Field.THREAD] = 0

    def release_gil(self) -> None:
        body: Body = self.address.body
        with body.when(self[Field.THREAD].eq(0)):
            self[Field.THREAD] = body.external("ptr", "PyEval_SaveThread")
