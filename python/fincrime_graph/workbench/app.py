"""Puts the endpoints and pages together."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from fincrime_graph.errors import Refusal
from fincrime_graph.workbench import guards
from fincrime_graph.workbench.api import (
    decisions,
    documents,
    entity,
    graph,
    proposals,
    questions,
    review,
    rulesets,
    runs,
    screen,
    search,
    sign_in,
    stream,
    subjects,
)
from fincrime_graph.workbench.credentials import Credentials
from fincrime_graph.workbench.jobs import Jobs
from fincrime_graph.workbench.signins import SignIns
from fincrime_graph.workbench.viewpoints import Viewpoints
from fincrime_graph.workbench.visits import SIGNED_IN, Proxy, Workbench
from fincrime_graph.workbench.warming import Warming

# An endpoint may state a limit of its own.
LARGEST_BODY = 1_000_000

_ROUTERS: list[APIRouter] = [
    screen.router,
    documents.router,
    questions.router,
    search.router,
    entity.router,
    graph.router,
    rulesets.router,
    proposals.router,
    runs.router,
    subjects.router,
    review.router,
    decisions.router,
    stream.router,
]


def create_app(
    project: Path,
    root: Path,
    landing: Path,
    proxy: Proxy | None = None,
    on_warm: Callable[[str], None] | None = None,
) -> FastAPI:
    """Without `on_warm`, a set of rights gets its indexes when it first needs them."""
    workbench = Workbench(
        project, root, landing, Viewpoints(root), SignIns(Credentials(root)), Jobs(root), proxy
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # Behind a proxy, anyone may come.
        expected = (lambda: None) if proxy else workbench.sign_ins.credentials.holders
        with Warming(workbench.viewpoints, on_warm, expected).following():
            yield

    app = FastAPI(
        title="fincrime-graph",
        version=version("fincrime-graph"),
        description='Every answer holds what the signed-in user may see. A failure is `{"detail": message}`.',
        lifespan=lifespan,
        max_body_size=LARGEST_BODY,
        # FastAPI's own pages load their scripts from the internet, and its traces would hold names.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.workbench = workbench
    app.add_middleware(guards.Guard)
    app.add_exception_handler(Refusal, guards.refused)
    app.add_exception_handler(RequestValidationError, guards.invalid)
    app.include_router(sign_in.router)
    for router in _ROUTERS:
        app.include_router(router, dependencies=[SIGNED_IN])
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app
