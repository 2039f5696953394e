"""Gives the rows of a node or edge query their ids, and stores what changed."""

from dataclasses import replace

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.checks import check_columns, check_syntax
from fincrime_graph.graph.types import ENDS, REQUIRED, stable_id, window
from fincrime_graph.run.project import Node
from fincrime_graph.run.scope import Scope, scope_of
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers, literal, relation
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows


def store_nodes(run: Run, model: Node, query: str) -> str:
    draft = run.draft
    rows, _ = _shaped(run, model, query)
    scope = scope_of(run, model, rows, ["record_key"])
    rows = _in_window(draft, model, scope.query)
    # On a first load, evaluating the query again for its keys alone costs less than holding all its rows.
    if run.follows_on:
        draft.con.execute(f"create temporary table node_rows as {rows}")
        rows = "from node_rows"
    keys = f"select nullif(record_key, '') as key, count(*) as n from ({rows}) group by all having n > 1 or key is null"
    ((empty, repeated),) = draft.con.execute(
        f"select sum(n) filter (key is null), count(*) from ({keys})"
    ).fetchall()
    if empty:
        raise Refusal(f"{model.file}: record_key is empty in {empty:,} rows. Leave them out.")
    unique = _without_repeats(draft, model, rows, "record_key", "record_key") if repeated else rows
    node_id = stable_id(literal(model.name), "record_key")
    return _write(run, model, query, f"select {node_id} as node_id, * from ({unique})", "node_id", scope)


def store_edges(run: Run, model: Node, query: str) -> str:
    draft = run.draft
    rows, properties = _shaped(run, model, query)
    scope = scope_of(run, model, rows, ["source_key", "target_key"], lambda: _may_come_or_go(draft, model))
    rows = _in_window(draft, model, scope.query)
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
        summary = _write(run, model, query, unique, "edge_id", scope)
    if held_back:
        run.notice("warning", f"{held_back:,} {model.name} edges lack a node. See audit.dangling_edges.")
    return summary


def _shaped(run: Run, model: Node, query: str) -> tuple[str, list[str]]:
    """The query with its required columns first and as text, and its properties."""
    draft = run.draft
    columns = check_columns(draft.con, model, query)
    stored = draft.tables.get(model.relation)
    if stored is None or stored.checksum != run.project.files[model.file]:
        check_syntax(model, query)
    required = REQUIRED[model.materialized]
    properties = [name for name in columns if name.lower() not in required]
    selected = [f"{name}::varchar as {name}" for name in required] + [identifier(name) for name in properties]
    return f"select {', '.join(selected)} from ({query})", properties


def _in_window(draft: Draft, model: Node, rows: str) -> str:
    if span := window(draft.con, model.name):
        # A row with no date stays, to be refused: it would fall outside every window unnoticed.
        return f"from ({rows}) where coalesce({identifier(span.column)} >= {span.start}, true)"
    return rows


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


def _may_come_or_go(draft: Draft, model: Node) -> str:
    """The edges of the date before that lacked a node, or that have lost one."""
    ends = identifiers(REQUIRED["edge"])
    edges = [no_rows(dict.fromkeys(REQUIRED["edge"], "varchar"))]
    if dangling := draft.previous(f"dangling.{model.name}"):
        edges.append(f"select {ends} from ({dangling})")
    deleted = " union all ".join(
        f"select node_id from ({draft.changed(name)}) where _change = 'delete'"
        for name, table in draft.tables.items()
        if table.element == "node" and any(segment.closes for segment in draft.today(name))
    )
    if deleted and (previous := draft.previous(model.relation)):
        draft.con.execute(f"create temporary table deleted_nodes as {deleted}")
        edges += [
            f"select {ends} from ({previous}) semi join deleted_nodes on node_id = {end}_node_id"
            for end in ENDS
        ]
    return " union all ".join(edges)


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
        name = f"dangling.{model.name}"
        draft.write_history(
            name,
            f"""select distinct
                edge_id, {identifiers(REQUIRED["edge"])}, if({lacks["source"]}, 'source', 'target') as missing_end
            from ({dangling}) where {any_missing}""",
            ["edge_id"],
        )
        count = draft.count(f"from {relation(name)}") if any_missing else 0
        if count:
            draft.con.execute(f"delete {dangling}")
    return count


def _write(run: Run, model: Node, query: str, rows: str, id_column: str, scope: Scope) -> str:
    draft = run.draft
    span = window(draft.con, model.name)
    if span and (undated := draft.count(f"from ({rows}) where {identifier(span.column)} is null")):
        raise Refusal(f"{model.file}: {span.column} is empty in {undated:,} rows, so they fit no window.")
    left = f" or {identifier(span.column)} < {span.start}" if span else ""
    changes = draft.write_history(
        model.relation,
        rows,
        [id_column],
        scope=scope.predicate + left,
        order_by=span.column if span else None,
    )
    draft.tables[model.relation] = replace(
        draft.tables[model.relation], element=model.materialized, sql=query
    )
    return str(changes)
