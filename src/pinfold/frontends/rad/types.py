"""The language's types, with their sizes. Equal types are one object."""

from __future__ import annotations

from typing import NamedTuple, cast

from pinfold.packs import bools, floats, words
from pinfold.packs.memory.layouts import interned
from pinfold.semantics import Type as MachineType
from pinfold.support.deadline import check_deadline
from pinfold.support.trashcan import frees_flatly

MOST_DEPTH = 32
MOST_BYTES = 1 << 40
_MOST_LEAVES = 1 << 14
"""NumPy spells out every nested field of a dtype, and a short text can declare billions."""


class Type:
    """A type of the language. An `aggregate` lives in memory, and a `plain` type holds no reference."""

    size = 0
    alignment = 1
    depth = 0
    leaves = 1
    plain = True
    aggregate = False

    def __init__(self, name: str) -> None:
        self.name = name if len(name) < 200 or isinstance(self, Nominal) else name[:200] + "..."

    def __repr__(self) -> str:
        return self.name


class Scalar(Type):
    def __init__(self, name: str, machine: MachineType, size: int) -> None:
        super().__init__(name)
        self.machine = machine
        self.size = self.alignment = size
        self.dtype = "?" if name == "bool" else f"{name[0]}{size}"


class Integer(Scalar):
    machine: words.Word

    def __init__(self, word: words.Word, signed: bool) -> None:
        super().__init__(f"{'i' if signed else 'u'}{word.bits}", word, word.bits // 8)
        self.signed = signed
        self.low, self.high = (word.low, word.high) if signed else (0, 2 * word.high + 1)


class Float(Scalar):
    machine: floats.Float


BOOL = Scalar("bool", bools.BOOL, 1)
F32, F64 = Float("f32", floats.F32, 4), Float("f64", floats.F64, 8)
SCALARS: dict[str, Scalar] = {
    each.name: each
    for each in (BOOL, F32, F64, *(Integer(word, signed) for word in words.WORDS for signed in (True, False)))
}
I64, U64, U8, U32 = (cast(Integer, SCALARS[name]) for name in ("i64", "u64", "u8", "u32"))
VOID = Type("no value")
ERROR = Type("{unknown}")
"""Of whatever has been refused already. It fits anything, so that one mistake is reported once."""


class Reference(Type):
    """A pointer or a slice."""

    alignment, plain = 8, False

    def __init__(self, shown: str, target: Type, mutable: bool) -> None:
        super().__init__(f"*mut {shown}" if mutable else f"*{shown}")
        self.target = target
        self.mutable = mutable
        self.depth = (0 if isinstance(target, Nominal) else target.depth) + 1


class Pointer(Reference):
    size = 8


class Slice(Reference):
    size = 16


def pointer(target: Type, mutable: bool) -> Pointer:
    return interned((Pointer, id(target), mutable), lambda: Pointer(target.name, target, mutable))


def slice_of(target: Type, mutable: bool) -> Slice:
    return interned((Slice, id(target), mutable), lambda: Slice(f"[{target}]", target, mutable))


class Function(Type):
    size, alignment, plain = 8, 8, False

    def __init__(self, parameters: tuple[Type, ...], result: Type) -> None:
        returns = "" if result is VOID else f" -> {result}"
        super().__init__(f"fn({', '.join(map(str, parameters))}){returns}")
        self.parameters = parameters
        self.result = result
        self.depth = 1 + max(0 if isinstance(each, Nominal) else each.depth for each in (*parameters, result))


def function(parameters: tuple[Type, ...], result: Type) -> Function:
    return interned((Function, id(result), *map(id, parameters)), lambda: Function(parameters, result))


class Member(NamedTuple):
    type: Type
    offset: int


class Aggregate(Type):
    """A type whose values live in memory: an array, an optional, a record or a union.

    `members` are its parts by value, each with how many times it repeats. `measure` fills them in.
    """

    aggregate = True
    members: list[tuple[Member, int]]
    measured = False

    def contents(self) -> list[Type]:
        raise NotImplementedError

    def arrange(self) -> None:
        raise NotImplementedError

    def measure(self) -> None:
        """Work out the size and the members' offsets. Every aggregate in `contents` must have been measured."""
        self.members = []
        self.arrange()
        types = [member.type for member, _ in self.members]
        self.alignment = max((each.alignment for each in types), default=1)
        end = max((member.offset + member.type.size * count for member, count in self.members), default=0)
        self.size = max(_aligned(end, self.alignment), self.alignment)
        self.plain = all(each.plain for each in types)
        self.depth = 1 + max((each.depth for each in types), default=0)
        self.leaves = sum(each.leaves for each in types)
        self.measured = True

    def place(self, types: dict[str, Type], offset: int) -> tuple[dict[str, Member], int]:
        """Lay fields out in order, as C does."""
        fields = {}
        for name, type in types.items():
            check_deadline()
            fields[name] = member = Member(type, _aligned(offset, type.alignment))
            self.members.append((member, 1))
            offset = member.offset + type.size
        return fields, offset


def _aligned(offset: int, alignment: int) -> int:
    """The offset, rounded up to a multiple of the alignment."""
    return (offset + alignment - 1) // alignment * alignment


class Array(Aggregate):
    def __init__(self, element: Type, length: int) -> None:
        super().__init__(f"[{element}; {length}]")
        self.element = element
        self.length = length

    def contents(self) -> list[Type]:
        return [self.element]

    def arrange(self) -> None:
        self.members.append((Member(self.element, 0), self.length))


def array(element: Type, length: int) -> Array:
    return interned((Array, id(element), length), lambda: Array(element, length))


class Optional(Aggregate):
    """An optional, laid out as a tag byte and the payload. An optional pointer is just its slot, unset for nil."""

    def __init__(self, payload: Type) -> None:
        super().__init__(f"?{payload}")
        self.payload = payload
        self.tagged = not isinstance(payload, Pointer | Function)

    def contents(self) -> list[Type]:
        return [self.payload]

    def arrange(self) -> None:
        self.offset = self.place({"": self.payload}, int(self.tagged))[0][""].offset


def optional(payload: Type) -> Optional:
    return interned((Optional, id(payload)), lambda: Optional(payload))


def unwrapped(type: Type | None) -> Type | None:
    while isinstance(type, Optional):
        type = type.payload
    return type


class Nominal(Aggregate):
    """A type that is declared by name. Others nest only so deep, so every long chain of types runs through these."""


@frees_flatly("declared", "members", "fields")
class Record(Nominal):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.declared: dict[str, Type] = {}
        self.dtype: object = None

    def contents(self) -> list[Type]:
        return list(self.declared.values())

    def arrange(self) -> None:
        self.fields = self.place(self.declared, 0)[0]

    def measure(self) -> None:
        super().measure()
        check_deadline()
        formats = [dtype_of(member.type) for member in self.fields.values()]
        if formats and all(formats) and self.size < 2**31 and self.leaves <= _MOST_LEAVES:
            offsets = [member.offset for member in self.fields.values()]
            self.dtype = {"names": list(self.fields), "formats": formats, "offsets": offsets, "itemsize": self.size}


@frees_flatly("declared", "members", "variants")
class Union(Nominal):
    """A tagged union.

    It is laid out as a tag, then the plain variants over one another, then each variant with a reference in a place of
    its own.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.declared: dict[str, dict[str, Type]] = {}

    def contents(self) -> list[Type]:
        return [type for fields in self.declared.values() for type in fields.values()]

    def arrange(self) -> None:
        self.tag = U8 if len(self.declared) <= 256 else U32
        self.tags = {name: self.tag.machine.wrap(index) for index, name in enumerate(self.declared)}
        self.has_fields = any(self.declared.values())
        self.variants: dict[str, dict[str, Member]] = {}
        end = self.place({"": self.tag}, 0)[1]
        for shared in (True, False):
            for name, fields in self.declared.items():
                check_deadline()
                if all(type.plain for type in fields.values()) is shared:
                    self.variants[name], stop = self.place(fields, self.tag.size if shared else end)
                    end = max(end, stop)


def dtype_of(type: Type) -> object:
    """How NumPy describes a scalar, or a record or array of those. None for any other type."""
    if isinstance(type, Array) and type.length and type.size < 2**31 and (element := dtype_of(type.element)):
        return element, (type.length,)
    return type.dtype if isinstance(type, Scalar | Record) else None
