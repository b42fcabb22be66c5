"""Optionals: a value or `None`. Python holds it as just that; machine code holds a flag beside the value."""

from __future__ import annotations

from functools import cache

from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.control import operands
from pinfold.packs.declare import TRAPS, builtin, fail
from pinfold.semantics import Inline, Pack, Refusal, Site, Type, TypeTrait

NONE = Type("none", TypeTrait.NULLABLE | TypeTrait.IMMUTABLE, lambda value: value is None)
PACK = Pack("optionals", [NONE], classes={type(None): NONE})


class Optional(Type):
    """The type of a value that is a `payload` or None."""

    __slots__ = ("payload",)

    def __init__(self, payload: Type) -> None:
        traits = TypeTrait.NULLABLE | payload.traits & (TypeTrait.MANAGED | TypeTrait.IMMUTABLE | TypeTrait.MUTABLE)
        super().__init__(f"?{payload}", traits, lambda value: value is None or payload.holds(value))
        self.payload = payload


@cache
def optional(payload: Type) -> Type:
    """The type that adds None to `payload`, which is `payload` itself if that can already be None."""
    return payload if TypeTrait.NULLABLE in payload.traits else Optional(payload)


def payload_of(type: Type) -> Type:
    return type.payload if isinstance(type, Optional) else type


def _check_some(site: Site) -> Type:
    (payload,) = operands(site, 1)
    if payload.traits & (TypeTrait.NULLABLE | TypeTrait.REFERENCE):
        raise Refusal("type.mismatch", f"a {payload} cannot be made optional")
    return optional(payload)


def _check_payload(site: Site) -> Type:
    (given,) = operands(site, 1)
    if not isinstance(given, Optional) and TypeTrait.NULLABLE | TypeTrait.MANAGED not in given.traits:
        raise Refusal("type.mismatch", f"expected an optional, found {given}")
    return payload_of(given)


def _check_is_none(site: Site) -> Type:
    if TypeTrait.NULLABLE not in operands(site, 1)[0].traits:
        raise Refusal("type.mismatch", f"a {site.arguments[0]} is never None")
    return BOOL


SOME = builtin(PACK, "some", None, None, "a", "some", hook=_check_some)
IS_NONE = builtin(PACK, "is_none", None, None, "a is None", "is_none", hook=_check_is_none)
PAYLOAD = builtin(
    PACK, "payload", None, None, Inline("fail(fault) if a is None else a", fail=fail), "payload", TRAPS,
    hook=_check_payload, required={"fault": Fault},
)  # fmt: skip
