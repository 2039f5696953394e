"""`fcg subject report`, `erase`, `expire` and the legal holds."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.privacy.rights.report import Report
    from fincrime_graph.privacy.rights.requests import Recorded


class ReportFormat(StrEnum):
    html = "html"
    json = "json"


def _given(reason: str) -> str:
    if not reason.strip():
        raise Refusal("The reason is empty. Give one, such as the number of the request.")
    return reason.strip().encode(errors="replace").decode()


Key = Annotated[
    str, typer.Argument(help="A party record's key, such as bank:C001.", callback=lambda key: key.strip())
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the ledger.", callback=_given)]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Act as this user. Without it, as the owner.")]
Confirm = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY,KEY", help="The entity's other records, if it has several: all are this person's."
    ),
]


def _keys(confirm: list[str] | None) -> list[str]:
    return [key.strip() for keys in confirm or [] for key in keys.split(",") if key.strip()]


def report(
    key: Key,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here.")
    ] = None,
    format: Annotated[
        ReportFormat | None,
        typer.Option(case_sensitive=False, help="By default json for FILE.json, else html."),
    ] = None,
    confirm: Confirm = None,
    user: User = None,
) -> None:
    """Write everything that is held on a person, to be sent to them."""
    from fincrime_graph.privacy.rights.report import make_report

    is_json = format == ReportFormat.json or (not format and output and output.suffix.lower() == ".json")

    def deliver(made: "Report") -> None:
        _write((made.to_json() if is_json else made.to_html()).encode(), output)

    made = make_report(places.warehouse(), user, key, _keys(confirm), deliver)
    for note in made.notes:
        print(note, file=sys.stderr)
    if made.left_out:
        print(
            f"Left out, since disclosures.csv does not list them: {', '.join(made.left_out)}.",
            file=sys.stderr,
        )


def _write(report: bytes, output: Path | None) -> None:
    progress.end()
    try:
        if output:
            output.touch(mode=0o600)
            output.write_bytes(report)
        else:
            sys.stdout.buffer.write(report)
            sys.stdout.buffer.flush()
    except OSError as error:
        raise Refusal(
            f"The report cannot be written to {output or 'standard output'}: {error.strerror}. "
            "It is not recorded as shared. Name another file with --output."
        ) from None


def erase(key: Key, reason: Reason, confirm: Confirm = None, user: User = None) -> None:
    """Erase a person from every date, unless their data must be kept. This cannot be undone."""
    from fincrime_graph.privacy.rights.requests import request_erasure
    from fincrime_graph.project.layers import check_project

    check_project(Path())
    _carry_out(request_erasure(places.warehouse(), user, key, _keys(confirm), reason))


def expire(
    apply: Annotated[bool, typer.Option("--apply", help="Erase them. This cannot be undone.")] = False,
    user: User = None,
) -> None:
    """List the people whose retention period has ended, one a line."""
    from fincrime_graph.privacy.rights import requests
    from fincrime_graph.project.layers import check_project

    if apply:
        check_project(Path())
    due, recorded = requests.expire(places.warehouse(), user, apply)
    for keys in due[: requests.MOST_AT_ONCE] if apply else due:
        print(",".join(keys))
    if recorded.erasure_ids:
        _carry_out(recorded)
    left = len(due) - len(recorded.erasure_ids)
    print(f"{left:,} are due.{' To erase them, give --apply.' if left else ''}", file=sys.stderr)


def _carry_out(recorded: "Recorded") -> None:
    from fincrime_graph.privacy.rights.requests import carry_out

    # Before the run, after which nothing could tell which files they are.
    if recorded.files:
        print(
            f"These landed files and documents still hold the values. Deal with them in {places.landing()}:"
        )
        print("".join(f"  {file}\n" for file in recorded.files), end="", flush=True)
    carry_out(Path(), places.warehouse(), recorded, progress.step, print)
    print(f"Erased from the warehouse. In the ledger: entry {', '.join(map(str, recorded.erasure_ids))}.")
    print(
        "Earlier backups still hold the values. Run fcg backup now, so that a restore knows of the erasure."
    )


def hold(key: Key, reason: Reason, user: User = None) -> None:
    """Place a legal hold, which stops a person's erasure until it is released."""
    from fincrime_graph.privacy.rights.requests import place_hold

    number, records = place_hold(places.warehouse(), user, key, reason)
    print(f"Legal hold {number} keeps {', '.join(records)}.")


def release(
    hold_id: Annotated[int, typer.Argument(metavar="NUMBER", help="The hold's number.")],
    reason: Reason,
    user: User = None,
) -> None:
    """Release a legal hold."""
    from fincrime_graph.privacy.rights.requests import release_hold

    release_hold(places.warehouse(), user, hold_id, reason)
    print(f"Legal hold {hold_id} is released.")


def holds(user: User = None) -> None:
    """List the legal holds that stand."""
    from fincrime_graph.privacy.rights.requests import list_holds

    for standing, keys in list_holds(places.warehouse(), user):
        print(f"{','.join(keys)}: {standing}")
