"""pyarrow is optional, and slow to import, so the modules that need it are imported on first use."""

from __future__ import annotations

import importlib.util
import sys
from functools import cache
from types import ModuleType

from pinfold.support.locks import importing


def has_arrow() -> bool:
    return "pyarrow" in sys.modules or _is_installed()


@cache
def _is_installed() -> bool:
    return importlib.util.find_spec("pyarrow") is not None


@cache
def arrow_module(name: str = "arrow") -> ModuleType:
    """One of this package's modules that need pyarrow."""
    with importing():
        return importlib.import_module(f"pinfold.embed.columns.{name}")
