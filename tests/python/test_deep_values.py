"""However deeply statements nest their values, freeing them fits a small stack."""

import subprocess
import sys
from collections import deque

import pytest

import pinfold

HOST = """
import gc, sys, threading
from collections import deque
import pinfold

def on_a_small_stack(function, *arguments):
    threading.stack_size(128 << 10)
    (thread := threading.Thread(target=function, args=arguments)).start()
    thread.join()

gc.disable()
for text in sys.argv[1:]:
    rule = pinfold.formula(text, backend="python", limits=pinfold.Limits(seconds=60))
    rule.row({"queues": [deque()]})
    on_a_small_stack(lambda: print(rule.row({"queues": [deque() for _ in range(12_000)]})))
    on_a_small_stack(gc.collect)
"""
START = "from collections import OrderedDict, defaultdict, deque\ndef close(y): return lambda: y\nx = []\n"
LINKS = [
    "[x]", "{1: x}", "(x,)", "deque([x])", "deque([x]).copy()", "deque([x]) + q", "OrderedDict(a=x)", "close(x)",
    "defaultdict(int, a=x)", "(y for y in [x])", "ValueError(x)", "{1: x}.values()", "[x].append", "q.append(x) or q",
]  # fmt: skip


@pytest.mark.parametrize("ending", ["", "cycle = [x]\ncycle.append(cycle)\n"], ids=["at once", "by the collector"])
def test_a_deep_nest_is_freed_on_a_small_stack(ending):
    texts = [f"{START}for q in queues:\n    x = {link}\n{ending}7" for link in LINKS]
    done = subprocess.run([sys.executable, "-c", HOST, *texts], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "7\n" * len(LINKS), "")


@pytest.mark.parametrize("text", ["q.append(2)\nq", "q + deque([2])", "[deque([1, 2], 5)][0]"])
def test_the_host_gets_a_real_deque(text):
    result = pinfold.formula(text).row({"q": deque([1], 5)})
    assert (type(result), result, result.maxlen) == (deque, deque([1, 2]), 5)


def test_a_deque_that_was_made_equals_the_hosts():
    assert pinfold.formula("(deque([1]) == q, type(deque()) is type(q), deque([0]) < q)")(deque([1])) == (True,) * 3
