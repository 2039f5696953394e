import gzip
import json
import random
import re
from email.message import EmailMessage

import pytest
from anyascii import anyascii
from benchmarks.discovery import shipped_patterns

from discovery_support import IBAN, MASTER, VISA, excel, found, pdf, scan, word, zipped
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.discovery import formats, names, scanner
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.patterns import Pattern, Patterns
from fincrime_graph.privacy.discovery.workers import Setup, scan_files


@pytest.mark.parametrize(
    ("text", "data_class"),
    [
        ("Write to '«josé.o'neil+x@mail.example.co.uk»'.", "email"),
        ("card «4111 1111 1111 1111» 12/25", "card"),
        ("17,«378282246310005»,3", "card"),
        ("IBAN «BE68 5390 0754 7034» BIC GEBABEBB", "iban"),
        ("«DE89 3704 0044 0532 0130 00».", "iban"),
        ("on «+44 (0)20 7946 0958» 24 hours a day", "phone"),
        ("or «(415) 555-0132»", "phone"),
        ("Tel: «07700900123»", "phone"),
        ("«536-90-4399»", "national_id"),
        ("NI «AB 12 34 56 C»", "national_id"),
        ("«12345678Z»", "national_id"),
        ("BSN «111222333»", "national_id"),
        ("Dear «ADA LOVELACE»'s heirs", "name"),
        ("«Ada K. Lovelace»", "name"),
        ("by «Lovelace, Ada» in", "name"),
        ("“«Lukasz Wojcik»” —", "name"),
        ("żółć «Łukasz Wójcik» żółć", "name"),
        ("«van der Berg, Jan»", "name"),
        ("Ms «Mary O’Brien»", "name"),
    ],
)
def test_a_value_is_found_where_it_stands(text, data_class):
    before, value, after = re.split("[«»]", text)
    (finding,) = scan(f"one\r\n\r\n{before}{value}{after}").findings
    assert (finding.data_class, finding.value) == (data_class, value)
    assert finding.position == f"line 3, column {len(before) + 1}"


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "0.4111111111111111 and 9-4111111111111111",
        "GB83WEST12345698765432",
        "000-12-3456 12345678A",
        "order 111222333 of 2024-01-02 10:30:00 from 192.168.100.200 for +1.250.000",
        "logo@2x.png",
        "the mark price of Ada. Lovelace is no Adam Lovelace",
    ],
)
def test_a_look_alike_is_not_found(text):
    assert found(text) == []


def test_names_agree_with_a_search_word_by_word(monkeypatch):
    monkeypatch.setattr(names, "_CHUNK", 300)
    dice = random.Random(1)
    words = ["Ann", "Anna", "Åsa", "Groß", "Иван", "Wolfeschlegel", "Wolfeschlagel", "Li", "Nguyễn", "Zoë"]
    known = {tuple(dice.sample(words, 2)) for _ in range(12)}
    text = " ".join(dice.choices(words, k=2000)).encode()
    tokens = list(re.finditer(rb"\S+", text))
    expected = {
        (one.start(), other.end(), anyascii(" ".join(pair)).lower())
        for one, other in zip(tokens, tokens[1:], strict=False)  # noqa: RUF007
        for pair in known & {(one[0].decode(), other[0].decode()), (other[0].decode(), one[0].decode())}
    }
    assert len(expected) > 100
    assert set(Names([" ".join(pair) for pair in known]).find(text)) == expected


