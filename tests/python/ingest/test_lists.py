"""Lists in their publishers' formats and in a bank's own, through the load step."""

import gzip
import shutil
from collections import Counter

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.lists.files import read_list
from landing_support import D1, D2, Bank
from lists_support import entries, ftm, ofac, period, sdn, un

PERSON = """<INDIVIDUAL><DATAID>7</DATAID><FIRST_NAME>ARKADY</FIRST_NAME><THIRD_NAME> VELMOR</THIRD_NAME>
<NAME_ORIGINAL_SCRIPT>Аркадий Велмор</NAME_ORIGINAL_SCRIPT><NATIONALITY><VALUE>Chad</VALUE></NATIONALITY>
<INDIVIDUAL_ALIAS><QUALITY>Good</QUALITY><ALIAS_NAME>Ark Velm; Jin Wei (金伟); A Vel (birth name)</ALIAS_NAME>
  <DATE_OF_BIRTH>1950-02-03</DATE_OF_BIRTH></INDIVIDUAL_ALIAS>
<INDIVIDUAL_ALIAS><QUALITY>Low</QUALITY><ALIAS_NAME>Doctor</ALIAS_NAME></INDIVIDUAL_ALIAS>
<INDIVIDUAL_ALIAS><QUALITY/><ALIAS_NAME/></INDIVIDUAL_ALIAS>
<INDIVIDUAL_ADDRESS><CITY>Abeche</CITY><COUNTRY>Niger</COUNTRY></INDIVIDUAL_ADDRESS>
<INDIVIDUAL_DATE_OF_BIRTH><FROM_YEAR>1958</FROM_YEAR><TO_YEAR>1960</TO_YEAR></INDIVIDUAL_DATE_OF_BIRTH>
<INDIVIDUAL_DATE_OF_BIRTH><TYPE_OF_DATE>APPROXIMATELY</TYPE_OF_DATE><YEAR>1970</YEAR></INDIVIDUAL_DATE_OF_BIRTH>
<INDIVIDUAL_DATE_OF_BIRTH><NOTE>Nov. 1983</NOTE></INDIVIDUAL_DATE_OF_BIRTH>
<INDIVIDUAL_DOCUMENT><NUMBER>Service passport no. SA0020999 (Expired 25 Jan. 2016)</NUMBER></INDIVIDUAL_DOCUMENT>
</INDIVIDUAL>"""


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


def people(count):
    return [(number, f"PERSON, Number {number}") for number in range(1, count + 1)]


def test_ofac_files_make_one_entry(bank):
    remarks = "DOB 12 Apr 1968; nationality Chad; a.k.a. 'EL LOBO'; Passport X4471902 (Chad) issued 2001."
    ship = {0: 8, 1: "SEA LARK", 2: "vessel", 3: "IRAN] [SDGT", 5: "9HXY9", 9: "Malta"}
    bank.land(
        D1, "SDN.CSV", sdn((7, "VELMOR, Arkady", remarks))[:-1] + ofac(ship, {0: 9, 1: "TERVAL"}), "ofac"
    )
    alias = ofac({0: 7, 1: 1, 2: "aka", 3: "VELM, Ark"}, width=5)
    bank.land(D1, "alt.csv.gz", gzip.compress(alias.encode()), "ofac")
    addresses = ofac({0: 7, 1: 1, 2: "1 Quay", 4: "Niger"}, {0: 7, 1: 2, 4: "Mali"}, {0: 9, 1: 3}, width=6)
    bank.land(D1, "add.csv", addresses, "ofac")
    found = entries(bank.run(D1))

    expected = {
        "kind": "person",
        "aliases": ["VELM, Ark"],
        "weak_aliases": ["EL LOBO"],
        "birth_periods": [period("1968-04-12")],
        "identifiers": ["X4471902"],
        "countries": ["Chad", "Mali", "Niger"],
        "addresses": ["1 Quay, Niger"],
    }
    assert {name: found["ofac:7"][name] for name in expected} == expected
    assert [found["ofac:8"][name] for name in ("kind", "programs", "identifiers")] == [
        "vessel",
        ["IRAN", "SDGT"],
        ["9HXY9"],
    ]
    assert (found["ofac:9"]["kind"], found["ofac:9"]["remarks"]) == ("organisation", None)
    assert not bank.rejected and not bank.said("ofac/")


def test_remarks_continue_wherever_they_were_cut(bank):
    remarks = "DOB 12 Apr 1968; a.k.a. 'EL LOBO'."
    cuts = range(1, len(remarks))
    bank.land(D1, "sdn.csv", sdn(*((cut, "VELMOR, Arkady", remarks[:cut]) for cut in cuts)), "ofac")
    bank.land(D1, "sdn_comments.csv", ofac(*({0: cut, 1: remarks[cut:]} for cut in cuts), width=2), "ofac")
    found = entries(bank.run(D1)).values()
    assert [(e["remarks"], e["weak_aliases"]) for e in found] == [(remarks, ["EL LOBO"])] * len(cuts)


