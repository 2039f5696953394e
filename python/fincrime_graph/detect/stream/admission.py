"""Which events of a batch have come before, and which are too many for one account."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.stream.recent import Events

Mask = NDArray[np.bool_]

# A rule that pairs an account's events costs the square of this.
MOST_PER_ACCOUNT = 1_000


def repeats(held: Events, batch: Events) -> Mask:
    """True where the transaction and account are those of an event that is held, or earlier in the batch."""
    keys = np.concatenate([held.keys, batch.keys])
    ordered = np.sort(keys)
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    is_repeat = np.zeros(len(keys), bool)
    if len(shared):
        rows = np.flatnonzero(np.isin(keys, shared))
        key = ["account_id", "transaction_id"]
        suspects = pa.concat_tables([held.table.select(key), batch.table.select(key)]).take(rows)
        groups = suspects.append_column("row", pa.array(rows)).group_by(key, use_threads=False)
        is_repeat[rows] = True
        is_repeat[groups.aggregate([("row", "min")])["row_min"].to_numpy()] = False
    return is_repeat[len(held) :]


def excess(held: Events, batch: Events, is_wanted: Mask, period: int) -> Mask:
    """True for each wanted event past the limit of its account and period, in the order of arrival."""
    accounts = np.concatenate([held.accounts, batch.accounts[is_wanted]])
    ordered = np.sort(accounts)
    is_excess = np.zeros(len(batch), bool)
    if (ordered[MOST_PER_ACCOUNT:] == ordered[:-MOST_PER_ACCOUNT]).any():
        periods = np.concatenate([held.times, batch.times[is_wanted]]) // period
        order = np.lexsort((periods, accounts))
        later, earlier = order[MOST_PER_ACCOUNT:], order[:-MOST_PER_ACCOUNT]
        rows = later[(accounts[later] == accounts[earlier]) & (periods[later] == periods[earlier])] - len(
            held
        )
        is_excess[np.flatnonzero(is_wanted)[rows[rows >= 0]]] = True
    return is_excess
