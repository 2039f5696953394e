"""One case of each laundering pattern that the ready questions look for, on accounts that exist anyway."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fincrime_graph.synthetic.books import ACCOUNTS, DAY, SAVINGS, account_ids, currencies, is_open
from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.population import PARTY, Population
from fincrime_graph.synthetic.text import times

FAN, RING = 12, 4
# An account, the amount that it gains, and the other account or None for cash.
Move = tuple[int, int, int | None]


def with_typologies(
    batches: Iterable[pa.Table], population: Population, day: int, holders: Ints
) -> Iterator[pa.Table]:
    """A day's batches of transactions, and after them the planted ones, whose ids start with P."""
    moves, batch = _moves(population, holders), None
    for batch in batches:
        yield batch
    if not moves:
        return
    accounts, amounts, others = (np.array(each) for each in zip(*moves, strict=True))
    is_cash = np.array([other is None for other in others])
    other_ids = account_ids(population, np.where(is_cash, accounts, others).astype(np.int64))
    planted = pa.table(
        {
            "transaction_id": [f"P{day}-{number:03}" for number in range(len(moves))],
            "ts": times(population.start, day * DAY + 8 * 3600 + 900 * np.arange(len(moves))),
            "account_id": account_ids(population, accounts),
            "amount": pa.array(amounts, pa.int32()).cast(pa.decimal128(18, 2)),
            "currency": currencies(population, accounts),
            "channel": np.where(is_cash, "cash", "transfer").tolist(),
            "counterparty_account_id": pa.array(other_ids.to_pylist(), mask=is_cash),
        }
    )
    yield pa.Table.from_pylist(planted.to_pylist(), batch.schema) if batch else planted


def _moves(population: Population, holders: Ints) -> list[Move]:
    # First records alone, so that no two are one party.
    accounts = holders[holders % PARTY == 0] * ACCOUNTS
    savers = accounts[is_open(population, accounts + SAVINGS)]
    if len(accounts) < 1 + 2 * FAN + RING or not len(savers):
        return []
    mule, *others = accounts[:: len(accounts) // (1 + 2 * FAN + RING)].tolist()
    payers, payees, ring = others[:FAN], others[FAN : 2 * FAN], others[2 * FAN :][:RING]
    saver = int(savers[-1])
    return [
        *((payer, -480 - 7 * n, mule) for n, payer in enumerate(payers)),
        *((mule, -450 - 9 * n, payee) for n, payee in enumerate(payees)),
        *((payer, 900 * n - 48_000, payee) for n, (payer, payee) in enumerate(pairwise([*ring, ring[0]]))),
        *[(saver, 9_400, None), (saver + SAVINGS, 8_900, None), (saver, 9_700, None)],
    ]
