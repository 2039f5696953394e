"""Sending XML and JSON documents, for the next run to load."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fincrime_graph.ingest.documents import inbox
from fincrime_graph.ingest.documents.reception import Offer, Reception
from fincrime_graph.ingest.documents.trees import in_utf8
from fincrime_graph.privacy.access import Denied, Permission
from fincrime_graph.privacy.access.log import LogEntry
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visit, Visiting

router = APIRouter(prefix="/api/documents", tags=["Documents"])

LARGEST_BODY = 10_000_000
MOST_DOCUMENTS = 1_000
LONGEST_KEY = 255

Source = Annotated[str, Query(max_length=200, description="Of source_documents.csv.", examples=["crm"])]


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    content: str | dict[str, Any] = Field(description="XML or JSON as text, or a JSON object.")
    provenance: list[dict[str, Any]] = Field([], description="Upstream events, each with an eventType.")
    idempotency_key: str | None = Field(None, min_length=1, max_length=LONGEST_KEY)

    def offer(self) -> Offer:
        text = self.content if isinstance(self.content, str) else json.dumps(self.content, ensure_ascii=False)
        return Offer(in_utf8(text), self.provenance, self.idempotency_key)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    documents: list[Document] = Field(min_length=1, max_length=MOST_DOCUMENTS)


class Accepted(BaseModel):
    id: str = Field(description="Also its file in audit.files and fcg trace.")
    is_new: bool = Field(description="False if it had been sent before.")
    record_keys: list[str]
    withheld: int = Field(description="How many of its parties were erased, and so are not kept.")


class AcceptedBatch(BaseModel):
    documents: list[Accepted]


class State(BaseModel):
    id: str
    status: Literal["waiting", "loaded"]
    sha256: str
    received_at: str = Field(description="In UTC.")
    sent_by: str
    loaded_on: date | None = Field(None, description="The published business date that took it.")
    run_id: str | None = None
    parties_loaded: int | None = None
    parties_rejected: int | None = Field(None, description="audit.rejected_rows says why.")


@contextmanager
def _sending(visit: Visit, command: str) -> Iterator[LogEntry]:
    with visit.acting(command, permission=Permission.ingest) as entry:
        if not visit.user.sees_all_records:
            raise Denied(
                "A document can replace any record of its source, so its sender needs every jurisdiction and "
                "business domain in seeds/access/users.csv."
            )
        yield entry


def _sender(visit: Visiting) -> Visit:
    if Permission.ingest not in visit.user.permissions or not visit.user.sees_all_records:
        # For the refusal, and its entry in the log.
        with _sending(visit, "send documents"):
            pass
    return visit


async def _body(request: Request, sender: Annotated[Visit, Depends(_sender)]) -> bytes:
    """FastAPI would read a declared body before it checks who sent it."""
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


def _described(schemas: dict[str, dict[str, Any]]) -> dict[str, Any]:
    content = {media: {"schema": schema} for media, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


_BATCH = Batch.model_json_schema()
_BATCH["properties"]["documents"]["items"] = _BATCH.pop("$defs")["Document"]
_ONE = _described({"application/json": {"type": ["object", "array"]}, "application/xml": {"type": "string"}})


@router.post("", status_code=202, max_body_size=LARGEST_BODY, openapi_extra=_ONE)
def send_document(
    source: Source,
    body: Body,
    visit: Visiting,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=LONGEST_KEY)] = None,
) -> Accepted:
    """The body is the document, as its file would be. It is checked, and on disk before the answer."""
    return _receive(visit, source, [Offer(body, idempotency_key=idempotency_key)])[0]


@router.post(
    "/batch",
    status_code=202,
    max_body_size=LARGEST_BODY,
    openapi_extra=_described({"application/json": _BATCH}),
)
def send_documents(source: Source, body: Body, visit: Visiting) -> AcceptedBatch:
    """One or more documents, each with its upstream events. All are stored, or none."""
    try:
        batch = Batch.model_validate_json(body)
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None
    return AcceptedBatch(documents=_receive(visit, source, [each.offer() for each in batch.documents]))


@router.get("")
def document_state(id: Annotated[str, Query(max_length=300)], visit: Visiting) -> State:
    """Whether a published date has loaded a document."""
    with _sending(visit, "document state"), visit.as_owner() as owner:
        with open_ledger(owner.root, file=inbox.INBOX_FILE) as box:
            if not (sent := inbox.named(box, id)):
                raise NotFound("No document has that id. Give the one that it was accepted with.")
        with owner.cursor() as con:
            loads = con.execute(_LOADS, [id]).to_arrow_table().to_pylist()
    told = {name: getattr(sent, name) for name in ("sha256", "received_at", "sent_by")}
    return State(id=id, status="loaded" if loads else "waiting", **told, **(loads[0] if loads else {}))


_LOADS = """
    select business_date as loaded_on, run_id, rows_loaded as parties_loaded, rows_rejected as parties_rejected
    from landing.files where file = ? and input_table = 'documents'"""


def _receive(visit: Visit, source: str, offers: list[Offer]) -> list[Accepted]:
    with _sending(visit, "send documents") as entry, visit.as_owner() as owner:
        taken = owner.kept(_reception).receive(source, offers, visit.user.name)
        entry.rows = len(taken)
    return [
        Accepted(id=t.file, is_new=t.is_new, record_keys=t.record_keys, withheld=t.withheld) for t in taken
    ]


def _reception(owner: Viewpoint) -> Reception:
    with owner.cursor() as con:
        return Reception(con, owner.root, list(owner.manifest.tables))
