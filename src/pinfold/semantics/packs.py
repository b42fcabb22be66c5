"""Packs of descriptors, and the checked set that a compilation works from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pinfold.errors import DescriptorError
from pinfold.semantics.descriptors import Descriptor, Determinism, Effect, Module, Refusal, Trait, Trust
from pinfold.semantics.types import Type


@dataclass(slots=True, eq=False)
class Pack:
    """Types and callables that belong together.

    For formulas, `classes` gives the type of each Python class that may come in as data, and `spellings` gives the
    callables behind a function name or an operator, tried in order.
    """

    name: str
    types: list[Type] = field(default_factory=list)
    callables: list[Descriptor] = field(default_factory=list)
    classes: dict[type, Type] = field(default_factory=dict)
    spellings: dict[str, list[Descriptor]] = field(default_factory=dict)

    def add(self, descriptor: Descriptor) -> Descriptor:
        self.callables.append(descriptor)
        return descriptor


def with_trust(descriptor: Descriptor, admitted: bool) -> Descriptor:
    """A copy of a descriptor from outside with the trust that the host grants, whatever that says of itself."""
    if admitted:
        return replace(descriptor, trust=Trust.VERIFIED_PLUGIN)
    return replace(
        descriptor,
        trust=Trust.USER_PROVIDED,
        effects=Effect.UNKNOWN,
        determinism=Determinism.UNKNOWN,
        traits=Trait.NONE,
        identity=None,
        absorbing=None,
    )


class Semantics:
    """The callables that code may use, and the capabilities that the host granted. Refuses a bad set."""

    def __init__(self, packs: Iterable[Pack], base: Semantics | None = None, capabilities: Iterable[str] = ()) -> None:
        self.capabilities = frozenset(capabilities)
        self.types: dict[str, Type] = dict(base.types) if base else {}
        self._base = base
        self._callables: dict[str, Descriptor] = {}
        problems = []
        for pack in packs:
            for type in pack.types:
                if type.name in self.types:
                    problems.append(f"the type `{type}` of pack `{pack.name}` is already described")
                self.types[type.name] = type
            for descriptor in pack.callables:
                where = f"the callable `{descriptor.id}` of pack `{pack.name}`"
                if self.get(descriptor.id):
                    problems.append(f"{where} is already described")
                problems += [f"{where}: {problem}" for problem in descriptor.contradictions()]
                self._callables[descriptor.id] = descriptor
        if problems:
            raise DescriptorError("\n".join(problems))

    def get(self, id: str) -> Descriptor | None:
        return self._callables.get(id) or (self._base.get(id) if self._base else None)

    def ids(self) -> list[str]:
        return [*(self._base.ids() if self._base else ()), *self._callables]

    def check_call(
        self,
        callee: Descriptor,
        arguments: tuple[Type, ...],
        attributes: Mapping[str, Any],
        module: Module[Any],
        in_entry_block: bool,
    ) -> Type | None:
        """The result type of a call that is described, granted and well typed."""
        if self.get(callee.id) is not callee and module.externs.get(callee.spelling or "") is not callee:
            raise Refusal("call.unknown", "this callable is not described")
        if callee.capability and callee.capability not in self.capabilities:
            hint = " (allow_unsafe=True)" if callee.capability == "unsafe" else ""
            raise Refusal(f"capability.{callee.capability}", f"the host has not granted `{callee.capability}`{hint}")
        return callee.result_of(arguments, attributes, module, in_entry_block)
