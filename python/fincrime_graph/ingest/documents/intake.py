"""One date's documents of one source: read and put through the gates, and only then stored."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.digest import digest
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.envelope import Part, Rejected
from fincrime_graph.ingest.documents.files import Events, envelopes, read_document, read_provenance
from fincrime_graph.ingest.documents.inbox import Sent
from fincrime_graph.ingest.documents.kept import Kept
from fincrime_graph.ingest.documents.paths import paths_of
from fincrime_graph.ingest.documents.provenance import EVENT_FILE
from fincrime_graph.ingest.documents.records import map_documents
from fincrime_graph.ingest.landing.audit import Audit, Receipt, settled_formats, spelled_formats
from fincrime_graph.ingest.landing.config import DOCUMENTS, Feed, read_seed
from fincrime_graph.ingest.landing.deliveries import Landed, receipt_of
from fincrime_graph.ingest.landing.gates import Gates, summary
from fincrime_graph.ingest.landing.mapping import Mapped
from fincrime_graph.privacy.rights.withholding import Withholding
from fincrime_graph.storage.warehouse.draft import Draft

_REJECTED = pa.schema({"source_file": pa.large_string(), "source_line": pa.int64(), "reason": pa.string()})


class Intake:
    """`receipts` are those of the source's documents, of all dates."""

    def __init__(self, draft: Draft, feeds: list[Feed], receipts: list[Receipt], renew: bool) -> None:
        self.day = draft.business_date
        self.extracts = {feed.input_table: feed.documents for feed in feeds if feed.documents}
        self.source = self.extracts["documents"].source
        if feeds[0].refers_to != self.source:
            raise Refusal(
                f"The documents of {self.source} have ids of their own. Empty its refers_to in sources.csv."
            )
        self.paths = paths_of(self.source, read_seed(draft.con, "document_paths"))
        self.mapping = digest(
            {table: {name: path.text for name, path in paths.items()} for table, paths in self.paths.items()},
            {table: extract.mapping_hash for table, extract in self.extracts.items()},
        )
        self.kept = Kept(draft, {feed.input_table: feed for feed in feeds}, self.mapping, renew)
        self.earlier = [receipt for receipt in receipts if receipt.business_date < self.day]
        # The receipts of an earlier attempt at this date that still hold.
        self.standing = [receipt for receipt in receipts if receipt.business_date == self.day]
        self.new: list[tuple[Landed, Receipt]] = []
        self.events = Events()
        self._sent: dict[str, list[Part | Rejected]] = {}

    def plan(self, files: list[Landed], sent: list[Sent]) -> bool:
        """Whether there is anything to do."""
        self._sent = {each.file: [part for _, part in each.parts] for each in sent}
        arrived = [Landed(Path(each.file), each.file, self.day, each.identity) for each in sent]
        last = {receipt.file: receipt for receipt in self.earlier if receipt.input_table == "documents"}
        extract, found = self.extracts["documents"], {}
        for file in files + arrived:
            receipt = receipt_of(file, extract, DOCUMENTS, extract.load_type, last.get(file.name), self.day)
            found[file.name] = file, replace(receipt, mapping_hash=self.mapping)
        new = {name for name, (_, receipt) in found.items() if _is_new(receipt, last.get(name))}
        self.events = read_provenance(files, {found[name][0].folder_date for name in new})
        new |= {document for name in new for document in self.events.documents[name]}

        attempted = {_signature(receipt) for receipt in self.standing if receipt.file in found}
        if attempted == {_signature(found[name][1]) for name in new}:
            return self.kept.is_stale
        self.new = [found[name] for name in sorted(new)]
        self.standing = [receipt for receipt in self.standing if receipt.file not in found]
        return True

    def read(
        self, gates: Gates, audit: Audit, con: duckdb.DuckDBPyConnection, withholding: Withholding
    ) -> None:
        settled = {
            table: settled_formats([r for r in self.earlier + self.standing if r.input_table == table])
            for table in self.extracts
        }
        read = [
            (receipt, self._parts(file, receipt))
            for file, receipt in self.new
            if not EVENT_FILE.fullmatch(file.path.name)
        ]
        documents = withholding.strike_out(envelopes(read))
        new = map_documents(documents, self.paths, self.extracts, settled, con)
        new = {table: withholding.sift(self.source, table, rows) for table, rows in new.items()}
        self._record(_with_documents(new, read), settled, gates, audit)

        parties = new["customers"].good.select(["document_id", "customer_id"])
        known = documents.select(["document_id", "source_file", "file_sha256", "folder_date"])
        others = self.kept.others(known.join(parties, "document_id", join_type="inner"), self._standing_files)
        again = map_documents(others, self.paths, self.extracts, settled, con)
        self._check_kept(again, gates)
        self._documents = pa.concat_tables([documents, others]).unify_dictionaries()
        self._records = {table: pa.concat_tables([new[table].good, again[table].good]) for table in new}

    def store(self) -> None:
        self.kept.store(self._documents, self._records)

    def _parts(self, file: Landed, receipt: Receipt) -> list[Part | Rejected]:
        if file.name in self._sent:
            return self._sent[file.name]
        return read_document(file, receipt, self.paths, self.events.about[file.name])

    @property
    def _standing_files(self) -> set[str]:
        return {receipt.file for receipt in self.standing}

    def _record(
        self,
        mapped: dict[str, Mapped],
        settled: dict[str, defaultdict[str, set[str]]],
        gates: Gates,
        audit: Audit,
    ) -> None:
        """The gates judge the date's files together, since a file may hold one party alone."""
        for table, rows in mapped.items():
            gates.check_rejects(self.extracts[table], f"{self.source}.{table}", rows)
            good = Counter(rows.good["source_file"].to_pylist())
            rejected = rows.rejected.select(_REJECTED.names)
            if table == "documents":
                strays = [(name, stray) for name, found in self.events.rejected.items() for stray in found]
                rejected = pa.concat_tables(
                    [rejected, _as_table([s for s in strays if s[0] in self._new_files])]
                )
                good.update(
                    {name: n - len(self.events.rejected[name]) for name, n in self.events.counts.items()}
                )
            unloaded = pa.concat_tables([rejected, rows.withheld.cast(rejected.schema)])
            bad, ignored = (Counter(each["source_file"].to_pylist()) for each in (unloaded, rows.ignored))
            receipts = [
                replace(
                    receipt,
                    input_table=table,
                    rows_read=good[file.name] + bad[file.name],
                    rows_loaded=good[file.name],
                    rows_rejected=bad[file.name],
                    values_ignored=ignored[file.name],
                    settled_formats=spelled_formats(settled[table]),
                )
                for file, receipt in self.new
                if table == "documents" or good[file.name] or bad[file.name]
            ]
            audit.add_receipt(*receipts)
            for log, faults in (("rejected_rows", unloaded), ("ignored_values", rows.ignored)):
                if len(faults):
                    audit.add(
                        log,
                        receipts[0],
                        faults.rename_columns({"source_file": "file", "source_line": "line"}),
                    )
            self._warn(gates, table, rejected, rows, "See audit.rejected_rows and audit.ignored_values.")

    @property
    def _new_files(self) -> set[str]:
        return {file.name for file, _ in self.new}

    def _check_kept(self, mapped: dict[str, Mapped], gates: Gates) -> None:
        if len(lost := mapped["customers"].rejected):
            [first] = lost.sort_by("document_id").slice(0, 1).to_pylist()
            raise Refusal(
                f"{len(lost):,} kept documents of {self.source} would give no party: {first['reason']} for "
                f"{first['source_file']} line {first['source_line']}. Put their paths back in "
                "document_paths.csv, after the new ones and a |."
            )
        for table, rows in mapped.items() if self.kept.is_remapped else []:
            gates.check_rejects(self.extracts[table], f"{self.source}.{table}, from kept documents,", rows)
            self._warn(
                gates, table, rows.rejected, rows, "They are in kept documents, which were mapped again."
            )

    def _warn(self, gates: Gates, table: str, rejected: pa.Table, rows: Mapped, ending: str) -> None:
        for faults, what in ((rejected, "rows were rejected"), (rows.ignored, "values were left empty")):
            if len(faults):
                problem = f"{len(faults):,} {what}, in {len(pc.unique(faults['source_file'])):,} files"
                gates.notice("warning", f"{self.source}.{table}: {problem}: {summary(faults)}. {ending}")
        for warning in rows.warnings if len(rows.good) else []:
            gates.notice("warning", warning)


