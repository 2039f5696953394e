"""Finds the rows that a date touched, and makes a query read only the rows with certain keys."""

from fincrime_graph.sql import identifier, identifiers, relation
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import ended, replace_table, tables_named


def touched_rows(draft: Draft, name: str, key: list[str] | None = None) -> str:
    """SQL for the rows of a history table that this date changed, both as they were and as they are.

    With a shorter `key` than the table's, also the earlier rows that share it.
    """
    table, changed = draft.tables[name], draft.changed(name)
    rows = f"select {identifiers(table.columns)} from ({changed}) where _change <> 'delete'"
    if draft.today(name) and (previous := draft.previous(name)):
        rows += f" union all from ({previous}) semi join ({changed}) using ({identifiers(key or table.key)})"
    return rows


def before_and_after(draft: Draft, name: str, key: list[str] | None = None) -> tuple[str, str]:
    """The two states of `touched_rows` apart. Without `key`, a date that only inserts reads no earlier one."""
    table, changed = draft.tables[name], draft.changed(name)
    columns = identifiers(table.columns)
    written = f"select {columns} from ({changed}) where _change <> 'delete'"
    if not (key and (previous := draft.previous(name))):
        return f"select {columns} from ({ended(draft.versions(name), changed, table.key, 'semi')})", written
    before = f"from ({previous}) semi join ({changed}) using ({identifiers(key)})"
    return before, f"{written} union all {before} anti join ({changed}) using ({identifiers(table.key)})"


def narrowed(draft: Draft, query: str, name: str, column: str, keys: str) -> str:
    """The query, reading of one table only the rows whose column is among the `key`s of the table `keys`."""
    table = name.partition(".")[2]
    # It takes the table's name, by which the query may qualify columns.
    view = f"temp.main.{identifier(table)}"
    draft.con.execute(f"""
        create or replace temporary view {identifier(table)} as
        from {relation(name)} as own semi join {keys} as keys on own.{identifier(column)}::varchar = keys.key""")
    return replace_table(query, name, view)


def may_differ(draft: Draft, query: str) -> bool:
    """Whether the query might give other rows than on the date before."""
    if "business_date(" in query.lower():
        return True
    for name in tables_named(query, draft.tables):
        table = draft.tables[name]
        # A plain table does not say when its rows changed.
        if table.kind == "table" or (may_differ(draft, table.query) if table.query else draft.today(name)):
            return True
    return False
