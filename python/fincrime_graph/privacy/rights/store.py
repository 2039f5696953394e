"""Every version that the warehouse holds, and which received columns lead to a person or an account."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from fincrime_graph.privacy.rights.entries import MARKS, Mark, digest_of, is_marked, joined
from fincrime_graph.sql import identifier, literal, literals
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.manifest import Table

if TYPE_CHECKING:
    from fincrime_graph.storage.warehouse.draft import Draft

_OWN_KEYS = {"customers": Mark.customer, "documents": Mark.customer, "accounts": Mark.account}
_KEY_NAMES = {
    "customer_key": Mark.customer,
    "related_customer_key": Mark.customer,
    "account_key": Mark.account,
}


@dataclass(frozen=True)
class Inflow:
    """What one source has sent for one input table."""

    source: str
    input_table: str
    refers_to: str
    # For each column that is part of a key, the name of that key.
    key_names: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"received.{self.source}__{self.input_table}"

    def prefix(self, column: str) -> str:
        return f"{self.source if self.key_names[column] == 'record_key' else self.refers_to}:"

    def key(self, column: str) -> str:
        return f"({literal(self.prefix(column))} || {identifier(column)})"

    def columns_of(self, kind: Mark) -> list[str]:
        kinds = _KEY_NAMES | {"record_key": _OWN_KEYS.get(self.input_table)}
        return [column for column, name in self.key_names.items() if kinds.get(name) == kind]

    def among(self, column: str, keys: Collection[str]) -> str:
        """A condition on the bare id, which a scan can apply."""
        prefix = self.prefix(column)
        ids = [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]
        return f"{identifier(column)} in ({literals(ids)})" if ids else "false"

    @property
    def is_personal(self) -> bool:
        return bool(self.columns_of(Mark.customer) or self.columns_of(Mark.account))

    def covered(self, rows: str) -> str:
        """Those of the rows that the table of marks covers, each with its `_erasure`."""
        keys = [
            (kind, self.key(column))
            for kind in (Mark.customer, Mark.account)
            for column in self.columns_of(kind)
        ]
        # Money that moves after an erasure is news, and must be seen.
        dated = "and ts::date <= erased_on" if self.input_table == "transactions" else ""
        erasures = ", ".join(
            f"(select max(erasure_id) from {MARKS} where kind = '{kind}' and digest = {digest_of(key)} {dated})"
            for kind, key in keys
        )
        marked = f"from {rows} where {' or '.join(is_marked(key, kind) for kind, key in keys)}"
        return (
            f"(from (select *, coalesce({erasures}) as _erasure from ({marked})) where _erasure is not null)"
        )

    def blanks(self) -> dict[str, str]:
        """For each column that is emptied in other people's rows, the condition."""
        if self.input_table != "transactions":
            return {}
        payment = joined(self.key("transaction_id"), self.key("account_id"))
        named = is_marked(payment, Mark.payment, Mark.joint_payment)
        numbered = is_marked(payment, Mark.payment)
        return {
            "counterparty_name": named,
            "counterparty_address": named,
            "counterparty_account_id": numbered,
        }


class Store:
    def __init__(self, con: DuckDBPyConnection, root: Path, tables: Mapping[str, Table]) -> None:
        self.con, self.root, self.tables = con, root, tables

    @classmethod
    def of(cls, draft: "Draft") -> "Store":
        return cls(draft.con, draft.folder.root, draft.tables)

    def current(self, name: str) -> str:
        return f"({queries.current(self.root, self.tables[name])})"

    def versions(self, name: str) -> str:
        return f"({queries.versions(self.root, self.tables[name])})"

    def column(self, query: str) -> list[str]:
        return [value for (value,) in self.con.execute(query).fetchall()]

    @cached_property
    def inflows(self) -> list[Inflow]:
        names = (
            name.removeprefix("received.") for name in sorted(self.tables) if name.startswith("received.")
        )
        return [self.inflow(*name.rsplit("__", 1)) for name in names]

    def inflow(self, source: str, input_table: str) -> Inflow:
        key_names = {column: name for table, column, name in self._key_names if table == input_table}
        return Inflow(source, input_table, self._refers_to.get(source) or source, key_names)

    def received(self, input_table: str, **columns: str) -> str:
        """Every version from every source, with the keys and these columns, which are given with their types."""
        keys = [name for table, _, name in self._key_names if table == input_table]
        branches = [queries.no_rows(dict.fromkeys(keys, "varchar") | columns | queries.VERSION_COLUMNS)]
        for inflow in self.inflows:
            if inflow.input_table == input_table:
                own = [f"{inflow.key(column)} as {name}" for column, name in inflow.key_names.items()]
                own += [identifier(name) for name in columns if name in self.tables[inflow.name].columns]
                branches.append(f"select {', '.join(own)}, _date, _change from {self.versions(inflow.name)}")
        return f"({' union all by name '.join(branches)})"

    @cached_property
    def _key_names(self) -> list[tuple[str, str, str]]:
        seed = self.current("config.input_columns")
        query = (
            f"select input_table, column_name, key_name from {seed} where key_name is not null order by line"
        )
        return self.con.execute(query).fetchall()

    @cached_property
    def _refers_to(self) -> dict[str, str]:
        return dict(
            self.con.execute(f"select source, refers_to from {self.current('config.sources')}").fetchall()
        )
