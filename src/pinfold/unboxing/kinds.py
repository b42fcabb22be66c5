"""Kinds: what is known of a value wherever it is kept, and the cells that collect it.

Containers are typed by where they are made. A *site* has a cell for each field, or one for its items, and sites whose
objects may meet are unified, as in Steensgaard's analysis. Cells only grow. One that grows after code has relied on it
makes the round *stale*, and specializing starts again.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, cast

from pinfold.library.primitives import Buffer
from pinfold.semantics import Type

_MOST_DEPTH = 8
_MOST_MEMBERS = 12


class Gap(Exception):
    """An operation that has no machine code for the values at hand. The message says which."""


class Cell:
    """A kind that is still being found. It is None until a value is put there."""

    __slots__ = ("kind", "read_in")

    def __init__(self, kind: Kind | None = None) -> None:
        self.kind = kind
        self.read_in = 0
        """The last round whose code relies on it."""


class Site:
    """A place where objects or buffers are made, and the kind of a pointer to one. A `dtype` fixes a buffer's items."""

    __slots__ = ("age", "cells", "cls", "dtype", "escapes", "parent")

    def __init__(self, cls: type, age: int, dtype: str | None = None) -> None:
        self.cls = cls
        self.age = age
        self.dtype = dtype
        self.cells: dict[Hashable, Cell] = {}
        self.parent: Site | None = None
        self.escapes = False

    @property
    def root(self) -> Site:
        """The site that stands for all which were unified with this one."""
        site = self
        while site.parent:
            site = site.parent
        return site

    def cell(self, field: Hashable) -> Cell:
        cells = self.root.cells
        return cells.get(field) or cells.setdefault(field, Cell())


@dataclass(frozen=True, slots=True, eq=False)
class Single:
    """The kind of one constant, such as None or a function. It takes no room."""

    value: Any


@dataclass(frozen=True, slots=True, eq=False)
class Product:
    """The kind of a tuple or a struct."""

    cls: Any
    fields: tuple[Kind, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Sliced:
    """The kind of a buffer."""

    site: Site
    is_writable: bool


@dataclass(frozen=True, slots=True, eq=False)
class Sum:
    """The kind of a value of several classes, each under its tag, in the order of the tags."""

    members: dict[int, Kind]


Kind = Type | Single | Product | Sliced | Site | Sum


def constant_key(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return id(value)
    return cast(Hashable, (type(value), value))


def _depth(kind: Kind) -> int:
    if isinstance(kind, Product):
        return 1 + max(map(_depth, kind.fields), default=0)
    return max(map(_depth, kind.members.values())) if isinstance(kind, Sum) else 0


class Kinds:
    """The lattice of one compile, which outlasts its rounds."""

    def __init__(self) -> None:
        self.round = 0
        self.is_stale = False
        self._tags: dict[Hashable, int] = {}
        self._numbers: dict[str, Site] = {}
        self._sites = 0

    def new_site(self, cls: type, dtype: str | None = None) -> Site:
        self._sites += 1
        return Site(cls, self._sites, dtype)

    def numbers(self, dtype: str) -> Site:
        """The one site of the buffers that hold such numbers."""
        return self._numbers.get(dtype) or self._numbers.setdefault(dtype, self.new_site(Buffer, dtype))

    def tag_of(self, kind: Kind) -> int:
        """The number of a kind's family. Two kinds of one family have a join that needs no tag."""
        family: Hashable = kind
        if isinstance(kind, Single):
            family = constant_key(kind.value)
        elif isinstance(kind, Product):
            is_keyed = kind.cls is not tuple and kind.cls.is_keyed
            family = kind.cls, len(kind.fields), is_keyed and self.tag_of(kind.fields[0])
        elif isinstance(kind, Sliced):
            family = Buffer, kind.site.dtype
        elif isinstance(kind, Site):
            family = kind.cls
        return self._tags.setdefault(family, len(self._tags))

    def members(self, kind: Kind) -> dict[int, Kind]:
        return kind.members if isinstance(kind, Sum) else {self.tag_of(kind): kind}

    def key_of(self, kind: Kind) -> Hashable:
        """A key that is equal for kinds that are the same at present."""
        if isinstance(kind, Product):
            return kind.cls, *map(self.key_of, kind.fields)
        if isinstance(kind, Sum):
            return Sum, *map(self.key_of, kind.members.values())
        if isinstance(kind, Sliced):
            return kind.site.root, kind.is_writable
        return kind.root if isinstance(kind, Site) else self.tag_of(kind)

    def join(self, first: Kind | None, second: Kind) -> Kind:
        """The kind of a value of either kind. It is `first` itself if that will do."""
        if first is None or first is second:
            return second
        ours, theirs = self.members(first), self.members(second)
        joined = ours | {
            tag: self._join_alike(ours[tag], kind) if tag in ours else kind for tag, kind in theirs.items()
        }
        if joined == ours:
            return first
        if len(joined) > _MOST_MEMBERS:
            raise Gap("a value may have too many types")
        return Sum(dict(sorted(joined.items()))) if len(joined) > 1 else next(iter(joined.values()))

    def _join_alike(self, first: Kind, second: Any) -> Kind:
        if isinstance(first, Product):
            fields = tuple(map(self.join, first.fields, second.fields))
            return first if fields == first.fields else Product(first.cls, fields)
        if isinstance(first, Sliced):
            self._unify(first.site, second.site)
            return first if second.is_writable or not first.is_writable else Sliced(first.site, False)
        if isinstance(first, Site):
            self._unify(first, second)
        return first

    def _unify(self, first: Site, second: Site) -> None:
        older, newer = sorted((first.root, second.root), key=lambda site: site.age)
        if older is newer:
            return
        newer.parent = older
        for field, other in newer.cells.items():
            cell = older.cell(field)
            if other.kind:
                self.widen(cell, other.kind)
            if cell.kind:
                self.widen(other, cell.kind)
            cell.read_in = max(cell.read_in, other.read_in)

    def widen(self, cell: Cell, kind: Kind) -> Kind:
        """Make room in a cell for a value of that kind, and give the cell's kind."""
        joined = self.join(cell.kind, kind)
        if joined is not cell.kind:
            if _depth(joined) > _MOST_DEPTH:
                raise Gap("a tuple is nested too deeply")
            self.is_stale |= cell.read_in == self.round
            cell.kind = joined
        cell.read_in = self.round
        return joined

    def read(self, cell: Cell) -> Kind | None:
        cell.read_in = self.round
        return cell.kind
