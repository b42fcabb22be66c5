"""Machine code that speaks CPython's C API: entries, callbacks, and Python's values in and out."""
