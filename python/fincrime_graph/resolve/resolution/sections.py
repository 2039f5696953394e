"""What an explanation is made of."""

from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from fincrime_graph.resolve.matching.rulesets import Row


@dataclass(frozen=True)
class Section:
    """Sentences, and then a table."""

    title: str
    lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


def rows_of(con: DuckDBPyConnection, query: str, *parameters: object) -> list[Row]:
    rows: list[Row] = con.execute(query, parameters).to_arrow_table().to_pylist()
    return rows


def published_match(con: DuckDBPyConnection, ruleset: str, one: str, other: str) -> Row | None:
    query = """from matching.matches
        where ruleset = $1 and list_contains([$2, $3], left_key)
            and ((left_key = $2 and right_key = $3) or (left_key = $3 and right_key = $2))"""
    return next(iter(rows_of(con, query, ruleset, one, other)), None)


def match_line(match: Row) -> str:
    return f"Matched with score {match['score']:g}: route {match['route']}, {match['status']}."
