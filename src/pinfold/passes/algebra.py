"""Simplifies calls from their algebraic traits.

    add w64 %1 %0 0                (identity)
    add w64 %2 %1 3
    add w64 %3 %2 4         =>     add w64 %3 %0 7      (associative)

An operand that is no longer needed is left to dead-code removal, which keeps it if it may trap.
"""

from __future__ import annotations

from pinfold.passes.fold import Folder
from pinfold.semantics import Constant, Trait
from pinfold.ssa import Call, Const, Function, Instruction, Value
from pinfold.ssa.ir import resolve
from pinfold.support.pacing import paced


def simplify_algebra(function: Function) -> int:
    """Simplify the function's calls, and count those that changed."""
    constants = function.constants()
    definitions: dict[Value, Call] = {}
    replacements: dict[Value, Value] = {}
    folder = Folder()
    regrouped = 0
    for block in function.reachable():
        kept: list[Instruction] = []
        for call in paced(block.instructions):
            if type(call) is Call and call.callee.traits and call.result:
                callee, traits = call.callee, call.callee.traits
                left, right = (resolve(replacements, value) for value in call.arguments)
                if Trait.COMMUTATIVE in traits and left in constants:
                    left, right = right, left
                inner = definitions.get(left)
                if Trait.ASSOCIATIVE in traits and right in constants and inner and inner.callee is callee:
                    first, second = inner.arguments
                    folded = second in constants and folder.fold(
                        call, [constants[second].value, constants[right].value]
                    )
                    if folded:
                        left, right = first, function.new_value(folded.type)
                        constants[right] = Const(right, folded.value)
                        kept.append(constants[right])
                        regrouped += 1
                call.arguments = [left, right]
                if same := _equal_operand(call, constants.get(right)):
                    replacements[call.result] = same
                    continue
                definitions[call.result] = call
            kept.append(call)
        block.instructions = kept
    function.replace_uses(replacements)
    return len(replacements) + regrouped


def _equal_operand(call: Call, constant: Const | None) -> Value | None:
    """The operand that the call is known to equal. `constant` defines the right operand, if that is one."""
    callee, (left, right) = call.callee, call.arguments
    if Trait.IDEMPOTENT in callee.traits and left is right:
        return left
    if constant:
        for trait, special, same in (
            (Trait.IDENTITY, callee.identity, left),
            (Trait.ABSORBING, callee.absorbing, right),
        ):
            if trait in callee.traits and constant.constant.key == Constant(right.type, special).key:
                return same
    return None
