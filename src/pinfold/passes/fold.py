"""Runs an evaluator at compile time, within a budget."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from pinfold.execution import Budget, Execution
from pinfold.options import Limits
from pinfold.semantics import Constant, Trust
from pinfold.ssa import Call

MOST_TRACED_STEPS = 50_000
_LIMITS = Limits(seconds=0.05, memory=1 << 16, fuel=10_000)


class _OverBudget(BaseException):
    pass


class Folder:
    """Evaluates for one function. An evaluator that overruns once is not asked again."""

    def __init__(self) -> None:
        self._given_up: set[object] = set()
        self._seconds_left = 1.0

    def fold(self, call: Call, operands: Sequence[Any]) -> Constant | None:
        """None if the call may not be folded, would trap, or runs out of budget."""
        callee = call.callee
        if not (callee.repeatable and callee.evaluator and call.result) or callee in self._given_up:
            return None
        evaluator = callee.evaluator
        try:
            if callee.providers:
                execution = Execution(Budget(_LIMITS))
                operands = [*map(execution.provide, callee.providers), *operands]
            if callee.trust is Trust.BUILT_IN:
                value = evaluator(*operands, **call.attributes)
            else:
                value = self._traced(lambda: evaluator(*operands, **call.attributes))
        except _OverBudget:
            self._given_up.add(callee)
            return None
        except Exception:
            return None
        return Constant(call.result.type, value) if call.result.type.holds(value) else None

    def _traced(self, evaluate: Callable[[], Any]) -> Any:
        """Built-in evaluators charge their own cost. Any other is counted, line by line, and cut off."""
        steps, deadline = MOST_TRACED_STEPS, monotonic() + self._seconds_left

        def count(frame: Any, event: str, argument: Any) -> Any:
            nonlocal steps
            steps -= 1
            frame.f_trace_opcodes = True  # A loop on one line may raise no line event.
            if steps < 0 or monotonic() > deadline:
                raise _OverBudget
            return count

        previous = sys.gettrace()
        sys.settrace(count)
        try:
            return evaluate()
        finally:
            sys.settrace(previous)
            self._seconds_left = deadline - monotonic()
