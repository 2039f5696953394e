"""The screening engine on a generated bank, against the real OFAC and UN lists and a generated leak."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks.datasets import DATA
from benchmarks.measure import measure, print_markdown
from benchmarks.names import shipped_lexicon
from benchmarks.perturb import PERTURBATIONS
from fincrime_graph.lists.entries import assemble
from fincrime_graph.lists.formats import READERS
from fincrime_graph.screening.engine import PreparedList, screen
from fincrime_graph.screening.records import SCHEMA
from fincrime_graph.synthetic import Bank

_ENTRIES = {"ofac/sdn.csv.gz": "ofac_sdn", "un/UN_consolidated.xml.gz": "un_xml"}
_DETAILS = {"ofac/alt.csv": "ofac_alt", "ofac/add.csv": "ofac_add", "ofac/sdn_comments.csv": "ofac_comments"}


def sanctions() -> pa.Table:
    con = duckdb.connect()
    for table, key, files in (("entries", "record_key", _ENTRIES), ("details", "entry_key", _DETAILS)):
        parts = []
        for file, layout in files.items():
            rows = pa.table(READERS[layout](DATA / file, file, "utf-8").columns)
            parts.append(rows.append_column("source_file", pa.repeat(file, rows.num_rows)))
        more = f"split_part(source_file, '/', 1) || entry_id as {key}, 0 as source_line, null::date as date_of_birth"
        con.from_arrow(pa.concat_tables(parts)).select(f"*, {more}").create(table)
    listed = assemble(con, "entries", "details", lambda warning: None).order("record_key")
    return listed.select(
        "kind, [name] || aliases as names, weak_aliases as weak_names, birth_periods as birth_dates, "
        "identifiers, countries, addresses"
    ).to_arrow_table()


def generate(folder: Path, customers: int) -> None:
    bank = Bank(customers, seed=2, transactions=0, external_entities=2 * customers)
    bank.land(folder, 0, ".parquet", ["customers", "icij"])
    con = duckdb.connect()
    con.execute("set enable_progress_bar = false")
    con.sql(f"""
        select
            'bank:' || customer_id as record_key,
            customer_type as kind,
            [coalesce(full_name, concat_ws(' ', given_name, family_name))] as names,
            null::varchar[] as weak_names,
            [{{'first': try_cast(date_of_birth as date), 'last': try_cast(date_of_birth as date)}}] as birth_dates,
            [national_id] as identifiers,
            [country, nationality] as countries,
            [concat_ws(', ', address, city, postcode)] as addresses
        from '{folder}/bank/*/customers.parquet'""").write_parquet(str(folder / "subjects.parquet"))
    con.sql(f"""
        select
            'icij:' || node_id as record_key,
            if(filename like '%entities%', 'organisation', null) as kind,
            [name] as names,
            null::varchar[] as weak_names,
            null::struct(first date, last date)[] as birth_dates,
            null::varchar[] as identifiers,
            [country_codes] as countries,
            [address] as addresses
        from read_parquet('{folder}/icij/*/nodes-[eoi]*', union_by_name = true, filename = true)
    """).write_parquet(str(folder / "leak.parquet"))
    parquet.write_table(bank.icij_links(), folder / "planted.parquet")
    parquet.write_table(sanctions(), folder / "sanctions.parquet")


def screen_folder(folder: Path) -> None:
    """The part that is timed. Prints each list's seconds, and leaves its hits in the folder."""
    lexicon, subjects, seconds = shipped_lexicon(), parquet.read_table(folder / "subjects.parquet"), {}
    for name in ("sanctions", "leak"):
        started = time.perf_counter()
        hits = screen(
            subjects, parquet.read_table(folder / f"{name}.parquet"), lexicon, strict=name == "leak"
        )
        parquet.write_table(hits, folder / f"{name}_hits.parquet")
        seconds[name] = time.perf_counter() - started
    print(json.dumps(seconds))


