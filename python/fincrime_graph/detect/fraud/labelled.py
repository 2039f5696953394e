"""Reads a user's file of transactions with an `is_fraud` column."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from fincrime_graph.detect.stream.fields import Formats
from fincrime_graph.detect.stream.lines import read_blocks
from fincrime_graph.detect.stream.messages import COLUMNS, Decoder
from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.ingest.landing.config import Column, Extract
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.mapping import map_file
from fincrime_graph.ingest.landing.values import BOOLEANS

_LABEL = Column("is_fraud", "boolean", is_required=True)
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_DAY_OR_MONTH_FIRST = ("M/D/YYYY", "D/M/YYYY", "M-D-YYYY", "D-M-YYYY")


def read_labelled(path: Path, project: Path | None) -> pa.Table:
    """In the order of time. Of rows with the same account and id, the first counts, as in the stream."""
    is_json = path.name.lower().removesuffix(".gz").endswith(_JSON_LINES)
    try:
        events, problems = (_json_lines if is_json else _table)(path, project)
    except OSError as error:
        raise Refusal(
            f"{path} cannot be read: {error.strerror}. Give a CSV, Parquet or JSON-lines file."
        ) from None
    refuse_all(
        [f"{path.name} line {line}: {reason}. Mend or remove it." for line, reason in sorted(problems)]
    )
    if not len(events):
        raise Refusal(f"{path.name} has no transactions. Give a file that has.")
    numbered = events.append_column("row", pa.array(np.arange(len(events))))
    firsts = numbered.group_by(["account_id", "transaction_id"]).aggregate([("row", "min")])["row_min"]
    return events.take(np.sort(firsts.to_numpy())).sort_by("ts")


def _table(path: Path, project: Path | None) -> tuple[pa.Table, list[tuple[int, str]]]:
    formats, columns = Formats.of(project) if project else Formats(), [*COLUMNS, _LABEL]
    extract = Extract(
        *("bank", "labelled", path.name, "transactions", "append"),
        load_order=0,
        part=None,
        expected=True,
        max_age_days=None,
        max_drop_percent=0,
        max_reject_percent=0,
        max_ignored_percent=0,
        on_conflict="stop",
        encoding="utf-8",
        time_zone=formats.time_zone,
        format="table",
        line=0,
        columns=tuple(columns),
        # A whole column can show whether the day or the month is first, which one message cannot.
        date_formats=formats.dates
        if formats.dates != Formats.dates
        else (*formats.dates, *_DAY_OR_MONTH_FIRST),
    )
    with sandbox() as con:
        mapped = map_file(path, path.name, extract, columns, defaultdict(set), con)
    problems = [
        (row["source_line"], row["reason"])
        for row in mapped.rejected.select(["source_line", "reason"]).to_pylist()
    ]
    problems += [(row["line"], row["reason"]) for row in mapped.ignored.to_pylist()]
    return mapped.good.select([column.name for column in columns]), problems


def _json_lines(path: Path, project: Path | None) -> tuple[pa.Table, list[tuple[int, str]]]:
    decoder, problems = Decoder(project=project), []
    tables = [decoder.decode([]).events.append_column(_LABEL.name, pa.array([], pa.bool_()))]
    first = 1
    for block in read_blocks(path):
        lines = block.split(b"\n")
        decoded = decoder.decode(lines)
        labels = {position: _label(lines[position]) for position in decoded.positions.tolist()}
        unlabelled = [(at, "is_fraud is not true or false") for at, label in labels.items() if label is None]
        problems += [(first + at, reason) for at, reason in decoded.faults + unlabelled if lines[at].strip()]
        if problems:
            break
        tables.append(decoded.events.append_column(_LABEL.name, pa.array(labels.values(), pa.bool_())))
        first += len(lines)
    return pa.concat_tables(tables), problems


def _label(line: bytes) -> bool | None:
    """The line is known to be an object within the limits."""
    return BOOLEANS.get(str(json.loads(line, parse_int=str).get(_LABEL.name)).strip().lower())
