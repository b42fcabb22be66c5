"""A dialect narrows what a tenant may write, and where it may run."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from pinfold.diagnostics import Diagnostic, Source, Span, suggestion
from pinfold.errors import CompileError
from pinfold.options.reading import clean_text, read_text

FEATURES = (
    "arithmetic", "bitwise", "comparison", "conditionals", "math", "strings", "collections",
    "comprehensions", "statements", "dates", "decimals", "host", "loops", "calls", "memory", "output", "unsafe",
)  # fmt: skip
BACKENDS = ("native", "python", "interpreter")
POLICIES = ("off", "prefer", "require", "debug")

_DIRECTIVES = {
    "dialect": None,
    "use": FEATURES,
    "exclude": FEATURES,
    "forbid": None,
    "backend": BACKENDS,
    "ssa": POLICIES,
}


@dataclass(frozen=True, slots=True)
class Dialect:
    """A set of restrictions. `words` has, for each directive, the words that follow it and the line of each."""

    words: dict[str, dict[str, Span]] = field(default_factory=dict)
    text: str = ""

    @classmethod
    def parse(cls, text: str, name: str = "<dialect>") -> Dialect:
        source = Source(clean_text(text, "a dialect"), name)
        words: dict[str, dict[str, Span]] = {}
        problems = []
        start = 0
        for line in source.text.split("\n"):
            content = line.partition("#")[0].rstrip()
            span = Span(source, start + len(content) - len(content.lstrip()), start + len(content))
            start += len(line) + 1
            if parts := content.replace(",", " ").split():
                problems += [Diagnostic(*found, span) for found in _add(words, parts[0].lower(), parts[1:], span)]
        if problems:
            raise CompileError(problems)
        return cls(words, source.text)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Dialect:
        dialect = cls.parse(read_text(path), os.fspath(path))
        if not dialect.text.strip():  # What a failed write leaves behind must not lift every restriction.
            raise CompileError.single("dialect.syntax", f"the dialect file {os.fspath(path)} is empty")
        return dialect

    @property
    def name(self) -> str | None:
        return next(iter(self.words.get("dialect", ())), None)

    @property
    def policy(self) -> str | None:
        return next(iter(self.words.get("ssa", ())), None)

    @property
    def backends(self) -> tuple[str, ...]:
        return tuple(self.words.get("backend", BACKENDS))

    def refuse(self, feature: str | None, span: Span | None, function: str | None = None) -> Diagnostic | None:
        """Why a use of that feature, through the function of that name, is not allowed. None if it is."""
        if not self.words:
            return None
        if function in self.words.get("forbid", ()):
            return self.refusal("forbidden", f"`{function}` is forbidden", "forbid", function, span)
        if feature in self.words.get("exclude", ()):
            return self.refusal("feature", f"{feature} cannot be used", "exclude", feature, span)
        if feature and "use" in self.words and feature not in self.words["use"]:
            return self.refusal("feature", f"{feature} cannot be used", "use", None, span)
        return None

    def misspellings(self, known: Iterable[str]) -> list[Diagnostic]:
        """A diagnostic for each name after `forbid` that is not known, but is nearly one that is.

        Any other may be a function that some host or program has and this one does not.
        """
        names, problems = set(known) if "forbid" in self.words else (), []
        for word, span in self.words.get("forbid", {}).items():
            if (
                word not in names
                and not hasattr(builtins, word)
                and (near := [each for each in sorted(names) if _is_slip(word, each)])
            ):
                message = f"`forbid` does not know `{word}`{suggestion(word, near) or f'; did you mean `{near[0]}`?'}"
                problems.append(Diagnostic("dialect.word", message, span))
        return problems

    def refusal(self, code: str, what: str, directive: str, word: str | None, span: Span | None) -> Diagnostic:
        """A diagnostic that names the dialect's line."""
        lines = self.words[directive]
        line = lines[word or next(iter(lines))]
        dialect = f"dialect `{self.name}`" if self.name else "the dialect"
        return Diagnostic(f"dialect.{code}", f"{what}: line {line.line} of {dialect} says `{line.text}`", span)


def _is_slip(word: str, name: str) -> bool:
    """Whether a word is a name but for its case, a module before it, one letter, or the order of two."""
    word, name = word.rpartition(".")[2].lower(), name.lower()
    if abs(len(word) - len(name)) > 1 or (word != name and max(len(word), len(name)) < 3):
        return False
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, word, name)))
    word, name = word[same:], name[same:]
    return word[1:] in (name, name[1:]) or word == name[1:] or word == name[1::-1] + name[2:]


def _add(words: dict[str, dict[str, Span]], directive: str, given: list[str], span: Span) -> list[tuple[str, str]]:
    """Record one line, and return the code and message of each problem with it."""
    if directive not in _DIRECTIVES:
        return [("dialect.directive", f"unknown directive `{directive}`{suggestion(directive, _DIRECTIVES)}")]
    single = directive in ("dialect", "ssa")
    if not given or (single and len(given) > 1):
        return [("dialect.syntax", f"`{directive}` takes {'one word' if single else 'a list of names'}")]
    problems = []
    allowed = _DIRECTIVES[directive]
    for word in given if allowed is None else map(str.lower, given):
        if allowed is not None and word not in allowed:
            hint = suggestion(word, allowed) or f"; choose from {', '.join(allowed)}"
            problems.append(("dialect.word", f"`{directive}` does not know `{word}`{hint}"))
        elif directive == "forbid" and not all(part.isidentifier() for part in word.split(".")):
            problems.append(("dialect.word", f"`forbid` takes the bare names of functions, not `{word}`"))
        elif earlier := _contradicted(words, directive, word):
            problems.append(("dialect.contradiction", f"this contradicts line {earlier.line}, `{earlier.text}`"))
        else:
            words.setdefault(directive, {}).setdefault(word, span)
    if not problems and words.keys() >= {"ssa", "backend"} and directive in ("ssa", "backend"):  # noqa: SIM102
        if "off" in words["ssa"] and list(words["backend"]) == ["native"]:
            problems.append(("dialect.contradiction", "`ssa off` leaves `backend native` nothing to compile"))
    return problems


def _contradicted(words: dict[str, dict[str, Span]], directive: str, word: str) -> Span | None:
    if directive in ("dialect", "ssa"):
        return next((span for other, span in words.get(directive, {}).items() if other != word), None)
    opposite = {"use": "exclude", "exclude": "use"}.get(directive, "")
    return words.get(opposite, {}).get(word)
