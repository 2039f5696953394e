"""The load step of a run: plan, read and check every feed, and only then store."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.ingest.documents import inbox
from fincrime_graph.ingest.documents.files import DOCUMENT
from fincrime_graph.ingest.documents.intake import Intake
from fincrime_graph.ingest.landing import expressions, notices
from fincrime_graph.ingest.landing.arrival import AGAIN, under_way
from fincrime_graph.ingest.landing.audit import Audit, Receipt, read_receipts
from fincrime_graph.ingest.landing.batches import Batch, BatchReader, groups
from fincrime_graph.ingest.landing.checks import seed_problems
from fincrime_graph.ingest.landing.config import DOCUMENTS, Config, read_config
from fincrime_graph.ingest.landing.deliveries import entries, match, scan
from fincrime_graph.ingest.landing.gates import Gates, names_of
from fincrime_graph.ingest.landing.lines import Lines
from fincrime_graph.ingest.landing.plan import Plan, make_plan
from fincrime_graph.ingest.landing.received import Received
from fincrime_graph.ingest.landing.views import write_views
from fincrime_graph.privacy.discovery.tables import SOURCE as UNSTRUCTURED
from fincrime_graph.privacy.rights.withholding import Withholding, unsent_returns
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.runs import RunRecord


class Run(Protocol):
    @property
    def draft(self) -> Draft: ...
    @property
    def record(self) -> RunRecord: ...
    @property
    def landing(self) -> Path: ...
    @property
    def full_refresh(self) -> bool: ...
    def option(self, name: str, /) -> Collection[str]: ...
    def flag(self, name: str, /) -> bool: ...
    def notice(self, kind: str, message: str, /) -> None: ...


def load_landing(run: Run) -> None:
    draft = run.draft
    refuse_all(list(seed_problems(draft.con)))
    config = read_config(draft.con)
    receipts = read_receipts(draft)
    gates, audit = Gates(run.option, run.notice), Audit(run.record.run_id)
    loads, intakes, withholding = read_landing(run, config, receipts, gates, audit)
    plans = [reader.plan for reader, _ in loads]
    if gates.failures:
        refuse_all([*gates.failures, "To run without a source for now, add skip_source: <source>."])
    if readmitted := withholding.readmit():
        run.notice(
            "warning", f"{readmitted:,} erased people are customers again, and are loaded and screened."
        )
        # Some of their rows were withheld before the one that showed it was read.
        loads.clear()
        load_landing(run)
        return

    with _all_or_nothing(draft):
        while loads:
            # Taken off the list, so that each feed's memory is free before the next is written.
            _store(run, *loads.pop(0))
            pa.default_memory_pool().release_unused()
        for intake in intakes:
            intake.store()
        if plans or intakes or "landing.files" not in draft.tables:
            attempt = [receipt for receipt in receipts if receipt.business_date == draft.business_date]
            audit.write(draft, _kept(plans, intakes, attempt))
    write_views(draft, config, read_receipts(draft) if plans or intakes else receipts)
    for message in notices.late_extracts(draft):
        run.notice("warning", message)
    if unsent := unsent_returns(draft):
        run.notice(
            "warning",
            f"{unsent:,} erased records hold an account again, and cannot be screened until their source "
            "sends them again. audit.dangling_edges has their keys.",
        )


def read_landing(
    run: Run, config: Config, receipts: list[Receipt], gates: Gates, audit: Audit
) -> tuple[list[tuple[BatchReader, list[Batch]]], list[Intake], Withholding]:
    """Read all that is new and put it through the gates. Stores nothing."""
    draft = run.draft
    _check_overrides(run, config)
    work = list(_plans(run, config, receipts, gates))
    plans = [each for each in work if isinstance(each, Plan) and not each.is_done]
    intakes = [each for each in work if isinstance(each, Intake)]
    withholding = Withholding(draft)
    with expressions.sandbox() as con:
        readers = [
            BatchReader(plan, gates, audit, con, Lines(draft, plan.feed, run.full_refresh), withholding)
            for plan in plans
        ]
        loads = [(reader, _read(reader, Received(draft, reader.plan.feed))) for reader in readers]
        for intake in intakes:
            with _collected(gates):
                intake.read(gates, audit, con, withholding)
    return loads, intakes, withholding


@contextmanager
def _all_or_nothing(draft: Draft) -> Iterator[None]:
    """A failed run's draft is continued by the next, which must not find rows without their receipts."""
    before = dict(draft.tables)
    try:
        yield
    except BaseException:
        draft.tables.clear()
        draft.tables.update(before)
        raise


