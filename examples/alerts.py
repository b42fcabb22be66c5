"""Alert filters over irregular JSON events. A filter that is refused, fails or runs away does not stop the others.

python examples/alerts.py [EVENTS]      (try 1000000; needs pinfold[regex])
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator

import pinfold

FILTERS = {
    "server error": "http.status >= 500 and not http.path.startswith('/health')",
    "slow checkout": "service == 'checkout' and http.ms > 800",
    "disk": "any(disk.used / disk.size > 0.9 for disk in host.disks)",
    "timeout": r"level.lower() in ('error', 'fatal') and matches(message, r'timed? ?out after \d+')",
    "untagged": "'prod' not in (tags or [])",
    "misspelt": "message.startwith('panic')",
    "greedy": "len(message * 10**9) > 0",
}
# An absent field reads as None, and a test on None gives None, which raises no alert.
OPTIONS = {"missing": "none", "nulls": "propagate", "limits": pinfold.Limits(seconds=1, memory=1 << 20)}


def events(count: int) -> Iterator[str]:
    """Stands in for a log: fields come and go, and some hold the wrong type."""
    pick = random.Random(0).choice
    for _ in range(count):
        fields = {
            "service": pick(["checkout", "search"]),
            "level": pick(["info", "ERROR", None, 3]),
            "message": pick(["ok", "timed out after 30 s"]),
            "tags": pick([["prod", "eu"], ["test"], None]),
            "http": {"status": pick([200, 503, "502"]), "path": pick(["/pay", "/healthz"]), "ms": pick([20, 950.5])},
            "host": pick([{}, {"disks": [{"used": pick([10, 95]), "size": pick([100, 100, 0])}]}]),
        }
        yield json.dumps({name: value for name, value in fields.items() if pick([True, True, False])})


def main(count: int = 1000) -> None:
    texts = {}
    for name, text in FILTERS.items():
        try:
            pinfold.formula(text, **OPTIONS)
        except pinfold.CompileError as error:
            print(f"{name}: refused: {error.diagnostics[0].message}")
        else:
            texts[name] = text
    filters, alerts, failures = pinfold.rules(texts, **OPTIONS), Counter(), Counter()
    for event in map(json.loads, events(count)):
        while True:
            try:
                alerts.update(filters.which(event, on_error=lambda failure: failures.update([failure.rule])))
                break
            except pinfold.LimitExceeded as error:
                print(f"{error.rule}: switched off: {error.message}")
                del texts[error.rule]
                filters = pinfold.rules(texts, **OPTIONS)
    for name in texts:
        print(f"{name}: {alerts[name]} alerts, {failures[name]} failures")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
