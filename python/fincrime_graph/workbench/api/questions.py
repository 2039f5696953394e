"""The ready questions and their answers."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Annotated

import duckdb
import pyarrow as pa
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from fincrime_graph.cells import write_csv
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.explore.questions import Question, answers, ask, questions
from fincrime_graph.explore.questions.narrowing import LONGEST_KEY, meant_by, narrowed
from fincrime_graph.privacy.access import Permission, Reading
from fincrime_graph.privacy.lineage.sharing import record_export
from fincrime_graph.review.desk import position
from fincrime_graph.sql import identifier
from fincrime_graph.workbench.guards import NotFound
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api/questions", tags=["Questions"])

MOST_ROWS = 1_000_000
MOST_IN_CELL = 20
PURPOSE = "financial_crime"
_KEY = "Only rows about this record, account or entity."


class Column(BaseModel):
    name: str
    kind: answers.Kind


class Cell(BaseModel):
    values: list[str] = Field(description=f"Its value, or the first {MOST_IN_CELL} of its list.")
    count: int


class Answer(BaseModel):
    columns: list[Column]
    rows: list[list[Cell]]
    total: int
    labels: dict[str, str] = Field(description="The names of the parties among these rows, by key.")
    accounts: list[str] = Field(description="The keys in `account` columns that are the bank's own accounts.")


class Download(BaseModel):
    question: str = Field(max_length=200)
    key: str | None = Field(None, max_length=LONGEST_KEY, description=_KEY)
    recipient: str = Field(min_length=1, max_length=200, description="For the record of sharing.")


@router.get("")
def list_questions(visit: Visiting) -> list[Question]:
    """Those that the user may ask."""
    with visit.reading("questions") as read:
        return [each.question for each in read.viewpoint.kept(_asked).values()]


@router.get("/answer")
def answer(
    visit: Visiting,
    question: Annotated[str, Query(max_length=200, examples=["round_trips"])],
    key: Annotated[str | None, Query(max_length=LONGEST_KEY, description=_KEY)] = None,
    offset: Annotated[int, Query(ge=0, le=MOST_ROWS)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 25,
) -> Answer:
    """A page of the answer. The first request after a date is published works it out, and later ones reuse it."""
    with (
        visit.reading("ask", f"{question} {key or ''}".strip()) as read,
        _answering(read.viewpoint, question, key) as (con, table),
    ):
        rows = con.from_arrow(table.slice(offset, limit))
        kinds, lists = answers.kinds(rows), answers.as_lists(rows)
        cells = ", ".join(
            f"{{'values': {values}[:{MOST_IN_CELL}], 'count': len({values})}} as {identifier(name)}"
            for name, values in lists.items()
        )
        page = [[Cell(**cell) for cell in row] for row in rows.select(cells).fetchall()]

        def keys(*wanted: str) -> set[str]:
            places = [place for place, kind in enumerate(kinds.values()) if kind in wanted]
            return {value for row in page for place in places for value in row[place].values}

        accounts = answers.accounts(con, keys("account"))
        labels = answers.labels(con, keys("node", "entity") | keys("account") - {*accounts})
        read.entry.rows = len(page)
        columns = [Column(name=name, kind=kind) for name, kind in kinds.items()]
        return Answer(columns=columns, rows=page, total=len(table), labels=labels, accounts=accounts)


@router.post("/download", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def download(wanted: Download, visit: Visiting) -> Response:
    """The whole answer as CSV. It is recorded as shared with the recipient, for the purpose financial_crime."""
    about, text = f"{wanted.question} {wanted.key or ''}".strip(), io.StringIO()
    with (
        visit.reading("download", about, Permission.export) as read,
        _answering(read.viewpoint, wanted.question, wanted.key) as (con, table),
    ):
        keys = answers.parties(con, con.from_arrow(table))
        with read.viewpoint.session() as shared:
            # The viewpoint's session has no name.
            session = copy(shared)
            session.user = visit.user
            record_export(Reading(session, read.entry, "workbench download"), wanted.recipient, PURPOSE, keys)
        read.entry.rows = write_csv(con.from_arrow(table), text)
    # Without the mark, Excel does not read it as UTF-8.
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv")


@dataclass
class _Asked:
    question: Question
    follows_decisions: bool
    lock: threading.Lock = field(default_factory=threading.Lock)
    rows: pa.Table | None = None
    decided: object = None


def _asked(viewpoint: Viewpoint) -> dict[str, _Asked]:
    with viewpoint.session() as session:
        listed = questions(session)
    return {q.name: _Asked(q, answers.follows_decisions(viewpoint.manifest, q.name)) for q in listed}


@contextmanager
def _answering(
    viewpoint: Viewpoint, name: str, key: str | None
) -> Iterator[tuple[duckdb.DuckDBPyConnection, pa.Table]]:
    if not (asked := viewpoint.kept(_asked).get(name)):
        raise NotFound("There is no such question for this user.")
    with viewpoint.cursor() as con:
        try:
            rows = _whole(viewpoint, asked, con)
        except duckdb.Error as error:
            raise Refusal(f"models/questions/{name}.sql failed. {describe_failure(error)}") from None
        if len(rows) > MOST_ROWS:
            raise Refusal(f"The answer has more than {MOST_ROWS:,} rows. fcg ask gives them all.")
        yield con, narrowed(con.from_arrow(rows), meant_by(con, key)).to_arrow_table() if key else rows


def _whole(viewpoint: Viewpoint, asked: _Asked, con: duckdb.DuckDBPyConnection) -> pa.Table:
    with asked.lock:
        decided = asked.follows_decisions and position(viewpoint.root)
        if asked.rows is None or decided != asked.decided:
            with viewpoint.session(decisions=asked.follows_decisions) as session:
                rows = ask(session, asked.question.name, cursor=con)
            asked.rows, asked.decided = rows.limit(MOST_ROWS + 1).to_arrow_table(), decided
        return asked.rows
