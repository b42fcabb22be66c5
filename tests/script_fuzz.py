"""Generated programs in Python, on both managed back ends against CPython.

python tests/script_fuzz.py --programs 20000 [--first SEED]

With `--native`, it is functions without effects as machine code, or with `--native records` or `columns`, formulas.
"""

import argparse
import signal
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from support import natively
from support.cpython import on_cpython, on_pinfold
from support.random_scripts import program

import pinfold

BACK_ENDS = [{"backend": "interpreter", "ssa": "off"}, {"backend": "python"}]


def _interrupt(*_):
    raise TimeoutError


def _on_cpython_briefly(text):
    """CPython has no limits, and some programs square their integers without end. What it printed until then counts."""
    previous = signal.signal(signal.SIGVTALRM, _interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1, 0.1)
    try:
        return on_cpython(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def _is_same_failure(error, cls):
    """By the manual, the host sees a field or method of None as a `TypeError`."""
    if cls is AttributeError and isinstance(error, TypeError):
        return error.message.startswith("'NoneType' object has no attribute")
    return isinstance(error, cls) if cls else error is None


def verdict(seed, routes=BACK_ENDS):
    """What became of one program: "agrees", "refused" for an error that CPython does not have, or what went wrong."""
    text = program(seed)
    expected, cls = _on_cpython_briefly(text)
    outcomes = set()
    for options in routes:
        printed, error = on_pinfold(text, **options)
        if isinstance(error, pinfold.CompileError):
            return f"not compiled: {error}"
        if error is not None and error.is_refusal and expected.startswith(printed):
            outcomes.add(f"refused: {error.message}")
        elif printed == expected and _is_same_failure(error, cls):
            outcomes.add("agrees")
        else:
            lines = zip([*printed.splitlines(), repr(error)], [*expected.splitlines(), repr(cls)], strict=False)
            return f"differs on {options}: {next((pair for pair in lines if pair[0] != pair[1]), None)}"
    return outcomes.pop() if len(outcomes) == 1 else f"the routes disagree: {outcomes}"


def _safely(seed):
    try:
        return verdict(seed)
    except Exception as error:
        return f"crashes: {error!r}"


def _natively(trial, seeds, processes):
    total = natively.Tally()
    with ProcessPoolExecutor(processes) as pool:
        for seed, found in zip(seeds, pool.map(partial(_tally_safely, trial), seeds), strict=True):
            total.add(found)
            for fault in found.faults[:1]:
                print(f"seed {seed} {fault:.1000}", flush=True)
    print(total)
    return int(bool(total.faults))


def _tally_safely(trial, seed):
    try:
        return trial(seed)
    except Exception as error:
        return natively.Tally(faults=[f"crashes: {error!r}"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--native", nargs="?", const="programs", choices=natively.TRIALS)
    arguments = parser.parse_args()
    seeds, counts = range(arguments.first, arguments.first + arguments.programs), Counter()
    if arguments.native:
        return _natively(natively.TRIALS[arguments.native], seeds, arguments.processes)
    with ProcessPoolExecutor(arguments.processes) as pool:
        for seed, found in zip(seeds, pool.map(_safely, seeds, chunksize=10), strict=True):
            is_fault = not found.startswith(("agrees", "refused"))
            counts["faults" if is_fault else found] += 1
            if is_fault:
                print(f"seed {seed} {found:.400}", flush=True)
    for found, count in counts.most_common():
        print(f"{count:6} {found}")
    return int("faults" in counts)


if __name__ == "__main__":
    sys.exit(main())
