"""Removes constants, pure calls and block parameters that nothing needs.

add w64 %2 %0 1
sdiv w64 %3 %0 %1       =>     sdiv w64 %3 %0 %1      (it may trap)
ret %0                         ret %0
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter

from pinfold.passes.arguments import drop_parameters, parameter_sources
from pinfold.ssa import Call, Function, Instruction, Value
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced


def remove_dead_code(function: Function, is_removable: Callable[[Call], bool] = attrgetter("callee.removable")) -> int:
    """Remove what is dead, and count it."""
    needs = parameter_sources(function)
    parameters = set(needs)
    pending: list[Value] = []
    for block in function.blocks:
        pending += block.terminator.arguments
    for call in function.calls():
        if not is_removable(call):
            pending += call.arguments
        elif call.result:
            needs[call.result] = call.arguments
    live: set[Value] = set()
    while pending:
        check_deadline()
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending += needs.get(value, ())

    def stays(instruction: Instruction) -> bool:
        return instruction.result in live or (type(instruction) is Call and not is_removable(instruction))

    size = function.size()
    for block in function.blocks:
        block.instructions = list(filter(stays, paced(block.instructions)))
    if dead := parameters - live:
        drop_parameters(function, dead)
    return size - function.size() + len(dead)
