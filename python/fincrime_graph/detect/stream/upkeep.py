"""Keeps the store small, under the warehouse's key, and checked."""

import time
from pathlib import Path

from fincrime_graph.detect.stream.progress import KEPT_SECONDS, fold_counts
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.store import FILE, SEQUENCE, Kind, Store, joined, open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.storage.encryption.keys import Key

# A part with fewer rows is merged with others of its hour, once there are enough of them.
SMALL_ROWS, ENOUGH_PARTS = 4096, 32
_HOUR = 3600 * 1_000_000


def tidy(store: Store, settings: Settings, horizon: int, alerts_taken: int) -> None:
    """`horizon` is the time of the earliest event that is needed. A run has the alerts up to `alerts_taken`."""
    unsent = store.rows("select min(sequence) from outbox")[0][0] or int(store.fact(SEQUENCE) or 0) + 1
    expired = int((time.time() - settings.retention_days * 86_400) * 1e6)
    crowded_out = f"""
        select coalesce(max(sequence), 0)
        from (select sequence, sum(rows) over (order by sequence desc) as later from parts where kind = '{Kind.scores}')
        where later > ?"""
    last_dropped = {
        Kind.dead_letters: unsent,
        Kind.scores: max(expired, store.rows(crowded_out, settings.most_scores)[0][0]),
        Kind.alerts: min(expired, alerts_taken),
    }
    for kind, last in last_dropped.items():
        store.rows("delete from parts where kind = ? and sequence <= ?", kind, min(last, unsent - 1))
    store.rows("delete from parts where kind = ? and newest < ?", Kind.events, horizon)
    for kind in (Kind.events, Kind.scores, Kind.alerts):
        _merge(store, kind, unsent)
    fold_counts(store)
    store.rows("delete from facts where name like 'worker %' and value < ?", time.time() - KEPT_SECONDS)


def _merge(store: Store, kind: Kind, before: int) -> None:
    """Rows only ever move to a later part, so whoever goes through the parts in order misses none."""
    small = f"from parts where kind = ? and sequence < ? and rows < {SMALL_ROWS}"
    hours = f"select sequence / {_HOUR} {small} group by 1 having count(*) >= {ENOUGH_PARTS} limit 1"
    for (hour,) in store.rows(hours, kind, before):
        chosen = (
            f"select sequence {small} and sequence / {_HOUR} = ? order by sequence limit {4 * ENOUGH_PARTS}"
        )
        sequences = [sequence for (sequence,) in store.rows(chosen, kind, before, hour)]
        merged = joined([store.get(kind, sequence) for sequence in sequences])
        store.db.executemany(
            "delete from parts where kind = ? and sequence = ?", [(kind, s) for s in sequences]
        )
        store.put(kind, sequences[-1], merged)


def scrub(store: Store) -> None:
    """Leave no byte of what was removed, in free pages or in the write-ahead log."""
    with store.alone():
        store.rows("vacuum")
        if store.rows("pragma wal_checkpoint(truncate)")[0][0]:
            raise Refusal(
                f"A reader still holds an earlier state of {FILE}. Run this again when it has ended."
            )


def change_key(root: Path, key: Key) -> None:
    """The warehouse's key is `key` by now, so a worker that has the former one can no longer write."""
    if not (root / FILE).exists():
        return
    with open_store(root, key=key) as store:
        with store.writing():
            parts = store.rows("select kind, sequence, rows, newest from parts where key_id <> ?", key.id)
        for kind, sequence, rows, newest in parts:
            with store.writing():
                if (data := store.get_bytes(kind, sequence)) is not None:
                    store.put_bytes(kind, sequence, data, rows, newest)
        scrub(store)


def problems(root: Path, key: Key | None = None) -> list[str]:
    """All that is wrong with the store."""
    found: list[str] = []
    try:
        with open_store(root, key=key) as store, store.reading():
            if store.rows("pragma quick_check") != [("ok",)]:
                return [f"{FILE} is damaged. Restore it from a backup."]
            for kind, sequence in store.rows("select kind, sequence from parts"):
                store.get_bytes(kind, sequence)
            if store.sequences(Kind.events) and store.get_bytes(Kind.mark, 0) is None:
                found.append(f"{FILE} holds events and has lost their mark. Restore it from a backup.")
    except Refusal as error:
        found.append(str(error))
    return found
