"""HumanEval's reference solutions, run unchanged by pinfold and judged by their own tests.

python tests/human_eval.py HumanEval.jsonl.gz

The data is OpenAI's, from PyPI's `human-eval`. Its tests are run by CPython, so they are trusted.
"""

import argparse
import gzip
import json
import sys
from collections import Counter

from support.tiers import counting_bytecode

import pinfold


def verdict(task, backend):
    """What became of one solution: "passes", "refused", or "differs", with the reason.

    On the native back end, one that passes only because bytecode finished some of its calls "gives up".
    """
    text = task["prompt"] + task["canonical_solution"]
    exec(text + "\n" + task["test"], namespace := {})  # Some tests call the prompt's other functions.
    try:
        function = pinfold.program(text, language="py", backend=backend)[task["entry_point"]]
        with counting_bytecode() as calls:
            namespace["check"](function)
    except Exception as error:
        is_refusal = isinstance(error, pinfold.CompileError) or getattr(error, "is_refusal", False)
        return "refused" if is_refusal else "differs", repr(error) if backend != "native" else str(error).split("\n")[0]
    if backend == "native" and calls:
        return "gives up", next((line for line in function.explain().splitlines() if "fallback" in line), "a misfit")
    return "passes", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--backend", default="auto")
    arguments, counts = parser.parse_args(), Counter()
    with gzip.open(arguments.data) as lines:
        for task in map(json.loads, lines):
            found, reason = verdict(task, arguments.backend)
            counts[found] += 1
            if reason:
                print(f"{task['task_id']} {found}: {reason:.200}")
    print(", ".join(f"{count} {found}" for found, count in counts.most_common()))
    return int("differs" in counts)


if __name__ == "__main__":
    sys.exit(main())
