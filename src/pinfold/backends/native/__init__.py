"""Verified SSA to machine code, through LLVM in a worker process. `pipeline` is the way in."""
