"""Facts about values. They only optimise: no check depends on one."""

from __future__ import annotations

import enum

from pinfold.semantics import Constant


class Unknown(enum.Enum):
    """The bottom of the lattice: a value that is not one constant."""

    VARIES = enum.auto()


Fact = Constant | Unknown
"""What is known of a value. One with no fact yet is one that no execution has been found to reach."""


def meet(known: Fact | None, found: Fact) -> Fact:
    """The fact that holds for a value that may come from either source."""
    if known is None:
        return found
    same = isinstance(known, Constant) and isinstance(found, Constant) and known.key == found.key
    return known if same else Unknown.VARIES
