"""Who a user is, and what the published seeds allow them."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Manifest

ALL = "*"
# Stands for the jurisdiction or the business domain of a record that has none.
UNLABELLED = "-"


class Denied(Refusal):
    """The user may not do this."""


class Permission(StrEnum):
    read = "read"
    decide = "decide"
    edit_rules = "edit_rules"
    export = "export"
    erase = "erase"
    ingest = "ingest"


@dataclass(frozen=True)
class Rule:
    element: str
    labels: list[str]
    properties: list[str]
    redaction: str


@dataclass(frozen=True)
class User:
    name: str
    role: str
    permissions: frozenset[Permission]
    # With neither, the user sees all that the owner does.
    is_redacted: bool
    is_limited: bool
    jurisdictions: list[str]
    domains: list[str]
    rules: list[Rule]

    @property
    def is_restricted(self) -> bool:
        return self.is_redacted or self.is_limited

    @property
    def sees_all_records(self) -> bool:
        return not self.is_limited or (ALL in self.jurisdictions and ALL in self.domains)

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise Denied(
                f"{self.name} has the role {self.role}, which lacks the permission {permission}. "
                "Permissions are in seeds/access/roles.csv."
            )


def items(cell: str | None) -> list[str]:
    """The parts of a cell such as `GB|US`."""
    return [part for part in map(str.strip, re.split(r"[|,;]", cell or "")) if part]


def letters(cell: str | None) -> list[str]:
    return list(re.sub(r"[|,;\s]", "", cell or "").upper())


def find_user(con: DuckDBPyConnection, root: Path, manifest: Manifest, name: str) -> User:
    """By the latest date's seeds, whichever date is read."""

    def seed(seed: str) -> str:
        return f"({queries.current(root, manifest.tables[f'config.{seed}'])})"

    if "config.users" not in manifest.tables:
        raise Denied("No users are published yet. Run a business date first.")
    # Bytes that are no UTF-8 cannot be given to DuckDB, and name nobody.
    given = name.strip() if name.isprintable() else ""
    # A permission that is newer than the publication is not granted.
    published = [each for each in Permission if each in manifest.tables["config.roles"].columns]
    found = con.execute(f"""
        select user_name, roles.role, redact_values, limit_records, jurisdictions, business_domains,
            {identifiers(published)}
        from {seed("users")} as users inner join {seed("roles")} as roles on lower(users.role) = lower(roles.role)
        where lower(user_name) = lower({literal(given)})""").fetchall()
    if not found:
        raise Denied(
            f"There is no user {name!r}. To add one, put a line such as NAME,analyst,*,* in "
            "seeds/access/users.csv, and run the latest business date again."
        )
    name, role, is_redacted, is_limited, jurisdictions, domains, *granted = found[0]
    rules = f"select element, lower(label), lower(property), redaction from {seed('redaction_rules')} order by sequence"
    return User(
        name,
        role,
        frozenset(each for each, is_granted in zip(published, granted, strict=True) if is_granted),
        is_redacted,
        is_limited,
        [each.upper() for each in items(jurisdictions)],
        letters(domains),
        [
            Rule(element, items(labels), items(properties), redaction)
            for element, labels, properties, redaction in con.execute(rules).fetchall()
        ],
    )
