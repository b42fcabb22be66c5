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
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced


def remove_trivial_parameters(function: Function) -> int:
    """Replace each such parameter with its value, and count them. All blocks must be reachable."""
    sources = parameter_sources(function)
    # For each value, the parameters that are it or receive it.
    users: dict[Value, set[Value]] = defaultdict(set)
    for parameter, arguments in sources.items():
        users[parameter].add(parameter)
        for argument in paced(arguments):
            users[argument].add(parameter)
    replacements: dict[Value, Value] = {}
    pending = list(reversed(sources))
    while pending:
        check_deadline()
        parameter = pending.pop()
        if parameter not in replacements and (only := _only_source(parameter, sources[parameter], replacements)):
            replacements[parameter] = only
            # Only a user of both has lost a source. Merging the smaller set into the larger keeps this near linear.
            smaller, larger = sorted((users.pop(parameter), users[only]), key=len)
            pending += sorted(smaller & larger, key=lambda user: user.id)
            larger |= smaller
            users[only] = larger
    drop_parameters(function, replacements)
    function.replace_uses(replacements)
    return len(replacements)


def _only_source(parameter: Value, arguments: list[Value], replacements: dict[Value, Value]) -> Value | None:
    """The one value but itself that the parameter receives, if so. Repeats leave `arguments`, to be read only once."""
    only = None
    while arguments:
        value = resolve(replacements, arguments[-1])
        if value is not parameter and value is not only:
            if only is not None:
                arguments.append(only)
                return None
            only = value
        arguments.pop()
    return only


def parameter_sources(function: Function) -> dict[Value, list[Value]]:
    """For each parameter of a block but the entry, the arguments that edges pass to it."""
    sources: dict[Value, list[Value]] = {value: [] for block in function.blocks[1:] for value in block.parameters}
    for block in function.blocks:
        for edge in paced(block.terminator.edges):
            for parameter, argument in zip(edge.target.parameters, edge.arguments, strict=True):
                sources[parameter].append(argument)
    return sources


def drop_parameters(function: Function, dropped: Container[Value]) -> None:
    """Remove those block parameters, with the arguments that edges pass to them."""
    for block in function.blocks:
        for edge in paced(block.terminator.edges):
            if edge.arguments:
                pairs = zip(edge.target.parameters, edge.arguments, strict=True)
                edge.arguments = [argument for parameter, argument in pairs if parameter not in dropped]
    for block in function.blocks[1:]:
        block.parameters = [parameter for parameter in block.parameters if parameter not in dropped]
