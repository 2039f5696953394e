"""Dates, times, numbers and expressions, a column at a time."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.ingest.landing.expressions import columns_read, evaluate, sandbox
from fincrime_graph.ingest.landing.numbers import COMMA, read_numbers
from landing_support import SEEDS

EXAMPLES = read_rows(SEEDS / "date_formats.csv", ["format", "example"]).to_pydict()
FORMATS = tuple(EXAMPLES["format"])
CON = sandbox()


def text(*values):
    return pa.chunked_array([values], pa.string())


def dates(*values, settled=None, formats=FORMATS):
    return DateReader(formats, set() if settled is None else settled).dates(text(*values)).to_pylist()


def money(*values, declared=None, settled=None, point_is_usual=True):
    settled = set() if settled is None else settled
    options = {"declared": declared, "settled": settled, "point_is_usual": point_is_usual}
    return read_numbers(text(*values), "money", CON, **options).to_pylist()


@pytest.mark.parametrize("example", EXAMPLES["example"])
def test_every_accepted_format_reads_its_example(example):
    assert dates(example, None) == [date(2006, 3, 23), None]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%d-%m", "%Y/%d/%m", "%m/%d/%Y", "%d/%m/%Y", "%d-%m-%Y", "%Y%m%d", "%d-%b-%Y"]
)
def test_dates_come_back_as_they_were_written(form):
    dice = random.Random(form)
    days = [date(1900, 1, 1) + timedelta(dice.randrange(45_000)) for _ in range(200)]
    assert dates(*(day.strftime(form) for day in days)) == days


def test_one_date_settles_the_column_and_is_remembered():
    settled = set()
    assert dates("1/2/2000", "25/2/2000", settled=settled) == [date(2000, 2, 1), date(2000, 2, 25)]
    assert dates("3/4/2000", settled=settled) == [date(2000, 4, 3)]
    with pytest.raises(Refusal, match="M/D/YYYY, where earlier files had D/M/YYYY"):
        dates("3/4/2000", "2/25/2000", settled=settled)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1/2/2000", "3/3/2000"], "ambiguous"),
        (["2000-1-2"], "ambiguous"),
        (["25/2/2000", "2/25/2000"], "mixes"),
    ],
)
def test_a_column_that_cannot_settle_its_order_is_refused(values, message):
    with pytest.raises(Refusal, match=message):
        dates(*values)


def test_a_declared_format_needs_no_evidence():
    assert dates("1/2/2000", "25/2/2000", formats=("M/D/YYYY",)) == [date(2000, 1, 2), None]
    assert dates("2000-01-02", formats=("YYYY-D-M",)) == [date(2000, 2, 1)]


def test_impossible_dates_are_empty_and_flip_nothing():
    found = dates("1980-05-17", "1980-01-02", "1980-13-01", "1980-02-30", "1/2/80", "0000-00-00", "soon")
    assert found == [date(1980, 5, 17), date(1980, 1, 2), None, None, None, None, None]


@pytest.mark.parametrize("company", [[], ["no time"]], ids=["alone", "beside a bad value"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2024-07-13 10:00:00", "2024-07-13 09:00"),
        ("2024-01-13T10:00", "2024-01-13 10:00"),
        ("2024-07-13", "2024-07-12 23:00"),
        ("2024-07-13T10:00:00Z", "2024-07-13 10:00"),
        ("2024-07-13T00:30:00.25+05:30", "2024-07-12 19:00:00.25"),
        ("2024-07-13 10:00:00-0330", "2024-07-13 13:30"),
        ("7/13/2024 12:05 am", "2024-07-12 23:05"),
        ("13-JAN-2024 1:05:09 PM UTC", "2024-01-13 13:05:09"),
        ("2024-07-13 25:00:00", None),
    ],
)
def test_times_become_utc(value, expected, company):
    times = DateReader(FORMATS, set()).times(text(value, *company), "Europe/London", CON)
    assert times.to_pylist() == [expected and datetime.fromisoformat(expected)] + [None] * len(company)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("-1234.5", "-1234.5"),
        ("1,234.50", "1234.5"),
        ("1.234,50", "1234.5"),
        ("1\u202f234,5", "1234.5"),
        ("1'234.5", "1234.5"),
        ("12,34,567.00", "1234567"),
        ("１２.５", "12.5"),
        ("(12.00)", "-12"),
        ("12.00-", "-12"),
        ("\u221212", "-12"),
        ("-€12.10", "-12.1"),
        ("12.300000000000001", "12.3"),
        ("99999999999999.9999", "99999999999999.9999"),
        ("100000000000000", None),
        ("0.12345", None),
        ("(-12)", None),
        ("1,2,3", None),
        ("NaN", None),
    ],
)
def test_money_is_exact_or_refused(value, expected):
    assert money(value) == [expected and Decimal(expected)]
    assert money(value, "x") == [expected and Decimal(expected), None]


def test_the_decimal_mark_is_settled_for_the_column():
    settled = set()
    assert money("1,234", "0,5", settled=settled) == [Decimal("1.234"), Decimal("0.5")]
    assert money("1.234", settled=settled) == money("1.234", declared=COMMA) == [1234]
    assert money("1,234", "0.5") == [1234, Decimal("0.5")]
    with pytest.raises(Refusal, match="ambiguous"):
        money("1,234", "5")
    with pytest.raises(Refusal, match="ambiguous"):
        money("1.234", point_is_usual=False)
    with pytest.raises(Refusal, match="mixes"):
        money("1,5", "1.5")


@pytest.mark.parametrize(
    "expression",
    [
        "(select 1)",
        "1; select 2",
        "max(a)",
        "a) from x --",
        "lag(a) over ()",
        "now()",
        "random()",
        "read_text('x')",
    ],
)
def test_an_expression_sees_its_row_alone(expression):
    with pytest.raises(Refusal):
        columns_read(expression)


def test_an_expression_that_fails_is_told_from_one_that_is_null():
    values, failed = evaluate("a::int + 1", pa.table({"a": ["1", None, "x"]}), CON)
    assert (values.to_pylist(), failed.to_pylist()) == ([2, None, None], [False, False, True])
