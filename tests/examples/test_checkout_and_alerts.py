"""The pricing and alert examples print what plain Python works out from the same data."""

import json
import re
import runpy
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

from support.random_values import reference

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, size):
    path = str(EXAMPLES / name)
    done = subprocess.run([sys.executable, path, str(size)], capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines(), runpy.run_path(path)


def total_by_python(rules, record):
    needs = {name: rules.keys() & re.findall(r"\w+", text) for name, text in rules.items()}
    values = record | {"ROUND_HALF_UP": "ROUND_HALF_UP"}
    for name in TopologicalSorter(needs).static_order():
        values[name] = reference(re.sub(r"\* (0\.\d+)", r"* Decimal('\1')", rules[name]))(values)
    return values["total"]


def test_checkout():
    lines, example = run("checkout.py", 8)
    rules_of, checkout_of = example["rules_of"], example["checkout_of"]
    assert len(rules_of(0)) == 20
    revenue = sum(total_by_python(rules_of(number % 8), checkout_of(number)) for number in range(40))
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
