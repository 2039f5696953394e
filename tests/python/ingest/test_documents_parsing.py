"""Cutting bytes into parties, and finding values by paths."""

import csv
import json
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents import envelope, trees
from fincrime_graph.ingest.documents.envelope import Part, party_of, split
from fincrime_graph.ingest.documents.paths import Path, paths_of
from landing_support import SEEDS

with (SEEDS / "document_paths.csv").open() as seed:
    PATHS = paths_of("crm", [row | {"source": None} for row in csv.DictReader(seed)])

quick = settings(max_examples=60, derandomize=True, deadline=None)
names = st.text(st.sampled_from("aé李😀 <>&\"'/\\{}[],:"), min_size=1).map(str.strip).filter(bool)


def values(parts, column="customer_id"):
    return [PATHS["customers"][column].value(party_of(part.content, part.party_offset)) for part in parts]


def whole(parts):
    return "".join(part.frame_before + part.content + part.frame_after for part in parts)


@quick
@given(
    st.lists(names, min_size=1, max_size=5),
    st.sampled_from(["xml", "tags", "json", "array", "lines"]),
    st.booleans(),
)
def test_parts_hold_one_party_each_and_add_up_to_the_document(people, form, plain):
    objects = [{"order": 9, "customer": {"id": f"id{n}.", "name": name}} for n, name in enumerate(people)]
    elements = [
        f'<c:contact id="id{n}."><name>{escape(name)}</name><x/></c:contact>' for n, name in enumerate(people)
    ]
    tags = [f'<contact id="id{n}." name={quoteattr(name)}/>' for n, name in enumerate(people)]
    text = {
        "xml": '<?xml version="1.0"?>\n<export id="7" xmlns:c="u">' + "\n".join(elements) + "</export>\n",
        "tags": f"<contacts>{''.join(tags)}</contacts>",
        "json": json.dumps({"id": 7, "orders": objects}, indent=1, ensure_ascii=plain),
        "array": json.dumps([each["customer"] for each in objects], ensure_ascii=plain),
        "lines": "".join(json.dumps(each, ensure_ascii=plain) + "\n" for each in objects),
    }[form]
    parts = split(text.encode(), PATHS)
    assert whole(parts) == text
    assert values(parts, "full_name") == people
    for number, part in enumerate(parts):
        assert [n for n in range(len(people)) if f"id{n}." in whole([part])] == [number]
        assert f"id{number}." in "\n".join(text.split("\n")[part.line - 1 : part.line + 1])


@quick
@given(
    st.binary(max_size=30),
    st.integers(0, 60),
    st.sampled_from([b'{"id": "1", "a": [1, {"b": "c"}]}', b'<a id="1"><b>c</b></a>']),
)
def test_damaged_bytes_give_parts_or_reasons(noise, at, document):
    for part in split(document[:at] + noise + document[at + 1 :], PATHS):
        assert (
            party_of(part.content, part.party_offset) is not None if isinstance(part, Part) else part.reason
        )


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ('{"id": 1.50, "name": "A"}', ["1.50"]),
        ('{"CustomerID": "007", "contacts": [{"id": 2}]}', ["007"]),
        ("<Parties><Person ID='1'/><Organisation ID='2'/></Parties>", ["1", "2"]),
        ("<customer id='1'><contact id='2'/></customer>", ["1"]),
        ("<campaign id='9' name='Spring'><recipient><email>e</email></recipient></campaign>", [None]),
        ("<campaign id='9' name='Spring'><recipients/></campaign>", []),
        ('{"exported": "today", "customers": []}', []),
        ("<contacts exported='today'/>", []),
        ("[]", []),
        ('{"id": 1.0}\r{"id": "2.0"}', ["1", "2.0"]),
        ('{"id": "order", "email": "e", "customer": {"id": 2}}', ["2"]),
        ('{"id": 1, "contact": {"email": "e"}}', ["1"]),
        ('{"id": "campaign", "name": "Spring", "recipients": [{"email": "e"}]}', [None]),
    ],
)
def test_finds_the_parties(text, ids):
    assert values(split(text.encode(), PATHS)) == ids


@pytest.mark.parametrize(
    "data",
    [
        '<?xml version="1.0" encoding="windows-1252"?><a id="1" name="Zoë"/>'.encode("cp1252"),
        '<?xml version="1.0" encoding="UTF-16"?><a id="1" name="Zoë"/>'.encode("utf-16"),
        '\n <?xml version="1.0" encoding="utf-16"?><a id="1"><name><![CDATA[Zoë]]></name></a>'.encode(),
        '<a id="1" name="Zoë"/>'.encode("utf-8-sig"),
        '{"id": 1, "name": "Zoë"}'.encode("utf-8-sig"),
        '{"id": 1, "name": "Zoë"}'.encode("utf-16"),
    ],
)
def test_encodings(data):
    assert values(split(data, PATHS), "full_name") == ["Zoë"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'<!DOCTYPE a [<!ENTITY e "Secret">]><a id="&e;"/>', "DOCTYPE"),
        (b'<!DOCTYPE a [<!ENTITY e SYSTEM "Secret.txt">]><a><id>&e;</id></a>', "DOCTYPE"),
        (b"<a><id>&Secret;</id></a>", "not XML"),
        (b"<a><id>Secret</id>", "truncated"),
        (b'{"id": "Secret"', "truncated"),
        (b'{"id": "Secr\xe9t"}', "UTF-8"),
        (b" ", "empty"),
        (b"<a>" * 65 + b"</a>" * 65, "64 deep"),
        (b"[" * 65 + b"]" * 65, "64 deep"),
        (b"[" * 200_000, "64 deep"),
        (b"[" + b"0," * 100 + b"0]", "100 elements"),
        (b"0" * 300_000, "larger than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_document_has_a_reason_that_quotes_nothing(monkeypatch, data, reason):
    monkeypatch.setattr(trees, "MAX_ELEMENTS", 100)
    monkeypatch.setattr(envelope, "MAX_BYTES", 250_000)
    [rejected] = split(data, PATHS)
    assert reason in rejected.reason and "Secr" not in rejected.reason


def test_nesting_up_to_the_limit_is_read():
    assert values(split(b"<a>" * 63 + b"<contact id='1'/>" + b"</a>" * 63, PATHS)) == ["1"]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("Phones[@Type='Home']/number", ["1"]),
        ("phones[2]/number", ["2"]),
        ("missing | //number", ["1", "2"]),
        ("phones/type+number", ["Home 1", "work 2"]),
        ("*/number", ["1", "2"]),
        ("first+last", ["A B"]),
        ("phones", []),
    ],
)
def test_a_path_reads_xml_and_json_alike(path, found):
    xml = """<p first='A'><last>B</last><phones type='Home' number='1'/>
        <phones type='work'><number>2</number></phones></p>"""
    phones = [{"type": "Home", "number": 1}, {"type": "work", "number": 2}]
    for text in (xml, json.dumps({"first": "A", "last": "B", "phones": phones})):
        assert [value for _, value in Path(path).values(party_of(text, 0))] == found


@pytest.mark.parametrize("path", ["a[", "../a", "$.a", "a[0]", "a b"])
def test_other_paths_are_refused(path):
    with pytest.raises(Refusal, match="not a path"):
        Path(path)
