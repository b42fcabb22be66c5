"""A module on its way to LLVM, with what the pipeline has found out about it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from pinfold import ssa
from pinfold.backends.native.passes.versioning import Copy
from pinfold.lowering.planner import Planner
from pinfold.lowering.routes import Route
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import BLIT, CALL_INDIRECT, CLEAR
from pinfold.semantics import Managed, Module, Opcode

SMALL_BYTES = 4096
"""Up to this size, a copy is written in line."""
_MANY_VALUES = 100


class Linked(NamedTuple):
    """A native opcode that enters a function of another module, which is compiled into this one."""

    route: Route
    function: str


@dataclass(eq=False)
class Prepared:
    """Each stage of the pipeline changes the module or fills in some of the fields."""

    route: Route
    planner: Planner
    hosted: bool
    is_linked: bool
    speculates: bool
    """Every failure gives up, so that bytecode has the last word on it."""
    versions_loops: bool
    module: Module[ssa.Function] = field(default_factory=Module)
    linked: dict[Route, Prepared] = field(default_factory=dict)
    checking: set[str] = field(default_factory=set)
    """The functions that check the stack."""
    freeing: set[str] = field(default_factory=set)
    """The functions that free what they allocate."""
    resumable: dict[ssa.Block, Copy] = field(default_factory=dict)
    """The loops that versioning has added."""
    optimized: set[str] = field(default_factory=set)
    has_calls: bool = False
    straight: bool = True
    """It calls nothing that takes an unknown time."""
    metered: bool = False
    """It spends fuel or memory as it goes."""
    text_scans: int = 0
    """How many of its tests on text take longer the longer the text is."""
    libm_calls: list[str] = field(default_factory=list)
    """The function of each call of the C library's mathematics."""
    calls_python: bool = False
    """Other than on a slow path, so that it must run on one thread and in order."""
    calls_host: bool = False
    may_give_up: bool = False

    def calls(self) -> list[ssa.Call]:
        return [call for function in self.module.functions.values() for call in function.calls()]

    def operation(self, call: ssa.Call) -> object:
        """The row of the lowering table, or the linked function, that a call becomes. None if it calls Python."""
        target = self.planner.plan(call.callee)
        return target.operation if isinstance(target, Opcode) else None

    def enters(self, call: ssa.Call) -> bool:
        """Whether it enters a function."""
        return call.callee in (CALL, CALL_INDIRECT) or isinstance(self.operation(call), Linked)

    def is_simple(self, call: ssa.Call) -> bool:
        """Whether it takes a short, known time."""
        if call.callee in (BLIT, CLEAR):
            return bool(call.attributes["size"] <= SMALL_BYTES)
        return not (self.enters(call) or call.callee.providers or isinstance(self.planner.plan(call.callee), Managed))

    def is_broad(self, name: str) -> bool:
        """Whether a function has so many parameters or results that allocating registers for them takes seconds."""
        return max(map(len, self.module.functions[name].signature)) > _MANY_VALUES
