"""Fuzzes what a text can cost its host: python tests/cost_fuzz.py --cases N [--seed S] [--language L] [--show]

Each seed gives a small text with repeated and nested parts, a back end, a door and small limits. A child process
compiles the text and runs it twice. It is a finding if

- the process ends or hangs, or anything is raised but a `pinfold.Error` that is no `InternalError`;
- the verifier refuses what a front end made;
- compiling takes over 1.5 times `compile_seconds`;
- a run takes over 1.5 times `seconds`, for a table in each batch of 1,024 rows;
- a run adds more to the resident memory than 1.5 times `memory`, plus `stack`, plus for a table the size of its
  columns and 256 bytes a row for each result, and for a program that of a buffer that it may write.

Some programs get a large buffer, whose pages are fresh in each run: small, huge, or huge and read once.

The first run of a formula or a Python program may compile, so it gets the time of one compile more, and 64 MiB. With
statements it gets two, since deep recursion compiles its functions again. The only other slack is 20 ms and 2 MiB. Time
is the wall clock less the time spent waiting for a processor. A case that passes a limit is reported only if it does so
three times running, the last two in a new process. It needs Linux's /proc.
"""

import argparse
import ctypes
import dataclasses
import faulthandler
import gc
import math
import mmap
import multiprocessing
import os
import random
import re
import resource
import sys
import time
import traceback
from collections import Counter
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from support.costly_scripts import SCRIPT_LANGUAGES, generate_script
from support.costly_texts import GRAMMARS, generate

import pinfold

MIB = 1 << 20
TOLERANCE = 1.5
SLACK_SECONDS, SLACK_BYTES = 0.02, 2 * MIB
COMPILE_BYTES = 64 * MIB
BATCH_ROWS, BYTES_PER_RESULT = 1024, 256
LARGE_BUFFER_BYTES = 256 * MIB
TRIES = 3
HANG_SECONDS = 60
BACKENDS = ("auto", "native", "python", "interpreter")
LANGUAGES = (*GRAMMARS, *SCRIPT_LANGUAGES)
DOORS = ("call", "record", "numpy", "arrow")
TYPES = {"y": float, "s": str, "d": Decimal, "xs": list}
"""The classes of the inputs that are not `int`."""


@dataclasses.dataclass(frozen=True)
class Case:
    """A text, and how it is run. `n` is the value of that input, and `length` that of a string or a list."""

    language: str
    text: str | dict
    backend: str = "python"
    door: str = "call"
    on_error: str = "raise"
    is_typed: bool = False
    rows: int = BATCH_ROWS
    n: int = 10**9
    length: int = 3
    pages: str | None = None
    """The kind of pages in a program's large buffer, if it gets one."""
    limits: pinfold.Limits = dataclasses.field(
        default=pinfold.Limits(seconds=0.2, compile_seconds=0.5, memory=16 * MIB, stack=MIB, output=MIB)
    )
    options: dict = dataclasses.field(default_factory=dict)

    @property
    def is_program(self):
        return self.language not in ("formula", "script", "rules")

    @property
    def is_table(self):
        return self.door in ("numpy", "arrow")


def text_of(chance, language, room):
    return (generate_script if language in SCRIPT_LANGUAGES else generate)(chance, language, room)


def case_of(seed, languages=()):
    chance = random.Random(seed)
    choice = chance.choice
    language = choice(languages or [*LANGUAGES, *SCRIPT_LANGUAGES, "formula", "formula", "rad"])
    case = Case(language, text_of(chance, language, choice([100, 300, 2000, 6000, 6000, 25_000])), choice(BACKENDS))
    if language in SCRIPT_LANGUAGES and case.backend == "native":  # It would refuse most of them.
        case = dataclasses.replace(case, backend="auto")
    limits = dataclasses.replace(case.limits, memory=choice([4, 16]) * MIB, stack=choice([1, 8]) * MIB)
    case = dataclasses.replace(case, limits=limits, n=choice([40, 3000, 200_000, 3 * 10**6, 10**12]))
    options = {"optimize": False} if chance.random() < 0.15 else {}
    if case.is_program:
        if case.backend != "native" and language not in ("ril", "py") and chance.random() < 0.2:
            options["ssa"] = "off"
        if chance.random() < 0.35:  # Touching every page takes about the usual limit, so that would hide an overrun.
            limits = dataclasses.replace(limits, seconds=0.05)
            case = dataclasses.replace(case, limits=limits, pages=choice(["small", "huge", "read"]))
        return dataclasses.replace(case, options=options)
    for name, value in [("nulls", "propagate"), ("missing", "none"), ("math", "fast")]:
        if chance.random() < 0.2:
            options[name] = value
    return dataclasses.replace(
        case,
        door=choice(DOORS),
        on_error=choice(["raise", "null"]),
        is_typed=chance.random() < 0.4,
        rows=choice([1, *[BATCH_ROWS] * 5, 3 * BATCH_ROWS, 20 * BATCH_ROWS]),
        length=choice([3, 3, 200]),
        options=options,
    )


