"""What every response carries, and what a failure says."""

import logging
import traceback

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fincrime_graph.errors import DISK_FULL, Refusal, Unavailable, describe_failure, is_disk_full
from fincrime_graph.privacy.access import Denied
from fincrime_graph.review.desk import Conflict
from fincrime_graph.workbench.signins import NotSignedIn, TooManyAttempts

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_log = logging.getLogger(__name__)


class NotFound(Refusal):
    """Also for what the user may not see, so that its existence stays hidden."""


_STATUSES = {
    NotSignedIn: 401,
    Denied: 403,
    NotFound: 404,
    Conflict: 409,
    TooManyAttempts: 429,
    Unavailable: 503,
}


class Guard:
    """Adds the headers, and keeps the text of an unforeseen error, which may quote a row, out of the log."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        has_begun = False

        async def guarded(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, receive, guarded)
        except Exception as error:
            log_failure(error)
            if not has_begun:
                await _failure(error)(scope, receive, guarded)


def _failure(error: Exception) -> JSONResponse:
    if is_disk_full(describe_failure(error)):
        return _problem(503, DISK_FULL)
    return _problem(500, "The workbench failed. Its log says where.")


def log_failure(error: Exception) -> None:
    _log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def refused(request: Request, error: Exception) -> JSONResponse:
    return _problem(status_of(error), str(error))


def status_of(refusal: Exception) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(refusal, kind)), 400)


def invalid(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    faults = [
        f"{'.'.join(map(str, each['loc'][1:] or each['loc']))}: {each['msg']}." for each in error.errors()
    ]
    return _problem(422, " ".join(faults[:5]))


def _problem(status: int, detail: str) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)
