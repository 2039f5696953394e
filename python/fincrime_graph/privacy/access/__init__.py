"""The one layer through which published data reaches a person. See docs/reference/access.md.

    with reading(root, user, "export", permission=Permission.export) as read:
        rows = read.con.sql("from graph.nodes").fetchall()
        read.entry.rows = len(rows)

A user of None is the warehouse's owner.
"""

from fincrime_graph.privacy.access.log import erase_queries, logged
from fincrime_graph.privacy.access.reading import Reading, querying, reading, require
from fincrime_graph.privacy.access.session import Session, open_session
from fincrime_graph.privacy.access.users import Denied, Permission, User

__all__ = [
    "Denied",
    "Permission",
    "Reading",
    "Session",
    "User",
    "erase_queries",
    "logged",
    "open_session",
    "querying",
    "reading",
    "require",
]
