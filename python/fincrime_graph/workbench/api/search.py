"""Search by name or identifier."""

from typing import Annotated

from fastapi import APIRouter, Query

from fincrime_graph.explore.investigate.search import Results
from fincrime_graph.workbench import indexes
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(prefix="/api", tags=["Investigating"])


@router.get("/search")
def search(
    visit: Visiting,
    q: Annotated[str, Query(max_length=300, description="A name or an identifier.")] = "",
    type: Annotated[str | None, Query(max_length=100, description="Only nodes of this type.")] = None,
    born: Annotated[
        int | None, Query(ge=1, le=9999, description="Leaves out customers born in another year.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Annotated[int, Query(ge=0, le=10_000_000)] = 0,
) -> Results:
    """The best first, with customers grouped by entity. It finds only values that the user is shown.

    A request without `q` finds nothing, and builds the index.
    """
    with visit.reading("search", q) as read:
        found = read.viewpoint.kept(indexes.search).find(q.strip(), type, born, limit, offset)
        read.entry.rows = len(found.results)
        return found