# In the child


def clock():
    """Seconds, not counting those in which this thread was ready to run and had no processor."""
    try:
        waited = int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    except OSError:
        waited = 0
    return time.monotonic() - waited / 1e9


def peak_bytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


def measured(work):
    """What `work` gives or the error that it may raise, its seconds, and the most memory that it added."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # Or free pages that are still resident would hide growth.
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")
    before, began = peak_bytes(), clock()
    try:
        outcome = work()
    except pinfold.InternalError:
        raise
    except pinfold.Error as error:
        outcome = error
    return outcome, clock() - began, peak_bytes() - before


def take(first: bytes, second: bytes) -> None:
    pass


def take_text(text: str) -> None:
    pass


def compiled(case):
    options = {"backend": case.backend, "limits": case.limits, **case.options}
    if case.is_program:
        functions = {} if case.language == "py" else {"take": take, "take_text": take_text}
        return pinfold.program(case.text, case.language, functions=functions, **options)
    types = None
    if case.is_typed:
        types = dict.fromkeys(["x", "n", *re.findall(r"\bv\d+", str(case.text))], int) | TYPES
    return (pinfold.rules if case.language == "rules" else pinfold.formula)(case.text, types, **options)


def column_of(case, value):
    """A column of the value, and its bytes. For None it counts up, with a zero in every other row."""
    if value is None:
        values = np.arange(case.rows) * (np.arange(case.rows) % 2)
    else:
        values = np.empty(case.rows, type(value) if type(value) in (int, float) else object)
        values.fill(value)
    array = pa.array(values)
    return array if case.door == "arrow" else values, array.nbytes


def fresh_words(size, kind):
    """An array whose pages are not there yet."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    pages.madvise(mmap.MADV_NOHUGEPAGE if kind == "small" else mmap.MADV_HUGEPAGE)
    words = np.frombuffer(pages, "i8")
    if kind == "read":
        words[::512].any()
    return words


def door_of(case, subject):
    """A function that runs the case once, and the bytes that its table or buffer adds to the memory allowed."""
    if case.is_program:
        words = fresh_words(LARGE_BUFFER_BYTES, case.pages) if case.pages else np.ones(64, "i8")
        buffer = words.view("u1") if "fn f(a: *[u8]" in case.text else words
        return partial(subject.f, buffer, case.n), 0 if "fn f(a: *[" in case.text else buffer.nbytes
    known = {"n": case.n, "y": 1.5, "s": "a" * case.length, "d": Decimal("1.1"), "xs": list(range(case.length))}
    if case.is_table:
        columns = {name: column_of(case, known.get(name)) for name in ["x", *subject.inputs]}
        table = {name: column for name, (column, _) in columns.items()}
        results = len(case.text) if case.language == "rules" else 1
        size = sum(size for _, size in columns.values()) + BYTES_PER_RESULT * case.rows * results
        return partial(subject.columns, pa.table(table) if case.door == "arrow" else table, None, case.on_error), size
    if case.door == "call" and case.language != "rules":
        return partial(subject, *[known.get(name, 1) for name in subject.__signature__.parameters]), 0
    return partial(subject.row, {name: known.get(name, 1) for name in subject.inputs}, case.on_error), 0


def settle(subject):
    """Wait for compiles in the background, which would be charged to whatever is measured next."""
    for specialization in list(subject._specializer.specializations.values()):
        specialization.settle()


def name_of(case, outcome):
    if isinstance(outcome, pinfold.CompileError):
        code = outcome.diagnostics[0].code
        assert case.language in ("ril", "air") or not code.startswith("verify."), outcome
        return "was too dear to compile" if code.startswith("limit.") else "was refused"
    if isinstance(outcome, pinfold.LimitExceeded):
        return "reached a limit"
    return "trapped" if isinstance(outcome, pinfold.Error) else "returned"


def costs_of(case):
    """What became of a case, and each cost as a multiple of its limit, once what else is allowed has been taken off."""
    limits = case.limits
    subject, seconds, _ = measured(partial(compiled, case))
    ratios = {"compile time": (seconds - SLACK_SECONDS) / limits.compile_seconds}
    if isinstance(subject, pinfold.Error):
        return name_of(case, subject), ratios
    for label in ("first run", "second run"):
        run, given_bytes = door_of(case, subject)
        outcome, seconds, grown = measured(run)
        batches = math.ceil(case.rows / BATCH_ROWS) if case.is_table else 1
        if getattr(outcome, "row", None) is not None:
            batches = outcome.row // BATCH_ROWS + 1
        allowed = batches * limits.seconds
        grown -= limits.stack + given_bytes + SLACK_BYTES
        ending = name_of(case, outcome)
        was_refused = isinstance(outcome, pinfold.CompileError)
        if was_refused or (label == "first run" and case.language in ("formula", "rules", *SCRIPT_LANGUAGES)):
            allowed += limits.compile_seconds * (2 if case.language in SCRIPT_LANGUAGES else 1)
            grown -= COMPILE_BYTES
        ratios[f"{label}'s time"] = (seconds - SLACK_SECONDS) / allowed
        ratios[f"{label}'s memory"] = grown / limits.memory
        del outcome
        if not case.is_program:
            settle(subject)
        if was_refused:
            break
    return ending, ratios


