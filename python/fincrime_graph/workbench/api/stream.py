"""The stream as it runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from fincrime_graph.detect.stream.latest import Latest, Onlooker
from fincrime_graph.detect.stream.status import Status, read_status
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api/stream", tags=["Stream"])


@router.get("")
def status(
    visit: Visiting,
    minutes: Annotated[int, Query(ge=1, le=60, description="How far back the points go.")] = 5,
) -> Status:
    """Workers, rates, lag and totals. A user who does not see every account gets the workers alone."""
    with visit.watching("stream"):
        return read_status(visit.workbench.root, minutes, visit.user.sees_all_records)


@router.get("/alerts")
def alerts(
    visit: Visiting,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    rule: Annotated[str | None, Query(max_length=200, description="Only this rule's.")] = None,
) -> Latest:
    """The stream's latest alerts that the user may see, the last raised first. All are in `monitoring.alerts`."""
    with visit.watching("stream alerts"), visit.workbench.viewpoints.of(visit.user) as viewpoint:
        return viewpoint.kept(_onlooker).latest(limit, rule)


def _onlooker(viewpoint: Viewpoint) -> Onlooker:
    with viewpoint.session() as session:
        return Onlooker(session)
