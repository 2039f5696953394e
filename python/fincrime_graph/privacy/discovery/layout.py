"""Lays out structured formats as text: a record is a line with tabs, and an empty line ends a block."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from fincrime_graph.ingest.landing.header import DELIMITERS

_WHITE = re.compile(r"\s+")
_LINES = {"br", "div", "dt", "dd", "option", "title", "script", "style"}
_BLOCKS = {
    "p",
    "li",
    "table",
    "hr",
    "pre",
    "section",
    "article",
    "blockquote",
    *(f"h{n}" for n in range(1, 7)),
}


def table(rows: Iterable[Iterable[object]]) -> str:
    return "".join("\t".join(map(_cell, row)) + "\t\n" for row in rows)


def _cell(value: object) -> str:
    # A spreadsheet holds every number as a float, and some exports write 12 as 12.0.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return " ".join(text.removesuffix(".0").split())


def delimited(text: str) -> str:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter = max(DELIMITERS, key=text[:20_000].count)
    return table(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def json_records(root: Any) -> str:
    """A row for the document, and one for each object that is among others of its kind."""
    records = [root]

    def cells(key: str, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                if isinstance(item, dict | list):
                    records.append(item)
                else:
                    yield from cells(key, item)
        elif isinstance(value, dict):
            keys = Counter(name for item in value.values() if isinstance(item, dict) for name in item if name)
            for name, item in value.items():
                if isinstance(item, dict) and any(keys[each] > 1 for each in item):
                    records.append({name: item})
                else:
                    yield from [name] if isinstance(item, dict | list) else []
                    yield from cells("" if isinstance(item, list) else name, item)
        elif value is not None:
            yield f"{key}: {value}" if key else str(value)

    # The list grows while it is read.
    return table(list(cells("", record)) for record in records)


def xml_fields(element: Element) -> dict[str, object]:
    """An element as JSON would have it: children that repeat are a list."""
    children: dict[str, list[object]] = defaultdict(list)
    for child in element:
        name = child.tag.rpartition("}")[2] if isinstance(child.tag, str) else "comment"
        children[name].append(xml_fields(child) if len(child) or child.attrib else child.text)
    text = " ".join(filter(None, [element.text, *(child.tail for child in element)])).strip()
    fields = {tag: each if len(each) > 1 else each[0] for tag, each in children.items()}
    return {"": text or None, **{f"@{name}": value for name, value in element.attrib.items()}, **fields}


def word(element: Element) -> str:
    """All the text of a part of a Word file, with text boxes, fields and tracked deletions."""
    tag = element.tag.rpartition("}")[2]
    match tag:
        case "t" | "delText":
            return element.text or ""
        case "instrText":
            return f" {element.text or ''} "
        case "tab" | "br" | "cr" | "noBreakHyphen":
            return {"tab": " ", "noBreakHyphen": "-"}.get(tag, "\n")
        case "pPr":
            return "" if element.find("{*}numPr") is None else "- "
        case "Fallback":
            return ""
        case "tr" if element.find(".//{*}tbl") is None:
            return table([map(word, element.iterfind(".//{*}tc"))])
    text = "".join(map(word, element))
    return {"p": f"{text}\n", "tbl": f"\n{text}\n", "del": f" {text} "}.get(tag, text)


def html(markup: str) -> str:
    page = _Page()
    # The parser drops a CDATA section, and fails on one that it does not know. Both become comments.
    page.feed(re.sub(r"(?i)<!\[(?!if |endif\])", "<! [", markup))
    page.close()
    return re.sub(r" *\n *", "\n", re.sub(" {2,}", " ", "".join(page.pieces))).strip(" \n")


class _Page(HTMLParser):
    """Keeps what a browser hides too: comments, scripts, the values of forms and the targets of links."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._in_row = self._has_cell = self._keeps_lines = False
        self._target = ""
        self._link = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if tag == "tr":
            self.pieces.append("\t\n" if self._in_row else "")
            self._in_row, self._has_cell = True, False
        elif tag in ("td", "th"):
            self.pieces.append("\t" if self._has_cell else "")
            self._has_cell = True
        elif tag == "a" and values.get("href", "").lower().startswith(("mailto:", "tel:")):
            self._target, self._link = unquote(values["href"].partition(":")[2]), len(self.pieces)
        elif tag in ("input", "meta", "img"):
            self.handle_data(f" {values.get('value') or values.get('content') or values.get('alt', '')} ")
        else:
            self._keeps_lines |= tag == "pre"
            self._break(tag)
            self.pieces.append("- " if tag == "li" else "")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("tr", "table") and self._in_row:
            self.pieces.append("\t\n")
            self._in_row = False
        if tag == "a" and self._target:
            if self._target not in "".join(self.pieces[self._link :]):
                self.handle_data(f" {self._target} ")
            self._target = ""
        self._keeps_lines &= tag != "pre"
        if tag != "br":
            self._break(tag)

    def handle_data(self, data: str) -> None:
        if self._keeps_lines:
            self.pieces.append(data)
        elif data.strip() or not (self.pieces and self.pieces[-1].endswith("\n")):
            self.pieces.append(_WHITE.sub(" ", data))

    def handle_comment(self, data: str) -> None:
        self.handle_data(f" {data} ")

    def _break(self, tag: str) -> None:
        if tag in _LINES or tag in _BLOCKS:
            self.pieces.append(" " if self._in_row else "\n\n" if tag in _BLOCKS else "\n")
