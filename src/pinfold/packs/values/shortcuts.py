"""Callables that skip their payment when their operands are small.

Bytecode makes a call's `Execution` on first need, and that takes longer than most formulas do. So a callable whose work
is usually slight tests its operands inline, and asks for the execution only if they are large.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pinfold.execution import EXECUTION
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.values.types import PACK, value_callable
from pinfold.semantics import Descriptor, Inline, Type
from pinfold.semantics.inline import OPERANDS

TOO_LARGE = object()
"""What an attempt gives in place of a result, if the operands must be paid for."""

ATTEMPTS: dict[Descriptor, Inline] = {}
"""For dispatch at run time: an evaluator that takes no execution, and gives the result or `TOO_LARGE`."""


class Unchecked(NamedTuple):
    """A callable without the test of size, for operands that a front end knows to be small."""

    callee: Descriptor
    positions: tuple[int, ...]
    """The operands whose size matters."""
    quantifier: Callable[[Iterable[bool]], bool]
    """`all` if each of them must be small, or `any` if one is enough."""


UNCHECKED: dict[Descriptor, Unchecked] = {}

SMALL_RESULTS: set[Descriptor] = set()
"""Callables whose result is small, whatever their operands are."""

ALWAYS_PAYING: dict[Descriptor, Descriptor] = {}
"""Some shortcuts allocate a little. These stand in where a formula could repeat them until that adds up."""


def with_shortcut(
    spelling: str,
    parameters: Sequence[Type],
    result: Type,
    quick: str,
    is_small: str,
    paying: Callable[..., Any],
    names: dict[str, Any] | None = None,
    **more: Any,
) -> Descriptor:
    """Declare an overload that is the expression `quick` if `is_small` holds, and otherwise a call of `paying`.

    The expressions write the operands as `{0}`, `{1}` and so on. `paying` takes the execution before them.
    """
    names, either = names or {}, f"({quick}) if {is_small} else "
    operands = OPERANDS[1 : len(parameters) + 1]
    evaluator = Inline(either.format(*operands) + f"paying(a, {', '.join(operands)})", paying=paying, **names)
    descriptor = value_callable(spelling, parameters, result, evaluator, charged=True, **more)
    ATTEMPTS[descriptor] = Inline(either.format(*OPERANDS) + "too_large", too_large=TOO_LARGE, **names)
    return descriptor


def pay_when_repeated(descriptor: Descriptor, paying: Callable[..., Any]) -> None:
    """Declare the callable's stand-in in `ALWAYS_PAYING`. `paying` takes the execution first."""
    assert descriptor.signature
    parameters, (result,) = descriptor.signature
    ALWAYS_PAYING[descriptor] = builtin(
        PACK, f"{descriptor.id}.paying", parameters, result, paying, None, TRAPS, providers=(EXECUTION,)
    )
