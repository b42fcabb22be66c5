"""The means to refuse a member of a module by name, with what to write instead."""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.generals import general


def _refuse(reason: str, execution: Execution, /, *arguments: Any, **named: Any) -> NoReturn:
    raise uncatchable(TypeError(reason))


def refused(spellings: str, reason: str, cls: type | None = None) -> None:
    """Declare rows whose every use is refused while compiling. One with a class may be passed, as to `isinstance`."""
    general(spellings, "", refusal=reason, cls=cls)(partial(_refuse, reason))