@contextmanager
def _collected(gates: Gates) -> Iterator[None]:
    try:
        yield
    except Refusal as failure:
        gates.failures.append(str(failure))


def _check_overrides(run: Run, config: Config) -> None:
    tables = {name for feed in config.feeds for extract in feed.extracts for name in names_of(extract)}
    for option, valid in (
        ("skip_source", config.sources),
        ("accept_drop", tables),
        ("accept_rejects", tables),
    ):
        if unknown := sorted(set(run.option(option)) - valid):
            example = "a source of sources.csv" if option == "skip_source" else "<source>.<input table>"
            raise Refusal(f"{option}: {', '.join(unknown)} is not declared. Give {example}.")


def _plans(run: Run, config: Config, receipts: list[Receipt], gates: Gates) -> Iterator[Plan | Intake]:
    day = run.draft.business_date
    if not run.landing.is_dir():
        run.notice("warning", f"The landing folder {run.landing} does not exist. Set FCG_LANDING.")
    elif unknown := [e.name for e in entries(run.landing) if e.is_dir() and e.name not in config.sources]:
        run.notice("warning", f"Not loaded: {_some(unknown)}. Declare each source in sources.csv.")

    last_date = max((r.business_date for r in receipts if r.business_date < day), default=date.min)
    by_feed = defaultdict(list)
    for receipt in receipts:
        by_feed[_feed_of(receipt)].append(receipt)
    for source in sorted(config.sources):
        feeds = [feed for feed in config.feeds if feed.source == source]
        if source in run.option("skip_source"):
            run.notice("override", f"skip_source: {source}. Its files wait for a later run.")
        elif all(feed.enabled for feed in feeds) and (feeds or source != UNSTRUCTURED):
            files, strays = scan(run.landing, source, day)
            others = [file for file in files if not any(match(feed, file) for feed in feeds)]
            takes_documents = any(feed.documents for feed in feeds)
            documents = [file for file in others if takes_documents and DOCUMENT.search(file.name)]
            strays += sorted({file.name for file in others} - {file.name for file in documents})
            if strays:
                run.notice(
                    "warning",
                    f"Not loaded: {_some(strays)}. A file must be in a YYYY-MM-DD folder, and match a "
                    "pattern and format of source_files.csv: a table is CSV, gzip or Parquet.",
                )
            gates.failures += [
                f"{name} shows that {file.path.name} is still being copied. {AGAIN} If the copy broke off, delete it."
                for name, file in under_way(run.landing, source, last_date, day)
                if any(match(feed, file) for feed in feeds)
                or (takes_documents and DOCUMENT.search(file.name))
            ]
            plans = []
            for feed in feeds:
                with _collected(gates):
                    plans.append(make_plan(feed, run.landing, files, by_feed[source, feed.input_table], day))
            with _collected(gates):
                _import(run, plans)
                yield from plans
                sent = _sent(run, source, by_feed[source, None]) if takes_documents else []
                if takes_documents and (documents or sent or by_feed[source, None]):
                    intake = Intake(run.draft, feeds, by_feed[source, None], run.full_refresh)
                    # Storing a table of the source undoes what its documents did to it on this date.
                    if intake.plan(documents, sent) or not all(plan.is_done for plan in plans):
                        yield intake


