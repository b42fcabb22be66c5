"""Locks that survive `fork`."""

from __future__ import annotations

import os
import threading


def fork_safe_lock() -> threading.RLock:
    """A process-wide lock that a fork waits for, so that no child inherits it held by a thread that is gone."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
