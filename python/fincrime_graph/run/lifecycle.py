"""Starts a run, keeps track of which models it still needs, and publishes it when it needs none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph import dates, places
from fincrime_graph.detect.monitoring.run import check_rules, keeping_streamed
from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal, describe_failure, is_disk_full, refuse_all
from fincrime_graph.graph.checks import check_queries
from fincrime_graph.graph.providers import declare, declared_types
from fincrime_graph.ingest.documents.inbox import is_sent
from fincrime_graph.ingest.landing.arrival import unsettled
from fincrime_graph.ingest.landing.config import IMPORTED
from fincrime_graph.privacy.rights.purge import apply_erasures
from fincrime_graph.resolve.spark.runner import on_spark
from fincrime_graph.run.project import Node, Project
from fincrime_graph.run.seeds import check_settled, load_seed
from fincrime_graph.run.state import Run, activate
from fincrime_graph.storage.warehouse.draft import Draft, open_draft
from fincrime_graph.storage.warehouse.queries import no_rows
from fincrime_graph.storage.warehouse.runs import RunRecord, last_run, mount_runs, now


@contextmanager
def open_run(
    con: duckdb.DuckDBPyConnection,
    root: Path,
    project: Project,
    variables: Mapping[str, object],
    full_refresh: bool,
    say: Callable[[str], None],
) -> Iterator[Run]:
    if variables.get("business_date") is None:
        raise Refusal("Name the date to run: dbt run --vars '{business_date: 2024-01-02}'")
    day = dates.business_date(variables["business_date"])
    landing = places.landing(root)
    with open_draft(con, places.warehouse(root), day) as draft:
        last = last_run(draft.folder, draft.manifest.run_id)
        # What a failed run loaded was never published, so taking its file away withdraws it.
        if last and last.status in ("failed", "interrupted") and _files_gone(draft, landing, day):
            draft.restart()
        record = RunRecord(day.isoformat(), configuration_sha256=digest(project.checksums))
        if not last or last.configuration_sha256 != record.configuration_sha256:
            record.configuration_files = [
                {"file": file, "sha256": sha} for file, sha in project.files.items()
            ]
        record.save(draft.folder)
        mount_runs(con, draft.folder)
        run = Run(draft, project, record, landing, variables, full_refresh, say)
        activate(run)
        try:
            with on_spark(bool(draft.folder.key), say) as run.runner:
                _prepare(run)
                yield run
        except Exception as error:
            _end(run, "failed", describe_failure(error))
            raise
        finally:
            activate(None)


def waits(run: Run, model: Node) -> bool:
    """Whether a selector left out a model that this one needs and that has not run for this date."""
    return model.id in run.project.descendants(run.draft.manifest.pending)


@contextmanager
def building(run: Run, model: Node) -> Iterator[None]:
    """A model is pending until it has run, and makes everything after it pending if it changes anything."""
    manifest = run.draft.manifest
    before = _stored_rows(run.draft)
    pending = {*manifest.pending, model.id}
    try:
        yield
        pending.remove(model.id)
    finally:
        if has_written := _stored_rows(run.draft) != before:
            pending |= run.project.descendants([model.id])
        manifest.pending = sorted(pending & {model.id for model in run.project.models})
        # A killed run may repeat a model that wrote nothing, which is cheaper than a sync after each.
        if has_written:
            run.draft.save()


def finish(run: Run, failures: Sequence[str]) -> str:
    """Publish if every model is built and nothing failed. Returns what to tell the operator."""
    manifest = run.draft.manifest
    if failures:
        run.draft.save()
        _end(run, "failed", "\n".join(failures))
        return f"Nothing was published for {manifest.business_date}."
    if manifest.pending:
        run.draft.save()
        stages = sorted({run.project.nodes[model].stage for model in manifest.pending})
        waiting = f"{len(manifest.pending)} models have yet to run ({', '.join(stages)})"
        _end(run, "partial", waiting)
        return f"{manifest.business_date} is not published: {waiting}. A plain dbt run finishes it."
    if problems := unsettled(run.draft, run.landing):
        run.draft.folder.discard_draft()
        refuse_all([*problems, f"Nothing was published for {manifest.business_date}."])
    manifest.run_id = run.record.run_id
    manifest.configurations[manifest.business_date] = str(run.record.configuration_sha256)
    run.draft.folder.publish(manifest)
    _end(run, "success", None)
    return f"Published {manifest.business_date}."


def _end(run: Run, status: str, message: str | None) -> None:
    if is_disk_full(message or ""):
        # Reads are logged, so readers and reviewers need the space more than the next run needs the draft.
        run.draft.folder.discard_draft()
        run.draft.folder.sweep()
    run.record.status, run.record.message, run.record.finished_at = status, message, now()
    run.record.save(run.draft.folder)


def check_start(run: Run) -> None:
    """Also withdraws the later dates, if the run is asked to."""
    manifest = run.draft.manifest
    if not (manifest.serial or run.landing.is_dir()):
        raise Refusal(f"The landing folder {run.landing} does not exist. Create it, or set FCG_LANDING.")
    check_settled(run.project.layers)
    if manifest.business_date < max(manifest.configurations, default=""):
        _rewind(run)


def _prepare(run: Run) -> None:
    check_start(run)
    draft, project = run.draft, run.project
    manifest = draft.manifest
    changed = {id for id, checksum in project.checksums.items() if manifest.checksums.get(id) != checksum}
    built = {table.owner: table.checksum for table in draft.tables.values()}
    edited = {id for id, node in project.nodes.items() if built.get(id, "") != project.files[node.file]}
    for seed in project.seeds:
        table = draft.tables.get(seed.relation)
        fingerprint = digest(project.checksums[seed.id], seed.columns)
        if table is None or table.fingerprint != fingerprint:
            load_seed(draft, project.seed(seed), fingerprint)
            draft.tables[seed.relation] = replace(
                draft.tables[seed.relation], owner=seed.id, checksum=project.files[seed.file]
            )
            changed.add(seed.id)
    declared = declared_types(draft, project)
    if any([_retire_removed(run, set(declared)), *(declare(draft, *item) for item in declared.items())]):
        changed |= project.nodes.keys()
    if apply_erasures(run):
        changed |= project.nodes.keys()
    check_queries(run, edited)
    check_rules(run)
    pending = {*manifest.pending, *changed, *project.descendants(changed)}
    manifest.pending = sorted(pending & {model.id for model in project.models})
    manifest.checksums = project.checksums


def _rewind(run: Run) -> None:
    day, latest = run.draft.business_date, max(run.draft.manifest.configurations)
    if not run.flag("rewind"):
        raise Refusal(
            f"{day} is before {latest}, which is published. Nothing was changed.\n"
            f"To load a late or corrected file, run {latest} or a later date. To build {day} anew, run it "
            "with rewind: true, which withdraws all later dates, and then run each of them again."
        )
    # An import is made again from its database.
    if gone := [f for f in _files_gone(run.draft, run.landing, day) if not f.endswith(f".{IMPORTED}")]:
        raise Refusal(
            f"Rewinding to {day} would lose what {len(gone):,} files brought, since they are no longer in "
            f"{run.landing}. The first is {gone[0]}. Put them back and run again."
        )
    with keeping_streamed(run.draft):
        run.draft.rewind()
    run.notice("override", f"rewind: the dates from {day} to {latest} are withdrawn.")


def _files_gone(draft: Draft, landing: Path, day: date) -> list[str]:
    """The files that were loaded on or after a date, and have left landing since."""
    if "landing.files" not in draft.tables:
        return []
    loaded = "select distinct file from landing.files where business_date >= ? order by all"
    files = draft.con.execute(loaded, [day]).fetchall()
    return [file for (file,) in files if not (is_sent(file) or (landing / file).exists())]


def _retire_removed(run: Run, declared: set[str]) -> bool:
    """Empty or drop the tables of models that are gone. History stays, for earlier dates."""
    draft = run.draft
    relations = declared | {node.relation for node in run.project.nodes.values()}
    removed = {name: table for name, table in draft.tables.items() if table.owner and name not in relations}
    for name, table in removed.items():
        if table.kind == "history":
            draft.write_history(name, no_rows(table.columns), table.key)
        if table.element and f"dangling.{name.partition('.')[2]}" in draft.tables:
            draft.drop(f"dangling.{name.partition('.')[2]}")
        if table.kind in ("history", "log") and draft.tables[name].segments:
            draft.tables[name] = replace(draft.tables[name], owner="", fingerprint="")
        else:
            draft.drop(name)
    return bool(removed)


def _stored_rows(draft: Draft) -> dict[str, object]:
    return {name: (table.columns, table.segments, table.query) for name, table in draft.tables.items()}
