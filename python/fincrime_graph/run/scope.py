"""Builds a model for the keys that a date touched, where its config says which those are.

    meta={'scope': {'record_key': ['customers.record_key', 'customer_details.customer_key']}}

says that the model's rows with one `record_key` depend, of those two tables, only on the rows with that value.
Whenever anything else that the model reads may have changed, all of it is built.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.views import touched_inputs
from fincrime_graph.run.project import Node
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers, relation
from fincrime_graph.storage.warehouse.queries import code_of, replace_table, tables_named
from fincrime_graph.storage.warehouse.segments import describe
from fincrime_graph.storage.warehouse.touched import may_differ, narrowed, touched_rows

_KEYS = "scope_keys"
# A variable can differ from date to date, and these clauses let one key's rows depend on another's.
_VARIABLE = re.compile(r"\b(env_)?var\s*\(")
_ACROSS_ROWS = re.compile(r"\b(over|limit|sample)\b", re.IGNORECASE)
_PLAIN_INPUT = re.compile(r"\s*select \* from staging\.(\w+)\s*")


@dataclass(frozen=True)
class Scope:
    """The rows of `query` replace the stored ones that meet `predicate`."""

    query: str
    predicate: str = "true"


def scope_of(
    run: Run, model: Node, query: str, columns: list[str], also: Callable[[], str] | None = None
) -> Scope:
    """The scope may be by any of `columns`. `also` gives a query for more rows whose keys must be built."""
    declared = (model.config.get("meta") or {}).get("scope")
    if model.outside:
        return Scope(query)
    if isinstance(declared, str) and run.follows_on:
        table = next(node.relation for node in run.project.models if node.name == declared)
        shared = identifiers(run.draft.tables[table].columns)
        return Scope(query, f"({shared}) in (select ({shared}) from {relation(table)})")
    if not declared or isinstance(declared, str):
        return Scope(query)

    draft = run.draft
    column, sources = _checked(run, model, query, declared)
    if column not in columns:
        raise Refusal(f"{model.file}: its scope can be by {' or '.join(columns)}, and not by {column}.")
    if not run.follows_on or _VARIABLE.search(model.code) or _ACROSS_ROWS.search(code_of(query)):
        return Scope(query)
    touched = {name: rows for name in sources if (rows := touched_of(run, name))}
    rest = query
    for name in touched:
        rest = replace_table(rest, name, "touched")
    if may_differ(draft, rest):
        return Scope(query)

    keys = [_values(rows, sources[name]) for name, rows in touched.items()]
    keys += [_values(also(), column)] if also else []
    union = " union all ".join(["select null::varchar as key where false", *keys])
    draft.con.execute(f"create or replace temporary table {_KEYS} as select distinct key from ({union})")
    if draft.count(f"from {_KEYS} where key is null"):
        return Scope(query)
    for name in touched:
        query = narrowed(draft, query, name, sources[name], _KEYS)
    predicate = f"{identifier(column)}::varchar in (from {_KEYS})"
    return Scope(f"from ({query}) where {predicate}", predicate)


def tallied(run: Run, model: Node, query: str, key: list[str], count: str) -> Scope:
    """On a date that follows on, the query gives what to add to each stored count. A row ends at 0."""
    if not run.follows_on:
        return Scope(query)
    draft, keys, count = run.draft, identifiers(key), identifier(count)
    draft.con.execute(f"create or replace temporary table {_KEYS} as from ({query}) where {count} <> 0")
    earlier = draft.previous(model.relation) or f"from {_KEYS} where false"
    rows = f"""
        select added.* replace (added.{count} + coalesce(earlier.{count}, 0) as {count})
        from {_KEYS} as added left join ({earlier}) as earlier using ({keys})"""
    return Scope(f"from ({rows}) where {count} <> 0", f"({keys}) in (select ({keys}) from {_KEYS})")


def _values(rows: str, column: str) -> str:
    return f"select {identifier(column)}::varchar from ({rows})"


def touched_of(run: Run, name: str) -> str | None:
    """A query for the table's touched rows, or None if they cannot be known."""
    table = run.draft.tables[name]
    if table.kind == "history":
        return touched_rows(run.draft, name)
    if staged := _PLAIN_INPUT.fullmatch(code_of(table.query)):
        return touched_inputs(run.draft, run.sources, staged[1])
    return None


def _checked(run: Run, model: Node, query: str, declared: object) -> tuple[str, dict[str, str]]:
    """The model's column, and for each table the column that leads to it."""
    match list(declared.items()) if isinstance(declared, dict) else None:
        case [(str(column), list(entries))] if entries:
            sources = dict(_sources(run, model, query, entries))
            if len({name.partition(".")[2] for name in sources}) == len(entries):
                return column, sources
    raise Refusal(
        f"{model.file}: write its scope as {{'column': ['model.column', ...]}}, with each model once."
    )


def _sources(run: Run, model: Node, query: str, entries: list[object]) -> Iterator[tuple[str, str]]:
    relations = {node.name: node.relation for node in run.project.nodes.values()}
    read = tables_named(query, run.draft.tables)
    for entry in entries:
        name, _, column = str(entry).rpartition(".")
        table = relations.get(name, name)
        if table not in read or column not in describe(run.draft.con, f"from {relation(table)}"):
            raise Refusal(
                f"{model.file}: its scope names {entry}, which is no column of a model that it reads."
            )
        yield table, column
