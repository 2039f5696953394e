"""The history tables of a source of documents: the documents, and the records that follow from them."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from fincrime_graph.ingest.documents.files import ENVELOPE
from fincrime_graph.ingest.landing.config import DOCUMENTS, Feed
from fincrime_graph.ingest.landing.expressions import PROVENANCE
from fincrime_graph.sql import identifiers, literal, literals, registered
from fincrime_graph.storage.warehouse.draft import Draft

# A file that is read again replaces the documents that the same bytes gave before.
_FILE = "source_file, file_sha256"
_OWN = f"source_part = {literal(DOCUMENTS)}"
_RANKED = """
    with ranked as (
        select document_id, customer_id, row_number() over (
            order by folder_date, updated_at nulls first, kept.source_file, received_on, position, document_id
        ) as _rank
        from _documents as kept join _customers using (document_id)
    )
    select document_id, _rank, _rank = max(_rank) over (partition by customer_id) as _is_latest from ranked
"""


class Kept:
    """`mapping` is a digest of all that decides what a document gives. `feeds` is by input table."""

    def __init__(self, draft: Draft, feeds: Mapping[str, Feed], mapping: str, renew: bool) -> None:
        self.draft, self.con, self.feeds, self.mapping = draft, draft.con, feeds, mapping
        self.name, self.today = feeds["documents"].history, literal(draft.business_date)
        stored = draft.tables.get(self.name)
        last, _, self._since = (stored.fingerprint if stored else "").partition(" ")
        self.is_remapped = last not in ("", mapping)
        self.is_stale = bool(stored) and (renew or last != mapping)
        if self.is_stale or not stored:
            self._since = draft.manifest.business_date
        # Every attempt at a date starts from the date before, which knew only the earlier mapping.
        self.is_whole = self._since == draft.manifest.business_date

    def others(self, new: pa.Table, files: Collection[str]) -> pa.Table:
        """The kept documents that must be mapped beside the `new` ones, which have their `customer_id`.

        Those are what an earlier attempt at this date kept of `files`, and the documents that a late one
        must be weighed against.
        """
        if self.name not in self.draft.tables:
            return ENVELOPE.empty_table()
        attempt = f"""from {self.name} where received_on = {self.today}
            and source_file in ({literals(list(files) or [None])})"""
        previous = self.draft.previous(self.name) or f"from {self.name} where false"
        rivals = f"""semi join (
            select customer_id from today join ({previous}) as old using (customer_id)
            where old.folder_date >= today.folder_date
        ) using (customer_id)"""
        columns, known = identifiers(ENVELOPE.names), f"{_FILE}, customer_id, folder_date"
        with registered(self.con, _new=new):
            rows = self.con.sql(f"""
                with today as (select {known} from _new union all select {known} from ({attempt}))
                select {columns} from ({attempt})
                union all
                select {columns} from ({previous}) anti join today using ({_FILE})
                {"" if self.is_whole else rivals}
            """).to_arrow_table()
        return rows.cast(ENVELOPE)

    def store(self, documents: pa.Table, records: Mapping[str, pa.Table]) -> None:
        """`records` is what the `documents` gave, by input table."""
        touched = _OWN if self.is_whole else f"{_OWN} and customer_id in (select customer_id from _customers)"
        written = f"""
            select documents.*, customers.customer_id
            from _documents as documents join _customers as customers using (document_id)
            where {"true" if self.is_whole else f"received_on = {self.today}"}"""
        tables = {f"_{table}": rows for table, rows in records.items()}
        with registered(self.con, _documents=documents, **tables), self.draft.evaluated(_RANKED) as ranked:
            for table in ("customers", "customer_details"):
                self._write(
                    table, f"from _{table} join {ranked} using (document_id) where _is_latest", touched
                )
            # A consent is an event: a later document that is silent on it must not undo a withdrawal.
            consents = f"from _consents join {ranked} using (document_id)"
            self._write("consents", consents, touched, removable=str(self.is_whole))
            self.draft.write_history(
                self.name,
                self._shaped(self.feeds["documents"], written),
                ["source_part", "document_id"],
                scope=_OWN if self.is_whole else f"({_FILE}) in (select {_FILE} from ({written}))",
                fingerprint=f"{self.mapping} {self._since}",
            )

    def _write(self, table: str, rows: str, scope: str, removable: str = "true") -> None:
        feed = self.feeds[table]
        last = f"qualify row_number() over (partition by {identifiers(feed.key)} order by _rank desc, _row desc) = 1"
        query = self._shaped(feed, f"{rows} {last}")
        if len(feed.extracts) > 1 and feed.history in self.draft.tables:
            # A write replaces the date's earlier one, so it must repeat what the source's tables brought.
            query += f" union all by name from {feed.history} where not {_OWN}"
            scope, removable = f"{scope} or not {_OWN}", f"{removable} or not {_OWN}"
        self.draft.write_history(
            feed.history,
            query,
            ["source_part", *feed.identity],
            removable=removable,
            uncompared=PROVENANCE,
            scope=scope,
        )

    def _shaped(self, feed: Feed, rows: str) -> str:
        columns = identifiers([*(column.name for column in feed.columns), *PROVENANCE])
        return f"select {columns}, {literal(DOCUMENTS)} as source_part{feed.variant} from ({rows})"
