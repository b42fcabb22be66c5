"""Python expressions to AIR."""

from pinfold.frontends.python.compiler import Compiled, Inferrer, RuleSet, compile_rules
from pinfold.frontends.python.parse import Parsed, parse

__all__ = ["Compiled", "Inferrer", "Parsed", "RuleSet", "compile_rules", "parse"]
