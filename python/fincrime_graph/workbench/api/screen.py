"""Screening one name, such as at onboarding."""

import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, field_validator

from fincrime_graph.privacy.access import Denied, User
from fincrime_graph.privacy.access.redaction import Redactor
from fincrime_graph.review.desk import Conflict
from fincrime_graph.screening.records import LONGEST_TEXT
from fincrime_graph.screening.single import Edition, Hit, Screener, is_name, subject
from fincrime_graph.workbench.viewpoints import Viewpoint
from fincrime_graph.workbench.visits import Visiting

router = APIRouter(tags=["Screening"])

MOST_VALUES = 20
Text = Annotated[str, Field(max_length=LONGEST_TEXT)]
Texts = Annotated[list[Text], Field(max_length=MOST_VALUES)]
# The columns of each kind of entry that are compared or shown.
_READ = {
    "list_entry": "name aliases weak_aliases birth_periods identifiers countries addresses programs",
    "external_entity": "name former_name original_name countries address",
}


class Party(BaseModel):
    # A misspelt field would otherwise be screened without.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: Text = Field(examples=["Viktor Zorbanov"])
    other_names: Texts = []
    kind: Literal["person", "organisation", "vessel", "aircraft"] | None = Field(
        None, description="Without it, a person if there is a birth date, and otherwise any kind."
    )
    birth_date: datetime.date | None = Field(None, description="A person's. 1 January stands for the year.")
    countries: Texts = Field([], description="Of residence and nationality, as English names or ISO codes.")
    identifiers: Texts = Field([], description="Passport, registration and other numbers.")
    address: Text | None = None

    @field_validator("name")
    @classmethod
    def _is_name(cls, name: str) -> str:
        if not is_name(name):
            raise ValueError("a name has a letter or a digit")
        return name


class Lists(BaseModel):
    business_date: str
    lists: list[Edition] = Field(description="What is screened against.")
    not_loaded: list[str] = Field(description="Lists that are enabled, and have no entries.")


class Born(BaseModel):
    first: datetime.date | None
    last: datetime.date | None


class ListEntry(BaseModel):
    name: str | None
    kind: str | None
    birth_dates: list[Born]
    countries: list[str]
    identifiers: list[str]
    addresses: list[str]
    programs: list[str]


class ScreeningHit(BaseModel):
    list_key: str
    list_type: str
    list: str
    category: str
    score: float
    route: str = Field(description="auto or review")
    given_name: str = Field(description="Of the names that were sent, the one that hit.")
    listed_name: str = Field(description="The name or alias that it hit.")
    entry: ListEntry
    evidence: dict[str, Any] = Field(description="As in matching.screening_hits.")


class Screening(Lists):
    hits: list[ScreeningHit] = Field(description="All of them, the best first.")


@router.post("/screen", responses={409: {"description": "No list is loaded."}})
def screen(party: Party, visit: Visiting) -> Screening:
    """The hits that the daily run would give a customer with these values. Only the access log keeps them."""
    about = party.model_dump_json(exclude_defaults=True)
    with visit.acting("screen", about) as entry, visit.as_owner() as owner:
        _check_sees_lists(visit.user)
        screener = owner.kept(screener_of)
        if not screener.editions:
            raise Conflict("No list is loaded, so nothing was screened. Land one, and run a business date.")
        names, addresses = [party.name, *party.other_names], [party.address or ""]
        row = subject(party.kind, names, party.birth_date, party.identifiers, party.countries, addresses)
        hits = [_shown(hit, row["names"][0].as_py()) for hit in screener.screen(row)]
        entry.rows = len(hits)
        return Screening(**dict(_lists(owner)), hits=hits)


@router.get("/api/lists")
def lists(visit: Visiting) -> Lists:
    """The lists and editions that `/screen` uses. Ask once at start-up, and the first name does not wait."""
    with visit.acting("lists"), visit.as_owner() as owner:
        return _lists(owner)


def screener_of(owner: Viewpoint) -> Screener:
    """One for all users: no jurisdiction hides a list's entry."""
    with owner.cursor() as con:
        return Screener(con, owner.manifest.business_date)


def _check_sees_lists(user: User) -> None:
    """A hit would give a redacted value away, and leaving it out would clear a listed party."""
    redactor = Redactor(user, "", ())
    for label, columns in _READ.items():
        for column in ("record_key", "label", "source", "kind", *columns.split()):
            if redactor.rule("node", label, column) != "show":
                raise Denied(
                    f"Screening reads {column} of {label}, which is redacted for the role {user.role}. "
                    "The rules are in seeds/access/redaction_rules.csv."
                )


def _lists(owner: Viewpoint) -> Lists:
    screener = owner.kept(screener_of)
    return Lists(
        business_date=owner.manifest.business_date,
        lists=list(screener.editions.values()),
        not_loaded=screener.not_loaded,
    )


def _shown(hit: Hit, names: list[str]) -> ScreeningHit:
    entry = hit.entry
    several = ("birth_dates", "countries", "identifiers", "addresses", "programs")
    values = {name: [value for value in entry[name] or [] if value] for name in several}
    return ScreeningHit(
        **{name: entry[name] for name in ("list_key", "list_type", "list")},
        category=hit.edition.category,
        score=hit.score,
        route=hit.edition.route(hit.score),
        given_name=names[hit.evidence["subject_name"]],
        listed_name=hit.listed_name,
        entry=ListEntry(name=entry["label"], kind=entry["kind"], **values),
        evidence=hit.evidence,
    )
