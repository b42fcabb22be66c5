"""The checks on constants, branches and results that both IRs' verifiers make."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pinfold.semantics.descriptors import Refusal
from pinfold.semantics.types import Type, TypeTrait
from pinfold.support.pacing import paced


def check_constant(type: Type, value: Any) -> None:
    if not type.holds(value):
        raise Refusal("constant.type", f"{value!r:.40} is not a constant of type {type}")


def check_predicate(type: Type) -> None:
    if not type.predicate:
        raise Refusal("branch.predicate", f"a branch cannot test a {type}")


def check_switch(type: Type, cases: Sequence[Any]) -> None:
    if TypeTrait.DISCRETE not in type.traits:
        raise Refusal("switch.selector", f"a switch cannot select on a {type}")
    for case in paced(cases):
        check_constant(type, case)
    if len(set(cases)) != len(cases):
        raise Refusal("switch.duplicate", "two cases have one value")


def check_results(results: Sequence[Type]) -> None:
    for type in results:
        if TypeTrait.SCOPED in type.traits:
            raise Refusal("function.result", f"a {type} may die with its function, so it cannot be a result")
