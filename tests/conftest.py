import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """What earlier tests have left is most of this process, and the memory limit may have all of it collected."""
    gc.collect()
    gc.freeze()
