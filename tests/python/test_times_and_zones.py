"""Times and zones in formulas and on columns, what is refused of them, and their limits."""

import pickle
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest

import pinfold

OSLO = ZoneInfo("Europe/Oslo")
NAIVE, ZONED = datetime(2030, 10, 27, 0, 30), datetime(2030, 10, 27, 2, 30, tzinfo=OSLO)
LIMITS = pinfold.Limits(seconds=0.2, memory=16 << 20)


@pytest.mark.parametrize("types", [None, {"t": datetime}])
@pytest.mark.parametrize(
    "text",
    [
        "t.astimezone(ZoneInfo('Asia/Tokyo'))", "t.astimezone(timezone.utc).hour", "t.replace(tzinfo=timezone.utc)",
        "t.replace(tzinfo=None)", "t.tzinfo", "t.tzinfo.key", "t.tzinfo is None", "t.fold", "t.timestamp()", "t.time()",
        "t.timetz()", "time(1) <= t.time() < time(9, 30)", "t.time().hour", "t.time().replace(minute=1)",
        "t.isocalendar()", "t.isocalendar().week", "[t.isocalendar()[:2]]", "t.utcoffset().total_seconds()",
        "t == datetime(2030, 10, 27, 0, 30, tzinfo=timezone.utc)", "t.isoformat(' ', 'hours')",
        "t - datetime.strptime('2030 +0100', '%Y %z')", "datetime.combine(t.date(), time(9), t.tzinfo)",
        "{t.tzinfo: t.time()}", "timezone(timedelta(hours=1), 'A')", "divmod(t - t.replace(day=1), timedelta(7))",
        "datetime.fromtimestamp(0, t.tzinfo) < datetime.max.replace(tzinfo=timezone.utc)", "date.fromordinal(5)",
    ],
)  # fmt: skip
def test_a_formula_needs_no_import_and_gives_the_real_values(text, types):
    expected = eval(
        text, {each.__name__: each for each in (date, datetime, time, timedelta, timezone, ZoneInfo)}, {"t": ZONED}
    )
    formula = pinfold.formula(text, types)
    for each in (formula, pickle.loads(pickle.dumps(formula))):
        found = each.row({"t": ZONED})
        assert (type(found), repr(found)) == (type(expected), repr(expected))


def test_the_hosts_times_and_zones_are_values():
    formula = pinfold.formula("(t.astimezone(zone).time() > opens, t.tzinfo == zone, str(zone), zone)")
    assert formula(t=ZONED, zone=OSLO, opens=time(2)) == (True, True, "Europe/Oslo", OSLO)


def test_inputs_may_have_the_names_of_classes():
    record = {"time": {"max": 3}, "datetime": ZONED, "timezone": "x"}
    formula = pinfold.formula("(time.max, datetime.time(), datetime.tzinfo, datetime.timestamp(), timezone.upper())")
    assert formula.row(record) == (3, time(2, 30), OSLO, ZONED.timestamp(), "X")


def test_an_instant_stays_one():
    stamp = pd.Timestamp("2030-10-27 00:30:00.000000007", tz="UTC")
    moved = pinfold.formula("t.astimezone(ZoneInfo('Europe/Oslo')) + timedelta(hours=1)")(stamp)
    assert (moved.hour, moved.fold, moved.nanosecond) == (2, 1, 7)
    assert pinfold.formula("t.replace(tzinfo=ZoneInfo('UTC')) == t == t.replace(day=27)")(stamp) is True
    assert pinfold.formula("t.timestamp()")(stamp) == stamp.timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "zoned.astimezone(ZoneInfo('Asia/Tokyo'))",
        "naive.replace(tzinfo=ZoneInfo('Asia/Tokyo'))",
        "naive.replace(2030, 1, 1, 0, 0, 0, 0, ZoneInfo('Asia/Tokyo'))",
        "datetime(2030, 1, naive.day, tzinfo=ZoneInfo('Asia/Tokyo'))",
        "datetime(2030, 1, naive.day, 0, 0, 0, 0, ZoneInfo('Asia/Tokyo'))",
        "zoned.replace(tzinfo=None)",
        "zoned == datetime(2030, 1, 1, 0, 0, 0, 0, timezone.utc)",
        "zoned.replace(tzinfo=None) == naive",
        "zoned.time()",
        "zoned.timestamp()",
        "naive.isocalendar().week",
    ],
)
def test_a_column_has_the_zone_of_its_values(text):
    record = {"naive": NAIVE, "zoned": ZONED}
    table = pa.table({name: [value] for name, value in record.items()})
    formula = pinfold.formula(text)
    expected = str(formula.row(record))
    assert str(formula.columns(table).to_pylist()[0]) == expected
    assert str(formula.columns(table.to_pandas()).tolist()[0]) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("datetime.now()", "pass the time as an input"),
        ("date.today()", "pass the time as an input"),
        ("import datetime\ndatetime.datetime.utcnow()", "pass the time as an input"),
        ("from datetime import datetime\nclock = datetime.now\nclock()", "pass the time as an input"),
        ("date.fromtimestamp(0)", "timezone.utc"),
    ],
)
def test_there_is_no_clock(text, advice):
    with pytest.raises(pinfold.CompileError, match=advice):
        pinfold.formula(text, {})


