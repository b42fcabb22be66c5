"""The provenance rules, as verifier hooks. Each gives a call's result type or refuses the call.

Only the callables declared over these hooks produce a reference, so they are the whole closed set.
"""

from __future__ import annotations

from pinfold.packs.bools import BOOL
from pinfold.packs.control import operands, signature_of
from pinfold.packs.memory.layouts import Layout, Slot, Target, plain, repeated, same, slot_at, window
from pinfold.packs.memory.regions import Data
from pinfold.packs.memory.types import (
    SIZES,
    WILD,
    FunctionPointer,
    Pointer,
    Reference,
    Slice,
    function_pointer,
    pointer,
    slice_of,
)
from pinfold.packs.words import W64
from pinfold.semantics import Refusal, Site, Type
from pinfold.semantics.descriptors import check_arguments

MOST_ALIGNMENT = 4096


def _base(type: Type, writing: bool = False) -> Pointer:
    if not isinstance(type, Pointer):
        raise Refusal("memory.base", f"memory is reached only through a pointer, and this is a {type}")
    if writing and not type.writable:
        raise Refusal("memory.read-only", f"it writes through {type}, which is read-only")
    return type


def _slice(type: Type) -> Slice:
    if not isinstance(type, Slice):
        raise Refusal("memory.base", f"expected a slice, found {type}")
    return type


def _words(*types: Type) -> None:
    for type in types:
        if type is not W64:
            raise Refusal("memory.index", f"an index, a length or an address must be a w64, not a {type}")


def _number(site: Site, name: str) -> int:
    number: int = site.attributes[name]
    if type(number) is not int or not 0 <= number < 1 << 47:
        raise Refusal("memory.bounds", f"the {name} must be from 0 to 2**47, not {number}")
    return number


def _like(base: Reference, target: Target) -> Pointer:
    """A pointer to `target` with the writability and lifetime of `base`."""
    return pointer(target, base.writable, base.lasting)


def _element(target: Target) -> Target:
    if target.layout.size < 1:
        raise Refusal("memory.stride", "an element must have at least one byte")
    return target


def reserve(site: Site) -> Type:
    operands(site, 0)
    if not site.in_entry_block:
        raise Refusal("memory.reserve", "`reserve` may stand only in the entry block")
    alignment = _number(site, "alignment")
    if alignment.bit_count() != 1 or alignment > MOST_ALIGNMENT:
        raise Refusal("memory.alignment", f"an alignment must be a power of two up to {MOST_ALIGNMENT}")
    return pointer(site.attributes["layout"])


def allocate(site: Site) -> Type:
    operands(site, 0)
    return pointer(site.attributes["layout"], lasting=True)


def allocate_slice(site: Site) -> Type:
    _words(*operands(site, 1))
    return slice_of(_element(site.attributes["layout"]), lasting=True)


def _access(site: Site, base: Type, writing: bool) -> Type:
    """Check that a value of the `type` attribute lies at the offset."""
    accessed: Type = site.attributes["type"]
    offset = _number(site, "offset")
    if not isinstance(accessed, Slot) and accessed not in SIZES:
        raise Refusal("memory.type", f"a {accessed} cannot be kept in memory")
    if base is WILD:
        return accessed
    layout = _base(base, writing).layout
    if not isinstance(accessed, Slot):
        if window(layout, offset, SIZES[accessed]).parts:
            raise Refusal("memory.slot", f"offset {offset} holds a reference, which cannot be accessed as {accessed}")
    elif (slot := slot_at(layout, offset)) is not accessed:
        raise Refusal("memory.slot", f"offset {offset} of {base} holds {slot or 'no slot'}, not {accessed}")
    return accessed


def load(site: Site) -> Type:
    return _access(site, operands(site, 1)[0], writing=False)


def store(site: Site) -> None:
    value, base = operands(site, 2)
    check_arguments([_access(site, base, writing=True)], [value], "stored value")


def is_set(site: Site) -> Type:
    (base,) = operands(site, 1)
    offset = _number(site, "offset")
    if base is not WILD and not isinstance(slot_at(_base(base).layout, offset), Pointer | FunctionPointer):
        raise Refusal("memory.slot", f"offset {offset} of {base} holds no pointer")
    return BOOL


