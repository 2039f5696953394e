"""Spares a rule the accounts that never had enough transactions within its look-back."""

from collections.abc import Callable
from math import ceil

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.monitoring.rules import Rule
from fincrime_graph.sql import registered

_ACCOUNT = "hash(account_id) >> 32"
# One number sorts far quicker than two. Owners with one hash, and times past either end, only let more through.
_PACKED = """
    select ({owner} >> 32) * 4294967296::ubigint
        + least(greatest(epoch_ms(ts) // 1000, 0), 4294967295)::ubigint as packed
    from {rows}"""


def entity_links(holders: str, members: str) -> str:
    """Each `account_id` with the hash of an `entity` that holds it. A holder that is no party record is its own."""
    return f"""
        select distinct account_id, if(entity_id is null, hash(customer_key), hash(entity_id)) as entity
        from {holders} as holders left join {members} as members on holders.customer_key = members.record_key"""


def in_bursts(rule: Rule, owners: NDArray[np.uint64], microseconds: NDArray[np.int64]) -> NDArray[np.bool_]:
    """True for each transaction that is one of enough of its owner's within a look-back, and for few others."""
    seconds = np.clip(microseconds // 1_000_000, 0, 2**32 - 1).astype(np.uint64)
    packed = (owners & np.uint64(0xFFFF_FFFF_0000_0000)) | seconds
    order, is_in = np.argsort(packed), np.zeros(len(packed), bool)
    starts = _starts(rule, packed[order])
    covering = np.zeros(len(packed) + 1, np.int32)
    covering[starts] += 1
    covering[starts + rule.least_transactions] -= 1
    is_in[order[covering[:-1].cumsum() > 0]] = True
    return is_in


def _starts(rule: Rule, packed: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Among sorted owners and times, where as many as an alert needs begin that are close enough."""
    last = rule.least_transactions - 1
    return np.flatnonzero(packed[last:] - packed[:-last] <= ceil(rule.look_back.total_seconds()) + 1)


class Bursts:
    """`links` is asked, if a rule needs it, for a table of `entity_links`."""

    def __init__(self, con: duckdb.DuckDBPyConnection, transactions: str, links: Callable[[], str]) -> None:
        self._con, self._transactions, self._links = con, transactions, links
        self._sorted: dict[str, NDArray[np.uint64]] = {}

    def narrow(self, rule: Rule, columns: str) -> tuple[str, str]:
        """The transactions to apply the rule to, and a condition on the `account_id` of the alerts that count."""
        if rule.least_transactions < 2:
            return self._transactions, "true"
        packed = self._times(rule.key)
        owners = np.unique(packed[_starts(rule, packed)] >> 32)
        busy, needed = "from bursts", "from busy"
        if rule.key == "entity" and len(owners):
            links = self._links()
            busy += f" union select {_ACCOUNT} from {links} where entity >> 32 in (from bursts)"
            entities = f"select entity from {links} where {_ACCOUNT} in (from busy)"
            needed += f" union select {_ACCOUNT} from {links} where entity in ({entities})"
        with registered(self._con, bursts=pa.table({"owner": owners})):
            self._con.execute(f"""
                create or replace temporary table busy as {busy};
                create or replace temporary table of_busy as
                select {columns} from {self._transactions} where {_ACCOUNT} in ({needed})""")
        return "of_busy", f"{_ACCOUNT} in (from busy)"

    def _times(self, key: str) -> NDArray[np.uint64]:
        if key not in self._sorted:
            owner, rows = "hash(account_id)", self._transactions
            if key == "entity":
                links = f"select hash(account_id) as account, entity from {self._links()}"
                owner, rows = f"coalesce(entity, {owner})", f"{rows} left join ({links}) on {owner} = account"
            packed = self._con.sql(_PACKED.format(owner=owner, rows=rows)).to_arrow_table()["packed"]
            self._sorted[key] = np.sort(packed.to_numpy())
        return self._sorted[key]
