"""A node's hits and possible duplicates. Decisions change them at once, so they are read each time."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from fincrime_graph.explore.investigate.directory import Directory
from fincrime_graph.explore.investigate.profile import Some
from fincrime_graph.explore.investigate.subjects import MOST_LISTED, Link, Subject, link_to
from fincrime_graph.sql import is_among, literal, literals

_COLUMNS = "left_type, left_key, right_type, right_key, kind, category, score, status"
_HITS = """
    select record_type, record_key, list_type, list_key, list, category, score, status
    from matching.screening_hits"""
_MATCHES = """
    select left_type, left_key, right_type, right_key, ruleset, null::varchar, score, status
    from matching.matches"""


@dataclass(frozen=True)
class Likeness:
    """`other` is the end that is not the page's node. `kind` is a hit's list, or a match's ruleset."""

    left_key: str
    right_key: str
    other: Link
    kind: str | None
    category: str | None
    score: float | None
    status: str


def hits(con: DuckDBPyConnection, directory: Directory, subject: Subject) -> Some[Likeness]:
    return _likenesses(con, directory, subject, _HITS, "true")


def matches(con: DuckDBPyConnection, directory: Directory, subject: Subject) -> Some[Likeness]:
    """An accepted match between two records of the entity is no news."""
    return _likenesses(
        con, directory, subject, _MATCHES, "not (is_left and is_right and status = 'accepted')"
    )


def _likenesses(
    con: DuckDBPyConnection, directory: Directory, subject: Subject, pairs: str, wanted: str
) -> Some[Likeness]:
    # Written out, the keys are applied before a limited user's joins.
    is_left, is_right = (
        f"{end}_type = {literal(subject.record_type)} and {is_among(f'{end}_key', subject.keys)}"
        for end in ("left", "right")
    )
    rows = con.execute(
        f"""
        select {_COLUMNS}, is_left, count(*) over ()
        from (
            select *, {is_left} as is_left, {is_right} as is_right
            from ({pairs}) as pairs({_COLUMNS}))
        where (is_left or is_right) and {wanted}
        order by list_position([{literals(["pending", "accepted"])}], status), score desc, left_key, right_key, kind
        limit {MOST_LISTED}""",
    ).fetchall()
    found = []
    for left_type, left, right_type, right, *outcome, is_own_left, _ in rows:
        node_type, key = (right_type, right) if is_own_left else (left_type, left)
        if row := directory.rows(node_type, [key]).get(key):
            found.append(Likeness(left, right, link_to(node_type, row), *outcome))
    return Some(rows[0][-1] if rows else 0, found)
