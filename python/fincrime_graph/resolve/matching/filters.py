"""A ruleset's filter: one SQL condition on a node's own properties."""

from duckdb import DuckDBPyConnection, Error

from fincrime_graph.sql import identifier


def predicate(condition: str | None) -> str:
    """The filter as SQL that is safe to embed: rewritten from its parse tree, without comments."""
    if condition is None:
        return "true"
    import sqlglot

    return f"({sqlglot.parse_one(condition, dialect='duckdb').sql('duckdb', comments=False)})"


def fault(con: DuckDBPyConnection, condition: str, node_type: str, properties: dict[str, str]) -> str | None:
    """What is wrong with a filter, if anything."""
    import sqlglot
    from sqlglot import exp

    try:
        statements = sqlglot.parse(condition, dialect="duckdb")
    except sqlglot.errors.SqlglotError:
        return "is not valid SQL"
    tree = statements[0]
    if len(statements) != 1 or not isinstance(tree, exp.Condition):
        return "is not a single condition"
    if tree.find(exp.Query, exp.Table, exp.AggFunc, exp.Window, exp.Placeholder):
        return "may use only the node's own properties, with no subquery, aggregate or window"
    if tree.find(exp.Rand, exp.Uuid, exp.CurrentDate, exp.CurrentTimestamp) or any(
        call.name.lower() == "now" for call in tree.find_all(exp.Anonymous)
    ):
        return "depends on chance or the clock, so a rerun would differ"
    for column in tree.find_all(exp.Column):
        if column.name.lower() not in properties:
            return f"names {column.name}, which is not a property of {node_type}"
    try:
        types = con.sql(f"select {predicate(condition)} from graph.{identifier(node_type)}").types
    except Error:
        return "uses an unknown function or mixes types"
    return None if types == ["BOOLEAN"] else "is not true or false"
