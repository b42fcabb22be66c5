"""Column kernels: machine code that runs a function over the rows of a table."""
