"""Birth dates, remarks and cells of several values."""

import csv
import io
from datetime import date

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fincrime_graph.ingest.landing.values import as_lists
from fincrime_graph.ingest.lists.births import periods
from fincrime_graph.ingest.lists.remarks import facts

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1974", ["1974-01-01 1974-12-31"]),
        ("1974-00-00", ["1974-01-01 1974-12-31"]),
        ("00/00/1974", ["1974-01-01 1974-12-31"]),
        ("Feb 1972", ["1972-02-01 1972-02-29"]),
        ("1972-02", ["1972-02-01 1972-02-29"]),
        ("circa 1960", ["1957-01-01 1963-12-31"]),
        ("circa 1960-1962", ["1957-01-01 1965-12-31"]),
        ("Between 1958 and 1962", ["1958-01-01 1962-12-31"]),
        ("01 Jan 1961 to 30 Jun 1962", ["1961-01-01 1962-06-30"]),
        ("03/04/1970", ["1970-03-04 1970-03-04", "1970-04-03 1970-04-03"]),
        ("1970-04-03T00:00:00", ["1970-04-03 1970-04-03"]),
        ("30 Feb 1970", []),
        ("24/06/1402", []),
        ("1958 to present", []),
    ],
)
def test_birth_dates(text, expected):
    assert [f"{first} {last}" for first, last in periods(text)] == expected


@quick
@given(
    st.dates(date(1900, 1, 1), date(2030, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%d.%m.%Y", "%m/%d/%Y"]),
)
def test_a_whole_date_is_among_its_readings(day, form):
    assert (day, day) in periods(day.strftime(form))


@quick
@given(st.text("0123456789 -/.;'()toDOBcira#"))
def test_any_text_gives_ordered_periods_and_facts_taken_from_it(text):
    assert all(first <= last for first, last in periods(text))
    assert all(value in text for values in facts(text).values() for value in values)


@pytest.mark.parametrize(
    ("remarks", "expected"),
    [
        ("DOB 1960; alt. DOB circa 1962.", {"birth_dates": ["1960", "circa 1962"]}),
        ("a.k.a. 'AL-X, Muti''; f.k.a. 'LARK'.", {"weak_aliases": ["AL-X, Muti'", "LARK"]}),
        ("POB Oslo; nationality Chad; alt. citizen Korea, North", {"countries": ["Chad", "Korea, North"]}),
        ("Passport RL 3360001 (Chad) expires 28 Aug 2020", {"identifiers": ["3360001", "RL 3360001"]}),
        ("Vessel Registration Identification IMO 9100001", {"identifiers": ["9100001", "IMO 9100001"]}),
        ("C.U.R.P. ABCD801119HMNLLD09", {"identifiers": ["ABCD801119HMNLLD09"]}),
        ("Credencial electoral 78063014H200 (Mexico)", {"identifiers": ["78063014H200"]}),
        ("Tax ID No. 823 026 0001 (Turkey).", {"identifiers": ["823 026 0001"]}),
        ("SWIFT/BIC ABCDIRTH", {"identifiers": ["ABCDIRTH"]}),
        ("Passport issued 21 Jun 1992; Phone Number 79310000001; Linked To: VABO NO. 2005 EOOD", {}),
        ("Executive Order 13846 information: BAN; Organization Established Date 2005", {}),
    ],
)
def test_remarks(remarks, expected):
    assert {name: values for name, values in facts(remarks).items() if values} == expected


@quick
@given(st.lists(st.lists(st.text('ab;," Ж', max_size=6), max_size=4), min_size=1, max_size=5))
def test_a_cell_of_several_values_is_split_as_the_csv_module_joined_it(cells):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(cells)
    found = as_lists(pa.chunked_array([text.getvalue().splitlines()]), duckdb.default_connection())
    assert found.to_pylist() == [sorted({value.strip() for value in cell} - {""}) for cell in cells]
