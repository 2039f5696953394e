"""Tells what kind of file some bytes are."""

import codecs
import io
import re
import zipfile
from contextlib import suppress
from pathlib import PurePosixPath

_SIGNATURES = {
    "pdf": re.compile(rb"\s*%PDF-"),
    "zip": re.compile(rb"PK(\x03\x04|\x05\x06)"),
    "gzip": re.compile(rb"\x1f\x8b"),
    "office": re.compile(rb"\xd0\xcf\x11\xe0"),
    "image": re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyphei", re.DOTALL),
    "encrypted": re.compile(rb"-----BEGIN PGP MESSAGE|Salted__|age-encryption\.org/"),
    "html": re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE),
    "email": re.compile(rb"(?=From |[\w-]+: ).*?^(MIME-Version|Message-ID):", re.I | re.M | re.S),
}
_SUFFIXES = {
    "email": ".eml .mbox .mht",
    "html": ".html .htm .xhtml",
    "csv": ".csv .tsv",
    "json": ".json .jsonl .ndjson",
    "xml": ".xml",
    "pdf": ".pdf",
    "zip": ".zip .docx .xlsx",
}


class Unreadable(Exception):
    """Its message is the reason."""


def type_of(name: str, data: bytes) -> str:
    """By content where that tells, since files are often misnamed."""
    top, suffix = data[:8192], PurePosixPath(name).suffix.lower()
    kind = next((kind for kind, signature in _SIGNATURES.items() if signature.match(top)), None)
    if kind == "zip":
        with suppress(Exception):
            names = set(zipfile.ZipFile(io.BytesIO(data)).namelist())
            if any(each.startswith("word/document") for each in names):
                return "word"
            if suffix == ".ods" or names & {"xl/workbook.xml", "xl/workbook.bin"}:
                return "excel"
    if kind == "office":
        streams = {"EncryptedPackage": "encrypted", "WordDocument": kind, "Workbook": "excel"}
        return next((each for stream, each in streams.items() if stream.encode("utf-16-le") in data), kind)
    return kind or next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), "text")


def decoded(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    # Exports of fixed width leave NULs in text, but binary files have other control characters too.
    if b"\0" in (top := data[:8192]):
        if re.search(rb"[\x01-\x08]|(?:[^\0]\0){4}", top):
            raise Unreadable("unsupported format")
        data = data.replace(b"\0", b" ")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        return data.decode("cp1252", errors="replace")
