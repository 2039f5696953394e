"""The nodes that rulesets compare, and the pairs and statistics that a search of all of them gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.index import Crowding
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.records import Nodes, NodeType
from fincrime_graph.resolve.matching.rulesets import Ruleset
from fincrime_graph.resolve.matching.search import Examination, Search
from fincrime_graph.storage.warehouse.scratch import ScratchRows

_AS_DECIMALS = """* replace (
    (score * 0.000001)::decimal(7, 6) as score,
    (nullif(conclusive_score, 0) * 0.000001)::decimal(7, 6) as conclusive_score
)"""


@dataclass(frozen=True)
class Statistics:
    """What one ruleset looked at, and what it could not."""

    ruleset: str
    source_records: int
    target_records: int
    candidates: int = 0
    common_value_records: int = 0
    long_list_records: int = 0
    oversized_blocks: int = 0
    oversized_records: int = 0
    unresolved_records: int = 0
    crowded_blocks: int = 0


class Population:
    """The nodes that some rulesets compare."""

    def __init__(self, con: DuckDBPyConnection, rulesets: list[Ruleset], normaliser: Normaliser) -> None:
        self._normaliser = normaliser
        self._types = {
            name: NodeType(con, name, {attribute for attribute, _ in used})
            for name, used in _attributes(rulesets).items()
        }

    def sizes(self, ruleset: Ruleset) -> tuple[int, int]:
        """How many sources and targets pass the filters."""
        sources, targets = (self._types[name].count(condition)[0] for name, condition in ruleset.ends)
        return sources, targets

    def statistics(
        self, ruleset: Ruleset, candidates: int, crowding: Crowding, records: Mapping[str, int]
    ) -> Statistics:
        """`records` has the counts of those that a search marks."""
        return Statistics(
            ruleset.name,
            *self.sizes(ruleset),
            candidates=candidates,
            long_list_records=sum(self._types[name].count(condition)[1] for name, condition in ruleset.sides),
            oversized_blocks=len(crowding.identical),
            crowded_blocks=crowding.unscored,
            **records,
        )

    def part(self, ids: Mapping[str, Array]) -> dict[str, Nodes]:
        return {name: Nodes(self._types[name], self._normaliser, some) for name, some in ids.items()}

    def pairings(self, rulesets: list[Ruleset]) -> Iterator[tuple[Ruleset, Pairing]]:
        """Each ruleset with all its nodes. A normalised value is kept while a later ruleset needs it."""
        nodes = {name: Nodes(node_type, self._normaliser) for name, node_type in self._types.items()}
        for position, ruleset in enumerate(rulesets):
            wanted = _attributes(rulesets[position:])
            nodes = {name: nodes[name] for name in wanted}
            for name, used in wanted.items():
                nodes[name].forget_except(used)
            yield ruleset, Pairing(ruleset, nodes)


def write_found(
    population: Population, search: Search, found: tuple[Array, Array], writer: ScratchRows
) -> Statistics:
    """Score and write what a search of all a ruleset's nodes found."""
    for chunk in search.scored(*found):
        writer.add(chunk)
    counts = {name: len(records) for name, records in search.marks().items()}
    return population.statistics(search.ruleset, search.tally.candidates, search.crowding(), counts)


def read_pairs(con: DuckDBPyConnection, pairs: ScratchRows) -> DuckDBPyRelation:
    """A pair's `conclusive_score` is its score from the rules that may decide without a person, or null."""
    return con.sql(pairs.query()).select(_AS_DECIMALS)


def examine(
    con: DuckDBPyConnection, ruleset: Ruleset, normaliser: Normaliser, source_key: str, target_key: str
) -> Examination | None:
    """Scores one pair, whether or not the index would offer it. None if a filter leaves it out."""
    _, pairing = next(Population(con, [ruleset], normaliser).pairings([ruleset]))
    return Search(ruleset, pairing).examine(source_key, target_key)


def _attributes(rulesets: list[Ruleset]) -> dict[str, set[tuple[str, str]]]:
    """By node type, the attributes that these rulesets compare, each with how it is normalised."""
    used: dict[str, set[tuple[str, str]]] = {}
    for ruleset in rulesets:
        for each in (each for rule in ruleset.rules for each in rule.comparisons):
            used.setdefault(ruleset.source_type, set()).add((each.source_attribute, each.normalise))
            used.setdefault(ruleset.target_type, set()).add((each.target_attribute, each.normalise))
    return used
