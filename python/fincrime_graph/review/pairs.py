"""Which pairs can be decided, and what a publication says about one."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.graph.types import stable_id
from fincrime_graph.review import evidence, tables
from fincrime_graph.review.entries import Pair, Verdict, Verdicts
from fincrime_graph.review.tables import GROUP_COLUMNS, PAIR
from fincrime_graph.sql import identifier, is_among, literal, literals
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.queries import qualified_names, replace_table

if TYPE_CHECKING:
    import pyarrow as pa

# The rows of a node type that have some keys, from memory. None if the type is not held there.
Finder = Callable[[str, Collection[str]], "pa.Table | None"]

_SCREENED_TYPES = ("customer", "derived_entity")
_NODE = "node_type, record_key"
_APPROVAL_COLUMNS = {"subject": "VARCHAR", "action": "VARCHAR", "second_approver": "BOOLEAN"}


def _rank(node_type: str) -> str:
    return f"({node_type} <> 'customer', {node_type} <> 'derived_entity', {node_type})"


def typed_pairs(rows: str, nodes: str, rulesets: str) -> str:
    """Each row's keys `one` and `other` as a pair in its stored order, once for each way to read their types."""
    return f"""
        with compared as (
            select 'customer' as left_type, 'customer' as right_type
            union from unnest([{literals(_SCREENED_TYPES)}]) as a, unnest([{literals(evidence.LIST_TYPES)}]) as b
            union select source_type, target_type from ({rulesets})
            union select target_type, source_type from ({rulesets})
        ),
        typed as (
            select given.*, a.node_type as one_type, b.node_type as other_type,
                ({_rank("one_type")}, one) < ({_rank("other_type")}, other) as in_order
            from ({rows}) as given
            inner join ({nodes}) as a on one = a.record_key
            inner join ({nodes}) as b on other = b.record_key
            where one <> other or a.node_type <> b.node_type
        ),
        ordered as (
            select
                * exclude (one, other, one_type, other_type, in_order),
                if(in_order, one_type, other_type) as left_type, if(in_order, one, other) as left_key,
                if(in_order, other_type, one_type) as right_type, if(in_order, other, one) as right_key
            from typed
        )
        select *, ({_rank("left_type")}, {_rank("right_type")}, left_key) as preference
        from ordered semi join compared using (left_type, right_type)"""


