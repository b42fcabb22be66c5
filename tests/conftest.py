import gc
import signal

import pytest


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """What earlier tests have left is most of this process, and the memory limit may have all of it collected."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background job starts with Ctrl-C ignored, and some tests end only by it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
