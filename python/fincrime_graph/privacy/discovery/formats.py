"""Reads the text out of a file and whatever it contains, and notes what cannot be read."""

import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import PurePosixPath
from typing import NamedTuple, cast
from xml.etree import ElementTree

import python_calamine as calamine

from fincrime_graph.privacy.discovery import layout, pdfs
from fincrime_graph.privacy.discovery.file_types import Unreadable, decoded, type_of

MOST_BYTES = 256_000_000
MOST_DEPTH = 8
MOST_MEMBERS = 10_000
TOO_LARGE = f"over the limit of {MOST_BYTES // 10**6} MB"

_WORD_TEXT = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")


class Part(NamedTuple):
    """`place` counts pages, sheets and attachments. It never names one, since a name can be personal."""

    place: str
    text: str


class Document:
    def __init__(self, name: str, data: bytes) -> None:
        self.parts: list[Part] = []
        self.problems: list[str] = []
        self.file_type = type_of(name, data)
        self.is_read = False
        self._room, self._members, self._depth = MOST_BYTES, 0, 0
        self._file("", name, data, self.file_type)

    def _file(self, place: str, name: str, data: bytes, file_type: str | None = None) -> None:
        if name:
            self.parts.append(Part(_within(place, "name"), name))
        with self._inside(place):
            match kind := file_type or type_of(name, data):
                case "text" | "html" | "csv" | "json" | "xml":
                    self._text(place, kind, decoded(data))
                case "gzip":
                    content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(self._room + 1)
                    self._spend(len(content))
                    self._file(place, "", content, type_of(name.removesuffix(".gz"), content))
                case "image":
                    raise Unreadable("image only")
                case "encrypted":
                    raise Unreadable("encrypted")
                case "pdf" | "zip" | "word" | "excel" | "email":
                    readers: dict[str, Callable[[str, bytes], None]] = {
                        "pdf": self._pdf,
                        "zip": self._zip,
                        "word": self._word,
                        "excel": self._excel,
                        "email": self._mailbox,
                    }
                    readers[kind](place, data)
                case _:
                    raise Unreadable("unsupported format")

    @contextmanager
    def _inside(self, place: str) -> Iterator[None]:
        """A failure costs this place alone. A library's own message may quote the file, so none is kept."""
        self._depth += 1
        try:
            yield
        except Unreadable as error:
            self._note(place, str(error))
        except RecursionError:
            self._note(place, "over the limit of nesting")
        except MemoryError:
            self._note(place, "over the limit of memory")
        except Exception:
            self._note(place, "damaged")
        finally:
            self._depth -= 1

    def _note(self, place: str, reason: str) -> None:
        self.problems.append(f"{place}: {reason}" if place else reason)

    def _add(self, place: str, text: str) -> None:
        self.parts.append(Part(place, text))
        self.is_read = True

    def _spend(self, size: int, members: int = 1) -> None:
        """Called before anything is unpacked."""
        self._room, self._members = max(self._room - size, -1), self._members + members
        if self._room < 0:
            raise Unreadable(f"{TOO_LARGE} when unpacked")
        if self._members > MOST_MEMBERS:
            raise Unreadable(f"over the limit of {MOST_MEMBERS:,} members")
        if self._depth > MOST_DEPTH:
            raise Unreadable("over the limit of nesting")

    def _text(self, place: str, kind: str, text: str) -> None:
        if kind in ("json", "xml"):
            # What is not well formed is still text.
            with suppress(ValueError, ElementTree.ParseError):
                tree = _json(text) if kind == "json" else layout.xml_fields(_xml(text))
                text = layout.json_records(tree)
        elif kind != "text":
            text = layout.html(text) if kind == "html" else layout.delimited(text)
        self._add(place, text)

    def _archive(self, data: bytes) -> zipfile.ZipFile:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # No more is read of a member than it declares.
        self._spend(sum(member.file_size for member in archive.infolist()), len(archive.infolist()))
        return archive

    def _zip(self, place: str, data: bytes) -> None:
        archive = self._archive(data)
        for number, member in enumerate((each for each in archive.infolist() if not each.is_dir()), 1):
            inner, content = _within(place, f"member {number}"), None
            with self._inside(inner):
                if member.flag_bits & 1:
                    raise Unreadable("encrypted")
                content = archive.open(member).read(member.file_size)
            if content is not None:
                self._file(inner, member.filename, content)

    def _word(self, place: str, data: bytes) -> None:
        archive, has_text = self._archive(data), False
        for member in archive.infolist():
            name, content = member.filename, archive.open(member).read(member.file_size)
            if _WORD_TEXT.fullmatch(name):
                part = PurePosixPath(name).stem
                if (text := layout.word(ElementTree.fromstring(content))).strip():
                    self._add(place if part == "document" else _within(place, part), text)
                    has_text = True
            elif name.startswith("word/embeddings/") and content:
                self._file(_within(place, "embedded file"), "", content)
        if not has_text and any(name.startswith("word/media/") for name in archive.namelist()):
            raise Unreadable("image only")

    def _excel(self, place: str, data: bytes) -> None:
        if data.startswith(b"PK"):
            self._archive(data)
        try:
            book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        except calamine.PasswordError:
            raise Unreadable("encrypted") from None
        for number, name in enumerate(book.sheet_names, 1):
            with self._inside(sheet := _within(place, f"sheet {number}")):
                cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                self._add(sheet, layout.table(cells))

    def _pdf(self, place: str, data: bytes) -> None:
        with pdfs.opened(data) as pdf:
            for index in range(len(pdf)):
                with self._inside(inner := _within(place, f"page {index + 1}")):
                    if comments := pdfs.comments(pdf[index]):
                        self._add(_within(inner, "comments"), comments)
                    if text := pdfs.text(pdf, index):
                        self._add(inner, text)
            for index in range(pdf.count_attachments()):
                attached = pdf.get_attachment(index)
                self._spend(len(content := bytes(attached.get_data())))
                self._file(_within(place, f"attachment {index + 1}"), attached.get_name(), content)

    def _mailbox(self, place: str, data: bytes) -> None:
        messages = re.split(rb"(?m)^From .*\n", data)[1:] if data.startswith(b"From ") else [data]
        for number, message in enumerate(messages, 1):
            with self._inside(inner := _within(place, f"message {number}") if len(messages) > 1 else place):
                self._email(inner, message_from_bytes(message, policy=policy.default))

    def _email(self, place: str, message: EmailMessage) -> None:
        # These hold ids that look like addresses, and are nobody's.
        ids = ("message-id", "references", "in-reply-to", "content-id")
        headers = (f"{name}: {value}" for name, value in message.items() if name.lower() not in ids)
        self._add(_within(place, "headers"), "\n".join(" ".join(header.split()) for header in headers))
        for number, part in enumerate(_leaves(message), 1):
            with self._inside(inner := _within(place, f"part {number}")):
                kind, name = part.get_content_type(), part.get_filename() or ""
                if kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
                    raise Unreadable("encrypted")
                if part.is_multipart():
                    self._spend(0)
                    for attached in cast(list[EmailMessage], part.get_payload()):
                        self._email(inner, attached)
                    continue
                content = cast(bytes, part.get_payload(decode=True))
                if charset := part.get_content_charset():
                    with suppress(LookupError, UnicodeError):
                        content = content.decode(charset).encode()
                self._file(inner, name, content, "html" if kind == "text/html" else None)


def _leaves(message: EmailMessage) -> Iterator[EmailMessage]:
    is_container = message.get_content_maintype() == "multipart" and message.is_multipart()
    if is_container and message.get_content_subtype() != "encrypted":
        for part in message.iter_parts():
            yield from _leaves(cast(EmailMessage, part))
    else:
        yield message


def _xml(text: str) -> ElementTree.Element:
    return ElementTree.fromstring(
        text, ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    )


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.split("\n") if line.strip()]


def _within(place: str, inner: str) -> str:
    return f"{place}, {inner}" if place else inner
