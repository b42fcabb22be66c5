"""Runs formulas and small programs that an application does not trust, in its own process, at native speed."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pinfold.diagnostics import Diagnostic
from pinfold.embed.formula import Formula, formula
from pinfold.embed.rules import Rules, rules
from pinfold.errors import CompileError, DescriptorError, Error, InputError, InternalError, LimitExceeded, Trap
from pinfold.options import Dialect, FormulaOptions, Limits, ProgramOptions
from pinfold.packs.host import host
from pinfold.support.locks import importing

__version__ = "0.2.0"

__all__ = [
    "Build", "CompileError", "DescriptorError", "Diagnostic", "Dialect", "Error", "Formula", "FormulaOptions",
    "InputError", "InternalError", "LimitExceeded", "Limits", "Program", "ProgramOptions", "Rules", "Trap", "build",
    "check", "formula", "host", "load", "program", "rules", "run", "show", "signature",
]  # fmt: skip

# What only programs need is imported on first use, so a process that runs only formulas never pays for it.
_HOMES = {
    **dict.fromkeys(("Program", "check", "load", "program", "run", "signature"), "embed.program"),
    **dict.fromkeys(("Build", "build"), "aot.build"),
    "show": "embed.show",
}

if TYPE_CHECKING:
    from pinfold.aot.build import Build, build
    from pinfold.embed.program import Program, check, load, program, run, signature
    from pinfold.embed.show import show
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'pinfold' has no attribute {name!r}")
        with importing():
            return getattr(import_module(f"pinfold.{_HOMES[name]}"), name)
