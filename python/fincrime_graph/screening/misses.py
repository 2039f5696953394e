"""Scores a record against a list entry again, to say which stage kept them from a hit."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from fincrime_graph.names.compare import THRESHOLD
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.screening.engine import PreparedList
from fincrime_graph.screening.parties import ENTRIES, SUBJECTS


class Miss(NamedTuple):
    title: str
    reason: str
    evidence: dict[str, Any]


def misses(con: DuckDBPyConnection, record_key: str, list_key: str) -> Iterator[Miss]:
    """For a pair with no published hit."""
    subject = con.execute(f"from ({SUBJECTS}) where record_key = ?", [record_key]).to_arrow_table()
    entry = con.execute(f"from ({ENTRIES}) where list_key = ?", [list_key]).to_arrow_table()
    if not (len(subject) and len(entry)):
        yield Miss("Screening", "No hit (not screened): one has neither a name nor an identifier.", {})
        return
    name = entry["list"][0].as_py()
    settings = con.execute(
        f"select category, enabled, coalesce(threshold, {THRESHOLD})::double from config.lists where list = ?",
        [name],
    ).fetchall()
    for category, enabled, threshold in settings:
        listed = PreparedList(entry, Lexicon.read(con), strict=category != "sanctions")
        stage, best = listed.trace(subject, threshold)
        reasons = {
            "list disabled": "lists.csv does not enable this list",
            "kinds": "a person, a vessel and an aircraft never hit one another",
            "score": f"the threshold is {threshold:g}",
            "strict": "this list needs a birth, address or identifier in support, or a rarer and closer name",
            "index": "the names share too few words to be compared",
            "unpublished": "the pair is a hit by its score, but none is published",
        }
        stage = stage if enabled else "list disabled"
        reason = f"No hit ({stage}): {reasons[stage]}. The pair scores {best['score']:g}."
        yield Miss(f"Screening against {name} ({category})", reason, json.loads(best["evidence"]))
