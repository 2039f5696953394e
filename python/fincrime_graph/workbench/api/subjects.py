"""A person's requests: their report and their erasure. All are refused to restricted roles, as the commands are."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, StringConstraints

from fincrime_graph.dbt_process import Listener
from fincrime_graph.privacy.access import Permission
from fincrime_graph.privacy.access.reading import check_unrestricted
from fincrime_graph.privacy.rights import register, requests
from fincrime_graph.privacy.rights.entries import read_erasures
from fincrime_graph.privacy.rights.report import make_report
from fincrime_graph.project.layers import check_project
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.workbench.api.proposals import Number, Reason
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.jobs import State
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/subjects", tags=["Subject requests"])

Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_JOB = "erasure"


class Confirmed(BaseModel):
    key: Key
    confirmed: list[Key] = Field([], max_length=10_000, description="The entity's other records, exactly.")


class ReportRequest(Confirmed):
    format: Literal["html", "json"] = "html"


class SubjectReport(BaseModel):
    content: str = Field(description="The file to send to the person.")
    notes: list[str] = Field(description="For whoever sends it.")
    left_out: list[str] = Field(description="What is held, and disclosures.csv does not list.")


class ErasureRequest(Confirmed):
    reason: Reason


class RecordedErasure(Number):
    files: list[str] = Field(description="Landed files that still hold the values. This list is not kept.")


class ErasureJob(BaseModel):
    number: int
    state: State
    step: str
    failure: str | None
    remains: list[str] = Field(description="Where the values may still be.")


class NewHold(BaseModel):
    key: Key
    reason: Reason


class Release(Number):
    reason: Reason


@router.get("")
def find(
    visit: Visiting, q: Annotated[str, Query(min_length=2, max_length=300)]
) -> list[register.PartyRecord]:
    """Up to 25 party records that have ever held every word, in a name, key, birth date, number or email."""
    return register.find(visit.workbench.root, visit.user.name, q)


@router.get("/person")
def person(visit: Visiting, key: Annotated[Key, Query()]) -> register.Person:
    """The records of a key's entity and, for a user who may erase, the holds and retention rules that keep them."""
    if not (found := register.person(visit.workbench.root, visit.user.name, key, _may_erase(visit))):
        raise NotFound("No party record has that key.")
    return found


@router.get("/requests")
def requests_made(visit: Visiting) -> list[register.SubjectRequest]:
    """Reports, and for a user who may erase also erasures and legal holds. Those made by command are among them."""
    return register.requests_made(visit.workbench.root, visit.user.name, _may_erase(visit))


@router.post("/report")
def report(asked: ReportRequest, visit: Visiting) -> SubjectReport:
    """Everything that is held on a person. Once it is made, it is recorded as shared with them."""
    contents: list[str] = []
    made = make_report(
        visit.workbench.root,
        visit.user.name,
        asked.key,
        asked.confirmed,
        lambda report: contents.append(report.to_json() if asked.format == "json" else report.to_html()),
    )
    return SubjectReport(content=contents[0], notes=made.notes, left_out=made.left_out)


@router.post("/erasure", status_code=202)
def erase(asked: ErasureRequest, visit: Visiting) -> RecordedErasure:
    """Records the erasure unless the data must be kept, and starts the run that carries it out. It cannot be undone."""
    workbench = visit.workbench
    _check_can_start(visit, "start erasure")
    recorded = requests.request_erasure(
        workbench.root, visit.user.name, asked.key, asked.confirmed, asked.reason
    )
    _start(visit, recorded.erasure_ids[0])
    return RecordedErasure(number=recorded.erasure_ids[0], files=recorded.files)


@router.post("/erasure/finish", status_code=202)
def finish(erasure: Number, visit: Visiting) -> Number:
    """Carries out an erasure that is recorded, and whose job failed or was cut short."""
    _check_can_start(visit, "finish erasure")
    with open_ledger(visit.workbench.root) as ledger:
        if erasure.number not in (each.erasure_id for each in read_erasures(ledger)):
            raise NotFound(f"There is no erasure {erasure.number}.")
    _start(visit, erasure.number)
    return erasure


@router.get("/erasure")
def erasure_job(visit: Visiting) -> ErasureJob | None:
    """The latest erasure that this server has started."""
    _check_may_erase(visit)
    if not (job := visit.workbench.jobs.get(_JOB)):
        return None
    return ErasureJob(
        number=job.number, state=job.state, step=job.step, failure=job.failure, remains=job.result or []
    )


@router.post("/holds", status_code=201)
def place_hold(hold: NewHold, visit: Visiting) -> Number:
    """Stops the erasure of a key's whole entity until it is released."""
    return Number(number=requests.place_hold(visit.workbench.root, visit.user.name, hold.key, hold.reason)[0])


@router.post("/holds/release", status_code=204)
def release_hold(release: Release, visit: Visiting) -> None:
    """Ends a legal hold."""
    requests.release_hold(visit.workbench.root, visit.user.name, release.number, release.reason)


def _may_erase(visit: Visit) -> bool:
    return Permission.erase in visit.user.permissions


def _check_may_erase(visit: Visit) -> None:
    visit.user.require(Permission.erase)
    check_unrestricted(visit.user)


def _check_can_start(visit: Visit, command: str) -> None:
    with visit.acting(command, permission=Permission.erase):
        _check_may_erase(visit)
        check_project(visit.workbench.project)
        visit.workbench.jobs.check_room("erasure")


def _start(visit: Visit, number: int) -> None:
    """The job knows the erasure by its number alone, and takes no viewpoint."""
    project, root = visit.workbench.project, visit.workbench.root

    def work(progress: Listener) -> list[str]:
        remains: list[str] = []
        requests.carry_out(project, root, requests.Recorded([number]), progress, remains.append)
        return remains

    visit.workbench.jobs.start("erasure", _JOB, work, number)
