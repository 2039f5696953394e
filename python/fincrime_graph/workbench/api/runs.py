"""The daily job: its runs, and what each date holds."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from fincrime_graph.privacy.access.runs import visible_runs
from fincrime_graph.run import figures
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.runs import RunRecord, now
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api/runs", tags=["Runs"])

# The model that loads files, and so has their gates.
_LOADING = "landed"
_OVERRIDES = ("accept_drop", "accept_rejects")


class Notice(BaseModel):
    kind: str
    message: str


class Gate(BaseModel):
    model: str
    outcome: Literal["passed", "overridden", "failed", "not_reached"]


class Run(BaseModel):
    """A restricted user gets no message, notices, gates or stages."""

    run_id: str
    business_date: date
    status: Literal["running", "success", "partial", "failed", "interrupted"]
    started_at: str
    seconds: float | None = Field(description="So far, if it is running.")
    message: str | None
    notices: list[Notice]
    gates: list[Gate]
    stages: dict[str, float] = Field(description="Seconds, in the order in which the stages began.")
    models_left: int | None


class Load(BaseModel):
    files: list[figures.LoadedFile] | None = Field(description="Null for a restricted user.")
    rejects: list[figures.Rejects]


@router.get("")
def runs(
    visit: Visiting,
    limit: Annotated[int, Query(ge=1, le=1000)] = 60,
    before: Annotated[str | None, Query(max_length=100, description="A run's id.")] = None,
) -> list[Run]:
    """The latest runs as they stand now, with those that failed and one that is going."""
    root = visit.workbench.root
    with visit.reading("runs") as read:
        tables = read.viewpoint.manifest.tables
        gates = {
            name.partition(".")[2] for name, table in tables.items() if list(table.columns) == ["message"]
        }
        records = visible_runs(root, visit.user, limit, before)
        is_going = any(each.status == "running" for each in records) and not visit.user.is_restricted
        left = Folder(root).models_left() if is_going else None
    return [_described(record, {_LOADING, *gates}, left) for record in records]


@router.get("/dates")
def dates(visit: Visiting, limit: Annotated[int, Query(ge=1, le=5000)] = 90) -> list[figures.DateFigures]:
    """For each published date, the latest first: the nodes and edges that the user may see, and their changes."""
    with visit.reading("run figures") as read:
        found = read.viewpoint.kept(_figures)[:limit]
    return found if visit.user.sees_all_records else [replace(each, rejected=None) for each in found]


@router.get("/load")
def load(visit: Visiting, business_date: date) -> Load:
    """The files that a published date took, and why rows were rejected. At most 200 of each."""
    with visit.reading("run files", str(business_date)) as read, read.viewpoint.cursor() as con:
        if str(business_date) not in read.viewpoint.manifest.configurations:
            raise NotFound(f"{business_date} is not a published date.")
        files = None if visit.user.is_restricted else figures.loaded_files(con, business_date)
        return Load(files=files, rejects=figures.rejects(con, business_date))


def _figures(viewpoint: Viewpoint) -> list[figures.DateFigures]:
    with viewpoint.cursor() as con:
        return figures.figures(con, list(map(date.fromisoformat, viewpoint.manifest.configurations)))


def _described(record: RunRecord, gates: set[str], models_left: int | None) -> Run:
    is_going = record.status == "running"
    end = now() if is_going else record.finished_at
    elapsed = datetime.fromisoformat(end) - datetime.fromisoformat(record.started_at) if end else None
    stages: dict[str, float] = defaultdict(float)
    for step in record.steps:
        if step["status"] != "skipped":
            stages[step["stage"]] += step["seconds"]
    own = {"run_id", "business_date", "status", "started_at", "message", "notices"}
    return Run(
        **{name: getattr(record, name) for name in own},
        seconds=elapsed.total_seconds() if elapsed else None,
        gates=[
            _gate(record, step["model"], step["status"]) for step in record.steps if step["model"] in gates
        ],
        stages=stages,
        models_left=models_left if is_going else None,
    )


def _gate(record: RunRecord, model: str, status: str) -> Gate:
    if status != "success":
        return Gate(model=model, outcome="not_reached" if status == "skipped" else "failed")
    is_overridden = model == _LOADING and any(
        each["message"].startswith(_OVERRIDES) for each in record.notices
    )
    return Gate(model=model, outcome="overridden" if is_overridden else "passed")
