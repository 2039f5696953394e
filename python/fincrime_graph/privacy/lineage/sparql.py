"""Answers a SPARQL query from the triples of the records that it is about, in memory."""

import re
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from importlib.resources import files
from itertools import islice

from pyoxigraph import Literal, Quad, QueryBoolean, QuerySolutions, Store

from fincrime_graph.errors import Refusal
from fincrime_graph.graph.types import ENTITY
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.lineage import rdf
from fincrime_graph.privacy.lineage.sharing import SHARING
from fincrime_graph.privacy.lineage.terms import PREFIXES
from fincrime_graph.privacy.lineage.trace import trace, types_of
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.sql import literals

MOST_RECORDS = 10_000
MOST_TRIPLES = 3_000_000
MOST_SOLUTIONS = 1_000_000
LONGEST_QUERY = 20_000
# Each shipped query needs the one part of the triples that it is named after.
PARTS = ("origins", "sharing", "consents")

_SERVICE = re.compile("service", re.IGNORECASE)
# Ways in which the keyword could pass for something else: before a prefixed name, or with an escaped letter.
_DISGUISED = re.compile(r"service[^\s:<>\"']*:|\\u(?:0000)?00(?!5c)[4-7][0-9a-f]", re.IGNORECASE)

# Columns and rows, as text.
Result = tuple[list[str], list[list[str | None]]]


def shipped(name: str) -> str:
    return (files(__package__) / "queries" / f"{name}.rq").read_text(encoding="utf-8")


def check(query: str) -> None:
    """Refuse all but a query of the local triples. SERVICE is the only way from a query to anything else."""
    if len(query) > LONGEST_QUERY:
        raise Refusal(f"The query is longer than {LONGEST_QUERY:,} characters. Shorten it.")
    no_service = Refusal("SERVICE is not available: a query reads this warehouse alone.")
    if _DISGUISED.search(query):
        raise no_service
    try:
        # With a letter changed the word is still a name or a text, but no keyword: the parser tells which it was.
        Store().query(_SERVICE.sub(lambda word: word[0][:-1] + "x", query), prefixes=PREFIXES)
    except (SyntaxError, UnicodeError) as error:
        hint = f" {no_service}" if _SERVICE.search(query) else ""
        place = re.search(r"at \d+:\d+", str(error))
        raise Refusal(
            f"This is no SELECT, ASK, CONSTRUCT or DESCRIBE query{f': it fails {place[0]}' if place else ''}. "
            f"The shipped queries are {', '.join(PARTS)}.{hint}"
        ) from None


def triples(
    session: Session, about: Collection[str], parts: Collection[str] = PARTS, edges: Collection[str] = ()
) -> Iterator[Quad]:
    """Of the nodes with these keys, with the whole entity of each party record, or else of every party record."""
    if SHARING not in session.manifest.tables:
        raise Refusal("No provenance is published yet. Run the latest business date again.")
    labels = types_of(session, about) if about else []
    session.show(f"{MEMBERS}, graph.{ENTITY}")
    keys = literals([None, *about])
    wanted = f"""entity_id in (select entity_id from {MEMBERS} where record_key in ({keys})
        union select entity_id from graph.{ENTITY} where record_key in ({keys}))"""
    found = session.con.execute(f"""
        select members.record_key, entities.record_key
        from (from {MEMBERS} where {wanted if about else "true"} limit {MOST_RECORDS + 1}) as members
        inner join graph.{ENTITY} as entities using (entity_id)""").fetchall()
    if len(found) > MOST_RECORDS:
        raise Refusal(
            f"That is more than {MOST_RECORDS:,} party records. Name some with --about KEY, or give fcg query "
            "privacy.consents or privacy.sharing."
        )
    records = [record for record, _ in found]
    yield from rdf.members(session, records)
    if "origins" in parts:
        asked = dict.fromkeys([*labels, *edges], (*about, *records))
        asked |= {"customer": (*records,), ENTITY: (*{entity for _, entity in found},)}
        yield from rdf.origins(
            session, [each for label in asked for each in trace(session, label, asked[label])]
        )
    if "sharing" in parts:
        yield from rdf.sharing(session, records)
    if "consents" in parts:
        yield from rdf.consents(session, records)


def answer(query: str, quads: Iterator[Quad], seconds: float = 60) -> Result:
    """The engine cannot be stopped, so after `seconds` it is left to end with the process."""
    check(query)
    store = Store()
    store.extend(islice(quads, MOST_TRIPLES))
    if next(quads, None):
        raise Refusal(f"That takes more than {MOST_TRIPLES:,} triples. Name fewer records with --about KEY.")
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(_evaluated(store, query))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise Refusal(f"The query took more than {seconds:g} s. Narrow it, or raise --timeout.") from None


def _evaluated(store: Store, query: str) -> Result:
    try:
        result = store.query(query, prefixes=PREFIXES)
    except (SyntaxError, RuntimeError) as error:
        raise Refusal(f"The query failed: {error}") from None
    if isinstance(result, QueryBoolean):
        return ["answer"], [[str(bool(result)).lower()]]
    names = ["subject", "predicate", "object"]
    if isinstance(result, QuerySolutions):
        names = [variable.value for variable in result.variables]
    rows = [[_text(term) for term in row] for row in islice(result, MOST_SOLUTIONS + 1)]
    if len(rows) > MOST_SOLUTIONS:
        raise Refusal(f"The query has more than {MOST_SOLUTIONS:,} solutions. Narrow it, or add a LIMIT.")
    return names, rows


def _text(term: object) -> str | None:
    return term.value if isinstance(term, Literal) else None if term is None else str(term)
