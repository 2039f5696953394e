"""Reads XML and JSON into one kind of tree, in which every element knows the bytes that it came from.

An XML attribute is a child like any other, and a JSON array is its key repeated, so one path fits both.
"""

import json
import re
from functools import lru_cache
from xml.etree.ElementTree import Element
from xml.parsers import expat

from fincrime_graph.ingest.landing.header import letters

MAX_DEPTH = 64
MAX_ELEMENTS = 5_000_000
MOST_LINES = 1_000_000
MOST_TAG_BYTES = 16 * 2**20
# The tag of a JSON root.
UNNAMED = "_"

_PIECE = 2**20
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.-]+)""")
_JSON_TOKEN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*:)?|[\[\]{}]|[^\s,\[\]{}]+')
_JSON_MARK = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{},]')
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


class BadDocument(Exception):
    """The reason, which quotes nothing of the document."""


class SeveralDocuments(BadDocument):
    """More follows the first JSON value."""


class Node(Element):
    """`name` is its tag as written. `start` and `end` are equal for an attribute."""

    __slots__ = ("end", "name", "start")
    name: str
    start: int
    end: int


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its namespace prefix, letter case and punctuation."""
    return letters(name.rpartition(":")[2]) or UNNAMED


def as_utf8(data: bytes) -> bytes:
    """The same text, by the encoding that its first bytes or its XML declaration give."""
    declared = _DECLARED_ENCODING.match(data)
    encoding = declared[1].decode() if declared else json.detect_encoding(data)
    # Programs write this declaration for a string in memory, and then save the string as UTF-8.
    if declared and encoding.lower() == "utf-16":
        encoding = "utf-8"
    try:
        return data.decode(encoding).encode()
    except (UnicodeError, LookupError):
        raise BadDocument("it is neither UTF-8 nor in an encoding that it declares") from None


def in_utf8(text: str) -> bytes:
    """A document that came as text, whose declaration may still name the encoding that it once had."""
    data = text.encode()
    declared = _DECLARED_ENCODING.match(data)
    if not declared or declared[1].lower() in (b"utf-8", b"utf-16"):
        return data
    return data[: declared.start(1)] + b"UTF-8" + data[declared.end(1) :]


def format_of(data: bytes) -> str:
    return "xml" if re.match(rb"\s*<", data) else "json"


def parse(data: bytes) -> Node:
    """An element above the document's root or, for a JSON array, above its items. `data` is UTF-8."""
    if not data.strip():
        raise BadDocument("it is empty")
    builder = _Builder(len(data))
    (_read_xml if format_of(data) == "xml" else _read_json)(data, builder)
    return builder.top


def lines_of(data: bytes) -> list[bytes]:
    """The lines of a file that has a document on each."""
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_LINES:
        raise BadDocument(f"it has more than {MOST_LINES:,} lines")
    return data.splitlines(keepends=True)


