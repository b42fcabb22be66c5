"""Python expressions to AIR."""

from pinfold.frontends.formula.compiler import Compiled, Setting, compile_rules
from pinfold.frontends.formula.parsing import Parsed, parse

__all__ = ["Compiled", "Parsed", "Setting", "compile_rules", "parse"]
