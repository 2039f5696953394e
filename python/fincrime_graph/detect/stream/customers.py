"""Each account's card and holders as one user sees them, in memory and found by the account's id."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.detect.monitoring.tables import SOURCE
from fincrime_graph.explore.investigate.packed import Lookup
from fincrime_graph.privacy.access import Session
from fincrime_graph.privacy.access.redaction import MASK, last_four
from fincrime_graph.resolve.matching.arrays import firsts
from fincrime_graph.sql import literal

TABLES = "graph.account graph.has_account graph.customer"

_HOLDER = pa.struct(dict.fromkeys(("customer_key", "name", "phone", "role"), pa.string()))
COLUMNS = pa.schema({"customers": pa.list_(_HOLDER), "card_type": pa.string(), "masked_card": pa.string()})
_ROWS = pa.schema(dict.fromkeys(("account_id", "card_type", "masked_card", *_HOLDER.names), pa.string()))


class Customers:
    """One row for each account and holder. It never changes, so threads can share it."""

    def __init__(self, rows: pa.Table) -> None:
        # Taking from a column in pieces would join the pieces each time.
        self._rows = rows.cast(_ROWS).combine_chunks()
        ids = self._rows["account_id"].combine_chunks()
        self._lookup = Lookup([(ids, np.arange(len(ids)))], len(ids))

    @classmethod
    def none(cls) -> "Customers":
        return cls(_ROWS.empty_table())

    @classmethod
    def read(cls, session: Session) -> "Customers":
        prefix = f"{SOURCE}:"
        card = {"show": last_four("card_number"), "last_four": "card_number"}.get(
            session.redaction("account", "card_number"), literal(MASK)
        )
        rows = session.con.sql(f"""
            select
                accounts.record_key[{len(prefix) + 1}:] as account_id,
                accounts.card_type,
                if(card_number is null, null, {card}) as masked_card,
                holders.record_key as customer_key,
                holders.name,
                holders.phone,
                holdings.role
            from graph.account as accounts
            left join (
                graph.has_account as holdings
                inner join graph.customer as holders on holdings.source_node_id = holders.node_id
            ) on accounts.node_id = holdings.target_node_id
            where starts_with(accounts.record_key, {literal(prefix)})""")
        return cls(rows.to_arrow_table())

    def __len__(self) -> int:
        return len(self._rows)

    def has(self, account_ids: pa.ChunkedArray) -> list[bool]:
        return list(pc.is_in(account_ids, self._candidates(account_ids)["account_id"]).to_pylist())

    def of(self, account_ids: pa.ChunkedArray) -> pa.Table:
        """`COLUMNS` for each id, in order. An account that is not here has no customers and no card."""
        rows = self._candidates(account_ids)
        rows = rows.append_column(
            "is_primary", pc.equal(pc.utf8_lower(rows["role"]), "primary").fill_null(False)
        )
        order = [("account_id", "ascending"), ("is_primary", "descending")]
        rows = rows.sort_by([*order, ("customer_key", "ascending"), ("role", "ascending")])
        # Several sources can each say that one customer holds the account.
        accounts: dict[str, dict[str, dict[str, str]]] = {}
        for row in rows.select(["account_id", *_HOLDER.names]).to_pylist():
            holders = accounts.setdefault(row.pop("account_id"), {})
            if row["customer_key"] is not None:
                holders.setdefault(row["customer_key"], row)
        cards = rows.filter(firsts(rows["account_id"].to_numpy()))
        places = pc.index_in(account_ids, cards["account_id"].combine_chunks())
        lists = pa.array([*(list(each.values()) for each in accounts.values()), []], pa.list_(_HOLDER))
        found = [cards[name].take(places) for name in ("card_type", "masked_card")]
        return pa.table([lists.take(places.fill_null(len(accounts))), *found], schema=COLUMNS)

    def _candidates(self, account_ids: pa.ChunkedArray) -> pa.Table:
        """Their rows, and any whose ids have the same hash."""
        return self._rows.take(self._lookup.rows(account_ids.drop_null().unique().to_pylist()))
