"""One export, from the check of its user to the rename of its folder."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.explore.export import PURPOSE, RECIPIENT, Format, graphml, neo4j, parquet, pgx, rdf
from fincrime_graph.explore.export.delta import Base, delta, unsettled
from fincrime_graph.explore.export.folder import check_free
from fincrime_graph.explore.export.graph import Graph, metrics_date, read_graph, with_metrics
from fincrime_graph.explore.export.pgx_seeds import read_seeds
from fincrime_graph.explore.export.purposes import REFUSABLE, admitted_keys, only_admitted
from fincrime_graph.privacy.access import Permission, Reading, Session, reading
from fincrime_graph.privacy.lineage.sharing import Share, checked, notes, record_export
from fincrime_graph.storage.files import appearing

_ERASURES = "privacy.erasures"
# Each gives the number of rows that it wrote of each type.
Writer = Callable[[Graph, Path], dict[str, int]]


@dataclass(frozen=True)
class Exported:
    """What `manifest.json` says."""

    format: str
    business_date: str
    # The date whose export a delta applies to.
    since: str | None
    user: str | None
    recipient: str
    purpose: str
    metrics_computed_on: str | None
    nodes: dict[str, int]
    edges: dict[str, int]
    changes: dict[str, dict[str, int]] | None


def export(
    root: Path,
    format: str,
    folder: Path,
    user: str | None = None,
    *,
    as_of: date | None = None,
    is_delta: bool = False,
    since: date | None = None,
    recipient: str = RECIPIENT,
    purpose: str = PURPOSE,
    metrics: bool = True,
) -> Exported:
    """Write what `user` may see to a new folder. A delta is against `since`, by default the date before."""
    if format not in Format.__members__:
        raise Refusal(f"The formats are {', '.join(Format)}.")
    is_delta, folder = is_delta or bool(since), folder.resolve()
    about = f"{format}{' delta' * is_delta} to {folder}"
    with (
        reading(root, user, "export", about, as_of, None, Permission.export) as read,
        read.session.on(None) as latest,
        _without_values(),
    ):
        check_free(folder, root)
        share = checked(latest, recipient, purpose)
        write, settings = _writer(Format(format), latest)
        day = _published_on(latest, as_of or date.max)
        graph = _admitted(read.session, share, latest)
        computed_on = metrics_date(read.session) if metrics and not _is_selective(latest, share) else None
        written = with_metrics(graph) if computed_on else graph
        note = _note(latest, format, share, day, settings) | {
            "metrics": computed_on,
            "unsettled": unsettled(graph),
        }
        if is_delta:
            sent = [each for each in notes(latest.root) if each["line"] == note["line"]]
            since = _base_date(latest, day, since, [each["date"] for each in sent])
            with _base(latest, since, share, note, sent) as base:
                written = delta(graph, written, base)
        with appearing(folder, "export", lambda: _record(read, folder, graph, share, note)) as partial:
            counts = write(written, partial)
            exported = _described(format, latest, share, note, since, written, counts)
            (partial / "manifest.json").write_text(json.dumps(asdict(exported), indent=2) + "\n")
        read.entry.rows = sum(counts.values())
        return exported


def _note(latest: Session, format: str, share: Share, day: date, settings: object) -> dict[str, Any]:
    """What a later delta must know of this export. Those of one `line` follow on from each other."""
    return {
        "line": digest(format, latest.user and latest.user.name, share.recipient, share.purpose),
        "date": str(day),
        "run_id": _run_id(latest, day),
        "rules": _rules(latest, share, settings),
    }


def _record(read: Reading, folder: Path, graph: Graph, share: Share, note: dict[str, Any]) -> None:
    check_free(folder, read.session.root)
    customers = next(part for part in graph.parts if part.name == "customer")
    keys = graph.con.execute(f"select record_key from ({customers.rows})").to_arrow_table()[0]
    record_export(read, share.recipient, share.purpose, keys.to_pylist(), note)


def _described(
    format: str,
    latest: Session,
    share: Share,
    note: dict[str, Any],
    since: date | None,
    graph: Graph,
    counts: dict[str, int],
) -> Exported:
    return Exported(
        format=str(format),
        business_date=note["date"],
        since=str(since) if since else None,
        user=latest.user.name if latest.user else None,
        recipient=share.recipient,
        purpose=share.purpose,
        metrics_computed_on=note["metrics"],
        nodes={p.name: counts.get(p.name, 0) for p in graph.written if p.element == "node"},
        edges={p.name: counts.get(p.name, 0) for p in graph.written if p.element == "edge"},
        changes={p.name: p.changes for p in graph.parts if p.changes} if since else None,
    )


def _writer(format: Format, latest: Session) -> tuple[Writer, object]:
    """With the settings that shape its files."""
    if format == Format.pgx:
        seeds = read_seeds(latest)
        return lambda graph, folder: pgx.write(graph, folder, seeds), seeds.shape
    writers = {"neo4j": neo4j.write, "parquet": parquet.write, "graphml": graphml.write, "rdf": rdf.write}
    return writers[format], None


def _is_selective(session: Session, share: Share) -> bool:
    return share.lawful_basis in REFUSABLE or bool(session.user and not session.user.sees_all_records)


def _admitted(session: Session, share: Share, latest: Session | None) -> Graph:
    """Given `latest`, a withdrawal since the session's date counts too."""
    graph = read_graph(session)
    if share.lawful_basis not in REFUSABLE:
        return graph
    later = [latest] if latest and session.as_of else []
    return only_admitted(graph, admitted_keys(share.purpose, session, *later))


