"""The checks of the seeds of databases and documents, and those that need Python. The others are `sources_checked`."""

import io
import re
from collections.abc import Iterator
from zoneinfo import available_timezones

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.paths import Path
from fincrime_graph.ingest.landing.config import read_seed
from fincrime_graph.ingest.landing.dates import is_format
from fincrime_graph.ingest.landing.expressions import columns_read

_ACROSS_SEEDS = """
    select 'source_files', files.line, case
        when input_table = 'documents' then 'declare a source of documents in source_documents.csv'
        when format = 'postgres' and load_type <> 'full' and date_column is null
            then 'give this extract a date_column in source_tables.csv, or the load_type full'
    end
    from config.source_files as files left join config.source_tables using (source, extract)
    union all
    select 'source_tables', tables.line, case
        when format is distinct from 'postgres'
            then 'no row of source_files.csv has this source and extract, and the format postgres'
        when lookback_days not between 0 and 36500 then 'lookback_days is from 0 to 36500'
        when timeout_seconds not between 1 and 86400 then 'timeout_seconds is from 1 to 86400'
    end
    from config.source_tables as tables left join config.source_files using (source, extract)
    union all
    select 'document_paths', line, case
        when source not in (select source from config.source_documents)
            then 'add the source to source_documents.csv'
        when input_table = 'documents' and column_name not in ('party', 'provenance')
            then 'for documents, column_name is party or provenance'
        when not regexp_full_match(column_name, '[a-z][a-z0-9_]*') then 'write column_name in lower case'
        when input_table = 'consents' and column_name = 'customer_id' then 'a consent takes the id of its party'
    end
    from config.document_paths
    order by all"""


def seed_problems(con: duckdb.DuckDBPyConnection) -> Iterator[str]:
    for seed, line, problem in con.execute(_ACROSS_SEEDS).fetchall():
        if problem:
            yield f"{seed}.csv line {line}: {problem}."
    for row in read_seed(con, "source_documents"):
        if not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", row["source"]):
            yield f"source_documents.csv line {row['line']}: name the source with lower-case letters and digits."
        if row["time_zone"] != "UTC" and row["time_zone"] not in available_timezones():
            yield f"source_documents.csv line {row['line']}: time_zone is not a zone name such as Europe/London."
    for row in read_seed(con, "date_formats"):
        if not is_format(row["format"].upper()):
            yield f"date_formats.csv line {row['line']}: write one each of YYYY, M (or MON) and D."
    for row in read_seed(con, "source_files"):
        try:
            io.TextIOWrapper(io.BytesIO(), row["encoding"])
        except LookupError:
            yield f"source_files.csv line {row['line']}: unknown encoding. Use one such as utf-8 or cp1252."
    for row in read_seed(con, "document_paths"):
        try:
            Path(row["path"] or "")
        except Refusal as problem:
            yield f"document_paths.csv line {row['line']}: {problem}."
    for row in read_seed(con, "source_columns"):
        try:
            if row["expression"]:
                columns_read(row["expression"])
        except Refusal as problem:
            yield f"source_columns.csv line {row['line']}: the expression {problem}."
