"""Parses a rule's SQL, and refuses by name whatever could give another result on another occasion."""

import re
from collections.abc import Collection
from functools import cache

import duckdb
import sqlglot
from sqlglot import exp

from fincrime_graph.errors import Refusal

MOST_CHARACTERS = 100_000
TOO_DEEP = "it is nested too deeply to check. Simplify it."
# Spaces and comments. It gives nothing back, or a line of dashes would be tried as every series of comments.
BLANK = r"(?>(?:\s|--[^\n]*|/\*[\s\S]*?\*/)*)"
_CLOCK = re.compile(
    r"now|today|(get_)?current_?\w+|localtime(stamp)?|business_date|transaction_timestamp|ago"
)
_CHANCE = re.compile(r"rand(om)?|uuid(v\d)?|gen_random_uuid|reservoir_quantile|approx_\w+|getenv|getvariable")
# Their result depends on the order in which rows arrive.
_ORDERED = re.compile(
    r"any_value|arbitrary|first|last|list|array_agg|string_agg|listagg|group_concat|mode|json_group_\w+"
    r"|first_value|last_value|nth_value|lag|row_number"
)
_BY_KEY = re.compile(r"arg_?(min|max)(_null)?|(min|max)_by")
_ACROSS = "It would depend on which transactions happen to be read together."
_REFUSED: dict[type[exp.Expr], str] = {
    exp.Limit: f"limit cannot be streamed. {_ACROSS} Filter with where, qualify or exists.",
    exp.Fetch: f"fetch cannot be streamed. {_ACROSS} Filter with where, qualify or exists.",
    exp.Offset: f"offset cannot be streamed. {_ACROSS} Filter with where or qualify.",
    exp.TableSample: f"a sample cannot be streamed. {_ACROSS} Filter with where.",
    exp.Pivot: "pivot cannot be streamed. Use aggregates with a filter.",
    exp.Columns: "columns() cannot be checked. Name the columns.",
    exp.PositionalColumn: "a column's number cannot be checked. Name the column.",
    exp.Except: "except cannot be streamed. Use not exists.",
    exp.Intersect: "intersect cannot be streamed. Use exists.",
    exp.Lead: "lead() looks ahead. Raise the alert on the later transaction, with lag().",
    exp.Ntile: f"ntile() cannot be streamed. {_ACROSS}",
    exp.PercentRank: f"percent_rank() cannot be streamed. {_ACROSS}",
    exp.CumeDist: f"cume_dist() cannot be streamed. {_ACROSS}",
    **dict.fromkeys(
        (exp.Rollup, exp.Cube, exp.GroupingSets), "grouping sets cannot be streamed. Use group by."
    ),
}


def parse(sql: str) -> list[exp.Expr]:
    if len(sql) > MOST_CHARACTERS:
        raise Refusal(f"it is longer than {MOST_CHARACTERS:,} characters. Put long lists in a seed.")
    try:
        parsed = sqlglot.parse(sql, dialect="duckdb")
    except sqlglot.ParseError as error:
        first = error.errors[0] if error.errors else {"highlight": "its start", "line": 1}
        if "recursion" in first.get("description", ""):
            raise Refusal(TOO_DEEP) from None
        raise Refusal(f"its SQL cannot be read near {first['highlight']}, on line {first['line']}.") from None
    except sqlglot.errors.SqlglotError:
        raise Refusal("a quote or a comment is not closed.") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        # sqlglot stumbles over some text that is far from SQL.
        raise Refusal("its SQL cannot be read.") from None
    return [part for part in parsed if part and not isinstance(part, exp.Semicolon)]


def check(query: exp.Expr, own_functions: Collection[str]) -> None:
    """Also marks what the analyst wrote, and the aggregates, since sqlglot does not know all of DuckDB's."""
    for node in query.walk():
        node.meta["written"] = True
        if problem := _REFUSED.get(type(node)) or _clause_problem(node):
            raise Refusal(problem)
        is_call = isinstance(node, exp.Func) and not isinstance(
            node, exp.Binary | exp.Cast | exp.Case | exp.If
        )
        if is_call and (name := _name(node)) not in own_functions:
            _check_call(node, name)


def _clause_problem(node: exp.Expr) -> str | None:
    if isinstance(node, exp.With) and node.recursive:
        return "a recursive query has no bound. Write out its joins."
    if isinstance(node, exp.Distinct) and node.args.get("on"):
        return "distinct on cannot be checked. Use qualify row_number() over (...) = 1."
    if isinstance(node, exp.Table | exp.Subquery) and node.args.get("joins"):
        return "joins in brackets cannot be checked. Put them in a with clause."
    if (
        isinstance(node, exp.WindowSpec)
        and node.text("kind").lower() == "rows"
        and not _has_one_order(node, "rows")
    ):
        return (
            "a frame of rows has no bound in time, and transactions can share a ts. "
            "Use `order by ts range between interval 10 minutes preceding and current row`."
        )
    if isinstance(node, exp.Column) and not node.table and _CLOCK.fullmatch(node.name.lower()):
        is_keyword = node.name.lower() in ("current_time", "localtime", "localtimestamp")
        return f"{node.name} reads the clock. Measure from the transaction's ts." if is_keyword else None
    return None


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    assert isinstance(node, exp.Func)
    return {"group_concat": "string_agg"}.get(name := node.sql_name().lower(), name)


def _check_call(node: exp.Expr, name: str) -> None:
    is_unknown = isinstance(node, exp.Anonymous)
    if _CLOCK.fullmatch(name) or (name == "age" and len(node.expressions) == 1):
        raise Refusal(
            f"{name}() reads the clock, so a replay would differ. Measure from the transaction's ts."
        )
    if _CHANCE.fullmatch(name) or (is_unknown and name in _functions("stability <> 'CONSISTENT'")):
        raise Refusal(f"{name}() can give another value each time, so a replay would differ. Leave it out.")
    if isinstance(node, exp.AggFunc) or (is_unknown and name in _functions("function_type = 'aggregate'")):
        node.meta["aggregates"] = True
    elif not isinstance(node, exp.RowNumber):
        return
    if (_ORDERED.fullmatch(name) or _BY_KEY.fullmatch(name)) and not _has_one_order(node, name):
        raise Refusal(
            f"{name}() depends on the order of rows, and transactions can share a ts. "
            "Order it by ts and transaction_id, or use min() or max()."
        )


def _has_one_order(node: exp.Expr, name: str) -> bool:
    orders: list[exp.Expr] = [node.args.get("expression") or node] if _BY_KEY.fullmatch(name) else []
    for order in node.find_all(exp.Order):
        # Equal values can come in any order.
        if {key.this for key in order.expressions} & {order.this, *(order.this or order).expressions}:
            return True
        orders += order.expressions
    window, select = node.find_ancestor(exp.Window, exp.Select), node.parent_select
    if isinstance(window, exp.Window) and select:
        named = [each for each in select.args.get("windows") or [] if window.args.get("alias")]
        orders += [order for each in [window, *named] if (order := each.args.get("order"))]
    if name in ("array_agg", "list") and node.parent and node.parent.key == "sortarray":
        return True
    columns = [column.name.lower() for order in orders for column in order.find_all(exp.Column)]
    return any(column.endswith(("transaction_id", "record_key")) for column in columns)


@cache
def _functions(condition: str) -> frozenset[str]:
    with duckdb.connect() as con:
        found = con.execute(f"select function_name from duckdb_functions() where {condition}").fetchall()
    return frozenset(name for (name,) in found)