def _check_size(elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise BadDocument(f"it has more than {MAX_ELEMENTS:,} elements")


class _Builder:
    def __init__(self, size: int) -> None:
        self.top, self.count = Node(UNNAMED), 0
        self.top.name, self.top.start, self.top.end = "", 0, size

    def add(self, parent: Node, name: str, start: int, end: int, text: str | None = None) -> Node:
        self.count += 1
        _check_size(self.count)
        node = Node(plain(name))
        node.name, node.start, node.end, node.text = name, start, end, text
        parent.append(node)
        return node


def _read_xml(data: bytes, builder: _Builder) -> None:
    # Counted by their marks first, since to build that many would take a gigabyte.
    if len(data) > MAX_ELEMENTS:
        _check_size(data.count(b"<") - data.count(b"</") + data.count(b'="') + data.count(b"='"))
    parser, indent = expat.ParserCreate("utf-8"), len(data) - len(data.lstrip())
    opened: list[tuple[Node, list[str]]] = [(builder.top, [])]

    def refuse_doctype(*_: object) -> None:
        raise BadDocument("it has a DOCTYPE, which could declare entities")

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(opened) > MAX_DEPTH:
            raise BadDocument(_TOO_DEEP)
        at = indent + parser.CurrentByteIndex
        node = builder.add(opened[-1][0], name, at, at)
        for attribute, value in attributes.items():
            if not attribute.startswith("xmlns"):
                builder.add(node, attribute, at, at, value.strip() or None)
        opened.append((node, []))

    def end(_: str) -> None:
        node, texts = opened.pop()
        node.text, at = "".join(texts).strip() or None, indent + parser.CurrentByteIndex
        # The parser stands after <a/>, but before </a>.
        is_one_tag = data[at - 2 : at] == b"/>" and not texts and data.rfind(b"<", 0, at) == node.start
        node.end = at if is_one_tag else data.index(b">", at) + 1

    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: opened[-1][1].append(text)
    try:
        for at in range(indent, len(data), _PIECE):
            parser.Parse(data[at : at + _PIECE], at + _PIECE >= len(data))
            # Expat reads an unfinished tag again with each piece.
            if at - indent - parser.CurrentByteIndex > MOST_TAG_BYTES:
                raise BadDocument(f"it has a tag or comment of over {MOST_TAG_BYTES // 2**20} MB")
    except expat.ExpatError as error:
        raise BadDocument(f"it is truncated or is not XML ({error})") from None


def _read_json(data: bytes, builder: _Builder) -> None:
    """The standard parser checks the syntax but tells no positions, so the tokens are walked after it."""
    _check_json(data)
    # For each open bracket: the element that takes its values, and their name, which a key changes.
    opened: list[tuple[Node, str]] = [(builder.top, UNNAMED)]
    last_opened = -1
    for token in _JSON_TOKEN.finditer(data):
        (parent, name), text, (start, end) = opened[-1], token[0], token.span()
        if token[2]:
            opened[-1] = parent, _string(token[1])
        elif text in (b"{", b"["):
            if len(opened) > MAX_DEPTH:
                raise BadDocument(_TOO_DEEP)
            opened.append((builder.add(parent, name, start, end) if text == b"{" else parent, name))
            last_opened = builder.count if text == b"[" else -1
        elif text == b"}":
            opened.pop()[0].end = end
        elif text == b"]":
            opened.pop()
            if last_opened == builder.count:
                builder.add(parent, name, start, end)
        else:
            # Data frames write whole numbers, ids among them, as 12.0.
            value = _string(text) if token[1] else "" if text == b"null" else text.decode().removesuffix(".0")
            builder.add(parent, name, start, end, value.strip() or None)


def _check_json(data: bytes) -> None:
    if len(data) > MAX_ELEMENTS and data.count(b",") + data.count(b"[") > MAX_ELEMENTS:
        _check_size(_values_in(data))
    try:
        json.loads(data.decode(), parse_int=len, parse_float=len, object_pairs_hook=len)
    except RecursionError:
        raise BadDocument(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        kind = SeveralDocuments if error.msg == "Extra data" else BadDocument
        raise kind(f"it is truncated or is not JSON (line {error.lineno}, column {error.colno})") from None


def _values_in(data: bytes) -> int:
    """About how many the first document has, without building them. It may be the first of many lines."""
    count = depth = 0
    for token in _JSON_MARK.finditer(data):
        count += token[0] in (b",", b"[")
        depth += (token[0] in b"[{") - (token[0] in b"]}")
        if depth > MAX_DEPTH:
            raise BadDocument(_TOO_DEEP)
        if not depth or count > MAX_ELEMENTS:
            break
    return count


def _string(token: bytes) -> str:
    if b"\\" not in token:
        return token[1:-1].decode()
    # An escape can give half a character, which cannot be stored.
    return str(json.loads(token)).encode(errors="replace").decode()
