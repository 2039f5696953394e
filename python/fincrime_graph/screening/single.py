"""Screens one party against the published lists, as the next run would if it were a customer."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.matching.normalise import letters
from fincrime_graph.screening.engine import PreparedList
from fincrime_graph.screening.parties import ENTRIES
from fincrime_graph.screening.records import SCHEMA, Records


@dataclass(frozen=True)
class Edition:
    """A list as a run screened against it. `version` is `list_version` of `audit.screening_runs`."""

    list: str
    category: str
    date: date
    version: str
    entries: int
    threshold: float
    auto_threshold: float | None

    def route(self, score: float) -> str:
        return "auto" if self.auto_threshold is not None and score >= self.auto_threshold else "review"


@dataclass(frozen=True)
class Hit:
    edition: Edition
    # A row of `parties.ENTRIES`, with `label` and `programs`.
    entry: dict[str, Any]
    score: float
    evidence: dict[str, Any]

    @property
    def listed_name(self) -> str:
        names = [*(self.entry["names"] or [""]), *(self.entry["weak_names"] or [])]
        return str(names[self.evidence["entry_name"]])


_EDITIONS = """
    select list, runs.category, list_date, list_version, entries, runs.threshold::double, auto_threshold::double
    from audit.screening_runs as runs inner join config.lists using (list)
    where business_date = ? and entries > 0
    order by runs.category <> 'sanctions', list"""
_DESCRIBED = f"""
    select entries.*, label, programs
    from ({ENTRIES}) as entries
    inner join (
        select 'list_entry' as list_type, record_key as list_key, label, programs from graph.list_entry
        union all
        select 'external_entity', record_key, label, null from graph.external_entity
    ) using (list_type, list_key)
    where list in (select unnest(?))"""


def subject(
    kind: str | None,
    names: Sequence[str],
    birth_date: date | None = None,
    identifiers: Sequence[str] = (),
    countries: Sequence[str] = (),
    addresses: Sequence[str] = (),
) -> pa.Table:
    """The row that `parties.SUBJECTS` gives for a customer with these values."""
    kind = kind or ("person" if birth_date else None)
    born = [{"first": birth_date, "last": birth_date}] if birth_date and kind == "person" else []
    texts = {"names": names, "identifiers": identifiers, "countries": countries, "addresses": addresses}
    row = {column: _distinct(values) for column, values in texts.items()}
    return pa.Table.from_pylist([{**row, "kind": kind, "weak_names": [], "birth_dates": born}], SCHEMA)


def is_name(text: str) -> bool:
    return bool(letters(pa.array([text]))[0].as_py())


def _distinct(texts: Iterable[str]) -> list[str]:
    return sorted({text.strip() for text in texts} - {""})


class Screener:
    """The lists of one published date, indexed. `con` must show them whole. Threads may share it."""

    def __init__(self, con: DuckDBPyConnection, business_date: str) -> None:
        editions = [Edition(*row) for row in con.execute(_EDITIONS, [business_date]).fetchall()]
        self.editions = {edition.list: edition for edition in editions}
        enabled = con.execute("select list from config.lists where enabled order by list").fetchall()
        self.not_loaded = [name for (name,) in enabled if name not in self.editions]
        self._groups: list[tuple[float, pa.Table, PreparedList]] = []
        lexicon = Lexicon.read(con)
        for is_strict, threshold in sorted(set(map(_rules, editions))):
            lists = [edition.list for edition in editions if _rules(edition) == (is_strict, threshold)]
            entries = con.execute(_DESCRIBED, [lists]).to_arrow_table()
            self._groups.append((threshold, entries, PreparedList(entries, lexicon, is_strict)))
        # The engine fills its tables of nicknames and countries at the first party.
        self.screen(subject("person", ["A Name"], countries=["GB"]))

    def screen(self, party: pa.Table) -> list[Hit]:
        """The best comes first."""
        return sorted(self._hits(party), key=lambda hit: (-hit.score, hit.entry["list_key"]))

    def _hits(self, party: pa.Table) -> Iterator[Hit]:
        read: dict[bool, Records] = {}
        for threshold, entries, prepared in self._groups:
            for hit in prepared.screen_one(party, threshold, read).to_pylist():
                [entry] = entries.slice(hit["entry"], 1).to_pylist()
                yield Hit(self.editions[entry["list"]], entry, hit["score"], json.loads(hit["evidence"]))


def _rules(edition: Edition) -> tuple[bool, float]:
    return edition.category != "sanctions", edition.threshold
