"""The memory pack: each callable with its rule and its evaluator."""

from __future__ import annotations

import os
from typing import Any

from pinfold.execution import EXECUTION, Provider
from pinfold.packs.control import CALL, transfer
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.memory import regions, rules
from pinfold.packs.memory.layouts import Target
from pinfold.packs.memory.regions import Arena, Data
from pinfold.packs.memory.types import WILD, can_hand_back
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Effect, Module, Pack, Type

PACK = Pack("memory", [WILD])
ARENA = Provider("arena", Arena)
SECRET = int.from_bytes(os.urandom(8), signed=True)
"""Added to an address that leaves as an integer, unless the host granted `unsafe`."""

_READS, _WRITES, _PURE = Effect.READS_MEMORY, Effect.WRITES_MEMORY, Effect.PURE
_ALLOCATES = Effect.ALLOCATES | TRAPS
_CLASSES: dict[str, type] = {"layout": Target, "type": Type, "data": Data}


def _memory(id: str, rule: Any, evaluator: Any, effects: Effect, attributes: str = "", **more: Any) -> Descriptor:
    required = {name: _CLASSES.get(name, int) for name in attributes.split()}
    more.setdefault("feature", "memory")
    return builtin(PACK, id, None, None, evaluator, id, effects, hook=rule, required=required, **more)


RESERVE = _memory("reserve", rules.reserve, regions.reserve, _ALLOCATES, "layout alignment", providers=(ARENA,))
ALLOC = _memory("alloc", rules.allocate, regions.allocate, _ALLOCATES, "layout", providers=(ARENA,), spelling="alloc")
ALLOC_SLICE = _memory(
    "alloc_slice",
    rules.allocate_slice,
    regions.allocate_slice,
    _ALLOCATES,
    "layout",
    providers=(ARENA,),
    spelling="alloc",
)
LOAD = _memory("load", rules.load, regions.load, _READS | TRAPS, "type offset")
STORE = _memory("store", rules.store, regions.store, _WRITES, "type offset")
IS_SET = _memory("isset", rules.is_set, regions.is_set, _READS, "offset")
CLEAR = _memory("clear", rules.clear, regions.clear, _WRITES, "size", providers=(EXECUTION,))
BLIT = _memory("blit", rules.blit, regions.blit, _READS | _WRITES, "size", providers=(EXECUTION,))
ADD = _memory("add.ptr", rules.add, "(a[0], a[1] + offset)", _PURE, "offset")
ELEM = _memory("elem", rules.element, regions.element, TRAPS, "length stride")
SLICE = _memory("slice", rules.make_slice, "(*a, length)", _PURE, "length layout")
LENGTH = _memory("len", rules.length, "a[2]", _PURE)
INDEX = _memory("index", rules.index, regions.index, TRAPS, "stride")
SUBSLICE = _memory("subslice", rules.subslice, regions.subslice, TRAPS, "stride")
SPAN = _memory("span", rules.span, regions.span, TRAPS, "size")
DATA_ADDRESS = _memory("data_address", rules.data_address, "(data.region, 0)", _PURE, "data", feature=None)

# In Python a function pointer is the function's name.
FUNCTION_ADDRESS = builtin(
    PACK, "function_address", None, None, "function", "function_address",
    hook=rules.function_address, required={"function": str}, feature="calls",
)  # fmt: skip
CALL_INDIRECT = transfer(PACK, "call_indirect", hook=rules.call_indirect)

_UNSAFE: dict[str, Any] = {"capability": "unsafe", "providers": (ARENA,)}
HIDDEN_ADDRESS = _memory("ptrtoint", rules.to_integer, lambda base: W64.wrap(regions.address(base) + SECRET), _PURE)
ADDRESS = _memory("expose", rules.to_integer, regions.expose, Effect.WRITES_STATE, **_UNSAFE)
MKPTR = builtin(PACK, "mkptr", [W64], WILD, regions.forge, "mkptr", Effect.READS_STATE, feature="unsafe", **_UNSAFE)


def functions_that_free(module: Module[Any]) -> set[str]:
    """The functions that release the heap on return: those that may be left with some, and cannot hand it back."""
    functions = module.functions
    if not any(call.callee in (ALLOC, ALLOC_SLICE) for function in functions.values() for call in function.calls()):
        return set()
    keeping = {name for name, function in functions.items() if can_hand_back(function.signature)}
    return {
        name
        for name in functions.keys() - keeping
        if any(
            call.callee in (ALLOC, ALLOC_SLICE, CALL_INDIRECT)
            or (call.callee is CALL and call.attributes["function"] in keeping)
            for call in functions[name].calls()
        )
    }
