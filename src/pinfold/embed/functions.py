"""The vocabulary that a formula's options give it. Formulas that name the same functions and packs share one."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from keyword import iskeyword
from typing import Any
from weakref import WeakValueDictionary

from pinfold.diagnostics import Diagnostic, suggestion
from pinfold.embed.host_functions import bind_functions
from pinfold.embed.linkable import Linkable
from pinfold.errors import InputError
from pinfold.options import Options
from pinfold.packs.builtins import Builtin, Trait
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.semantics import Pack
from pinfold.semantics.packs import with_trust
from pinfold.support.locks import importing


@dataclass(eq=False)
class Environment:
    """What formulas may say, with the warnings that gathering it gave."""

    vocabulary: Vocabulary
    warnings: list[Diagnostic] = field(default_factory=list)
    sources: Any = None
    """Keeps alive the objects whose ids are its key."""


_STANDARD = Environment(STANDARD)
_shared: WeakValueDictionary[Any, Environment] = WeakValueDictionary()


def environment_for(options: Options) -> Environment:
    if not (options.functions or options.packs or options.trusted or options.math == "fast"):
        return _STANDARD
    functions = tuple((name, id(function)) for name, function in options.functions.items())
    key = functions, options.trusted, tuple(map(id, options.packs)), options.math, options.limits
    return _shared.get(key) or _shared.setdefault(key, _gather(options))


def admitted_packs(options: Options) -> list[Pack]:
    """Each pack from outside, with the trust that the host gave it."""
    packs = []
    for pack in options.packs:
        if not isinstance(pack, Pack):
            raise InputError.of(TypeError, f"`packs` must hold Pack objects, not a {type(pack).__name__}")
        granted = {each: with_trust(each, pack.name in options.trusted) for each in pack.callables}
        spellings = {key: [granted.get(each, each) for each in overloads] for key, overloads in pack.spellings.items()}
        packs.append(replace(pack, callables=list(granted.values()), spellings=spellings))
    known = [*options.functions, *(pack.name for pack in packs)]
    for name in options.trusted:
        if name not in known and name.partition(".")[0] not in known:
            raise InputError.of(
                ValueError, f"trusted= names `{name}`, which is no function or pack{suggestion(name, known)}"
            )
    return packs


def pack_warnings(options: Options) -> list[Diagnostic]:
    message = "the claims of the pack `{}` are ignored, because trusted= does not name it"
    return [
        Diagnostic("host.untrusted", message.format(pack.name), severity="warning")
        for pack in options.packs
        if pack.name not in options.trusted
    ]


def _gather(options: Options) -> Environment:
    vocabulary, linked = STANDARD, Pack("linked")
    if options.math == "fast":
        with importing():
            from pinfold.packs.numbers.fast import PACK, REPLACEMENTS

        vocabulary = Vocabulary([PACK], vocabulary)
        vocabulary.spellings = {
            key: [REPLACEMENTS.get(each, each) for each in found] for key, found in vocabulary.spellings.items()
        }
    vocabulary = Vocabulary(admitted_packs(options), vocabulary)
    functions = {name: each for name, each in options.functions.items() if not iskeyword(name)}
    scripts = {
        name: each.as_general(name, options.limits) for name, each in functions.items() if isinstance(each, Linkable)
    }
    functions = {name: each for name, each in functions.items() if name not in scripts}
    if functions:
        with importing():
            from pinfold.embed.linking import link

        functions = {name: each for name, each in functions.items() if not link(name, each, linked, options.limits)}
    bindings = bind_functions(functions, options.trusted, vocabulary)
    rows = [
        *bindings.rows(),
        *(Builtin(name, "host", traits=Trait.TAKES_NONE) for name in (*linked.spellings, *scripts)),
    ]
    vocabulary = Vocabulary([bindings.pack, linked], vocabulary, rows)
    vocabulary.host_generals = scripts
    warnings = bindings.warnings + pack_warnings(options)
    return Environment(vocabulary, warnings, (options.functions, options.packs))
