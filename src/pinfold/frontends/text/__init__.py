"""The text forms of the two IRs: IL (`.ril`) for SSA, and `.air`. Printing and parsing round-trip."""

from pinfold.frontends.text.air_parser import parse_air
from pinfold.frontends.text.il_parser import parse_il
from pinfold.frontends.text.printer import print_module

__all__ = ["parse_air", "parse_il", "print_module"]
