"""Reads a validator's labels: each record's party, or a verdict on each of some pairs."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.ingest.landing.values import BOOLEANS
from fincrime_graph.resolve.evaluation.accuracy import Accuracy, cluster_accuracy
from fincrime_graph.sql import identifier, literal, literals

_PARTY_COLUMNS = ("record_key", "party_id")
_PAIR_COLUMNS = ("left_key", "right_key", "is_match")
YES = tuple(word for word, meaning in BOOLEANS.items() if meaning)
NO = tuple(word for word, meaning in BOOLEANS.items() if not meaning)


@dataclass(frozen=True)
class Labels:
    """Labels kept in the temporary table `labels` of a connection."""

    con: DuckDBPyConnection
    by_party: bool
    true_pairs: int

    def judge(self, pairs: str) -> str:
        """SQL for `pairs` (left_key < right_key) with `is_match`, which is null where the labels do not say."""
        if not self.by_party:
            return f"select * from ({pairs}) left join labels using (left_key, right_key)"
        return f"""select pairs.*, one.party_id = other.party_id as is_match
            from ({pairs}) as pairs
            left join labels as one on pairs.left_key = one.record_key
            left join labels as other on pairs.right_key = other.record_key"""

    def entities(self) -> Accuracy:
        if self.by_party:
            return cluster_accuracy(
                self.con.sql("from labels inner join resolution.entity_members using (record_key)")
            )
        [(predicted, correct)] = self.con.sql(
            """select count(*), count(*) filter (is_match)
            from labels
            inner join resolution.entity_members as one on labels.left_key = one.record_key
            inner join resolution.entity_members as other on labels.right_key = other.record_key
            where one.entity_id = other.entity_id"""
        ).fetchall()
        return Accuracy(predicted, self.true_pairs, correct)


def read_labels(con: DuckDBPyConnection, path: Path, source_type: str, target_type: str) -> Labels:
    """Read labels for pairs of a `source_type` node and a `target_type` node."""
    rows = read_rows(path, _PARTY_COLUMNS + _PAIR_COLUMNS)
    by_party, by_pair = (set(names) <= set(rows.column_names) for names in (_PARTY_COLUMNS, _PAIR_COLUMNS))
    if by_party == by_pair:
        raise Refusal(
            f"{path.name} needs either the columns {' and '.join(_PARTY_COLUMNS)}, "
            f"or the columns {', '.join(_PAIR_COLUMNS)}. Name one of these sets in its header."
        )
    if by_pair and not rows.num_rows:
        raise Refusal(f"{path.name} has no pairs. Add a row for each.")
    con.register("labelled_rows", rows)
    named = dict.fromkeys([source_type, target_type])
    nodes = (
        f"select record_key, {name == source_type} as is_source from graph.{identifier(name)}"
        for name in named
    )
    con.execute(f"create or replace temp view label_nodes as {' union all '.join(nodes)}")
    types = " or ".join(named)
    unknown = f"is not the key of a published {types}. Write it as <source>:<id>, or remove the row."
    read = _read_parties if by_party else _read_pairs
    true_pairs = read(con, path.name, unknown, source_type == target_type)
    return Labels(con, by_party, true_pairs)


def _read_parties(con: DuckDBPyConnection, file: str, unknown: str, one_type: bool) -> int:
    _refuse(
        con,
        file,
        f"""select line, case
            when record_key is null or record_key not in (select record_key from label_nodes)
                then 'record_key ' || {literal(unknown)}
            when party_id is null then 'party_id is empty. Fill it in, or remove the row.'
            when party_id != first(party_id) over same_record
                then format('line {{}} gives this record another party_id. Keep one.', min(line) over same_record)
            end as problem
        from labelled_rows
        window same_record as (partition by record_key, party_id is null order by line)""",
    )
    con.execute(
        "create or replace temp table labels as select distinct record_key, party_id from labelled_rows"
    )
    pairs = "count(*) * (count(*) - 1) // 2" if one_type else "count_if(is_source) * count_if(not is_source)"
    parties = (
        f"select {pairs} as pairs from labels inner join label_nodes using (record_key) group by party_id"
    )
    [(true_pairs,)] = con.sql(parties).sum("pairs").fetchall()
    return int(true_pairs or 0)


def _read_pairs(con: DuckDBPyConnection, file: str, unknown: str, one_type: bool) -> int:
    con.execute(
        f"""create or replace temp view labelled_pairs as
        select line, left_key, right_key, least(left_key, right_key) as low, greatest(left_key, right_key) as high,
            case
                when lower(is_match) in ({literals(YES)}) then true
                when lower(is_match) in ({literals(NO)}) then false
            end as verdict
        from labelled_rows"""
    )
    _refuse(
        con,
        file,
        f"""select line, case
            when one.record_key is null then 'left_key ' || {literal(unknown)}
            when other.record_key is null then 'right_key ' || {literal(unknown)}
            when low = high then 'both keys are the same. Remove the row.'
            when one.is_source = other.is_source and not {one_type}
                then 'both records are of one type, which this ruleset does not compare. Remove the row.'
            when verdict is null then 'is_match is neither true nor false. Correct it, or remove the row.'
            when verdict != first(verdict) over same_pair
                then format('line {{}} says the opposite of this pair. Keep one.', min(line) over same_pair)
            end as problem
        from labelled_pairs
        left join label_nodes as one on left_key = one.record_key
        left join label_nodes as other on right_key = other.record_key
        window same_pair as (partition by low, high, verdict is null order by line)""",
    )
    con.execute(
        """create or replace temp table labels as
        select distinct low as left_key, high as right_key, verdict as is_match from labelled_pairs"""
    )
    [(true_pairs,)] = con.sql("select count(*) from labels where is_match").fetchall()
    return int(true_pairs)


def _refuse(con: DuckDBPyConnection, file: str, checked: str) -> None:
    problems = con.sql(checked).filter("problem is not null").order("line").fetchall()
    refuse_all([f"{file} line {line}: {problem}" for line, problem in problems])
