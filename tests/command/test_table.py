"""`pinfold table`: adding columns, choosing rows, and converting files."""

import csv
import gzip
import json
import os
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from pinfold.cli import sources

ORDERS = "id,phone,price,qty,day\n007,+15550100,19.90,2,31/01/2025\n008,,0.10,30,01/02/2025\n"
HEADER, FIRST, SECOND = ORDERS.splitlines()


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        ([], [HEADER, FIRST, SECOND]),
        (["--add", "total=Decimal(price) * qty"], [f"{HEADER},total", f"{FIRST},39.80", f"{SECOND},3.00"]),
        (["--add", "qty=qty + 1", "--keep", "qty,id"], ["qty,id", "3,007", "31,008"]),
        (["--add", "a=qty * 2", "--add", "b=a + 1", "--keep", "b"], ["b", "5", "61"]),
        (["--where", "qty > 5"], [HEADER, SECOND]),
        (["--where", "qty > 5", "--where", "price > 1"], [HEADER]),
        (["--where", "phone", "--keep", "id"], ["id", "007"]),
        (["--add", "a=qty * 2", "--where", "a < 9", "--keep", "a"], ["a", "4"]),
        (["--add", "a=1 / (qty - 2)", "--where", "qty != 2", "--keep", "a"], ["a", repr(1 / 28)]),
        (["--drop", "phone, price", "--drop", "DAY"], ["id,qty", "007,2", "008,30"]),
        (["--add", "s=f'{price}: {price * qty:.1f}'", "--keep", "s"], ["s", "19.90: 39.8", "0.10: 3.0"]),
        (["--add", "m=day.month", "--keep", "day,m"], ["day,m", "31/01/2025,1", "01/02/2025,2"]),
        (["--add", "n=qty * k", "--set", "k=10", "--keep", "n", "-o", "-"], ["n", "20", "300"]),
        (["--add", "n=qty * 2", "--type", "qty=str", "--keep", "n"], ["n", "22", "3030"]),
        (["--add", "n=price * qty", "--type", "price=decimal", "--keep", "n"], ["n", "39.80", "3.00"]),
        (["--add", "n=qty if qty > 5 else 'few'", "--keep", "n"], ["n", "few", "30"]),
        (["--add", "n=[qty + 0, 1]", "--keep", "n"], ["n", '"[2,1]"', '"[30,1]"']),
    ],
)  # fmt: skip
def test_columns_and_rows(table, words, lines):
    assert table(*words, csv=ORDERS) == (0, lines, "")


