"""The last step of unboxing: lays out each site, and puts real types and offsets in place of the placeholders."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from pinfold import ssa
from pinfold.packs.bools import BOOL
from pinfold.packs.memory.layouts import Named, Slot, compose, plain
from pinfold.packs.memory.regions import Data
from pinfold.packs.memory.types import SIZES, pointer, slice_of
from pinfold.semantics import Signature, Type
from pinfold.support.pacing import paced
from pinfold.unboxing.emitter import Emitter, Reference
from pinfold.unboxing.kinds import Site


def item_bytes(dtype: str) -> int:
    return int(dtype[1:] or 1)


class _Layouts:
    def __init__(self, emitter: Emitter) -> None:
        self.emitter = emitter
        self.targets: dict[Site, Named] = {}
        self.offsets: dict[tuple[Site, Hashable, int], int] = {}

    def target(self, site: Site) -> Named:
        site = site.root
        if site not in self.targets:
            self.targets[site] = named = Named(site.dtype or f"{site.cls.__name__}{site.age}")
            named.layout = plain(item_bytes(site.dtype)) if site.dtype else self._compose(site)
        return self.targets[site]

    def _compose(self, site: Site) -> Any:
        parts = [
            ((site, field, index), self.type(type))
            for field, cell in site.cells.items()
            for index, type in enumerate(self.emitter.types_of(cell.kind) if cell.kind else ())
        ]
        size, slots = 0, []
        for key, type in sorted(parts, key=lambda part: part[1] is BOOL):
            self.offsets[key] = size
            if isinstance(type, Slot):
                slots.append((size, 1, type))
            size += type.size if isinstance(type, Slot) else SIZES[type]
        return compose(max(size, 1) if size < 8 else -(-size // 8) * 8, slots)

    def type(self, type: Any) -> Type:
        if isinstance(type, Reference):
            make = slice_of if type.is_slice else pointer
            return make(self.target(type.site), type.is_writable, type.is_lasting)
        return pointer(plain(type.size), type.writable, lasting=True) if isinstance(type, Data) else type

    def attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, Site):
            return self.target(value).layout.size if name == "stride" else self.target(value)
        if name == "offset" and isinstance(value, tuple):
            site, field, index = value
            self.target(site)
            return self.offsets[site.root, field, index]
        return self.type(value) if name == "type" else value


def lay_out(emitter: Emitter) -> None:
    layouts, module = _Layouts(emitter), emitter.module
    for function in module.functions.values():
        function.signature = Signature(*(tuple(map(layouts.type, types)) for types in function.signature))
    for function in module.functions.values():
        for block in paced(function.blocks):
            for parameter in block.parameters:
                parameter.type = layouts.type(parameter.type)
            for call in block.instructions:
                if isinstance(call, ssa.Call) and (call.attributes or call.callee.hook):
                    call.attributes = {name: layouts.attribute(name, each) for name, each in call.attributes.items()}
                    if call.result:
                        types = tuple(each.type for each in call.arguments)
                        call.result.type = call.callee.result_of(types, call.attributes, module, True) or BOOL
