"""Pointer, slice and function pointer types, and the conversions between them."""

from __future__ import annotations

from pinfold.packs.bools import BOOL
from pinfold.packs.floats import FLOATS
from pinfold.packs.memory.layouts import Layout, Named, Slot, Target, interned, plain, same, window
from pinfold.packs.words import WORDS
from pinfold.semantics import Refusal, Signature, Type, TypeTrait
from pinfold.support.deadline import check_deadline
from pinfold.support.trashcan import frees_flatly

SIZES: dict[Type, int] = {BOOL: 1} | {word: word.bits // 8 for word in WORDS} | {f: f.bits // 8 for f in FLOATS}
"""The plain types: any bytes of this size are a value of the type."""

ELEMENTS = {type: Named(type.name, plain(size)) for type, size in SIZES.items()}
"""`slice(f64)` is a slice of eight plain bytes, named so that the host knows which buffers fit."""

_MOST_NAME = 400


def _shortened(name: str) -> str:
    """A type's name, cut to a length for messages. One built from shared parts could otherwise be huge."""
    return name if len(name) <= _MOST_NAME else name[:_MOST_NAME] + "..."


@frees_flatly("target")
class _Link:
    """A reference type's hold on its target. Every long chain of layouts and types runs through these.

    The type itself must not give up its target as it dies: until its finalizer has returned, another thread can still
    find it among the interned types. Its link dies only after that.
    """

    __slots__ = ("target",)

    def __init__(self, target: Target) -> None:
        self.target = target


class Reference(Slot):
    """The type of a pointer or a slice. One that is not `lasting` may die when its function returns."""

    __slots__ = ("_link", "lasting", "writable")
    keyword: str

    def __init__(self, target: Target, writable: bool, lasting: bool) -> None:
        qualifiers = ("" if writable else "ro ") + ("lasting " if lasting else "")
        traits = TypeTrait.REFERENCE if lasting else TypeTrait.REFERENCE | TypeTrait.SCOPED
        super().__init__(_shortened(f"{self.keyword}({qualifiers}{target})"), traits)
        self._link = _Link(target)
        self.writable = writable
        self.lasting = lasting

    @property
    def target(self) -> Target:
        return self._link.target

    @property
    def layout(self) -> Layout:
        return self._link.target.layout

    def refuses(self, given: Type) -> str | None:
        if given is self or (given is WILD and isinstance(self, Pointer)):
            return None
        problem = f"expected {self}, found {given}"
        if not isinstance(given, type(self)):
            return problem
        if self.writable and not given.writable:
            return f"{problem}: a read-only pointer cannot become writable"
        if self.lasting and not given.lasting:
            return f"{problem}: a frame pointer dies with its function, so it cannot be stored or returned"
        try:
            seen = window(given.layout, 0, self.layout.size) if isinstance(self, Pointer) else given.layout
        except Refusal as refusal:
            return f"{problem}: {refusal.message}"
        return None if same(seen, self.layout) else f"{problem}: their layouts differ"


class Pointer(Reference):
    __slots__ = ()
    keyword, size = "ptr", 8


class Slice(Reference):
    """A pointer and a length, as one value. The target is one element."""

    __slots__ = ()
    keyword, size = "slice", 16


WILD = Type("ptr(any)", TypeTrait.REFERENCE)
"""What `mkptr` gives. It converts to any pointer type."""


def pointer(target: Target, writable: bool = True, lasting: bool = False) -> Pointer:
    return interned(("ptr", id(target), writable, lasting), lambda: Pointer(target, writable, lasting))


def slice_of(target: Target, writable: bool = True, lasting: bool = False) -> Slice:
    return interned(("slice", id(target), writable, lasting), lambda: Slice(target, writable, lasting))


class FunctionPointer(Slot):
    __slots__ = ("signature",)
    size = 8

    def __init__(self, signature: Signature) -> None:
        super().__init__(_shortened(f"fn{signature}"), TypeTrait.REFERENCE)
        self.signature = signature


def function_pointer(signature: Signature) -> FunctionPointer:
    key = ("fn", *[tuple(map(id, types)) for types in signature])
    return interned(key, lambda: FunctionPointer(signature))


def can_hand_back(signature: Signature) -> bool:
    """Whether a function could leave its caller holding memory that it allocated. If not, that is freed on return."""
    if any(isinstance(result, Reference) or result is WILD for result in signature.results):
        return True
    seen: set[Layout | Type] = set()
    pending: list[Layout | Type] = list(signature.parameters)
    while pending and len(seen) < 1000:
        each = pending.pop()
        if each in seen:
            continue
        seen.add(each)
        if each is WILD or (isinstance(each, Reference) and each.writable and each.layout.parts):
            return True
        if isinstance(each, Reference):
            pending.append(each.layout)
        elif isinstance(each, Layout):
            check_deadline()
            pending += [part.item for part in each.parts]
    return bool(pending)
