"""`fcg review`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Output, Reader
from fincrime_graph.errors import Refusal
from fincrime_graph.review.queue import Kind, Queue, State

if TYPE_CHECKING:
    from fincrime_graph.review.acting import Acting
    from fincrime_graph.review.desk import Outcome

app = typer.Typer(help="Work through the matches and hits that await a person.", no_args_is_help=True)

Key = Annotated[str, typer.Argument(metavar="KEY", help="A record key, such as bank:C001.")]
User = Annotated[str, typer.Option(metavar="NAME", help="Who decides.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why.")]


@app.command("list")
def list_queue(
    state: Annotated[
        State, typer.Option(case_sensitive=False, help="Open is pending, awaiting or reopened.")
    ] = State.open,
    kind: Annotated[Kind | None, typer.Option(case_sensitive=False)] = None,
    ruleset: Annotated[str | None, typer.Option(metavar="NAME", help="A ruleset or a list.")] = None,
    key: Annotated[str | None, typer.Option("--key", metavar="KEY", help="Pairs with this record.")] = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1)] = None,
    limit: Annotated[int | None, typer.Option(min=0, max=10**9)] = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show the queue: sanctions hits first, then the highest scores."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.review.handling import show_handling

    query = Queue(state, kind, ruleset, key and key.strip(), min_score, limit).select("handling")
    with reading(places.warehouse(), user, "review list", key or "", tables=query) as read:
        decided = "from duckdb_columns() where schema_name = 'matching' and column_name = 'decision_id'"
        if not read.con.execute(decided).fetchall():
            raise Refusal("No review queue is published yet. Run a business date first.")
        show_handling(read.session, "handling")
        read.entry.rows = PRINTERS[format](read.con.sql(query))


@app.command()
def approve(one: Key, other: Key, user: User, reason: Reason) -> None:
    """Accept a match, or confirm a hit."""
    _decide(user, reason, [one, other], lambda acting: acting.decide("approve", [one, other]))


@app.command()
def reject(one: Key, other: Key, user: User, reason: Reason) -> None:
    """Reject a match, or clear a hit."""
    _decide(user, reason, [one, other], lambda acting: acting.decide("reject", [one, other]))


@app.command()
def merge(one: Key, other: Key, user: User, reason: Reason) -> None:
    """Join the whole entities of two customers."""
    _decide(user, reason, [one, other], lambda acting: acting.decide("merge", [one, other]))


@app.command()
def split(keys: Annotated[list[str], typer.Argument(metavar="KEY...")], user: User, reason: Reason) -> None:
    """Take these records out of their entity."""
    _decide(user, reason, keys, lambda acting: acting.decide("split", keys))


@app.command()
def undo(decision: Annotated[int, typer.Argument(help="Its number.")], user: User, reason: Reason) -> None:
    """Take a decision back, or withdraw a proposal."""
    _decide(user, reason, [], lambda acting: acting.undo(decision))


@app.command()
def log(
    one: Key,
    other: Annotated[str | None, typer.Argument(metavar="[KEY]")] = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show the decisions on a pair, or on all pairs of a record, with who, when and why."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.review.record import visible_log

    root, keys = places.warehouse(), [key.strip() for key in (one, other) if key]
    with reading(root, user, "review log", " ".join(keys), tables=None) as read:
        read.entry.rows = PRINTERS[format](visible_log(root, read.session, keys))


@app.command()
def erase_reason(decisions: Annotated[list[int], typer.Argument(help="Their numbers.")], user: User) -> None:
    """Erase the reasons of decisions, or the notes of escalations, from the warehouse. The decisions stand."""
    from fincrime_graph.privacy.access import Permission, require
    from fincrime_graph.review.record import erase_reasons

    require(places.warehouse(), user, Permission.erase)
    erase_reasons(places.warehouse(), decisions, user)
    print(f"Erased the reason of {_numbered(decisions)}.")


def _decide(user: str, reason: str, keys: list[str], act: Callable[["Acting"], "Outcome"]) -> None:
    from fincrime_graph.privacy.access import Permission, reading
    from fincrime_graph.review.acting import Acting
    from fincrime_graph.review.desk import open_desk, position

    root = places.warehouse()
    with reading(root, user, "review", " ".join(keys), tables=None, permission=Permission.decide) as read:
        session = read.session
        assert session.user
        looked_at = position(root)
        with open_desk(root) as desk:
            outcome = act(Acting(desk, session, session.user.name, reason, looked_at))
    decision = outcome.decision
    if decision.is_proposal:
        print(
            f"Proposed as decision {decision.decision_id}. It holds once another person gives the same command."
        )
        return
    pairs = f", on {len(decision.verdicts):,} pairs" if len(decision.verdicts) > 1 else ""
    replaced = f" It supersedes {_numbered(outcome.superseded)}." if outcome.superseded else ""
    print(f"Recorded as decision {decision.decision_id}{pairs}.{replaced}")


def _numbered(numbers: list[int]) -> str:
    return f"decision{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
