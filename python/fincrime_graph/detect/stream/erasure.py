"""Takes erased people out of the stream's store, and keeps them out when old messages are read again."""

import re
from collections.abc import Collection
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fincrime_graph.detect.monitoring.tables import SOURCE
from fincrime_graph.detect.stream.store import FILE, Kind, Store, open_store
from fincrime_graph.detect.stream.upkeep import scrub
from fincrime_graph.privacy.rights import phrases
from fincrime_graph.privacy.rights.entries import Erasure, Mark, digests_of, key_digest

# It rises when a worker must read the erasures and its state again.
GENERATION = "generation"
_COUNTERPARTY = ("counterparty_name", "counterparty_address")
_JSON_TEXT = re.compile(r'"((?:[^"\\]|\\.)*)"')


class Erased:
    """As in the daily load, what is dated after an erasure is news and stays."""

    def __init__(self, erasures: Collection[Erasure]) -> None:
        self.ids = {erasure.erasure_id for erasure in erasures}
        self._accounts = {
            digest: erasure.erased_on
            for erasure in erasures
            for digest in erasure.marks.get(Mark.account, [])
        }
        self._numbered = digests_of(erasures, Mark.payment)
        self._named = self._numbered | digests_of(erasures, Mark.joint_payment)
        self._phrases = digests_of(erasures, Mark.phrase)
        self._until = max((erasure.erased_on for erasure in erasures), default=None)

    def sift(self, rows: pa.Table) -> tuple[pa.Table, NDArray[np.bool_]]:
        """Events, scores or alerts without the erased, and which of the rows those are."""
        if not (self._until and len(rows)) or pc.min(rows["ts"]).as_py() > _end_of(self._until):
            return rows, np.ones(len(rows), bool)
        is_kept = ~self._is_theirs(rows, "account_id")
        rows = rows.filter(is_kept)
        if "counterparty_name" in rows.column_names:
            rows = self._without_counterparties(rows)
        if "evidence" in rows.column_names:
            texts = [text and self._struck(text) for text in rows["evidence"].to_pylist()]
            rows = _replaced(rows, "evidence", pa.array(texts, rows["evidence"].type))
        return rows, is_kept

    def _erased_on(self, account_id: str | None) -> date | None:
        return self._accounts.get(key_digest(f"{SOURCE}:{account_id}"))

    def _is_theirs(self, rows: pa.Table, column: str) -> NDArray[np.bool_]:
        coded = rows[column].combine_chunks().dictionary_encode()
        days = pa.array(list(map(self._erased_on, coded.dictionary.to_pylist())), pa.date32())
        return _mask(pc.less_equal(rows["ts"].cast(pa.date32()), days.take(coded.indices)))

    def _without_counterparties(self, rows: pa.Table) -> pa.Table:
        keys = zip(rows["transaction_id"].to_pylist(), rows["account_id"].to_pylist(), strict=True)
        payments = [key_digest(f"{SOURCE}:{one}\x1f{SOURCE}:{other}") for one, other in keys]
        is_numbered = np.array([each in self._numbered for each in payments], bool)
        is_numbered |= self._is_theirs(rows, "counterparty_account_id")
        is_named = is_numbered | np.array([each in self._named for each in payments], bool)
        for column in _COUNTERPARTY:
            texts = rows[column].unique().drop_null().to_pylist()
            theirs = [text for text in texts if any(phrases.mentions(text, self._phrases))]
            is_named |= _mask(pc.is_in(rows[column], pa.array(theirs, rows[column].type)))
        emptied = {"counterparty_account_id": is_numbered, **dict.fromkeys(_COUNTERPARTY, is_named)}
        for column, is_emptied in emptied.items():
            # Arrow's if_else would only mark a value as absent, and leave its bytes.
            rows = _replaced(rows, column, rows[column].take(pa.array(np.arange(len(rows)), mask=is_emptied)))
        return rows

    def _struck(self, evidence: str) -> str:
        def without(found: re.Match[str]) -> str:
            return '"xxx"' if self._erased_on(found[1]) else f'"{phrases.replaced(found[1], self._phrases)}"'

        return _JSON_TEXT.sub(without, evidence)


def erase_from_stream(root: Path, erasures: Collection[Erasure]) -> None:
    """They are in the ledger by now. Workers go on meanwhile."""
    if not (root / FILE).exists():
        return
    with open_store(root) as store:
        _next_generation(store)
        erased = Erased(erasures)
        for kind in (Kind.events, Kind.scores, Kind.alerts, Kind.dead_letters):
            sequence = 0
            while sequence := _sift_next(store, kind, sequence, erased):
                pass
        _next_generation(store)
        scrub(store)


def _sift_next(store: Store, kind: Kind, after: int, erased: Erased) -> int:
    """Returns the part's number, or 0 when there is none."""
    with store.writing():
        query = "select coalesce(min(sequence), 0) from parts where kind = ? and sequence > ?"
        sequence: int = store.rows(query, kind, after)[0][0]
        if (rows := store.get(kind, sequence)) is None:
            return 0
        if kind == Kind.dead_letters:
            # Nobody can tell whose they are. They still say where the message is.
            left = _replaced(_replaced(rows, "key", None), "value", None)
        else:
            left, _ = erased.sift(rows)
        if not left.equals(rows):
            store.put(kind, sequence, left)
        return sequence


def _next_generation(store: Store) -> None:
    with store.writing():
        store.note(GENERATION, (store.fact(GENERATION) or 0) + 1)


def _end_of(day: date) -> datetime:
    return datetime.combine(day, time.max)


def _mask(values: pa.Array) -> NDArray[np.bool_]:
    return np.array(values.fill_null(False), bool)


def _replaced(rows: pa.Table, column: str, values: pa.Array | None) -> pa.Table:
    values = pa.nulls(len(rows), rows[column].type) if values is None else values
    return rows.set_column(rows.column_names.index(column), column, values)
