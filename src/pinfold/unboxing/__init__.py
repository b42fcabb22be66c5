"""Unboxing: specializes a module on Python's objects into one on numbers and verified memory.

It is a partial evaluator. It runs the front end's module, and the `library` functions that stand for its calls, on
values that are only partly known, and what it cannot compute it emits. Nothing here is trusted: the result is verified
like any other module.
"""
