"""Verified SSA to machine code, through LLVM. llvmlite is imported only when something is compiled."""