def _is_new(receipt: Receipt, last: Receipt | None) -> bool:
    """What was rejected is not kept, so only its file can give it another chance under other paths."""
    if last is None or last.sha256 != receipt.sha256:
        return True
    return last.rows_rejected > 0 and last.mapping_hash != receipt.mapping_hash


def _signature(receipt: Receipt) -> tuple[str, str, str]:
    return receipt.file, receipt.sha256, receipt.mapping_hash


def _as_table(rejected: list[tuple[str, Rejected]]) -> pa.Table:
    rows = [{"source_file": file, "source_line": row.line, "reason": row.reason} for file, row in rejected]
    return pa.Table.from_pylist(rows, _REJECTED)


def _with_documents(
    mapped: dict[str, Mapped], read: list[tuple[Receipt, list[Part | Rejected]]]
) -> dict[str, Mapped]:
    """A party that is rejected counts once, as a document, beside the documents that could not be read."""
    parties = mapped["customers"]
    unread = [(receipt.file, part) for receipt, parts in read for part in parts if isinstance(part, Rejected)]
    rejected = pa.concat_tables([_as_table(unread), parties.rejected.select(_REJECTED.names)])
    return mapped | {
        "documents": Mapped(parties.good, rejected, parties.ignored.slice(0, 0), withheld=parties.withheld),
        "customers": replace(
            parties, rejected=parties.rejected.slice(0, 0), withheld=parties.withheld.slice(0, 0)
        ),
    }
