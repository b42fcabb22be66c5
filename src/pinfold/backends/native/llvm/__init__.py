"""LLVM: writing its IR, the worker process that compiles it, and linking the object code that comes back."""
