"""Reads the 64-bit little-endian ELF object files that LLVM emits."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

WRITABLE, ALLOCATED, EXECUTABLE = 0x1, 0x2, 0x4
_SYMBOLS, _RELOCATIONS, _NO_BITS = 2, 4, 8
_SECTION, _SYMBOL, _RELOCATION = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ"), struct.Struct("<QIIq")


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    section: int
    """0 if it is defined elsewhere."""
    offset: int


class Relocation(NamedTuple):
    section: int
    offset: int
    type: int
    symbol: int
    addend: int


class ObjectFile:
    """The sections, symbols and relocations of one object file."""

    def __init__(self, image: bytes) -> None:
        self.image = image
        self.machine, self._table, count, self._names = struct.unpack_from("<18xH20xQ12xHH", image)
        self.sections = [Section(*_SECTION.unpack_from(image, self._header(index))) for index in range(count)]

    def _header(self, index: int) -> int:
        return int(self._table) + index * _SECTION.size

    def content(self, section: Section) -> bytes:
        return b"" if section.type == _NO_BITS else self.image[section.offset : section.offset + section.size]

    def _string(self, table: int, offset: int) -> str:
        start = self.sections[table].offset + offset
        return self.image[start : self.image.index(0, start)].decode()

    def symbols(self) -> list[Symbol]:
        (table,) = (section for section in self.sections if section.type == _SYMBOLS)
        return [
            Symbol(self._string(table.link, name), section, offset)
            for name, _, _, section, offset, _ in _SYMBOL.iter_unpack(self.content(table))
        ]

    def relocations(self) -> Iterator[Relocation]:
        """Those of the sections that are loaded."""
        for table in self.sections:
            if table.type == _RELOCATIONS and self.sections[table.info].flags & ALLOCATED:
                for fields in _RELOCATION.iter_unpack(self.content(table)):
                    yield Relocation(table.info, *fields)

    def with_contents(self, contents: Mapping[str, bytes]) -> bytes:
        """The file with other contents for the sections of those names."""
        image = bytearray(self.image)
        for index, section in enumerate(self.sections):
            content = contents.get(self._string(self._names, section.name))
            if content is not None:
                image += bytes(-len(image) % max(section.alignment, 1))
                _SECTION.pack_into(image, self._header(index), *section._replace(offset=len(image), size=len(content)))
                image += content
        return bytes(image)
