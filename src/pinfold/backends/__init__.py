"""The three ways to run a module: the interpreter, bytecode and machine code."""
