"""The pricing and alert examples print what plain Python works out from the same data."""

import json
import re
import runpy
import subprocess
import sys
from dataclasses import asdict
from graphlib import TopologicalSorter
from pathlib import Path

from support.random_values import reference

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, size):
    path = str(EXAMPLES / name)
    done = subprocess.run([sys.executable, path, str(size)], capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines(), runpy.run_path(path)


def total_by_python(rules, order):
    needs = {name: rules.keys() & re.findall(r"\w+", text) for name, text in rules.items()}
    record = asdict(order)
    record["customer"]["tier"] = order.customer.tier.value
    values = {"order": record, "ROUND_HALF_UP": "ROUND_HALF_UP"}
    for name in TopologicalSorter(needs).static_order():
        values[name] = reference(re.sub(r"(?<= )(\d+\.\d+)", r"Decimal('\1')", rules[name]))(values)
    return values["total"]


def test_checkout():
    lines, example = run("checkout.py", 8)
    rules_of, order_of = example["rules_of"], example["order_of"]
    assert len(rules_of(0)) == 20
    assert lines[0] == "units: refused: a value of type Line has no field `qyt`; did you mean `qty`?"
    assert lines[1].startswith("tier_discount: refused: 'golden' is not among the values")
    assert lines[2] == "due: refused: the result must be of type date, not int"
    revenue = sum(total_by_python(rules_of(number % 8), order_of(number)) for number in range(40))
    assert lines[-1] == f"8 tenants, 40 orders, {revenue} EUR"


def test_alerts():
    lines, example = run("alerts.py", 300)
    events = [*map(json.loads, example["events"](300))]
    requests = [event["http"] for event in events if "http" in event]
    disks = [disk for event in events for disk in event.get("host", {}).get("disks", [])]
    errors = sum(each["status"] == 503 and each["path"] == "/pay" for each in requests)
    full = sum((disk["used"], disk["size"]) == (95, 100) for disk in disks)
    assert errors and full
    assert lines[0] == "misspelt: refused: there is no method `startwith`; did you mean `startswith`?"
    assert lines[1].startswith("greedy: switched off: the memory limit")
    assert f"server error: {errors} alerts, {sum(each['status'] == '502' for each in requests)} failures" in lines
    assert f"disk: {full} alerts, {sum(disk['size'] == 0 for disk in disks)} failures" in lines
    assert len(lines) == len(example["FILTERS"])
