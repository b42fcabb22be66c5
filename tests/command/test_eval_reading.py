"""How `pinfold eval` reads a CSV file: its layout, the types of its cells, and what it will not guess."""

import gzip
from pathlib import Path

import pyarrow as pa
import pytest

from pinfold.cli.sources import TextFile

PLAIN = "name,unit price,qty\né,1.5,2\nb,0.25,1200\n"
LAYOUTS = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 1),
    "byte order mark": "\ufeff" + PLAIN,
    "no last newline": PLAIN.rstrip(),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "semicolons": "sep=;\nname;unit price;qty\né;1,5;2\nb;0,25;1 200\n",
    "titles": '\nStock, by "name"\r\n'.replace("\r", "") + "qty\n\n" + PLAIN,
    "titles and crlf": ("Stock\n\n\n" + PLAIN).replace("\n", "\r\n"),
    "empty rows": PLAIN.replace("\nb", "\n\n,,\nb") + "\n\n",
    "spaces": PLAIN.replace("name,unit price,qty", "qty,name,unit price").replace("é,1.5,2", "2,é,1.5")
    .replace("b,0.25,1200", "1200,b,0.25").replace(",", ", "),
    "quotes": 'name,"unit price",qty,"a\nnote"\n"é","1.5",2,"x,""y""\nz"\nb,0.25,1200,5" pipe\n',
    "header case": PLAIN.replace("name,unit price,qty", "Name,Unit  Price,QTY"),
    "unused twins": "x,name,x,unit_price,qty,\n1,é,,1.5,2,\n1,b,,0.25,1200,\n",
    "gzip": gzip.compress(PLAIN.encode()),
    "zstd": pa.compress(PLAIN.encode(), "zstd", asbytes=True),
}  # fmt: skip
TOTAL = "f'{name} {unit_price * qty}'"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(evaluate, layout):
    assert evaluate(TOTAL, csv=LAYOUTS[layout]) == (0, ["é 3.0", "b 300.0"], "")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(evaluate, encoding):
    refused = evaluate(TOTAL, csv=PLAIN.encode(encoding))
    assert refused.status == 1 and "--encoding" in refused.said
    assert evaluate(TOTAL, "--encoding", encoding, csv=PLAIN.encode(encoding)).lines == ["é 3.0", "b 300.0"]


@pytest.mark.parametrize("name", ["a*.csv", "[a].csv", "it's.csv", "-dash", "plain.gz", "qty=9/b\\?.csv", "\udcff.csv"])
def test_a_file_name_means_only_that_file(evaluate, name):
    Path("qty=9").mkdir()
    Path("a.csv").write_text("qty\n0\n")
    Path(name).write_text(PLAIN, encoding="utf-8")
    assert evaluate("qty", name) == (0, ["2", "1200"], "")


def column(cells):
    return "x;other\n" + "".join(f"{cell};1\n" for cell in cells.split("|"))


