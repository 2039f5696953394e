"""Search by name or identifier, over all the nodes of a directory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from fincrime_graph.explore.investigate.directory import CUSTOMER, ENTITY_KEY, ENTITY_NODE, Directory
from fincrime_graph.explore.investigate.identifiers import IdentifierIndex
from fincrime_graph.explore.investigate.names import NameIndex
from fincrime_graph.explore.investigate.packed import Row
from fincrime_graph.explore.investigate.subjects import Fact, Link, entity_link, facts, link_to, resolved
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.privacy.access.redaction import MASK
from fincrime_graph.resolve.matching.arrays import Array, firsts
from fincrime_graph.resolve.matching.normalise import Normaliser

_NAMES = ("name", "other_names", "aliases", "weak_aliases", "former_name", "original_name")
# What tells namesakes apart.
_TELLING = (
    *("date_of_birth", "birth_dates", "kind", "account_type", "currency", "counterparty_account_id", "city"),
    *("country", "countries", "programs", "leak", "status", "ts"),
)
# Results of equal score come in this order, and other types after them.
_FIRST = (CUSTOMER, "list_entry", "derived_entity", "external_entity")
_LOWEST_SCORE = 0.55
# Beside a good match, far worse ones are noise.
_BEHIND_BEST = 0.25


@dataclass(frozen=True)
class Result:
    """For customers it is their entity, and `matched` names the record that was found."""

    node: Link
    score: float
    matched: Fact
    records: int
    facts: list[Fact]


@dataclass(frozen=True)
class Results:
    """`counts` is by node type, whatever type was asked for. `total` is of all pages."""

    total: int
    counts: dict[str, int]
    results: list[Result]


class Search:
    """Nodes are numbered through all types, each type's rows in turn."""

    def __init__(self, directory: Directory, con: DuckDBPyConnection) -> None:
        self._directory = directory
        self._types = sorted(directory.nodes, key=lambda name: (*_FIRST, name).index(name))
        self._starts = np.cumsum([0, *(len(directory.nodes[name]) for name in self._types)])
        seeds = [con.sql(f"from config.{seed}").to_arrow_table() for seed in ("words", "placeholders")]
        self._identifiers = IdentifierIndex(directory.nodes, Normaliser(*seeds))
        texts, owners, columns = zip(*self._all_names(), strict=True)
        self._texts, self._owners = pa.concat_arrays(texts), np.concatenate(owners).astype(np.int32)
        self._columns = np.repeat(np.array(columns, np.uint8), list(map(len, texts)))
        self._names = NameIndex(self._texts, Lexicon.read(con))
        self._groups = self._entities()
        self._born = self._birth_years()

    def find(
        self,
        text: str,
        node_type: str | None = None,
        born: int | None = None,
        limit: int = 20,
        offset: int = 0,
    ) -> Results:
        """`born` leaves out the customers who are known to have another year of birth."""
        identified = [*self._identified(text)]
        names, scores = self._names.scores(text)
        # A node's own name comes before the same name as another's alias.
        scores = scores - 0.005 * (self._columns[names] > 0)
        # A reason is a name's number or, below 0, a place in `identified`.
        nodes = np.concatenate([self._owners[names], *(found for _, found in identified)])
        sizes = [len(found) for _, found in identified]
        reasons = np.append(names, np.repeat(-1 - np.arange(len(sizes)), sizes))
        scores = np.append(scores, np.ones(sum(sizes)))
        years = self._born[nodes]
        scores[(years != born) & (years > 0) & (born is not None)] = 0
        kept = np.flatnonzero(scores >= max(_LOWEST_SCORE, scores.max(initial=0) - _BEHIND_BEST))
        kept = kept[np.lexsort((nodes[kept], reasons[kept] >= 0, -scores[kept].round(3)))]
        kept = kept[np.sort(np.unique(self._groups[nodes[kept]], return_index=True)[1])]
        types = np.searchsorted(self._starts, nodes[kept], "right") - 1
        counts = {self._types[n]: int(count) for n, count in enumerate(np.bincount(types)) if count}
        if node_type:
            kept = kept[np.array(self._types)[types] == node_type]
        results = []
        for each in kept[offset : offset + limit].tolist():
            found_type, row = self._row(nodes[each])
            if (reason := reasons[each]) >= 0:
                matched = Fact(_NAMES[self._columns[reason]], self._texts[reason].as_py())
            else:
                column = identified[-1 - reason][0]
                (matched,) = facts(row, [column])
            results.append(self._result(found_type, row, float(scores[each]), matched))
        return Results(len(kept), counts, results)

    def _identified(self, text: str) -> Iterator[tuple[str, Array]]:
        for node_type, column, rows in self._identifiers.find(text):
            if len(rows):
                yield column, rows + self._starts[self._types.index(node_type)]
        key, _ = resolved(self._directory, text)
        if key and len(rows := self._directory.nodes[CUSTOMER].numbers(ENTITY_KEY, [key])):
            yield ENTITY_KEY, rows

    def _result(self, node_type: str, row: Row, score: float, matched: Fact) -> Result:
        node, records, key = link_to(node_type, row), 1, row["record_key"]
        if node_type == CUSTOMER and row[ENTITY_KEY]:
            golden = self._directory.golden_record(row)
            node, records, row = entity_link(row, golden), golden.get("record_count", 1), golden
        name = f"{ENTITY}_key" if matched.name == ENTITY_KEY else matched.name
        return Result(node, round(score, 3), Fact(name, matched.value, [key]), records, facts(row, _TELLING))

    def _row(self, node: int) -> tuple[str, Row]:
        place = int(np.searchsorted(self._starts, node, "right")) - 1
        node_type = self._types[place]
        return node_type, self._directory.nodes[node_type].take([node - self._starts[place]])[0]

    def _all_names(self) -> Iterator[tuple[pa.Array, Array, int]]:
        yield pa.array([], pa.string()), np.empty(0, np.int32), 0
        for node_type, start in zip(self._types, self._starts, strict=False):
            rows = self._directory.nodes[node_type]
            for place, column in enumerate(_NAMES):
                for texts, owners in rows.texts(column) if column in rows.schema.names else ():
                    is_shown = pc.not_equal(texts, MASK)
                    yield texts.filter(is_shown), start + owners[is_shown.to_numpy(False)], place

    def _entities(self) -> Array:
        """For each node, one that stands for its entity, or itself."""
        groups = np.arange(self._starts[-1], dtype=np.int32)
        parts = self._directory.nodes[CUSTOMER].parts(ENTITY_NODE)
        ids = np.concatenate([np.empty(0, np.int64), *(part.fill_null(-1).to_numpy() for _, part in parts)])
        order = np.argsort(ids)
        is_first = firsts(ids[order]) | (ids[order] < 0)
        groups[order] = order[is_first][np.cumsum(is_first) - 1]
        return groups

    def _birth_years(self) -> Array:
        """For each node, or 0. A redacted date is a year already, or holds none."""
        years = np.zeros(self._starts[-1], np.int16)
        for first, part in self._directory.nodes[CUSTOMER].parts("date_of_birth"):
            if not pa.types.is_string(part.type):
                year = pc.year(part) if pa.types.is_temporal(part.type) else part
                years[first : first + len(part)] = year.fill_null(0).to_numpy()
        return years
