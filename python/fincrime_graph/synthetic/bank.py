"""Writes an invented bank's daily extracts, and says what is true of them."""

import gzip
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from fincrime_graph.errors import Refusal
from fincrime_graph.synthetic import activity, books, sanctions, systems
from fincrime_graph.synthetic.cards import cardholders
from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.icij import Leak
from fincrime_graph.synthetic.population import PARTY, Population, is_customer
from fincrime_graph.synthetic.text import join
from fincrime_graph.synthetic.typologies import with_typologies

BATCH = 65_536
SUFFIXES = (".csv", ".csv.gz", ".parquet")


class Bank:
    """A bank with `customers` rows in its customers table on day 0, which is the date `start`.

    `transactions` (default: ten a customer) is the number of rows on day 0, `external_entities` (default: one
    for ten customers) the size of the invented leak, and `change` the share of customers changed each day.
    """

    def __init__(
        self,
        customers: int,
        seed: int = 0,
        transactions: int | None = None,
        external_entities: int | None = None,
        change: float = 0.01,
        start: date = date(2024, 1, 1),
    ) -> None:
        self.transactions = 10 * customers if transactions is None else transactions
        self.external_entities = max(80, customers // 10) if external_entities is None else external_entities
        _require("customers", customers, 10, 50_000_000)
        _require("transactions", self.transactions, 0, 2_000_000_000)
        _require("external_entities", self.external_entities, 0, 50_000_000)
        _require("change", change, 0, 0.5)
        self._population = Population(customers, seed, change, start)

    def land(
        self,
        landing: Path,
        day: int,
        suffix: str = ".csv",
        tables: Collection[str] | None = None,
        typologies: bool = False,
    ) -> date:
        """Write one day's files and return its date. `tables` names bank tables, and `icij` for the leak."""
        if suffix not in SUFFIXES:
            raise Refusal(f"The generator cannot write {suffix} files. Use one of {', '.join(SUFFIXES)}.")
        makers = self._tables(day, typologies)
        known = [*makers, "icij"]
        wanted = known if tables is None else tables
        if unknown := sorted(set(wanted) - set(known)):
            raise Refusal(f"The generator has no table {', '.join(unknown)}. Choose from {', '.join(known)}.")

        today = self._population.start + timedelta(day)
        files = ((name, batch) for name in makers if name in wanted for batch in makers[name]())
        _write(landing / "bank" / str(today), suffix, files)
        if day == 0 and "icij" in wanted:
            files = (file for leak in self._leaks() for file in leak.files())
            _write(landing / "icij" / str(today), suffix, files)
        return today

    def land_documents(self, landing: Path, day: int) -> None:
        """Write one day's documents of the CRM, the shop and the campaign system."""
        _require("day", day, 0, 3_650)
        for source in systems.SHARES:
            folder = landing / source / str(self._population.start + timedelta(day))
            for name, content in systems.files(self._population, self._founding, source, day):
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

    def land_sanctions(self, landing: Path, day: int = 0) -> None:
        """Write an invented `ofac` list that names a few of the bank's parties."""
        folder = landing / "ofac" / str(self._population.start + timedelta(day))
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in sanctions.files(self._population, self._founding):
            (folder / name).write_bytes(content)

    def document_truth(self) -> pa.Table:
        """record_key and party_id for each party of those systems. A stranger's party_id is not in `truth`."""
        known = {source: systems.known(self._population, self._founding, source) for source in systems.SHARES}
        return pa.concat_tables(
            pa.table(
                {"record_key": join(f"{source}:", rows["id"]), "party_id": rows["record"].to_numpy() // PARTY}
            )
            for source, rows in known.items()
        )

    def truth(self, day: int = 0) -> pa.Table:
        """record_key and party_id for each row of that day's customers table."""
        records = self._records(day)
        keys = join("bank:", self._population.customer_ids(records))
        return pa.table({"record_key": keys, "party_id": records // PARTY})

    def icij_links(self) -> pa.Table:
        """The planted entries: record_key, party_id, external_key and what it `resembles` (name, address)."""
        nothing = Leak(self._population, np.arange(0), 1, self._founding)
        return pa.concat_tables(leak.links() for leak in [nothing, *self._leaks()])

    def counterparty_links(self) -> pa.Table:
        """Each spelling of a counterparty, and its party_id, which is in `truth` if it is a customer."""
        return self._counterparties

    def cards(self) -> pa.Table:
        """The customers' current accounts on day 0, for `card_stream`."""
        return cardholders(self._population, self._founding[is_customer(self._founding)])

    def _records(self, day: int) -> Ints:
        _require("day", day, 0, 3_650)
        return self._population.records(day) if day else self._founding

    @cached_property
    def _founding(self) -> Ints:
        return self._population.records(0)

    @cached_property
    def _counterparties(self) -> pa.Table:
        batches = _ranges(activity.counterparty_count(self._population))
        tables = (activity.counterparties(self._population, rows, self._founding) for rows in batches)
        return pa.concat_tables(tables).combine_chunks()

    def _leaks(self) -> Iterator[Leak]:
        count = self.external_entities
        return (Leak(self._population, entries, count, self._founding) for entries in _ranges(count))

    def _tables(self, day: int, typologies: bool) -> dict[str, Callable[[], Iterable[pa.Table]]]:
        population, records = self._population, self._records(day)
        present, today = np.sort(records), activity.Activity(population, day, records[is_customer(records)])
        count = -(-self.transactions // activity.HISTORY_DAYS) if day else self.transactions

        def by_record(table: Callable[..., pa.Table], *more: Any) -> Callable[[], Iterable[pa.Table]]:
            return lambda: (table(population, records[rows], *more) for rows in _ranges(len(records)))

        def transactions() -> Iterable[pa.Table]:
            batches = (today.transactions(rows, count, self._counterparties) for rows in _ranges(count))
            return with_typologies(batches, population, day, today.holders) if typologies else batches

        return {
            "customers": by_record(books.customers, day),
            "customer_details": by_record(books.customer_details),
            "accounts": by_record(books.accounts),
            "account_holders": by_record(books.account_holders, present),
            "relationships": by_record(books.relationships, present),
            "consents": by_record(books.consents),
            "institutions": lambda: [books.institutions()],
            "transactions": transactions,
            "events": lambda: [today.events()],
            "cases": lambda: [today.cases()],
        }


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise Refusal(f"The generator's {name} is {value:,}. Give a number from {least:,} to {most:,}.")


def _ranges(count: int) -> Iterator[Ints]:
    return (np.arange(start, min(start + BATCH, count)) for start in range(0, count, BATCH))


def _write(folder: Path, suffix: str, batches: Iterable[tuple[str, pa.Table]]) -> None:
    """Append each batch to the file of its name. A table with no rows gets no file."""
    writers: dict[str, Any] = {}
    with ExitStack() as stack:
        for name, batch in batches:
            if not batch.num_rows:
                continue
            if name not in writers:
                folder.mkdir(parents=True, exist_ok=True)
                sink: Any = stack.enter_context((folder / f"{name}{suffix}").open("wb"))
                if suffix == ".csv.gz":
                    sink = stack.enter_context(
                        gzip.GzipFile(fileobj=sink, mode="wb", compresslevel=1, mtime=0)
                    )
                writer = parquet.ParquetWriter if suffix == ".parquet" else csv.CSVWriter
                writers[name] = stack.enter_context(writer(sink, batch.schema))
            writers[name].write_table(batch)
