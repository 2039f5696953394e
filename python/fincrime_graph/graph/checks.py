"""Finds what is wrong with a node or edge query, where possible before any file is loaded."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import duckdb
import jinja2
from jinja2.sandbox import SandboxedEnvironment

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.graph.types import ELEMENTS, IDS, NAME, REQUIRED, window
from fincrime_graph.ingest.landing.contract import staged_shape
from fincrime_graph.project.layers import PACKAGE
from fincrime_graph.run.project import Node
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, relation
from fincrime_graph.storage.warehouse.queries import no_rows

_PROPERTY = re.compile(r"[^\W\d_]\w*")
# A type that used these would change with no change in its input, and differ from its rebuild.
_UNREPEATABLE = re.compile(
    r"rand(om)?|uuid(v\d)?|gen_random_uuid|now|today|(get_)?current_\w+|localtime(stamp)?|read_\w+|\w+_scan"
)


class _NotYetKnown(Exception):
    """The query needs a macro or a table that only dbt's run of it will have."""


def check_queries(run: Run, edited: set[str]) -> None:
    """Check the queries that are new or edited since they last ran."""
    unbuilt = edited | run.project.descendants(edited)
    problems = []
    for model in run.project.models:
        if model.materialized in ELEMENTS and model.id in edited:
            try:
                with run.draft.session(), suppress(_NotYetKnown):
                    _check_query(run, model, unbuilt)
            except Refusal as error:
                problems.append(str(error))
    refuse_all(problems)


def check_columns(con: duckdb.DuckDBPyConnection, model: Node, query: str) -> list[str]:
    """Bind the query to the tables that it reads, and check the columns that it gives. Returns their names."""
    try:
        described = con.execute(f"describe {query}").fetchall()
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        cause, _, _ = str(error).partition("\n\nLINE")
        raise Refusal(f"{model.file}: {cause}") from None
    names = [name for name, *_ in described]
    _check_names(model, names)
    dated = [name for name, kind, *_ in described if kind.startswith(("DATE", "TIMESTAMP"))]
    if (span := window(con, model.name)) and span.column not in dated:
        raise Refusal(
            f"{model.file}: graph_types.csv windows it by {span.column}, which is not a date column."
        )
    return names


def _check_names(model: Node, names: list[str]) -> None:
    element = model.materialized
    counts = Counter(name.lower() for name in names)
    problems = [
        f"it does not select {name}. Every {element} query selects {', '.join(REQUIRED[element])}"
        for name in REQUIRED[element]
        if name not in counts
    ]
    for name, count in counts.items():
        if count > 1:
            problems.append(f"it selects {name} twice")
        elif name in [*IDS[element], f"{element}_type"]:
            problems.append(f"it selects {name}, which the run adds. Rename that column")
        elif not _PROPERTY.fullmatch(name):
            problems.append(f"the column {name} needs a name of letters, digits and _. Give it one with `as`")
    refuse_all([f"{model.file}: {problem}." for problem in problems])


def _check_query(run: Run, model: Node, unbuilt: set[str]) -> None:
    if not NAME.fullmatch(model.name) or model.relation != f"graph.{model.name}":
        raise Refusal(f"{model.file}: name the file in lower case and _, and give it no alias or schema.")
    con, nodes = run.draft.con, {node.name: node for node in run.project.nodes.values()}

    def stand_in(name: str) -> str:
        """The table itself if it is up to date. An input model is run on no rows."""
        if (node := nodes.get(name)) is None:
            raise _NotYetKnown
        if node.materialized == "seed" or (node.id not in unbuilt and node.relation in run.draft.tables):
            return relation(node.relation)
        if node.stage != "inputs":
            raise _NotYetKnown
        query = _render(node, stand_in, received=lambda table: f"({no_rows(staged_shape(con, table))})")
        con.execute(f"create or replace temporary view {identifier(name)} as {query}")
        return identifier(name)

    check_syntax(model, _render(model, identifier))
    check_columns(con, model, _render(model, stand_in))


def _render(model: Node, ref: Callable[[str], str], **macros: object) -> str:
    def resolved(*names: str) -> str:
        if names[:-1] not in ((), (PACKAGE,)):
            raise _NotYetKnown
        return ref(names[-1])

    try:
        template = SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(model.code)
        return template.render(ref=resolved, config=lambda **_: "", **macros)
    except jinja2.TemplateError:
        raise _NotYetKnown from None


def check_syntax(model: Node, query: str) -> None:
    # Imported here, since most runs have no edited query.
    import sqlglot
    from sqlglot import exp

    try:
        parsed = sqlglot.parse(query, dialect="duckdb")
    except sqlglot.errors.SqlglotError as error:
        with suppress(duckdb.ParserException):
            duckdb.extract_statements(query)
            return  # DuckDB knows syntax that sqlglot does not.
        if not isinstance(error, sqlglot.ParseError):
            raise Refusal(f"{model.file}: a quote or a comment is not closed.") from None
        first = error.errors[0]
        raise Refusal(
            f"{model.file} line {first['line']}, column {first['col']}: not valid SQL near {first['highlight']}."
        ) from None
    statements = [part for part in parsed if part and not isinstance(part, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(select := statements[0], exp.Query):
        raise Refusal(f"{model.file} must be one select statement.")
    for function in select.find_all(exp.Func):
        name = (function.name if isinstance(function, exp.Anonymous) else function.sql_name()).lower()
        if _UNREPEATABLE.fullmatch(name) or (name == "age" and len(function.expressions) == 1):
            raise Refusal(
                f"{model.file} calls {name}, so a rerun could give other rows. "
                "Use business_date() for the date, and read files as a source."
            )
    if any("." in table.name for table in select.find_all(exp.Table)):
        raise Refusal(f"{model.file} reads a file, so a rerun could give other rows. Land it as a source.")
    named = all(
        isinstance(column, exp.Alias | exp.Column) and not column.is_star for column in select.selects
    )
    if named and isinstance(select, exp.Select) and not select.find(exp.Columns):
        _check_names(model, select.named_selects)
