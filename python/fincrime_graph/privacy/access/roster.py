"""The published users, for those who need no session."""

from collections.abc import Collection
from pathlib import Path

from fincrime_graph.privacy.access.stored import opened
from fincrime_graph.privacy.access.users import User, find_user
from fincrime_graph.sql import literals
from fincrime_graph.storage.warehouse.queries import current


def published_user(root: Path, name: str) -> User:
    with opened(root) as (con, manifest, _):
        return find_user(con, root, manifest, name)


def published_users(root: Path, among: Collection[str] | None = None) -> list[User]:
    """One for each role, jurisdictions and domains, those that most users have first."""
    wanted = "true" if among is None else f"lower(user_name) in ({literals([None, *map(str.lower, among)])})"
    with opened(root) as (con, manifest, _):
        if "config.users" not in manifest.tables:
            return []
        names = con.execute(f"""
            select min(user_name) from ({current(root, manifest.tables["config.users"])}) where {wanted}
            group by lower(role), jurisdictions, business_domains order by count(*) desc, min(line)""").fetchall()
        return [find_user(con, root, manifest, name) for (name,) in names]
