"""The seed rows that load a file, from a sample of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from anyascii import anyascii

from fincrime_graph import places
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.deliveries import stem
from fincrime_graph.ingest.landing.header import letters, snake_case
from fincrime_graph.ingest.landing.mapping import columns_wanted
from fincrime_graph.ingest.profile.columns import Entry, Mapper, Remarks
from fincrime_graph.ingest.profile.guess import Guess, Guesser
from fincrime_graph.ingest.profile.headers import KNOWLEDGE
from fincrime_graph.ingest.profile.looks import Context, Looks
from fincrime_graph.ingest.profile.reading import Table
from fincrime_graph.ingest.profile.seeds import SeedRows, Seeds, extracts_for
from fincrime_graph.storage.warehouse.folder import Folder

BANK = "bank"
# A day, a time or a serial number, which the next file's name will not share.
_STAMP = re.compile(r"\d{1,4}([-_.]\d{1,4}){2}([-_.t ]?\d+)*|\d{4,}([-_.t ]\d+)*")


@dataclass(frozen=True)
class Answers:
    """What the user says, in place of a guess."""

    table: str | None = None
    source: str | None = None
    # For a column of the input table, the file's, or nothing.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    dates: str | None = None
    decimal: str | None = None
    time_zone: str | None = None


@dataclass
class Proposal:
    source: str
    # The first is the file's own table.
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    rows: SeedRows = field(default_factory=dict)
    remarks: Remarks = field(default_factory=Remarks)

    def add(self, seed: str, **row: str) -> None:
        self.rows.setdefault(seed, []).append({name: value for name, value in row.items() if value})


@dataclass
class Proposer:
    file: Table
    seeds: Seeds
    answers: Answers
    context: Context

    def propose(self, sample: pa.Table) -> Proposal:
        cells = {name: cell for name, cell in self.file.cells.items() if name not in self.file.repeated}
        looks = {name: Looks(sample[name], self.context) for name in cells}
        guesser, contract = Guesser(cells, looks, self._name), self.seeds.config.contract
        tables = [self.answers.table] if self.answers.table else guesser.tables(contract)
        proposal = Proposal(self.answers.source or (self._name if tables == ["list_entries"] else BANK))
        if len(tables) != 1:
            doubt = f"It fits {' and '.join(tables)} equally well" if tables else "It is like no input table"
            proposal.remarks.questions.append(f"{doubt}. Say which it is, with --table.")
            return proposal
        guesses = [guesser.columns(tables[0], contract[tables[0]], self._said(tables[0]))]
        if tables == ["accounts"]:
            said = {"account_id": next(iter(guesses[0].found.get("account_id", [])), "")}
            holders = guesser.columns("account_holders", contract["account_holders"], said)
            if holders.has("customer_id") and holders.has("account_id"):
                holders.scores["account_id"] = guesses[0].scores["account_id"]
                guesses.append(holders)
        if proposal.source not in self.seeds.config.sources:
            self._add_source(proposal, tables[0])
        for guess in guesses:
            self._add_table(proposal, guess, looks)
        return proposal

    @property
    def _name(self) -> str:
        name = snake_case(anyascii(_STAMP.sub(" ", stem(self.file.path.name))))
        return re.sub("^[^a-z]+", "", name) or "extract"

    def _said(self, table: str) -> dict[str, str]:
        columns = [
            *(column.name for column in self.seeds.config.contract[table]),
            *KNOWLEDGE["columns"].get(table, ()),
        ]
        names = {letters(name): name for name in self.file.cells if name not in self.file.repeated}
        for column, cell in self.answers.columns.items():
            if column not in columns:
                raise Refusal(
                    f"--map: {table} has no {column}. Give one of {', '.join(dict.fromkeys(columns))}."
                )
            if cell and letters(cell) not in names:
                raise Refusal(f"--map: {self.file.path.name} does not have exactly one column {cell}.")
        return {column: names.get(letters(cell), "") for column, cell in self.answers.columns.items()}

    def _add_source(self, proposal: Proposal, table: str) -> None:
        proposal.add("sources", source=proposal.source, enabled="true")
        if table == "list_entries":
            category = "pep" if "pep" in self._name else "sanctions"
            proposal.add("lists", list=proposal.source, category=category, enabled="true")
        elif any(column.key_name not in (None, "record_key") for column in self.seeds.config.contract[table]):
            proposal.remarks.notes.append(
                f"Its ids of customers and accounts are taken for those of {proposal.source}. If they are the "
                f"bank's, set refers_to to {BANK} in sources.csv."
            )

    def _add_table(self, proposal: Proposal, guess: Guess, looks: Mapping[str, Looks]) -> None:
        header, answers, columns = self.file.header, self.answers, self.seeds.config.contract[guess.table]
        point_is_usual = not header or header.delimiter != ";"
        mapper = Mapper(
            guess,
            self.file.cells,
            looks,
            self.context,
            proposal.remarks,
            point_is_usual,
            answers.dates,
            answers.decimal,
        )
        entries = proposal.entries[guess.table] = mapper.entries(columns)
        extract = self._add_extract(proposal, guess.table)
        declared = self._declared(proposal.source, extract)
        rows = [row for entry in entries if (row := mapper.row(entry, entry.column.name in declared))]
        taken = {letters(name) for entry in entries for name in entry.reads}
        for column in columns:
            if all(entry.column != column for entry in entries):
                earlier = declared.get(column.name)
                if (
                    earlier
                    and column.name not in answers.columns
                    and taken.isdisjoint(map(letters, columns_wanted([earlier])))
                ):
                    proposal.remarks.notes.append(f"{column.name} stays as source_columns.csv maps it.")
                    continue
                self._remark_missing(proposal.remarks, guess, column)
                # A run would load it unasked, as it was mapped before or from a column of its name.
                if earlier or any(letters(name) == letters(column.name) for name in looks):
                    rows.append({"column_name": column.name, "expression": "null::varchar"})
        for row in rows:
            proposal.add(
                "source_columns", source=proposal.source, input_table=guess.table, extract=extract, **row
            )

    def _declared(self, source: str, name: str) -> dict[str, Column]:
        """The columns that the seeds map already, whose rows count until others take their place."""
        return {
            column.name: column
            for extract in extracts_for(self.seeds.config, self.file.path)
            if (extract.source, extract.extract) == (source, name)
            for column in extract.columns
            if column.file_columns or column.expression
        }

    def _remark_missing(self, remarks: Remarks, guess: Guess, column: Column) -> None:
        remedy = f"Say which, with --map {column.name}=COLUMN."
        if rivals := guess.ties.get(column.name):
            doubt = f"{column.name} could be {' or '.join(self.file.cells[name] for name in rivals)}"
            if column.is_required:
                remarks.questions.append(f"{doubt}. {remedy}")
            else:
                remarks.notes.append(f"{doubt}, and is left empty. {remedy}")
        elif column.is_required:
            remarks.questions.append(
                f"{guess.table} needs {column.name}, and no column looks like it. {remedy}"
            )

    def _add_extract(self, proposal: Proposal, table: str) -> str:
        """Returns the extract's name."""
        source, encoding = proposal.source, self.file.encoding
        settings = {
            "encoding": "" if encoding == "utf-8" else encoding,
            "time_zone": self.answers.time_zone or "",
        }
        for extract in extracts_for(self.seeds.config, self.file.path):
            if (extract.source, extract.input_table) == (source, table):
                if any(value and value != getattr(extract, name) for name, value in settings.items()):
                    row = self.seeds.cells("source_files", {"source": source, "extract": extract.extract})
                    proposal.add(
                        "source_files", **row | {name: value for name, value in settings.items() if value}
                    )
                return extract.extract
        extracts = [extract for feed in self.seeds.config.feeds for extract in feed.extracts]
        taken = {extract.extract for extract in extracts if extract.source == source}
        taken |= {row["extract"] for row in proposal.rows.get("source_files", [])}
        names = [
            self._name,
            f"{self._name}_{table}",
            *(f"{self._name}_{n}" for n in range(2, len(taken) + 3)),
        ]
        name = next(name for name in names if name not in taken)
        pattern = _STAMP.sub("*", stem(self.file.path.name))
        alike = [extract for extract in extracts if extract.input_table == table]
        proposal.add(
            "source_files",
            source=source,
            extract=name,
            pattern=pattern if letters(pattern) else stem(self.file.path.name),
            input_table=table,
            load_type="append" if any(extract.load_type == "append" for extract in alike) else "full",
            part=self._vacant_part([extract for extract in alike if extract.source == source]),
            **settings,
        )
        return name

    def _vacant_part(self, extracts: list[Extract]) -> str:
        """The part of the table's one extract, if that is expected and has never come: this file is what comes."""
        if (
            len(extracts) != 1
            or not extracts[0].expected
            or Folder(places.warehouse(self.seeds.project)).serial()
        ):
            return ""
        landed = places.landing(self.seeds.project).glob(f"{extracts[0].source}/*/*")
        return "" if any(extracts[0].part_of(stem(path.name)) for path in landed) else extracts[0].base_part