def warm_up():
    """Import what pinfold imports on first use, and start its worker and its threads."""
    limits = pinfold.Limits()
    for door in DOORS:
        costs_of(Case("rules", {"a": "1 // x", "b": "len(s)"}, "native", door, "null", limits=limits))
        costs_of(Case("formula", "[matches(s, 'a'), d, xs]", "auto", door, limits=limits))
    costs_of(Case("rad", "pub fn f(a: *mut [i64], n: i64) { }", "native", limits=limits))
    costs_of(Case("air", "fn $f(slice(w64) %a, w64 %n) { ret; }", "interpreter", limits=limits))
    costs_of(Case("py", "import re\ndef f(a, n):\n return re.findall(r'\\w', 'a')", "native", limits=limits))
    gc.freeze()


def serve(connection, prepare):
    faulthandler.enable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))  # A finding must not take the machine with it.
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own takes some 10 MB more than it is asked for.
    warm_up()
    if prepare:
        prepare()
    connection.send("ready")
    while True:
        try:
            case = connection.recv()
        except EOFError:
            return
        try:
            connection.send(costs_of(case))
        except Exception:
            connection.send((f"raised\n{traceback.format_exc(limit=-6)[-3000:]}", None))


# In the parent


class Fuzzer:
    """Judges cases in a child process, which it replaces as needed. Each child first calls `prepare`."""

    def __init__(self, prepare=None, hang_seconds=HANG_SECONDS):
        self.prepare = prepare
        self.hang_seconds = hang_seconds
        self.child = None
        self.endings = Counter()
        self.worst = {}
        """For each cost, the largest ratio that a case's last try had, and that case's label."""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.child = context.Process(target=serve, args=(theirs, self.prepare), daemon=True)
        self.child.start()
        theirs.close()
        self.connection.recv()

    def stop(self):
        """End the child, and give its exit status."""
        child, self.child = self.child, None
        if child is None:
            return None
        child.kill()
        child.join()
        self.connection.close()
        return child.exitcode

    def attempt(self, case):
        """What became of a case, and its ratios, or None if the ending is itself a finding."""
        if self.child is None:
            self.start()
        self.connection.send(case)
        if not self.connection.poll(self.hang_seconds):
            self.stop()
            return f"gave no answer in {self.hang_seconds} s", None
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.child.join(5)
            return f"ended the process with status {self.stop()}", None

    def judge(self, case, label=None):
        """The finding of a case, or None."""
        for tries in range(1, TRIES + 1):
            ending, ratios = self.attempt(case)
            if ratios is None:
                return ending
            over = {cost: ratio for cost, ratio in ratios.items() if ratio > TOLERANCE}
            if not over:
                break
            if tries == 1:
                self.stop()
        self.endings[ending] += 1
        for cost, ratio in ratios.items():
            if ratio > self.worst.get(cost, (0,))[0]:
                self.worst[cost] = ratio, label
        return ", ".join(f"{cost} is {ratio:.1f} times the limit" for cost, ratio in over.items()) or None


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first case; the others count up from it")
    parser.add_argument("--language", choices=LANGUAGES, action="append", default=[], help="only this one; repeatable")
    parser.add_argument("--show", action="store_true", help="print each case before it runs")
    arguments = parser.parse_args(arguments)
    findings = 0
    with Fuzzer() as fuzzer:
        for seed in range(arguments.seed, arguments.seed + arguments.cases):
            case = case_of(seed, arguments.language)
            if arguments.show:
                print(case, flush=True)
            if finding := fuzzer.judge(case, seed):
                findings += 1
                options = "".join(f" --language {each}" for each in arguments.language)
                way = f"{case.language}, {case.backend}, {case.door}"
                print(f"--cases 1 --seed {seed}{options} ({way}): {finding}", flush=True)
    for ending, count in fuzzer.endings.most_common():
        print(f"{count:>9,} {ending}")
    for cost, (ratio, seed) in sorted(fuzzer.worst.items()):
        print(f"{cost}: at most {ratio:.2f} times the limit, with seed {seed}")
    print(f"{arguments.cases:,} cases, {findings} finding(s)")
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