@pytest.mark.parametrize(
    ("cells", "formula", "expected"),
    [
        ("1|-2|+3|9007199254740993", "+x", "1|-2|3|9007199254740993"),
        ("1|2.5|1e3|.5|NaN|-inf", "+x", "1.0|2.5|1000.0|0.5|nan|-inf"),
        ("1.234,5|2", "+x", "1234.5|2.0"),
        ("1,234.5|1'000", "+x", "1234.5|1000.0"),
        ("1,234,567|1,234", "+x", "1234567|1234"),
        (" 7 |N/A||null", "(x or 0) + 1", "8|1|1|1"),
        ("1.50|+15550100|1e3|1,234", "x", "1.50|+15550100|1e3|1,234"),
        ("1.50|2", "f'{x} {x:.1f}'", "1.50 1.5|2 2.0"),
        ("0.1|1.005", "Decimal(x) * 3", "0.3|3.015"),
        ("1.234,50|2", "Decimal(x)", "1234.50|2"),
        ("01|1", "{'01': 'a', '1': 'b'}[x]", "a|b"),
        ("01|2", "{1: 'a', 2: 'b'}[x]", "a|b"),
        ("NA|DE", "x", "NA|DE"),
        ("none|-", "x", "none|-"),
        ("|", "x is None", "True|True"),
        ("01234|56789", "x", "01234|56789"),
        ("01|02", "x * 2", "2|4"),
        ("12345|56789", "x == '12345'", "True|False"),
        ("12345|56789", "x in ('1', '56789')", "False|True"),
        ("05|7", "x == 5", "True|False"),
        ("1|1_000|0x1F", "x", "1|1_000|0x1F"),
        ("1|18446744073709551617", "x", "1|18446744073709551617"),
        ("ab|c", "x * 2", "abab|cc"),
        ("TRUE|false", "not x", "False|True"),
        ("2024-02-29|2024-3-1", "x + timedelta(1)", "2024-03-01|2024-03-02"),
        ("2024-02-29", "x[:4]", "2024"),
        ("2024-02-29T10:30|2024-03-01", "x + timedelta(0)", "2024-02-29 10:30:00|2024-03-01 00:00:00"),
        ("2024-02-29T23:30:00-02:00", "x + timedelta(0)", "2024-02-29 23:30:00-02:00"),
        ("2024-02-29T23:30-02:00|2024-02-29T01:00Z", "x.hour", "23|1"),
        ("01/02/2024|13/02/2024", "x.isoformat()", "2024-02-01|2024-02-13"),
        ("01/02/2024|02/13/2024", "x.isoformat()", "2024-01-02|2024-02-13"),
        ("01.02.2024 13:05", "x.isoformat()", "2024-02-01T13:05:00"),
        ("Feb 1, 2024", "f'{x}: {x:%d/%m}'", "Feb 1, 2024: 01/02"),
    ],
)
def test_cells(evaluate, cells, formula, expected):
    assert evaluate(formula, csv=column(cells)) == (0, expected.split("|"), "")


@pytest.mark.parametrize(
    ("cells", "formula", "said", "flags", "expected"),
    [
        ("1,234|2", "+x", "`1,234` in the column `x` (row 0) can be read two ways", ["--decimal", ","], "1.234|2.0"),
        ("1.234|2", "+x", "--decimal", ["--decimal", ","], "1234|2"),
        ("01/01/2024|01/02/2024", "x.month", "`01/02/2024`", ["--date-format", "%d/%m/%Y"], "1|2"),
        ("1|2.5|oops", "x * 2", "`oops` in the column `x` (row 2)", ["--on-error", "null"], "2.0|5.0|"),
        ("5|6|oops", "x in (5, 7)", "`oops`", ["--null", "oops"], "True|False|False"),
        ("10|9|?", "x > other", "--null '?'", ["--null", "?", "--nulls", "propagate"], "True|True|"),
        ("1|99999999999999999999", "x + 1", "not a 64-bit number", ["--on-error", "null"], "2|"),
        ("2024-02-29|2024-02-30", "x.day", "`2024-02-30` in the column `x` (row 1)", ["--on-error", "null"], "29|"),
    ],
)
def test_what_is_not_guessed_and_the_flag_that_settles_it(evaluate, cells, formula, said, flags, expected):
    refused = evaluate(formula, csv=column(cells))
    assert (refused.status, refused.lines) == (1, []) and said in refused.said
    assert evaluate(formula, *flags, csv=column(cells)) == (0, expected.split("|"), "")


@pytest.mark.parametrize(
    ("cells", "said"), [("$1.50|$2", "lstrip('$')"), ("(1)|(2)", "its sign"), ("1,234|2|oops", "two ways")]
)
def test_on_error_null_does_not_hide_a_column_that_cannot_be_read(evaluate, cells, said):
    refused = evaluate("x * 2", "--on-error", "null", csv=column(cells))
    assert refused.status == 1 and said in refused.said


