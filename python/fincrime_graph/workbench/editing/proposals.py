"""Changes of rules in the ledger. One person proposes, another decides, and approval writes the seeds."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.privacy.access import Denied
from fincrime_graph.review.desk import Conflict
from fincrime_graph.storage.ledger import Ledger, NewEntry, open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.workbench.editing.changes import attempt
from fincrime_graph.workbench.editing.files import Files, settle, unsettled
from fincrime_graph.workbench.editing.forms import RulesetForm, differences

_PROPOSED, _DECIDED = "rule change proposed", "rule change decided"

Verdict = Literal["approved", "turned_down", "withdrawn"]
Action = Literal["create", "edit", "enable", "disable", "delete"]


@dataclass(frozen=True)
class Proposal:
    number: int
    ruleset: str
    action: Action
    # Of the files that it was made on.
    version: str
    proposed_by: str
    proposed_at: str
    # These three are an entry's text, which an erasure removes if it names the person.
    reason: str | None = None
    before: RulesetForm | None = None
    after: RulesetForm | None = None
    verdict: Verdict | None = None
    decided_by: str | None = None
    decided_at: str | None = None
    comment: str | None = None


@dataclass(frozen=True)
class Proposals:
    project: Path
    root: Path

    def files(self) -> Files:
        """Finishes first what a crash has cut short."""
        if unsettled(self.project):
            with open_ledger(self.root, create=True) as ledger, ledger.writing():
                self._settle(ledger)
        return Files.read(self.project)

    def all(self) -> dict[int, Proposal]:
        with open_ledger(self.root) as ledger:
            return _read(ledger)

    def propose(
        self,
        con: DuckDBPyConnection,
        name: str,
        form: RulesetForm | None,
        version: str,
        user: str,
        reason: str,
    ) -> int:
        """`version` is that of the files which the user was shown."""
        files = self.files()
        if files.version != version:
            raise Conflict("The rule files have changed since you opened them. Look at the change again.")
        before, after = files.forms.get(name), _checked(con, files, name, form).forms.get(name)
        if not differences(before, after):
            raise Refusal("This changes nothing.")
        body = {"ruleset": name, "action": _action(before, after), "version": version, "proposed_by": user}
        forms = {"before": before and before.model_dump(), "after": form and form.model_dump()}
        text = json.dumps({"reason": reason, **forms}, ensure_ascii=False)
        with open_ledger(self.root, create=True) as ledger:
            return ledger.append([NewEntry(_PROPOSED, json.dumps(body), text, [_PROPOSED])]).sequence

    def close(self, number: int, verdict: Verdict, user: str, comment: str | None) -> None:
        """Turn it down or withdraw it."""
        with open_ledger(self.root, create=True) as ledger, ledger.writing():
            _decide(ledger, number, verdict, user, comment)

    def approve(self, con: DuckDBPyConnection, number: int, user: str, comment: str | None) -> None:
        """The ledger's entry is what counts: the files are staged before it, and moved into place after."""
        with open_ledger(self.root) as ledger:
            proposal = _open(ledger, number, "approved", user)
        if proposal.reason is None:
            raise Refusal("An erasure has removed this proposal's text. Turn it down, and propose it again.")
        files = self.files()
        _check_version(proposal, files)
        changed = _checked(con, files, proposal.ruleset, proposal.after)
        # As the warehouse's writer, so that no run reads some files before the change and some after.
        with Folder(self.root).writing(), open_ledger(self.root, create=True) as ledger:
            try:
                with ledger.writing():
                    _decide(ledger, number, "approved", user, comment)
                    _check_version(proposal, Files.read(self.project))
                    changed.stage(number)
            except OSError as error:
                raise Refusal(
                    f"The project's seeds cannot be written: {error.strerror}. Nothing was changed."
                ) from None
            finally:
                with ledger.writing():
                    self._settle(ledger)

    def _settle(self, ledger: Ledger) -> None:
        approved = {number for number, each in _read(ledger).items() if each.verdict == "approved"}
        settle(self.project, approved.__contains__)


def _checked(con: DuckDBPyConnection, files: Files, name: str, form: RulesetForm | None) -> Files:
    outcome = attempt(con, files, name, form)
    refuse_all([fault.message for fault in outcome.faults])
    return outcome.files


def _check_version(proposal: Proposal, files: Files) -> None:
    if files.version != proposal.version:
        raise Conflict(
            f"The rule files have changed since proposal {proposal.number} was made. Nothing was written. "
            "Propose it again."
        )


def _action(before: RulesetForm | None, after: RulesetForm | None) -> Action:
    if not (before and after):
        return "create" if after else "delete"
    if [each.field for each in differences(before, after)] == ["enabled"]:
        return "enable" if after.enabled else "disable"
    return "edit"


def _open(ledger: Ledger, number: int, verdict: Verdict, user: str) -> Proposal:
    if not (proposal := _read(ledger).get(number)):
        raise Refusal(f"There is no proposal {number}.")
    if proposal.verdict:
        raise Conflict(
            f"Proposal {number} was {proposal.verdict.replace('_', ' ')} by {proposal.decided_by}."
        )
    is_own = proposal.proposed_by.lower() == user.lower()
    if is_own and verdict != "withdrawn":
        raise Denied("You made this proposal, so another user with edit_rules must decide it.")
    if verdict == "withdrawn" and not is_own:
        raise Denied("Only its proposer can withdraw a proposal. Turn it down instead.")
    return proposal


def _decide(ledger: Ledger, number: int, verdict: Verdict, user: str, comment: str | None) -> None:
    _open(ledger, number, verdict, user)
    body = {"proposal": number, "verdict": verdict, "decided_by": user}
    ledger.append([NewEntry(_DECIDED, json.dumps(body), comment, [_PROPOSED])])


def _read(ledger: Ledger) -> dict[int, Proposal]:
    found: dict[int, Proposal] = {}
    for entry in ledger.about(_PROPOSED):
        body = json.loads(entry.body)
        if entry.kind == _DECIDED:
            number = body.pop("proposal")
            found[number] = replace(found[number], **body, decided_at=entry.recorded_at, comment=entry.text)
            continue
        text = json.loads(entry.text or "{}")
        forms = {side: RulesetForm(**text[side]) for side in ("before", "after") if text.get(side)}
        found[entry.sequence] = Proposal(
            entry.sequence, proposed_at=entry.recorded_at, **(body | text | forms)
        )
    return found
