"""A user's command, in the keys that they were shown. The CLI and the workbench both decide through this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from fincrime_graph.privacy.access import Denied
from fincrime_graph.review.desk import Desk, Outcome, Reviewer
from fincrime_graph.review.entries import Pair

Command = Literal["approve", "reject", "merge", "split"]


class Sighted(Protocol):
    """A user's session, or something that answers for it sooner."""

    def stored_key(self, shown: str) -> str: ...

    def sees(self, nodes: Collection[tuple[str, str]]) -> bool: ...


@dataclass(frozen=True)
class Acting:
    desk: Desk
    sight: Sighted
    user: str
    reason: str
    looked_at: int

    @property
    def by(self) -> Reviewer:
        return Reviewer(self.user, self.reason, self.looked_at, self.sight.sees)

    def decide(self, command: Command, shown: Sequence[str]) -> Outcome:
        by, keys = self.by, [self.sight.stored_key(key.strip()) for key in shown]
        if command == "split":
            return self.desk.split(keys, by)
        act = {"approve": self.desk.approve, "reject": self.desk.reject, "merge": self.desk.merge}[command]
        return act(keys[0], keys[1], by)

    def pair(self, one: str, other: str) -> Pair:
        pair = self.desk.pair(*(self.sight.stored_key(key.strip()) for key in (one, other)))
        if not self.sight.sees(pair.ends):
            raise Denied(f"{self.user} may not see this pair.")
        return pair

    def undo(self, number: int) -> Outcome:
        return self.desk.undo(number, self.by)

    def second(self, number: int) -> Outcome:
        return self.desk.second(number, self.by)
