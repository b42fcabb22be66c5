"""Python expressions to AIR."""

from pinfold.frontends.python.compiler import Compiled, compile_rules
from pinfold.frontends.python.parse import Parsed, parse

__all__ = ["Compiled", "Parsed", "compile_rules", "parse"]
