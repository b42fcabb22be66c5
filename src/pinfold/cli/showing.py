"""`pinfold show`."""

from __future__ import annotations

import os
from argparse import Namespace

from pinfold.cli.flags import options_of, values_of
from pinfold.cli.programs import translated
from pinfold.embed.formulas import Formula
from pinfold.embed.translation import LANGUAGES
from pinfold.frontends.text import print_module
from pinfold.frontends.text.dot import draw_module
from pinfold.lowering.emit import emit
from pinfold.lowering.routes import Route
from pinfold.options.reading import read_text


def _route(arguments: Namespace) -> Route:
    """A formula's names are floats, except that each one in --set has its value's type."""
    given = arguments.file
    if os.path.splitext(given)[1][1:].lower() in LANGUAGES:
        return translated(given, arguments).route
    text, options = read_text(given) if os.path.isfile(given) else given, options_of(arguments)
    types = dict.fromkeys(Formula(text, **options).inputs, float) | {
        name: type(value) for name, value in values_of(arguments).items()
    }
    return Formula(text, types, **options)._engine.whole.route


def _native(route: Route, stage: str) -> str:
    from pinfold.backends.native import toolchain
    from pinfold.backends.native.module import ModuleWriter
    from pinfold.backends.native.unit import Unit

    unit = Unit(hosted=True)
    writer = ModuleWriter(unit, route)
    writer.write()
    text = unit.text().replace("define internal fastcc", "define fastcc")  # LLVM drops what nothing calls.
    key = "".join(f"; @{symbol} is ${name}\n" for name, symbol in writer.symbols.items())
    return (
        key + text
        if stage == "llvm"
        else key.replace("; @", "# ") + toolchain.assembly(text, writer.level, toolchain.Machine())
    )


def show_command(arguments: Namespace) -> None:
    route = _route(arguments)
    match arguments.stage:
        case "air":
            text = print_module(emit(route.source) if route.from_ssa else route.source)
        case "ssa":
            text = print_module(route.lifted)
        case "opt":
            text = print_module(route.optimized)
            if route.trace:
                text = "\n".join(f"// after the pass `{name}`\n{print_module(module)}" for name, module in route.trace)
        case "dot":
            text = draw_module(route.optimized)
        case _:
            text = _native(route, arguments.stage)
    print(text, end="")
