"""Runs formulas and small programs that an application does not trust, in its own process, at native speed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pinfold.diagnostics import Diagnostic
from pinfold.embed.formulas import Formula, formula
from pinfold.embed.rulesets import Rules, rules
from pinfold.errors import CompileError, DescriptorError, Error, InputError, InternalError, LimitExceeded, Trap
from pinfold.options import Dialect, Limits
from pinfold.packs.host import host

if TYPE_CHECKING:
    from pinfold.embed.programs import Program, load, program

__all__ = [
    "CompileError", "DescriptorError", "Diagnostic", "Dialect", "Error", "Formula", "InputError", "InternalError",
    "LimitExceeded", "Limits", "Program", "Rules", "Trap", "formula", "host", "load", "program", "rules",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The program languages are imported on first use, which a process that runs only formulas never pays for."""
    if name not in ("Program", "load", "program"):
        raise AttributeError(f"module 'pinfold' has no attribute {name!r}")
    from pinfold.embed import programs

    return getattr(programs, name)
