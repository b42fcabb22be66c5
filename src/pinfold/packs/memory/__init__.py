"""Pointers with provenance: their types, the rules that the verifiers apply, and checked access from Python."""
