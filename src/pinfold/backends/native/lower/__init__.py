"""SSA to LLVM IR: one row of a table for each primitive."""
