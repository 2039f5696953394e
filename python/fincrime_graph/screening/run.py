"""The screening step of a run: finds what changed, and scores that alone.

Three history tables carry the state. `screening.subjects` and `screening.entries` hold a digest of what was
compared, and `screening.pairs` the pairs that reached their list's threshold. An entry's digest covers its
list's rules, so new rules make every entry a changed one.
"""

from collections.abc import Iterator
from typing import Protocol

import duckdb
import pyarrow as pa

from fincrime_graph.digest import digest
from fincrime_graph.names.lexicon import SEEDS, Lexicon
from fincrime_graph.screening import audit
from fincrime_graph.screening.parties import COMPARED, ENTRIES, SUBJECT_TABLES, SUBJECTS
from fincrime_graph.screening.settings import active_lists, check_lists
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import tables_named
from fincrime_graph.storage.warehouse.touched import narrowed, touched_rows

SUBJECT_KEY = "record_type, record_key"
ENTRY_KEY = "list, list_type, list_key"
_PAIRS = pa.schema(
    dict.fromkeys(f"{SUBJECT_KEY}, {ENTRY_KEY}".split(", "), pa.string())
    | {"score": pa.float64(), "evidence": pa.string()}
)


class Run(Protocol):
    @property
    def draft(self) -> Draft: ...
    @property
    def full_refresh(self) -> bool: ...
    @property
    def follows_on(self) -> bool: ...
    def notice(self, kind: str, message: str, /) -> None: ...


def screen_parties(run: Run, code: str) -> duckdb.DuckDBPyRelation:
    """`code` is a digest of the library. Returns this date's rows of `audit.screening_runs`."""
    draft, con = run.draft, run.draft.con
    check_lists(con)
    for warning in audit.incomplete_editions(draft):
        run.notice("warning", warning)
    seeds = [
        con.execute(f"select * exclude (line) from config.{seed} order by line").fetchall() for seed in SEEDS
    ]
    con.execute(f"create or replace temporary table lists as {active_lists(digest(code, seeds))}")
    rules = con.execute("select list, rules from lists order by list").fetchall()

    # With no list, no subject is read.
    subjects = f"from ({SUBJECTS}) where {bool(rules)}"
    entries = f"from ({ENTRIES}) join lists using (list) where {bool(rules)}"
    # With no subjects before, there was no list, and the first one needs them all.
    before = draft.previous("screening.subjects")
    is_delta = bool(rules and run.follows_on and before and draft.count(f"{before} limit 1"))
    _keep_digests(run, "screening.subjects", subjects, SUBJECT_KEY, COMPARED, "", is_delta)
    _keep_digests(run, "screening.entries", entries, ENTRY_KEY, f"rules, {COMPARED}", digest(rules), False)

    state = digest([draft.manifest.version(f"screening.{name}") for name in ("subjects", "entries")])
    if not _is_built(run, "screening.pairs", state):
        _keep_pairs(run, subjects, entries, state)
    return con.sql(audit.run_record(draft, "lists"))


def _is_built(run: Run, table: str, fingerprint: str) -> bool:
    stored = run.draft.tables.get(table)
    return stored is not None and stored.fingerprint == fingerprint and not run.full_refresh


def _keep_digests(
    run: Run, table: str, rows: str, key: str, columns: str, rules: str, is_delta: bool
) -> None:
    draft = run.draft
    query = f"select {key}, md5_number_lower(json_array({columns})) as digest from ({rows})"
    fingerprint = digest(rules, draft.manifest.inputs_version(query, tables_named(query, draft.tables)))
    if _is_built(run, table, fingerprint):
        return
    scope = "true"
    if is_delta:
        touched = (f"select record_key from ({touched_rows(draft, name)})" for name in SUBJECT_TABLES)
        query = _only(draft, query, " union all ".join(touched))
        scope = "record_key in (from subject_keys)"
    with draft.evaluated(query) as digests:
        draft.write_history(table, f"from {digests}", key.split(", "), fingerprint=fingerprint, scope=scope)


def _only(draft: Draft, subjects: str, keys: str) -> str:
    """A query of subjects, made to put together the names and addresses of some record keys alone."""
    draft.con.execute(
        f"create or replace temporary table subject_keys as select distinct record_key as key from ({keys})"
    )
    for name in SUBJECT_TABLES:
        subjects = narrowed(draft, subjects, name, "record_key", "subject_keys")
    return subjects


def _keep_pairs(run: Run, subjects: str, entries: str, fingerprint: str) -> None:
    draft = run.draft
    new_subjects = audit.changed(draft, "subjects")
    new_entries = "from screening.entries" if run.full_refresh else audit.changed(draft, "entries")
    old_entries = f"from screening.entries anti join ({new_entries}) using ({ENTRY_KEY})"
    old_subjects = f"from screening.subjects anti join ({new_subjects}) using ({SUBJECT_KEY})"

    scored = [_PAIRS.empty_table()]
    for some_subjects, some_entries in (
        ("from screening.subjects", new_entries),
        (new_subjects, old_entries),
    ):
        if draft.count(f"{some_subjects} limit 1") and draft.count(f"{some_entries} limit 1"):
            scored += _score(
                draft.con,
                f"from ({_only(draft, subjects, some_subjects)}) semi join ({some_subjects}) using ({SUBJECT_KEY})",
                f"from ({entries}) semi join ({some_entries}) using ({ENTRY_KEY})",
            )
    draft.con.register("scored", pa.concat_tables(scored))
    pairs = "from scored"
    if previous := draft.previous("screening.pairs"):
        pairs += f"""
            union all by name from ({previous})
            semi join ({old_subjects}) using ({SUBJECT_KEY}) semi join ({old_entries}) using ({ENTRY_KEY})"""
    key = f"{SUBJECT_KEY}, {ENTRY_KEY}".split(", ")
    draft.write_history("screening.pairs", pairs, key, fingerprint=fingerprint)
    draft.con.unregister("scored")


def _score(con: duckdb.DuckDBPyConnection, subjects: str, entries: str) -> Iterator[pa.Table]:
    """Lists with the same rules are screened together, so that the subjects are prepared once for them."""
    from fincrime_graph.screening.engine import screen

    lexicon, left = Lexicon.read(con), con.sql(subjects).to_arrow_table()
    groups = con.execute("select distinct rules, threshold, is_strict from lists").fetchall()
    for rules, threshold, is_strict in groups:
        right = con.execute(f"from ({entries}) where rules = ?", [rules]).to_arrow_table()
        if len(right):
            hits = screen(left, right, lexicon, threshold=threshold, strict=is_strict)
            keys = left.select(SUBJECT_KEY.split(", ")).take(hits["subject"]).columns
            keys += right.select(ENTRY_KEY.split(", ")).take(hits["entry"]).columns
            yield pa.table([*keys, hits["score"], hits["evidence"]], names=_PAIRS.names).cast(_PAIRS)