def _email():
    inner = EmailMessage()
    inner.set_content(f"Forwarded {IBAN}")
    message = EmailMessage()
    message["From"], message["Message-ID"] = "Łukasz Wójcik <l@example.pl>", "<123@mail.example.pl>"
    message.set_content(f"Card {VISA}", charset="utf-16", cte="base64")
    message.add_attachment(excel([[MASTER]]), maintype="application", subtype="octet-stream", filename="x")
    message.add_attachment(inner)
    return message.as_bytes()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "Ada Lovelace".encode("utf-16"), {"Ada Lovelace": "line 1, column 1"}),
        ("a.csv", f"padded\0\0,{VISA}.0", {VISA: "line 1, cell 2"}),
        ("a.txt", "Lukasz Wójcik".encode("cp1252"), {"Lukasz Wójcik": "line 1, column 1"}),
        (
            "Ada_Lovelace.txt.gz",
            gzip.compress(VISA.encode()),
            {"Ada_Lovelace": "name, line 1, column 1", VISA: "line 1, column 1"},
        ),
        (
            "a.csv",
            f'Title\n\nnote;BSN;n\n"two\nlines";111222333;123456782\n{VISA};;',
            {"111222333": "line 4, cell 2", VISA: "line 5, cell 1"},
        ),
        (
            "a.json",
            json.dumps([{"a": {"bsn": 111222333}}, {"b": ["Łukasz Wójcik"]}]),
            {"111222333": "line 2, cell 2", "Łukasz Wójcik": "line 3, cell 2"},
        ),
        (
            "a.html",
            '<p>Ada <b>Love</b>lace</p><a href="mailto:a%40b.org">me</a>',
            {"Ada Lovelace": "line 1, column 1", "a@b.org": "line 3, column 4"},
        ),
        (
            "misnamed.txt",
            pdf("nothing", f"Pay {IBAN}", field=VISA),
            {IBAN: "page 2, line 1, column 5", VISA: "page 1, line 2, column 1"},
        ),
        (
            "a.docx",
            word(["Ada Love", "lace"], [["Card", VISA]], "a@b.org"),
            {
                "Ada Lovelace": "line 1, column 1",
                VISA: "line 3, cell 2",
                "a@b.org": "footer1, line 1, column 1",
            },
        ),
        (
            "a.xlsx",
            excel([], [[], ["BSN", "Card"], [111222333, 378282246310005]]),
            {"111222333": "sheet 2, line 3, cell 1", "378282246310005": "sheet 2, line 3, cell 2"},
        ),
        (
            "a.eml",
            _email(),
            {
                "Łukasz Wójcik": "headers, line 1, column 7",
                "l@example.pl": "headers, line 1, column 22",
                VISA: "part 1, line 1, column 6",
                MASTER: "part 2, sheet 1, line 1, cell 1",
                IBAN: "part 3, part 1, line 1, column 11",
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_each_format_is_read(name, content, expected):
    result = scan(content, name)
    assert {finding.value: finding.position for finding in result.findings} == expected
    assert (result.is_read, result.problems) == (True, [])


@pytest.mark.parametrize(
    ("name", "content", "reason", "is_read"),
    [
        ("a.pdf", pdf(VISA, encrypt="secret"), "encrypted", False),
        ("a.pdf", pdf(None), "page 1: image only", False),
        ("a.pdf", pdf("text", None), "page 2: image only", True),
        ("a.pdf", VISA.encode(), "damaged", False),
        ("a.docx", word([VISA])[:500], "damaged", False),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted", False),
        ("a.png", b"\x89PNG\r\n", "image only", False),
        ("a.bin", b"\1\0\2", "unsupported format", False),
        ("a.json", b"[" * 100_000, "over the limit of nesting", False),
        ("a.zip", zipped(good=VISA, bad=b"\0\1"), "member 2: unsupported format", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_has_its_reason(name, content, reason, is_read):
    result = scan(content, name)
    assert (result.problems, result.is_read) == ([reason], is_read)


def test_seeds_may_hold_no_pattern_or_no_label():
    assert list(Patterns([]).find(b"x 1")) == []
    assert list(Patterns([Pattern("one", "1", None, None, 2)]).find(b"x 1")) == [(2, 3, "one")]


def test_limits(monkeypatch):
    nested = VISA.encode()
    for _ in range(12):
        nested = zipped(inner=nested)
    assert scan(nested).problems[0].endswith("over the limit of nesting")
    monkeypatch.setattr(formats, "MOST_BYTES", 10_000)
    for bomb in (zipped(a=" " * 6000, b=" " * 6000), gzip.compress(b" " * 10_001)):
        assert scan(bomb).problems == [f"{formats.TOO_LARGE} when unpacked"]
    monkeypatch.setattr(scanner, "MOST_FINDINGS", 2)
    assert scan("a@b.org " * 3).problems == ["over the limit of 2 findings"]


def test_a_file_that_takes_too_long_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("FCG_THREADS", "1")
    (tmp_path / "slow.html").write_text("<b>x</b>" * 5_000_000)
    (tmp_path / "quick.txt").write_text(VISA)
    with (tmp_path / "large.txt").open("wb") as file:
        file.truncate(formats.MOST_BYTES + 1)
    setup = Setup(shipped_patterns(), Names([]), None, most_seconds=0.3)
    slow, quick, large = scan_files(
        setup, [tmp_path / name for name in ("slow.html", "quick.txt", "large.txt")]
    )
    assert (slow.problems, large.problems) == (["over the limit of 0.3 seconds"], [formats.TOO_LARGE])
    assert [finding.value for finding in quick.findings] == [VISA]


@pytest.mark.parametrize(
    ("pattern", "checksum"), [("(", None), ("x*", None), ("x", "none"), ("x", "phone:ZZ")]
)
def test_a_bad_pattern_is_refused_with_its_line(pattern, checksum):
    with pytest.raises(Refusal, match=r"data_patterns\.csv line 7"):
        Patterns([Pattern("card", pattern, checksum, None, 7)])