def test_ofac_saved_from_a_spreadsheet(bank):
    text = "\ufeffSDN list\nent_num;name\n7;VELMOR, Arkady;Individual;SDGT;;;;;;;;DOB 1968\n;;;;;;;;;;;\n"
    bank.land(D1, "sdn.csv", text, "ofac")
    [entry] = entries(bank.run(D1)).values()
    assert (entry["name"], entry["kind"], entry["birth_dates"]) == ("VELMOR, Arkady", "person", ["1968"])


def test_a_bad_row_is_rejected_by_line_and_its_entry_stays_listed(bank):
    bank.land(D1, "sdn.csv", sdn(*people(3)), "ofac")
    bank.land(D2, "sdn.csv", sdn(*people(3)).replace('Number 2",', 'Number 2",,'), "ofac")
    assert len(entries(bank.run(D1).run(D2))) == 3
    assert list(bank.rejected) == [2]


def test_a_first_row_without_its_number_is_not_taken_for_a_title(bank):
    bank.land(D1, "sdn.csv", sdn(("", "VELMOR, Arkady"), *people(2)).replace("\r\n", ",\r\n"), "ofac")
    assert len(entries(bank.run(D1))) == 2
    assert bank.rejected == {1: "entry_id is empty"}


def test_details_without_an_entry_are_reported(bank):
    bank.land(D1, "sdn.csv", sdn(*people(1)), "ofac")
    bank.land(D1, "alt.csv", ofac({0: 2, 1: 1, 3: "VELM, Ark"}, width=5), "ofac")
    assert list(entries(bank.run(D1))) == ["ofac:1"]
    assert bank.said("alt.csv: 1 rows, from line 1, have no entry")


def test_un(bank):
    firm = "<ENTITY><DATAID>8</DATAID><FIRST_NAME>TERVAL FRONT (TVF)</FIRST_NAME></ENTITY>"
    bank.land(D1, "consolidated.xml", un(firm, "<ENTITY><DATAID>9</DATAID></ENTITY>", PERSON), "un")
    found = entries(bank.run(D1))
    expected = {
        "name": "ARKADY VELMOR",
        "aliases": ["A Vel", "Ark Velm", "Jin Wei", "Аркадий Велмор", "金伟"],
        "weak_aliases": ["Doctor"],
        "birth_periods": [
            period("1950-02-03"),
            period("1958-01-01", "1960-12-31"),
            period("1967-01-01", "1973-12-31"),
            period("1983-11-01", "1983-11-30"),
        ],
        "identifiers": ["SA0020999"],
        "countries": ["Chad", "Niger"],
        "addresses": ["Abeche, Niger"],
    }
    assert {name: found["un:7"][name] for name in expected} == expected
    assert (found["un:8"]["aliases"], found["un:8"]["weak_aliases"]) == (["TERVAL FRONT"], ["TVF"])
    assert bank.rejected == {4: "name is empty"}


def test_opensanctions_in_either_export(bank):
    header = "id,schema,name,aliases,birth_date,identifiers\n"
    row = 'p,Person,Arkady Velmor,"Ark;""Velm; \'Doc\' """"X""""""",1968;1970-02,X4471902\n'
    bank.land(D1, "targets.simple.csv", header + row + "gone,LegalEntity,Terval,,,\n", "opensanctions")
    found = entries(bank.run(D1))
    assert found["opensanctions:p"]["aliases"] == ["Ark", "Velm; 'Doc' \"X\""]
    assert found["opensanctions:p"]["birth_periods"][1] == period("1970-02-01", "1970-02-28")
    assert found["opensanctions:gone"]["kind"] is None

    lines = [
        ftm("p", "Person", True, name=["Arkady Velmor"], weakAlias=["Doc"], addressEntity=["a"]),
        ftm("a", "Address", full=["1 Quay"]),
        ftm("d", "Passport", holder=["p"], number=["X4471902"]),
        ftm("neighbour", "Company", name=["State Bank"], topics=["fin.bank", "gov.soe"]),
        ftm("linked", "Company", name=["Terval"], topics=["sanction.linked"]),
        ftm("neighbour", "Company", name=["Plain Bakery"]),
    ]
    bank.land(D2, "entities.ftm.json", "".join(lines), "opensanctions")
    found = entries(bank.run(D2))
    assert found.keys() == {"opensanctions:p", "opensanctions:linked"}
    person = found["opensanctions:p"]
    assert person["weak_aliases"] + person["addresses"] + person["identifiers"] == [
        "Doc",
        "1 Quay",
        "X4471902",
    ]


