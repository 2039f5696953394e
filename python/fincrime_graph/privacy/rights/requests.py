"""Records erasures and legal holds, and has a run carry the erasures out."""

import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from fincrime_graph.dbt_process import Listener, dbt_run
from fincrime_graph.errors import Refusal, listed
from fincrime_graph.privacy.access import Denied, Permission, Reading, reading
from fincrime_graph.privacy.rights import entries, marks, phrases, retention, subjects, values
from fincrime_graph.privacy.rights.entries import Erasure, marking, read_erasures, standing_holds
from fincrime_graph.privacy.rights.purge import NOTICE
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.privacy.rights.withholding import ERASURES, READMISSIONS, erasure_ids
from fincrime_graph.sql import literals
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.reader import check_exists

# All their values are searched for at once.
MOST_AT_ONCE = 500
WAIT_SECONDS = 60


@dataclass
class Recorded:
    erasure_ids: list[int] = field(default_factory=list)
    # Relative to landing, or as another scanner's log names them.
    files: list[str] = field(default_factory=list)


@contextmanager
def opened(
    root: Path, user: str | None, command: str, about: str, permission: Permission, tables: str | None = None
) -> Iterator[tuple[Store, date]]:
    """All that is stored, and its business date. The read is logged."""
    with reading(root, user, f"subject {command}", about, tables=tables, permission=permission) as read:
        yield all_stored(read)


def all_stored(read: Reading) -> tuple[Store, date]:
    if (user := read.session.user) and user.is_restricted:
        raise Denied(
            f"This reads a person's data in every source, unredacted, which the role of {user.name} does not allow. "
            "Roles are in seeds/access/roles.csv."
        )
    manifest = read.session.manifest
    if "config.retention" not in manifest.tables:
        raise Refusal("No retention rules are published yet. Run the latest business date.")
    return Store(read.con, read.session.root, manifest.tables), date.fromisoformat(manifest.business_date)


@contextmanager
def _deciding(root: Path, user: str | None, command: str, about: str = "") -> Iterator[tuple[Store, date]]:
    """No run can publish a new account, and nobody can place a hold, between the checks and the entry."""
    check_exists(root)
    with Folder(root).writing(), opened(root, user, command, about, Permission.erase) as found:
        yield found


def earlier_erasure(store: Store, key: str) -> Erasure | None:
    """The erasure that covers a key, carried out or not, unless the person has come back."""
    ended = erasure_ids(store, READMISSIONS)
    with open_ledger(store.root) as ledger:
        found = (erasure for erasure in read_erasures(ledger) if erasure.erasure_id not in ended)
        return next((erasure for erasure in found if key.isprintable() and erasure.covers(key)), None)


def request_erasure(
    root: Path, user: str | None, key: str, confirmed: Collection[str], reason: str
) -> Recorded:
    """Asking again for a key that is erased records nothing, so that an interrupted erasure can be finished."""
    with _deciding(root, user, "erase", key) as (store, day):
        if earlier := earlier_erasure(store, key):
            with marking(store.con, [earlier]):
                return Recorded([earlier.erasure_id], marks.landed_files(store))
        if not (records := subjects.records_of(store, key)):
            raise subjects.unknown()
        subjects.choose_records(store, records)
        if kept := obstacles(store, day).get(0):
            raise Refusal(
                "\n  ".join(["Nothing was erased. This person's data must be kept:", *listed(kept)])
            )
        subjects.check_confirmed(key, records, confirmed)
        return _record(store, day, user, reason)


def expire(root: Path, user: str | None, apply: bool) -> tuple[list[list[str]], Recorded]:
    """The records of each entity that is past its retention period and that nothing keeps."""
    with _deciding(root, user, "expire") as (store, day):
        retention.choose_expired(store, day)
        kept = obstacles(store, day)
        query = "select subject, list(record_key order by record_key) as keys from subjects group by all order by keys"
        due = [keys for subject, keys in store.con.execute(query).fetchall() if subject not in kept]
        if not (apply and due):
            return due, Recorded()
        first = literals(key for keys in due[:MOST_AT_ONCE] for key in keys)
        subjects.choose(store, f"from subjects where record_key in ({first})")
        return due, _record(store, day, user, "The retention period has ended.")


def obstacles(store: Store, day: date) -> dict[int, list[str]]:
    with open_ledger(store.root) as ledger:
        return retention.obstacles(store, day, standing_holds(ledger).values())


