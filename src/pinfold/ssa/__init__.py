"""The structural core: values, blocks, edges and calls. It names no operation and no primitive type."""

from pinfold.ssa.builder import Builder
from pinfold.ssa.ir import (
    Block,
    Branch,
    Call,
    Const,
    Edge,
    Function,
    Instruction,
    Jump,
    Return,
    Switch,
    Terminator,
    Unreachable,
    Value,
)
from pinfold.ssa.verifier import verify

__all__ = [
    "Block", "Branch", "Builder", "Call", "Const", "Edge", "Function", "Instruction", "Jump", "Return", "Switch",
    "Terminator", "Unreachable", "Value", "verify",
]  # fmt: skip
