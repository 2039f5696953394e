"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from fincrime_graph.privacy.access import Permission, logged
from fincrime_graph.privacy.access.erased import erased
from fincrime_graph.workbench.credentials import LONGEST_PASSWORD
from fincrime_graph.workbench.visits import COOKIE, Visiting, refuse_forgery, workbench_of

router = APIRouter(prefix="/api", tags=["Signing in"])
_FROM_OUR_PAGE = [Depends(refuse_forgery)]

Secret = Annotated[str, Field(max_length=LONGEST_PASSWORD)]


class Password(BaseModel):
    user: str = Field(max_length=200)
    password: Secret


class Link(BaseModel):
    code: Secret


class NewPassword(BaseModel):
    password: Secret
    new_password: Secret


class Me(BaseModel):
    user: str
    role: str
    permissions: list[Permission]
    is_redacted: bool
    is_restricted: bool
    business_date: str
    publication: int = Field(description="Grows each time a date is published.")
    erasures: int = Field(
        description="Grows with each erasure. Drop the names that you have kept to ask again."
    )


@router.post("/sign-in", status_code=204, dependencies=_FROM_OUR_PAGE)
def sign_in(given: Password, request: Request, response: Response) -> None:
    """Sets a cookie. Programs send a token instead."""
    cookie = workbench_of(request).sign_ins.with_password(given.user, given.password, _client(request))
    _admit(cookie, request, response)


@router.post("/sign-in/link", status_code=204, dependencies=_FROM_OUR_PAGE)
def sign_in_by_link(given: Link, request: Request, response: Response) -> None:
    """Takes the code that `fcg serve` prints while nobody has a password."""
    _admit(workbench_of(request).sign_ins.with_link(given.code), request, response)


@router.post("/sign-out", status_code=204, dependencies=_FROM_OUR_PAGE)
def sign_out(request: Request, response: Response) -> None:
    workbench_of(request).sign_ins.end(request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE)


@router.put("/me/password", status_code=204)
def change_password(given: NewPassword, visit: Visiting, request: Request, response: Response) -> None:
    """Ends the user's other sign-ins."""
    sign_ins, name = visit.workbench.sign_ins, visit.user.name
    sign_ins.check_password(name, given.password, _client(request))
    sign_ins.credentials.set_password(name, given.new_password)
    _admit(sign_ins.begin(name), request, response)


@router.get("/me")
def me(visit: Visiting) -> Me:
    """Who is signed in, and the date that they are shown."""
    user = visit.user
    with visit.workbench.viewpoints.of(user) as viewpoint:
        return Me(
            user=user.name,
            role=user.role,
            permissions=sorted(user.permissions),
            is_redacted=user.is_redacted,
            is_restricted=user.is_restricted,
            business_date=viewpoint.manifest.business_date,
            publication=viewpoint.manifest.serial,
            erasures=erased(viewpoint.root).erasures,
        )


def _client(request: Request) -> str:
    return request.client.host if request.client else ""


def _admit(cookie: str, request: Request, response: Response) -> None:
    workbench = workbench_of(request)
    name = workbench.sign_ins.user(cookie) or ""
    with logged(workbench.root, name, "workbench sign-in"):
        workbench.viewpoints.user(name)
    response.set_cookie(
        COOKIE, cookie, httponly=True, samesite="strict", secure=request.url.scheme == "https"
    )