def test_a_vendors_list_is_mapped_by_seed_rows(bank):
    bank.seed("sources", source="vendor")
    bank.seed("source_files", source="vendor", extract="peps", pattern="peps", input_table="list_entries")
    for column, mapping in {
        "entry_id": {"file_column": "Ref"},
        "name": {"expression": "concat_ws(' ', forename, surname)"},
        "aliases": {"expression": "[aka1, aka2]"},
        "birth_dates": {"file_column": "Born"},
    }.items():
        bank.seed(
            "source_columns", source="vendor", input_table="list_entries", column_name=column, **mapping
        )
    rows = "1,Arkady,Velmor,Ark,,1968; 23/04/1970\n2,Ina,Terval,,,1968; spring\n"
    bank.land(D1, "peps.csv", "Ref,Forename,Surname,AKA1,AKA2,Born\n" + rows, "vendor")
    found = entries(bank.run(D1))
    assert (found["vendor:1"]["name"], found["vendor:1"]["aliases"]) == ("Arkady Velmor", ["Ark"])
    assert found["vendor:1"]["birth_periods"] == [period("1968-01-01", "1968-12-31"), period("1970-04-23")]
    assert found["vendor:2"]["birth_periods"] == []
    assert bank.said("from line 3, have a birth date that cannot be read")


DOCTYPE = '<!DOCTYPE x [<!ENTITY e SYSTEM "beside.txt">]><CONSOLIDATED_LIST>&e;</CONSOLIDATED_LIST>'


@pytest.mark.parametrize(
    ("source", "file", "content", "message"),
    [
        ("ofac", "sdn.csv", "", "lists nobody"),
        ("ofac", "sdn.csv", sdn(*people(3))[:-30], "truncated"),
        ("ofac", "sdn.csv", "<html>\nNot found\n</html>\n", "too many rejected"),
        ("ofac", "sdn.csv", ofac({0: 7, 1: 1, 3: "VELM, Ark"}, width=5), "too many rejected"),
        ("ofac", "alt.csv.gz", gzip.compress(b"7,1,aka,VELM,\n")[:-5], "truncated"),
        ("un", "consolidated.xml", un(PERSON)[:-20], "truncated"),
        ("un", "consolidated.xml", un(), "lists nobody"),
        ("un", "consolidated.xml", "<html/>", "not the UN's"),
        ("un", "consolidated.xml", DOCTYPE, "DOCTYPE"),
        ("opensanctions", "entities.ftm.json", ftm("p", "Person", True, name=["Velmor"])[:-9], "line 1"),
        ("opensanctions", "entities.ftm.json", ftm("p", "Person", True, name="Velmor"), "line 1"),
        ("opensanctions", "targets.simple.csv", "id,caption\np,Velmor\n", "lacks the column name"),
    ],
    ids=lambda value: value if len(value) < 24 and isinstance(value, str) else "",
)
def test_a_damaged_list_stops_the_run(bank, source, file, content, message):
    bank.land(D1, file, content, source)
    with pytest.raises(Refusal, match=message) as refusal:
        bank.run(D1)
    assert f"{source}/{D1}/{file}" in str(refusal.value) and "velm" not in str(refusal.value).lower()


@pytest.mark.parametrize(("file", "table"), [("sdn.csv", "list_entries"), ("alt.csv", "list_details")])
def test_a_shrunken_list_stops_the_run_until_it_is_accepted(bank, file, table):
    def rows(count):
        aliases = ({0: number, 1: number, 3: name} for number, name in people(count))
        return sdn(*people(count)) if file == "sdn.csv" else ofac(*aliases, width=5)

    bank.land(D1, file, rows(100), "ofac")
    bank.land(D2, file, rows(85), "ofac")
    with pytest.raises(Refusal, match="has 85 rows; the last load had 100"):
        bank.run(D1).run(D2)
    assert bank.run(D2, accept_drop=f"ofac.{table}").query(f"select count(*) from staging.{table}") == [(85,)]


def test_the_real_files_load_whole(bank, shared):
    data = shared / "data"
    for source in ("ofac", "un"):
        shutil.copytree(data / source, bank.landing / source / D1)
    simple = data / "opensanctions" / "targets.simple.csv.gz"
    bank.land(D1, simple.name, simple.read_bytes(), "opensanctions")
    found = entries(bank.run(D1))
    assert Counter(row["source"] for row in found.values()) == {
        "ofac": 8976,
        "un": 1003,
        "opensanctions": 5600,
    }
    assert bank.query("select sum(rows_rejected + values_ignored) from landing.files") == [(0,)]
    assert not bank.said(f"/{D1}/")
    assert all(row["birth_periods"] for row in found.values() if "DOB " in (row["remarks"] or ""))
    # This alias starts in sdn.csv and ends in sdn_comments.csv.
    assert "snowsjohn" in found["ofac:28263"]["weak_aliases"]
    network = read_list("opensanctions", {"ftm_json": data / "opensanctions" / "entities.ftm.json"})
    assert Counter(network["kind"].to_pylist()) == {"person": 6, "organisation": 8}
