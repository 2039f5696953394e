"""The requests that the workbench's benchmark times. Each function draws them from what one user sees."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from random import Random
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection


class Call(NamedTuple):
    method: str
    path: str
    params: Mapping[str, object] | None = None
    # Sent as JSON.
    body: object = None
    # Sent first, and not timed.
    after: "Call | None" = None
    # Completes this call from the answer to that one.
    following: Callable[["Call", Any], "Call"] = lambda call, _: call
    # Its body gets a reason, and the ledger's position.
    is_decision: bool = False
    # Whether an answer is of the kind that is timed.
    counts: Callable[[bytes], bool] = lambda _: True


Calls = Callable[[DuckDBPyConnection, Random, int], Iterable[Call]]


def sample(con: DuckDBPyConnection, query: str, random: Random, count: int) -> list[tuple[Any, ...]]:
    order = f"hash(drawn, {random.getrandbits(31)})"
    return con.execute(f"from ({query}) as drawn order by {order} limit {count}").fetchall()


def screen(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Half are listed names, of which half have lost a letter. The others mix the words of a leak's names."""
    listed = sample(con, "select name from graph.list_entry", random, count // 2)
    people = "select name, address from graph.external_entity where name like '% %'"
    others = sample(con, people, random, count - len(listed))
    names = [name[:3] + name[3 + random.randrange(2) :] for (name,) in listed]
    names += [f"{name.split()[0]} {random.choice(others)[0].split()[-1]}" for name, _ in others]
    for name in random.sample(names, len(names)):
        party = {
            "name": name,
            "birth_date": f"19{random.randint(40, 99)}-0{random.randint(1, 9)}-{random.randint(10, 28)}",
            "countries": random.sample(["GB", "US", "Russia", "DE", "Cyprus"], 2),
            "identifiers": [f"P{random.getrandbits(28)}"],
            "address": random.choice(others)[1] if others else None,
        }
        yield Call("POST", "/screen", body=party)


def documents(size: int, con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    for _ in range(count):
        ids = [random.getrandbits(60) for _ in range(size)]
        parties = [{"id": id, "name": f"Ann Lee {id}", "email": f"{id}@example.org"} for id in ids]
        batch = [{"content": party, "provenance": [{"eventType": "RECEIVE"}]} for party in parties]
        yield Call("POST", "/api/documents/batch", {"source": "crm"}, {"documents": batch})


def answer(question: str, con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Every other request is narrowed to a customer."""
    for number, (key,) in enumerate(sample(con, "select record_key from graph.customer", random, count)):
        part = {"key": key} if number % 2 else {"offset": 25 * random.randrange(2)}
        yield Call("GET", "/api/questions/answer", {"question": question, **part})


def search_name(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """With a letter dropped and the words turned round. A redacted user has public names alone."""
    names = "select name from graph.customer union all select name from graph.external_entity"
    for (name,) in sample(con, f"from ({names}) where name not like '*%'", random, count):
        slip = random.randrange(len(name))
        yield Call("GET", "/api/search", {"q": " ".join((name[:slip] + name[slip + 1 :]).split()[::-1])})


def search_identifier(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    for row in sample(con, "select record_key, national_id, phone, email from graph.customer", random, count):
        yield Call("GET", "/api/search", {"q": random.choice([value for value in row if value])})


def of_entities(path: str, parameter: str = "key", column: str = "record_key", **more: object) -> Calls:
    def calls(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
        for (value,) in sample(con, f"select {column} from graph.entity", random, count):
            yield Call("GET", path, {parameter: value, **more})

    return calls


def hub(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Pages of the neighbours of the node that is paid most often."""
    busiest = "select target_node_id from graph.transaction group by all order by count(*) desc limit 1"
    for (node_id,) in con.execute(busiest).fetchall() * count:
        yield Call("GET", "/api/graph/neighbours", {"id": node_id, "offset": random.randrange(1000)})


def repeated(path: str, **params: object) -> Calls:
    return lambda con, random, count: [Call("GET", path, params)] * count


def check_ruleset(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    for _ in range(count):
        name = f"trial_{random.getrandbits(30)}"
        rule = {"rule": name, "comparisons": [{"source_attribute": "name", "weight": 1}]}
        form = {"ruleset": name, "source_type": "customer", "target_type": "customer", "rules": [rule]}
        yield Call("POST", "/api/rulesets/check", body={"ruleset": name, "form": form})


def find_subject(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    for (name,) in sample(con, "select name from graph.customer where length(name) > 1", random, count):
        yield Call("GET", "/api/subjects", {"q": name})


def subject(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    for (key,) in sample(con, "select record_key from graph.customer", random, count):
        yield Call("GET", "/api/subjects/person", {"key": key})


def decide(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    pending = "select distinct left_key, right_key from matching.matches where status = 'pending'"
    for left, right in sample(con, pending, random, count):
        body = {"left": left, "right": right, "action": "reject"}
        yield Call("POST", "/api/review/decide", body=body, is_decision=True)


def merge(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Of any two customers, for whom nothing was worked out ahead."""
    keys = sample(con, "select record_key from graph.customer", random, 2 * count)
    for (left,), (right,) in zip(keys[::2], keys[1::2], strict=False):
        yield Call("POST", "/api/review/merge", body={"left": left, "right": right}, is_decision=True)


def split(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    merged = "select min(record_key) from resolution.entity_members group by entity_id having count(*) > 1"
    for (key,) in sample(con, merged, random, count):
        yield Call("POST", "/api/review/split", body={"keys": [key]}, is_decision=True)


def four_hops(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Between two customers whose accounts paid one counterparty. A path that turns out shorter is left out."""
    pairs = """
        with payers as (
            select min(source_node_id) as one, max(source_node_id) as other from graph.transaction
            where target_type = 'derived_entity' group by target_node_id having one <> other
        )
        select ours.source_key as ours, theirs.source_key as theirs from payers
        inner join graph.has_account as ours on one = ours.target_node_id
        inner join graph.has_account as theirs on other = theirs.target_node_id"""
    for key, to in sample(con, pairs, random, count):
        params = {"key": key, "to": to, "max_hops": 4}
        yield Call("GET", "/api/graph/path", params, counts=lambda steps: len(json.loads(steps)) == 5)


def queue(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Each is the first read after a decision, and so takes that in."""
    return (Call("GET", "/api/review", after=decision) for decision in decide(con, random, count))


def pair(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    pending = "select left_key, right_key from matching.matches where status = 'pending'"
    for left, right in sample(con, pending, random, count):
        yield Call("GET", "/api/review/pair", {"left": left, "right": right})


def several(verb: str, con: DuckDBPyConnection, random: Random, count: int, **more: object) -> Iterator[Call]:
    """Twenty pairs at once."""
    pending = "select distinct left_key, right_key from matching.matches where status = 'pending'"
    pairs = [{"left": left, "right": right} for left, right in sample(con, pending, random, count)]
    for first in range(0, len(pairs), 20):
        yield Call(
            "POST", f"/api/review/{verb}", body={"pairs": pairs[first : first + 20], **more}, is_decision=True
        )


def undo(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    def numbered(call: Call, made: Any) -> Call:
        return call._replace(body={"decision_id": made["decision_id"]})

    for decision in decide(con, random, count):
        yield Call("POST", "/api/review/undo", body={}, after=decision, following=numbered, is_decision=True)


def edges(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    ends = "select source_node_id, target_node_id from graph.transaction"
    for source, target in sample(con, ends, random, count):
        yield Call(
            "GET", "/api/graph/edges", {"edge_type": "transaction", "source": source, "target": target}
        )


def of_loners(path: str, **more: object) -> Calls:
    """Of customers who are their entity's only record, and so need no confirming."""

    def calls(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
        alone = "select min(record_key) from resolution.entity_members group by entity_id having count(*) = 1"
        for (key,) in sample(con, alone, random, count):
            yield Call("POST", path, body={"key": key, **more})

    return calls


def release(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    def numbered(call: Call, hold: Any) -> Call:
        return call._replace(body=hold | {"reason": "Timed"})

    for hold in of_loners("/api/subjects/holds", reason="Timed")(con, random, count):
        yield Call("POST", "/api/subjects/holds/release", after=hold, following=numbered)


def document_state(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    def named(call: Call, accepted: Any) -> Call:
        return call._replace(params={"id": accepted["id"]})

    for _ in range(count):
        sent = Call(
            "POST", "/api/documents", {"source": "crm"}, {"id": random.getrandbits(60), "name": "Ann Lee"}
        )
        yield Call("GET", "/api/documents", after=sent, following=named)


def run_files(con: DuckDBPyConnection, random: Random, count: int) -> list[Call]:
    ((day,),) = con.execute("select business_date()").fetchall()
    return [Call("GET", "/api/runs/load", {"business_date": day})] * count


def download(con: DuckDBPyConnection, random: Random, count: int) -> list[Call]:
    return [
        Call("POST", "/api/questions/download", body={"question": "fan_in", "recipient": "Timed"})
    ] * count


ENDPOINTS: dict[str, Calls] = {
    "me": repeated("/api/me"),
    "queue": queue,
    "pair": pair,
    "decide": decide,
    "merge": merge,
    "split": split,
    "undo": undo,
    "decide-all": partial(several, "decide-all", action="reject"),
    "assign": partial(several, "assign", to="admin"),
    "escalate": partial(several, "escalate", note="Timed"),
    "position": repeated("/api/review/position"),
    "reviewers": repeated("/api/review/reviewers"),
    "proposals": repeated("/api/proposals"),
    "choices": repeated("/api/rulesets/choices"),
    "rulesets": repeated("/api/rulesets"),
    "check-ruleset": check_ruleset,
    "runs": repeated("/api/runs"),
    "run-figures": repeated("/api/runs/dates"),
    "run-files": run_files,
    "stream": repeated("/api/stream"),
    "stream-alerts": repeated("/api/stream/alerts"),
    "find-subject": find_subject,
    "subject": subject,
    "subject-requests": repeated("/api/subjects/requests"),
    "subject-report": of_loners("/api/subjects/report"),
    "hold": of_loners("/api/subjects/holds", reason="Timed"),
    "release": release,
    "lists": repeated("/api/lists"),
    "screen": screen,
    "document": partial(documents, 1),
    "document-state": document_state,
    "documents-1000": partial(documents, 1000),
    "questions": repeated("/api/questions"),
    "download": download,
    "shared-contacts": partial(answer, "shared_contacts"),
    "round-trips": partial(answer, "round_trips"),
    "search-name": search_name,
    "search-identifier": search_identifier,
    "entity": of_entities("/api/entity"),
    "neighbours": of_entities("/api/graph/neighbours", "id", "node_id"),
    "hub": hub,
    "edges": edges,
    "path-four-hops": four_hops,
    "path-to-listed": of_entities("/api/graph/path", category=["sanctions", "leak"]),
    **{
        f"entity-{part}": of_entities(f"/api/entity/{part}")
        for part in ("metrics", "matches", "transactions", "history", "origins")
    },
}
# The others take long at their first request.
USUAL = [
    *("queue", "pair", "decide", "merge", "split", "screen", "search-name", "search-identifier", "entity"),
    *("neighbours", "hub", "path-four-hops", "path-to-listed"),
]
