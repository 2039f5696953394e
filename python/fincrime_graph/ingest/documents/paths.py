"""The paths of document_paths.csv: a part of XPath, for XML and JSON alike."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.trees import Node, plain
from fincrime_graph.ingest.landing.config import DOCUMENT_TABLES

_NAME = r"@?[^\W\d][\w:-]*"
_STEP = rf"(?:{_NAME}|\*|\.)(?:\[(?:[1-9]\d*|{_NAME}(?:='[^'|]*')?)\])*"
_PATH = re.compile(rf"(?P<steps>(?://)?{_STEP}(?://?{_STEP})*)(?P<joined>(?:\+{_NAME})*)")
_QUOTED_OR_NAME = re.compile(rf"'[^']*'|{_NAME}")
_OWN_NAME = "name()"


@dataclass(frozen=True)
class _Alternative:
    steps: str
    # The child that it starts at, if it names one. Most alternatives are ruled out by this alone.
    first: str | None = None
    # The children whose texts make the value.
    joined: tuple[str, ...] = ()


class Path:
    """Alternatives, separated by `|`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._alternatives = [_alternative(each.strip()) for each in text.split("|") if each.strip()]

    def values(self, node: Node) -> Iterator[tuple[Node, str]]:
        """Every value, by alternative and then in the document's order, with the element that it starts in."""
        for alternative, found in self._found(node):
            if alternative.steps == _OWN_NAME:
                yield found, found.name
            elif alternative.joined:
                parts = [part for name in alternative.joined for part in found.findall(name) if part.text]
                if parts:
                    yield cast(Node, parts[0]), " ".join(part.text or "" for part in parts)
            elif found.text:
                yield found, found.text

    def value(self, node: Node) -> str | None:
        return next((text for _, text in self.values(node)), None)

    def elements(self, node: Node) -> list[Node]:
        return [found for _, found in self._found(node)]

    def _found(self, node: Node) -> Iterator[tuple[_Alternative, Node]]:
        for alternative in self._alternatives:
            if alternative.first is None or node.find(alternative.first) is not None:
                steps = "." if alternative.steps == _OWN_NAME else alternative.steps
                for found in node.findall(steps):
                    yield alternative, cast(Node, found)


def _alternative(text: str) -> _Alternative:
    if text == _OWN_NAME:
        return _Alternative(text)
    refusal = Refusal(f"{text} is not a path such as addresses/address[type='home']/city")
    if not (match := _PATH.fullmatch(text)):
        raise refusal
    steps = _QUOTED_OR_NAME.sub(lambda m: m[0] if m[0][0] == "'" else plain(m[0]), match["steps"])
    joined: tuple[str, ...] = ()
    if match["joined"]:
        steps, _, last = ("./" + steps).rpartition("/")
        if not last.isidentifier():
            raise refusal
        steps, joined = steps.removeprefix("./"), (last, *map(plain, match["joined"].split("+")[1:]))
    first = re.match(r"\w+", steps)
    steps = "." * steps.startswith("/") + steps
    try:
        Node("").findall(steps)
    except SyntaxError:
        raise refusal from None
    return _Alternative(steps, first[0] if first else None, joined)


NOTHING = Path("")
# By input table and column.
Paths = Mapping[str, Mapping[str, Path]]


def paths_of(source: str, rows: Iterable[Mapping[str, Any]]) -> Paths:
    """A source's own rows of document_paths.csv replace those that name no source."""
    paths: dict[str, dict[str, Path]] = {table: {} for table in DOCUMENT_TABLES}
    for row in sorted(rows, key=lambda row: bool(row["source"])):
        if row["source"] in (None, source):
            paths[row["input_table"]][row["column_name"]] = Path(row["path"] or "")
    return paths