def _record(store: Store, day: date, user: str | None, reason: str) -> Recorded:
    erasures = [Erasure(day, _name(user), found) for found in marks.find_marks(store, day).values()]
    with marking(store.con, erasures):
        reason = values.masked(reason, values.identifying(store) | values.birth_dates(store), "[erased]")
        reason = phrases.replaced(reason, entries.digests_of(erasures, entries.Mark.phrase), "[erased]")
        files = marks.landed_files(store)
    with open_ledger(store.root, create=True) as ledger:
        last = ledger.append(erasure.to_entry(reason) for erasure in erasures).sequence
    return Recorded(list(range(last - len(erasures) + 1, last + 1)), files)


def carry_out(project: Path, root: Path, recorded: Recorded, progress: Listener, say: Listener) -> None:
    """Publish the date again without the erased, with no new file, and delete the earlier publications."""

    def note(message: str) -> None:
        if message.startswith(NOTICE.capitalize()):
            say(message.partition(": ")[2])

    folder, again = Folder(root), "The erasure is recorded. Give the same command again to finish it."
    with opened(root, None, "erase", "", Permission.erase) as (store, day):
        is_done = erasure_ids(store, ERASURES) >= set(recorded.erasure_ids)
    if not is_done:
        with tempfile.TemporaryDirectory() as empty:
            variables = {"business_date": day.isoformat(), "skip_import": True}
            env = {"FCG_LANDING": empty, "FCG_WAREHOUSE": str(root.resolve())}
            if failures := dbt_run(project, variables, progress, note, env):
                raise Refusal(
                    "\n".join([*failures, f"Nothing is erased yet. {again} The next run does so too."])
                )
    progress("Waiting for readers of the earlier publication")
    if not _within(WAIT_SECONDS, lambda: _is_swept(folder)):
        raise Refusal(f"A reader that started earlier still holds files with the values. {again}")


def carry_out_all(project: Path, root: Path, progress: Listener, say: Listener) -> None:
    """For a restored warehouse, whose ledger can have erasures that are later than its tables."""
    with open_ledger(root) as ledger:
        recorded = Recorded([erasure.erasure_id for erasure in read_erasures(ledger)])
    if recorded.erasure_ids and Folder(root).serial():
        try:
            carry_out(project, root, recorded, progress, say)
        except Refusal as error:
            raise Refusal(
                f"{error}\nNothing was restored, since the backup holds people who were erased later. "
                "A run erases them again, so give this command in the project's folder."
            ) from None


def _is_swept(folder: Folder) -> bool:
    with folder.writing():
        folder.sweep()
        return not folder.has_earlier_publications()


def _within(seconds: float, is_done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def place_hold(root: Path, user: str | None, key: str, reason: str) -> tuple[int, list[str]]:
    """Returns its number, and the records that it holds: all of the entity's."""
    with _deciding(root, user, "hold", key) as (store, _), open_ledger(root, create=True) as ledger:
        if earlier := earlier_erasure(store, key):
            raise Refusal(f"No hold was placed: erasure {earlier.erasure_id} covers that key.")
        if not (records := subjects.records_of(store, key)):
            raise subjects.unknown()
        return ledger.append([entries.hold_entry(records, _name(user), reason)]).sequence, records


def release_hold(root: Path, user: str | None, hold_id: int, reason: str) -> None:
    with _deciding(root, user, "release"), open_ledger(root) as ledger:
        if hold_id not in standing_holds(ledger):
            raise Refusal(f"No legal hold {hold_id} stands. fcg subject holds lists those that do.")
        ledger.append([entries.release_entry(hold_id, _name(user), reason)])


def list_holds(root: Path, user: str | None) -> list[tuple[entries.Hold, list[str]]]:
    with opened(root, user, "holds", "", Permission.erase) as (store, _), open_ledger(root) as ledger:
        holds = standing_holds(ledger).values()
        keys = held_keys(store, holds)
        return [(hold, keys[hold.hold_id]) for hold in holds]


def held_keys(store: Store, holds: Collection[entries.Hold]) -> dict[int, list[str]]:
    if not holds:
        return {}
    digests = literals(digest for hold in holds for digest in hold.digests)
    keys = store.column(f"""
        select distinct record_key from {store.versions("resolution.entity_members")}
        where {entries.digest_of("record_key")} in ({digests}) order by all""")
    return {hold.hold_id: [key for key in keys if entries.key_digest(key) in hold.digests] for hold in holds}


def _name(user: str | None) -> str:
    return user or os.environ.get("LOGNAME") or "owner"
