"""A date's discovery: scans what is new or changed, and attributes the findings to today's customers."""

from dataclasses import replace

from fincrime_graph.digest import digest
from fincrime_graph.privacy.discovery.files import File, landed_files
from fincrime_graph.privacy.discovery.store import store
from fincrime_graph.privacy.discovery.tables import (
    FILE_COLUMNS,
    FILES,
    FINDINGS,
    FOUND_COLUMNS,
    SOURCE,
    SUBJECT_COLUMNS,
    SUBJECT_FINDINGS,
)
from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.phrases import renamed
from fincrime_graph.privacy.rights.withholding import erased_digests
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows

RESCAN = "rescan_documents"

# What decides a scan's result, but for the customers' names.
_RULES = (
    "select data_class, compared_with, also_called from config.data_classes order by all",
    "select data_class, pattern, checksum, label from config.data_patterns order by line",
    "select log, field, column_name from config.scanner_columns order by line",
)
_ATTRIBUTED_FROM = [
    *(FINDINGS, "graph.customer", "inputs.accounts", "inputs.account_holders", "resolution.entity_members"),
    *("config.data_classes", "config.placeholders", "config.words"),
]


def discover(run: Run) -> str:
    draft = run.draft
    if FILES not in draft.tables:
        store(draft, no_rows(FILE_COLUMNS), no_rows(FOUND_COLUMNS))
    files, scanned = _landed(run), 0
    if files:
        rules = digest([draft.con.execute(query).fetchall() for query in _RULES])
        # Running a date again reads its files again, since the customers may have been corrected.
        settled = f"select file, stamp from {FILES} where scanned_on < business_date()"
        stamps = {} if run.flag(RESCAN) else dict(draft.con.execute(settled).fetchall())
        if due := [file for file in files if stamps.get(file.name) != file.stamp(rules)]:
            _scan(run, due, rules)
            scanned = len(due)
    _attribute(draft, run.project.library)
    return f"{scanned:,} of {len(files):,} files scanned"


def _landed(run: Run) -> list[File]:
    erased = erased_digests(run.draft, Mark.phrase)
    files = [
        replace(file, name=renamed(file.name, erased))
        for file in landed_files(run.landing, run.draft.business_date)
    ]
    enabled = f"from config.sources where source = '{SOURCE}' and enabled"
    return files if files and SOURCE not in run.option("skip_source") and run.draft.count(enabled) else []


def _scan(run: Run, files: list[File], rules: str) -> None:
    # Imported here, since most dates have nothing to scan.
    from fincrime_graph.privacy.discovery.scanning import scan

    scanned, found = scan(run.draft, files, rules)
    store(run.draft, scanned, found)
    # A file's name can be personal data, so none is logged.
    if unread := run.draft.count(f"from ({scanned}) where status <> 'scanned'"):
        run.notice("warning", f"{unread:,} documents were not read in full. {FILES} gives the reasons.")


def _attribute(draft: Draft, library: str) -> None:
    has_findings = bool(draft.tables[FINDINGS].segments)
    fingerprint = draft.manifest.inputs_version(library, _ATTRIBUTED_FROM) if has_findings else "no findings"
    if SUBJECT_FINDINGS in draft.tables and draft.tables[SUBJECT_FINDINGS].fingerprint == fingerprint:
        return
    if has_findings:
        from fincrime_graph.privacy.discovery.subjects import subject_findings

        draft.write_table(SUBJECT_FINDINGS, subject_findings(draft.con), fingerprint)
    else:
        draft.write_table(SUBJECT_FINDINGS, no_rows(SUBJECT_COLUMNS), fingerprint)
