"""Keeps a session that stays open abreast of the ledger's decisions."""

from fincrime_graph.privacy.access.session import Session
from fincrime_graph.privacy.access.stored import CATALOG
from fincrime_graph.review import overlay
from fincrime_graph.review.pairs import decidable_types


class Decisions:
    """It takes the scores into memory at the start, so that catching up costs what was decided in between."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._where = session.con, session.root, session.manifest
        self._can_change = not session.as_of and session.manifest.tables.keys() >= overlay.NEEDED
        if not self._can_change:
            return
        changed = [*overlay.CHANGED, "graph.edges", "audit.screenings"]
        with session.among_stored():
            overlay.begin(*self._where, in_memory=True)
            if session.views:
                session.stored.follow_decisions(decidable_types(*self._where))
                changed += session.views.questions.reading(changed)
        session.show(" ".join(changed))

    def catch_up(self) -> None:
        if self._can_change:
            with self._session.among_stored():
                overlay.catch_up(*self._where)


def decided_keys(session: Session, after: int) -> list[str]:
    """The keys whose pairs `Decisions` has changed since a ledger position. Some may be hidden nodes'."""
    recent = f"{CATALOG}.recent" if session.views else "recent"
    found = session.con.execute(f"""
        select {session.shown_key("touched_type", "touched_key")} from {recent}.records where sequence > {after}
        union
        select {session.shown_key("left_type", "left_key")} from {recent}.decisions where decision_id > {after}""")
    return [key for (key,) in found.fetchall()]
