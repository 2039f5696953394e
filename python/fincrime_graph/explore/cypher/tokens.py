"""Reads a user's Cypher into tokens, and refuses all but one query that reads the graph.

Ladybug is given these tokens written out again, never the user's text, so it sees nothing that was not checked.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Denied

LONGEST_QUERY = 100_000
DEEPEST_NESTING = 50

# Before Python 3.11.5, `*+` loses its place after a lookahead or a repeat that fails. `(?>…*)` does not.
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\r\n]*|/\*.*?\*/)
    | (?P<text>(?P<quote>['"])(?>(?:(?!(?P=quote))[^\\\0]|\\[\\'"bfnrtBFNRT]|\\[uU][0-9a-fA-F]{4})*)(?P=quote))
    | (?P<name>`[^`\0]+`)
    | (?P<number>(?:[0-9]*\.)?[0-9]+(?:[eE]-?[0-9]+)?)
    | (?P<parameter>\$[A-Za-z0-9_]+)
    | (?P<word>\w+)
    | (?P<symbol>\.\.|<>|<=|>=|!=|=~|[-+*/%^=<>|&!.,:;()\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
OPENING = ("match", "optional", "unwind", "with", "return")
# The clauses that can follow one of those and do more than read the graph.
_CLOSED = ("load", "call", "create", "merge", "set", "delete", "detach", "remove", "foreach")
# What can follow a variable named `case`, and cannot follow the keyword.
_AFTER_VARIABLE = (*OPENING, "", ",", "=", "<>", "as", "is", "order", "skip", "limit", "where", "union")


@dataclass
class Token:
    # A group of `_TOKEN`, or the opening bracket of `items`. A `name` is a word that is known to be no keyword.
    kind: str
    text: str
    is_spaced: bool = False
    items: list["Token"] = field(default_factory=list)

    @property
    def key(self) -> str:
        """What to compare with a keyword, a symbol or an opening bracket."""
        return self.text.lower() if self.kind in ("word", "symbol", *_CLOSING) else f"<{self.kind}>"

    @property
    def name(self) -> str:
        """Ladybug ignores the case of names."""
        return self.text.lower() if self.kind in ("word", "name") else ""


NOTHING = Token("symbol", "")


def read(query: str, labels: Collection[str]) -> list[Token]:
    if len(query) > LONGEST_QUERY:
        raise Refusal(f"The query is longer than {LONGEST_QUERY:,} characters. Shorten it.")
    tokens = _nested(_flat(query))
    if at(tokens, len(tokens) - 1).key == ";":
        tokens.pop()
    _mark_names(tokens, labels)
    if at(tokens, 0).key not in OPENING:
        raise Denied("Cypher only reads the graph. Start with MATCH, OPTIONAL MATCH, UNWIND, WITH or RETURN.")
    for token in walk(tokens):
        if token.key == ";":
            raise Denied("Give one Cypher statement.")
        if token.key in ("shortestpath", "allshortestpaths"):
            raise Refusal("Write a shortest path as (a)-[* SHORTEST 1..6]-(b), or with ALL SHORTEST.")
        if token.key in _CLOSED:
            raise Denied(
                f"Cypher only reads the graph, so {token.key.upper()} is not available. "
                "If that is a name of yours, put it in backticks."
            )
    return tokens


def written(tokens: Sequence[Token]) -> str:
    parts = []
    for token in tokens:
        text = f"`{token.text}`" if token.kind == "name" else token.text
        inner = written(token.items) + _CLOSING[token.kind] if token.kind in _CLOSING else ""
        parts.append(" " * token.is_spaced + text + inner)
    return "".join(parts)


def walk(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from walk(token.items)


def at(tokens: Sequence[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else NOTHING


def split(tokens: Sequence[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        parts.append([]) if token.key == separator else parts[-1].append(token)
    return parts


def _flat(query: str) -> Iterator[Token]:
    position, is_spaced = 0, False
    while position < len(query):
        found = _TOKEN.match(query, position)
        if not found or (found[0] == "/" and query.startswith("/*", position)):
            raise Refusal(
                f"The query cannot be read at character {position + 1}. Check its quotes, escapes and comments."
            )
        kind, text, position = str(found.lastgroup), found[0], found.end()
        if kind == "name" or (kind == "word" and not text.isascii()):
            kind, text = "name", text.strip("`")
        if kind != "space":
            yield Token(text if text in _CLOSING and kind == "symbol" else kind, text, is_spaced)
        is_spaced = kind == "space"


def _nested(tokens: Iterator[Token]) -> list[Token]:
    unpaired = Refusal("The query's brackets do not pair up. Check them.")
    groups = [Token("", "")]
    for token in tokens:
        if token.key in _CLOSING.values():
            if _CLOSING.get(groups.pop().kind) != token.key:
                raise unpaired
            continue
        groups[-1].items.append(token)
        if token.kind in _CLOSING:
            groups.append(token)
        if len(groups) > DEEPEST_NESTING:
            raise Refusal("The query is nested too deeply. Simplify it.")
    if len(groups) > 1:
        raise unpaired
    return groups[0].items


def _mark_names(tokens: list[Token], labels: Collection[str], is_map: bool = False) -> None:
    """Ladybug reserves words such as `case`, `end` and `order` even where they can only be names."""
    for index, token in enumerate(tokens):
        _mark_names(token.items, labels, token.kind == "{" and at(token.items, 0).key != "match")
        if token.kind != "word":
            continue
        before, after = at(tokens, index - 1).key, at(tokens, index + 1).key
        is_label = before in (":", "|") and not is_map and token.name in labels and after != "when"
        is_variable = token.key == "case" and after in _AFTER_VARIABLE
        if before == "." or after in (".", ":") or is_label or is_variable:
            token.kind = "name"
        elif token.key == "type" and after == "(":
            token.text = "label"  # Ladybug's name for openCypher's function.