@pytest.mark.parametrize(
    ("usual", "late", "formula", "ends"),
    [
        ("1", "2.5", "+x", ["1.0", "2.5"]),
        ("1", "007", "x", ["1", "007"]),
        ("1", "007", "x + 1", ["2", "8"]),
        ("1", " NA", "(x or 0) + 1", ["2", "1"]),
        ("1", "A7", "x", ["1", "A7"]),
        ("", "3", "x is None or x + 1 > 4", ["True", "False"]),
        ("1,234", "1,5", "+x", ["1.234", "1.5"]),
        ("01/02/2024", "01/13/2024", "x.month", ["1", "1"]),
        ("2024-01-02", "2024-01-02 03:00", "x.hour", ["0", "3"]),
    ],
)
def test_a_late_cell_decides_for_the_whole_column(evaluate, usual, late, formula, ends):
    status, lines, _ = evaluate(formula, csv=column(f"{usual}|" * 5000 + late))
    assert (status, len(lines), [lines[0], lines[-1]]) == (0, 5001, ends)


@pytest.mark.parametrize(
    ("late", "said"),
    [(b"oops,1", "(row 100000)"), (b"1", "line 100002"), (b"1,2,3", "line 100002"), (b"1,\xe9", "--encoding")],
)
def test_a_late_fault_is_named_before_any_result_is_printed(evaluate, late, said):
    refused = evaluate("x * 2", csv=b"x,y\n" + b"1,1\n" * 100_000 + late + b"\n")
    assert (refused.status, refused.lines) == (1, []) and said in refused.said


def test_a_clean_file_is_typed_in_one_pass(evaluate, monkeypatch):
    passes, stream = [], TextFile.stream
    monkeypatch.setattr(TextFile, "stream", lambda *given: passes.append(given) or stream(*given))
    csv = "n,x,day,s\n" + "1,2.5,13/01/2024,a\n" * 5000
    assert evaluate("n * x + day.day + len(s)", "-o", "out.csv", csv=csv).status == 0
    assert set(Path("out.csv").read_text().split()) == {"result", "16.5"} and len(passes) == 1


@pytest.mark.parametrize(
    ("csv", "formula", "expected"),
    [
        ("x\n1\n\n3\n", "x", ["1", "", "3"]),
        ("x\n1,5\n2\n", "+x", ["1.5", "2.0"]),
        ("x\nSmith, Jo\n", "x", ["Smith, Jo"]),
        ("x,y\n", "x * y", []),
        ("x,y", "x.year + len(y)", []),
        ("x,y\n1,2\n3,4\n", "7", ["7", "7"]),
        ("x,y\n1.234,2\n", "x", ["1.234"]),
        ("E,pi\n1,3\n", "round(e) + pi", ["6"]),
        ("a,A\n1,2\n", "a * 10 + A", ["12"]),
        ("Rate (%),2024\n5,1\n", "col('Rate (%)') + col('2024')", ["6"]),
    ],
)
def test_small_and_odd_tables(evaluate, csv, formula, expected):
    assert evaluate(formula, csv=csv) == (0, expected, "")


@pytest.mark.parametrize(
    ("csv", "said"),
    [
        ("", "no header line"),
        ("price,qty\n1,2\n3\n4,5\n", "line 3"),
        ("price,qty\n1,2,3\n4,5,6\n", "line 2"),
        ('price,qty\n1,"2\n3,4\n', "quote"),
        ("price,price\n1,2\n", "2 columns named `price`"),
        ("prise,qty\n1,2\n", "`prise`"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1\x15 but no more", "cannot read in.csv"),
        (gzip.compress(b"price\n" + b"1\n" * 99, mtime=0)[:-12], "cannot read in.csv"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(evaluate, csv, said):
    refused = evaluate("price", csv=csv)
    assert (refused.status, refused.lines) == (1, []) and said in refused.said
