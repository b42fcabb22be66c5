"""A pickle holds source and options, and loading it compiles and verifies again."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import astuple
from typing import Any

from pinfold.errors import InputError
from pinfold.options import Dialect, Limits
from pinfold.support.caches import remember

FORMAT = 1
_MOST_RESTORED = 64
_restored: dict[Any, Any] = {}


def reduced(
    kind: str, arguments: tuple[Any, ...], options: Mapping[str, Any], shareable: bool = True
) -> tuple[Any, ...]:
    """What `__reduce__` gives. `kind` is the public function that makes the object again.

    Only plain data and the host's own functions go in, so that a pickle does not depend on our classes.
    """
    plain = {name: value for name, value in options.items() if value is not None}
    if "limits" in plain:
        plain["limits"] = dict(zip(Limits.__slots__, astuple(plain["limits"]), strict=True))
    if "dialect" in plain:
        plain["dialect"] = plain["dialect"].text
    if "trusted" in plain:
        plain["trusted"] = sorted(plain["trusted"])
    objects = {name: copy(plain.pop(name)) for name, copy in (("functions", dict), ("packs", tuple)) if name in plain}
    return restore, (FORMAT, kind, arguments, plain, objects, shareable)


def restore(
    format: int, kind: str, arguments: tuple[Any, ...], plain: dict[str, Any], objects: dict[str, Any], shareable: bool
) -> Any:
    """Make the object again, or find it among the last that were made. Stored pickles name this function."""
    if format != FORMAT:
        raise InputError.of(ValueError, f"this pickle has format {format}, which needs a later pinfold")
    import pickle  # Whoever calls this has imported it.

    functions = objects.get("functions", {})
    key = (
        kind,
        pickle.dumps((arguments, plain)),
        tuple(functions),
        *map(id, [*functions.values(), *objects.get("packs", ())]),
    )
    found = _restored.get(key)
    if found is None:
        options = plain | objects
        if "limits" in options:
            options["limits"] = Limits(**options["limits"])
        if "dialect" in options:
            options["dialect"] = Dialect.parse(options["dialect"])
        make: Callable[..., Any] = getattr(sys.modules["pinfold"], kind)
        found = make(*arguments, **options)
        if shareable:
            remember(_restored, key, found, _MOST_RESTORED)
    return found
