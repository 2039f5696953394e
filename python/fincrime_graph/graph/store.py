"""Gives the rows of a node or edge query their ids, and stores what changed."""

from dataclasses import replace

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.checks import check_columns, check_syntax
from fincrime_graph.graph.types import REQUIRED, stable_id, window
from fincrime_graph.run.project import Node
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers, literal, relation
from fincrime_graph.warehouse.draft import Draft

ENDS = ("source", "target")


def store_nodes(run: Run, model: Node, query: str) -> str:
    draft = run.draft
    rows, _ = _shaped(run, model, query)
    # This evaluates the query again for its keys alone, which costs less than holding all its rows.
    keys = f"select nullif(record_key, '') as key, count(*) as n from ({rows}) group by all having n > 1 or key is null"
    ((empty, repeated),) = draft.con.execute(
        f"select sum(n) filter (key is null), count(*) from ({keys})"
    ).fetchall()
    if empty:
        raise Refusal(f"{model.file}: record_key is empty in {empty:,} rows. Leave them out.")
    unique = _without_repeats(draft, model, rows, "record_key", "record_key") if repeated else rows
    node_id = stable_id(literal(model.name), "record_key")
    return _write(run, model, f"select {node_id} as node_id, * from ({unique})", "node_id")


def store_edges(run: Run, model: Node, query: str) -> str:
    draft = run.draft
    rows, properties = _shaped(run, model, query)
    key = "edge_key::varchar"
    if "edge_key" not in properties:
        # Only edges that join the same two nodes need their properties to tell them apart.
        parallel = f"count(*) over (partition by {identifiers(REQUIRED['edge'])}) > 1"
        key = f"if({parallel}, json_array({identifiers(properties)})::varchar, null)"
        rows = f"select distinct * from ({rows})"
    with_ids = f"""
        select
            {stable_id(literal(model.name), *REQUIRED["edge"], key)} as edge_id,
            {", ".join(f"{stable_id(f'{end}_type', f'{end}_key')} as {end}_node_id" for end in ENDS)},
            *
        from ({rows})
    """
    with draft.evaluated(with_ids) as edges:
        held_back = _hold_back_dangling(draft, model, edges)
        unique = _without_repeats(draft, model, f"from {edges}", "edge_id", "edge_key")
        summary = _write(run, model, unique, "edge_id")
    if held_back:
        run.notice("warning", f"{held_back:,} {model.name} edges lack a node. See audit.dangling_edges.")
    return summary


def _shaped(run: Run, model: Node, query: str) -> tuple[str, list[str]]:
    """The query with its required columns first and as text, cut to its window; and its properties."""
    draft = run.draft
    columns = check_columns(draft.con, model, query)
    stored = draft.tables.get(model.relation)
    if stored is None or stored.checksum != run.project.files[model.file]:
        check_syntax(model, query)
    required = REQUIRED[model.materialized]
    properties = [name for name in columns if name.lower() not in required]
    selected = [f"{name}::varchar as {name}" for name in required] + [identifier(name) for name in properties]
    rows = f"select {', '.join(selected)} from ({query})"
    if span := window(draft.con, model.name):
        # A row with no date stays, to be refused: it would fall outside every window unnoticed.
        rows += f" where coalesce({identifier(span.column)} >= {span.start}, true)"
    return rows, properties


def _without_repeats(draft: Draft, model: Node, rows: str, id_column: str, key: str) -> str:
    def repeats(query: str) -> int:
        return draft.count(f"select 1 from ({query}) group by {id_column} having count(*) > 1")

    if not repeats(rows):
        return rows
    distinct = f"select distinct * from ({rows})"
    if conflicts := repeats(distinct):
        raise Refusal(
            f"{model.file}: {conflicts:,} values of {key} have several rows that differ. "
            f"Select one row for each {model.materialized}."
        )
    return distinct


def _hold_back_dangling(draft: Draft, model: Node, edges: str) -> int:
    """Move the edges that lack a node to `dangling.<type>`. They join the graph when the node does."""
    node_types = {name.partition(".")[2] for name, table in draft.tables.items() if table.element == "node"}
    used = set()
    for end in ENDS:
        for (name,) in draft.con.execute(f"select distinct {end}_type from {edges}").fetchall():
            if name not in node_types:
                raise Refusal(
                    f"{model.file}: {end}_type has a value that is no node type. "
                    f"The node types are {', '.join(sorted(node_types))}."
                )
            used.add(name)
    ids = " union all ".join(f"select node_id from {relation(f'graph.{name}')}" for name in sorted(used))
    ends = " union ".join(f"select {end}_node_id as node_id from {edges}" for end in ENDS)
    with draft.evaluated(f"from ({ends}) anti join ({ids or ends}) using (node_id)") as missing:
        lacks = {end: f"{end}_node_id in (from {missing})" for end in ENDS}
        dangling = f"from {edges} where {lacks['source']} or {lacks['target']}"
        any_missing = bool(draft.count(f"from {missing}"))
        count = draft.write_table(
            f"dangling.{model.name}",
            f"""select {identifiers(REQUIRED["edge"])}, if({lacks["source"]}, 'source', 'target') as missing_end
            from ({dangling}) where {any_missing}""",
        )
        if count:
            draft.con.execute(f"delete {dangling}")
    return count


def _write(run: Run, model: Node, rows: str, id_column: str) -> str:
    draft = run.draft
    span = window(draft.con, model.name)
    if span and (undated := draft.count(f"from ({rows}) where {identifier(span.column)} is null")):
        raise Refusal(f"{model.file}: {span.column} is empty in {undated:,} rows, so they fit no window.")
    scope = "true"
    if run.follows_on and (name := (model.config.get("meta") or {}).get("scope")):
        table = next(node.relation for node in run.project.models if node.name == name)
        columns = identifiers(draft.tables[table].columns)
        scope = f"({columns}) in (select ({columns}) from {relation(table)})"
        scope += f" or {identifier(span.column)} < {span.start}" if span else ""
    changes = draft.write_history(
        model.relation, rows, [id_column], scope=scope, order_by=span.column if span else None
    )
    draft.tables[model.relation] = replace(draft.tables[model.relation], element=model.materialized)
    return str(changes)
