"""The record of each run. It lies outside the manifest, so that runs which publish nothing are kept too."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import duckdb

from fincrime_graph.sql import literal, literals
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.mount import create_view
from fincrime_graph.storage.warehouse.queries import no_pattern, no_rows

_RUN = {
    "run_id": "varchar",
    "business_date": "date",
    "status": "varchar",
    "started_at": "timestamp",
    "finished_at": "timestamp",
    "configuration_sha256": "varchar",
    "message": "varchar",
}
_DETAILS = {
    "notices": "struct(kind varchar, message varchar)[]",
    "steps": "struct(model varchar, stage varchar, status varchar, seconds double)[]",
    "configuration_files": "struct(file varchar, sha256 varchar)[]",
}


def now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat()


@dataclass
class RunRecord:
    business_date: str
    run_id: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}")
    status: str = "running"
    started_at: str = field(default_factory=now)
    finished_at: str | None = None
    configuration_sha256: str | None = None
    message: str | None = None
    notices: list[dict[str, Any]] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)
    # Empty if the run before had the same configuration: this list is most of a record.
    configuration_files: list[dict[str, Any]] = field(default_factory=list)

    def settle(self, published_run_id: str) -> None:
        """For a run whose process died."""
        self.status = "success" if self.run_id == published_run_id else "interrupted"

    def save(self, folder: Folder) -> None:
        folder.write(folder.runs / f"{self.run_id}.json", json.dumps(asdict(self)))


def run_ids(folder: Folder) -> list[str]:
    """The latest first."""
    return sorted((path.stem for path in folder.runs.glob("*.json")), reverse=True)


def read_run(folder: Folder, run_id: str = "*") -> RunRecord | None:
    """The record of a run, by default the latest."""
    path = max(folder.runs.glob(f"{run_id}.json"), default=None)
    return RunRecord(**json.loads(folder.read(path))) if path else None


def configuration_files(folder: Folder, record: RunRecord) -> list[dict[str, Any]]:
    """From the latest record that lists them, up to this one."""
    earlier = (read_run(folder, run_id) for run_id in run_ids(folder) if run_id <= record.run_id)
    return next((run.configuration_files for run in earlier if run and run.configuration_files), [])


def last_run(folder: Folder, published_run_id: str) -> RunRecord | None:
    """The latest record, settled first if its process died. For the writer only."""
    record = read_run(folder)
    if record and record.status == "running":
        record.settle(published_run_id)
        record.save(folder)
    return record


def mount_runs(con: duckdb.DuckDBPyConnection, folder: Folder) -> None:
    columns = _RUN | _DETAILS
    records = no_rows(columns)
    keys, paths = folder.keys(), sorted(folder.runs.glob("*.json"))
    if paths and folder.key:
        texts = literals(map(keys.read, paths))
        con.execute(f"create or replace table main.run_records as select unnest([{texts}]) as record")
        records = f"select unnest(from_json(record, {literal(json.dumps(columns))})) from main.run_records"
    elif paths:
        pattern = literal(f"{no_pattern(folder.runs)}/*.json")
        records = f"from read_json({pattern}, columns = {columns}, hive_partitioning = false)"
    create_view(con, "audit.runs", f"select {', '.join(_RUN)} from ({records})")
    listed = "last_value(nullif(configuration_files, []) ignore nulls) over (order by run_id)"
    records = f"select * replace ({listed} as configuration_files) from ({records})"
    for detail in _DETAILS:
        query = f"select run_id, business_date, unnest({detail}, recursive := true) from ({records})"
        create_view(con, f"audit.{detail}", query)
