"""Brings one ruleset up to date from the nodes that changed, and the nodes that share a key with those."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, locate, repeated
from fincrime_graph.resolve.matching.blocks import Entries, pair_count
from fincrime_graph.resolve.matching.kept import Survey, comes_in_editions, load_indexes, open_indexes
from fincrime_graph.resolve.matching.pairing import Pairing, Part
from fincrime_graph.resolve.matching.records import Nodes
from fincrime_graph.resolve.matching.rulesets import Reading, Ruleset
from fincrime_graph.resolve.matching.search import Search
from fincrime_graph.resolve.matching.stored_index import StoredIndex
from fincrime_graph.run import Run
from fincrime_graph.sql import literal

# With a larger share of the records changed, searching all of them is quicker.
MOST_CHANGED = 0.2


class Delta:
    """Its steps are `count_values`, `load` and `scored`. Each is given the nodes that are `wanted` by then."""

    def __init__(self, run: Run, ruleset: Ruleset, survey: Survey) -> None:
        self._run, self._con = run, run.draft.con
        self.ruleset, self.survey = ruleset, survey
        self._indexes = open_indexes(run, ruleset, survey)
        self._types = [node_type for node_type, _ in ruleset.sides]
        self._common: dict[Reading, Array] = {each.reads: np.zeros(0, np.uint64) for each in ruleset.counted}
        self._changed = {node_type: np.zeros(0, np.int64) for node_type in self._types}
        self.wanted = dict(self._changed)
        self.candidates = 0
        self._marks: list[str] = []
        stale = [self._column(f"select node_id from {index.stale}") for index in self._indexes]
        self._stale_counts = list(map(len, stale))
        for node_type, ids in zip(self._types, stale, strict=True):
            self._change(node_type, ids)

    @property
    def is_possible(self) -> bool:
        new_edition = comes_in_editions(self.ruleset) and self._stale_counts[-1]
        few = sum(self._stale_counts) <= MOST_CHANGED * sum(self.survey.sizes)
        return all(index.previous for index in self._indexes) and few and not new_edition

    def count_values(self, nodes: Mapping[str, Nodes]) -> None:
        """Find the values that are too common. Whoever has one that became so, or stopped, has changed."""
        pairing, stale = self._pairing(nodes), self._changed[self._types[0]]
        for number, each in enumerate(self.ruleset.counted):
            stored = [self._values(index, number) for index in self._indexes]
            ids, before = stored[0]
            attribute = pairing.attribute(each)
            new = attribute.hashes[attribute.held.items[: attribute.held.offsets[pairing.first_target]]]
            after = np.append(before.items[np.repeat(~_among(ids, stale), before.sizes)], new)
            was, now = (repeated(values, each.common_above or 0) for values in (before.items, after))
            self._common[each.reads], turned = now, np.setxor1d(was, now, assume_unique=True)
            for node_type, (ids, values) in zip(self._types, stored, strict=True):
                found = np.flatnonzero(locate(values.items, turned) >= 0)
                self._change(node_type, ids[np.searchsorted(values.offsets, found, side="right") - 1])

    def load(self, nodes: Mapping[str, Nodes]) -> bool:
        """Store the changed nodes' keys, and want whoever shares one. False if the survey is outgrown."""
        search = Search(self.ruleset, self._pairing(nodes), self.survey.crowding, keep=True)
        search.survey()
        entries, oversized = search.entries(), self.survey.crowding.identical
        new = [entries.where(side.holds(entries.records)) for side in search.pairing.sides]
        keys = distinct(np.append(entries.blocks, oversized))
        members = [self._members(-1, keys)]
        sizes = [_sizes(members[0], keys) + _sizes(new[-1], keys)]
        if not self.ruleset.symmetric:
            # Only a block that has a target needs its sources.
            members.insert(0, self._members(0, keys[sizes[0] > 0]))
            sizes.insert(0, _sizes(members[0], keys) + _sizes(new[0], keys))
        pairs = pair_count(sizes[0], None if self.ruleset.symmetric else sizes[1])
        if not np.array_equal(keys[pairs > self.ruleset.max_block_pairs], oversized):
            return False
        for node_type, ours, theirs in zip(self._types, members, reversed(new), strict=True):
            mates = ours.records[locate(ours.blocks, np.setdiff1d(theirs.blocks, oversized)) >= 0]
            self.wanted[node_type] = distinct(np.append(self.wanted[node_type], mates))
        shared = members[-1].blocks
        if comes_in_editions(self.ruleset):
            shared = np.append(shared, self._members(-1, keys, "dormant_keys").blocks)
        for node_type, index, count in zip(self._types, self._indexes, self._stale_counts, strict=True):
            if len(self._changed[node_type]) > count:
                index.mark_stale(f"from {self._register('changed_nodes', self._changed[node_type])}")
        load_indexes(self._run, self._indexes, search, entries, shared)
        self._marks = list(search.marks())
        return True

    def scored(self, nodes: Mapping[str, Nodes]) -> Iterator[pa.Table]:
        """The pairs that have a changed node."""
        search = Search(self.ruleset, self._pairing(nodes), self.survey.crowding, self._run.runner)
        changed = [
            _among(side.nodes.ids[side.rows], self._changed[node_type])
            for node_type, side in zip(self._types, search.pairing.sides, strict=True)
        ]
        yield from search.scored(*search.find(np.concatenate(changed)))
        self.candidates = search.tally.candidates

    def marked(self) -> dict[str, int]:
        """How many of all the records have each mark."""
        rows = " union all ".join(f"from {index.table}" for index in self._indexes)
        counts = ", ".join(f"count(*) filter ({mark})" for mark in self._marks)
        (found,) = self._con.execute(f"select {counts} from ({rows})").fetchall()
        return dict(zip(self._marks, found, strict=True))

    def unaffected(self, pairs: str) -> str:
        """SQL for this ruleset's rows of `pairs` that have no changed node."""
        rows = f"from (from ({pairs}) where ruleset = {literal(self.ruleset.name)})"
        for end, side in (("left", 0), ("right", -1)):
            node_id = stable_id(literal(self._types[side]), f"{end}_key")
            rows += f" anti join {self._indexes[side].stale} as {end}s on {end}s.node_id = {node_id}"
        return rows

    def _change(self, node_type: str, ids: Array) -> None:
        self._changed[node_type] = self.wanted[node_type] = distinct(np.append(self._changed[node_type], ids))

    def _pairing(self, nodes: Mapping[str, Nodes]) -> Pairing:
        return Pairing(self.ruleset, nodes, Part(dict(self.wanted), dict(self._common)))

    def _values(self, index: StoredIndex, number: int) -> tuple[Array, Lists]:
        """The stored nodes, and the hashes of their values of one counted attribute."""
        stored = self._con.sql(f"select node_id, values_{number} from ({index.previous})")
        ids, values = stored.to_arrow_table().columns
        lists = values.combine_chunks()
        return ids.to_numpy(), Lists(lists.offsets.to_numpy(), lists.values.to_numpy())

    def _members(self, side: int, keys: Array, column: str = "keys") -> Entries:
        """The unchanged nodes of one side in these blocks, by their ids."""
        self._con.register("probed", pa.table({"key": keys}))
        changed = self._register("changed_nodes", self._changed[self._types[side]])
        found = self._con.sql(f"""
            from (select node_id, unnest({column}) as key from ({self._indexes[side].previous}) where {len(keys) > 0})
            semi join probed using (key) anti join {changed} using (node_id)
        """).to_arrow_table()
        return Entries(found[0].to_numpy(), found[1].to_numpy())

    def _register(self, name: str, ids: Array) -> str:
        self._con.register(name, pa.table({"node_id": ids}))
        return name

    def _column(self, query: str) -> Array:
        return np.asarray(self._con.sql(query).to_arrow_table()[0].to_numpy())


def _among(ids: Array, wanted: Array) -> Array:
    return np.asarray(pc.is_in(ids, pa.array(wanted)).to_numpy(zero_copy_only=False))


def _sizes(entries: Entries, keys: Array) -> Array:
    """How many records each of these blocks has. A record may have a key twice."""
    held = pa.table({"block": locate(entries.blocks, keys), "record": entries.records})
    blocks = held.group_by(held.column_names).aggregate([])["block"]
    return np.bincount(blocks.to_numpy(), minlength=len(keys))
