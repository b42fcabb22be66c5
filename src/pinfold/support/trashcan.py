"""A trashcan, as CPython calls it: frees a long chain of objects in a loop, where freeing would otherwise recurse.

Python 3.13 lets deallocation recurse 10,000 levels in C, which overruns a small stack. Other versions stop in time, and
there this module does nothing.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_thread = threading.local()


def frees_flatly(*links: str) -> Callable[[_Class], _Class]:
    """A class decorator. An instance that is dying gives up the attributes `links`, which lead on along the chain.

    It does not suit an interned object, which another thread may fetch while it dies.
    """

    def release(instance: object, state: Any = _thread) -> None:
        waiting = getattr(state, "waiting", None)
        is_outermost = waiting is None
        if waiting is None:
            waiting = state.waiting = []
        for link in links:
            waiting.append(getattr(instance, link, None))
            object.__setattr__(instance, link, None)
        if is_outermost:
            try:
                while waiting:
                    waiting.pop()
            finally:
                state.waiting = None

    def decorate(cls: _Class) -> _Class:
        if sys.version_info[:2] == (3, 13):
            cls.__del__ = release  # type: ignore[attr-defined]
        return cls

    return decorate
