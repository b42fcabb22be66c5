"""Chooses, for one back end, how each callable is run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pinfold.semantics import Descriptor, Expansion, Intrinsic, Managed, Refusal, Reject, Semantics, Target, Type

CODE = "ssa.to-air"


class Capabilities(NamedTuple):
    """What a back end can do. Intrinsics and expansions need nothing of it."""

    name: str
    runs: Callable[[Descriptor, Target], bool]
    holds: Callable[[Type], bool]


class Planner:
    """A cache of the target that each callable takes on one back end."""

    def __init__(self, semantics: Semantics, backend: Capabilities, through_ssa: bool = True) -> None:
        self.through_ssa = through_ssa
        self.semantics = semantics
        self.backend = backend
        self._chosen: dict[Descriptor, Target] = {}

    def plan(self, callee: Descriptor) -> Target:
        """The supported target of the best priority. Raises `Refusal`: a call is never dropped."""
        chosen = self._chosen.get(callee)
        if chosen is None:
            chosen = self._chosen[callee] = self._choose(callee)
        return chosen

    def described(self, id: str, lowered: Descriptor) -> Descriptor:
        """The callable `id`, which a target of `lowered` names."""
        found = self.semantics.get(id)
        if found is None:
            raise Refusal(f"{CODE}.call-lowering.missing", f"`{lowered}` lowers to `{id}`, which is not described")
        return found

    def _supports(self, callee: Descriptor, target: Target) -> bool:
        if isinstance(target, Reject):
            return self.through_ssa or not target.only_through_ssa
        if isinstance(target, Expansion):
            return target.only_for in (None, self.backend.name)
        return isinstance(target, Intrinsic) or self.backend.runs(callee, target)

    def _choose(self, callee: Descriptor) -> Target:
        backend = self.backend
        if not callee.targets:
            raise Refusal(f"{CODE}.call-lowering.missing", f"`{callee}` has no lowering target")
        supported = [target for target in callee.targets if self._supports(callee, target)]
        if not supported:
            message = f"the {backend.name} back end cannot run `{callee}`"
            raise Refusal(f"{CODE}.call-lowering.unsupported-target", message)
        priority = max(target.priority for target in supported)
        best, *ties = [target for target in supported if target.priority == priority]
        if ties:
            message = f"`{callee}` has {len(ties) + 1} targets of priority {priority} on the {backend.name} back end"
            raise Refusal(f"{CODE}.call-lowering.ambiguous", message)
        match best:
            case Reject(reason=reason):
                raise Refusal(f"{CODE}.call-lowering.rejected", f"`{callee}` is rejected: {reason}")
            case Managed(_, signature) if signature != callee.signature:
                message = f"`{callee}` is {callee.signature}, but its managed function is {signature}"
                raise Refusal(f"{CODE}.managed-call-descriptor.shape", message)
            case Intrinsic(id):
                intrinsic = self.described(id, callee)
                if intrinsic.signature is None or intrinsic.signature != callee.signature:
                    message = f"`{callee}` is {callee.signature}, but the intrinsic `{id}` is {intrinsic.signature}"
                    raise Refusal(f"{CODE}.intrinsic-descriptor.shape", message)
        return best