def uncaught(expression, **record):
    text = f"try:\n    x = {expression}\nexcept Exception:\n    x = None\nx"
    return pinfold.formula(text, limits=LIMITS).row(record)


@pytest.mark.parametrize(
    "text",
    [
        "naive.timestamp()", "naive.astimezone(timezone.utc)", "zoned.astimezone()", "datetime.fromtimestamp(0)",
        "ZoneInfo('localtime')",
    ],
)  # fmt: skip
def test_nothing_uses_the_machines_zone(text):
    with pytest.raises(ValueError, match="machine"):
        uncaught(text, naive=NAIVE, zoned=ZONED)


@pytest.mark.parametrize("text", ["t.astimezone(zone)", "own.timestamp()", "own.utcoffset()", "str(own.tzinfo)"])
def test_a_zone_of_the_hosts_own_class_is_not_asked(text):
    class Own(tzinfo):
        def utcoffset(self, moment):
            pytest.fail("the host's method ran")

    with pytest.raises(TypeError, match="Own"):
        uncaught(text, t=ZONED, zone=Own(), own=NAIVE.replace(tzinfo=Own()))


def test_a_key_is_no_path(tmp_path):
    for key in (str(tmp_path / "zone"), "../zone", "Europe/../UTC", "Europe//Oslo"):
        with pytest.raises(ValueError, match="a name such as"):
            pinfold.formula("ZoneInfo(key)")(key)
    for key in ("zone.tab", "Europe", "a" * 10**6, "a\0"):
        with pytest.raises(KeyError, match="No time zone found"):
            pinfold.formula("ZoneInfo(key)")(key)


@pytest.mark.parametrize(
    "text",
    [
        "datetime.strptime('1' * 40 + ' ' * 10**5, '%f%j%d%m%H%I%M%S%U%W%V x')",
        "datetime.strptime('a', ' a' * 10**5)",
        "[datetime.strptime(str(n) + ' 1', str(n) + ' %d') for n in range(10**6)]",
        "timezone(timedelta(0), 'a' * 10**6)",
        "time(1).strftime('%2000Y' * 20_000)",
        "f'{time(1):{\"%c\" * 300_000}}'",
        "datetime.fromisoformat('2030-01-01T00:00:00.' + '0' * 100 + '+01:00')",
    ],
)
def test_costly_uses_meet_the_limits(text):
    with pytest.raises(pinfold.LimitExceeded):
        uncaught(text)


def test_looking_for_zones_without_end_meets_the_limits():
    text = "for n in range(10**9):\n    try:\n        ZoneInfo(f'a/b{n}')\n    except KeyError:\n        pass\n0"
    with pytest.raises(pinfold.LimitExceeded):
        pinfold.formula(text, limits=LIMITS)()


def test_a_week_of_the_calendar_is_the_same_key_as_its_tuple():
    """CPython 3.14 hashes such a week as 0, so it cannot be the oracle."""
    assert pinfold.formula("{(2026, 53, 5): 2}[day.isocalendar()]")(date(2027, 1, 1)) == 2
