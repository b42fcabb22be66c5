"""Python's values and built-ins for machine code, written in a subset of Python over a few primitives.

CPython never runs these functions. `unboxing` reads their source and specializes it to the types at hand, and the
result passes the verifier and pays fuel like any tenant's code. `primitives.py` describes the subset.
"""
