"""Rulesets, and checking and previewing a change to one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from duckdb import DuckDBPyConnection
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from fincrime_graph.dbt_process import Listener
from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.privacy.access import Permission, logged
from fincrime_graph.resolve.matching.rulesets import Seeds, node_types
from fincrime_graph.run.trial.preview import Preview, preview
from fincrime_graph.workbench.editing.changes import Fault, attempt, run_problems
from fincrime_graph.workbench.editing.files import Files
from fincrime_graph.workbench.editing.forms import Difference, RulesetForm, Word, differences, forms_of
from fincrime_graph.workbench.editing.proposals import Proposals
from fincrime_graph.workbench.jobs import Job, State
from fincrime_graph.workbench.viewpoints import Viewpoint, rights_of
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/rulesets", tags=["Rulesets"])

Version = Annotated[str, Field(max_length=100)]


class Listed(BaseModel):
    ruleset: str
    in_files: RulesetForm | None = Field(description="Null if it was deleted since the last run.")
    published: RulesetForm | None = Field(description="Null if it has not run yet.")
    not_yet_run: list[Difference]
    matches: dict[str, int] = Field(description="By route, those that the user may see.")


class Rulesets(BaseModel):
    version: str = Field(description="Of the seed files. A proposal names it.")
    rulesets: list[Listed]
    problems: list[str] = Field(description="What in the files would stop the next run.")


class Choices(BaseModel):
    properties: dict[str, list[str]] = Field(description="Of each node type.")
    pipelines: list[str]


class Change(BaseModel):
    ruleset: Word
    form: RulesetForm | None = Field(description="All of the ruleset as it is to be, or null to delete it.")


class Checked(BaseModel):
    version: str
    outcome: str = Field(description="The version that the files would have. Its preview goes by it.")
    faults: list[Fault]
    differences: list[Difference]


class PreviewJob(BaseModel):
    outcome: str
    state: State
    step: str
    failure: str | None
    result: Preview | None


def proposals_of(visit: Visit) -> Proposals:
    return Proposals(visit.workbench.project, visit.workbench.root)


@contextmanager
def editing(visit: Visit, command: str, about: str = "") -> Iterator[DuckDBPyConnection]:
    """The owner's tables, since the run's checks must see each column as it is stored. They read no row."""
    with (
        visit.acting(command, about, Permission.edit_rules),
        visit.as_owner() as owner,
        owner.cursor() as con,
    ):
        yield con


@router.get("")
def rulesets(visit: Visiting) -> Rulesets:
    """Each ruleset as the project's files have it and as it last ran."""
    with visit.reading("rulesets") as read, visit.as_owner() as owner, owner.cursor() as con:
        published, counts = owner.kept(_published), read.viewpoint.kept(_match_counts)
        try:
            files = proposals_of(visit).files()
            version, forms, problems = files.version, files.forms, run_problems(con, files)
        except Refusal as refusal:
            version, forms, problems = "", published, str(refusal).splitlines()
    listed = [
        Listed(
            ruleset=name,
            in_files=forms.get(name),
            published=published.get(name),
            not_yet_run=differences(published.get(name), forms.get(name)),
            matches=counts.get(name, {}),
        )
        for name in forms | published
    ]
    return Rulesets(version=version, rulesets=listed, problems=problems)


@router.get("/choices")
def choices(visit: Visiting) -> Choices:
    """What a ruleset can name."""
    with editing(visit, "ruleset choices") as con:
        types = {
            name: sorted(columns.keys() - {"node_id"}) for name, columns in sorted(node_types(con).items())
        }
        return Choices(properties=types, pipelines=list(proposals_of(visit).files().seeds.pipelines.sources))


@router.post("/check")
def check(change: Change, visit: Visiting) -> Checked:
    """What a run would find wrong with a change, and how it differs from the files. Stores nothing."""
    with editing(visit, "check ruleset", change.ruleset) as con:
        files = proposals_of(visit).files()
        outcome = attempt(con, files, change.ruleset, change.form)
    return Checked(
        version=files.version,
        outcome=outcome.files.version,
        faults=outcome.faults,
        differences=differences(files.forms.get(change.ruleset), change.form),
    )


@router.post("/preview", status_code=202)
def start_preview(visit: Visiting, change: Change | None = None) -> PreviewJob:
    """Runs the published date on a copy, with a change or with the files as they are. One runs at a time."""
    with editing(visit, "start preview", change.ruleset if change else "") as con:
        files = proposals_of(visit).files()
        if change:
            outcome = attempt(con, files, change.ruleset, change.form)
            refuse_all([fault.message for fault in outcome.faults])
            files = outcome.files
    key = files.version, rights_of(visit.user)
    job = visit.workbench.jobs.start("preview", key, lambda progress: _preview(visit, files, progress))
    return _described(files.version, job)


@router.get("/preview")
def preview_job(visit: Visiting, outcome: Annotated[Version, Query()]) -> PreviewJob | None:
    """A preview's progress or result, if it was made on the published date by a user who sees what you do."""
    job = visit.workbench.jobs.get((outcome, rights_of(visit.user)))
    visit.user.require(Permission.edit_rules)
    described = _described(outcome, job) if job else None
    if not (described and described.result):
        return described
    with visit.acting("preview result", outcome, Permission.edit_rules):
        return described


def _described(outcome: str, job: Job) -> PreviewJob:
    return PreviewJob(outcome=outcome, state=job.state, step=job.step, failure=job.failure, result=job.result)


def _preview(visit: Visit, files: Files, progress: Listener) -> Preview:
    root, user = visit.workbench.root, visit.user.name
    with logged(root, user, "workbench preview"), tempfile.TemporaryDirectory() as folder:
        files.save_to(Path(folder))
        return preview(files.project, root, Path(folder), progress, user)


def _published(viewpoint: Viewpoint) -> dict[str, RulesetForm]:
    with viewpoint.cursor() as con:
        return forms_of(Seeds.stored(con))


def _match_counts(viewpoint: Viewpoint) -> dict[str, dict[str, int]]:
    with viewpoint.cursor() as con:
        return dict(
            con.execute("select ruleset, histogram(route) from matching.matches group by all").fetchall()
        )
