"""Reads a file once, or twice if its later rows change the proposal, and gathers all that was found."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from zoneinfo import available_timezones

import duckdb

from fincrime_graph import places, progress
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import expressions
from fincrime_graph.ingest.landing.config import SUFFIX, Extract
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.header import letters
from fincrime_graph.ingest.landing.mapping import columns_wanted
from fincrime_graph.ingest.profile.columns import Entry
from fincrime_graph.ingest.profile.forecast import Cost, forecast
from fincrime_graph.ingest.profile.looks import Context
from fincrime_graph.ingest.profile.proposal import Answers, Proposal, Proposer
from fincrime_graph.ingest.profile.reading import Table, open_table, other_encoding
from fincrime_graph.ingest.profile.seeds import SeedRows, Seeds, extracts_for
from fincrime_graph.ingest.profile.survey import Survey
from fincrime_graph.ingest.profile.suspects import Suspect, Suspects
from fincrime_graph.ingest.profile.trial import Trial


@dataclass(frozen=True)
class FileColumn:
    name: str
    filled: int
    distinct: int
    distinct_is_exact: bool
    loads_as: str | None
    basis: str | None


@dataclass(frozen=True)
class Report:
    file: str
    rows: int
    encoding: str | None
    separator: str | None
    header_line: int | None
    source: str
    tables: list[str]
    key: list[str]
    columns: list[FileColumn]
    # The rows in which suspects were looked for. Their counts are scaled to the file.
    sampled_rows: int
    suspects: list[Suspect]
    notes: list[str]
    questions: list[str]
    stops: list[str]
    rejected_rows: int
    repeated_rows: int
    conflicting_rows: int
    loads: bool
    seed_rows: SeedRows
    forecast: dict[str, Cost]


def profile(path: Path, answers: Answers, seeds: Seeds) -> Report:
    answers = _checked(path, answers, seeds)
    declared = [e.encoding for e in extracts_for(seeds.config, path) if answers.source in (None, e.source)]
    encoding = answers.encoding or next(iter(declared), "utf-8")
    with expressions.sandbox() as con:
        try:
            return _Profile(open_table(path, encoding), answers, seeds, con).report()
        except Refusal:
            if answers.encoding or encoding != "utf-8" or not (other := other_encoding(path)):
                raise
        report = _Profile(open_table(path, other), answers, seeds, con).report()
    if other != "utf-16":
        report.notes.append(f"It is not UTF-8, and reads best as {other}. If that is wrong, give --encoding.")
    return report


def _checked(path: Path, answers: Answers, seeds: Seeds) -> Answers:
    if not path.is_file():
        raise Refusal(f"{path} is not a file. Name one extract.")
    for extract in extracts_for(seeds.config, path):
        if extract.format != "table" and answers.source in (None, extract.source):
            raise Refusal(
                f"{path.name} has the name of a list that needs no seed rows: land it in {extract.source}/<date>/. "
                "If it is something else, give --source."
            )
    if not SUFFIX.search(path.name) or re.search(r"\.(xml|json)(\.gz)?$", path.name.lower()):
        raise Refusal(
            f"{path.name} is no table. Give a .csv, .tsv or .txt file, plain or .gz, or a .parquet file."
        )
    if answers.table and answers.table not in seeds.config.contract:
        raise Refusal(
            f"--table {answers.table} is no input table. Give one of {', '.join(seeds.config.contract)}."
        )
    if answers.source and not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", answers.source):
        raise Refusal("--source: name the source with lower-case letters, digits and single underscores.")
    if answers.time_zone and answers.time_zone not in available_timezones():
        raise Refusal(f"--time-zone {answers.time_zone} is not a zone name such as Europe/London.")
    try:
        io.TextIOWrapper(io.BytesIO(), answers.encoding)
    except LookupError:
        raise Refusal(f"--encoding {answers.encoding} is unknown. Use one such as utf-8 or cp1252.") from None
    folder = path.resolve().parent.parent
    is_landed = folder.parent == places.landing(seeds.project) and re.fullmatch(r"[a-z]\w*", folder.name)
    return replace(answers, source=answers.source or (folder.name if is_landed else None))


class _Profile:
    def __init__(self, file: Table, answers: Answers, seeds: Seeds, con: duckdb.DuckDBPyConnection) -> None:
        self.file, self.answers, self.seeds = file, answers, seeds
        self.context = Context(con, seeds.date_formats, seeds.placeholders, date.today())
        self.survey = Survey(list(file.cells), con)

    def report(self) -> Report:
        proposal, trials = self._read()
        survey, file, header = self.survey, self.file, self.file.header
        remarks = proposal.remarks
        entries = {name: e for each in reversed(proposal.entries.values()) for e in each for name in e.reads}
        if file.repeated:
            remarks.notes.append(
                f"Several columns are named {', '.join(file.repeated)}. To load one, rename it."
            )
        # A run would stop for what the questions ask already.
        stops = [] if remarks.questions else [stop for trial in trials for stop in trial.stops]
        sizes = sum(survey.bytes[name] for name in entries), sum(survey.bytes.values())
        own = trials[0].extract if trials else None
        return Report(
            file=file.path.name,
            rows=survey.rows,
            encoding=file.encoding if header else None,
            separator=header.delimiter if header else None,
            header_line=header.line if header else None,
            source=proposal.source,
            tables=list(proposal.entries),
            key=trials[0].key if trials else [],
            columns=[self._column(name, entries.get(name), proposal) for name in file.cells],
            sampled_rows=len(survey.sample) if survey.is_sampled else survey.rows,
            suspects=[
                replace(suspect, column=cell)
                for name, cell in file.cells.items()
                for suspect in Suspects(survey, name, entries.get(name), self.context).found()
            ],
            notes=[*remarks.notes, *(note for trial in trials[:1] for note in trial.notes)],
            questions=remarks.questions,
            stops=stops,
            rejected_rows=sum(trial.rejected for trial in trials[:1]),
            repeated_rows=sum(trial.copies for trial in trials[:1]),
            conflicting_rows=sum(trial.conflicts for trial in trials[:1]),
            loads=not (stops or remarks.questions),
            seed_rows=proposal.rows,
            forecast=forecast(own.input_table, own.load_type, survey.rows, *sizes) if own else {},
        )

    def _read(self) -> tuple[Proposal, list[Trial]]:
        proposal, trials, pieces = None, [], 0
        for pieces, rows in enumerate(self._pieces("read"), 1):
            self.survey.add(rows)
            if pieces == 1:
                trials = self._trials(proposal := self._propose())
            for trial in trials:
                trial.add(rows)
        first, proposal = proposal, proposal if proposal and pieces == 1 else self._propose()
        if not first or proposal.rows != first.rows:
            trials = self._trials(proposal)
            for rows in self._pieces("checked"):
                for trial in trials:
                    trial.add(rows)
        for trial in trials:
            trial.finish()
        return proposal, trials

    def _pieces(self, verb: str) -> Iterator[Rows]:
        count = 0
        for rows in self.file.pieces():
            yield rows
            count += len(rows.lines)
            progress.step(f"{count:,} rows {verb}")

    def _propose(self) -> Proposal:
        proposer = Proposer(self.file, self.seeds, self.answers, self.context)
        return self._declared() or proposer.propose(self.survey.sample)

    def _declared(self) -> Proposal | None:
        """The seeds' own mapping, if they have one for this file and the user asks for no other."""
        if replace(self.answers, source=None) != Answers():
            return None
        proposal, names = None, {letters(name): name for name in self.file.cells}
        names |= {letters(cell.rpartition(".")[2]): name for name, cell in self.file.cells.items()} | names
        for extract in extracts_for(self.seeds.config, self.file.path):
            entries = list(_entries(extract, names))
            is_mapped = any(column.file_columns or column.expression for column in extract.columns)
            is_whole = {c for c in extract.columns if c.is_required} <= {entry.column for entry in entries}
            source = proposal.source if proposal else self.answers.source
            if (
                is_mapped
                and is_whole
                and source in (None, extract.source)
                and extract.encoding == self.file.encoding
            ):
                proposal = proposal or Proposal(extract.source)
                proposal.entries[extract.input_table] = entries
        return proposal

    def _trials(self, proposal: Proposal) -> list[Trial]:
        """One for each table that a run would load the file into, its own first."""
        if not proposal.entries:
            return []
        extracts = extracts_for(self.seeds.extended(proposal.rows), self.file.path)
        extracts.sort(key=lambda extract: extract.input_table != next(iter(proposal.entries)))
        return [Trial(self.file, e, self.context.con) for e in extracts if e.source == proposal.source]

    def _column(self, name: str, entry: Entry | None, proposal: Proposal) -> FileColumn:
        tally, target = self.survey.tallies[name], entry.column.name if entry else None
        if entry and entry not in next(iter(proposal.entries.values())):
            target = f"{list(proposal.entries)[-1]}.{target}"
        basis = entry.basis if entry else None
        return FileColumn(self.file.cells[name], tally.filled, tally.distinct, tally.is_exact, target, basis)


def _entries(extract: Extract, names: dict[str, str]) -> Iterator[Entry]:
    for column in extract.columns:
        reads = [names[key] for key in map(letters, sorted(columns_wanted([column]))) if key in names]
        if reads or column.expression:
            yield Entry(column, reads, "seeds", column.expression or "", "|".join(column.formats))
