"""Turns AIR into CPython code objects by building `ast` trees. No user's text is ever parsed as source."""

from pinfold.backends.python.module import CAPABILITIES, PythonModule

__all__ = ["CAPABILITIES", "PythonModule"]
