"""The data-flow analysis of definite assignment. A set of locals is an integer with one bit for each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush

from pinfold.air.flow import Block
from pinfold.air.ir import Local
from pinfold.support.pacing import paced

_FEW_STORES = 8


def unassigned_at_starts(
    blocks: Sequence[Block], stored: Mapping[Block, set[Local]], bits: Mapping[Local, int]
) -> dict[Block, int]:
    """For each block, the locals among `bits` that some path leaves unassigned at its start."""
    unassigned = dict.fromkeys(blocks, 0)
    unassigned[blocks[0]] = (1 << len(bits)) - 1
    position = {block: index for index, block in enumerate(blocks)}
    queue, queued = list(range(len(blocks))), set(blocks)
    while queue:
        block = blocks[heappop(queue)]
        queued.remove(block)
        leaving = unassigned[block] & ~_bit_set([bits[local] for local in stored[block] if local in bits])
        for successor in paced(block.successors):
            if leaving & ~unassigned[successor]:
                unassigned[successor] |= leaving
                if successor not in queued:
                    queued.add(successor)
                    heappush(queue, position[successor])
    return unassigned


def _bit_set(numbers: list[int]) -> int:
    """The integer with those distinct bits set. Many are set in a buffer, since each shift makes a whole integer."""
    if len(numbers) <= _FEW_STORES:
        return sum(1 << number for number in numbers)
    buffer = bytearray(max(numbers) // 8 + 1)
    for number in numbers:
        byte, bit = divmod(number, 8)
        buffer[byte] |= 1 << bit
    return int.from_bytes(buffer, "little")
