"""The callables that these passes add. They exist only in machine code, and no source can name them."""

from __future__ import annotations

from pinfold.packs.memory import rules
from pinfold.packs.memory.callables import INDEX
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Opcode, Pack, Signature, Trust

CHARGE = Descriptor("charge", Signature((W64, W64), ()), trust=Trust.BUILT_IN, targets=[Opcode("native", "charge")])
"""Spends fuel. Its operands are the steps and the surcharge."""

STRIDE = Descriptor(
    "stride", None, effects=INDEX.effects, trust=Trust.BUILT_IN, targets=[Opcode("native", "stride")],
    hook=rules.stride, required=INDEX.required,
)  # fmt: skip
"""Of `(slice, first, step, rounds, round)`, the address of item `first + round * step`.

It traps unless the round is below `rounds`, and the item of every such round is in the slice.
"""

PACK = Pack("native passes", callables=[CHARGE, STRIDE])
