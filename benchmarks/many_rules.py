"""A service with many tenants' rules: loading and keeping them, and matching an event against many filters."""

import json
import random
import time
from functools import partial
from types import SimpleNamespace

from simpleeval import EvalWithCompoundTypes

import pinfold
from benchmarks.report import duration, headline, table, times
from benchmarks.scaling import alone, resident_bytes
from benchmarks.timing import agree, race

NUMBERS, TEXTS = ["price", "qty", "weight", "age", "score", "days"], ["tier", "country", "channel"]
RECORD = dict(zip(NUMBERS + TEXTS, [9.5, 3, 1.5, 30, 0.7, 4, "w1", "w2", "w3"], strict=True))
FILTERS = [
    "service == 'svc{s}' and http.status >= {status}",
    "service == 'svc{s}' and latency > {ms}",
    "level in ('error', 'fatal') and region == 'r{r}' and latency > {ms}",
    "'word{w}' in message and service == 'svc{s}'",
    "http.path.startswith('/api/v{r}') and http.status == {status}",
    "user.tier == 'gold' and (latency > {ms} or http.status >= {status})",
    "service == 'svc{s}' and size / latency > {r}.5",
    "region == 'r{r}' and level != 'info' and size * {r} > latency + {ms}",
    "latency > {ms}0",
    "'tag{w}' in tags or service == 'svc{s}'",
]


def shape(draw):
    """A rule with `{}` for each literal."""

    def number(depth):
        if not depth:
            return draw.choice([*NUMBERS, "{int}", "{int}", "{float}"])
        return f"({number(depth - 1)} {draw.choice('+-*')} {number(draw.randrange(depth))})"

    test = draw.choice([f"{draw.choice(NUMBERS)} {draw.choice('<>')} {{int}}", f"{draw.choice(TEXTS)} == {{text}}"])
    return draw.choice([f"{number(2)} if {test} else {number(1)}", f"{test} and {number(2)} > {number(1)}"])


def texts(count, shapes):
    draw = random.Random(shapes)
    kinds = [shape(draw) for _ in range(shapes)]
    literals = [(draw.randint(1, 99), f"{draw.random():.2f}", f"'w{draw.randrange(9)}'") for _ in range(count)]
    return [kinds[at % shapes].format(int=a, float=b, text=c) for at, (a, b, c) in enumerate(literals)]


def load_with_pinfold(text):
    formula = pinfold.formula(text)
    return formula, formula.row(RECORD)


def load_with_simpleeval(text, evaluator=EvalWithCompoundTypes(names=RECORD)):  # noqa: B008
    return text, evaluator.eval(text)  # Keeping its trees would double its time, in the collector.


def loading(load, count, shapes):
    """Seconds a rule, the process's bytes at the end, and the results."""
    given, began = texts(count, shapes), time.perf_counter()
    loaded = list(map(load, given))
    return (time.perf_counter() - began) / count, resident_bytes(), [result for _, result in loaded]


def event(draw):
    return {
        "service": f"svc{draw.randrange(200)}", "region": f"r{draw.randrange(12)}", "latency": draw.uniform(1, 900),
        "level": draw.choice(["info", "info", "error"]), "message": f"saw word{draw.randrange(50)} in the request",
        "size": draw.randrange(5000), "tags": [f"tag{draw.randrange(50)}"],
        "user": {"tier": draw.choice(["gold", "free"])},
        "http": {"status": draw.choice([200, 200, 404, 503]), "path": f"/api/v{draw.randrange(12)}/orders"},
    }  # fmt: skip


def matching(count):
    draw = random.Random(2)
    values = [(200, "s"), (12, "r"), (50, "w"), (1000, "ms")]
    filters = {
        f"f{at}": draw.choice(FILTERS).format(
            status=draw.choice([404, 500, 503]), **{name: draw.randrange(most) for most, name in values}
        )
        for at in range(count)
    }
    events, began = [event(draw) for _ in range(50)], time.perf_counter()
    rules = pinfold.rules(filters)
    rules.which(events[0])
    ready = time.perf_counter() - began
    lambdas = {name: eval(f"lambda {', '.join(events[0])}: {text}") for name, text in filters.items()}
    objects = [
        list(vars(json.loads(json.dumps(each), object_hook=lambda fields: SimpleNamespace(**fields))).values())
        for each in events
    ]
    rivals = {
        "pinfold": lambda: list(map(rules.which, events)),
        "lambdas": lambda: [[name for name, test in lambdas.items() if test(*each)] for each in objects],
    }
    agree("which", {name: rival() for name, rival in rivals.items()})
    timed = {name: seconds / len(events) for name, seconds in race(rivals, rounds=3).items()}
    ratio = timed["lambdas"] / timed["pinfold"]
    return ratio, [f"{count:,}", duration(ready), *map(duration, timed.values()), times(ratio)]


def run():
    rows = []
    for count, shapes in ((30_000, 40), (3000, 3000)):
        ours, theirs = (
            alone(partial(loading, each, count, shapes)) for each in (load_with_pinfold, load_with_simpleeval)
        )
        agree("rules", {"pinfold": ours[2], "simpleeval": theirs[2]})
        ratio = theirs[0] / ours[0]
        rows.append(
            [
                f"{count:,} of {shapes:,} shapes",
                duration(ours[0]),
                duration(theirs[0]),
                times(ratio),
                f"{ours[1] / 1e6:.0f} MB",
            ]
        )
        if shapes < count:
            headline("loading a rule of a known shape vs simpleeval", [ratio], 0.5)
    table(
        "Loading a rule and its first result, in a new process",
        ["rules", "pinfold", "simpleeval", "ratio", "our process"],
        rows,
    )
    ratios, rows = zip(*map(matching, (5000, 50_000)), strict=True)
    table("One event against many filters", ["filters", "ready in", "`which`", "a loop over lambdas", "ratio"], rows)
    headline("matching 5,000 filters, as bytecode, vs lambdas", ratios[:1], 4, charted=True)
