"""The passes on SSA that only machine code needs."""
