"""Reads a query's tokens for what it can touch.

It may find too much, never too little. What it does not understand touches everything.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import conditions
from fincrime_graph.explore.cypher.conditions import Condition
from fincrime_graph.explore.cypher.reach import EVERY, Node, Pattern, Reach, Step, everything
from fincrime_graph.explore.cypher.tokens import OPENING, Token, at, split, walk

# Ladybug's limit on a path of variable length.
MOST_HOPS = 30
# In all of a query's patterns. Reading them, and Ladybug's planning, cost the square.
MOST_NODES = 1_000

_CLAUSES = (*OPENING, "where", "union", "order", "skip", "limit", "hint")
# These take a node, an edge or a path, and read none of its properties.
_BLIND = ("count", "id", "label", "labels", "length", "size", "cost", "is_trail", "is_acyclic")


class _Doubt(Exception):
    pass


Scope = dict[str, Node]


def reach(tokens: Sequence[Token], parameters: Mapping[str, Any]) -> Reach:
    reader = _Reader(parameters)
    try:
        reader.query(tokens, {})
    except _Doubt:
        return everything()
    reader.found.words = {token.text.strip("'\"").lower() for token in walk(tokens)}
    reader.found.enough = _enough(tokens, reader.found.patterns)
    return reader.found


class _Reader:
    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.found, self._parameters, self._nodes = Reach(), parameters, 0

    def query(self, tokens: Sequence[Token], scope: Scope) -> None:
        clauses = [("", []), *_clauses(tokens), ("", [])]
        for (before, _), (word, body), (after, rest) in zip(clauses, clauses[1:], clauses[2:], strict=False):
            if word == "match":
                own = self._pattern(split(body, ","), rest if after == "where" else [], scope)
                # What an optional pattern asks of a variable does not hold outside it.
                scope = own | scope if before == "optional" else scope | own
            elif word in ("with", "return"):
                scope = self._projection(word, body, scope)
            elif word == "union":
                scope = {}
            else:
                self._expression(body, scope)
                if word == "unwind":
                    scope = {
                        name: node for name, node in scope.items() if name != at(body, len(body) - 1).name
                    }

    def _projection(self, word: str, body: Sequence[Token], scope: Scope) -> Scope:
        kept: Scope = {}
        for item in split(body[1:] if at(body, 0).key == "distinct" else body, ","):
            name = at(item, len(item) - 1).name
            if [token.key for token in item] == [EVERY]:
                kept |= scope
                self.found.whole |= {EVERY} if word == "return" else set()
            elif len(item) == 1 and name and word == "with":
                kept |= {name: scope[name]} if name in scope else {}
            else:
                self._expression(item, scope)
                kept.pop(name, None)
        return kept

    def _expression(self, tokens: Sequence[Token], scope: Scope) -> None:
        index = 0
        while index < len(tokens):
            token, before, after = tokens[index], at(tokens, index - 1), at(tokens, index + 1)
            end = index
            while following := _next_node(tokens, end):
                end = following
            if end > index:
                self._pattern([tokens[index : end + 1]], [], scope)
            elif token.key == "{" and at(token.items, 0).key == "match":
                self.query(token.items, scope)
            elif token.items and not _is_blind(before, token):
                # A function can bind a variable of its own under a name that is in use.
                is_plain = token.key == "(" and (not before.name or before.key in ("not", "and", "or"))
                self._expression(token.items, scope if is_plain else {})
            elif token.name and before.key != ".":
                is_property = after.key == "." and at(tokens, index + 2).name
                if not (is_property or {before.key, after.key} & {"=", "<>"}):
                    self.found.whole.add(token.name)
            index = end + 1

    def _pattern(self, chains: Sequence[Sequence[Token]], where: Sequence[Token], scope: Scope) -> Scope:
        pattern, own = Pattern(), Scope()
        for chain in chains:
            path, index = (chain[0].name, 2) if at(chain, 1).key == "=" else ("", 0)
            left = self._node(at(chain, index), pattern, own, scope)
            while following := _next_node(chain, index):
                right = self._node(chain[following], pattern, own, scope)
                pattern.steps.append(self._step(left, chain[index + 1 : following], right, path))
                left, index = right, following
            if index != len(chain) - 1 or (path and index == 2):
                raise _Doubt
        for variable, condition in conditions.of_where(where, self._parameters):
            elements: list[Node | Step] = [*pattern.nodes, *(s for s in pattern.steps if s.hops is None)]
            for element in elements:
                if variable and element.variable == variable:
                    element.conditions.append(condition)
        self.found.patterns.append(pattern)
        return own

    def _node(self, token: Token, pattern: Pattern, own: Scope, scope: Scope) -> Node:
        variable, labels, rest, asked = self._parts(token.items)
        if token.key != "(" or rest:
            raise _Doubt
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise Refusal(f"The query's patterns have more than {MOST_NODES:,} nodes. Shorten them.")
        earlier = own.get(variable) or scope.get(variable)
        if earlier and labels and labels != earlier.labels:
            # Ladybug would take either label, where Cypher means both.
            raise Refusal("A variable is given a new label. Give its label where the variable first appears.")
        if asked and variable in scope:
            # Ladybug would apply it to later clauses too, even from an optional pattern.
            raise Refusal("A variable from an earlier clause is given {properties}. Put those in WHERE.")
        node = own.get(variable) or Node(variable, earlier.labels if earlier else labels, bound=earlier)
        node.conditions += asked
        if node not in pattern.nodes:
            pattern.nodes.append(node)
        own |= {variable: node} if variable else {}
        return node

    def _step(self, left: Node, arrow: Sequence[Token], right: Node, path: str) -> Step:
        variable, labels, rest, asked = self._parts([item for token in arrow for item in token.items])
        ends = (right, left) if arrow[0].key == "<" else (left, right)
        step = Step(*ends, (arrow[0].key == "<") != (arrow[-1].key == ">"), variable, labels, path=path)
        if not rest:
            step.conditions = asked
            return step
        keys = [token.key for token in rest]
        numbers = [token.text for token in rest if token.kind == "number"]
        if keys[0] != "*" or not all(number.isdecimal() and len(number) < 9 for number in numbers):
            raise _Doubt
        is_open = not numbers or (".." in keys and "<number>" not in keys[keys.index("..") :])
        step.hops = MOST_HOPS if is_open else min(int(numbers[-1]), MOST_HOPS)
        step.may_be_empty = 0 in map(int, numbers)
        step.is_shortest = "shortest" in keys and "(" not in keys and not asked
        self._expression(rest, {})
        return step

    def _parts(self, items: Sequence[Token]) -> tuple[str, frozenset[str], Sequence[Token], list[Condition]]:
        """The variable, the labels, whatever follows them, and the conditions of the map at the end."""
        variable, labels, asked = at(items, 0).name, set(), []
        if variable in _CLAUSES:
            raise _Doubt
        if at(items, len(items) - 1).key == "{":
            self._expression(items[-1].items, {})
            items, asked = items[:-1], conditions.of_map(items[-1].items, self._parameters)
        index = 1 if variable else 0
        while at(items, index).key in (":", "|"):
            label = at(items, index + 1).name
            labels |= {label} if label else set()
            index += 2 if label else 1
        return variable, frozenset(labels), items[index:], asked


def _clauses(tokens: Sequence[Token]) -> Iterator[tuple[str, list[Token]]]:
    starts = [
        index
        for index, token in enumerate(tokens)
        if token.key in _CLAUSES
        and not (token.key == "with" and at(tokens, index - 1).key in ("starts", "ends"))
    ]
    for index, token in enumerate(tokens):
        # Ladybug lets some of these words be variables.
        if token.name in _CLAUSES and (at(tokens, index - 1).key == "as" or at(tokens, index + 1).key == "="):
            raise _Doubt
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        yield tokens[start].key, list(tokens[start + 1 : end])


def _next_node(tokens: Sequence[Token], index: int) -> int | None:
    """Where the node is that an arrow joins to the one at `index`."""
    if at(tokens, index).key != "(":
        return None
    for key, is_needed in (("<", False), ("-", True), ("[", False), ("-", True), (">", False), ("(", True)):
        if at(tokens, index + 1).key == key:
            index += 1
        elif is_needed:
            return None
    return index


def _is_blind(function: Token, group: Token) -> bool:
    """Whether a call reads no property but those that it names."""
    items = [token for token in group.items if token.key != "distinct"]
    if function.key == "properties" and [token.key for token in items[1:]] == ["(", ",", "<text>"]:
        return len(items[1].items) == 1 and not items[1].items[0].items and "\\" not in items[3].text
    return group.key == "(" and function.key in _BLIND and len(items) == 1 and bool(items[0].name)


def _enough(tokens: Sequence[Token], patterns: Sequence[Pattern]) -> int | None:
    """For a first look, such as MATCH (a)-[t:transaction]->(b) RETURN * LIMIT 10."""
    clauses = list(_clauses(tokens))
    if [word for word, _ in clauses] != ["match", "return", "limit"]:
        return None
    (_, chain), (_, items), (_, limit) = clauses
    (pattern, *_), count = patterns, "".join(token.text for token in limit)
    is_one_element = len(pattern.nodes) - 1 == len(pattern.steps) <= 1
    is_plain = not any(token.key in ("{", "*", ",") for token in walk(chain))
    is_listing = not any(token.key in ("(", "[", "{", "distinct") for token in items)
    is_number = count.isdecimal() and len(count) < 10
    return int(count) if is_one_element and is_plain and is_listing and is_number else None