def decidable_types(con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> set[str]:
    rulesets = tables.stored(root, manifest, "config.rulesets")
    ends = con.execute(f"select unnest([source_type, target_type]) from ({rulesets})").fetchall()
    return {*_SCREENED_TYPES, *evidence.LIST_TYPES, *(node_type for (node_type,) in ends)}


def tables_read() -> str:
    """What must be mounted for a `Publication`."""
    return f"config.rulesets matching.matches matching.screening_hits {evidence.observed('from pairs')}"


class Publication:
    """Look-ups of a few records in a mounted publication."""

    def __init__(self, con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
        self._con, self._manifest = con, manifest
        self._groups = tables.stored(root, manifest, "resolution.groups", GROUP_COLUMNS)
        self._types = decidable_types(con, root, manifest)
        self._is_prepared = False
        self._find: Finder = lambda *_: None
        approvals = tables.stored(root, manifest, "config.approvals", _APPROVAL_COLUMNS)
        self._needing_two = set(
            self._rows(f"select subject, action from ({approvals}) where second_approver")
        )

    def prepare(self, find: Finder) -> None:
        """Work out ahead what a decision needs of each pair in the queue, which otherwise costs a pass over files."""
        self._find = find
        queued = """
            select left_type as one_type, left_key as one, right_type as other_type, right_key as other
            from matching.matches where route = 'review' or decision_id is not null
            union
            select record_type, record_key, list_type, list_key from matching.screening_hits"""
        in_order = f"({_rank('one_type')}, one) < ({_rank('other_type')}, other)"
        pairs = f"""
            select one_type as left_type, one as left_key, other_type as right_type, other as right_key
            from ({queued}) where {in_order}
            union select other_type, other, one_type, one from ({queued}) where not {in_order}"""
        with self._con.cursor() as cursor:
            cursor.execute(f"""
                create schema if not exists prepared;
                create or replace table prepared.groups as {self._groups};
                create temporary table queued as {pairs};
                create or replace table prepared.pairs as
                from ({self._seen("from queued")}) where seen is not null order by left_key""")
        self._groups, self._is_prepared = "from prepared.groups", True

    def pair(self, one: str, other: str) -> Pair:
        """Where the keys fit nodes of several types, the pair that is a match, or else that of customers."""
        if self._is_prepared:
            given = f"left_key in ({literals([one, other])}) and right_key in ({literals([one, other])})"
            ready = self._rows(f"select {PAIR} from prepared.pairs where {given} and left_key <> right_key")
            if len(ready) == 1:
                return Pair(*ready[0])
        nodes = self._nodes([one, other])
        refuse_all(
            [
                f"The {which} key is not that of a published node that is matched or screened. "
                "Write it as <source>:<id>, such as bank:C001."
                for which, key in (("first", one), ("second", other))
                if key not in {key for _, key in nodes}
            ]
        )
        if one == other:
            raise Refusal("Both keys are the same. Name two records.")
        typed = typed_pairs(
            f"select {literal(one)} as one, {literal(other)} as other",
            _values(nodes, _NODE),
            "from config.rulesets",
        )
        found = [Pair(*row) for row in self._rows(f"select {PAIR} from ({typed}) order by preference")]
        if not found:
            raise Refusal("No ruleset or list compares nodes of these types, so there is nothing to decide.")
        return next((pair for pair in found if len(found) > 1 and self._shown([pair])), found[0])

    def customers(self, keys: Collection[str]) -> set[str]:
        return {key for node_type, key in self._nodes(keys) if node_type == "customer"}

    def grouped_with(self, keys: Collection[str]) -> set[str]:
        groups = f"select group_key from ({self._groups}) where record_key in ({literals(keys)})"
        return {
            key
            for (key,) in self._rows(f"select record_key from ({self._groups}) where group_key in ({groups})")
        }

    def verdicts(self, pairs: Collection[Pair], is_match: bool) -> Verdicts:
        """New verdicts, each with what its reviewer could see."""
        ready = f"from prepared.pairs where left_key in ({literals({pair.left_key for pair in pairs})})"
        seen = {Pair(*pair): seen for *pair, seen in (self._rows(ready) if self._is_prepared else [])}
        if rest := {*pairs} - seen.keys():
            seen |= {Pair(*pair): seen for *pair, seen in self._seen_now(rest)}
        shown = self._shown(pairs)
        return {pair: Verdict(is_match, None, seen[pair], shown.get(pair)) for pair in sorted(pairs)}

    def needs_two(self, action: str, pair: Pair) -> bool:
        """A pair with an Offshore Leaks entity can be a hit, a match or both."""
        if pair.right_type != "external_entity":
            return ("hit" if pair.right_type == "list_entry" else "match", action) in self._needing_two
        for_hits, for_matches = ((subject, action) in self._needing_two for subject in ("hit", "match"))
        if for_hits == for_matches:
            return for_hits
        hit = f"record_key = {literal(pair.left_key)} and list_key = {literal(pair.right_key)}"
        is_hit = bool(self._rows(f"select 1 from matching.screening_hits where {hit}"))
        return is_hit if for_hits else not is_hit or bool(self._shown([pair]))

    def _seen(self, pairs: str, wanted: str = "") -> str:
        seen = evidence.sight(literal(self._manifest.run_id))
        return f"select {PAIR}, {seen} as seen from ({evidence.observed(pairs, wanted=wanted)})"

    def _seen_now(self, pairs: Collection[Pair]) -> list[Any]:
        ends = {end for pair in pairs for end in pair.ends}
        query = self._seen(_values(pairs, PAIR), self._wanted(ends))
        nodes = self._nodes({key for _, key in ends})
        with_ids = (
            f"select *, {stable_id('node_type', 'record_key')} as node_id from ({_values(nodes, _NODE)})"
        )
        query = replace_table(query, "graph.nodes", f"({with_ids})") if nodes else query
        with self._con.cursor() as cursor:
            for table in sorted(qualified_names(query) & self._manifest.tables.keys()):
                node_type = table.removeprefix("graph.")
                rows = self._find(node_type, {key for kind, key in ends if kind == node_type})
                if rows is not None:
                    cursor.register(f"found_{node_type}", rows)
                    query = replace_table(query, table, identifier(f"found_{node_type}"))
            return cursor.execute(query).fetchall()

    def _shown(self, pairs: Collection[Pair]) -> dict[Pair, dict[str, Any]]:
        """Each pair's best match, if it has one."""
        keys = {key for pair in pairs for key in (pair.left_key, pair.right_key)}
        rows = self._rows(f"""
            select {PAIR}, struct_pack(ruleset, score, route, evidence) from matching.matches
            where {is_among("left_key", keys)} and right_key in ({literals(keys)}) and score is not null
            order by route = 'auto', score, ruleset""")
        best = {Pair(*way): shown for *ends, shown in rows for way in (ends, ends[2:] + ends[:2])}
        return {pair: best[pair] for pair in pairs if pair in best}

    def _nodes(self, keys: Collection[str]) -> list[tuple[str, str]]:
        held = {kind: rows for kind in self._types if (rows := self._find(kind, keys)) is not None}
        found = [(kind, key) for kind, rows in held.items() for key in rows["record_key"].to_pylist()]
        if rest := [(kind, key) for kind in self._types - held.keys() for key in keys]:
            found += self._rows(f"select {_NODE} from graph.nodes where {self._wanted(rest)}")
        return found

    def _wanted(self, nodes: Collection[tuple[str, str]]) -> str:
        query = f"select {stable_id('node_type', 'record_key')} from ({_values(nodes, _NODE)})"
        ids, types = [node_id for (node_id,) in self._rows(query)], {node_type for node_type, _ in nodes}
        return f"node_type in ({literals(types)}) and {is_among('node_id', ids)}"

    def _rows(self, query: str) -> list[Any]:
        with self._con.cursor() as cursor:
            return cursor.execute(query).fetchall()


def _values(rows: Collection[tuple[str, ...]], columns: str) -> str:
    return f"from (values {', '.join(f'({literals(row)})' for row in rows)}) as given({columns})"
