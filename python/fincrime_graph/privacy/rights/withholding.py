"""Keeps what was erased out of every later load, until the person becomes a customer again."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.ingest.documents.envelope import SHARED_TEXTS
from fincrime_graph.ingest.landing import duplicates
from fincrime_graph.ingest.landing.expressions import PROVENANCE
from fincrime_graph.ingest.landing.mapping import Mapped
from fincrime_graph.privacy.rights import phrases
from fincrime_graph.privacy.rights.entries import (
    MARKS,
    Erasure,
    Mark,
    digest_of,
    digests_of,
    is_marked,
    joined,
    marking,
    read_erasures,
)
from fincrime_graph.privacy.rights.store import Inflow, Store
from fincrime_graph.sql import literal, literals, registered
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.draft import Draft

# The erasures that have been carried out, and those that a new account has ended.
ERASURES, READMISSIONS = "privacy.erasures", "privacy.readmissions"


def erasure_ids(store: Store, name: str) -> set[int]:
    if name not in store.tables:
        return set()
    return {
        number for (number,) in store.con.execute(f"select erasure_id from {store.current(name)}").fetchall()
    }


def in_force(store: Store) -> list[Erasure]:
    return _erasures(store, erasure_ids(store, ERASURES) - erasure_ids(store, READMISSIONS))


def _erasures(store: Store, numbers: set[int]) -> list[Erasure]:
    if not numbers:
        return []
    with open_ledger(store.root) as ledger:
        return [erasure for erasure in read_erasures(ledger) if erasure.erasure_id in numbers]


def erased_digests(draft: Draft, kind: Mark) -> set[str]:
    return digests_of(in_force(Store.of(draft)), kind)


def unless_erased(draft: Draft, rows: str, column: str, kind: Mark) -> str:
    """A query for the rows whose value in a column no erasure covers."""
    if not (digests := sorted(erased_digests(draft, kind))):
        return rows
    erased = f"(select unnest([{literals(digests)}]) as digest)"
    return f"from ({rows}) anti join {erased} on {digest_of(column)} = digest"


class Withholding:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._store = draft, Store.of(draft)
        self._erasures = in_force(self._store)
        self._returned: set[int] = set()

    def sift(self, source: str, input_table: str, mapped: Mapped) -> Mapped:
        """Moves the rows that an erasure covers from `good` to `withheld`."""
        rows = mapped.good
        inflow = self._store.inflow(source, input_table) if self._erasures and len(rows) else None
        if not (inflow and inflow.is_personal):
            return mapped
        con = self._draft.con
        numbered = duplicates.numbered(
            rows.drop_columns([name for name in rows.column_names if name == "_row"])
        )
        with registered(con, _sifted=numbered), marking(con, self._erasures):
            self._note_returns(inflow)
            for column, condition in inflow.blanks().items():
                emptied = con.sql(f"select _row from _sifted where {condition}").to_arrow_table()[0]
                is_emptied = pc.is_in(numbered["_row"], emptied.combine_chunks())
                values = pc.if_else(is_emptied, None, rows[column])
                rows = rows.set_column(rows.column_names.index(column), column, values)
            found = con.sql(f"""
                select _row, 'withheld by erasure ' || _erasure as reason
                from {inflow.covered("_sifted")} order by _row
            """).to_arrow_table()
        withheld = rows.select(list(PROVENANCE)).take(found["_row"]).append_column("reason", found["reason"])
        return replace(mapped, good=duplicates.without(rows, found["_row"]), withheld=withheld)

    def strike_out(self, documents: pa.Table) -> pa.Table:
        """Takes erased values out of the text that the parties of a file share."""
        digests = digests_of(self._erasures, Mark.phrase)
        for name in SHARED_TEXTS if digests else ():
            column = documents[name].combine_chunks()
            coded = column.dictionary_encode()
            texts = [phrases.replaced(text, digests) for text in coded.dictionary.to_pylist()]
            struck = pa.DictionaryArray.from_arrays(coded.indices, pa.array(texts, coded.dictionary.type))
            documents = documents.set_column(
                documents.column_names.index(name), name, struck.cast(column.type)
            )
        return documents

    def readmit(self) -> int:
        """End the erasures of those whom the sifted rows make customers again. Returns their number."""
        if self._returned:
            rows = f"""
                select business_date() as business_date, unnest([{literals(self._returned)}])::bigint as erasure_id"""
            rows += f" union from {READMISSIONS} where business_date = business_date()"
            self._draft.write_log(READMISSIONS, rows)
        return len(self._returned)

    def _note_returns(self, inflow: Inflow) -> None:
        # A rewind reads extracts from before the erasure, in which an account may still be open.
        marks = f"(from {MARKS} where erased_on <= {literal(self._draft.business_date)})"

        def new_tie(own: str, other: str) -> str:
            one, another = inflow.key(own), inflow.key(other)
            return f"""
                select erasure_id, {another} as other_key
                from _sifted inner join {marks} on kind = '{Mark.customer}' and digest = {digest_of(one)}
                where not {is_marked(joined(one, another), Mark.tie)}"""

        if inflow.input_table == "account_holders":
            query = new_tie("customer_id", "account_id")
        elif inflow.input_table == "relationships":
            ends = ["customer_id", "related_customer_id"]
            query = f"""
                from ({new_tie(*ends)} union all {new_tie(*reversed(ends))})
                anti join (from graph.customer where customer_type = 'person') on other_key = record_key"""
        elif inflow.input_table == "accounts":
            query = f"""
                select erasure_id from _sifted
                inner join {marks} on kind = '{Mark.closed_account}' and digest = {digest_of(inflow.key("account_id"))}
                where closed_on is null or closed_on > erased_on"""
        else:
            return
        self._returned.update(row[0] for row in self._draft.con.execute(query).fetchall())


def unsent_returns(draft: Draft) -> int:
    """How many records of readmitted people their sources have yet to send again."""
    store = Store.of(draft)
    if not (ended := _erasures(store, erasure_ids(store, READMISSIONS))):
        return 0
    unsent = f"""
        select distinct customer_key from {store.received("account_holders")}
        anti join {store.received("customers")} on customer_key = record_key"""
    with marking(draft.con, ended):
        return draft.count(f"from ({unsent}) where {is_marked('customer_key', Mark.customer)}")
