"""What a waiting frame counts against the stack limit, on the back ends where Python holds its values.

A frame waits while a function that it called runs. The one frame that is running is bounded by the size of its code.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from pinfold.air.flow import blocks_of
from pinfold.air.function import Function
from pinfold.air.ir import Call, Load, Local, Push, Store
from pinfold.semantics import Descriptor, Type
from pinfold.support.pacing import paced

_EMPTY_FRAME_BYTES = 176
"""A generator with CPython's frame in it, or the interpreter's frame with its two lists."""
SLOT_BYTES = 8
_SCALAR_BYTES = 40
"""A boxed number, and its slot."""
_REFERENCE_BYTES = 128
"""A tuple of a region, a boxed offset and a boxed length."""


class FrameSize(NamedTuple):
    """The bytes of a function's locals and arguments, and of the largest value that it may hold besides."""

    locals: int
    largest: int

    def holding(self, values: int, more_bytes: int = 0) -> int:
        """The bytes of a frame that holds, outside its locals, that many values of unknown type and `more_bytes`."""
        return _EMPTY_FRAME_BYTES + self.locals + values * self.largest + more_bytes


def frame_size(function: Function, transfers: Container[Descriptor]) -> FrameSize:
    """The size of a verified function's frame. `transfers` are the callables that call a function of the module.

    A parameter mostly shares its value with the caller, so a frame counts the new values that it passes instead.
    """
    stored: set[Local] = set()
    largest, passed = _SCALAR_BYTES, 0
    for block in blocks_of(function.code):
        # The bytes that each value on the stack adds. Those from before the block are taken to be new references.
        stack: list[int] = []
        for step in paced(block.steps):
            if type(step) is Call:
                operands = [stack.pop() if stack else _REFERENCE_BYTES for _ in range(step.count)]
                if step.callee in transfers:
                    passed = max(passed, sum(operands))
                if step.result:
                    stack.append(value_bytes(step.result))
                    largest = max(largest, stack[-1])
            elif isinstance(step, Load | Push):
                stack.append(0)
            else:
                del stack[-1:]
                if type(step) is Store:
                    stored.add(step.local)
    own = sum(value_bytes(local.type) for local in paced(stored))
    return FrameSize(SLOT_BYTES * len(function.parameters) + own + passed, largest)


def value_bytes(type: Type) -> int:
    """The memory that a value of the type takes, apart from what it was charged for when it was made."""
    return _REFERENCE_BYTES if type.reference else _SCALAR_BYTES
