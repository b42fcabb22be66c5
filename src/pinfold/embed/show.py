"""`pinfold.show`: a formula or a program at one stage of compiling, as text."""

from __future__ import annotations

import os
from typing import Literal, Unpack, get_args

from pinfold.backends.native import pipeline
from pinfold.embed.evaluable import Evaluable
from pinfold.embed.translate import translate_file
from pinfold.errors import InputError
from pinfold.frontends.text import print_module
from pinfold.frontends.text.dot import draw_module
from pinfold.lowering.emit import emit
from pinfold.lowering.routes import Route
from pinfold.options import Options, ProgramOptions
from pinfold.options.choices import require_choice
from pinfold.support.deadline import compiling

Stage = Literal["air", "ssa", "opt", "llvm", "asm", "dot"]


def show(subject: Evaluable | str | os.PathLike[str], stage: Stage = "opt", **options: Unpack[ProgramOptions]) -> str:
    """The code of a formula or a set of rules that has declared types, or of a program's file under those options."""
    require_choice("stage", stage, get_args(Stage))
    if not isinstance(subject, Evaluable):
        route = translate_file(subject, Options.of(options)).route
    elif options or subject._specializer.declared is None:
        raise InputError.of(TypeError, "a formula is shown with its own options, and needs declared types")
    else:
        route = subject._specializer.whole.tiers.route
    with compiling(route.options.limits.compile_seconds):
        return _text(route, stage)


def _text(route: Route, stage: Stage) -> str:
    match stage:
        case "air":
            return print_module(emit(route.source) if route.from_ssa else route.source)
        case "ssa":
            return print_module(route.lifted)
        case "opt":
            optimized = route.optimized
            steps = [f"// after the pass `{name}`\n{print_module(module)}" for name, module in route.trace]
            return "\n".join(steps) or print_module(optimized)
        case "dot":
            return draw_module(route.optimized)
        case "llvm" | "asm":
            return pipeline.listing(route, as_assembly=stage == "asm")