def test_rules_from_a_file(table):
    Path("rules.toml").write_text('net = "qty * 2"\nband = """\nif net > 9:\n    return "big"\nreturn "small"\n"""\n')
    ran = table("--rules", "rules.toml", "--add", "n=len(band)", "--keep", "net,band,n", csv=ORDERS)
    assert ran == (0, ["net,band,n", "4,small,5", "60,big,3"], "")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--add", "qty > 1"], 2, "NAME=FORMULA"),
        (["--add", "a=1", "--add", "a=2"], 2, "added twice"),
        (["--keep", "id", "--drop", "qty"], 2, "--keep"),
        (["--type", "id=money"], 2, "decimal"),
        (["-o", "out.xlsx"], 2, ".parquet"),
        (["--keep", "prise"], 1, "did you mean `price`"),
        (["--add", "a=prise * 2"], 1, "`price`"),
        (["--rules", "absent.toml"], 1, "cannot read absent.toml"),
        (["--drop", HEADER], 1, "no columns"),
        (["--add", "a=1 / (qty - 30)", "--where", "qty > 5"], 3, "row 1"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_output_as_it_was(table, words, status, said):
    Path("out.csv").write_text("before")
    ran = table("-o", "out.csv", *words, csv=ORDERS)
    assert (ran.status, ran.lines) == (status, []) and said in ran.said
    assert Path("out.csv").read_text() == "before" and sorted(os.listdir()) == ["in.csv", "out.csv"]


def test_a_file_may_be_rewritten_in_place(table):
    assert table("--add", "n=x + 1", "-o", "in.csv", csv="x\n1\n").status == 0
    assert Path("in.csv").read_text() == "x,n\n1,2\n"


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.csv.gz", "out.jsonl.zst"])
def test_any_text_survives_each_format(table, name):
    rows = [["a'b", 'c "d"', "e,f"], ["007", "two\nlines", "\ttab"], ["é\u2028", "=1+1", "back\\slash\x01"]]
    with open("in.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    assert table("in.csv", "-o", name).status == table(name, "-o", "back.csv.gz").status == 0
    with gzip.open("back.csv.gz", "rt", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == rows


def test_only_computed_text_that_a_spreadsheet_would_run_is_marked(table):
    ran = table("--add", "t=s.strip()", csv="s\n=1+1\n-5\n+1.5e3\n@x\n-a\n")
    assert ran.lines == ["s,t", "=1+1,'=1+1", "-5,-5", "+1.5e3,+1.5e3", "@x,'@x", "-a,'-a"]


def test_types_in_parquet_and_json(table):
    types = ["--type", "price=decimal", "--type", "qty=int", "--type", "day=date", "--add", "big=qty > 5"]
    assert table(*types, "-o", "out.parquet", csv=ORDERS).status == table(*types, "in.csv", "-o", "a.jsonl").status == 0
    assert parquet.read_table("out.parquet").to_pylist()[0] == {
        "id": "007", "phone": "+15550100", "price": Decimal("19.90"), "qty": 2, "day": date(2025, 1, 31), "big": False,
    }  # fmt: skip
    last = '{"id":"008","phone":null,"price":0.10,"qty":30,"day":"2025-02-01","big":true}'
    assert Path("a.jsonl").read_text().splitlines()[1] == last


def test_parquet_columns_keep_their_types(table):
    given = pa.table({
        "at": pa.array([0, 10**6], pa.timestamp("us", "Asia/Tokyo")), "n": pa.array([1, 2], pa.int8()),
        "tags": [["a"], None], "kind": pa.array(["x", "y"]).dictionary_encode(), "when": [datetime(2025, 1, 2, 3)] * 2,
    })  # fmt: skip
    parquet.write_table(given, "in.parquet")
    assert table("in.parquet", "--where", "n < 2 and kind == 'x'", "-o", "out.parquet").status == 0
    assert parquet.read_table("out.parquet").equals(parquet.read_table("in.parquet").slice(0, 1))
    assert table("in.parquet").lines[1] == '1970-01-01 09:00:00+09:00,1,"[""a""]",x,2025-01-02 03:00:00'


def test_a_late_cell_changes_no_row_and_repeats_none(table, monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", 2048)
    text = "x\n" + "1\n" * 5000 + "0.5\n"
    expected = ["x,y", *["1,2.0"] * 5000, "0.5,1.0"]
    assert table("--add", "y=x * 2", csv=text).lines == expected
    assert table("--add", "y=x * 2", "-o", "out.csv", csv=text).status == 0
    assert Path("out.csv").read_text().splitlines() == expected


@pytest.mark.parametrize("on_error", ["raise", "null"])
@pytest.mark.parametrize("cell", ["3", "1e-30", "1e40", "NaN"])
def test_a_decimal_in_text_is_as_python_spells_it(table, cell, on_error):
    ran = table("--add", "y=1 / Decimal(x)", "--keep", "y", "--on-error", on_error, csv=f"x,z\n2,0\n{cell},0\n")
    assert ran == (0, ["y", "0.5", str(1 / Decimal(cell))], "")


def test_serial_dates(table):
    refused = table("--add", "y=day.year", csv="day,n\n45688,1\n")
    assert refused.status == 1 and "`45688`" in refused.said and "--date-format serial" in refused.said
    assert table("in.csv", "--add", "y=day.isoformat()", "--date-format", "serial").lines[1] == "45688,1,2025-01-31"


def test_an_ascii_locale(tmp_path):
    (tmp_path / "in.csv").write_text("name\né\n", encoding="utf-8")
    locale = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    words = [sys.executable, "-m", "pinfold", "eval", "name + 'ü'", "in.csv"]
    assert subprocess.run(words, cwd=tmp_path, env=locale, capture_output=True, check=True).stdout.decode() == "éü\n"


LINES = '{"id": "007", "price": 1.50, "n": 2}\n{"n": 3, "price": 0.1234567890123456789, "note": null}\n'


@pytest.mark.parametrize(
    "saved",
    [
        LINES,
        "\ufeff" + LINES,
        LINES.replace("\n", "\r\n"),
        "\n" + LINES.replace("\n", "\n \n"),
        LINES.replace("\n", "\r"),
    ],
    ids=["plain", "byte order mark", "crlf", "empty lines", "cr"],
)
def test_json_lines_keep_their_digits_and_their_keys(table, saved):
    assert table("--add", "t=Decimal(price) * n", "-o", "out.jsonl", csv=saved) == (0, [], "")
    assert [json.loads(line, parse_float=Decimal) for line in Path("out.jsonl").read_text().splitlines()] == [
        {"id": "007", "price": Decimal("1.5"), "n": 2, "t": 3},
        {"price": Decimal("0.1234567890123456789"), "n": 3, "note": None, "t": Decimal("0.3703703670370370367")},
    ]  # fmt: skip
    assert table("in.csv", "--keep", "price,id").lines == ["price,id", "1.50,007", "0.1234567890123456789,"]


def test_a_whole_number_among_floats_is_shown_as_it_is(table):
    saved = '{"p": 2}\n{"p": 1.5}\n{"p": 9007199254740993}\n'
    found = table("--add", "s=f'n{p}'", "--add", "half=p / 2", "--keep", "s,half", csv=saved).lines
    assert found == ["s,half", "n2,1.0", "n1.5,0.75", f"n9007199254740993,{9007199254740993 / 2}"]


@pytest.mark.parametrize(
    ("late", "words", "ends"),
    [
        ('{"x": 1, "y": 2}', [], ["x,y", "1,2"]),
        ('{"x": 1, "y": 2}', ["--where", "y"], ["x,y", "1,2"]),
        ('{"x": 1.5}', ["--add", "z=x * 2"], ["x,z", "1.5,3.0"]),
        ('{"x": "3"}', ["--add", "z=x * 2"], ["x,z", "3,6"]),
        ('{"x": "a \\" 1.50"}', [], ["x", '"a "" 1.50"']),
        ('{"x": 18446744073709551617}', [], ["x", "18446744073709551617"]),
        ('{"x": 1, "u": {"a": [4]}}', ["--add", "x=u and u.a[0]", "--drop", "u"], ["x", "4"]),
    ],
)
@pytest.mark.parametrize("into", ["-", "out.csv"])
def test_a_late_line_may_have_another_shape(table, monkeypatch, late, words, ends, into):
    monkeypatch.setattr(sources, "_BATCH_ROWS", 1024)
    ran = table(*words, "-o", into, csv='{"x": 1}\n' * 3000 + late)
    lines = ran.lines if into == "-" else Path(into).read_text().splitlines()
    assert (ran.said, [lines[0], lines[-1]], len(lines)) == ("", ends, 2 if "--where" in words else 3002)


@pytest.mark.parametrize(
    ("values", "formula", "results"),
    [
        ([{"k": 1}, {"j": 2, "i": 3}, {}], "['k' in a, len(a)]", [[True, 1], [False, 2], [False, 0]]),
        ([[1, "x"], [2.5]], "a[-1]", ["x", 2.5]),
        ([1, "x", {"k": None}], "a", [1, "x", {"k": None}]),
        ([{"p": 1.1}], "str(Decimal(a.p) * 3)", ["3.3"]),
        ([{"k": 1}], "{'t': Decimal(a.k) / 2, 'n': float('nan')}", [{"t": 0.5, "n": None}]),
    ],
)
def test_each_line_of_json_has_its_own_values(table, values, formula, results):
    text = "".join(json.dumps({"a": each}) + "\n" for each in values)
    assert table("--add", f"b={formula}", "-o", "out.jsonl", csv=text) == (0, [], "")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == [
        {"a": a, "b": b} for a, b in zip(values, results, strict=True)
    ]


def test_nested_json_becomes_structs_with_no_number_lost(table):
    assert table("-o", "out.parquet", csv='{"a": {"x": 1}}\n' * 3000 + '{"a": {"y": [2]}}').status == 0
    assert parquet.read_table("out.parquet")["a"][-1].as_py() == {"x": None, "y": [2]}
    assert table("-o", "out.parquet", csv='{"a": {"x": 18446744073709551615}}').status == 1


def test_the_rarer_types_of_parquet_as_text(table):
    wide, short = pa.array([Decimal("1.10")], pa.decimal256(50, 2)), pa.array([1.5], "f4").cast("f2")
    parquet.write_table(pa.table({"a": wide, "b": short, "c": pa.array([90], pa.duration("s"))}), "in.parquet")
    assert table("in.parquet").lines == ["a,b,c", "1.10,1.5,0:01:30"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"x": 1}\n{"x": \n', "line 2"),
        ('{"x": 1}\n' * 3000 + "[1]\n", "one JSON object"),
        ('[{"x": 1},\n{"x": 2}]', "one JSON value"),
        ('{\n  "x": 1\n}\n', "one JSON value"),
    ],
    ids=["cut short", "a late list", "an array", "indented"],
)
def test_what_is_not_json_lines_is_named(table, text, said):
    refused = table(csv=text)
    assert (refused.status, refused.lines) == (1, []) and said in refused.said
