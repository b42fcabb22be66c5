"""What the host chooses: limits, policies and dialects."""

from pinfold.options.choices import Options
from pinfold.options.dialect import Dialect
from pinfold.options.limits import Limits

__all__ = ["Dialect", "Limits", "Options"]
