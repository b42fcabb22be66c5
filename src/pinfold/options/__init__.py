"""What the host chooses: limits, policies and dialects."""

from pinfold.options.choices import CHOICES, FormulaOptions, Options, ProgramOptions
from pinfold.options.dialect import Dialect
from pinfold.options.limits import Limits

__all__ = ["CHOICES", "Dialect", "FormulaOptions", "Limits", "Options", "ProgramOptions"]
