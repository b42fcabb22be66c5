"""Rules over nested records, one at a time."""

import random

import zen
from simpleeval import EvalWithCompoundTypes

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

# A rule, and how zen-engine spells it.
RULES = {
    'level == "error" and service.name == "billing"': None,
    'http.status >= 500 and http.path.startswith("/api")': 'http.status >= 500 and startsWith(http.path, "/api")',
    'user.tier in ["gold", "platinum"] and latency > 250.5': None,
    '"timeout" in message or http.status == 429': 'contains(message, "timeout") or http.status == 429',
    (
        'order.qty * order.cents - (500 if user.tier == "gold" else 0)'
    ): 'order.qty * order.cents - (user.tier == "gold" ? 500 : 0)',
}


def events(count):
    draw = random.Random(1)
    return [
        {
            "level": draw.choice(["info", "error"]),
            "message": draw.choice(["upstream timeout after 30s", "request served"]),
            "latency": draw.uniform(1, 600),
            "service": {"name": draw.choice(["billing", "search"])},
            "http": {"status": draw.choice([200, 429, 503]), "path": draw.choice(["/api/orders", "/health"])},
            "user": {"tier": draw.choice(["gold", "basic"])},
            "order": {"qty": draw.randint(1, 9), "cents": draw.randint(100, 9000)},
        }
        for _ in range(count)
    ]


def simple(text):
    evaluator = EvalWithCompoundTypes()
    tree = evaluator.parse(text)

    def evaluate(record):
        evaluator.names = record
        return evaluator.eval(text, tree)

    return evaluate


def run():
    batch, results = events(200), {}
    for text, spelled in RULES.items():
        functions = {
            "pinfold": pinfold.formula(text).row,
            "simpleeval": simple(text),
            "zen-engine": zen.compile_expression(spelled or text).evaluate,
        }
        rivals = {name: lambda function=function: list(map(function, batch)) for name, function in functions.items()}
        agree(text, {name: rival() for name, rival in rivals.items()})
        results[f"`{text}`"] = {name: seconds / len(batch) for name, seconds in race(rivals).items()}
    headline(
        "records, as bytecode, vs zen-engine, simpleeval",
        against_best("One record, default options", "rule", results),
        2,
        charted=True,
    )
