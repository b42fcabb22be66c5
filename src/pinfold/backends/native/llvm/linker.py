"""Links one position-independent object file into one block of memory, for x86-64 and AArch64.

A module's code, constants and small statics lie together, so they are always in reach of one another. All else is
reached through a table of addresses, and may lie at any distance. LLVM's own linkers abort where this one raises.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NamedTuple

from pinfold.backends.native.llvm import elf
from pinfold.errors import CompileError
from pinfold.support.deadline import check_deadline

_STUB_BYTES = 16
_MOST_BYTES = 1 << 27
"""The reach of a call on AArch64, which is the shortest of any relocation."""

_Patch = Callable[[memoryview, int, int], None]
"""Makes the bytes of an instruction or a datum, which will lie at the first address, refer to the second."""


def _absolute(place: memoryview, here: int, target: int) -> None:
    struct.pack_into("<Q", place, 0, target)


def _relative(place: memoryview, here: int, target: int) -> None:
    struct.pack_into("<i", place, 0, target - here)


def _set_bits(place: memoryview, value: int, first: int, count: int) -> None:
    (instruction,), mask = struct.unpack_from("<I", place), (1 << count) - 1
    struct.pack_into("<I", place, 0, (instruction & ~(mask << first)) | ((value & mask) << first))


def _branch(place: memoryview, here: int, target: int) -> None:
    _set_bits(place, (target - here) >> 2, 0, 26)


def _page(place: memoryview, here: int, target: int) -> None:
    pages = (target >> 12) - (here >> 12)
    _set_bits(place, pages, 29, 2)
    _set_bits(place, pages >> 2, 5, 19)


def _within_page(shift: int) -> _Patch:
    return lambda place, here, target: _set_bits(place, (target & 0xFFF) >> shift, 10, 12)


def _x86_stub(place: memoryview, here: int, slot: int) -> None:
    place[:2] = b"\xff\x25"  # jmp *slot(%rip)
    _relative(place[2:], here + 6, slot)


def _arm_stub(place: memoryview, here: int, slot: int) -> None:
    struct.pack_into("<3I", place, 0, 0x90000010, 0xF9400210, 0xD61F0200)  # adrp x16; ldr x16, [x16]; br x16
    _page(place, here, slot)
    _within_page(3)(place[4:], here + 4, slot)


class _Architecture(NamedTuple):
    """The relocation types, by what they refer to: the symbol, its stub if it is elsewhere, or its slot."""

    direct: dict[int, _Patch]
    calls: dict[int, _Patch]
    slots: dict[int, _Patch]
    stub: _Patch


_ARCHITECTURES = {
    # 64, PC32; PLT32; GOTPCREL, GOTPCRELX, REX_GOTPCRELX
    62: _Architecture({1: _absolute, 2: _relative}, {4: _relative}, dict.fromkeys((9, 41, 42), _relative), _x86_stub),
    183: _Architecture(
        # ABS64, PREL32, ADR_PREL_PG_HI21; then ADD_ABS_LO12_NC, and LDST8 to LDST128
        {257: _absolute, 261: _relative, 275: _page}
        | {type: _within_page(shift) for type, shift in ((277, 0), (278, 0), (284, 1), (285, 2), (286, 3), (299, 4))},
        dict.fromkeys((282, 283), _branch),  # JUMP26, CALL26
        {311: _page, 312: _within_page(3)},  # ADR_GOT_PAGE, LD64_GOT_LO12_NC
        _arm_stub,
    ),
}


def _refusal(reason: str) -> CompileError:
    return CompileError.single("native.load", f"the machine code cannot be loaded: {reason}")


def _aligned(offset: int, alignment: int) -> int:
    return offset + -offset % max(alignment, 1)


class Linker:
    """The layout of one object file: code up to `code_end`, constants up to `constants_end`, statics up to `size`."""

    def __init__(self, image: bytes, page_size: int) -> None:
        self.file = file = elf.ObjectFile(image)
        self.architecture = _ARCHITECTURES[file.machine]
        self.symbols = file.symbols()
        self.relocations = list(file.relocations())
        self.offsets: dict[int, int] = {}
        self.size = 0
        in_table = sorted(
            {
                each.symbol
                for each in self.relocations
                if each.type in self.architecture.slots or not self.symbols[each.symbol].section
            }
        )
        self._lay_out(elf.EXECUTABLE)
        self.stubs = {symbol: self._take(_STUB_BYTES, _STUB_BYTES) for symbol in in_table}
        self.code_end = self._take(0, page_size)
        self._lay_out(0)
        self.slots = {symbol: self._take(8, 8) for symbol in in_table}
        self.constants_end = self._take(0, page_size)
        self._lay_out(elf.WRITABLE)
        if self._take(0, page_size) > _MOST_BYTES:
            raise _refusal(f"it passes the size limit of {_MOST_BYTES:,} bytes")

    def _take(self, size: int, alignment: int) -> int:
        start = _aligned(self.size, alignment)
        self.size = start + size
        return start

    def _lay_out(self, rights: int) -> None:
        for index, section in enumerate(self.file.sections):
            if section.flags & (elf.ALLOCATED | elf.WRITABLE | elf.EXECUTABLE) == elf.ALLOCATED | rights:
                self.offsets[index] = self._take(section.size, section.alignment)

    def link(self, memory: memoryview, base: int, resolve: Callable[[str], int]) -> dict[str, int]:
        """Fill zeroed memory that will lie at `base`, and give the address of each symbol that it defines."""
        for index, offset in self.offsets.items():
            content = self.file.content(self.file.sections[index])
            memory[offset : offset + len(content)] = content
        addresses = {
            index: base + self.offsets[symbol.section] + symbol.offset
            for index, symbol in enumerate(self.symbols)
            if symbol.section in self.offsets
        }
        defined = {self.symbols[index].name: address for index, address in addresses.items()}
        for symbol, slot in self.slots.items():
            if symbol not in addresses:
                addresses[symbol] = resolve(self.symbols[symbol].name)
            _absolute(memory[slot:], base + slot, addresses[symbol])
            self.architecture.stub(memory[self.stubs[symbol] :], base + self.stubs[symbol], base + slot)
        for each in self.relocations:
            check_deadline()
            patch, target = self._patch_for(each, base, addresses[each.symbol])
            offset = self.offsets[each.section] + each.offset
            patch(memory[offset:], base + offset, target + each.addend)
        return defined

    def _patch_for(self, relocation: elf.Relocation, base: int, address: int) -> tuple[_Patch, int]:
        architecture, type = self.architecture, relocation.type
        is_here = bool(self.symbols[relocation.symbol].section)
        if type in architecture.slots:
            return architecture.slots[type], base + self.slots[relocation.symbol]
        if type in architecture.calls:
            return architecture.calls[type], address if is_here else base + self.stubs[relocation.symbol]
        patch = architecture.direct.get(type)
        if patch is None or not (is_here or patch is _absolute):
            raise _refusal(f"it has a relocation of type {type} to `{self.symbols[relocation.symbol].name}`")
        return patch, address
