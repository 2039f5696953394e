"""Files past the limits of docs/reference/limits.md, read in a child process that has 1 GB and 30 CPU seconds."""

import gzip
import io
import json
import os
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

MB = 2**20
CAPPED = Path(__file__).parents[1] / "support" / "capped.py"
LAUGHS = (
    '<!DOCTYPE a [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    + "]><a>&e12;</a>"
).encode()


def bomb(start, repeated):
    """Unpacks to 4 GB."""
    return gzip.compress(start) + gzip.compress(repeated * (4 * MB // len(repeated))) * 1000


def parquet(columns, **options):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), compression="zstd", **options)
    return buffer.getvalue()


def one_value(value, rows):
    stored_once = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), rows), [value])
    return parquet({"id": stored_once}, store_schema=False)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def nested_zip(depth):
    return zipped([("a.zip", nested_zip(depth - 1))]) if depth else zipped([("a.txt", "a")])


def zip_bomb():
    """Its directory gives the member 4 GB."""
    data = bytearray(zipped([("a.txt", "0" * MB)]))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 4_000_000_000)
    return data


def events():
    return json.dumps({"eventType": "SEND", "note": "x" * 64 * MB}).encode()


WIDE = b"id" + b",a" * 16_000 + b"\n"
LINE, RATIO = "line of over 131,072 characters", "unpacks to over 200 times its size"
ELEMENTS, DEEP = "more than 5,000,000 elements", "nested more than 64 deep"
CASES = {
    "table-bomb.csv.gz": (lambda: bomb(b"id,name\n", b"1," + b"a" * 60 + b"\n"), RATIO),
    "table-endless-line.csv.gz": (lambda: bomb(b"id,name\n1,", b"a"), LINE),
    "table-long-line.csv": (lambda: b"id\n" + b"1\n" * 99 + b"a" * 131_072 + b"\n2\n", LINE),
    "table-longest-line.csv": (
        lambda: b"id\n" + b"1\n" * 99 + "é".encode() * 131_071 + b"\n",
        "read 100 rows",
    ),
    "table-endless-field.csv.gz": (lambda: bomb(b'id,name\n1,"', b"a\n"), "row of over 131,072 characters"),
    "table-endless-row.csv.gz": (lambda: bomb(b"id,name\n1", b',"a\na"'), "row of over 131,072 characters"),
    "table-million-columns.csv": (lambda: b"id" + b",a" * 10**6, LINE),
    "table-many-columns.csv": (lambda: b"id" + b",a" * 16_384, "over 16,384 columns"),
    "table-wide-and-short.csv": (lambda: WIDE + b"1\n" * MB, "too many rows that lack"),
    "table-wide-and-empty.csv": (lambda: WIDE + b"\n" * 100_000, "read 0 rows"),
    "table-misfits.csv": (lambda: b"id,name\n" + b"1\n" * 5 * MB, "too many rows that lack"),
    "parquet-long-value.parquet": (lambda: one_value("a" * 100_000, 10**6), RATIO),
    "parquet-many-rows.parquet": (lambda: parquet({"id": pa.nulls(2 * 10**7)}), RATIO),
    "parquet-many-columns.parquet": (
        lambda: parquet({str(n): pa.nulls(0) for n in range(16_385)}),
        "columns",
    ),
    "parquet-metadata.parquet": (lambda: b"PAR1" + struct.pack("<I4s", 2**31, b"PAR1"), "MB of metadata"),
    "un-bomb.xml.gz": (lambda: bomb(b"<CONSOLIDATED_LIST>", b"<a/>"), RATIO),
    "un-deep.xml": (lambda: b"<a>" * 10**6, DEEP),
    "un-entities.xml": (lambda: LAUGHS, "DOCTYPE"),
    "ftm-endless-line.json.gz": (lambda: bomb(b'{"id": "', b"a"), "at most 16,777,216 characters"),
    "ftm-deep.json": (lambda: b"[" * 10**6, "not one FollowTheMoney entity"),
    "document-bomb.xml.gz": (lambda: bomb(b"<a>", b" "), RATIO),
    "document-deep.xml": (lambda: b"<a>" * 10**6, DEEP),
    "document-deep.json": (lambda: b'{"a":' * 10**6, DEEP),
    "document-entities.xml": (lambda: LAUGHS, "DOCTYPE"),
    "document-elements.xml": (lambda: b"<a>" + b"<b/>" * 10**7 + b"</a>", ELEMENTS),
    "document-attributes.xml": (lambda: b"<a" + b' b=""' * 6 * 10**6 + b"/>", ELEMENTS),
    "document-long-tag.xml": (lambda: b'<a b="' + b"x" * 20 * MB + b'"/>', "tag or comment of over 16 MB"),
    "document-long-text.xml": (lambda: b"<a><![CDATA[" + b"x" * 20 * MB + b"]]></a>", "read whole"),
    "document-elements.json": (lambda: b"[" + b"[]," * 2 * 10**7 + b"0]", ELEMENTS),
    "document-lines.jsonl": (lambda: b"x\n" * 2 * 10**7, "more than 1,000,000 lines"),
    "events-large.json": (events, "larger than 64 MB"),
    "scanned-bomb.gz": (lambda: bomb(b"", b"a"), "256 MB when unpacked"),
    "scanned-bomb.zip": (zip_bomb, "256 MB when unpacked"),
    "scanned-members.zip": (lambda: zipped((str(n), "") for n in range(10_001)), "10,000 members"),
    "scanned-nested.zip": (lambda: nested_zip(9), "limit of nesting"),
    "scanned-deep.json": (lambda: b"[" * 10**6, "limit of nesting"),
    "scanned-entities.docx": (lambda: zipped([("word/document.xml", LAUGHS)]), "damaged"),
}


def test_each_file_past_a_limit_is_refused_within_the_caps(tmp_path):
    for name, (content, _) in CASES.items():
        (tmp_path / name).write_bytes(content())
    # Arrow's own allocator reserves a gigabyte at once, and each thread reserves a stack.
    frugal = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    child = subprocess.run(
        [sys.executable, CAPPED, tmp_path],
        env=os.environ | frugal,
        capture_output=True,
        text=True,
        check=False,
    )
    for file in tmp_path.iterdir():
        file.unlink()
    said = dict(map(json.loads, child.stdout.splitlines()))
    assert child.returncode == 0, (min(CASES.keys() - said.keys(), default=None), child.stderr[-500:])
    assert {name: said[name] for name, (_, expected) in CASES.items() if expected not in said[name]} == {}