def _sent(run: Run, source: str, receipts: list[Receipt]) -> list[inbox.Sent]:
    if run.flag("skip_import"):
        return []
    loaded = [r.file for r in receipts if r.business_date < run.draft.business_date and inbox.is_sent(r.file)]
    return inbox.not_loaded(run.draft.folder.root, source, loaded)


def _feed_of(receipt: Receipt) -> tuple[str, str | None]:
    """A source's documents are loaded together, whichever tables they feed."""
    return receipt.source, None if receipt.load_type == DOCUMENTS else receipt.input_table


def _import(run: Run, plans: list[Plan]) -> None:
    if any(plan.feed.imported for plan in plans) and not run.flag("skip_import"):
        # It needs an extra.
        from fincrime_graph.ingest.relational.imports import add_imports

        add_imports(run.draft.con, plans, run.draft.business_date)


def _read(reader: BatchReader, received: Received) -> list[Batch]:
    plan, gates, audit = reader.plan, reader.gates, reader.audit
    for delivery in plan.superseded:
        audit.add_receipt(delivery.receipt)
    if plan.superseded:
        names = _some([delivery.name for delivery in plan.superseded])
        gates.notice("warning", f"Not loaded, because a newer full extract replaces it: {names}.")

    batches: list[Batch] = []
    for deliveries in groups(plan):
        if all(delivery.is_gone for delivery in deliveries):
            batches += received.kept(deliveries)
            continue
        with _collected(gates):
            batches.append(reader.read(deliveries))
            _check_against_history(plan, batches[-1], received, gates)
    return batches


def _check_against_history(plan: Plan, batch: Batch, received: Received, gates: Gates) -> None:
    first = batch.deliveries[0]
    loaded = plan.loaded_before(batch.part)
    if batch.load_type == "full":
        rows = sum(d.receipt.rows_read - d.receipt.rows_duplicate for d in batch.deliveries)
        where = " + ".join(delivery.name for delivery in batch.deliveries)
        before = received.size_before(batch.part)
        if rows == before == 0:
            gates.check_first_empty(first.extract, where, plan.displaced(first.receipt))
        gates.check_size(first.extract, where, rows, before)
        return
    is_rebuilt = any(d.load_type == "full" and d.receipt.part == batch.part for d in plan.load)
    versions = [receipt.sha256 for receipt in loaded if receipt.file == first.name]
    if batch.load_type != "deletion" and versions and versions[-1] != first.receipt.sha256 and not is_rebuilt:
        received.check_changed(batch)
    is_late = any(receipt.folder_date > first.receipt.folder_date for receipt in loaded)
    if batch.part in plan.appended and is_late:
        received.check_late(batch)


def _store(run: Run, reader: BatchReader, batches: list[Batch]) -> None:
    plan = reader.plan
    Received(run.draft, plan.feed).store(batches, reader.lines)
    for message in notices.outside_window(run.draft, plan.feed, batches):
        run.notice("warning", message)
    if plan.appended and (corrected := run.draft.changes(plan.feed.history).update):
        run.notice(
            "warning",
            f"{plan.feed.name}: {corrected:,} rows replace rows of earlier dates that have the same key. "
            "A reversal, or anything else that is not a correction, needs an id of its own.",
        )


def _kept(plans: list[Plan], intakes: list[Intake], attempt: list[Receipt]) -> list[Receipt]:
    """The receipts of an earlier attempt at this date that still hold."""
    redone = {(p.feed.source, p.feed.input_table) for p in plans} | {(i.source, None) for i in intakes}
    return [
        *(receipt for receipt in attempt if _feed_of(receipt) not in redone),
        *(delivery.receipt for plan in plans for delivery in plan.load if delivery.is_gone),
        *(receipt for intake in intakes for receipt in intake.standing),
    ]


def _some(names: list[str]) -> str:
    """The last few, which are the newest."""
    return ", ".join(names[-5:]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
