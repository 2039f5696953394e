"""Checks a warehouse: its files, its ledger, and that what it derived equals a rebuild from scratch."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from fincrime_graph.dbt_process import Listener, unheard
from fincrime_graph.detect.stream import upkeep
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.tables import lagging
from fincrime_graph.ingest.documents.inbox import INBOX_FILE
from fincrime_graph.project.layers import check_project
from fincrime_graph.run.trial.compare import Difference, compare
from fincrime_graph.run.trial.copy import Trial, open_trial
from fincrime_graph.run.trial.segments import damaged_segments
from fincrime_graph.sql import literal
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.ledger.store import ACCESS_FILE
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest, Table

RECEIVED = ("received.*", "landing.*", "lines.*", "monitoring.streamed_alerts")
# What follows from the order of events. The rebuild computes the date in full, and takes earlier ones as given.
GIVEN = (
    "matching.models",
    "matching.census",
    "matching.split_blocks",
    "resolution.entity_members",
    "resolution.retired_ids",
    "resolution.former_ids",
    "intermediate.withdrawn_ids",
    # Golden records and provisional models go by when a record last changed, and the feed by what it was before.
    "graph.customer",
    "intermediate.survivors",
    # Documents are not kept, so they cannot be read again.
    "privacy.findings",
    "privacy.scanned_files",
    "privacy.erasures",
    "privacy.readmissions",
)
# What tells of the work that a run did, and so differs between a delta and a rebuild.
_WORK = (
    "intermediate.int_transactions_touched",
    "intermediate.int_legs_nearby",
    "intermediate.int_legs_paired",
    "matching.index_loads",
    "matching.int_matches_touched",
)
# Logs of a model that is skipped when nothing it reads has changed. Their last rows then still hold.
_STANDING = ("matching.learned_runs", "matching.drift")
# Tables that are compared without the part that tells of a run's work.
_COMPARED_PART = {
    **dict.fromkeys(_STANDING, "select * exclude (business_date) from ({})"),
    # Their lists of keys are in no order, and the checksum stands for them.
    "index.weighted_*": "select node_id, checksum, columns('_records$') from ({})",
    "index.*": "select * exclude (version) from ({})",
    "matching.statistics": "select * exclude (candidates) from ({})",
    "audit.screening_runs": "select * exclude (changed_entries, changed_subjects) from ({})",
}


@dataclass
class Verification:
    business_date: str
    # Damage to segments or the ledger, and why there is no rebuild if there is none.
    problems: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    compared: list[str] = field(default_factory=list)
    # Why a sound warehouse can differ from its rebuild.
    caveats: list[str] = field(default_factory=list)

    @property
    def is_equal(self) -> bool:
        return not (self.problems or self.differences)


def verify(project: Path, warehouse: Path, progress: Listener = unheard) -> Verification:
    check_project(project)
    with open_trial(warehouse) as trial:
        found = Verification(trial.published.business_date)
        if not _is_readable(trial, found):
            return found
        trial.stage(_from_scratch(trial.published))
        failures = trial.run(project, progress)
        found.caveats += trial.caveats()
        if failures:
            found.problems += ["The rebuild failed, so nothing was compared.", *failures]
            return found
        with trial.copy.reading() as rebuilt, trial.engine() as con:
            for name, table in _derived(trial, rebuilt).items():
                progress(f"comparing {name}")
                day = _logged_on(trial.published, rebuilt, name)
                old = _rows(trial.original.root, trial.published, name, day)
                new = _rows(trial.copy.root, rebuilt, name, rebuilt.business_date)
                found.compared.append(name)
                if difference := compare(con, name, old, new, table.key):
                    found.differences.append(difference)
        return found


def _is_readable(trial: Trial, found: Verification) -> bool:
    """Notes what is wrong with the segments and the ledger. Returns whether a rebuild can go on regardless."""
    root = trial.original.root
    with trial.engine() as con:
        damage = list(damaged_segments(con, root, trial.published))
    found.problems += map(str, damage)
    readable = all(each.is_readable for each in damage)
    found.problems += upkeep.problems(root)
    try:
        with open_ledger(root) as ledger:
            found.problems += ledger.problems(trial.ledger_positions() if readable else ())
        with open_ledger(root, file=ACCESS_FILE) as log:
            found.problems += [f"{ACCESS_FILE}: {fault}" for fault in log.faults()]
        with open_ledger(root, file=INBOX_FILE) as inbox:
            found.problems += [f"{INBOX_FILE}: {problem}" for problem in inbox.problems()]
    except Refusal as error:
        found.problems.append(str(error))
        return False
    return readable


def _from_scratch(published: Manifest) -> Manifest:
    """With no date before it, the run has nothing to follow on from."""
    kept = {
        name: replace(table, fingerprint="")
        for name, table in published.tables.items()
        if table.kind != "view" and _among(name, *RECEIVED, *GIVEN)
    }
    return replace(published, tables=kept, configurations={}, checksums={})


def _derived(trial: Trial, rebuilt: Manifest) -> dict[str, Table]:
    """A view stores no rows, so it is right when the tables under it are."""
    exempt = trial.models_with("verified", False)
    left_out = (*RECEIVED, *_WORK, *lagging(trial.published))
    return {
        name: table
        for name, table in sorted((trial.published.tables | rebuilt.tables).items())
        if table.kind != "view" and table.owner not in exempt and not _among(name, *left_out)
    }


def _logged_on(published: Manifest, rebuilt: Manifest, name: str) -> str:
    """The date of the published rows that a log's rebuilt rows should equal."""
    old, new = published.tables.get(name), rebuilt.tables.get(name)
    if name in _STANDING and old and old.segments and new and new.segments:
        return max(segment.last_date for segment in old.segments)
    return published.business_date


def _rows(root: Path, manifest: Manifest, name: str, day: str) -> str | None:
    """A rebuild has no past, so these are a history table's current rows and a log's rows of one date."""
    table = manifest.tables.get(name)
    if table is None or table.kind == "view":
        return None
    rows = queries.current(root, table)
    if name.startswith("config.") and table.key == ["line"]:
        # Only the order of a seed's rows has effect. Their lines differ between a checkout and an own project.
        rows = f"select * replace (row_number() over (order by line) as line) from ({rows})"
    if table.kind == "log":
        dated = queries.scan(root, table.segments, table.columns | {"_date": "DATE"})
        rows = f"select * exclude (_date) from ({dated}) where _date = {literal(day)}"
    return next((part.format(rows) for each, part in _COMPARED_PART.items() if _among(name, each)), rows)


def _among(name: str, *patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
