"""Copies into a connection's memory what rules read of the latest publication, so that a run never waits for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.rules import Rule, alerts_query
from fincrime_graph.detect.monitoring.tables import SOURCE
from fincrime_graph.detect.monitoring.template import PUBLISHED
from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.sql import identifier, identifiers, registered, relation
from fincrime_graph.storage.warehouse import reader
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.queries import no_rows

_BY_ENTITY = {
    "account_holders": ("account_key", "account_id", "customer_key"),
    "entity_members": ("record_key", "entity_id"),
}


def account_entities(holders: str, members: str) -> str:
    """A holder that is no party record is an entity of its own."""
    return f"""
        select distinct holders.account_id, coalesce(members.entity_id::varchar, holders.customer_key) as entity
        from {holders} as holders left join {members} as members on holders.customer_key = members.record_key"""


def copy_tables(con: duckdb.DuckDBPyConnection, project: Path, root: Path, rules: Sequence[Rule]) -> None:
    files = ProjectFiles(project)
    # DuckDB would download the extension of a function that a rule names.
    con.execute("set autoinstall_known_extensions = false")
    con.execute(f"set TimeZone = 'UTC'; create schema if not exists {PUBLISHED}")
    Functions.read(files).create(con)
    wanted = _wanted(rules)
    with duckdb.connect() as source, ExitStack() as held:
        manifest = Manifest()
        if wanted and Folder(root).runs.is_dir():
            manifest, _ = held.enter_context(reader.held(source, root, None))
        stored = relations_in(manifest)
        if needed := [stored[table] for table in wanted if table in stored]:
            reader.show(source, root, manifest, None, " ".join(needed), decisions=False)
        for table, words in wanted.items():
            rows = source.sql(
                f"from {relation(stored[table])}" if table in stored else _unpublished(source, files, table)
            )
            columns = [name for name in rows.columns if name.lower() in words] or rows.columns[:1]
            with registered(con, copied=rows.select(identifiers(columns)).to_arrow_table()):
                con.execute(f"create or replace table {PUBLISHED}.{identifier(table)} as from copied")
    if any(rule.key == "entity" for rule in rules):
        holders = f"(from {PUBLISHED}.account_holders where account_key = '{SOURCE}:' || account_id)"
        entities = account_entities(holders, f"{PUBLISHED}.entity_members")
        con.execute(f"create or replace table {PUBLISHED}.account_entities as {entities}")
    events = f"({no_rows(files.columns(TRANSACTIONS))})"
    check_binding(con, [(rule, rule.over(events)) for rule in rules])


def relations_in(manifest: Manifest) -> dict[str, str]:
    """By the name of each model and seed, its table."""
    return {table.owner.rpartition(".")[2]: name for name, table in manifest.tables.items()}


def check_binding(con: duckdb.DuckDBPyConnection, queries: Iterable[tuple[Rule, str]]) -> None:
    problems = []
    for rule, query in queries:
        try:
            con.execute(f"describe {alerts_query(rule, query)}")
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
            problems.append(f"{rule.file}: {str(error).partition(chr(10) * 2 + 'LINE')[0]}")
    refuse_all(problems)


def _wanted(rules: Sequence[Rule]) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        needs = [*rule.tables.items(), *(_BY_ENTITY.items() if rule.key == "entity" else ())]
        for table, words in [
            *needs,
            *([("accounts", ("record_key", "currency"))] * ("currency" in rule.reads)),
        ]:
            wanted[table].update(words)
    return wanted


def _unpublished(con: duckdb.DuckDBPyConnection, files: ProjectFiles, table: str) -> str:
    """A seed's rows from its file. Any other table is empty."""
    if not (columns := files.columns(table)):
        raise Refusal(
            f"A rule reads {table}, which is not published and has no columns in YAML. Run a business date."
        )
    if table not in files.seeds:
        return no_rows(columns)
    con.register("seed", files.seed_rows(table))
    typed = ", ".join(
        f"try_cast({identifier(name)} as {kind}) as {identifier(name)}" for name, kind in columns.items()
    )
    return f"select {typed} from (from seed union all by name {no_rows(dict.fromkeys(columns, 'varchar'))})"
