"""AIR: a typed stack IR with locals, labels and described intrinsics."""

from pinfold.air.builder import Builder
from pinfold.air.flow import Block, blocks_of, has_loop
from pinfold.air.function import Function
from pinfold.air.ir import (
    Branch,
    Call,
    Drop,
    Instruction,
    Jump,
    Label,
    Load,
    Local,
    Push,
    Return,
    Store,
    Switch,
    Unreachable,
)
from pinfold.air.verifier import verify

__all__ = [
    "Block", "Branch", "Builder", "Call", "Drop", "Function", "Instruction", "Jump", "Label", "Load", "Local", "Push",
    "Return", "Store", "Switch", "Unreachable", "blocks_of", "has_loop", "verify",
]  # fmt: skip
