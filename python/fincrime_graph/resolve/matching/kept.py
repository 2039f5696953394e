"""What the warehouse keeps of a weighted ruleset: the blocks that are split, and an index of each side."""

import re
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pyarrow as pa

from fincrime_graph.digest import digest
from fincrime_graph.resolve.matching.arrays import Array, Lists, distinct, locate
from fincrime_graph.resolve.matching.blocks import Entries
from fincrime_graph.resolve.matching.hashes import mix
from fincrime_graph.resolve.matching.index import Crowding
from fincrime_graph.resolve.matching.pairing import Side
from fincrime_graph.resolve.matching.rulesets import Ruleset
from fincrime_graph.resolve.matching.search import Search
from fincrime_graph.resolve.matching.stored_index import StoredIndex
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.draft import Draft

SPLIT_BLOCKS = "matching.split_blocks"
PREFIX = "weighted_"
# These come in editions, seldom. Keys that none of them has are not stored, and an edition rescores all.
EDITIONS = ("external_entity", "external_address", "list_entry")
# Blocks are measured again once a side has grown or shrunk by this factor.
_DRIFT = 1.25
_KEYS = pa.list_(pa.uint64())
_SURVEYS = pa.schema(
    dict.fromkeys(["ruleset", "fingerprint"], pa.string())
    | dict.fromkeys(["source_records", "target_records", "crowded_blocks"], pa.int64())
    | dict.fromkeys(["similar_keys", "identical_keys"], _KEYS)
)


@dataclass(frozen=True)
class Survey:
    """The blocks that a ruleset splits, and the sizes of its sides when they were measured."""

    fingerprint: str
    sizes: tuple[int, int]
    crowding: Crowding

    def holds_for(self, fingerprint: str, sizes: tuple[int, int]) -> bool:
        near = (max(pair) <= _DRIFT * min(pair) for pair in zip(sizes, self.sizes, strict=True))
        return fingerprint == self.fingerprint and all(near)


def earlier_surveys(draft: Draft) -> dict[str, Survey]:
    if not (earlier := draft.previous(SPLIT_BLOCKS)):
        return {}
    table, surveys = draft.con.sql(earlier).to_arrow_table(), {}
    for name, fingerprint, sources, targets, unscored, similar, identical in zip(*table.columns, strict=True):
        crowding = Crowding(similar.values.to_numpy(), identical.values.to_numpy(), unscored.as_py())
        surveys[name.as_py()] = Survey(fingerprint.as_py(), (sources.as_py(), targets.as_py()), crowding)
    return surveys


def keep_surveys(draft: Draft, surveys: dict[str, Survey]) -> None:
    rows = [
        (name, s.fingerprint, *s.sizes, s.crowding.unscored, s.crowding.similar, s.crowding.identical)
        for name, s in surveys.items()
    ]
    table = pa.Table.from_pylist([dict(zip(_SURVEYS.names, row, strict=True)) for row in rows], _SURVEYS)
    draft.con.register("surveys", table)
    draft.write_history(SPLIT_BLOCKS, "from surveys", ["ruleset"])
    draft.con.unregister("surveys")


def comes_in_editions(ruleset: Ruleset) -> bool:
    return ruleset.target_type in EDITIONS and ruleset.target_type != ruleset.source_type


def index_names(ruleset: Ruleset) -> list[str]:
    """One for each side. A ruleset's name may be any text, and these name folders."""
    stem = f"{PREFIX}{re.sub('[^a-z0-9]', '_', ruleset.name.lower())[:40]}_{digest(ruleset.name)[:6]}"
    return [f"{stem}_{side}" for side in ("sources", "targets")[: len(ruleset.sides)]]


def open_indexes(run: Run, ruleset: Ruleset, survey: Survey) -> list[StoredIndex]:
    fingerprint = survey.fingerprint, survey.sizes, sha256(survey.crowding.keys.tobytes()).hexdigest()
    return [
        StoredIndex(run, name, node_type, fingerprint)
        for name, (node_type, _) in zip(index_names(ruleset), ruleset.sides, strict=True)
    ]


def load_indexes(
    run: Run, indexes: list[StoredIndex], search: Search, entries: Entries, shared: Array
) -> None:
    """Give each stale node a row: its `keys`, the hashes of its values that may be common, and its marks.

    The lists are in no order, so rows are compared by their `checksum`.
    Against an edition, only keys that some target has or may come to have are kept. `shared` has those of
    the targets that were not searched.
    """
    con, marks, lists = run.draft.con, search.marks(), {}
    if comes_in_editions(search.ruleset):
        dormant = search.dormant()
        of_targets = [shared, dormant.blocks, entries.blocks[entries.records >= search.pairing.first_target]]
        entries = entries.where(locate(entries.blocks, distinct(np.concatenate(of_targets))) >= 0)
        lists["dormant_keys"] = dormant.by_record(len(search.pairing.rows))
    lists["keys"] = entries.by_record(len(search.pairing.rows))
    for number, each in enumerate(search.ruleset.counted):
        attribute = search.pairing.attribute(each)
        lists[f"values_{number}"] = Lists(attribute.held.offsets, attribute.hashes[attribute.held.items])
    for index, side in zip(indexes, search.pairing.sides, strict=True):
        columns, checksum = {}, np.zeros(len(side.nodes.ids), np.uint64)
        for name, held in lists.items():
            own = _lists_by_node(side, held)
            columns[name] = pa.LargeListArray.from_arrays(own.offsets, own.items)
            checksum = mix(checksum + _sums(own))
        columns |= {name: _marks_by_node(side, records) for name, records in marks.items()}
        table = pa.table({"node_id": side.nodes.ids, "checksum": checksum} | columns)
        con.register("index_rows", table)
        # The nodes may include some that only another ruleset needs.
        stale = f"semi join {index.stale} using (node_id)" if index.previous else ""
        index.load(f"from index_rows {stale}", uncompared=lists)
        con.unregister("index_rows")


def _lists_by_node(side: Side, lists: Lists) -> Lists:
    """A node that the filter leaves out has an empty list."""
    first, last = side.first, side.first + len(side.rows)
    sizes = np.zeros(len(side.nodes.ids) + 1, np.int64)
    sizes[side.rows + 1] = lists.sizes[first:last]
    return Lists(np.cumsum(sizes), lists.items[lists.offsets[first] : lists.offsets[last]])


def _sums(lists: Lists) -> Array:
    sums = np.zeros(len(lists.sizes), np.uint64)
    sums[lists.sizes > 0] = np.add.reduceat(lists.items, lists.offsets[:-1][lists.sizes > 0])
    return sums


def _marks_by_node(side: Side, records: Array) -> Array:
    marks = np.zeros(len(side.nodes.ids), bool)
    marks[side.rows[records[side.holds(records)] - side.first]] = True
    return marks
