import gc


def pytest_collection_finish():
    """The collected tests are most of this process, and the memory limit's census may walk all that is not frozen."""
    gc.freeze()
