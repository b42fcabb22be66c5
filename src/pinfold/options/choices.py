"""The options of `formula`, `rules`, `program` and `load`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, get_args, get_origin

from pinfold.diagnostics import suggestion
from pinfold.errors import CompileError, InputError
from pinfold.options.dialect import BACKENDS, Dialect
from pinfold.options.limits import Limits


class ProgramOptions(TypedDict, total=False):
    """The keywords of `program`, `load`, `check` and `build`. None stands for the default."""

    backend: Literal["auto", "native", "python", "interpreter"] | None
    ssa: Literal["off", "prefer", "require", "debug"] | None
    optimize: bool | None
    limits: Limits | None
    functions: Mapping[str, Any] | None
    trusted: Collection[str] | None
    packs: Sequence[Any] | None
    dialect: Dialect | None
    allow_unsafe: bool | None


class FormulaOptions(ProgramOptions, total=False):
    """The keywords of `formula` and `rules`. None stands for the default."""

    nulls: Literal["error", "propagate"] | None
    missing: Literal["error", "none"] | None
    math: Literal["exact", "fast"] | None
    returns: Any


OnError = Literal["raise", "null"] | Callable[[Any], object]
"""What becomes of a failure: it is raised, or gives None, or gives None and is handed to a function."""


def _choices_in(annotation: Any) -> tuple[str, ...]:
    first = next(iter(get_args(annotation)), None)
    return get_args(first) if get_origin(first) is Literal else ()


CHOICES = {name: found for name, each in FormulaOptions.__annotations__.items() if (found := _choices_in(each))}
"""The values of each option that is one of a few words."""
_CLASSES: dict[str, type] = {
    "optimize": bool,
    "allow_unsafe": bool,
    "limits": Limits,
    "dialect": Dialect,
    "functions": Mapping,
    "trusted": Collection,
    "packs": Sequence,
    "returns": object,
}


@dataclass(frozen=True, slots=True)
class Options:
    """The options of one formula or program, checked and with their defaults."""

    backend: str = "auto"
    ssa: str = "prefer"
    optimize: bool = True
    limits: Limits = field(default_factory=Limits)
    functions: Mapping[str, Any] = field(default_factory=dict)
    trusted: Collection[str] = ()
    packs: Sequence[Any] = ()
    dialect: Dialect = field(default_factory=Dialect)
    allow_unsafe: bool = False
    nulls: str = "error"
    missing: str = "error"
    math: str = "exact"
    returns: Any = None

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Options":
        """Check keyword arguments, alone and against the dialect."""
        if not given:
            return _DEFAULTS
        chosen = {name: value for name, value in given.items() if value is not None}
        for name, value in chosen.items():
            if name in CHOICES:
                require_choice(name, value, CHOICES[name])
            elif name not in _CLASSES:
                known = [option.name for option in fields(Options)]
                raise InputError.of(TypeError, f"there is no option `{name}`{suggestion(name, known)}")
            elif not isinstance(value, _CLASSES[name]) or isinstance(value, str):
                wanted = _CLASSES[name].__name__
                raise InputError.of(TypeError, f"`{name}` must be a {wanted}, not {type(value).__name__}")
            elif name in ("functions", "trusted") and not all(isinstance(each, str) for each in chosen[name]):
                raise InputError.of(TypeError, f"each name in `{name}` must be a str")
        for name, frozen in (("functions", dict), ("trusted", frozenset), ("packs", tuple)):
            if name in chosen:
                chosen[name] = frozen(chosen[name])
        dialect = chosen.get("dialect", _DEFAULTS.dialect)
        if dialect.policy and chosen.setdefault("ssa", dialect.policy) != dialect.policy:
            raise CompileError([dialect.refusal("policy", f"ssa={chosen['ssa']!r} is refused", "ssa", None, None)])
        options = Options(**chosen)
        if options.backend not in ("auto", *dialect.backends):
            what = f"the {options.backend} back end is refused"
            raise CompileError([dialect.refusal("backend", what, "backend", None, None)])
        if not options.backends:
            raise CompileError.single("route.policy", "the native back end takes only SSA, so ssa='off' is refused")
        return options

    @property
    def backends(self) -> tuple[str, ...]:
        """The back ends that may be used, fastest first."""
        wanted = self.dialect.backends if self.backend == "auto" else (self.backend,)
        return tuple(name for name in BACKENDS if name in wanted and (name, self.ssa) != ("native", "off"))


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError.of(ValueError, f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}")


def reporter_of(on_error: OnError) -> Callable[[Any], object] | None:
    """The function that is to get each failure, if there is one."""
    if callable(on_error):
        return on_error
    if not isinstance(on_error, str) or on_error not in ("raise", "null"):
        raise InputError.of(ValueError, f"`on_error` must be one of 'raise', 'null', or a function, not {on_error!r}")
    return None


_DEFAULTS = Options()