def planted_found(folder: Path) -> float:
    """Of the leak's entries that carry a customer's name, the share that hit that customer."""

    def rows(file: str) -> str:
        return f"read_parquet('{folder}/{file}.parquet', file_row_number = true)"

    (share,) = duckdb.sql(f"""
        select avg((hits.score is not null)::integer)
        from {rows("planted")} as planted
        join {rows("subjects")} as subjects using (record_key)
        join {rows("leak")} as leak on planted.external_key = leak.record_key
        left join {rows("leak_hits")} as hits
            on hits.subject = subjects.file_row_number and hits.entry = leak.file_row_number
    """).fetchall()[0]
    return float(share)


def perturbed(entries: pa.Table, rows: range) -> pa.Table:
    """Each entry's main name in each altered form, with its `entry`, its `change` and its first birth date."""
    dice, subjects = Random(0), []
    for row, entry in zip(rows, entries.take(list(rows)).to_pylist(), strict=True):
        for change, alter in PERTURBATIONS.items():
            if name := alter(entry["names"][0].lower(), entry["kind"] == "person", dice):
                known = {"kind": entry["kind"], "names": [name], "birth_dates": entry["birth_dates"][:1]}
                subjects.append(known | {"entry": row, "change": change})
    return pa.Table.from_pylist(
        subjects, pa.schema([*SCHEMA, ("entry", pa.int64()), ("change", pa.string())])
    )


def found(listed: PreparedList, subjects: pa.Table) -> np.typing.NDArray[np.bool_]:
    hits = listed.screen(subjects)
    rows = hits["subject"].to_numpy()
    own = hits["entry"].to_numpy() == subjects["entry"].to_numpy()[rows]
    return np.bincount(rows[own], minlength=subjects.num_rows) > 0


def without_births(subjects: pa.Table) -> pa.Table:
    unknown = pa.nulls(subjects.num_rows, SCHEMA.field("birth_dates").type)
    return subjects.drop_columns("birth_dates").append_column("birth_dates", unknown)


def recall() -> None:
    entries = sanctions()
    listed = PreparedList(entries, shipped_lexicon())
    # The costs were tuned on the even rows.
    subjects = perturbed(entries, range(1, entries.num_rows, 2))
    changes = subjects["change"].to_numpy()
    rows: dict[str, dict[str, object]] = defaultdict(dict)
    for known, table in (("name alone", without_births(subjects)), ("with the listed birth", subjects)):
        hit = found(listed, table)
        for change in [*PERTURBATIONS, "all"]:
            chosen = hit if change == "all" else hit[changes == change]
            rows[change] |= {"change": change, "names": f"{len(chosen):,}", known: f"{chosen.mean():.1%}"}
    print_markdown(list(rows.values()))

    seconds = []
    for row in range(0, subjects.num_rows, 50):
        started = time.perf_counter()
        listed.screen(subjects.slice(row, 1))
        seconds.append(time.perf_counter() - started)
    print_markdown(
        [
            {
                "one name, median ms": f"{median(seconds) * 1e3:.1f}",
                "99th percentile": f"{np.quantile(seconds, 0.99) * 1e3:.1f}",
            }
        ]
    )


def run(customers: int = 1_000_000) -> None:
    recall()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate(folder, customers)
        cost = measure([sys.executable, "-m", "benchmarks.screening", folder])
        rows = []
        for listed, seconds in json.loads(cost.output).items():
            hits = parquet.read_table(folder / f"{listed}_hits.parquet")
            rows.append(
                {
                    "customers": f"{customers:,}",
                    "list": listed,
                    "entries": f"{parquet.read_metadata(folder / f'{listed}.parquet').num_rows:,}",
                    "seconds": f"{seconds:.1f}",
                    "hits": f"{hits.num_rows:,}",
                    "customers hit": f"{len(hits['subject'].unique()) / customers:.3%}",
                }
            )
        rows[-1]["planted found"] = f"{planted_found(folder):.1%}"
        whole = {
            "seconds": f"{cost.seconds:.1f}",
            "CPU seconds": f"{cost.cpu_seconds:.1f}",
            "peak GB": f"{cost.peak_gb:.2f}",
        }
        print_markdown([*rows, {"list": "whole process"} | whole])


if __name__ == "__main__":
    screen_folder(Path(sys.argv[1]))