def _published_on(session: Session, day: date) -> date:
    dates = sorted(map(date.fromisoformat, session.manifest.configurations))
    if not dates or day < dates[0]:
        raise Refusal(f"Nothing was published on or before {day}. Export a later date, or run one first.")
    return max(each for each in dates if each <= day)


def _base_date(latest: Session, day: date, since: date | None, sent: list[str]) -> date:
    earlier = [each for each in latest.manifest.configurations if each < str(day)]
    if not earlier:
        raise Refusal(f"{day} is the first date, so it has no delta. Export it whole.")
    if since and since >= day:
        raise Refusal(f"--since must be before {day}, the date that is exported.")
    if since:
        return _published_on(latest, since)
    last = max((each for each in sent if each < str(day)), default=max(earlier))
    if last < max(earlier):
        raise Refusal(
            f"The last export to this recipient was of {last}, so a delta from {max(earlier)} would leave out "
            f"what changed in between. Give --since {last}."
        )
    return date.fromisoformat(max(earlier))


def _run_id(latest: Session, day: date) -> str:
    if str(day) == latest.manifest.business_date:
        return latest.manifest.run_id
    with latest.unrestricted("audit.runs config.purposes") as con:
        runs = "select max(run_id) from audit.runs where business_date = ? and status = 'success'"
        return str(con.execute(runs, [day]).fetchall()[0][0])


def _rules(latest: Session, share: Share, settings: object) -> dict[str, str]:
    """What changes an earlier date's export without leaving a trace in its history, by how a refusal says it."""
    user, erasures = latest.user, []
    if _ERASURES in latest.manifest.tables:
        with latest.unrestricted(_ERASURES) as con:
            erasures = con.execute(f"select erasure_id from {_ERASURES} order by all").fetchall()
    rights = user and (
        user.is_redacted and user.rules,
        user.is_limited and (user.jurisdictions, user.domains),
    )
    return {
        "a person was erased": digest(erasures),
        "what this user may see has changed": digest(rights),
        "the purpose's lawful basis has changed": digest(share.lawful_basis),
        "the seeds in seeds/export have changed": digest(settings),
    }


@contextmanager
def _base(
    latest: Session, day: date, share: Share, note: dict[str, Any], sent: list[dict[str, Any]]
) -> Iterator[Base]:
    earlier = [each for each in sent if each["date"] == str(day)]
    for last in earlier[-1:]:
        causes = [cause for cause, value in note["rules"].items() if last["rules"].get(cause) != value]
        if causes or last["run_id"] != _run_id(latest, day):
            cause = causes[0] if causes else "that date was run again"
            raise Refusal(
                f"No delta fits the export of {day} to {share.recipient}: since it was made, {cause}. "
                "Export the whole graph, and replace the recipient's copy."
            )
    noted: dict[str, list[dict[str, Any]]] = {}
    for each in reversed(earlier):
        for name, rows in each["unsettled"].items():
            noted.setdefault(name, []).extend(rows)
    # With no export on record, the recipient is taken to have the metrics that the date showed.
    had_metrics = {each["metrics"] for each in earlier} or {min(note["metrics"] or "", str(day)) or None}
    is_selective = _is_selective(latest, share)
    with ExitStack() as stack:
        graphs = [_admitted(stack.enter_context(latest.on(day, as_then=True)), share, None)]
        if is_selective:
            graphs.append(_admitted(stack.enter_context(latest.on(day)), share, latest))
        yield Base(day, graphs, is_selective, noted, had_metrics != {note["metrics"]})


@contextmanager
def _without_values() -> Iterator[None]:
    """DuckDB's errors about a row quote it."""
    try:
        yield
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise Refusal(f"Nothing was exported. {describe_failure(error)}") from None
    except (duckdb.DataError, duckdb.InvalidInputException) as error:
        raise Refusal(
            f"Nothing was exported: {type(error).__name__} on a value that cannot be written."
        ) from None
