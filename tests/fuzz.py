"""Fuzzes the verifier and the text parsers: python tests/fuzz.py --modules N [--seed S] [--jobs J]

Each seed gives a family: one well-typed module, which must be accepted, and mutants of it. Whatever is accepted must

- raise nothing but a trap in the interpreter, which checks every access again;
- print as IL and as AIR that parse back to the same text;
- show the host the same results, traps, buffers and extern calls on every back end, and leave guard bytes alone.

Each family also gives the parsers damaged text, to which the only answers are a module or a `CompileError`.
"""

import argparse
import faulthandler
import random
import re
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from support.random_modules import call, compiled, generate, mutate

import pinfold
from pinfold.frontends.text import print_module
from pinfold.lowering.emit import emit

FAMILY = 25
OPTIONS = {"limits": pinfold.Limits(fuel=5000, memory=1 << 20, stack=1 << 18)}
SCRAPS = """{ } ( ) [ ] ; : , = -> ? " \\ % @ $ - 0 -1 1e999 0x nan nil true 1:w8 nil:?w8 é \0 \ud800
99999999999999999999
fn extern layout data static ptr slice any ro lasting frame none bool f32 ptr(any) apply call copy select some payload
guard unless wrap is_none switch br br.eq jmp ret unreachable trap ecall write exit mkptr ptrtoint local push drop load
sload store type= layout= offset= fault= function= data= slow= "x" $main $step @entry %a call_indirect data_address"""


class Finding(Exception):
    """Holds the seed, the text and the failure."""


def accept(text, language="ril", **options):
    try:
        return compiled(text, language, **OPTIONS, **options)
    except pinfold.CompileError as error:
        assert all(each.line or each.code.startswith("limit.") for each in error.diagnostics), "it has no place"
        assert str(error)
        return None


def reread(module, language, **options):
    text = print_module(module)
    program, notes = compiled(text, language, **OPTIONS, **options)
    assert print_module(program._translation.module) == text, f"this does not round-trip:\n{text}"
    return program, notes


def check(text, seed, known):
    """What became of a module. `known` has the optimised modules that the family has already given to LLVM."""
    accepted = accept(text, backend="interpreter", optimize=False)
    if accepted is None:
        return "refused"
    module = accepted[0]._translation.module
    try:
        expected = call(*accepted, seed)
    except (pinfold.InputError, KeyError):
        return "accepted with another entry"
    managed = reread(emit(module), "air", backend="python")
    optimised = print_module(managed[0]._tiers.route.optimized)
    if optimised not in known:
        known[optimised] = call(*reread(module, "ril", backend="native"), seed)
    found = [call(*managed, seed), known[optimised]]
    if any(each.exhausted for each in [expected, *found]):
        return "accepted and reached a limit"
    if any(each.callee.id == "ptrtoint" for function in module.functions.values() for each in function.calls()):
        return "accepted and showed an address"
    assert found == [expected, expected], f"interpreter: {expected}\npython: {found[0]}\nnative: {found[1]}"
    return "accepted and trapped" if expected.trapped else "accepted and returned"


def damage(random, text):
    tokens = re.findall(r"[\w.%@$]+|\S", text)
    for _ in range(random.choice([1, 1, 2, 5])):
        at = random.randrange(len(tokens) + 1)
        scraps = random.choices(random.choice([SCRAPS.split(), tokens or [""]]), k=random.choice([0, 1, 1, 2]))
        tokens[at : at + random.choice([0, 1, 1, 1, 3, 1000])] = scraps
    return " ".join(tokens).replace("- >", "->").replace("- ", "-")


def check_damaged(text, language, seed):
    policy = "off" if language == "air" and seed % 2 else "prefer"
    if accepted := accept(text, language, backend="python" if seed % 4 < 2 else "interpreter", ssa=policy):
        print_module(accepted[0]._translation.module)
        if "main" in accepted[0]:
            try:
                call(*accepted, seed)
            except pinfold.InputError:
                return


def family(seed, size=FAMILY, damaged=1):
    chance, counts, known = random.Random(seed), Counter(), {}
    text = parent = generate(chance)
    try:
        counts[check(parent, seed, known)] += 1
        assert not counts["refused"], "a well-typed module was refused"
        for _ in range(size - 1):
            text = parent
            for _ in range(chance.choice([1, 1, 2, 3])):
                text = mutate(chance, text)
            counts[check(text, seed, known)] += 1
        as_air = print_module(emit(compiled(parent, backend="interpreter")[0]._translation.module))
        for language, whole in [("ril", parent), ("air", as_air)] * damaged:
            text = damage(chance, whole)
            check_damaged(text, language, seed)
            counts["damaged texts"] += 1
    except Exception:
        raise Finding(f"seed {seed}\n{text}\n{traceback.format_exc()}") from None
    return +counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--modules", type=int, default=1000, help=f"rounded up to families of {FAMILY}")
    parser.add_argument("--seed", type=int, default=0, help="of the first family; the others count up from it")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed - -arguments.modules // FAMILY)
    counts, findings = Counter(), 0
    with ProcessPoolExecutor(arguments.jobs, initializer=faulthandler.enable) as pool:
        for seed, future in [(seed, pool.submit(family, seed)) for seed in seeds]:
            try:
                counts += future.result()
            except Finding as finding:
                findings += 1
                print(str(finding).encode(errors="replace").decode(), flush=True)
            except BaseException:
                print(f"stopped at or near seed {seed}", file=sys.stderr)
                pool.shutdown(cancel_futures=True)
                raise
    damaged = counts.pop("damaged texts", 0)
    print(f"{counts.total():,} modules")
    for what, count in counts.most_common():
        print(f"{count:>9,} {what}")
    print(f"{damaged:,} damaged texts\n{findings} finding(s)")
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
