"""Reads a file of the entity ids of a former system into the ledger: all of it or none, and each row only once."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from fincrime_graph.errors import MOST_LISTED, Refusal, refuse_all
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.resolve.entities import former
from fincrime_graph.resolve.entities.ids import NUMBER
from fincrime_graph.review.files import check_decisions
from fincrime_graph.review.imports import add_decisions, importing
from fincrime_graph.sql import literal
from fincrime_graph.storage.ledger import open_ledger

# More records than this under one id are a default value, such as 0, and not one party.
MOST_KEPT_TOGETHER = 100
_KEYS, _IDS = ("record_key", "customer_id"), ("former_id", "entity_id")
_PEOPLE = ("decided_by", "proposed_by")
_NO_ID = r"(?i)[^\pL\pN]*(n.?a|nan|null|none|unknown)?[^\pL\pN]*|\\N|-1"

# Each record is approved with the first of its former entity. The date lets any other decision outrank these.
_APPROVALS = """
    select
        first_key as one,
        record_key as other,
        'customer' as one_given,
        'customer' as other_given,
        'approve' as decision,
        coalesce(decided_by, 'former system') as decided_by,
        timestamp '1970-01-01' as decided_at,
        proposed_by,
        'One entity in the former system.' as reason,
        line
    from (
        select *, arg_min(record_key, (line is not null, record_key)) over same as first_key
        from (from file_ids union all by name from (from ledger_ids anti join file_ids using (record_key)))
        window same as (partition by former_id)
    )
    where record_key <> first_key and line is not null"""


@dataclass(frozen=True)
class ImportedIds:
    added: int
    repeated: int
    without_id: int
    absent: int
    approvals: int

    def __str__(self) -> str:
        notes = {
            "Already in the ledger or repeated in the file": self.repeated,
            "Left out, since they have no id": self.without_id,
            "Waiting for a record that is not in the graph": self.absent,
            "Approvals that keep records together": self.approvals,
        }
        lines = [f"{note}: {count:,}." for note, count in notes.items() if count]
        return "\n".join([f"Ids imported: {self.added:,}. The next run applies them.", *lines])


def import_ids(
    root: Path, project: Path, file: Path, source: str = "bank", together: bool = True
) -> ImportedIds:
    """`source` is that of the customer ids, where the file has no record keys."""
    with importing(root, project) as (con, manifest):
        _read(con, file, source, together)
        with open_ledger(root) as ledger:
            con.execute(f"create temporary table ledger_ids as {former.latest(con, ledger.entries())}")
        con.execute(f"""
            create temporary table new_ids as from file_ids anti join ledger_ids using (record_key, former_id);
            create temporary table file_rows as from ({_APPROVALS}) where {together}""")
        check_decisions(con, file, cleared_hits=False)
        ids = con.execute("select record_key, former_id from new_ids order by all").fetchall()
        approvals = add_decisions(con, root, manifest, file, former.entries(ids)).added
        customers = "from graph.nodes where node_type = 'customer'"
        counts = f"""
            select count(former_id) - {len(ids)}, count(*) - count(former_id),
                (select count(*) from new_ids anti join ({customers}) using (record_key))
            from id_lines"""
        ((repeated, without_id, absent),) = con.execute(counts).fetchall()
        return ImportedIds(len(ids), repeated, without_id, absent, approvals)


def _read(con: duckdb.DuckDBPyConnection, file: Path, source: str, together: bool) -> None:
    """Leaves the temporary tables `id_lines`, and `file_ids` with one row for each record that has an id."""
    rows = read_rows(file, [*_KEYS, *_IDS, *_PEOPLE])
    key, named = (
        next((name for name in names if name in rows.column_names), None) for names in (_KEYS, _IDS)
    )
    if not (key and named):
        raise Refusal(f"{file.name} needs a column {' or '.join(_KEYS)}, and a column {' or '.join(_IDS)}.")
    people = {
        name: rows[name] if name in rows.column_names else pa.nulls(len(rows), "string") for name in _PEOPLE
    }
    con.register("id_rows", pa.table({"key": rows[key], "id": rows[named], "line": rows["line"], **people}))
    written = "key" if key == "record_key" else f"{literal(source + ':')} || key"
    con.execute(rf"""
        create temporary table id_lines as
        select
            * exclude (key, id),
            lower(split_part({written}, ':', 1)) as source,
            source || nullif(regexp_extract({written}, '(?s):.+'), '') as record_key,
            -- Spreadsheets and data frames write a whole number as 12.0.
            if(regexp_full_match(id, '{_NO_ID}'), null, regexp_replace(id, '^(\d+)[.,]0$', '\1')) as former_id
        from id_rows""")
    problems = f"from ({_problems(together)}) where problem is not null order by line limit {MOST_LISTED}"
    refuse_all([f"{file.name} line {line}: {problem}" for line, problem in con.execute(problems).fetchall()])
    con.execute("""
        create temporary table file_ids as
        from id_lines where former_id is not null
        qualify row_number() over (partition by record_key order by line) = 1""")
    if not con.execute("from file_ids limit 1").fetchall():
        raise Refusal(f"{file.name} has no row with an id. Check its column {named}.")


def _problems(together: bool) -> str:
    return rf"""
        select line, case
            when record_key is null then 'the key is empty, or is not <source>:<id>, such as bank:C001.'
            when source not in (select source from config.source_files where input_table = 'customers')
                then 'its source sends no customers. Correct the key, or --source.'
            when regexp_full_match(former_id, '\d[.,]\d+[eE]\+\d+')
                then 'a spreadsheet has rounded the id. Export the column again, as text.'
            when former_id <> first(former_id) over same_record
                then format('line {{}} gives this record another id. Keep one.', min(line) over same_record)
            when {NUMBER} is not null and former_id <> first(former_id) over same_number
                then format('line {{}} has this id with other leading zeros. Use one.', min(line) over same_number)
            when {together} and line = min(line) over same_id
                and count(distinct record_key) over same_id > {MOST_KEPT_TOGETHER}
                then 'over {MOST_KEPT_TOGETHER} records have this id. If it stands for no id, remove their rows. '
                    || 'If they are one party, import them with --ids-only.'
            end as problem
        from id_lines
        where former_id is not null
        window
            same_record as (partition by record_key order by line),
            same_number as (partition by {NUMBER} order by line),
            same_id as (partition by former_id)"""