def _span(site: Site, base: Type, writing: bool) -> Layout | None:
    """The layout of the first `size` bytes behind a pointer, or None if the pointer is wild."""
    size = _number(site, "size")
    return None if base is WILD else window(_base(base, writing).layout, 0, size)


def clear(site: Site) -> None:
    _span(site, operands(site, 1)[0], writing=True)


def blit(site: Site) -> None:
    to, source = operands(site, 2)
    written, read = _span(site, to, writing=True), _span(site, source, writing=False)
    if written and read and not same(written, read):
        raise Refusal("memory.slot", f"the first {written.size} bytes of {to} and {source} differ in their slots")


def add(site: Site) -> Type:
    (base,) = operands(site, 1)
    offset = _number(site, "offset")
    if base is WILD:
        return WILD
    start = _base(base)
    return _like(start, window(start.layout, offset, max(start.layout.size - offset, 0)))


def _repeating(site: Site, base: Pointer) -> Layout:
    """The element of the array that the `length` and `stride` attributes describe."""
    length, stride = _number(site, "length"), _number(site, "stride")
    _element(plain(stride))
    array = window(base.layout, 0, length * stride)
    element = window(array, 0, stride) if length else plain(stride)
    if not same(array, repeated(element, length)):
        raise Refusal("memory.stride", f"the slots of {base} do not repeat every {stride} bytes")
    return element


def element(site: Site) -> Type:
    base, index = operands(site, 2)
    _words(index)
    if base is WILD:
        _number(site, "length"), _number(site, "stride")
        return WILD
    array = _base(base)
    return _like(array, _repeating(site, array))


def make_slice(site: Site) -> Type:
    """The rule for viewing an array as a slice.

    The `layout` attribute is the element. An empty array may be seen as one of any element.
    """
    (base,) = operands(site, 1)
    target, length = _element(site.attributes["layout"]), _number(site, "length")
    wanted = repeated(target.layout, length)
    if base is WILD:
        return slice_of(target, lasting=True)
    array = _base(base)
    if not same(window(array.layout, 0, wanted.size), wanted):
        raise Refusal("memory.stride", f"{base} is not an array of {target}")
    return slice_of(target, array.writable, array.lasting)


def length(site: Site) -> Type:
    _slice(*operands(site, 1))
    return W64


def _stride(site: Site, sequence: Type) -> Slice:
    given = _slice(sequence)
    if _number(site, "stride") != _element(given.target).layout.size:
        raise Refusal("memory.stride", f"the stride must be the size of an element of {given}")
    return given


def index(site: Site) -> Type:
    sequence, position = operands(site, 2)
    _words(position)
    given = _stride(site, sequence)
    return _like(given, given.target)


def stride(site: Site) -> Type:
    sequence, *numbers = operands(site, 5)
    _words(*numbers)
    given = _stride(site, sequence)
    return _like(given, given.target)


def subslice(site: Site) -> Type:
    sequence, start, end = operands(site, 3)
    _words(start, end)
    return _stride(site, sequence)


def span(site: Site) -> Type:
    """The rule for seeing some bytes of a slice as one object. An element of one byte has no slots."""
    sequence, start = operands(site, 2)
    _words(start)
    if _slice(sequence).layout.size != 1:
        raise Refusal("memory.stride", f"only a slice of bytes has spans, and this is a {sequence}")
    return _like(_slice(sequence), _element(plain(_number(site, "size"))))


def data_address(site: Site) -> Type:
    operands(site, 0)
    data: Data = site.attributes["data"]
    if site.module.data.get(data.name) is not data:
        raise Refusal("memory.data", f"${data.name} is not data of this module")
    return pointer(plain(data.size), data.writable, lasting=True)


def function_address(site: Site) -> Type:
    operands(site, 0)
    return function_pointer(signature_of(site, site.attributes["function"]))


def call_indirect(site: Site) -> Type | None:
    callee = site.arguments[0] if site.arguments else None
    if not isinstance(callee, FunctionPointer) or len(callee.signature.results) > 1:
        raise Refusal("memory.function", f"only a function pointer can be called, not {callee}")
    check_arguments(callee.signature.parameters, site.arguments[1:])
    return next(iter(callee.signature.results), None)


def to_integer(site: Site) -> Type:
    (base,) = operands(site, 1)
    if base is not WILD:
        _base(base)
    return W64
