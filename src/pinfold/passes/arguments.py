"""Removes block parameters that only ever receive one value.

  jmp @next(%1)                  jmp @next
@next(w64 %2)           =>     @next
  ret %2                         ret %1
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container

from pinfold.ssa import Function, Value
from pinfold.ssa.ir import resolve


def remove_trivial_parameters(function: Function) -> int:
    """All blocks must be reachable."""
    sources = parameter_sources(function)
    users: dict[Value, list[Value]] = defaultdict(list)
    for parameter, arguments in sources.items():
        for argument in arguments:
            if argument in sources:
                users[argument].append(parameter)
    replacements: dict[Value, Value] = {}
    pending = list(reversed(sources))
    while pending:
        parameter = pending.pop()
        if parameter in replacements:
            continue
        only = None
        for argument in sources[parameter]:
            value = resolve(replacements, argument)
            if value is not parameter and value is not only:
                if only is not None:
                    break
                only = value
        else:
            if only is not None:
                replacements[parameter] = only
                waiting = [user for user in users.pop(parameter, ()) if user not in replacements]
                pending += waiting
                users[only] += waiting
    drop_parameters(function, replacements)
    function.replace_uses(replacements)
    return len(replacements)


def parameter_sources(function: Function) -> dict[Value, list[Value]]:
    """For each parameter of a block but the entry, the arguments that edges pass to it."""
    sources: dict[Value, list[Value]] = {value: [] for block in function.blocks[1:] for value in block.parameters}
    for block in function.blocks:
        for edge in block.terminator.edges:
            for parameter, argument in zip(edge.target.parameters, edge.arguments, strict=True):
                sources[parameter].append(argument)
    return sources


def drop_parameters(function: Function, dropped: Container[Value]) -> None:
    for block in function.blocks:
        for edge in block.terminator.edges:
            if edge.arguments:
                pairs = zip(edge.target.parameters, edge.arguments, strict=True)
                edge.arguments = [argument for parameter, argument in pairs if parameter not in dropped]
    for block in function.blocks[1:]:
        block.parameters = [parameter for parameter in block.parameters if parameter not in dropped]
